// Package spool keeps on disk what is too large to hold in memory.
package spool

import (
	"io"
	"os"
)

// File is scratch space on disk that goes away when it is closed, or when the process dies.
type File struct{ *os.File }

// New creates an empty one.
func New() (File, error) {
	file, err := os.CreateTemp("", "evalgate-")
	if err == nil {
		_ = os.Remove(file.Name()) // Windows refuses while it is open, so Discard tries again
	}
	return File{file}, err
}

// From copies r to a temporary file, and returns that rewound, with its size.
func From(r io.Reader) (File, int64, error) {
	file, err := New()
	if err != nil {
		return file, 0, err
	}
	size, err := io.Copy(file, r)
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		file.Discard()
	}
	return file, size, err
}

// Discard closes and removes the file. Nothing in it is wanted, so nothing can go wrong that matters.
func (f File) Discard() {
	if f.File != nil {
		_ = f.Close()
		_ = os.Remove(f.Name())
	}
}
