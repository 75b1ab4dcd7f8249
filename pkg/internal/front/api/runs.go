package api

import (
	"context"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/datasets/catalog"
)

type readingRun struct {
	OnDataset
	OnRun
}

type changingRun struct {
	Writing
	OnRun
}

type listingRun struct {
	Listing
	OnRun
}

func (s *server) runRoutes() {
	route(s, "startRun", "POST", run.path("/runs"), "Start a run",
		func(ctx context.Context, in *struct {
			Writing
			Body eval.Request
		}) (eval.Run, error) {
			return s.Runner.Start(ctx, in.target(), in.Body)
		})
	route(s, "dryRun", "POST", run.path("/dry-run"), "Get what a run would take, without starting it",
		func(ctx context.Context, in *struct {
			OnDataset
			Body eval.Request
		}) (eval.DryRun, error) {
			return s.Runner.DryRun(ctx, in.target(), in.Body)
		})
	route(s, "resolveAgent", "POST", run.path("/agent"), "Get a suite's agent as a run would call it, with its target filled in",
		func(ctx context.Context, in *struct {
			OnDataset
			Body struct {
				YAML string `json:"yaml"`
			}
		}) (eval.Agent, error) {
			return s.Runner.ResolveAgent(ctx, in.target(), in.Body.YAML)
		})
	onRun := func(verb, summary string, do func(context.Context, catalog.Target, string) (eval.Run, error)) {
		route(s, verb+"Run", "POST", run.path("/runs/{run}/"+verb), summary, func(ctx context.Context, in *changingRun) (eval.Run, error) {
			return do(ctx, in.target(), in.Run)
		})
	}
	onRun("cancel", "Ask a run to stop", s.Runner.Cancel)
	onRun("resume", "Carry on with an interrupted run, or start a child run for the rest of one that stopped early", s.Runner.Complete)
	onRun("retry", "Start a child run that repeats only the errors", s.Runner.Retry)
	route(s, "rescoreRun", "POST", run.path("/runs/{run}/rescore"), "Start a child run that scores the transcripts again; suite, name, version and baseline apply",
		func(ctx context.Context, in *struct {
			Writing
			OnRun
			Body eval.Request
		}) (eval.Run, error) {
			return s.Runner.Rescore(ctx, in.target(), in.Run, in.Body)
		})
	route(s, "approveRun", "POST", approve.path("/runs/{run}/approval"), "Make a run the baseline of its suite",
		func(ctx context.Context, in *changingRun) (eval.Approval, error) {
			return s.Runner.Approve(ctx, in.target(), in.Run)
		})
	route(s, "annotateRun", "POST", approve.path("/runs/{run}/annotations"), "Overrule one score",
		func(ctx context.Context, in *struct {
			Writing
			OnRun
			Body eval.Annotation
		}) (eval.Annotation, error) {
			return s.Runner.Annotate(ctx, in.target(), in.Run, in.Body)
		})
	route(s, "withdrawAnnotation", "DELETE", approve.path("/runs/{run}/annotations"), "Withdraw the overrule of one score",
		func(ctx context.Context, in *struct {
			Writing
			OnRun
			Attempt   int    `query:"attempt" required:"true"`
			Evaluator string `query:"evaluator" required:"true"`
		}) (eval.Annotation, error) {
			return s.Runner.WithdrawAnnotation(ctx, in.target(), in.Run, in.Attempt, in.Evaluator)
		})
}

func (s *server) resultRoutes() {
	s.labelRoutes()
	route(s, "listRuns", "GET", read.path("/runs"), "List runs, newest first",
		func(ctx context.Context, in *struct {
			Listing
			Suite string `query:"suite"`
		}) (dataset.Page[eval.Run], error) {
			return s.Runner.List(ctx, in.target(), in.Suite, in.paging())
		})
	route(s, "getRun", "GET", read.path("/runs/{run}"), "Get a run", func(ctx context.Context, in *readingRun) (eval.Run, error) {
		return s.Runner.Get(ctx, in.target(), in.Run)
	})
	route(s, "getRunSuite", "GET", read.path("/runs/{run}/suite"), "Get the suite as the run froze it",
		func(ctx context.Context, in *readingRun) (eval.Suite, error) {
			return s.Runner.Suite(ctx, in.target(), in.Run)
		})
	route(s, "getRunItem", "GET", read.path("/runs/{run}/item"), "Get a scenario's item as the run froze it",
		func(ctx context.Context, in *struct {
			OnDataset
			OnRun
			ID string `query:"id" required:"true"`
		}) (dataset.Item, error) {
			return s.Runner.Item(ctx, in.target(), in.Run, in.ID)
		})
	route(s, "listScenarios", "GET", read.path("/runs/{run}/scenarios"), "List results by scenario",
		func(ctx context.Context, in *listingRun) (dataset.Page[eval.ScenarioResult], error) {
			return s.Runner.Scenarios(ctx, in.target(), in.Run, in.paging())
		})
	route(s, "listAttempts", "GET", read.path("/runs/{run}/attempts"), "List attempts",
		func(ctx context.Context, in *struct {
			Listing
			OnRun
			Outcome     eval.Outcome `query:"outcome" enum:"pass,fail,error"`
			Scenario    string       `query:"scenario"`
			Transcripts bool         `query:"transcripts"`
		}) (dataset.Page[eval.Attempt], error) {
			q := eval.AttemptQuery{Outcome: in.Outcome, Scenario: in.Scenario, Transcripts: in.Transcripts}
			return s.Runner.Attempts(ctx, in.target(), in.Run, q, in.paging())
		})
	route(s, "getAttempt", "GET", read.path("/runs/{run}/attempts/{attempt}"), "Get an attempt with its transcript",
		func(ctx context.Context, in *struct {
			OnDataset
			OnRun
			Attempt int `path:"attempt"`
		}) (eval.Attempt, error) {
			return s.Runner.Attempt(ctx, in.target(), in.Run, in.Attempt)
		})
	route(s, "listAnnotations", "GET", read.path("/runs/{run}/annotations"), "List what people overruled",
		func(ctx context.Context, in *listingRun) (dataset.Page[eval.Annotation], error) {
			return s.Runner.Annotations(ctx, in.target(), in.Run, in.paging())
		})
	route(s, "listBaselines", "GET", read.path("/baselines"), "List the approved run of each suite",
		func(ctx context.Context, in *Listing) (dataset.Page[eval.Approval], error) {
			return s.Runner.Baselines(ctx, in.target(), in.paging())
		})
}
