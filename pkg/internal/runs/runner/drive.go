package runner

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"evalgate/pkg/internal/kit/disk"
	"evalgate/pkg/internal/kit/retry"
	"evalgate/pkg/internal/store"
)

// Drive takes a run through its steps in this process, as the state machine does on AWS.
// If ctx ends first, the run stays unfinished and a later Drive resumes it.
func (r *Runner) Drive(ctx context.Context, ref Ref) error {
	if scoper, ok := r.Harnesses.(Scoper); ok {
		var end func()
		ctx, end = scoper.Scope(ctx)
		defer end()
	}
	var lanes int
	err := store.Retry(ctx, func() (err error) {
		lanes, err = r.Plan(ctx, ref)
		return err
	})
	group, lanesCtx := errgroup.WithContext(sharingPlan(ctx))
	for lane := range lanes {
		group.Go(func() error { return r.driveLane(lanesCtx, Task{ref, lane}) })
	}
	if err = errors.Join(err, group.Wait()); ctx.Err() != nil {
		return ctx.Err()
	}
	return store.Retry(ctx, func() error {
		if err != nil {
			if err := r.Abort(ctx, ref, "the run could not go on: "+disk.Where(err).Error()); err != nil {
				return err
			}
		}
		_, err := r.Finish(ctx, ref)
		return err
	})
}

func (r *Runner) driveLane(ctx context.Context, task Task) error {
	for {
		var step Step
		err := store.Retry(ctx, func() (err error) {
			step, err = r.Work(ctx, task, time.Time{})
			return err
		})
		if err == nil && !step.Done {
			err = retry.Sleep(ctx, min(time.Duration(step.WaitSeconds)*time.Second, 2*r.Pace.Lease))
		}
		if err != nil || step.Done {
			return err
		}
	}
}
