package api

import (
	"context"
	"io"
	"net/http"
	"strconv"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/datasets/transfer"
	"evalgate/pkg/internal/runs/export"
	"evalgate/pkg/internal/store"
)

// startsJob registers a route whose body is the input of a job with the result Out.
func startsJob[In, Out any](s *server, id, path, kind, summary string) {
	describeResult[Out](s)
	route(s, id, "POST", path, summary, func(ctx context.Context, in *struct {
		Writing
		Body In
	}) (dataset.Job, error) {
		return job.Submit(ctx, s.Jobs, in.target(), kind, in.Body)
	})
}

func (s *server) transferRoutes() {
	startsJob[transfer.ImportRequest, dataset.ImportResult](s, "startImport", edit.path("/imports"), app.ImportJob,
		"Import an uploaded file; the job's result is an ImportResult")
	startsJob[transfer.ExportRequest, dataset.ExportResult](s, "startExport", read.path("/exports"), app.ExportJob,
		"Write a version, the draft or a template to a file; the job's result is an ExportResult")
	startsJob[export.Request, dataset.ExportResult](s, "startRunExport", read.path("/run-exports"), app.RunExportJob,
		"Write a run's results to a file; the job's result is an ExportResult")
	startsJob[dataset.ColumnChange, dataset.WriteResult](s, "startColumnChange", edit.path("/columns"), app.ColumnJob,
		"Add, alter or drop a column; the job's result is a WriteResult")
	startsJob[transfer.MediaRequest, dataset.Media](s, "startMediaUpload", edit.path("/media"), app.MediaJob,
		"Keep an uploaded file as media; the job's result is a Media")
	route(s, "startMediaDownload", "GET", read.path("/media/{sum}"), "Get an address to GET stored media from",
		func(ctx context.Context, in *struct {
			OnDataset
			Sum string `path:"sum" doc:"The SHA-256 in the media's URL"`
		}) (dataset.Link, error) {
			return s.Transfer.MediaLink(ctx, in.target(), in.Sum)
		})
	if _, direct := s.Config.Store.Blobs.(store.Linker); !direct {
		s.stream("GET "+read.path("/media/{sum}/content"), s.downloadMedia)
	}
}

func (s *server) downloadMedia(w http.ResponseWriter, r *http.Request, t catalog.Target) error {
	body, size, err := s.Transfer.OpenMedia(r.Context(), t, r.PathValue("sum"))
	if err != nil {
		return err
	}
	sendFile(w, body, size)
	return nil
}

// sendFile answers with bytes that no browser will run, and closes body.
func sendFile(w http.ResponseWriter, body io.ReadCloser, size int64) {
	defer body.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	_, _ = io.Copy(w, body) // the caller sees that the body is short of its length
}
