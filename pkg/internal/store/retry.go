package store

import (
	"context"
	"errors"

	"evalgate/pkg/internal/kit/disk"
	"evalgate/pkg/internal/kit/retry"
)

// Retry makes a call that is safe to repeat up to five times, until it succeeds, conflicts or finds the disk full.
func Retry(ctx context.Context, call func() error) error {
	return retry.Outage(5).Do(ctx, func() (bool, error) {
		err := call()
		return err != nil && !errors.Is(err, ErrConflict) && !errors.Is(err, disk.ErrFull), err
	})
}

// UntilSettled repeats a read and its write for as long as another writer gets in between them.
func UntilSettled(ctx context.Context, readAndWrite func() error) error {
	return retry.Contention(0).Do(ctx, func() (bool, error) {
		err := readAndWrite()
		return errors.Is(err, ErrConflict), err
	})
}
