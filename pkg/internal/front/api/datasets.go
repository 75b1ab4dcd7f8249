package api

import (
	"context"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/datasets/job"
)

func (s *server) datasetRoutes() {
	route(s, "listDatasets", "GET", "/projects/{project}/read/datasets", "List a project's datasets",
		func(ctx context.Context, in *struct {
			Project string   `path:"project"`
			Tags    []string `query:"tag,explode" doc:"KEY or KEY=VALUE; all must match"`
			Paged
		}) (dataset.Page[dataset.Dataset], error) {
			return s.Catalog.List(ctx, in.Project, in.Tags, in.paging())
		})
	route(s, "getDataset", "GET", read.path(""), "Get a dataset and the state of its draft",
		func(ctx context.Context, in *OnDataset) (dataset.Dataset, error) {
			return s.Catalog.Find(ctx, in.target())
		})
	route(s, "createDataset", "POST", edit.path(""), "Create an empty dataset",
		func(ctx context.Context, in *struct {
			Writing
			Body dataset.Spec
		}) (dataset.Dataset, error) {
			return s.Catalog.Create(ctx, in.target(), in.Body)
		})
	route(s, "updateDataset", "PATCH", edit.path(""), "Change a dataset's title, description or tags",
		func(ctx context.Context, in *struct {
			Writing
			Body dataset.Update
		}) (dataset.Dataset, error) {
			return s.Catalog.Update(ctx, in.target(), in.Body)
		})
	route(s, "deleteDataset", "DELETE", admin.path(""), "Delete a dataset with its versions and runs",
		func(ctx context.Context, in *Writing) (dataset.Dataset, error) {
			deleted, err := s.Catalog.Delete(ctx, in.target())
			if err == nil {
				err = s.Runner.AbortAll(ctx, deleted.UID, "its dataset was deleted")
			}
			return deleted, err
		})
	route(s, "listLog", "GET", read.path("/log"), "List who wrote what, newest first",
		func(ctx context.Context, in *Listing) (dataset.Page[dataset.LogEntry], error) {
			return s.Catalog.Log(ctx, in.target(), in.paging())
		})
}

func (s *server) versionRoutes() {
	route(s, "listVersions", "GET", read.path("/versions"), "List versions, newest first",
		func(ctx context.Context, in *Listing) (dataset.Page[dataset.Version], error) {
			return s.Catalog.Versions(ctx, in.target(), in.paging())
		})
	route(s, "getVersion", "GET", read.path("/version"), "Get one version, or the draft",
		func(ctx context.Context, in *OnVersion) (dataset.Version, error) {
			version, _, err := s.Catalog.Resolve(ctx, in.target(), in.Version)
			return version, err
		})
	route(s, "publishVersion", "POST", publish.path("/versions"), "Publish the draft",
		func(ctx context.Context, in *struct {
			Writing
			Body dataset.Publication
		}) (dataset.Version, error) {
			return s.Catalog.Publish(ctx, in.target(), in.Body)
		})
	type changingVersion struct {
		Writing
		Version string `query:"version" required:"true"`
	}
	route(s, "restoreVersion", "POST", edit.path("/restore"), "Make the draft equal to a version",
		func(ctx context.Context, in *changingVersion) (dataset.Dataset, error) {
			return s.Catalog.Restore(ctx, in.target(), in.Version)
		})
	route(s, "deleteVersion", "DELETE", admin.path("/version"), "Delete a version",
		func(ctx context.Context, in *changingVersion) (dataset.Version, error) {
			return s.Catalog.DeleteVersion(ctx, in.target(), in.Version)
		})
	route(s, "startDiff", "POST", read.path("/diffs"), "Compare two versions; the job's result is a Diff",
		func(ctx context.Context, in *struct {
			Writing
			Body app.DiffRequest
		}) (dataset.Job, error) {
			return job.Submit(ctx, s.Jobs, in.target(), app.DiffJob, in.Body)
		})
	route(s, "startVerification", "POST", read.path("/verifications"), "Check every stored hash; the job's result is a Verification",
		func(ctx context.Context, in *Writing) (dataset.Job, error) {
			return job.Submit(ctx, s.Jobs, in.target(), app.VerifyJob, struct{}{})
		})
	describeResult[dataset.Diff](s)
	describeResult[dataset.Verification](s)
}

func (s *server) itemRoutes() {
	route(s, "listItems", "GET", read.path("/items"), "List items in order; a token stays on the revision that the first page saw",
		func(ctx context.Context, in *struct {
			OnVersion
			Paged
			Search string `query:"search" doc:"Text to find in ids and values, in any case"`
			Offset int    `query:"offset" minimum:"0"`
		}) (dataset.ItemPage, error) {
			return s.Catalog.Items(ctx, in.target(), in.Version, dataset.ItemQuery{Search: in.Search, Offset: in.Offset, Limit: in.Limit, Token: in.Token})
		})
	route(s, "getItem", "GET", read.path("/item"), "Get one item",
		func(ctx context.Context, in *struct {
			OnVersion
			ID string `query:"id" required:"true"`
		}) (dataset.Item, error) {
			return s.Catalog.Item(ctx, in.target(), in.Version, in.ID)
		})
	route(s, "writeItems", "POST", edit.path("/items"), "Add, edit and delete items, wholly or not at all",
		func(ctx context.Context, in *struct {
			Writing
			Body dataset.Batch
		}) (dataset.WriteResult, error) {
			return s.Catalog.Write(ctx, in.target(), in.Body)
		})
}
