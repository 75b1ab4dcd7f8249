package runner

import (
	"context"
	"encoding/json"
	"path/filepath"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/store"
)

// Scoper is a Harnesses that holds things on this machine for as long as a run is driven, such as interpreters.
type Scoper interface {
	// Scope returns the context in which to take all of a run's steps. end lets go of what they held.
	Scope(ctx context.Context) (_ context.Context, end func())
	// Fits refuses to go on with a prepared run that this process could not hold.
	Fits(job Job, attempts int, state json.RawMessage) error
}

// inFolder makes a suite's code relative to another folder, in which a rescore's evaluators are.
// The agent and the hooks still mean the files that they did.
func inFolder(suite eval.Suite, folder string) eval.Suite {
	if folder == "" || folder == suite.Folder {
		return suite
	}
	anchored := func(code string) string {
		if code == "" || filepath.IsAbs(code) {
			return code
		}
		return filepath.Join(suite.Folder, code)
	}
	suite.Agent.Code = anchored(suite.Agent.Code)
	for _, hook := range []**eval.Function{&suite.Setup, &suite.Teardown} {
		if *hook != nil {
			moved := **hook
			moved.Code = anchored(moved.Code)
			*hook = &moved
		}
	}
	suite.Folder = folder
	return suite
}

// mayDrive refuses to carry on with a run that this process may not call the code of, or cannot hold, and leaves it for another.
func (r *Runner) mayDrive(ctx context.Context, rec record) error {
	if rec.Halt != nil { // all that is left is to finish it
		return nil
	}
	o, err := r.order(ctx, rec)
	if err == nil && o.Suite.Code() != nil {
		_, err = r.Harnesses.Admit(rec.Run.Project, o.Suite)
	}
	scoper, holds := r.Harnesses.(Scoper)
	if err != nil || !holds || rec.Plan == nil {
		return err
	}
	p, err := store.GetObject[plan](ctx, r.Store, *rec.Plan)
	if err != nil {
		return err
	}
	return scoper.Fits(r.job(rec, o, dataset.Layout{}), rec.Run.Attempts, p.State)
}
