package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/kit/spool"
	"evalgate/pkg/internal/store"
)

// Folder is where a dataset's short-lived blobs go. The sweep removes them after a day or two.
func Folder(t catalog.Target) string { return "tmp/" + t.Path() + "/" }

// fileKey resolves a file id, which only ever names something under this dataset.
func (s *Service) fileKey(ctx context.Context, t catalog.Target, file string) (string, error) {
	if !store.IsID(file) {
		return "", missingFile(file)
	}
	return Folder(t) + "files/" + file, s.Catalog.Admit(ctx, t)
}

func missingFile(file string) error {
	return fault.New(fault.NotFound, "this dataset has no file %q; files are kept for a day, so upload or export it again", file)
}

// CheckFileSize refuses a file past the limit.
func CheckFileSize(size int64) error {
	if size > dataset.MaxFileBytes {
		return fault.New(fault.Invalid, "the file is over the limit of 500 MB (%d bytes); split it and import the parts", dataset.MaxFileBytes)
	}
	return nil
}

// UploadLink mints a file id, and the address to PUT that many bytes to.
func (s *Service) UploadLink(ctx context.Context, t catalog.Target, size int64) (dataset.Link, error) {
	link := dataset.Link{File: store.NewID()}
	key, err := s.fileKey(ctx, t, link.File)
	if err == nil {
		err = CheckFileSize(size)
	}
	link.URL = route(t, "edit", link.File)
	if linker, ok := s.Store.Blobs.(store.Linker); ok && err == nil {
		link.URL, err = linker.UploadURL(ctx, key, size)
	}
	return link, err
}

// DownloadLink returns the address to GET a file from. A browser saves it as saveAs, unless that is empty.
func (s *Service) DownloadLink(ctx context.Context, t catalog.Target, file, saveAs string) (dataset.Link, error) {
	key, err := s.fileKey(ctx, t, file)
	link := dataset.Link{File: file, URL: route(t, "read", file)}
	switch linker, direct := s.Store.Blobs.(store.Linker); {
	case err != nil || !direct:
	case saveAs != "":
		link.URL, err = linker.AttachmentURL(ctx, key, saveAs)
	default:
		link.URL, err = linker.DownloadURL(ctx, key)
	}
	return link, err
}

func route(t catalog.Target, action, file string) string {
	return fmt.Sprintf("/projects/%s/%s/datasets/%s/files/%s/content", t.Project, action, t.Name, file)
}

// Put stores a file under an id. Handlers use store.NewID, and give the id to the client in their result.
func (s *Service) Put(ctx context.Context, t catalog.Target, file string, content io.ReadSeeker) error {
	key, err := s.fileKey(ctx, t, file)
	if err != nil {
		return err
	}
	noteFile(ctx, key)
	return s.Store.Blobs.Put(ctx, key, content)
}

// Read streams a file.
func (s *Service) Read(ctx context.Context, t catalog.Target, file string) (io.ReadCloser, int64, error) {
	key, err := s.fileKey(ctx, t, file)
	if err != nil {
		return nil, 0, err
	}
	body, size, err := s.Store.Blobs.Open(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		err = missingFile(file)
	}
	return body, size, err
}

// Open gives random access to an uploaded file, which cannot change meanwhile. Call release when done.
func (s *Service) Open(ctx context.Context, t catalog.Target, file string) (content *io.SectionReader, release func(), err error) {
	body, size, err := s.Read(ctx, t, file)
	if err != nil {
		return nil, nil, err
	}
	if err := CheckFileSize(size); err != nil {
		return nil, nil, errors.Join(err, body.Close())
	}
	if local, ok := body.(*os.File); ok {
		return io.NewSectionReader(local, 0, size), func() { body.Close() }, nil
	}
	defer body.Close()
	copied, size, err := spool.From(body)
	return io.NewSectionReader(copied, 0, size), copied.Discard, err
}
