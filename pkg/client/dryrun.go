package client

import (
	"context"

	"evalgate/pkg/eval"
)

// DryRun returns what StartRun with this request would take. It needs the right to run, and calls no agent or model.
func (c *Client) DryRun(ctx context.Context, name string, req eval.Request) (eval.DryRun, error) {
	return call[eval.DryRun](ctx, c, post("run", name, "/dry-run", req))
}
