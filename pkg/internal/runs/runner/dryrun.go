package runner

import (
	"cmp"
	"context"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/runs/verdict"
)

// DryRun returns what the run that Start would make of a request would take, or what it would be refused with.
// It stores nothing, and calls no agent, model or function.
func (r *Runner) DryRun(ctx context.Context, t catalog.Target, req eval.Request) (eval.DryRun, error) {
	d, err := r.Catalog.Find(ctx, t)
	if err != nil {
		return eval.DryRun{}, err
	}
	rec, o, err := r.describe(ctx, t, d, req)
	if err == nil {
		o, err = r.admit(ctx, d, &rec, o)
	}
	if err != nil {
		return eval.DryRun{}, err
	}
	snapshot, err := r.Catalog.Open(ctx, rec.Pin)
	if err != nil {
		return eval.DryRun{}, err
	}
	job := r.job(rec, o, snapshot.Version.Layout)
	job.Project, job.Dry = d.Project, true
	var s survey
	prepared, err := s.prepare(ctx, r.Harnesses, job, snapshot)
	if err != nil {
		// What is not the store's trouble is the suite's, since nothing else was called.
		return eval.DryRun{}, cmp.Or[error](s.storeErr, ctx.Err(), fault.New(fault.Invalid, "%w", err))
	}
	baseline, err := r.baselineSide(ctx, rec)
	return eval.DryRun{
		Dataset: d.Name, Version: rec.Run.Version, Suite: o.Suite.Name, Baseline: rec.Baseline,
		Scenarios: len(s.scenarios), Trials: o.Suite.Trials, Attempts: len(s.scenarios) * o.Suite.Trials,
		Calls: prepared.Calls, Estimate: prepared.Setup.Estimate, Priced: prepared.Setup.Priced, Unchecked: prepared.Setup.Unchecked,
		Detectable: verdict.Detectable(o.Suite, s.scenarios, baseline),
	}, err
}
