// Package disk recognises a full disk, and says where it is.
package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"evalgate/pkg/fault"
)

// ErrFull matches, with errors.Is, every error that Full returns, even after it has crossed the API.
var ErrFull = &fault.Error{Code: fault.Unavailable, Name: "disk_full"}

// Windows' own codes for a full disk.
const (
	windowsHandleDiskFull = syscall.Errno(39)
	windowsDiskFull       = syscall.Errno(112)
)

// IsFull reports whether the system refused a write for want of space, of quota or of room in one file.
func IsFull(err error) bool {
	if runtime.GOOS == "windows" {
		return errors.Is(err, windowsDiskFull) || errors.Is(err, windowsHandleDiskFull)
	}
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}

// Full returns the error for a write that did not happen, because there is no room at a place.
func Full(place string) *fault.Error { return FullSo(place, "this write did not happen") }

// FullSo is Full with another consequence.
func FullSo(place, consequence string) *fault.Error {
	err := fault.New(fault.Unavailable, "%w, so %s; free some space and try again", fullAt(place), consequence)
	err.Name = ErrFull.Name
	return err
}

// fullAt is the cause of an error from FullSo.
type fullAt string

func (place fullAt) Error() string { return "the disk that holds " + string(place) + " is full" }

// Where reduces an error from Full to saying which disk is full. It returns any other error as it is.
func Where(err error) error {
	if place, ok := errors.AsType[fullAt](err); ok {
		return place
	}
	return err
}

// Reword gives an error from Full another consequence, for a caller that has written something before.
// It returns any other error as it is.
func Reword(err error, consequence string) error {
	if place, ok := errors.AsType[fullAt](Explain(err)); ok {
		return FullSo(string(place), consequence)
	}
	return err
}

// Explain returns Full for the system's error about a full disk, and any other error as it is.
func Explain(err error) error {
	if !IsFull(err) {
		return err
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return Full(filepath.Dir(failed.Path))
	}
	if failed, ok := errors.AsType[*os.LinkError](err); ok {
		return Full(filepath.Dir(failed.New))
	}
	return Full("the file")
}
