package attempt

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/load"
	"evalgate/pkg/internal/kit/secret"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/runs/agent"
	"evalgate/pkg/internal/runs/evaluator"
	"evalgate/pkg/internal/runs/evaluator/judge"
	"evalgate/pkg/internal/runs/evaluator/registry"
	"evalgate/pkg/internal/runs/runner"
)

// rewriteReplies returns a copy of a transcript with change applied to all the text that came from the agent's side.
func rewriteReplies(t eval.Transcript, change func(string) string) eval.Transcript {
	inJSON := func(value json.RawMessage) json.RawMessage {
		if text := string(value); change(text) == text {
			return value
		}
		return jsonval.Rewrite(value, func(_ string, value json.RawMessage) json.RawMessage {
			if kind, text := jsonval.Kind(value), jsonval.Text(value); kind != '{' && kind != '[' && change(text) != text {
				return jsonval.Quote(change(text))
			}
			return nil
		})
	}
	t.Setup, t.State, t.Turns = inJSON(t.Setup), inJSON(t.State), slices.Clone(t.Turns)
	for i := range t.Turns {
		turn := &t.Turns[i]
		turn.Output, turn.Reasoning = change(turn.Output), change(turn.Reasoning)
		turn.Readings, turn.Tools, turn.Context = slices.Clone(turn.Readings), slices.Clone(turn.Tools), slices.Clone(turn.Context)
		for j, reading := range turn.Readings {
			turn.Readings[j] = change(reading)
		}
		for j, call := range turn.Tools {
			turn.Tools[j].Name, turn.Tools[j].Arguments, turn.Tools[j].Result = change(call.Name), inJSON(call.Arguments), inJSON(call.Result)
		}
		for j, passage := range turn.Context {
			turn.Context[j] = eval.Passage{ID: change(passage.ID), Text: change(passage.Text)}
		}
	}
	return t
}

// hideSecrets masks what the agent gave back of its credentials, before the transcript is stored, shown or given to a model.
func (h *harness) hideSecrets(t *eval.Transcript) {
	if h.mask.Empty() {
		return
	}
	found := maps.Clone(t.Masked)
	if found == nil {
		found = secret.Found{}
	}
	*t = rewriteReplies(*t, func(text string) string { return h.mask.Hide(text, found) })
	t.Error, t.ToolsNote = h.mask.HideInMessage(t.Error), h.mask.HideInMessage(t.ToolsNote)
	if len(found) > 0 {
		t.Masked = found
	}
}

// hideInError returns an error of the same code that is safe to store.
func (h *harness) hideInError(err error) error {
	if err == nil {
		return nil
	}
	hidden := h.mask.HideInMessage(err.Error())
	switch {
	case hidden == err.Error():
		return err
	case errors.Is(err, runner.ErrLater):
		return runner.Throttled{Cause: errors.New(hidden)}
	case errors.Is(err, model.ErrThrottled):
		return model.ErrThrottled
	case fatal(err):
		return fault.New(fault.CodeOf(err), "%s", hidden)
	}
	return errors.New(hidden)
}

// learnSecrets gives a harness that has not opened its agent the secrets that can still be read.
func (h *harness) learnSecrets(ctx context.Context) {
	h.learned.Do(func() {
		if h.agent == nil {
			_ = agent.LearnSecrets(ctx, h.suite.Agent, agent.Options{AWS: h.aws, Mask: &h.mask}) // a check that needed one says so
		}
	})
}

// scoreAsSent scores with one evaluator. Where secrets were masked, checks and the user's own functions decide on
// the reply as it was sent, so that a leak still fails. Models never see a secret.
func (h *harness) scoreAsSent(ctx context.Context, e *registry.Compiled, on *evaluator.Subject) (eval.Score, eval.Tokens, error) {
	if len(on.Transcript.Masked) > 0 {
		h.learnSecrets(ctx)
	}
	if !e.Calls() {
		defer load.From(ctx).TakeCore()()
	}
	if len(on.Transcript.Masked) == 0 || e.Needs.Judge || e.Spec.Type == judge.AgentCore {
		return e.Score(ctx, on)
	}
	return h.scoreUnmasked(ctx, e, on)
}

func (h *harness) scoreUnmasked(ctx context.Context, e *registry.Compiled, on *evaluator.Subject) (eval.Score, eval.Tokens, error) {
	found := on.Transcript.Masked
	_, known := h.mask.Reveal("", found)
	asSent := *on
	asSent.Transcript = rewriteReplies(on.Transcript, func(text string) string {
		revealed, _ := h.mask.Reveal(text, found)
		return revealed
	})
	score, tokens, err := e.Score(ctx, &asSent)
	if err != nil {
		return score, tokens, h.hideInError(err)
	}
	if e.Calls() {
		score.Reason, score.Raw = h.mask.HideInMessage(score.Reason), h.mask.HideInMessage(score.Raw)
		for i, finding := range score.Findings {
			score.Findings[i].Reason = h.mask.HideInMessage(finding.Reason)
		}
	} else if score, err = h.withSafeReason(ctx, e, on, score); err != nil {
		return score, tokens, err
	}
	couldFindIt := e.Spec.Not || e.Calls() || e.Spec.Type == "pii" || e.Spec.Type == "cel"
	if !known && couldFindIt && score.Outcome == eval.Pass {
		score.Outcome, score.Value = eval.Error, nil
		score.Reason = "the reply held a secret that has changed or cannot be read here, so it cannot be checked as it was sent; run the suite again"
	}
	return score, tokens, nil
}

// withSafeReason takes a check's words from the masked reply, since a check may quote any part of what it reads, in any form.
func (h *harness) withSafeReason(ctx context.Context, e *registry.Compiled, masked *evaluator.Subject, asSent eval.Score) (eval.Score, error) {
	score, _, err := e.Score(ctx, masked)
	if score.Outcome != asSent.Outcome {
		score.Reason, score.Findings = "the reply held the agent's secret, which is shown as "+secret.Hidden+" and decides this check", nil
	}
	score.Outcome, score.Value, score.Reason = asSent.Outcome, asSent.Value, h.mask.HideInMessage(score.Reason)
	return score, err
}
