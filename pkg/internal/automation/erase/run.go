package erase

import (
	"context"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/store"
)

// RunRequest names a run of the job's dataset.
type RunRequest struct {
	Run string `json:"run"`
	// DryRun only finds out whether the run may be deleted.
	DryRun bool `json:"dry_run,omitempty"`
}

// Run deletes a run that nothing needs, and returns it as it was.
func (s *Service) Run(ctx context.Context, task *job.Task, req RunRequest) (eval.Run, error) {
	run, err := s.Runner.CheckDeletable(ctx, task.Target, req.Run)
	if err == nil {
		err = s.checkSavedSuites(ctx, task.Target, req.Run)
	}
	if err != nil || req.DryRun {
		return run, err
	}
	return s.Runner.Delete(ctx, task.Target, req.Run)
}

// checkSavedSuites refuses a run that a saved suite names as its baseline.
func (s *Service) checkSavedSuites(ctx context.Context, t catalog.Target, run string) error {
	for paging, more := (store.Paging{}), true; more; {
		page, err := s.Suites.List(ctx, t, paging)
		if err != nil {
			return err
		}
		for _, saved := range page.Items {
			// One that no longer parses cannot run, and so needs no baseline.
			if suite, err := eval.ParseSuite([]byte(saved.YAML), saved.Name); err == nil && suite.Gate != nil && suite.Gate.Baseline == run {
				return fault.New(fault.Conflict, "run %s is the baseline in saved suite %q, so it was not deleted", run, saved.Name).
					Advise("save the suite with another, using %s", fault.Action("suite put"))
			}
		}
		paging.Token, more = page.Next, page.Next != ""
	}
	return nil
}
