package runner

import (
	"context"
	"errors"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/store"
)

// eachRun visits a dataset's runs, oldest first.
func (r *Runner) eachRun(ctx context.Context, uid string, visit func(store.Doc[record]) error) error {
	for doc, err := range store.Scan[record](ctx, r.Store, Ref{UID: uid}.query(runPrefix)) {
		if err == nil {
			err = visit(doc)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// SettledPins returns the snapshots of a dataset's runs. It refuses while one is unfinished, as that still writes.
func (r *Runner) SettledPins(ctx context.Context, uid string) (pins []catalog.Pin, err error) {
	err = r.eachRun(ctx, uid, func(doc store.Doc[record]) error {
		if pins = append(pins, doc.Value.Pin); doc.Value.running() {
			return stillRunning(doc.Value.Run.ID)
		}
		return nil
	})
	return pins, err
}

// eraser is one erasure's work on a dataset's runs.
type eraser struct {
	*catalog.Eraser
	runner *Runner
	survey *catalog.Survey
	// transcripts has what takes the place of each object of them, so that runs which shared one still do.
	transcripts map[string]store.Object
}

// Erase takes the items' ids, snapshots, transcripts, reasons and labels out of every run, and returns the runs that
// had tried them. Outcomes and figures stay. What it replaces is left for Litter to name.
func (r *Runner) Erase(ctx context.Context, items *catalog.Eraser, survey *catalog.Survey) ([]dataset.ErasedRun, error) {
	e := &eraser{items, r, survey, map[string]store.Object{}}
	changed := []dataset.ErasedRun{}
	err := r.eachRun(ctx, e.UID, func(doc store.Doc[record]) error {
		counts, err := e.fromRun(ctx, doc)
		if counts.Attempts > 0 {
			changed = append(changed, counts)
		}
		return err
	})
	if err != nil || e.DryRun {
		return changed, err
	}
	return changed, e.fromApprovals(ctx)
}

// fromRun commits the run's record last, so that a repeat finds the run either done or still to do.
func (e *eraser) fromRun(ctx context.Context, doc store.Doc[record]) (counts dataset.ErasedRun, err error) {
	rec := &doc.Value
	if rec.running() {
		return counts, stillRunning(rec.Run.ID)
	}
	scenarios, err := e.runner.scenarios(ctx, *rec)
	if err != nil {
		return counts, err
	}
	var gone []int
	for i, s := range scenarios {
		if !s.Erased && e.Erases(s.ID) {
			gone = append(gone, i)
			e.survey.Met(s.ID)
		}
	}
	counts = dataset.ErasedRun{ID: rec.Run.ID, Attempts: len(gone) * rec.Run.Trials}
	if gone != nil {
		counts.Labels, err = e.fromLabels(ctx, *rec, gone)
	}
	if err != nil || e.DryRun {
		return counts, err
	}

	before := store.Put(doc.Key, "", *rec).Data
	if err := e.fromSnapshot(ctx, rec); err != nil {
		return counts, err
	}
	if gone != nil {
		if err := e.fromParts(ctx, rec, gone); err != nil {
			return counts, err
		}
	}
	rec.Run = verdict.Unname(rec.Run, e.IDs, scenarios)
	if rec.Run.Erased += len(gone); slices.Equal(before, doc.Put().Data) {
		return counts, nil
	}
	rec.Littered = true
	if err = e.runner.Store.Commit(ctx, doc.Put()); errors.Is(err, store.ErrConflict) {
		err = fault.New(fault.Conflict, "run %s changed meanwhile", rec.Run.ID)
	}
	return counts, err
}

// fromSnapshot gives the run its snapshot without the items, and takes them out of its plan and its order.
func (e *eraser) fromSnapshot(ctx context.Context, rec *record) error {
	cut, err := e.Cut(ctx, rec.Pin)
	if err != nil {
		return err
	}
	if rec.Order.Key != "" { // a copy of a stack's baseline has none
		if err := e.fromOrder(ctx, rec, cut.Removed != nil); err != nil {
			return err
		}
	}
	if rec.Halt != nil {
		named := slices.ContainsFunc(e.IDs, func(id string) bool { return strings.Contains(rec.Halt.Reason, id) })
		if quotes := rec.Halt.Status == eval.Refused || rec.Halt.Status == eval.Stopped && named; quotes && cut.Removed != nil {
			rec.Halt.Reason = "the run was " + string(rec.Halt.Status) + ", for a reason that was erased because it could quote an erased item"
			rec.Run.Reasons = []string{rec.Halt.Reason}
		}
	}
	if cut.Removed == nil {
		return nil
	}
	rec.Pin, rec.PinDigest = cut.Pin, cut.Contents.Digest
	if rec.Plan == nil {
		return nil
	}
	p, err := store.GetObject[plan](ctx, e.runner.Store, *rec.Plan)
	if err != nil {
		return err
	}
	for i, position := range p.Positions {
		p.Positions[i] = cut.Position(position)
	}
	*rec.Plan, err = store.PutObject(ctx, e.runner.Store, rec.ref().folder(), p)
	return err
}

func (e *eraser) fromOrder(ctx context.Context, rec *record, hadItems bool) error {
	o, err := e.runner.order(ctx, *rec)
	filtered := slices.ContainsFunc(o.Suite.Filter.IDs, e.Erases)
	if err != nil || !filtered && (!hadItems || o.Annotations == nil) {
		return err
	}
	// The annotations served only while the run was working.
	o.Annotations, o.Suite.Filter.IDs = nil, slices.DeleteFunc(o.Suite.Filter.IDs, e.Erases)
	rec.Order, err = store.PutObject(ctx, e.runner.Store, rec.ref().folder(), o)
	return err
}

// fromLabels removes what people said of the scenarios with these indexes, and counts it.
func (e *eraser) fromLabels(ctx context.Context, rec record, gone []int) (count int, _ error) {
	s := e.runner.Store
	for doc, err := range store.Scan[eval.Annotation](ctx, s, rec.ref().query(rec.ref().annotationPrefix())) {
		if _, erased := slices.BinarySearch(gone, doc.Value.Attempt/rec.Run.Trials); err == nil && erased {
			if count++; !e.DryRun {
				err = s.Commit(ctx, doc.Delete())
			}
		}
		if err != nil {
			return 0, err
		}
	}
	// A family's labels are all with its first run, which has every scenario that the others have.
	doc, set, err := e.runner.labelSet(ctx, rec.ref())
	had := len(set.Labels)
	set.Labels = slices.DeleteFunc(set.Labels, func(l storedLabel) bool { return e.Erases(l.Scenario) })
	if count += had - len(set.Labels); err != nil || e.DryRun || had == len(set.Labels) {
		return count, err
	}
	if doc.Value, err = store.PutObject(ctx, s, rec.ref().folder(), set); err != nil {
		return 0, err
	}
	return count, s.Commit(ctx, doc.Put())
}

func (e *eraser) fromApprovals(ctx context.Context) error {
	for doc, err := range store.Scan[eval.Approval](ctx, e.runner.Store, Ref{UID: e.UID}.query(approvalPrefix)) {
		if warning := verdict.Unlist(doc.Value.Warning, e.IDs); err == nil && warning != doc.Value.Warning {
			doc.Value.Warning = warning
			err = e.runner.Store.Commit(ctx, doc.Put())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
