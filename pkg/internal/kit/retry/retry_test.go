package retry_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"evalgate/pkg/internal/kit/retry"
)

func TestDoReturnsTheLastError(t *testing.T) {
	for _, c := range []struct{ limit, askedUntil, want int }{{3, 9, 3}, {3, 2, 2}, {0, 5, 5}, {1, 9, 1}} {
		tries := 0
		err := retry.Contention(uint(c.limit)).Do(t.Context(), func() (bool, error) {
			tries++
			return tries < c.askedUntil, fmt.Errorf("try %d", tries)
		})
		if tries != c.want || err.Error() != fmt.Sprintf("try %d", c.want) {
			t.Errorf("%+v: %d tries, and %v", c, tries, err)
		}
	}
}

func TestDoStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	stopped := errors.New("stopped")
	err := retry.Outage(0).Do(ctx, func() (bool, error) {
		cancel(stopped)
		return true, nil
	})
	if !errors.Is(err, stopped) {
		t.Errorf("got %v", err)
	}
}
