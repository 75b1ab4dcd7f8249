package client

import (
	"context"
	"io"
	"net/http"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/store"
)

// Upload stores a file for a day, and returns the id by which ImportUploaded reads it. The dataset need not exist yet.
func (c *Client) Upload(ctx context.Context, name string, content io.ReaderAt, size int64, options ...CallOption) (file string, _ error) {
	return c.upload(ctx, name, content, size, options...)
}

// ImportUploaded imports a file that Upload stored. One upload can serve several dry runs and then the import.
func (c *Client) ImportUploaded(ctx context.Context, name, file string, how dataset.ImportOptions, options ...CallOption) (dataset.ImportResult, error) {
	return runJob[dataset.ImportResult](ctx, c, post("edit", name, "/imports", struct {
		File string `json:"file"`
		dataset.ImportOptions
	}{file, how}), options...)
}

// Import reads a csv, tsv, xlsx, xls, jsonl, json or zip file into a draft, wholly or not at all.
// With how.Create it makes the dataset too.
func (c *Client) Import(ctx context.Context, name string, content io.ReaderAt, size int64, how dataset.ImportOptions, options ...CallOption) (dataset.ImportResult, error) {
	if how.Create == nil {
		if _, err := c.Dataset(ctx, name); err != nil { // before a long upload
			return dataset.ImportResult{}, err
		}
	}
	file, err := c.upload(ctx, name, content, size, options...)
	if err != nil {
		return dataset.ImportResult{}, err
	}
	result, err := c.ImportUploaded(ctx, name, file, how, options...)
	c.discardAfter(ctx, err, name, file)
	return result, err
}

// Download copies a file that a result names, such as ImportResult.RefusedFile, to w.
func (c *Client) Download(ctx context.Context, name, file string, w io.Writer, options ...CallOption) error {
	return c.download(ctx, name, file, w, options...)
}

// Export writes a version, the draft or a template for it to w. An export that is refused writes nothing.
// With a nil w the file is only made, for Download or DownloadLink to fetch.
func (c *Client) Export(ctx context.Context, ref dataset.Ref, how dataset.ExportOptions, w io.Writer, options ...CallOption) (dataset.ExportResult, error) {
	return c.export(ctx, post("read", ref.Name, "/exports", struct {
		Version string `json:"version,omitempty"`
		dataset.ExportOptions
	}{ref.Version, how}), w, options)
}

// ExportRun writes a finished run's results to w as csv or xlsx, an attempt a row. w may be nil, as for Export.
func (c *Client) ExportRun(ctx context.Context, id string, format dataset.Format, w io.Writer, options ...CallOption) (dataset.ExportResult, error) {
	r := post("read", "", "/run-exports", map[string]string{"run": id, "format": string(format)})
	r.dataset, r.err = eval.DatasetOf(id)
	return c.export(ctx, r, w, options)
}

func (c *Client) export(ctx context.Context, r request, w io.Writer, options []CallOption) (dataset.ExportResult, error) {
	result, err := runJob[dataset.ExportResult](ctx, c, r, options...)
	if err != nil || w == nil {
		return result, err
	}
	return result, c.download(ctx, r.dataset, result.File, w, options...)
}

// ChangeColumn adds, alters or drops a column of a draft, in every row or not at all.
func (c *Client) ChangeColumn(ctx context.Context, name string, change dataset.ColumnChange, options ...CallOption) (dataset.WriteResult, error) {
	return runJob[dataset.WriteResult](ctx, c, post("edit", name, "/columns", change), options...)
}

// AddMedia stores an image, audio or video file with a dataset, and returns the URL by which its items can refer to it.
func (c *Client) AddMedia(ctx context.Context, name string, content io.ReaderAt, size int64, options ...CallOption) (url string, _ error) {
	if size > dataset.MaxMediaBytes {
		return "", fault.New(fault.Invalid, "the file is over the limit of 100 MB for media; link to it instead")
	}
	file, err := c.upload(ctx, name, content, size, options...)
	if err != nil {
		return "", err
	}
	url, err = c.AddUploadedMedia(ctx, name, file, options...)
	c.discardAfter(ctx, err, name, file)
	return url, err
}

// Media returns the content behind a dataset.MediaScheme URL, checked against its hash.
func (c *Client) Media(ctx context.Context, name, url string) (content []byte, _ error) {
	sum, ok := dataset.MediaSum(url)
	if !ok {
		return nil, fault.New(fault.Invalid, "%.100q is not stored media, whose URLs start with %s", url, dataset.MediaScheme)
	}
	link, err := c.MediaLink(ctx, name, sum)
	if err != nil {
		return nil, err
	}
	address, h := c.follow(link)
	err = repeat(ctx, func() error {
		response, err := c.send(ctx, h, http.MethodGet, address, http.Header{}, nil, 0)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if content, err = io.ReadAll(io.LimitReader(response.Body, dataset.MaxMediaBytes)); err != nil || store.Sum(content) != sum {
			content = nil
			return fault.New(fault.Unavailable, "%s did not arrive whole", url).
				Advise("try again, then run %s", fault.Action("dataset verify", name))
		}
		return nil
	})
	return content, err
}
