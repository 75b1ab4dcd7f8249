package runner

import (
	"context"
	"errors"
	"fmt"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/load"
	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/trace"
)

const maxRestarts = 2

// converse runs the resumed conversations and then new ones, as many at once as the lane has slots.
// It returns the attempts that it claimed and did not begin.
func (w *worker) converse(ctx context.Context, resumed []*parked) (unbegun []*parked) {
	out := w.newRecorder(ctx)
	defer out.close()
	running := newCrew()
	defer running.dismiss()
	items, claims := w.inSequence(), claims{worker: w, ready: resumed}
	for claims.remain() {
		task, err := load.ProcessRoom().Begin(ctx)
		if err != nil || !w.takeSlot(ctx) {
			break
		}
		if !w.awaitRoomForSession(ctx) {
			w.freeSlot()
			break
		}
		p, err := claims.peek(ctx)
		if err == nil && !w.lookout.admits(p) {
			if w.freeSlot(); w.lookout.await(ctx, p) {
				continue
			}
			break
		}
		var scenario dataset.Scenario
		if err == nil {
			scenario, err = w.scenario(ctx, items, p.Number)
		}
		if err != nil {
			w.stop(err)
			break
		}
		claims.begin(ctx)
		w.sessions.Add(1)
		running.do(func() {
			defer w.freeSlot()
			o, ok := w.attempt(load.With(ctx, task), &scenario, p)
			if o.result != nil {
				w.sessions.Add(-1)
			}
			if !ok {
				task.Leave(0)
				return
			}
			w.lookout.saw(o)
			out.add(o, task)
		})
	}
	claims.await()
	return claims.ready
}

// takeSlot waits for a free slot. It returns false, without one, if nothing more should begin in this invocation.
func (w *worker) takeSlot(ctx context.Context) bool {
	select {
	case w.slots <- struct{}{}:
	case <-ctx.Done():
		return false
	}
	if w.overBudget() {
		w.paused.Store(true)
	}
	if ctx.Err() != nil || w.paused.Load() {
		w.freeSlot()
		return false
	}
	return true
}

func (w *worker) freeSlot() { <-w.slots }

func (w *worker) scenario(ctx context.Context, items *items, number int) (dataset.Scenario, error) {
	var item dataset.Item
	err := store.Retry(ctx, func() (err error) {
		item, err = items.of(ctx, number)
		return err
	})
	if err != nil {
		return dataset.Scenario{}, err
	}
	return w.read(item)
}

// attempt takes an attempt as far as it can go now. ok is false if there is nothing to record: the attempt is
// in the checkpoint, or was cut off and stays open.
func (w *worker) attempt(ctx context.Context, s *dataset.Scenario, p *parked) (o outcome, ok bool) {
	task := load.From(ctx)
	if w.parent != nil && p.Transcript.SessionID == "" {
		// The size of the parent's transcript is not known until it has been read.
		if task.Grow(ctx, eval.MaxTranscriptBytes) != nil {
			return o, false
		}
		kept, err := w.inherit(ctx, *s, p)
		if err != nil {
			w.stop(err)
			return o, false
		}
		if kept != nil {
			return outcome{result: kept}, true
		}
	}
	task.Settle(TranscriptBytes(&p.Transcript))
	if p.Shared != nil {
		return w.score(ctx, s, p)
	}
	if p.Restarts > maxRestarts {
		p.Restarts = maxRestarts
		return w.errored(s, p, fmt.Sprintf("its worker stopped %d times before it finished; `evalgate run retry` tries again", maxRestarts+1)), true
	}
	turns := len(p.Transcript.Turns)
	err := w.harness.Converse(ctx, *s, &p.Transcript, w.until)
	w.bill(p)
	if len(p.Transcript.Turns) > turns {
		w.progressed.Store(true)
	}
	switch {
	case errors.Is(err, ErrLater):
		w.noteThrottling(err)
		w.putOff.Store(true)
		w.tallies.Lock()
		defer w.tallies.Unlock()
		w.checkpoint = append(w.checkpoint, p)
		return o, false
	case err != nil:
		return w.fatal(ctx, s, p, err)
	case w.order.Suite.Agent.Traces != nil && (p.Transcript.Stop != eval.StopError || trace.Awaited(&p.Transcript)):
		return waiting(p), true
	}
	return w.score(ctx, s, p)
}

// score finishes an attempt whose conversation has ended, or parks it if that cannot be done now.
func (w *worker) score(ctx context.Context, s *dataset.Scenario, p *parked) (outcome, bool) {
	scores, spend, err := w.harness.Score(ctx, *s, p.Transcript, p.Scored, w.until)
	p.Judged = p.Judged.Plus(spend)
	w.bill(p)
	switch {
	case errors.Is(err, ErrLater) || err != nil && ctx.Err() != nil:
		w.noteThrottling(err)
		if len(scores) > len(p.Scored) {
			p.Scored = scores
			w.progressed.Store(true)
		}
		w.paused.Store(true)
		return waiting(p), true
	case err != nil:
		return w.fatal(ctx, s, p, err)
	case p.Transcript.Stop == eval.StopError && len(scores) == 0:
		return w.errored(s, p, p.Transcript.Error), true
	}
	a := &eval.Attempt{Scores: w.settle(scores, p), BrokeOff: p.Transcript.Error}
	a.Outcome, a.Reason = verdict.DecideAttempt(*a)
	task := load.From(ctx)
	a.RunnerWaitMS = task.Waited().Milliseconds()
	var o outcome
	task.Process(TranscriptBytes(&p.Transcript), func() { o = w.finished(s, p, a) })
	return o, true
}

// fatal stops the run for the harness's error, unless that only echoes a stop.
func (w *worker) fatal(ctx context.Context, s *dataset.Scenario, p *parked, err error) (outcome, bool) {
	if ctx.Err() != nil {
		return outcome{}, false
	}
	w.stop(w.abort(ctx, err.Error()))
	return w.errored(s, p, err.Error()), true
}

func (w *worker) errored(s *dataset.Scenario, p *parked, reason string) outcome {
	return w.finished(s, p, &eval.Attempt{Outcome: eval.Error, Reason: reason})
}

func (w *worker) finished(s *dataset.Scenario, p *parked, a *eval.Attempt) outcome {
	a.Number, a.Scenario, a.Trial = p.Number, s.ID, p.Number%w.rec.Run.Trials+1
	a.Restarts, a.Spend = p.Restarts, p.Transcript.Spend.Plus(p.Judged)
	a.Retries, a.EarlierTimeoutsMS = p.Retries, p.EarlierTimeoutsMS
	a.TimedOut, a.LatencyMS = p.Transcript.TimedOutMS > 0, p.Transcript.TimedOutMS
	var stalled int64
	for _, turn := range p.Transcript.Turns {
		a.LatencyMS += turn.LatencyMS
		stalled += turn.StalledMS
	}
	a.RunnerWaitMS = max(a.RunnerWaitMS, stalled) // the two overlap
	return done(&result{*a, p.Shared, p.Expected}, &p.Transcript)
}

// bill counts against the lane's budget what the attempt has cost since it was last billed.
func (w *worker) bill(p *parked) {
	total := p.Transcript.Spend.Cost + p.Judged.Cost
	w.tallies.Lock()
	defer w.tallies.Unlock()
	w.cost, p.Billed = w.cost+total-p.Billed, total
}
