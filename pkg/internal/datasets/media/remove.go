package media

import (
	"context"
	"slices"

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
		if url, whole := l.urlOf(blob.Key); !whole || unwanted[url] {
			keys = append(keys, blob.Key)
		}
	}
	return l.Blobs.Delete(ctx, keys...)
}

// URLs lists the library's files, in order.
func (l Library) URLs(ctx context.Context) (urls []string, _ error) {
	for blob, err := range l.Blobs.List(ctx, l.Folder()) {
		if err != nil {
			return nil, err
		}
		if url, whole := l.urlOf(blob.Key); whole {
			urls = append(urls, url)
		}
	}
	slices.Sort(urls)
	return urls, nil
}

func (l Library) urlOf(key string) (url string, whole bool) {
	url = dataset.MediaScheme + key[len(l.Folder()):]
	_, whole = dataset.MediaSum(url)
	return url, whole
}
