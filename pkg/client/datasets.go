package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/datasets/diff"
)

// Datasets yields the project's datasets by name. Each of tags is "key" or "key=value", and all must match.
func (c *Client) Datasets(ctx context.Context, tags ...string) iter.Seq2[dataset.Dataset, error] {
	return all[dataset.Dataset](ctx, c, request{method: http.MethodGet, action: "read", wholeProject: true, query: url.Values{"tag": tags}})
}

// Dataset returns a dataset and the state of its draft.
func (c *Client) Dataset(ctx context.Context, name string) (dataset.Dataset, error) {
	return call[dataset.Dataset](ctx, c, get(name, "", nil))
}

// CreateDataset makes an empty dataset.
func (c *Client) CreateDataset(ctx context.Context, name string, spec dataset.Spec, options ...CallOption) (dataset.Dataset, error) {
	return call[dataset.Dataset](ctx, c, post("edit", name, "", spec), options...)
}

// UpdateDataset changes a dataset's title, description or tags.
func (c *Client) UpdateDataset(ctx context.Context, name string, update dataset.Update, options ...CallOption) (dataset.Dataset, error) {
	return call[dataset.Dataset](ctx, c, request{method: http.MethodPatch, action: "edit", dataset: name, body: update}, options...)
}

// DeleteDataset removes a dataset with its versions and runs, and returns what it was.
func (c *Client) DeleteDataset(ctx context.Context, name string, options ...CallOption) (dataset.Dataset, error) {
	return call[dataset.Dataset](ctx, c, request{method: http.MethodDelete, action: "admin", dataset: name}, options...)
}

// Log yields who wrote what, newest first.
func (c *Client) Log(ctx context.Context, name string) iter.Seq2[dataset.LogEntry, error] {
	return all[dataset.LogEntry](ctx, c, get(name, "/log", nil))
}

// Publish makes the draft the next version.
func (c *Client) Publish(ctx context.Context, name string, p dataset.Publication, options ...CallOption) (dataset.Version, error) {
	return call[dataset.Version](ctx, c, post("publish", name, "/versions", p), options...)
}

// Versions yields a dataset's versions, newest first.
func (c *Client) Versions(ctx context.Context, name string) iter.Seq2[dataset.Version, error] {
	return all[dataset.Version](ctx, c, get(name, "/versions", nil))
}

// Version returns a version, or the draft described as one.
func (c *Client) Version(ctx context.Context, ref dataset.Ref) (dataset.Version, error) {
	return call[dataset.Version](ctx, c, get(ref.Name, "/version", params("version", ref.Version)))
}

// Restore makes the draft equal to a version.
func (c *Client) Restore(ctx context.Context, ref dataset.Ref, options ...CallOption) (dataset.Dataset, error) {
	r := request{method: http.MethodPost, action: "edit", dataset: ref.Name, path: "/restore", query: params("version", ref.Version)}
	return call[dataset.Dataset](ctx, c, r, options...)
}

// DeleteVersion removes a version. Its number and label are never used again.
func (c *Client) DeleteVersion(ctx context.Context, ref dataset.Ref, options ...CallOption) (dataset.Version, error) {
	r := request{method: http.MethodDelete, action: "admin", dataset: ref.Name, path: "/version", query: params("version", ref.Version)}
	return call[dataset.Version](ctx, c, r, options...)
}

// Diff compares two versions. Those of different datasets are read and compared here, since each has its own rights.
func (c *Client) Diff(ctx context.Context, from, to dataset.Ref, options ...CallOption) (dataset.Diff, error) {
	if from.Name == to.Name {
		return runJob[dataset.Diff](ctx, c, post("read", from.Name, "/diffs", map[string]string{"from": from.Version, "to": to.Version}), options...)
	}
	a, err := c.side(ctx, from)
	if err != nil {
		return dataset.Diff{}, err
	}
	b, err := c.side(ctx, to)
	if err != nil {
		return dataset.Diff{}, err
	}
	return diff.Compare(a, b)
}

// side stays on the first page's revision however often it is read.
func (c *Client) side(ctx context.Context, ref dataset.Ref) (diff.Side, error) {
	first, err := c.ItemPage(ctx, ref, dataset.ItemQuery{})
	return diff.Side{Version: first.Version, Items: func(yield func(dataset.Item, error) bool) {
		for _, item := range first.Items {
			if !yield(item, nil) {
				return
			}
		}
		if first.Next != "" {
			all[dataset.Item](ctx, c, get(ref.Name, "/items", params("token", first.Next)))(yield)
		}
	}}, err
}

// Verify recomputes the digest of the draft and of every version from what is stored.
func (c *Client) Verify(ctx context.Context, name string, options ...CallOption) (dataset.Verification, error) {
	return runJob[dataset.Verification](ctx, c, post("read", name, "/verifications", nil), options...)
}

// Items yields a version's items in order. All are from one revision, whatever is written meanwhile.
func (c *Client) Items(ctx context.Context, ref dataset.Ref) iter.Seq2[dataset.Item, error] {
	return all[dataset.Item](ctx, c, get(ref.Name, "/items", params("version", ref.Version)))
}

// ItemPage returns one page of a version's items. Pass the same Search with each Token.
func (c *Client) ItemPage(ctx context.Context, ref dataset.Ref, q dataset.ItemQuery) (dataset.ItemPage, error) {
	return call[dataset.ItemPage](ctx, c, get(ref.Name, "/items", params(
		"version", ref.Version, "search", q.Search, "offset", strconv.Itoa(q.Offset), "limit", strconv.Itoa(q.Limit), "token", q.Token)))
}

// Item returns one item.
func (c *Client) Item(ctx context.Context, ref dataset.Ref, id string) (dataset.Item, error) {
	return call[dataset.Item](ctx, c, get(ref.Name, "/item", params("version", ref.Version, "id", id)))
}

// WriteItems adds, edits and deletes up to 1,000 items of the draft, wholly or not at all.
// A problem's Line is the item's place in the batch, from 1.
func (c *Client) WriteItems(ctx context.Context, name string, batch dataset.Batch, options ...CallOption) (dataset.WriteResult, error) {
	return call[dataset.WriteResult](ctx, c, post("edit", name, "/items", batch), options...)
}
