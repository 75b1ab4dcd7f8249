// Package schedule keeps schedules, and starts the runs that they and EventBridge rules ask for.
package schedule

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/runner"
	"evalgate/pkg/internal/store"
)

// Clock fires schedules.
type Clock interface {
	// Set creates a schedule, or replaces the one with its ClockName.
	Set(context.Context, Entry) error
	Remove(context.Context, Entry) error
}

// Announcer tells people about the runs that did not start.
type Announcer interface {
	RunNotStarted(project, dataset, trigger, reason string) store.Write
	Deliver(ctx context.Context, committed store.Write)
}

// Service is the schedules of every project.
type Service struct {
	Store    store.Store
	Catalog  *catalog.Catalog
	Runner   *runner.Runner
	Monitors Monitors
	// Clock is nil in local mode.
	Clock Clock
	// Projects are those that have a trigger function.
	Projects map[string]deployment.Project
	// InStack are the schedules that the stack owns, by project. They have no record, and no Key.
	InStack map[string][]eval.Schedule
	Events  Announcer
	Now     func() time.Time
}

// Entry is a schedule's record. It is kept under its dataset's name and outlives the dataset, so that it can
// still be seen and deleted.
type Entry struct {
	eval.Schedule
	Project string `json:"project"`
	// Key is random, and known only to the clock. A firing needs it to act as the schedule's author.
	Key string `json:"key"`
}

// ClockName is unique in a deployment, and has at most 64 characters.
func (e Entry) ClockName() string {
	return fmt.Sprintf("%.24s.%.24s.%.12s", e.Dataset, e.Name, store.Sum([]byte(e.Key)))
}

const entryPrefix = "schedule#"

func recordKey(t catalog.Target, sort string) store.Key {
	return store.Key{Table: store.Runs, Partition: "schedules#" + t.Path(), Sort: sort}
}

var errLocal = fault.New(fault.Unsupported, "schedules need a deployed stack").
	Advise("set EVALGATE_ENDPOINT (see docs/guide/deploying.md), or on this machine have cron call %s", fault.Action("eval"))

func (s *Service) admit(ctx context.Context, t catalog.Target) error {
	if s.Clock == nil {
		return errLocal
	}
	return s.Catalog.Admit(ctx, t)
}

// entry reads a schedule's record, which has no tag if there is none.
func (s *Service) entry(ctx context.Context, t catalog.Target, name string) (store.Doc[Entry], error) {
	if err := dataset.CheckName("schedule", name); err != nil {
		return store.Doc[Entry]{}, err
	}
	return store.GetOrZero[Entry](ctx, s.Store, recordKey(t, entryPrefix+name))
}

// checkUnowned refuses the name of a schedule that the stack owns.
func (s *Service) checkUnowned(t catalog.Target, name string) error {
	if slices.ContainsFunc(s.InStack[t.Project], func(owned eval.Schedule) bool { return owned.Dataset == t.Name && owned.Name == name }) {
		return fault.New(fault.Conflict, `schedule %q of dataset %q belongs to the stack; change it under "schedules" in the stack's settings, and deploy`, name, t.Name)
	}
	return nil
}

// Create makes a schedule whose runs are started as the caller. The same caller making the same one again changes nothing.
func (s *Service) Create(ctx context.Context, t catalog.Target, spec eval.ScheduleSpec) (eval.Schedule, error) {
	if err := cmp.Or(s.admit(ctx, t), spec.Validate(), s.checkUnowned(t, spec.Name)); err != nil {
		return eval.Schedule{}, err
	}
	if _, listed := s.Projects[t.Project]; !listed {
		return eval.Schedule{}, fault.New(fault.Forbidden, "project %s cannot have schedules; add projects.%[1]s to the stack's settings, and deploy", t.Project)
	}
	if err := s.rehearse(ctx, t, spec); err != nil {
		return eval.Schedule{}, err
	}
	caller := access.From(ctx)
	doc, err := s.entry(ctx, t, spec.Name)
	if old := doc.Value; err != nil || bytes.Equal(jsonval.Encode(old.ScheduleSpec), jsonval.Encode(spec)) && access.Caller(old.Author).Principal() == caller.Principal() {
		return old.Schedule, err
	}
	taken := fault.New(fault.Conflict, "dataset %q has a schedule %q already", t.Name, spec.Name).
		Advise("pick another name, or first %s", fault.Action("schedule delete", t.Name, spec.Name))
	if doc.Tag != "" {
		return eval.Schedule{}, taken
	}
	doc.Value = Entry{eval.Schedule{ScheduleSpec: spec, Dataset: t.Name, Author: string(caller), CreatedAt: s.Now().UTC()}, t.Project, store.NewID()}
	// The clock goes first: a schedule without a record sets off an alarm, and a record without a schedule would be silent.
	if err = s.Clock.Set(ctx, doc.Value); err == nil {
		err = s.Catalog.Record(ctx, t, "create schedule", spec.Name, func(dataset.Dataset) ([]store.Write, error) {
			if now, err := s.entry(ctx, t, spec.Name); err != nil || now.Tag != "" {
				return nil, cmp.Or(err, error(taken))
			}
			return []store.Write{doc.Put()}, nil
		})
	}
	if err != nil && fault.CodeOf(err) != fault.Invalid {
		// Either step may have landed with its answer lost.
		if now, unknown := s.entry(ctx, t, spec.Name); unknown == nil && now.Value.Key != doc.Value.Key {
			err = errors.Join(err, s.Clock.Remove(ctx, doc.Value))
		}
	}
	return doc.Value.Schedule, err
}

// rehearse finds out now what would refuse a schedule's runs later.
func (s *Service) rehearse(ctx context.Context, t catalog.Target, spec eval.ScheduleSpec) error {
	if spec.Monitor != nil {
		return s.Monitors.Rehearse(ctx, t, Window{ScheduledMonitor: *spec.Monitor, Suite: spec.Suite})
	}
	return s.Runner.Check(ctx, t, eval.Request{Saved: spec.Suite, Version: spec.Version, Agent: spec.Agent})
}

// refused tells the errors that a repeat would meet again from those that may pass.
func refused(err error) bool {
	code := fault.CodeOf(err)
	return err != nil && code != fault.Unavailable && code != fault.Internal
}

// List returns a dataset's schedules by name, after those that the stack owns, each with what keeps it from running, if anything does.
func (s *Service) List(ctx context.Context, t catalog.Target, p store.Paging) (dataset.Page[eval.Schedule], error) {
	if err := s.admit(ctx, t); err != nil {
		return dataset.Page[eval.Schedule]{}, err
	}
	var failure error
	q := store.Query{Table: store.Runs, Partition: recordKey(t, "").Partition, Prefix: entryPrefix}
	page, err := store.List(ctx, s.Store, q, p, func(e Entry) (eval.Schedule, bool) {
		shown, err := s.describe(ctx, t, e)
		failure = cmp.Or(failure, err)
		return shown, true
	})
	for _, owned := range slices.Backward(s.InStack[t.Project]) {
		if owned.Dataset == t.Name && p.Token == "" {
			shown, err := s.describe(ctx, t, Entry{Schedule: owned})
			page.Items, failure = slices.Insert(page.Items, 0, shown), cmp.Or(failure, err)
		}
	}
	if err == nil && len(page.Items) == 0 {
		_, err = s.Catalog.Find(ctx, t)
	}
	return page, cmp.Or(err, failure)
}

func (s *Service) describe(ctx context.Context, t catalog.Target, e Entry) (eval.Schedule, error) {
	last, err := store.GetOrZero[progress](ctx, s.Store, progressKey(t, e.Name, e.Key))
	if err != nil {
		return e.Schedule, err
	}
	e.LastDue, e.LastRun, e.Problem = last.Value.Due, last.Value.Run, last.Value.Problem
	if !e.InStack { // the trigger's role is not known here, so a tag rule that stops it shows once it has fired
		ctx = access.With(ctx, access.Caller(e.Author))
	}
	if err = s.rehearse(ctx, t, e.ScheduleSpec); err == nil && e.Monitor != nil {
		e.LastRun, err = s.Monitors.Last(ctx, t, last.Key.Sort)
	}
	if refused(err) {
		e.Problem, err = err.Error(), nil
	}
	return e.Schedule, err
}

// Pause stops a schedule from firing, or with paused false lets it fire again.
func (s *Service) Pause(ctx context.Context, t catalog.Target, name string, paused bool) (eval.Schedule, error) {
	action := map[bool]string{true: "pause schedule", false: "resume schedule"}[paused]
	e, err := s.change(ctx, t, name, action, func(doc *store.Doc[Entry]) ([]store.Write, error) {
		doc.Value.Paused = paused
		return []store.Write{doc.Put()}, s.Clock.Set(ctx, doc.Value)
	})
	if err != nil {
		return eval.Schedule{}, err
	}
	return s.describe(ctx, t, e)
}

// Delete removes a schedule and returns it. A run that it has started goes on.
func (s *Service) Delete(ctx context.Context, t catalog.Target, name string) (eval.Schedule, error) {
	e, err := s.change(ctx, t, name, "delete schedule", func(doc *store.Doc[Entry]) ([]store.Write, error) {
		last := store.Write{Key: progressKey(t, name, doc.Value.Key), Expect: store.AnyTag, Delete: true}
		return []store.Write{doc.Delete(), last}, s.Clock.Remove(ctx, doc.Value)
	})
	return e.Schedule, err
}

// change commits an edit, with an entry in the log if the dataset still exists. Whoever loses a race edits again,
// so the clock ends up as the record does.
func (s *Service) change(ctx context.Context, t catalog.Target, name, action string, edit func(*store.Doc[Entry]) ([]store.Write, error)) (Entry, error) {
	if err := s.admit(ctx, t); err != nil {
		return Entry{}, err
	}
	var doc store.Doc[Entry]
	tried := false
	try := func(dataset.Dataset) (_ []store.Write, err error) {
		tried = true
		if doc, err = s.entry(ctx, t, name); err != nil {
			return nil, err
		}
		if doc.Tag == "" {
			missing := fault.New(fault.NotFound, "dataset %q has no schedule %q", t.Name, name).
				Advise("%s shows those it has", fault.Action("schedule list", t.Name))
			return nil, cmp.Or(s.checkUnowned(t, name), error(missing))
		}
		return edit(&doc)
	}
	err := s.Catalog.Record(ctx, t, action, name, try)
	for !tried && fault.CodeOf(err) == fault.NotFound || errors.Is(err, store.ErrConflict) {
		var writes []store.Write
		if writes, err = try(dataset.Dataset{}); err == nil {
			err = s.Store.Commit(ctx, writes...)
		}
	}
	return doc.Value, err
}
