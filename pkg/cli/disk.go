package cli

import (
	"errors"
	"io/fs"
	"os"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/disk"
)

// explainFullDisk says where the disk is full, and tells a result that could not be printed from a write that failed.
func (a *app) explainFullDisk(err error) error {
	failed, ok := errors.AsType[*fs.PathError](err)
	out, isFile := a.stdout.(*os.File)
	if !ok || !isFile || failed.Path != out.Name() || !disk.IsFull(err) {
		return disk.Explain(err)
	}
	a.printed = true
	full := fault.New(fault.Unavailable, "the disk that stdout goes to is full, so the output is cut short; any change that the command was to make has been made")
	full.Name = disk.ErrFull.Name
	return full
}
