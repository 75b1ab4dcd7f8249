package sqlite

import (
	"errors"
	"os"
	"path/filepath"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"evalgate/pkg/internal/kit/disk"
)

// explain returns disk.Full for an error that comes of a full disk, and any other as it is.
// SQLite rolls back a transaction that finds no room.
func explain(dir string, err error) error {
	full := disk.IsFull(err)
	if e, ok := errors.AsType[*driver.Error](err); ok {
		switch e.Code() & 0xff {
		case codes.SQLITE_FULL:
			full = true
		case codes.SQLITE_IOERR, codes.SQLITE_CANTOPEN: // which do not say why
			full = disk.IsFull(tryGrowing(dir))
		}
	}
	if full {
		return disk.Full(dir)
	}
	return err
}

// tryGrowing writes to a scratch file as far out as the database would have.
func tryGrowing(dir string) error {
	var end int64
	for _, name := range []string{databaseName, databaseName + "-wal"} {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil {
			end = max(end, info.Size())
		}
	}
	file, err := os.CreateTemp(dir, "probe-")
	if err != nil {
		return err
	}
	_, err = file.WriteAt(make([]byte, 64<<10), end)
	return errors.Join(err, file.Close(), os.Remove(file.Name()))
}
