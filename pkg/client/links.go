package client

import (
	"context"
	"net/http"
	"net/url"

	"evalgate/pkg/dataset"
)

// UploadLink returns a file's id and the address to PUT exactly size bytes to, for a sender other than this client.
func (c *Client) UploadLink(ctx context.Context, name string, size int64) (dataset.Link, error) {
	return call[dataset.Link](ctx, c, post("edit", name, "/files", map[string]int64{"size": size}))
}

// DownloadLink returns the address of a file that a result names. A browser saves it as saveAs, unless that is empty.
func (c *Client) DownloadLink(ctx context.Context, name, file, saveAs string) (dataset.Link, error) {
	return call[dataset.Link](ctx, c, get(name, "/files/"+url.PathEscape(file), params("save_as", saveAs)))
}

// MediaLink returns the address of the stored media with a SHA-256.
func (c *Client) MediaLink(ctx context.Context, name, sum string) (dataset.Link, error) {
	return call[dataset.Link](ctx, c, get(name, "/media/"+url.PathEscape(sum), nil))
}

// AddUploadedMedia is AddMedia for a file that is uploaded already.
func (c *Client) AddUploadedMedia(ctx context.Context, name, file string, options ...CallOption) (url string, _ error) {
	stored, err := runJob[dataset.Media](ctx, c, post("edit", name, "/media", map[string]string{"file": file}), options...)
	return stored.URL, err
}

// Projects returns the names of the projects that have datasets. A stack refuses, as its rights are given by project.
func (c *Client) Projects(ctx context.Context) ([]string, error) {
	return call[[]string](ctx, c, request{method: http.MethodGet, allProjects: true})
}
