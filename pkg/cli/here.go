package cli

import (
	"cmp"
	"context"
	"path/filepath"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/store"
)

// localFolder is the data folder, or with --here the one that holds copies of the endpoint's datasets.
func (a *app) localFolder() string {
	if a.endpoint == "" {
		return a.home
	}
	return filepath.Join(a.home, "here", store.Sum([]byte(a.endpoint))[:12])
}

// mirror copies what a run needs from the endpoint to this machine, and points req at the copies.
func (a *app) mirror(ctx context.Context, suite eval.Suite, ref dataset.Ref, req *eval.Request) error {
	remote, err := a.remote()
	if err != nil {
		return err
	}
	l, err := a.openLocal()
	if err != nil {
		return err
	}
	ref.Version = cmp.Or(req.Version, ref.Version)
	if ref, err = l.CopyVersion(ctx, remote, ref); err != nil {
		return err
	}
	req.Version = ref.Version
	if suite.Gate != nil && !eval.IsPath(suite.Gate.Baseline) {
		req.Baseline = cmp.Or(req.Baseline, suite.Gate.Baseline)
	}
	if req.Baseline != "" && !eval.IsPath(req.Baseline) {
		req.Baseline, err = l.CopyBaseline(ctx, remote, ref.Name, suite.Name, req.Baseline)
	}
	return err
}
