// Package retry spaces out the tries of something that may work later.
package retry

import (
	"context"
	"math/rand/v2"
	"time"
)

// Backoff sleeps before retry number try (from 0): a random time under a bound that doubles from 4 ms to 1 s.
func Backoff(ctx context.Context, try int) error {
	return Sleep(ctx, rand.N(4*time.Millisecond<<min(try, 8)))
}

// Sleep waits for d, or returns why ctx ended first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
