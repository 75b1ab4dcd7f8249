package client

import (
	"bytes"
	"context"
	"io"
	"iter"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/trace"
)

// SpanFile holds CloudWatch Logs records, OTLP JSON or Coze Loop trajectories.
type SpanFile struct {
	Name    string
	Content io.ReaderAt
	Size    int64
}

// CaptureLogs stages sessions from CloudWatch Logs. It needs the admin right.
func (c *Client) CaptureLogs(ctx context.Context, name string, capture dataset.LogCapture, options ...CallOption) (dataset.Staging, error) {
	return runJob[dataset.Staging](ctx, c, post("admin", name, "/captures", capture), options...)
}

// CaptureFiles stages the sessions of some files, which are read as one.
func (c *Client) CaptureFiles(ctx context.Context, name string, files []SpanFile, capture dataset.Capture, options ...CallOption) (dataset.Staging, error) {
	request := dataset.FileCapture{Capture: capture}
	if err := c.uploadSpans(ctx, name, files, &request.Files, options...); err != nil {
		return dataset.Staging{}, err
	}
	staging, err := c.CaptureUploaded(ctx, name, request, options...)
	for _, upload := range request.Files { // which are not masked
		c.discardAfter(ctx, err, name, upload.File)
	}
	return staging, err
}

// CaptureUploaded is CaptureFiles for files that were sent to an UploadLink. They stay until DiscardFile, or for a day.
func (c *Client) CaptureUploaded(ctx context.Context, name string, capture dataset.FileCapture, options ...CallOption) (dataset.Staging, error) {
	return runJob[dataset.Staging](ctx, c, post("edit", name, "/captures", capture), options...)
}

// CaptureRun stages a run's attempts as predefined scenarios or rows. The run may be another dataset's:
// the attempts pass through the caller, who must be able to read them.
func (c *Client) CaptureRun(ctx context.Context, name string, capture dataset.RunCapture, options ...CallOption) (dataset.Staging, error) {
	var file bytes.Buffer
	var item dataset.Item
	for attempt, err := range c.attemptsOf(ctx, capture) {
		if attempt.Erased && len(capture.Attempts) == 0 {
			continue
		}
		if err == nil && !attempt.Erased && item.ID != attempt.Scenario {
			item, err = c.RunItem(ctx, capture.Run, attempt.Scenario)
		}
		if err == nil && attempt.Transcript == nil {
			err = fault.New(fault.Invalid, "attempt %d of run %s has no transcript to capture", attempt.Number, capture.Run)
		}
		if err == nil {
			file.Write(append(jsonval.Encode(trace.Attempt{Run: capture.Run, Attempt: attempt, Item: item.Data}), '\n'))
			err = dataset.CheckSpanBytes(int64(file.Len()))
		}
		if err != nil {
			return dataset.Staging{}, err
		}
	}
	if file.Len() == 0 {
		return dataset.Staging{Preview: []dataset.Staged{}, DryRun: capture.DryRun, Notes: []string{"the run has no failed attempt"}}, nil
	}
	return c.CaptureFiles(ctx, name, []SpanFile{{capture.Run, bytes.NewReader(file.Bytes()), int64(file.Len())}}, capture.Capture, options...)
}

func (c *Client) attemptsOf(ctx context.Context, capture dataset.RunCapture) iter.Seq2[eval.Attempt, error] {
	if len(capture.Attempts) == 0 {
		return c.Attempts(ctx, capture.Run, eval.AttemptQuery{Outcome: eval.Fail, Transcripts: true})
	}
	return func(yield func(eval.Attempt, error) bool) {
		for _, number := range capture.Attempts {
			if !yield(c.Attempt(ctx, capture.Run, number)) {
				return
			}
		}
	}
}

// Synthesize has a model write items, and stages them.
func (c *Client) Synthesize(ctx context.Context, name string, synthesis dataset.Synthesis, options ...CallOption) (dataset.Staging, error) {
	return runJob[dataset.Staging](ctx, c, post("edit", name, "/syntheses", synthesis), options...)
}

// Staged yields the items that wait for review, oldest first. batch, unless empty, picks one capture or synthesis.
func (c *Client) Staged(ctx context.Context, name, batch string) iter.Seq2[dataset.Staged, error] {
	return all[dataset.Staged](ctx, c, get(name, "/staged", params("batch", batch)))
}

// StagedItem returns one staged item.
func (c *Client) StagedItem(ctx context.Context, name, id string) (dataset.Staged, error) {
	return call[dataset.Staged](ctx, c, get(name, "/staged/item", params("id", id)))
}

// AcceptStaged appends staged items to the draft, wholly or not at all.
func (c *Client) AcceptStaged(ctx context.Context, name string, selection dataset.Selection, options ...CallOption) (dataset.Review, error) {
	return call[dataset.Review](ctx, c, post("edit", name, "/staged/accept", selection), options...)
}

// DiscardStaged drops staged items. A later capture passes over their conversations unless it sets Again.
func (c *Client) DiscardStaged(ctx context.Context, name string, selection dataset.Selection, options ...CallOption) (dataset.Review, error) {
	return call[dataset.Review](ctx, c, post("edit", name, "/staged/discard", selection), options...)
}

// Stats describes the items of a draft or a version, and how they have fared in runs.
func (c *Client) Stats(ctx context.Context, name string, q dataset.StatsQuery, options ...CallOption) (dataset.Stats, error) {
	return runJob[dataset.Stats](ctx, c, post("read", name, "/stats", q), options...)
}
