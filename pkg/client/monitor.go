package client

import (
	"context"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
)

// MonitorLogs scores a window of CloudWatch Logs, stages its failures, and returns the finished run. It needs the admin right.
func (c *Client) MonitorLogs(ctx context.Context, name string, monitor eval.LogMonitor, options ...CallOption) (eval.Run, error) {
	return runJob[eval.Run](ctx, c, post("admin", name, "/monitors", monitor), options...)
}

// MonitorFiles is MonitorLogs for the sessions of some files, which are read as one. It needs the edit right.
func (c *Client) MonitorFiles(ctx context.Context, name string, files []SpanFile, monitor eval.Monitor, options ...CallOption) (eval.Run, error) {
	request := eval.FileMonitor{Monitor: monitor}
	// The job removes the uploads, which are not masked. This is for one that never ran, or that was interrupted.
	defer func() {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		for _, upload := range request.Uploads {
			c.discard(last, name, upload.File)
		}
	}()
	if err := c.uploadSpans(ctx, name, files, &request.Uploads, options...); err != nil {
		return eval.Run{}, err
	}
	return c.MonitorUploaded(ctx, name, request, options...)
}

// MonitorUploaded is MonitorFiles for files that were sent to an UploadLink. The job removes them.
func (c *Client) MonitorUploaded(ctx context.Context, name string, monitor eval.FileMonitor, options ...CallOption) (eval.Run, error) {
	return runJob[eval.Run](ctx, c, post("edit", name, "/monitors", monitor), options...)
}

// StagedGroups returns the staged failures of monitors by evaluator and tool, the most common first.
func (c *Client) StagedGroups(ctx context.Context, name string) ([]dataset.FailureGroup, error) {
	page, err := call[dataset.Page[dataset.FailureGroup]](ctx, c, get(name, "/staged/groups", nil))
	return page.Items, err
}

// uploadSpans adds each file to uploads as it is sent, so that they are known after an error too.
func (c *Client) uploadSpans(ctx context.Context, name string, files []SpanFile, uploads *[]dataset.Upload, options ...CallOption) error {
	var total int64
	for _, file := range files {
		total += file.Size
	}
	if err := dataset.CheckSpanBytes(total); err != nil {
		return err
	}
	for _, file := range files {
		id, err := c.upload(ctx, name, file.Content, file.Size, options...)
		if id != "" {
			*uploads = append(*uploads, dataset.Upload{File: id, Name: file.Name})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
