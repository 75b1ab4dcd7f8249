package api

import (
	"context"
	"io"
	"net/http"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/kit/spool"
	"evalgate/pkg/internal/store"
)

type uploadRequest struct {
	Size int64 `json:"size" doc:"In bytes"`
}

type discardedFile struct {
	File string `json:"file"`
}

func (s *server) fileRoutes() {
	route(s, "getJob", "GET", read.path("/jobs/{job}"), "Get one of your jobs",
		func(ctx context.Context, in *struct {
			OnDataset
			Job string `path:"job" maxLength:"64"`
		}) (dataset.Job, error) {
			return s.Jobs.Get(ctx, in.target(), in.Job)
		})
	route(s, "startUpload", "POST", edit.path("/files"), "Get an address to PUT a file to",
		func(ctx context.Context, in *struct {
			OnDataset
			Body uploadRequest
		}) (dataset.Link, error) {
			return s.Jobs.UploadLink(ctx, in.target(), in.Body.Size)
		})
	route(s, "startDownload", "GET", read.path("/files/{file}"), "Get an address to GET a job's file from",
		func(ctx context.Context, in *struct {
			OnDataset
			File   string `path:"file"`
			SaveAs string `query:"save_as" maxLength:"200" doc:"The name under which a browser saves it"`
		}) (dataset.Link, error) {
			return s.Jobs.DownloadLink(ctx, in.target(), in.File, in.SaveAs)
		})
	route(s, "discardFile", "DELETE", edit.path("/files/{file}"), "Remove an upload or an export before its day is over",
		func(ctx context.Context, in *struct {
			OnDataset
			File string `path:"file"`
		}) (discardedFile, error) {
			return discardedFile{in.File}, s.Jobs.Discard(ctx, in.target(), in.File)
		})
	if _, direct := s.Config.Store.Blobs.(store.Linker); !direct {
		s.stream("PUT "+edit.path("/files/{file}/content"), s.upload)
		s.stream("GET "+read.path("/files/{file}/content"), s.download)
	}
}

// stream registers a route whose bodies are not JSON.
func (s *server) stream(pattern string, handle func(http.ResponseWriter, *http.Request, catalog.Target) error) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if err := handle(w, r, catalog.Target{Project: r.PathValue("project"), Name: r.PathValue("dataset")}); err != nil {
			writeError(w, r, err)
		}
	})
}

func (s *server) upload(_ http.ResponseWriter, r *http.Request, t catalog.Target) error {
	if err := job.CheckFileSize(r.ContentLength); err != nil {
		return err
	}
	content, size, err := spool.From(io.LimitReader(r.Body, dataset.MaxFileBytes+1))
	if err != nil {
		return err
	}
	defer content.Discard()
	if err := job.CheckFileSize(size); err != nil {
		return err
	}
	return s.Jobs.Put(r.Context(), t, r.PathValue("file"), content.File)
}

func (s *server) download(w http.ResponseWriter, r *http.Request, t catalog.Target) error {
	body, size, err := s.Jobs.Read(r.Context(), t, r.PathValue("file"))
	if err != nil {
		return err
	}
	sendFile(w, body, size)
	return nil
}
