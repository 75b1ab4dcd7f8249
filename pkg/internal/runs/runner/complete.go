package runner

import (
	"context"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/store"
)

// Complete is Resume, and also runs the rest of a run that stopped early. A finished run never changes, so that takes
// a child run, which it returns. Repeating it finds the same child, or goes on from one that was cut short.
func (r *Runner) Complete(ctx context.Context, t catalog.Target, id string) (eval.Run, error) {
	rec, err := r.find(ctx, t, id)
	if err != nil {
		return eval.Run{}, err
	}
	if rec.Run.NotRun == 0 {
		return r.Resume(ctx, t, id)
	}
	from, err := r.completion(ctx, rec)
	if err != nil {
		return eval.Run{}, err
	}
	if from.running() || from.Run.Status == eval.Completed && from.Run.NotRun == 0 {
		return r.Resume(ctx, t, from.Run.ID)
	}
	if from.Plan == nil {
		from = rec
	}
	child, err := r.launch(ctx, t, []byte("complete "+id), func(dataset.Dataset) (record, order, error) {
		child, o, err := r.childOf(ctx, t, from.Run.ID)
		o.Suite.Stop = eval.StopNever
		return child, o, err
	})
	if err != nil {
		return child, err
	}
	_, err = store.Update(ctx, r.Store, rec.ref().key(), func(rec *record) error {
		rec.CompletedBy = child.ID
		return nil
	})
	return child, err
}

// completion returns the run that Complete last started for this one, or if there is none the run itself.
func (r *Runner) completion(ctx context.Context, rec record) (record, error) {
	if rec.CompletedBy == "" {
		return rec, nil
	}
	doc, err := r.load(ctx, Ref{rec.Pin.UID, rec.CompletedBy})
	if fault.CodeOf(err) == fault.NotFound {
		return rec, nil
	}
	return doc.Value, err
}
