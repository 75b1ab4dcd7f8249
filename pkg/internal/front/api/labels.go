package api

import (
	"context"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
)

func (s *server) labelRoutes() {
	route(s, "addLabels", "POST", approve.path("/runs/{run}/labels"), "Store people's verdicts on a run's transcripts",
		func(ctx context.Context, in *struct {
			Writing
			OnRun
			Body eval.LabelBatch
		}) (eval.Agreement, error) {
			return s.Runner.AddLabels(ctx, in.target(), in.Run, in.Body)
		})
	route(s, "listLabels", "GET", read.path("/runs/{run}/labels"), "List the labels of a run's transcripts",
		func(ctx context.Context, in *listingRun) (dataset.Page[eval.Label], error) {
			return s.Runner.Labels(ctx, in.target(), in.Run, in.paging())
		})
	route(s, "getAgreement", "GET", read.path("/runs/{run}/agreement"), "Get how far a run's evaluators agree with the labels",
		func(ctx context.Context, in *readingRun) (eval.Agreement, error) {
			return s.Runner.Agreement(ctx, in.target(), in.Run)
		})
}
