package runner

import (
	"context"
	"errors"
	"fmt"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/store"
)

// Resume makes sure that something is driving a run, if it has not finished.
func (r *Runner) Resume(ctx context.Context, t catalog.Target, id string) (eval.Run, error) {
	rec, err := r.find(ctx, t, id)
	if err != nil || !rec.running() {
		return rec.Run, err
	}
	if err := r.mayDrive(ctx, rec); err != nil {
		return rec.Run, err
	}
	return rec.Run, r.Driver.Start(ctx, rec.ref())
}

// Cancel asks a run to stop. It then finishes with the results it has, and the verdict error.
func (r *Runner) Cancel(ctx context.Context, t catalog.Target, id string) (eval.Run, error) {
	rec, err := r.find(ctx, t, id)
	if err == nil {
		err = r.halt(ctx, rec.ref(), eval.Cancelled, fmt.Sprintf("the run was cancelled by %s", access.From(ctx)))
	}
	if err != nil {
		return eval.Run{}, err
	}
	return r.Resume(ctx, t, id)
}

// Abort makes a run stop for a reason, unless it has one already. Finish must still be called.
func (r *Runner) Abort(ctx context.Context, ref Ref, reason string) error {
	return r.halt(ctx, ref, eval.Stopped, reason)
}

// AbortAll stops every unfinished run of a dataset.
func (r *Runner) AbortAll(ctx context.Context, uid, reason string) error {
	for doc, err := range store.Scan[Ref](ctx, r.Store, store.Query{Table: store.Runs, Partition: activePartition, Prefix: uid + "#"}) {
		if err == nil {
			err = r.Abort(ctx, doc.Value, reason)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// errSettled ends an update that has nothing left to do.
var errSettled = errors.New("the run has moved on")

func (r *Runner) halt(ctx context.Context, ref Ref, status eval.Status, reason string) error {
	_, err := store.Update(ctx, r.Store, ref.key(), func(rec *record) error {
		if !rec.running() || rec.Halt != nil {
			return errSettled
		}
		rec.Halt = &halt{status, text.Clip(reason, 4000)}
		return nil
	})
	if errors.Is(err, errSettled) {
		return nil
	}
	return err
}
