package runner

import (
	"context"
	"time"
)

const (
	// Claims are made ahead for as many attempts as took over a slot in the last claimWindow. With a slow agent that
	// is about one, so a crash restarts only what had begun; with a fast one it keeps the store off the hot path.
	claimWindow = 250 * time.Millisecond
	maxClaim    = 1000
	// minAhead is the least that is worth claiming in the background.
	minAhead = 32
)

// claims supplies one goroutine with attempts that are on record as open.
type claims struct {
	worker *worker
	ready  []*parked
	// ahead, unless nil, delivers the claim that is being made in the background.
	ahead chan []*parked
	// begun counts the attempts handed out, and recent has the times of those that took over a slot lately.
	begun  int
	recent []time.Time
}

// remain reports whether there is another attempt to begin.
func (c *claims) remain() bool {
	if len(c.ready) == 0 {
		c.await()
	}
	return len(c.ready) > 0 || c.worker.state().unclaimed(c.worker.attempts) > 0
}

// peek returns the next attempt, for which the caller holds a slot.
func (c *claims) peek(ctx context.Context) (p *parked, err error) {
	for len(c.recent) > 0 && time.Since(c.recent[0]) > claimWindow {
		c.recent = c.recent[1:]
	}
	if w := c.worker; len(c.ready) == 0 {
		free := 1 + cap(w.slots) - len(w.slots)
		if c.ready, err = w.claim(ctx, min(max(free, len(c.recent)), maxClaim), w.attempts, w.rec.Lanes); err != nil {
			return nil, err
		}
	}
	return c.ready[0], nil
}

// begin takes the attempt that peek returned, and claims more before a fast agent runs out of them.
func (c *claims) begin(ctx context.Context) {
	w := c.worker
	c.ready[0] = nil // or the list would keep its transcript in memory
	if c.ready, c.begun = c.ready[1:], c.begun+1; c.begun > cap(w.slots) {
		c.recent = append(c.recent, time.Now())
	}
	n := min(len(c.recent), maxClaim)
	if c.ahead != nil || n < minAhead || len(c.ready) > n/2 {
		return
	}
	ahead := make(chan []*parked, 1)
	c.ahead = ahead
	go func() {
		defer close(ahead)
		if w.state().unclaimed(w.attempts) == 0 {
			return
		}
		claimed, err := w.claim(ctx, n, w.attempts, w.rec.Lanes)
		if err != nil {
			w.stop(err)
		}
		ahead <- claimed
	}()
}

// await adds the background claim, if there is one, to those that are ready.
func (c *claims) await() {
	if c.ahead != nil {
		c.ready, c.ahead = append(c.ready, <-c.ahead...), nil
	}
}
