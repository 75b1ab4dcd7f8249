package runner

import (
	"cmp"
	"context"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/datasets/catalog"
)

// Check returns what Start would refuse a request for a saved suite with. It starts nothing.
func (r *Runner) Check(ctx context.Context, t catalog.Target, req eval.Request) error {
	d, err := r.Catalog.Find(ctx, t)
	if err != nil {
		return err
	}
	text, _, err := r.Saved(ctx, d, req.Saved)
	if err != nil {
		return err
	}
	suite, ref, err := parseFor(d, text, req.Saved, nil)
	if err != nil {
		return err
	}
	if _, _, err := r.Catalog.Resolve(ctx, t, cmp.Or(req.Version, ref.Version)); err != nil {
		return err
	}
	if suite, err = override(suite, req); err == nil {
		_, err = r.Harnesses.Admit(d.Project, suite)
	}
	return err
}

// ResolveAgent returns a suite's agent as a run would freeze it, or what Start would refuse the suite with.
func (r *Runner) ResolveAgent(ctx context.Context, t catalog.Target, text string) (eval.Agent, error) {
	d, err := r.Catalog.Find(ctx, t)
	if err != nil {
		return eval.Agent{}, err
	}
	suite, _, err := parseFor(d, text, "", nil)
	if err == nil {
		suite, err = r.Harnesses.Admit(d.Project, suite)
	}
	return suite.Agent, err
}
