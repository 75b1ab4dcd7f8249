package transfer

import (
	"context"
	"fmt"
	"io"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/datasets/media"
	"evalgate/pkg/internal/store"
)

// Library returns the media of the dataset with a UID.
func (s *Service) Library(uid string) media.Library {
	return media.Library{Blobs: s.Catalog.Store.Blobs, UID: uid}
}

// MediaRequest names an uploaded file.
type MediaRequest struct {
	File string `json:"file"`
}

// AddMedia keeps an uploaded file for as long as the dataset exists.
func (s *Service) AddMedia(ctx context.Context, task *job.Task, in MediaRequest) (dataset.Media, error) {
	d, err := s.Catalog.Find(ctx, task.Target)
	if err != nil {
		return dataset.Media{}, err
	}
	body, _, err := s.Jobs.Read(ctx, task.Target, in.File)
	if err != nil {
		return dataset.Media{}, err
	}
	defer body.Close()
	var stored dataset.Media
	err = s.Catalog.InTurn(ctx, task.Target, mediaTurn, func() (err error) {
		stored.URL, err = s.Library(d.UID).Put(ctx, body)
		return err
	})
	return stored, err
}

// OpenMedia streams the dataset's media with a SHA-256.
func (s *Service) OpenMedia(ctx context.Context, t catalog.Target, sum string) (io.ReadCloser, int64, error) {
	d, err := s.Catalog.Find(ctx, t)
	if err != nil {
		return nil, 0, err
	}
	return s.Library(d.UID).Open(ctx, dataset.MediaScheme+sum)
}

// MediaLink returns the address to GET the dataset's media with a SHA-256 from.
func (s *Service) MediaLink(ctx context.Context, t catalog.Target, sum string) (dataset.Link, error) {
	d, err := s.Catalog.Find(ctx, t)
	if err != nil {
		return dataset.Link{}, err
	}
	library, url := s.Library(d.UID), dataset.MediaScheme+sum
	body, _, err := library.Open(ctx, url) // so that missing media is reported alike by every store
	if err != nil {
		return dataset.Link{}, err
	}
	body.Close()
	link := dataset.Link{File: sum, URL: fmt.Sprintf("/projects/%s/read/datasets/%s/media/%s/content", t.Project, t.Name, sum)}
	if linker, ok := library.Blobs.(store.Linker); ok {
		key, _ := library.Key(url)
		link.URL, err = linker.DownloadURL(ctx, key)
	}
	return link, err
}
