package check

import (
	"context"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/evaluator"
)

// timed is a check on latency that also counts the wait for a reply which never came.
type timed struct {
	evaluator.Evaluator
	spec eval.Evaluator
}

func (t timed) Needs() evaluator.Needs {
	needs := t.Evaluator.Needs()
	needs.Timeouts = true
	return needs
}

func (t timed) Score(ctx context.Context, on *evaluator.Subject) (eval.Score, eval.Tokens, error) {
	waited, limit := time.Duration(on.Transcript.TimedOutMS)*time.Millisecond, time.Duration(t.spec.Max)
	turn := len(on.Transcript.Turns) + 1
	isLast := on.Scenario.Actor == nil && turn == len(on.Scenario.Turns)
	chosen := t.spec.Turn == 0 || t.spec.Turn == eval.AllTurns || int(t.spec.Turn) == turn || t.spec.Turn == eval.LastTurn && isLast
	switch {
	case waited > 0 && waited >= limit && chosen:
		return decided(false, "turn %d timed out after %s, and the limit is %s", turn, waited, limit), eval.Tokens{}, nil
	case turn == 1:
		return undecided("the conversation has no turns"), eval.Tokens{}, nil
	}
	return t.Evaluator.Score(ctx, on)
}
