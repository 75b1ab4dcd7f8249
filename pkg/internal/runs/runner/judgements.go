package runner

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	"evalgate/pkg/internal/store"
)

// keepJudgements is how long a cached answer lasts, since a provider may change the model behind an id.
const keepJudgements = 30 * 24 * time.Hour

// judgements is the judge's cache, for a run of one dataset. It meets evaluator.Cache.
//
// An answer can quote the item that it is about, so it lies in that dataset's partition, and goes when the dataset is deleted
// or one of its items is erased. The project's partition only says which dataset holds each question's answer.
type judgements struct {
	store        store.Store
	project, uid string
}

// JudgedPrefix is that of the records in a dataset's partition that hold the judge's cached answers.
const JudgedPrefix = "judged#"

func (j judgements) placeKey(question string) store.Key {
	return runsKey("judgements#"+j.project, question)
}

func (j judgements) Get(ctx context.Context, question string) (json.RawMessage, bool) {
	holder, err := store.Get[string](ctx, j.store, j.placeKey(question))
	var answer store.Doc[json.RawMessage]
	if err == nil {
		answer, err = store.Get[json.RawMessage](ctx, j.store, runsKey(holder.Value, JudgedPrefix+question))
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) && ctx.Err() == nil {
		slog.WarnContext(ctx, "could not read the judge's cache", "dataset", j.uid, "error", err)
	}
	return answer.Value, err == nil
}

func (j judgements) Put(ctx context.Context, question string, answer json.RawMessage) {
	expiry := time.Now().Add(keepJudgements)
	err := j.store.Commit(ctx,
		store.Put(runsKey(j.uid, JudgedPrefix+question), store.AnyTag, answer).Until(expiry),
		store.Put(j.placeKey(question), store.AnyTag, j.uid).Until(expiry))
	if err != nil && ctx.Err() == nil {
		slog.WarnContext(ctx, "could not add to the judge's cache", "dataset", j.uid, "error", err)
	}
}
