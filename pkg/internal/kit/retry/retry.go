// Package retry spaces out the tries of something that may work later.
package retry

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Policy says how often to try. Each pause is a random time under a bound that grows with every try.
type Policy struct {
	// First and Longest are the bounds of the first pause and of any pause.
	First, Longest time.Duration
	Growth         float64
	// Tries of 0 means no limit.
	Tries uint
}

// Contention suits writers who got in each other's way, and soon will not.
func Contention(tries uint) Policy {
	return Policy{First: 4 * time.Millisecond, Longest: time.Second, Growth: 2, Tries: tries}
}

// Outage suits a service that failed, and gets a few tries that are further apart.
func Outage(tries uint) Policy {
	return Policy{First: 16 * time.Millisecond, Longest: time.Second, Growth: 4, Tries: tries}
}

// Do calls attempt until it no longer asks for another try, or the tries are spent, and returns its last error.
// If ctx ends between two tries, Do returns why.
func (p Policy) Do(ctx context.Context, attempt func() (again bool, err error)) error {
	pauses := &backoff.ExponentialBackOff{
		InitialInterval: p.First / 2, MaxInterval: p.Longest / 2, Multiplier: p.Growth, RandomizationFactor: 1,
	}
	last, err := backoff.Retry(ctx, func() (outcome, error) {
		again, err := attempt()
		if again {
			return outcome{err}, errAgain
		}
		return outcome{err}, nil
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(p.Tries), backoff.WithMaxElapsedTime(0))
	if err != nil && !errors.Is(err, errAgain) {
		return err
	}
	return last.err
}

// outcome keeps an attempt's own error away from the library, which would unwrap some.
type outcome struct{ err error }

var errAgain = errors.New("try again")

// Sleep waits for d, or returns why ctx ended first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
