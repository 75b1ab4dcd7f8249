package attempt

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"evalgate/pkg/internal/runs/agent/wire"
)

// The bounds on waiting for an agent that asks for less traffic.
const (
	// maxThrottled is how many of one attempt's sessions may end in such a refusal.
	maxThrottled = 20
	// maxPauses and maxPaused bound a row of pauses in which the agent answers nothing at all.
	maxPauses = 9
	maxPaused = 5 * time.Minute
	// firstPause doubles with each pause in a row, up to 16 seconds.
	firstPause = 250 * time.Millisecond
)

// throttled reports an agent's own request for less traffic, and how long it asked to be left alone.
func throttled(err error) (retryAfter time.Duration, ok bool) {
	refusal, ok := errors.AsType[*wire.StatusError](err)
	if !ok {
		return 0, false
	}
	asked := refusal.Header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(asked, 64); err == nil && seconds > 0 {
		retryAfter = time.Duration(min(seconds, 1e9) * float64(time.Second))
	} else if at, err := http.ParseTime(asked); err == nil {
		retryAfter = max(time.Until(at), 0)
	}
	return retryAfter, refusal.Status == http.StatusTooManyRequests || refusal.Status == http.StatusServiceUnavailable && asked != ""
}

// brake slows all of a lane's conversations for an agent that throttles. Each refusal pauses them and halves how many
// may be held at once; that number then grows by one for each round of answers. It is safe for concurrent use.
type brake struct {
	mu sync.Mutex
	// limit is 0 until the first refusal.
	limit, sessions, answers int
	// changed is closed when there may be room for a session.
	changed chan struct{}
	// pauses and paused are those since the last answer.
	pauses int
	paused time.Duration
	// began and ends are those of the latest pause.
	began, ends time.Time
}

func newBrake() *brake { return &brake{changed: make(chan struct{})} }

// place is one attempt's claim to hold a session.
type place struct {
	*brake
	taken bool
}

func (b *brake) newPlace() *place { return &place{brake: b} }

// take waits until there is room. An attempt that has a place keeps it while there is room for it, so that it is not always last.
func (p *place) take(ctx context.Context) error {
	for {
		p.mu.Lock()
		if p.taken {
			p.sessions--
		}
		if p.taken = p.limit == 0 || p.sessions < p.limit; p.taken {
			p.sessions++
		}
		changed := p.changed
		p.mu.Unlock()
		if p.taken {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (p *place) leave() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.taken {
		p.sessions--
		close(p.changed)
		p.changed = make(chan struct{})
	}
}

// remaining is how long the current pause still lasts.
func (b *brake) remaining() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return time.Until(b.ends)
}

// answered notes a turn that was not throttled.
func (b *brake) answered() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pauses, b.paused = 0, 0
	if b.answers++; b.limit > 0 && b.answers >= b.limit {
		b.limit, b.answers = b.limit+1, 0
	}
}

// refused notes the refusal of a turn that went out at sent. It reports false if waiting longer is past the bounds.
func (b *brake) refused(sent time.Time, retryAfter time.Duration) (worthWaiting bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now, pause := time.Now(), max(retryAfter, pauseAfter(b.pauses))
	// Turns that were in flight together are refused together, and make one pause.
	if sent.After(b.began) {
		if b.pauses >= maxPauses || b.paused+pause > maxPaused {
			return false
		}
		b.began, b.pauses, b.paused = now, b.pauses+1, b.paused+pause
		b.limit, b.answers = max(b.sessions/2, 1), 0
	} else if pause = retryAfter; pause > maxPaused {
		return false
	}
	if now.Add(pause).After(b.ends) {
		b.ends = now.Add(pause)
	}
	return true
}

func pauseAfter(earlierPauses int) time.Duration { return firstPause << min(earlierPauses, 6) }
