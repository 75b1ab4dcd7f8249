// Package pace spaces calls so that no second holds more than a rate of them, rounded up.
package pace

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"evalgate/pkg/internal/kit/retry"
)

// ErrTooLate means that the call's turn would come after the time it must begin by.
var ErrTooLate = errors.New("the rate allows no call in time")

// Pacer is safe for concurrent use.
type Pacer interface {
	// Wait returns when a call may go, which it should do at once. by is zero if any time will do.
	Wait(ctx context.Context, by time.Time) error
}

const (
	// slack lengthens the second, because calls do not all take equally long to arrive.
	slack = 50 * time.Millisecond
	// longest keeps the gap of a tiny rate within what a Duration holds.
	longest = 365 * 24 * time.Hour
)

// gap is the time between calls, in nanoseconds.
func gap(rate float64) float64 { return min(max(float64(time.Second+slack)/rate, 1), float64(longest)) }

func after(t, by time.Time) bool { return !by.IsZero() && t.After(by) }

// Alone returns the pacer for a process that makes all the calls.
func Alone(rate float64) Pacer {
	most := math.Ceil(min(rate, math.MaxInt32))
	return &window{gap: time.Duration(gap(rate)), most: int(most), span: time.Duration(most * gap(rate)), turn: make(chan struct{}, 1)}
}

// window goes by when calls really went, since those that a busy machine wakes late would otherwise go in a bunch.
type window struct {
	gap time.Duration
	// No span holds more than most calls.
	most int
	span time.Duration

	// turn is held by the caller who goes next, and guards the rest.
	turn chan struct{}
	next time.Time
	went []time.Time
}

func (w *window) Wait(ctx context.Context, by time.Time) error {
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	now := time.Now()
	for len(w.went) > 0 && now.Sub(w.went[0]) >= w.span {
		w.went = w.went[1:]
	}
	// Sleeps overshoot, and a high rate is reached only by making that up.
	due := latest(w.next, now.Add(-min(w.gap*time.Duration(w.most-1), slack)))
	if len(w.went) >= w.most {
		due = latest(due, w.went[len(w.went)-w.most].Add(w.span))
	}
	if after(due, by) {
		return ErrTooLate
	}
	if wait := due.Sub(now); wait > 0 {
		if err := retry.Sleep(ctx, wait); err != nil {
			return err
		}
	}
	w.next, w.went = due.Add(w.gap), append(w.went, time.Now())
	return ctx.Err()
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Among returns the pacer for one of several processes, counted from 0, that share a rate and nothing but the time of day.
// The clock is cut into ticks, which are dealt to them in turn. So the rate also holds when one takes over from another.
func Among(rate float64, member, members int) Pacer {
	return &ticks{gap: int64(math.Ceil(gap(rate))), member: int64(member), members: int64(members)}
}

type ticks struct {
	gap, member, members int64

	mutex sync.Mutex
	// taken is the last tick that was given out.
	taken int64
}

func (t *ticks) Wait(ctx context.Context, by time.Time) error {
	for {
		due, ok := t.take(by)
		if !ok {
			return ErrTooLate
		}
		if err := retry.Sleep(ctx, time.Until(due)); err != nil {
			return err
		}
		// A tick that was slept through is lost: the call would crowd those of the other members.
		if time.Since(due) < slack {
			return nil
		}
	}
}

func (t *ticks) take(by time.Time) (due time.Time, ok bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	tick := max(t.taken, time.Now().UnixNano()/t.gap) + 1
	tick += (t.member + t.members - tick%t.members) % t.members
	if due = time.Unix(0, tick*t.gap); after(due, by) {
		return due, false
	}
	t.taken = tick
	return due, true
}
