package client

import (
	"context"
	"io"
	"iter"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
)

// AddLabels stores people's verdicts on a finished run's transcripts, wholly or not at all, and returns the run's
// agreement with all that it has. It needs the right to approve.
func (c *Client) AddLabels(ctx context.Context, id string, batch eval.LabelBatch, options ...CallOption) (eval.Agreement, error) {
	return call[eval.Agreement](ctx, c, onRun(post("approve", "", "/labels", batch), id), options...)
}

// Labels yields the labels of a run's transcripts, including those given in its parents and children.
func (c *Client) Labels(ctx context.Context, id string) iter.Seq2[eval.Label, error] {
	return all[eval.Label](ctx, c, getOfRun(id, "/labels", nil))
}

// Agreement returns how far a run's evaluators agree with the labels of its transcripts.
func (c *Client) Agreement(ctx context.Context, id string) (eval.Agreement, error) {
	return call[eval.Agreement](ctx, c, getOfRun(id, "/agreement", nil))
}

// ExportLabelSheet writes a csv or xlsx sheet for people to fill in: a row for each transcript and evaluator, without
// the evaluators' outcomes. With no evaluators named, it takes the judges, or if there is none all.
func (c *Client) ExportLabelSheet(ctx context.Context, id string, format dataset.Format, evaluators []string, w io.Writer, options ...CallOption) (dataset.ExportResult, error) {
	r := post("read", "", "/run-exports", struct {
		Run        string         `json:"run"`
		Format     dataset.Format `json:"format"`
		Labels     bool           `json:"labels"`
		Evaluators []string       `json:"evaluators,omitempty"`
	}{id, format, true, evaluators})
	r.dataset, r.err = eval.DatasetOf(id)
	return c.export(ctx, r, w, options)
}
