package trace

import (
	"context"
	"fmt"
	"strings"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/store"
)

// A query of the logs is billed for its whole window, whatever it finds, and counts against rates that the whole
// account shares. So the lanes of a run, which may be separate processes, take turns: one looks for the spans of
// all, by a stamp that is in every id of the run, and leaves each lane its own in the store.

const (
	// rereads is how many seconds of logs a run may read for each second that passes.
	rereads = 4
	// nearSkew is the clocks' difference that a look allows for until a trace is late. Then it is clockSkew.
	nearSkew = 10 * time.Second
	// lookLease is how long the others wait for a lane that has begun a look.
	lookLease = 2 * time.Minute
)

// Lane is one of the workers of a run.
type Lane struct {
	Store store.Store
	// Key is that of a record which belongs to the run, in its dataset's partition. Number is below 256.
	Key    store.Key
	Number int
}

// Stamp returns ten hexadecimal digits, to be put in the ids of the lane's sessions and traces.
func (l Lane) Stamp() string { return fmt.Sprintf("%s%02x", l.runStamp(), l.Number) }

func (l Lane) runStamp() string { return store.Sum([]byte(l.Key.Partition + l.Key.Sort))[:8] }

// Share has the collector take turns with the other lanes of a run, if its logs can be searched for a stamp.
func (c *Collector) Share(lane Lane) {
	if _, can := c.logs.(Searcher); can {
		c.lane = &lane
	}
}

// Stamp returns what the ids of new sessions and traces must contain, which may be nothing. c may be nil.
func (c *Collector) Stamp() string {
	if c == nil || c.lane == nil {
		return ""
	}
	return c.lane.Stamp()
}

// looks is the record that a run's lanes share.
type looks struct {
	Last look `json:"last,omitzero"`
	// Next is the earliest time for another look.
	Next time.Time `json:"next,omitzero"`
	// Started and Ended are the earliest of the conversations that Last has left waiting.
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
}

// look is what the logs from From on held at At.
type look struct {
	At   time.Time `json:"at"`
	From time.Time `json:"from"`
	// Index is an index, unless there is a Failure.
	Index   store.Object `json:"index,omitzero"`
	Failure *fault.Error `json:"failure,omitempty"`
}

// include makes the next look reach back to a conversation, and reports whether that is a change.
func (l *looks) include(t *eval.Transcript) (changed bool) {
	if l.Started.IsZero() || t.StartedAt.Before(l.Started) {
		l.Started, changed = t.StartedAt, true
	}
	if l.Ended.IsZero() || endOf(t).Before(l.Ended) {
		l.Ended, changed = endOf(t), true
	}
	return changed
}

// reach returns how far back a look at some time must go for a conversation, and whether that allows for any skew.
func (c *Collector) reach(started, ended, at time.Time) (from time.Time, late bool) {
	if at.Sub(ended) >= c.wait*2/5 {
		return started.Add(-clockSkew), true
	}
	return started.Add(-nearSkew), false
}

// collectInTurn is Collect for a lane. It uses the run's last look, and takes the next if that is due.
func (c *Collector) collectInTurn(ctx context.Context, ts []*eval.Transcript) ([]bool, error) {
	done := map[*eval.Transcript]bool{}
	var stamped, others []*eval.Transcript
	for _, t := range ts {
		if Awaited(t) && strings.Contains(t.SessionID, c.lane.Stamp()) {
			stamped = append(stamped, t)
		} else { // such as those of a run that an earlier version began
			others = append(others, t)
		}
	}
	err := c.collectFrom(ctx, c.logs, c.Now(), others, done)
	if err == nil && stamped != nil {
		err = c.takeTurn(ctx, stamped, done)
	}
	ready := make([]bool, len(ts))
	for i, t := range ts {
		ready[i] = done[t]
	}
	return ready, err
}

// collectFrom collects from logs as they were at some time, and notes in done who can be scored.
func (c *Collector) collectFrom(ctx context.Context, logs Logs, at time.Time, ts []*eval.Transcript, done map[*eval.Transcript]bool) error {
	alone := *c
	alone.lane, alone.logs, alone.Now = nil, logs, func() time.Time { return at }
	ready, err := alone.Collect(ctx, ts)
	for i := range ready {
		done[ts[i]] = ready[i]
	}
	return err
}

func (c *Collector) takeTurn(ctx context.Context, ts []*eval.Transcript, done map[*eval.Transcript]bool) error {
	var used time.Time
	var mine bool
	shared, err := c.lane.update(ctx, func(shared *looks) (changed bool, _ error) {
		if !shared.Last.At.Equal(used) {
			if err := c.use(ctx, shared.Last, ts, done); err != nil {
				return false, err
			}
			used = shared.Last.At
		}
		mine = false
		for _, t := range ts {
			if !done[t] {
				changed = shared.include(t) || changed
				mine = !c.Now().Before(shared.Next)
			}
		}
		if mine {
			shared.Next = c.Now().Add(lookLease)
		}
		return changed || mine, nil
	})
	if err != nil || !mine {
		return err
	}
	taken := look{At: c.Now()}
	taken.From, _ = c.reach(shared.Started, shared.Ended, taken.At)
	lookErr := c.search(ctx, &taken)
	// Also when the invocation is ending, so that the others need not wait out the lease.
	_, err = c.lane.update(context.WithoutCancel(ctx), func(shared *looks) (bool, error) {
		shared.Next = c.Now().Add(c.Pause())
		if lookErr == nil && taken.At.After(shared.Last.At) {
			*shared = looks{Last: taken, Next: shared.Next}
			if paid := taken.At.Add(min(taken.At.Sub(taken.From)/rereads, c.wait/3)); taken.Failure == nil && paid.After(shared.Next) {
				shared.Next = paid
			}
		}
		return true, nil
	})
	if lookErr != nil {
		return lookErr
	}
	if err != nil {
		return err
	}
	return c.use(ctx, taken, ts, done)
}

// update stores the shared record if change says that it has changed it, and starts over if another lane got in first.
func (l Lane) update(ctx context.Context, change func(*looks) (bool, error)) (shared looks, _ error) {
	err := store.UntilSettled(ctx, func() error {
		doc, err := store.GetOrZero[looks](ctx, l.Store, l.Key)
		if err != nil {
			return err
		}
		changed, err := change(&doc.Value)
		if shared = doc.Value; err != nil || !changed {
			return err
		}
		return l.Store.Commit(ctx, doc.Put())
	})
	return shared, err
}

// use collects for those that a look is evidence about: it came after their end, and reached back before their start.
// Time is the look's own, so using one look twice does not make a trace seem to have stopped growing.
func (c *Collector) use(ctx context.Context, l look, ts []*eval.Transcript, done map[*eval.Transcript]bool) error {
	var reached []*eval.Transcript
	var ids []string
	for _, t := range ts {
		if from, _ := c.reach(t.StartedAt, endOf(t), l.At); !done[t] && !l.At.Before(endOf(t)) && !from.Before(l.From) {
			reached, ids = append(reached, t), append(ids, c.idsOf(t)...)
		}
	}
	if reached == nil {
		return nil
	}
	found, err := c.lane.read(ctx, l, ids)
	if err != nil {
		return err
	}
	var whole []*eval.Transcript
	for _, t := range reached {
		// An agent whose clock is behind may have more spans before the window.
		if _, late := c.reach(t.StartedAt, endOf(t), l.At); late || !found.beginsBefore(c.idsOf(t), l.From) {
			whole = append(whole, t)
		}
	}
	return c.collectFrom(ctx, found, l.At, whole, done)
}
