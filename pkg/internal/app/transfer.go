package app

import (
	"context"
	"io"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/datasets/media"
	"evalgate/pkg/internal/datasets/transfer"
	"evalgate/pkg/internal/runs/export"
)

// The kinds of job that move files, or change columns.
const (
	ImportJob    = "import"
	ExportJob    = "export"
	RunExportJob = "run-export"
	ColumnJob    = "column"
	MediaJob     = "media"
)

// TransferServices move files in and out of datasets.
type TransferServices struct {
	Transfer *transfer.Service
}

func (s *Services) addTransfer() {
	s.Transfer = &transfer.Service{Catalog: s.Catalog, Jobs: s.Jobs}
	job.Handle(s.Jobs, ImportJob, s.Transfer.Import)
	job.Handle(s.Jobs, ExportJob, s.Transfer.Export)
	job.Handle(s.Jobs, RunExportJob, (&export.Service{Runner: s.Runner, Transfer: s.Transfer}).Run)
	job.Handle(s.Jobs, ColumnJob, s.Transfer.ChangeColumn)
	job.Handle(s.Jobs, MediaJob, s.Transfer.AddMedia)
	s.Runner.Media = func(ctx context.Context, uid, url string) ([]byte, error) {
		return s.Transfer.Library(uid).Read(ctx, url)
	}
}

// mediaInspector returns what checks an item's stored media against its hashes, each file once.
func (s *Services) mediaInspector(ctx context.Context) func(*catalog.Snapshot, dataset.Item) error {
	sound := map[string]bool{}
	return func(snapshot *catalog.Snapshot, item dataset.Item) error {
		for _, m := range media.Stored(item.Data) {
			if sound[m.URL] {
				continue
			}
			if err := s.Transfer.Library(snapshot.UID).Copy(ctx, io.Discard, m.URL); err != nil {
				return err
			}
			sound[m.URL] = true
		}
		return nil
	}
}
