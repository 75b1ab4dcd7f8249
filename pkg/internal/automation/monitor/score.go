package monitor

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/retry"
	"evalgate/pkg/internal/runs/evaluator/registry"
	"evalgate/pkg/internal/runs/runner"
)

const (
	// storingTime is kept back from a job's time, to mask and store what was scored.
	storingTime = 90 * time.Second
	// A model that throttles is asked again after this pause, so many times.
	throttledPause = 5 * time.Second
	throttledTries = 24
)

var (
	errBudget   = errors.New("the budget is spent")
	errDeadline = errors.New("the time is up")
)

// scoring is the job of a harness that holds no conversation. It has no cache, since a judge's answer may quote personal data.
func (m *monitor) scoring(suite eval.Suite) runner.Job {
	return runner.Job{Project: m.dataset.Project, Suite: suite, Layout: dataset.Layout{Schema: dataset.Scenarios}, ScoreOnly: true}
}

func candidates(scenarios ...dataset.Scenario) iter.Seq2[runner.Candidate, error] {
	return func(yield func(runner.Candidate, error) bool) {
		for _, s := range scenarios {
			if !yield(runner.Candidate{Scenario: s, Selected: true}, nil) {
				return
			}
		}
	}
}

// checkEvaluators refuses one that would pass over every real conversation, and a suite that lacks a judge or a price.
func (m *monitor) checkEvaluators(ctx context.Context) error {
	evaluators, err := registry.CompileSuite(m.result.Suite)
	if err != nil {
		return err
	}
	bare := scenarioOf("a real conversation", eval.Transcript{})
	for _, e := range evaluators {
		if !e.Applies(bare) || e.Needs.Passages || e.Needs.Setup || e.Needs.State {
			return fault.New(fault.Invalid, "evaluator %q needs ground truth, metadata, passages or a hook's result, which a real conversation does not have; "+
				"remove it, or give it a value of its own", e.Spec.Name)
		}
	}
	dry := m.scoring(m.result.Suite)
	dry.Dry = true
	_, err = m.Runner.Harnesses.Prepare(ctx, dry, candidates(bare))
	return err
}

func (m *monitor) open(ctx context.Context, suite eval.Suite, scenarios []dataset.Scenario) (runner.Harness, eval.Setup, error) {
	prepared, err := m.Runner.Harnesses.Prepare(ctx, m.scoring(suite), candidates(scenarios...))
	if err != nil {
		return nil, eval.Setup{}, err
	}
	h, err := m.Runner.Harnesses.Open(ctx, m.scoring(suite), prepared.State)
	return h, prepared.Setup, err
}

// score gives attempts their scores until all have them, or the budget or the time runs out, or an evaluator cannot be used.
func (m *monitor) score(ctx context.Context, talks []*conversation) error {
	if scoper, ok := m.Runner.Harnesses.(runner.Scoper); ok {
		var end func()
		ctx, end = scoper.Scope(ctx)
		defer end()
	}
	suite, scenarios := m.result.Suite, make([]dataset.Scenario, len(talks))
	for i, talk := range talks {
		scenarios[i] = talk.scenario
	}
	m.note(suite.Judge != nil && suite.Judge.Cache, "the judge's cache was not used, as it would keep answers about unmasked text")
	h, setup, err := m.open(ctx, suite, scenarios)
	if fault.CodeOf(err) == fault.Invalid {
		return fault.New(fault.Invalid, "%s", m.collector.Text(err.Error()))
	}
	m.result.Run.Setup = setup
	var culprit *conversation
	if err == nil {
		inTime, cancel := m.inTime(ctx)
		defer cancel()
		culprit, err = m.scoreAll(inTime, h, talks)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, errBudget):
		m.result.Stopped = fmt.Sprintf("the monitor stopped at its budget of $%g; raise `budget`, or score a smaller sample", suite.Budget)
	case errors.Is(err, errDeadline):
		m.result.Stopped = "the monitor ran out of time; score a smaller sample, or raise `concurrency` or `deadline`"
	case culprit != nil:
		_, redactor := m.collector.Mask(culprit.transcript)
		m.giveUp(redactor.Text(err.Error()))
	case err != nil:
		m.giveUp(m.collector.Text(err.Error()))
	}
	return nil
}

// inTime returns a context that ends with errDeadline at the suite's deadline, or shortly before the job's.
func (m *monitor) inTime(ctx context.Context) (context.Context, context.CancelFunc) {
	end, limited := ctx.Deadline()
	end = end.Add(-min(storingTime, time.Until(end)/4))
	if allowed := time.Duration(m.result.Suite.Deadline); allowed > 0 {
		if own := time.Now().Add(allowed - m.Now().Sub(m.result.Run.StartedAt)); !limited || own.Before(end) {
			end, limited = own, true
		}
	}
	if !limited {
		return ctx, func() {}
	}
	return context.WithDeadlineCause(ctx, end, errDeadline)
}

// scoreAll returns why it stopped short, and the conversation that met the error if one did.
// Once the budget is spent no more are begun, and those under way are finished.
func (m *monitor) scoreAll(ctx context.Context, h runner.Harness, talks []*conversation) (culprit *conversation, stopped error) {
	var mutex sync.Mutex
	var group errgroup.Group
	group.SetLimit(m.result.Suite.Concurrency)
	cost, done := 0.0, int64(0)
	mayBegin := func() bool {
		mutex.Lock()
		defer mutex.Unlock()
		if budget := m.result.Suite.Budget; stopped == nil && budget > 0 && cost >= budget {
			stopped = errBudget
		}
		return stopped == nil
	}
	for _, talk := range talks {
		group.Go(func() error {
			if !mayBegin() {
				return nil
			}
			err := talk.score(ctx, h)
			mutex.Lock()
			defer mutex.Unlock()
			cost, done = cost+talk.attempt.Spend.Cost, done+1
			m.task.Report("scoring conversations", done, int64(len(talks)))
			if err != nil && stopped == nil {
				culprit, stopped = talk, err
			}
			return nil
		})
	}
	_ = group.Wait() // errors are in stopped
	return culprit, stopped
}

func (talk *conversation) score(ctx context.Context, h runner.Harness) (err error) {
	a := &talk.attempt
	a.Spend = talk.transcript.Spend
	for range throttledTries {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		var spend eval.Spend
		a.Scores, spend, err = h.Score(ctx, talk.scenario, talk.transcript, a.Scores, time.Time{})
		a.Spend = a.Spend.Plus(spend)
		switch {
		case err == nil:
			talk.decide()
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !errors.Is(err, runner.ErrLater):
			return err
		}
		_ = retry.Sleep(ctx, throttledPause) // the next try sees that ctx has ended
	}
	return errors.New("the judge kept throttling; lower `concurrency`, or raise the model's quota")
}
