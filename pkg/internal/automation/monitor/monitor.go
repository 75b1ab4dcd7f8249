// Package monitor scores real conversations, stores the result as a run, and stages the failures.
//
// A window is read, scored and masked within one job, so its text as it was spoken is never anywhere but in memory.
package monitor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/capture"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/runs/runner"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/trace"
)

// Service has the handlers of the jobs. Its callers decide which log groups a project may read.
type Service struct {
	Store    store.Store
	Catalog  *catalog.Catalog
	Captures *capture.Service
	Runner   *runner.Runner
	Now      func() time.Time
}

// monitor is one job's state.
type monitor struct {
	*Service
	task      *job.Task
	dataset   dataset.Dataset
	collector capture.Collector
	sample    int
	// result is the run in the making, and report its Monitor.
	result runner.Monitored
	report *eval.Monitoring
	// unsettled reports that trouble with the logs, a model or a function left some of the window unscored.
	unsettled bool
}

// Check returns what a monitor would be refused with for its suite and its sample. It calls nothing.
func (s *Service) Check(ctx context.Context, t catalog.Target, request eval.Monitor) error {
	_, err := s.admit(ctx, t, request)
	return err
}

func (s *Service) admit(ctx context.Context, t catalog.Target, request eval.Monitor) (*monitor, error) {
	if !request.From.IsZero() && !request.To.IsZero() && !request.From.Before(request.To) {
		return nil, fault.New(fault.Invalid, "the time window ends (%s) before it starts (%s); swap them", stamp(request.To), stamp(request.From))
	}
	d, err := s.Catalog.Find(ctx, t)
	if err = cmp.Or(request.Validate(), err); err != nil {
		return nil, err
	}
	m := &monitor{Service: s, dataset: d, sample: cmp.Or(request.Sample, eval.DefaultSample)}
	m.report = &eval.Monitoring{From: request.From.UTC(), To: request.To.UTC()}
	m.result.Run = eval.Run{Monitor: m.report, SavedName: request.Saved, StartedAt: s.Now().UTC()}
	if m.result.Suite, m.result.Run.SavedSuite, err = s.Runner.MonitorSuite(ctx, d, request); err != nil {
		return nil, err
	}
	return m, m.checkEvaluators(ctx)
}

func (s *Service) begin(ctx context.Context, task *job.Task, request eval.Monitor) (*monitor, error) {
	m, err := s.admit(ctx, task.Target, request)
	if err != nil {
		return nil, err
	}
	m.task = task
	m.collector, err = s.Captures.Collect(ctx, task, request.MonitorOptions)
	return m, err
}

// once scores the window that read returns, unless an earlier try of the same job has stored its run.
func (m *monitor) once(ctx context.Context, read func() ([]trace.Session, error)) (eval.Run, error) {
	receipt, err := store.GetOrZero[string](ctx, m.Store, recordKey(m.dataset.UID, m.task.Target.Key))
	if err != nil {
		return eval.Run{}, err
	} else if receipt.Tag != "" {
		return m.Runner.Get(ctx, m.task.Target, receipt.Value)
	}
	sessions, err := read()
	talks, err := m.measure(ctx, sessions, err)
	if err != nil {
		return eval.Run{}, err
	}
	return m.finish(ctx, talks, func(run string) store.Write {
		receipt.Value = run
		return receipt.Put().Until(time.Now().Add(24 * time.Hour))
	})
}

func recordKey(uid, name string) store.Key {
	return store.Key{Table: store.Runs, Partition: uid, Sort: "monitor#" + store.Sum([]byte(name))[:32]}
}

// measure scores a window's sample. A window that is empty, or that unread says could not be read, stops the run.
func (m *monitor) measure(ctx context.Context, sessions []trace.Session, unread error) ([]*conversation, error) {
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case unread != nil:
		m.giveUp("the window could not be read: " + m.collector.Text(unread.Error()))
		return nil, nil
	case len(sessions) == 0:
		m.result.Stopped = "the window has no conversation to score, so nothing was measured; check its source and its times, and that the agent sends spans"
		return nil, nil
	}
	talks := m.conversations(sessions)
	m.note(m.report.Found > len(talks), "a sample of %d of the window's %d conversations was scored", len(talks), m.report.Found)
	if err := m.score(ctx, talks); err != nil {
		return nil, err
	}
	return talks, m.mask(ctx, talks)
}

func (m *monitor) giveUp(reason string) { m.result.Stopped, m.unsettled = reason, true }

func (m *monitor) note(applies bool, format string, args ...any) {
	if applies {
		m.report.Notes = append(m.report.Notes, fmt.Sprintf(format, args...))
	}
}

// finish stages the failures and then stores the run, while no erasure or other monitor works on the dataset.
// If it is interrupted between the two, a repeat finds the failures staged.
func (m *monitor) finish(ctx context.Context, talks []*conversation, with func(run string) store.Write) (run eval.Run, _ error) {
	for _, talk := range talks {
		m.result.Scenarios, m.result.Attempts = append(m.result.Scenarios, talk.stored), append(m.result.Attempts, talk.attempt)
	}
	err := m.Captures.Review.WithoutReviews(ctx, m.task.Target, func() (err error) {
		if err = m.stage(ctx, talks); err == nil {
			m.task.Report("storing the run", 0, 0)
			run, err = m.Runner.Record(ctx, m.dataset, m.result, with)
		}
		return err
	})
	return run, err
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// rank orders conversations for sampling. It follows from the id alone, so the same window gives the same sample.
func rank(session string) string { return store.Sum([]byte(session))[:16] }
