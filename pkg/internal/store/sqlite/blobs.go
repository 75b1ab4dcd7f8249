package sqlite

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"runtime"

	"evalgate/pkg/internal/store"
)

// folder implements store.Blobs with one file a blob.
type folder string

func (f folder) path(key string) (string, error) {
	local, err := filepath.Localize(key)
	return filepath.Join(string(f), local), err
}

func (f folder) Put(ctx context.Context, key string, body io.ReadSeeker) error {
	return explain(filepath.Dir(string(f)), f.put(ctx, key, body))
}

// put writes beside the blob's place and renames. What a crash leaves behind is unreferenced, and swept.
func (f folder) put(ctx context.Context, key string, body io.Reader) error {
	path, err := f.path(key)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if err := makeDir(dir); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, "partial-")
	if err != nil {
		return err
	}
	_, err = io.Copy(file, body)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return syncDir(dir)
}

// makeDir is os.MkdirAll whose new folders survive a power cut.
func makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(filepath.Dir(dir))
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" { // which cannot sync a folder
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (f folder) Open(ctx context.Context, key string) (io.ReadCloser, int64, error) {
	path, err := f.path(key)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return nil, 0, err
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		return nil, 0, store.ErrNotFound
	}
	if err != nil {
		return nil, 0, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	return file, info.Size(), nil
}

func (f folder) List(ctx context.Context, prefix string) iter.Seq2[store.BlobInfo, error] {
	return func(yield func(store.BlobInfo, error) bool) {
		err := fs.WalkDir(os.DirFS(string(f)), filepath.ToSlash(filepath.Clean(prefix)), func(key string, entry fs.DirEntry, err error) error {
			var info fs.FileInfo
			if err == nil {
				info, err = entry.Info()
			}
			switch {
			case errors.Is(err, fs.ErrNotExist):
				return nil
			case err != nil:
				return err
			case !entry.IsDir() && !yield(store.BlobInfo{Key: key, Size: info.Size()}, nil):
				return fs.SkipAll
			}
			return ctx.Err()
		})
		if err != nil {
			yield(store.BlobInfo{}, err)
		}
	}
}

func (f folder) Delete(_ context.Context, keys ...string) error {
	for _, key := range keys {
		path, err := f.path(key)
		if err == nil {
			err = os.Remove(path)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
