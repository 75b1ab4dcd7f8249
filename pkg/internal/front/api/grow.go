package api

import (
	"context"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/datasets/job"
)

// growJob registers a route whose body is a job's input.
func growJob[In any](s *server, id, path, kind, summary string) {
	route(s, id, "POST", path, summary, func(ctx context.Context, in *struct {
		Writing
		Body In
	}) (dataset.Job, error) {
		return job.Submit(ctx, s.Jobs, in.target(), kind, in.Body)
	})
}

func (s *server) growRoutes() {
	growJob[dataset.LogCapture](s, "captureLogs", admin.path("/captures"), app.CaptureLogsJob, "Start a job that stages sessions from CloudWatch Logs; its result is a Staging")
	growJob[dataset.FileCapture](s, "captureFiles", edit.path("/captures"), app.CaptureFilesJob, "Start a job that stages the sessions of uploaded files; its result is a Staging")
	growJob[dataset.Synthesis](s, "synthesize", edit.path("/syntheses"), app.SynthesizeJob, "Start a job in which a model writes items to stage; its result is a Staging")
	growJob[dataset.StatsQuery](s, "describeItems", read.path("/stats"), app.StatsJob, "Start a job that describes a version's items; its result is a Stats")
	describeResult[dataset.Staging](s)
	describeResult[dataset.Stats](s)

	route(s, "listStaged", "GET", read.path("/staged"), "List the items that wait for review, oldest first",
		func(ctx context.Context, in *struct {
			Listing
			Batch string `query:"batch"`
		}) (dataset.Page[dataset.Staged], error) {
			return s.Review.List(ctx, in.target(), in.Batch, in.paging())
		})
	route(s, "getStaged", "GET", read.path("/staged/item"), "Get one staged item",
		func(ctx context.Context, in *struct {
			OnDataset
			ID string `query:"id" required:"true"`
		}) (dataset.Staged, error) {
			return s.Review.Get(ctx, in.target(), in.ID)
		})
	type selecting struct {
		Writing
		Body dataset.Selection
	}
	route(s, "acceptStaged", "POST", edit.path("/staged/accept"), "Append staged items to the draft",
		func(ctx context.Context, in *selecting) (dataset.Review, error) {
			return s.Review.Accept(ctx, in.target(), in.Body)
		})
	route(s, "discardStaged", "POST", edit.path("/staged/discard"), "Drop staged items",
		func(ctx context.Context, in *selecting) (dataset.Review, error) {
			return s.Review.Discard(ctx, in.target(), in.Body)
		})
}
