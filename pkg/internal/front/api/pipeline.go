package api

import (
	"context"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
)

// OnName names a saved suite or a schedule of the dataset.
type OnName struct {
	Name string `path:"name"`
}

type changingNamed struct {
	Writing
	OnName
}

func (s *server) pipelineRoutes() {
	s.suiteRoutes()
	s.scheduleRoutes()
}

func (s *server) suiteRoutes() {
	route(s, "listSuites", "GET", read.path("/suites"), "List saved suites",
		func(ctx context.Context, in *Listing) (dataset.Page[eval.SavedSuite], error) {
			return s.Suites.List(ctx, in.target(), in.paging())
		})
	route(s, "getSuite", "GET", read.path("/suites/{name}"), "Get a saved suite",
		func(ctx context.Context, in *struct {
			OnDataset
			OnName
			Revision int `query:"revision" minimum:"0" doc:"The current one by default"`
		}) (eval.SavedSuite, error) {
			return s.Suites.Get(ctx, in.target(), in.Name, in.Revision)
		})
	route(s, "putSuite", "PUT", approve.path("/suites/{name}"), "Save a suite as the name's next revision",
		func(ctx context.Context, in *struct {
			Writing
			OnName
			Body struct {
				YAML string `json:"yaml"`
				Seen *int   `json:"seen,omitempty" doc:"The only revision that this may replace; 0 for none"`
			}
		}) (eval.SavedSuite, error) {
			return s.Suites.Put(ctx, in.target(), in.Name, in.Body.YAML, in.Body.Seen)
		})
	route(s, "deleteSuite", "DELETE", approve.path("/suites/{name}"), "Delete a saved suite",
		func(ctx context.Context, in *changingNamed) (eval.SavedSuite, error) {
			return s.Suites.Delete(ctx, in.target(), in.Name)
		})
}

// scheduleRoutes take no idempotency key: repeating one of them leaves things as they are.
func (s *server) scheduleRoutes() {
	type onSchedule struct {
		OnDataset
		OnName
	}
	route(s, "listSchedules", "GET", run.path("/schedules"), "List schedules",
		func(ctx context.Context, in *Listing) (dataset.Page[eval.Schedule], error) {
			return s.Schedules.List(ctx, in.target(), in.paging())
		})
	route(s, "createSchedule", "POST", run.path("/schedules"), "Run a saved suite on a schedule, as the caller",
		func(ctx context.Context, in *struct {
			OnDataset
			Body eval.ScheduleSpec
		}) (eval.Schedule, error) {
			if in.Body.Monitor != nil {
				return eval.Schedule{}, errMonitorNeedsAdmin
			}
			return s.Schedules.Create(ctx, in.target(), in.Body)
		})
	route(s, "pauseSchedule", "POST", run.path("/schedules/{name}/pause"), "Stop a schedule from firing",
		func(ctx context.Context, in *onSchedule) (eval.Schedule, error) {
			return s.Schedules.Pause(ctx, in.target(), in.Name, true)
		})
	route(s, "resumeSchedule", "POST", run.path("/schedules/{name}/resume"), "Let a paused schedule fire again",
		func(ctx context.Context, in *onSchedule) (eval.Schedule, error) {
			return s.Schedules.Pause(ctx, in.target(), in.Name, false)
		})
	route(s, "deleteSchedule", "DELETE", run.path("/schedules/{name}"), "Delete a schedule",
		func(ctx context.Context, in *onSchedule) (eval.Schedule, error) {
			return s.Schedules.Delete(ctx, in.target(), in.Name)
		})
}
