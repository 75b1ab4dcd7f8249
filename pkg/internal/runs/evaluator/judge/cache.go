package judge

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/runs/evaluator"
)

// question is one call to the judge, whose answer is a T.
type question[T any] struct {
	request  model.Request
	validate func(T) error
	// score holds an answer to the evaluator's threshold. The judge is not told that, so an answer outlasts a change of it.
	score func(T) eval.Score
	// decided, unless nil, reports whether an answer left nothing open. Only such a one is cached.
	decided func(T) bool
}

// ask scores the judge's answer, or the one that it gave to the same question before if the run has a cache.
func (q question[T]) ask(ctx context.Context, panel evaluator.Panel) (eval.Score, eval.Tokens, error) {
	var key string
	if panel.Cache != nil {
		key = fingerprint(q.request)
		if answer, found := q.cached(ctx, panel.Cache, key); found {
			score := q.score(answer)
			score.Cached = true
			return score, eval.Tokens{}, nil
		}
	}
	answer, tokens, err := model.AskJSON(ctx, panel.Client, q.request, q.validate)
	if err != nil {
		return eval.Score{}, tokens, err
	}
	if panel.Cache != nil && (q.decided == nil || q.decided(answer)) {
		panel.Cache.Put(ctx, key, jsonval.Encode(answer))
	}
	return q.score(answer), tokens, nil
}

func (q question[T]) cached(ctx context.Context, cache evaluator.Cache, key string) (answer T, found bool) {
	stored, found := cache.Get(ctx, key)
	return answer, found && json.Unmarshal(stored, &answer) == nil && q.validate(answer) == nil
}

// fingerprint covers all that the model is sent, with its address and settings, but not its key.
func fingerprint(request model.Request) string {
	request.Model.Secret, request.Model.SecretHeader = "", ""
	sum := sha256.Sum256(jsonval.Encode(request))
	return hex.EncodeToString(sum[:])
}
