package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/store"
)

// progress is how far a schedule has got. Whoever moves Due on has claimed that time.
type progress struct {
	Due time.Time `json:"due"`
	// Claimed is set until Due has a run or a Problem.
	Claimed time.Time `json:"claimed,omitzero"`
	Problem string    `json:"problem,omitempty"`
	// Run is the latest that was started, for Due or before.
	Run string `json:"run,omitempty"`
}

const (
	// claimTime is longer than a trigger's invocation.
	claimTime = (deployment.TriggerSeconds + 15) * time.Second
	// memory is how long an event is remembered, which is as long as the runner remembers an idempotency key.
	memory = 7 * 24 * time.Hour
)

func progressKey(t catalog.Target, name, key string) store.Key {
	return recordKey(t, "progress#"+store.Sum([]byte(name+"\n"+key)))
}

// firing is a deployment.Firing that has been checked.
type firing struct {
	target  catalog.Target
	request eval.Request
	// monitor is nil unless the schedule monitors.
	monitor *eval.ScheduledMonitor
	caller  access.Caller
	due     time.Time
	record  store.Key
	// expires is set for an event, which has a record of its own.
	expires time.Time
	// refusal is why no run may start, if that is known beforehand.
	refusal error
}

// Fire starts one run for a scheduled time or an event, however often it is delivered, and within the binding's project.
// It announces a run that cannot start. An error means that the delivery is malformed, or should be tried again.
func (s *Service) Fire(ctx context.Context, binding deployment.Binding, delivery deployment.Firing) error {
	f, err := s.read(ctx, binding, delivery)
	if err != nil {
		return err
	}
	ctx = access.With(ctx, f.caller)
	for {
		if err := s.advance(ctx, f); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

func (s *Service) read(ctx context.Context, binding deployment.Binding, d deployment.Firing) (f firing, err error) {
	if err := dataset.CheckName("dataset", d.Dataset); err != nil {
		return f, err
	}
	f.target, f.caller = catalog.Target{Project: binding.Project, Name: d.Dataset}, access.Caller(binding.Caller)
	f.request = eval.Request{Saved: d.Suite, Version: d.Version, Agent: d.Agent}
	if d.Schedule == "" && d.Event != "" {
		f.request.Trigger = fmt.Sprintf("rule %.64s for event %.128s", cmp.Or(d.Rule, "unnamed"), d.Event)
		f.record, f.expires = progressKey(f.target, d.Event, d.Rule+"\n"+d.Suite), time.Now().Add(memory)
		f.target.Key = f.record.Sort
		return f, nil
	}
	if f.due, err = time.Parse(time.RFC3339, d.Time); err != nil || dataset.CheckName("schedule", d.Schedule) != nil || f.due.After(s.Now().Add(time.Hour)) {
		// A time to come would mark every firing before it as done.
		return f, fault.New(fault.Invalid, `a trigger's input needs "event", or "schedule" and a "time" that has come; see docs/guide/schedules.md`)
	}
	due := f.due.UTC().Format(time.RFC3339)
	for _, owned := range s.InStack[binding.Project] {
		if owned.Dataset == d.Dataset && owned.Name == d.Schedule && owned.Monitor != nil {
			f.request, f.monitor = eval.Request{Saved: owned.Suite}, owned.Monitor
		}
	}
	if d.Key != "" {
		doc, err := s.entry(ctx, f.target, d.Schedule)
		if err != nil {
			return f, err
		}
		if e := doc.Value; e.Key == d.Key {
			f.request, f.caller = eval.Request{Saved: e.Suite, Version: e.Version, Agent: e.Agent}, access.Caller(e.Author)
			f.monitor = e.Monitor
		} else {
			e.Dataset, e.Name, e.Key = d.Dataset, d.Schedule, d.Key
			f.refusal = fault.New(fault.NotFound, "the schedule has no record; if it fires again, delete %s in EventBridge Scheduler", e.ClockName())
		}
	}
	f.request.Trigger, f.record = "schedule "+d.Schedule+" at "+due, progressKey(f.target, d.Schedule, d.Key)
	f.target.Key = f.record.Sort + due
	return f, nil
}

// advance claims the firing's time, starts its run and records the result. Each part can be repeated.
func (s *Service) advance(ctx context.Context, f firing) error {
	doc, err := store.GetOrZero[progress](ctx, s.Store, f.record)
	if err != nil {
		return err
	}
	p := &doc.Value
	save := func(more ...store.Write) error {
		write := doc.Put().Until(f.expires)
		doc.Tag = write.Tag
		return s.Store.Commit(ctx, append([]store.Write{write}, more...)...)
	}
	refusal := f.refusal
	switch fresh := doc.Tag == "" || f.due.After(p.Due); {
	case !fresh && (f.due.Before(p.Due) || p.Claimed.IsZero()):
		slog.InfoContext(ctx, "dealt with already, or overtaken", "dataset", f.target.Path(), "trigger", f.request.Trigger)
		return nil
	case fresh && s.Now().Sub(p.Claimed) < claimTime:
		return fault.New(fault.Unavailable, "the run for %s is still being started", p.Due.Format(time.RFC3339))
	case fresh:
		refusal = cmp.Or(refusal, s.checkIdle(ctx, f.target, p.Run))
		p.Due, p.Claimed, p.Problem = f.due, s.Now(), ""
		if refusal == nil {
			if err := save(); err != nil {
				return err
			}
		}
	}
	var run eval.Run
	if refusal == nil {
		run, refusal = s.start(ctx, f)
	}
	switch {
	case refusal == nil:
		slog.InfoContext(ctx, "started", "run", run.ID, "trigger", f.request.Trigger)
		p.Claimed, p.Run = time.Time{}, run.ID
		return save()
	case !refused(refusal):
		return refusal
	}
	p.Claimed, p.Problem = time.Time{}, fmt.Sprintf("%.2000s", refusal)
	notice := s.Events.RunNotStarted(f.target.Project, f.target.Name, f.request.Trigger, p.Problem)
	if err := save(notice); err != nil {
		return err
	}
	slog.WarnContext(ctx, "no run started", "dataset", f.target.Path(), "trigger", f.request.Trigger, "code", fault.CodeOf(refusal))
	s.Events.Deliver(ctx, notice)
	return nil
}

// checkIdle refuses to overlap the previous run.
func (s *Service) checkIdle(ctx context.Context, t catalog.Target, previous string) error {
	if previous == "" {
		return nil
	}
	switch run, err := s.Runner.Get(ctx, t, previous); {
	case fault.CodeOf(err) == fault.NotFound: // it has been swept, or its dataset deleted
		return nil
	case err == nil && run.Status == eval.Running:
		return fault.New(fault.Conflict, "the previous run, %s, is still going; space the schedule out, or give the suite a deadline", previous)
	default:
		return err
	}
}
