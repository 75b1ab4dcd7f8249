package client

import (
	"context"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
)

// Erase removes items from a dataset's draft, versions, staging and runs, for good. It needs the admin right.
// If it fails part of the way, the same call finishes it.
func (c *Client) Erase(ctx context.Context, name string, req dataset.ErasureRequest, options ...CallOption) (dataset.ErasureResult, error) {
	if err := req.Validate(); err != nil {
		return dataset.ErasureResult{}, err
	}
	return runJob[dataset.ErasureResult](ctx, c, post("admin", name, "/erasures", req), options...)
}

// DeleteRun removes a finished run, and returns it as it was. It refuses a baseline, and a run that others need.
// It needs the admin right.
func (c *Client) DeleteRun(ctx context.Context, id string, options ...CallOption) (eval.Run, error) {
	return c.deleteRun(ctx, id, false, options)
}

// CheckDeleteRun returns what DeleteRun would, and deletes nothing.
func (c *Client) CheckDeleteRun(ctx context.Context, id string) (eval.Run, error) {
	return c.deleteRun(ctx, id, true, nil)
}

func (c *Client) deleteRun(ctx context.Context, id string, dryRun bool, options []CallOption) (eval.Run, error) {
	r := post("admin", "", "/run-deletions", struct {
		Run    string `json:"run"`
		DryRun bool   `json:"dry_run,omitempty"`
	}{id, dryRun})
	r.dataset, r.err = eval.DatasetOf(id)
	return runJob[eval.Run](ctx, c, r, options...)
}
