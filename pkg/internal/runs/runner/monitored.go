package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/store"
)

// Monitored is a run whose conversations were scored in memory, because their text may not be stored as it was.
type Monitored struct {
	Suite eval.Suite
	// Run has what the monitor knows: its Monitor, Setup, Trigger, saved suite and start.
	Run eval.Run
	// Scenarios and Attempts have an entry for each conversation. An attempt has its transcript, or no outcome if it was not scored.
	Scenarios []dataset.Scenario
	Attempts  []eval.Attempt
	// Stopped, unless empty, is why the window could not be measured.
	Stopped string
	// Ledger, unless nil, is kept with the run for the next window.
	Ledger json.RawMessage
}

// MonitorSuite returns a monitor's suite as it is admitted, and the revision if it is a saved one.
func (r *Runner) MonitorSuite(ctx context.Context, d dataset.Dataset, m eval.Monitor) (suite eval.Suite, revision int, err error) {
	if (m.Saved == "") == (m.Suite == "") {
		return suite, 0, fault.New(fault.Invalid, "give either a suite or the name of a saved one")
	}
	if m.Saved != "" {
		if m.Suite, revision, err = r.Saved(ctx, d, m.Saved); err != nil {
			return suite, 0, err
		}
	}
	if suite, _, err = parseWith(eval.ParseMonitorSuite, d, m.Suite, cmp.Or(m.Saved, m.Name), m.Files); err != nil {
		return suite, 0, err
	}
	suite.Dataset = d.Name
	o, err := r.admit(ctx, d, &record{}, order{Suite: suite})
	return o.Suite, revision, err
}

// Record stores a monitor's run, finished, and announces it. The write that `with` returns is committed with it.
func (r *Runner) Record(ctx context.Context, d dataset.Dataset, m Monitored, with func(run string) store.Write) (eval.Run, error) {
	rec := record{Run: m.Run, Detailed: true}
	items, results := make([]dataset.Item, len(m.Scenarios)), make([]eval.ScenarioResult, len(m.Scenarios))
	positions := make([]int, len(m.Scenarios))
	for i, s := range m.Scenarios {
		items[i], results[i], positions[i] = dataset.Item{ID: s.ID, Data: s.Data}, verdict.Describe(m.Suite, s), i
	}
	snapshot, err := r.Catalog.SetAside(ctx, d.UID, items)
	if err != nil {
		return eval.Run{}, err
	}
	rec.Pin, rec.Run.Digest = snapshot.Pin, snapshot.Version.Digest
	if err := r.freeze(ctx, d, &rec, order{Suite: m.Suite}); err != nil {
		return eval.Run{}, err
	}
	run, ref := &rec.Run, rec.ref()
	run.Agent, run.StartedAt, run.Scenarios, run.Attempts = m.Run.Monitor.Source, m.Run.StartedAt, len(items), len(items)
	if m.Stopped != "" {
		rec.Halt = &halt{eval.Stopped, text.Clip(m.Stopped, 4000)}
	}
	if m.Ledger != nil {
		rec.Ledger = new(store.Object)
		*rec.Ledger, err = store.PutObject(ctx, r.Store, ref.folder(), m.Ledger)
	}
	if err == nil && len(items) > 0 {
		rec.Plan = new(store.Object)
		*rec.Plan, err = store.PutObject(ctx, r.Store, ref.folder(), plan{Positions: positions})
	}
	if err == nil {
		rec.Parts, err = r.putParts(ctx, ref, split(results, 1))
	}
	if err == nil {
		err = r.putAttempts(ctx, ref, m.Attempts)
	}
	if err == nil {
		err = r.conclude(ctx, &rec)
	}
	if err != nil {
		return eval.Run{}, err
	}
	writes := []store.Write{store.Put(ref.key(), "", rec), with(run.ID)}
	if err := r.announce(ctx, ref, *run, writes); err != nil {
		return eval.Run{}, err
	}
	run.Notes = verdict.Notes(*run)
	return *run, nil
}

// putAttempts stores results as a worker would. The records expire, since no run's record leads to them yet.
func (r *Runner) putAttempts(ctx context.Context, ref Ref, attempts []eval.Attempt) error {
	w := &worker{lane: &lane{runner: r, task: Task{Ref: ref}}}
	var group []outcome
	size := 0
	for number, a := range attempts {
		if a.Outcome != "" {
			transcript := *a.Transcript
			a.Number, a.Trial, a.Transcript = number, 1, nil
			group = append(group, done(&result{Attempt: a}, &transcript))
			size += len(group[len(group)-1].encoded)
		}
		if more := number < len(attempts)-1; group == nil || more && len(group) < groupOutcomes && size < groupBytes {
			continue
		}
		seg, err := w.putResults(ctx, group)
		if err != nil {
			return err
		}
		key := runsKey(ref.UID, ref.work("segment#")+store.NewID())
		if err := r.Store.Commit(ctx, store.Put(key, "", seg).Until(time.Now().Add(24*time.Hour))); err != nil {
			return err
		}
		group, size = nil, 0
	}
	return nil
}

// Ledger returns what was kept with a monitor's run, or nil if the run is gone.
func (r *Runner) Ledger(ctx context.Context, ref Ref) (json.RawMessage, error) {
	doc, err := store.Get[record](ctx, r.Store, ref.key())
	if errors.Is(err, store.ErrNotFound) || err == nil && doc.Value.Ledger == nil {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return store.GetObject[json.RawMessage](ctx, r.Store, *doc.Value.Ledger)
}

// onlyMasked refuses a child of a monitor's run, in which a check could pass on what masking has hidden.
func onlyMasked(id string) error {
	return fault.New(fault.Conflict, "run %s is a monitor's and has only masked text, so it cannot be retried or scored again", id).
		Advise("score the window again with %s", fault.Action("monitor"))
}
