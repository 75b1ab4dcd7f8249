package client

import (
	"context"
	"iter"
	"net/http"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
)

func (c *Client) onSchedule(ctx context.Context, method, datasetName, name, verb string) (eval.Schedule, error) {
	return call[eval.Schedule](ctx, c, request{
		method: method, action: "run", dataset: datasetName, path: "/schedules/" + name + verb, err: dataset.CheckName("schedule", name),
	})
}

// CreateSchedule runs a saved suite on a schedule, as the caller. Like all schedule calls, it needs a deployed stack.
// One that monitors needs the admin right.
func (c *Client) CreateSchedule(ctx context.Context, datasetName string, spec eval.ScheduleSpec) (eval.Schedule, error) {
	action := "run"
	if spec.Monitor != nil {
		action = "admin"
	}
	return call[eval.Schedule](ctx, c, post(action, datasetName, "/schedules", spec))
}

// Schedules yields a dataset's schedules by name, without those that the stack's settings define.
func (c *Client) Schedules(ctx context.Context, datasetName string) iter.Seq2[eval.Schedule, error] {
	return all[eval.Schedule](ctx, c, request{method: http.MethodGet, action: "run", dataset: datasetName, path: "/schedules", query: params("limit", "50")})
}

// PauseSchedule stops a schedule from firing.
func (c *Client) PauseSchedule(ctx context.Context, datasetName, name string) (eval.Schedule, error) {
	return c.onSchedule(ctx, http.MethodPost, datasetName, name, "/pause")
}

// ResumeSchedule lets a paused schedule fire again. The times that it missed are not made up for.
func (c *Client) ResumeSchedule(ctx context.Context, datasetName, name string) (eval.Schedule, error) {
	return c.onSchedule(ctx, http.MethodPost, datasetName, name, "/resume")
}

// DeleteSchedule deletes a schedule and returns it, even if its dataset is gone.
func (c *Client) DeleteSchedule(ctx context.Context, datasetName, name string) (eval.Schedule, error) {
	return c.onSchedule(ctx, http.MethodDelete, datasetName, name, "")
}
