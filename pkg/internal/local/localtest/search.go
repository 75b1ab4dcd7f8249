package localtest

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"os"

	"evalgate/pkg/internal/store"
)

// Holds reports whether content has text, as it is or once it is decompressed or unzipped.
func Holds(content []byte, text string) bool {
	if plain, err := store.Decompress(content); err == nil && bytes.Contains(plain, []byte(text)) {
		return true
	}
	if archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content))); err == nil {
		for _, file := range archive.File {
			if body, err := file.Open(); err == nil {
				if plain, _ := io.ReadAll(body); bytes.Contains(plain, []byte(text)) { // what could be read will do
					return true
				}
			}
		}
	}
	return bytes.Contains(content, []byte(text))
}

// FilesWith searches every byte of every file under dir, and returns the files that hold text.
func FilesWith(t Failer, dir, text string) (paths []string) {
	t.Helper()
	files := os.DirFS(dir)
	Must(0, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && Holds(Must(fs.ReadFile(files, path))(t), text) {
			paths = append(paths, path)
		}
		return err
	}))(t)
	return paths
}
