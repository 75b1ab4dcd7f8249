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
// An answer can quote the item that it is about, so it lies in that dataset's partition, under the item, and is erased
// with either. The project's partition only says where each question's answer is.
type judgements struct {
	store        store.Store
	project, uid string
}

type judgementPlace struct {
	UID  string `json:"uid"`
	Sort string `json:"sort"`
}

func judgedPrefix(item string) string { return "judged#" + store.Sum([]byte(item))[:32] + "#" }

func (j judgements) placeKey(question string) store.Key {
	return runsKey("judgements#"+j.project, question)
}

func (j judgements) Get(ctx context.Context, question string) (json.RawMessage, bool) {
	place, err := store.Get[judgementPlace](ctx, j.store, j.placeKey(question))
	var answer store.Doc[json.RawMessage]
	if err == nil {
		answer, err = store.Get[json.RawMessage](ctx, j.store, runsKey(place.Value.UID, place.Value.Sort))
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) && ctx.Err() == nil {
		slog.WarnContext(ctx, "could not read the judge's cache", "dataset", j.uid, "error", err)
	}
	return answer.Value, err == nil
}

func (j judgements) Put(ctx context.Context, question, item string, answer json.RawMessage) {
	place, expiry := judgementPlace{j.uid, judgedPrefix(item) + question}, time.Now().Add(keepJudgements)
	err := j.store.Commit(ctx,
		store.Put(runsKey(place.UID, place.Sort), store.AnyTag, answer).Until(expiry),
		store.Put(j.placeKey(question), store.AnyTag, place).Until(expiry))
	if err != nil && ctx.Err() == nil {
		slog.WarnContext(ctx, "could not add to the judge's cache", "dataset", j.uid, "error", err)
	}
}

// ForgetJudgements removes the judge's cached answers about one item of a dataset.
func (r *Runner) ForgetJudgements(ctx context.Context, uid, item string) error {
	return r.Store.DeletePartition(ctx, store.Runs, uid, judgedPrefix(item))
}
