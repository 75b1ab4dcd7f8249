package attempt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/load"
	"evalgate/pkg/internal/kit/retry"
	"evalgate/pkg/internal/runs/evaluator/registry"
	"evalgate/pkg/internal/runs/runner"
)

// errThrottled ends a session in which the agent asked for less traffic, and is worth waiting for.
var errThrottled = errors.New("the agent asked for less traffic")

// outlastThrottling holds sessions until one is not throttled. The agent's own code may have run before it refused a
// turn, so the turn is never offered to the same session again.
func (h *harness) outlastThrottling(ctx context.Context, s *dataset.Scenario, t *eval.Transcript, until time.Time) error {
	lastStart := h.lastStart(until)
	inTime, cancel := within(ctx, lastStart)
	defer cancel()
	place := h.brake.newPlace()
	defer place.leave()
	for refusals := 1; ; refusals++ {
		if err := place.take(inTime); err != nil {
			return err
		}
		if err := pause(ctx, h.brake.remaining(), lastStart); err != nil {
			return err
		}
		if err := h.betweenHooks(ctx, s, t, until); !errors.Is(err, errThrottled) {
			return err
		}
		if refusals == maxThrottled || t.Throttled >= maxThrottled {
			t.Error += fmt.Sprintf(" (as in %d sessions before it; lower `concurrency` or set `rate`)", maxThrottled-1)
			return nil
		}
		if h.mayHaveFailed(ctx, s, t, until) {
			return nil
		}
		if len(t.Turns) > 0 {
			t.Throttled++
		}
		h.startSession(t)
		load.From(ctx).Settle(0) // those who have a place may be waiting for its room
	}
}

// mayHaveFailed reports that a session's completed turns broke a rule, or that this cannot be found out now. A new
// session must not bury that.
func (h *harness) mayHaveFailed(ctx context.Context, s *dataset.Scenario, t *eval.Transcript, until time.Time) bool {
	if len(t.Turns) == 0 {
		return false
	}
	readsTools := func(e *registry.Compiled) bool {
		return e.Needs.Final && (e.Needs.Tools || e.Needs.ToolsIfAny) && e.Applies(*s)
	}
	if h.awaitsTrace(t) && slices.ContainsFunc(h.evaluators, readsTools) {
		inTime, cancel := within(ctx, until)
		defer cancel()
		if h.awaitTrace(inTime, t) != nil {
			return true
		}
	}
	scores, spend, err := h.Score(ctx, *s, *t, nil, until)
	t.Spend = t.Spend.Plus(spend)
	if err != nil || slices.ContainsFunc(scores, func(s eval.Score) bool { return s.Outcome == eval.Fail && !s.Advisory }) {
		return true
	}
	if h.awaitsTrace(t) {
		_ = h.stopSession(ctx, t) // a session that is not stopped ends when it has been idle
	}
	return false
}

// noteThrottling tells the brake how a turn that went out at sent was met, and marks an error that is worth waiting out.
func (h *harness) noteThrottling(sent time.Time, err error) error {
	retryAfter, refused := throttled(err)
	switch {
	case !refused:
		h.brake.answered()
		return err
	case h.brake.refused(sent, retryAfter):
		return fmt.Errorf("%w: %w", errThrottled, err)
	}
	return fmt.Errorf("%w (it has to answer within %d pauses and %s; lower `concurrency` or set `rate`)", err, maxPauses, maxPaused)
}

// turnGap spaces the turns of a conversation that has been throttled part of the way through, so that it can get to its end.
func turnGap(t *eval.Transcript) time.Duration {
	if t.Throttled == 0 || len(t.Turns) == 0 {
		return 0
	}
	return pauseAfter(t.Throttled + 1)
}

// pause sleeps, or returns runner.ErrLater at once if that would end after lastStart.
func pause(ctx context.Context, d time.Duration, lastStart time.Time) error {
	switch {
	case d <= 0:
		return nil
	case !lastStart.IsZero() && time.Until(lastStart) < d:
		return runner.ErrLater
	}
	return retry.Sleep(ctx, d)
}
