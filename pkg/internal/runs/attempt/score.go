package attempt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/runs/evaluator"
	"evalgate/pkg/internal/runs/runner"
)

// Score implements runner.Harness.
func (h *harness) Score(
	ctx context.Context, s dataset.Scenario, t eval.Transcript, kept []eval.Score, until time.Time,
) ([]eval.Score, eval.Spend, error) {
	s.Setup = t.Setup
	on := &evaluator.Subject{Scenario: s, Transcript: t, HasTools: h.hasTools(&t), Survey: &h.survey, Panel: h.panel}
	inTime, cancel := within(ctx, until)
	defer cancel()
	var scores []eval.Score
	var spend eval.Spend
	for _, e := range h.freeFirst() {
		if !e.Applies(s) {
			continue
		}
		if i := slices.IndexFunc(kept, func(score eval.Score) bool { return score.Evaluator == e.Spec.Name }); i >= 0 {
			scores = append(scores, kept[i])
			continue
		}
		if score, skipped := h.skip(e, scores); skipped {
			scores = append(scores, score)
			continue
		}
		score, tokens, err := h.scoreAsSent(inTime, e, on)
		spend = spend.Plus(eval.Spend{Judge: tokens, Cost: h.cost(h.panel.Model.Model, tokens)})
		switch {
		case errors.Is(err, model.ErrThrottled):
			return scores, spend, runner.Throttled{Cause: fmt.Errorf("evaluator %s: %w", e.Spec.Name, err)}
		case err != nil && ctx.Err() != nil:
			return scores, spend, ctx.Err()
		case err != nil:
			return scores, spend, err
		case score.Outcome != "":
			scores = append(scores, score)
		}
	}
	if on.BrokeOff() && !slices.ContainsFunc(scores, func(s eval.Score) bool { return s.Outcome == eval.Fail }) {
		return nil, spend, nil
	}
	return h.inSuiteOrder(scores), spend, nil
}

// hasTools reports whether the agent has a source of tool calls. A function shows that it has by returning some.
func (h *harness) hasTools(t *eval.Transcript) bool {
	return h.toolSource || h.suite.Agent.Code != "" && len(t.Calls()) > 0
}

// callers returns the evaluators that call something other than the judge.
func (h *harness) callers() []evaluator.Caller {
	var callers []evaluator.Caller
	for _, e := range h.evaluators {
		if caller, ok := e.Evaluator.(evaluator.Caller); ok {
			callers = append(callers, caller)
		}
	}
	return callers
}
