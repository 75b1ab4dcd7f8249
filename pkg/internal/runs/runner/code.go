package runner

import (
	"context"
	"path/filepath"

	"evalgate/pkg/eval"
)

// Scoper is a Harnesses that holds things on this machine for as long as a run is driven, such as interpreters.
type Scoper interface {
	// Scope returns the context in which to take all of a run's steps. end lets go of what they held.
	Scope(ctx context.Context) (_ context.Context, end func())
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

// mayDrive refuses to carry on with a run whose code this process may not call, and leaves it for one that may.
func (r *Runner) mayDrive(ctx context.Context, rec record) error {
	if rec.Halt != nil { // all that is left is to finish it
		return nil
	}
	o, err := r.order(ctx, rec)
	if err == nil && o.Suite.Code() != nil {
		_, err = r.Harnesses.Admit(rec.Run.Project, o.Suite)
	}
	return err
}
