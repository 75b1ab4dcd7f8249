package store

import (
	"context"
	"errors"

	"evalgate/pkg/internal/kit/retry"
)

// Retry makes a call that is safe to repeat up to five times, until it succeeds or conflicts.
func Retry(ctx context.Context, call func() error) error {
	for try := 0; ; try++ {
		if err := call(); err == nil || errors.Is(err, ErrConflict) || try == 4 || retry.Backoff(ctx, 2*try) != nil {
			return err
		}
	}
}
