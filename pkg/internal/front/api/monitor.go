package api

import (
	"context"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/app"
)

// monitorRoutes need the rights that a capture from the same source does.
func (s *server) monitorRoutes() {
	growJob[eval.LogMonitor](s, "monitorLogs", admin.path("/monitors"), app.MonitorLogsJob, "Start a job that scores a window of CloudWatch Logs; its result is a Run")
	growJob[eval.FileMonitor](s, "monitorFiles", edit.path("/monitors"), app.MonitorFilesJob, "Start a job that scores the sessions of uploaded files; its result is a Run")
	route(s, "createMonitorSchedule", "POST", admin.path("/schedules"), "Monitor with a saved suite on a schedule, as the caller",
		func(ctx context.Context, in *struct {
			OnDataset
			Body eval.ScheduleSpec
		}) (eval.Schedule, error) {
			return s.Schedules.Create(ctx, in.target(), in.Body)
		})
	route(s, "groupStaged", "GET", read.path("/staged/groups"), "Group the staged failures by evaluator and tool, the most common first",
		func(ctx context.Context, in *OnDataset) (dataset.Page[dataset.FailureGroup], error) {
			groups, err := s.Review.Groups(ctx, in.target())
			return dataset.Page[dataset.FailureGroup]{Items: groups}, err
		})
}

var errMonitorNeedsAdmin = fault.New(fault.Forbidden, "a schedule that monitors reads production's logs, which needs the admin right; send it to the admin path")
