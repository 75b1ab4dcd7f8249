package client

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
)

// runJob sends a request that starts a job, waits for that, and decodes its result.
func runJob[T any](ctx context.Context, c *Client, r request, options ...CallOption) (result T, err error) {
	progress := applyOptions(options).progress
	job, err := call[dataset.Job](ctx, c, r, options...)
	for start := time.Now(); err == nil && job.Status == dataset.JobRunning; {
		if job.Progress.Step != "" {
			progress(job.Progress)
		}
		if err = c.pause(ctx, start); err == nil {
			job, err = call[dataset.Job](ctx, c, get(r.dataset, "/jobs/"+job.ID, nil))
		}
	}
	switch {
	case err != nil:
		return result, err
	case job.Error != nil:
		return result, job.Error
	}
	return result, json.Unmarshal(job.Result, &result)
}

// follow returns where a link leads, and the HTTP client to go there with.
func (c *Client) follow(link dataset.Link) (string, *http.Client) {
	if strings.HasPrefix(link.URL, "/") {
		return c.endpoint + link.URL, c.api
	}
	return link.URL, c.plain
}

// upload stores size bytes for a job on the dataset, and returns the file's id.
func (c *Client) upload(ctx context.Context, name string, content io.ReaderAt, size int64, options ...CallOption) (string, error) {
	link, err := c.UploadLink(ctx, name, size)
	if err != nil {
		return "", err
	}
	address, h := c.follow(link)
	return link.File, repeat(ctx, func() error {
		body := &meter{io.NewSectionReader(content, 0, size), dataset.Progress{Step: "uploading", Total: size}, applyOptions(options).progress}
		response, err := c.send(ctx, h, http.MethodPut, address, http.Header{}, body, size)
		if err == nil {
			response.Body.Close()
		}
		return err
	})
}

// download copies one of a job's files to w.
func (c *Client) download(ctx context.Context, name, file string, w io.Writer, options ...CallOption) error {
	link, err := c.DownloadLink(ctx, name, file, "")
	if err != nil {
		return err
	}
	address, h := c.follow(link)
	var body io.ReadCloser
	var size int64
	if err := repeat(ctx, func() error {
		response, err := c.send(ctx, h, http.MethodGet, address, http.Header{}, nil, 0) //nolint:bodyclose // closed below
		if err == nil {
			body, size = response.Body, response.ContentLength
		}
		return err
	}); err != nil {
		return err
	}
	defer body.Close()
	n, err := io.Copy(w, &meter{body, dataset.Progress{Step: "downloading", Total: max(size, 0)}, applyOptions(options).progress})
	if err == nil && n < size {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return fault.New(fault.Unavailable, "the download broke off after %d bytes: %w", n, err)
	}
	return nil
}

// meter reports how much has been read.
type meter struct {
	reader   io.Reader
	progress dataset.Progress
	report   func(dataset.Progress)
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.reader.Read(p)
	m.progress.Done += int64(n)
	m.report(m.progress)
	return n, err
}
