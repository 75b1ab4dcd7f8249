// Package media stores a dataset's images, audio and video by content hash, so that a version's media cannot change.
package media

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/spool"
	"evalgate/pkg/internal/store"
)

// Library is the media of one dataset, which UID names.
type Library struct {
	Blobs store.Blobs
	UID   string
}

// Key returns the blob key for a dataset.MediaScheme URL. It refuses a link: those are never fetched.
func (l Library) Key(url string) (string, error) {
	sum, ok := dataset.MediaSum(url)
	if !ok {
		return "", fault.New(fault.Invalid, "%.100q is not stored media, and links are never fetched; import the file in a zip", url)
	}
	return l.Folder() + sum, nil
}

// URL reads content to its end, and returns the URL that it has when stored.
func URL(content io.Reader) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, content)
	return dataset.MediaScheme + hex.EncodeToString(hash.Sum(nil)), err
}

// Put stores content, and returns its URL.
func (l Library) Put(ctx context.Context, content io.Reader) (string, error) {
	file, size, err := spool.From(io.LimitReader(content, dataset.MaxMediaBytes+1))
	if err != nil {
		return "", err
	}
	defer file.Discard()
	if size == 0 || size > dataset.MaxMediaBytes {
		return "", fault.New(fault.Invalid, "media must have between 1 byte and 100 MB; link to a larger file instead")
	}
	url, err := URL(file)
	if err != nil {
		return "", err
	}
	key, _ := l.Key(url)
	return url, l.Blobs.Put(ctx, key, io.NewSectionReader(file, 0, size))
}

// Open streams the content behind a URL, unchecked.
func (l Library) Open(ctx context.Context, url string) (io.ReadCloser, int64, error) {
	key, err := l.Key(url)
	if err != nil {
		return nil, 0, err
	}
	body, size, err := l.Blobs.Open(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		err = fault.New(fault.NotFound, "this dataset does not hold %s", url).
			Advise("store the file with %s, or, to bring media from another dataset, export that as zip", fault.Action("media add"))
	}
	return body, size, err
}

// Copy writes the content behind a URL, and fails afterwards if that did not match its hash.
func (l Library) Copy(ctx context.Context, w io.Writer, url string) error {
	body, _, err := l.Open(ctx, url)
	if err != nil {
		return err
	}
	defer body.Close()
	actual, err := URL(io.TeeReader(body, w))
	if err == nil && actual != url {
		err = fault.New(fault.Internal, "the content of %s does not match its hash; restore it from a backup", url)
	}
	return err
}

// Read returns the content behind a URL, after checking its hash.
func (l Library) Read(ctx context.Context, url string) ([]byte, error) {
	var content bytes.Buffer
	if err := l.Copy(ctx, &content, url); err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}
