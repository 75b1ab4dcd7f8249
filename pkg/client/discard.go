package client

import (
	"context"
	"net/http"
	"net/url"

	"evalgate/pkg/internal/store"
)

// DiscardFile removes an upload or an export before its day is over. One that is gone already is no error.
func (c *Client) DiscardFile(ctx context.Context, name, file string) error {
	_, err := call[struct{}](ctx, c, request{method: http.MethodDelete, action: "edit", dataset: name, path: "/files/" + url.PathEscape(file)})
	return err
}

// discard removes files that this client no longer needs. The sweep gets those that it cannot remove.
func (c *Client) discard(ctx context.Context, name string, files ...string) {
	for _, file := range files {
		_ = c.DiscardFile(ctx, name, file)
	}
}

// discardAfter removes the upload of a job that ended with err, unless the job may still be reading it.
func (c *Client) discardAfter(ctx context.Context, err error, name, file string) {
	if err == nil || store.Refused(err) {
		c.discard(ctx, name, file)
	}
}
