package media

import (
	"context"

	"evalgate/pkg/dataset"
)

// Folder is where the library's files are stored.
func (l Library) Folder() string { return "media/" + l.UID + "/" }

// Remove deletes files, with any that a crash left half written. It ignores those that are missing.
func (l Library) Remove(ctx context.Context, urls ...string) error {
	unwanted := map[string]bool{}
	for _, url := range urls {
		unwanted[url] = true
	}
	var keys []string
	for blob, err := range l.Blobs.List(ctx, l.Folder()) {
		if err != nil {
			return err
		}
		url := dataset.MediaScheme + blob.Key[len(l.Folder()):]
		if _, whole := dataset.MediaSum(url); !whole || unwanted[url] {
			keys = append(keys, blob.Key)
		}
	}
	return l.Blobs.Delete(ctx, keys...)
}
