package runner

import (
	"context"
	"sync"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/retry"
	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/store"
)

// horizon is the record by which the first lane of a run that may stop early tells all lanes how far they may go.
// Without it, a quick agent would have had all its calls before the first results were weighed.
type horizon struct {
	// Places is how much of the sequence may be begun. It never falls.
	Places int `json:"places"`
	// Settled, once set, means that nothing more is begun. The results that it rests on are stored by then.
	Settled verdict.Settled `json:"settled,omitempty"`
}

func (ref Ref) horizonKey() store.Key { return runsKey(ref.UID, ref.work("horizon")) }

// lookout keeps one invocation of a lane behind the horizon. A nil one admits everything. It is safe for concurrent use.
type lookout struct {
	worker *worker
	// stored is the horizon as it was last read or written. Only refresh uses it.
	stored store.Doc[horizon]

	mutex   sync.Mutex
	horizon horizon
	// moved is closed and replaced whenever the horizon may have changed.
	moved chan struct{}
	// referee is nil except in the first lane, and once the verdict is settled.
	referee *referee
}

// openShuffled sets a worker up for a run that may stop early.
func (w *worker) openShuffled(ctx context.Context, p *plan) error {
	w.sequence = p.sequence
	if w.parent != nil { // its results are asked for in random order
		w.parent.parts.room = len(w.parent.rec.Parts)
	}
	doc, err := store.GetOrZero[horizon](ctx, w.runner.Store, w.task.horizonKey())
	if err != nil {
		return err
	}
	l := &lookout{worker: w, stored: doc, horizon: doc.Value, moved: make(chan struct{})}
	l.horizon.Places = max(l.horizon.Places, w.placesAhead(0))
	if w.task.Lane == 0 && l.horizon.Settled == nil {
		l.referee, err = w.newReferee(ctx, p.Shuffle.Inherited)
	}
	w.lookout = l
	return err
}

// placesAhead returns the horizon for a prefix. It leaves room to keep the slots busy past a slow attempt.
func (w *worker) placesAhead(prefix int) int {
	ahead := max(2*w.order.Suite.Concurrency, prefix/8, 16)
	if w.order.Suite.Agent.Traces != nil { // each step of the horizon then waits for traces
		ahead = max(ahead, 100)
	}
	// The first lane must not be done while the others still wait for it.
	if attempts := w.rec.Run.Attempts; prefix+ahead > attempts-w.rec.Lanes {
		return attempts
	}
	return prefix + ahead
}

// admits reports whether an attempt may begin now. One that is in a session always goes on: cutting off the slow ones
// would hide their errors.
func (l *lookout) admits(p *parked) bool {
	if l == nil || p.Transcript.SessionID != "" {
		return true
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return !l.over() && l.worker.sequence.Place(p.Number) < l.horizon.Places
}

// over reports that nothing more is to begin. The caller holds the mutex.
func (l *lookout) over() bool { return l.horizon.Settled != nil || l.referee.settled() != nil }

// await waits until an attempt is admitted. It gives up when it never will be, or when the horizon has stood still for
// so long that the invocation had better end and come back.
func (l *lookout) await(ctx context.Context, p *parked) bool {
	w := l.worker
	for patience := time.After(w.runner.Pace.Lease); ; {
		l.mutex.Lock()
		moved, over := l.moved, l.over()
		l.mutex.Unlock()
		if admitted := l.admits(p); admitted || over || w.paused.Load() {
			return admitted
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return false
		case <-patience:
			if len(w.slots) == 0 {
				return false
			}
			patience = time.After(w.runner.Pace.Lease)
		}
	}
}

// saw weighs a result of this lane before it is stored.
func (l *lookout) saw(o outcome) {
	if l != nil && l.referee != nil && o.result != nil {
		l.weigh(o.result.Attempt, false)
	}
}

func (l *lookout) weigh(a eval.Attempt, stored bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.referee.add(a, stored)
	l.horizon.Places = max(l.horizon.Places, l.worker.placesAhead(l.referee.stopper.Prefix()))
	l.announce()
}

func (l *lookout) announce() {
	close(l.moved)
	l.moved = make(chan struct{})
}

// settled reports that the horizon on record says so.
func (l *lookout) settled() bool { return l != nil && l.stored.Value.Settled != nil }

// watch refreshes the horizon until ctx ends. A failure is left to the next round.
func (l *lookout) watch(ctx context.Context) {
	for l != nil && !l.settled() && retry.Sleep(ctx, l.worker.runner.Pace.Flush/2) == nil {
		_ = l.refresh(ctx)
	}
}

// close refreshes the horizon a last time, when the lane's results are stored and watch has returned.
func (l *lookout) close(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	return store.Retry(ctx, func() error { return l.refresh(ctx) })
}

// refresh reads the horizon, or in the first lane weighs the newly stored results and writes it. Calls must not overlap.
func (l *lookout) refresh(ctx context.Context) error {
	if l == nil || l.settled() {
		return nil
	}
	w := l.worker
	if l.referee != nil {
		return l.publish(ctx)
	}
	doc, err := store.GetOrZero[horizon](ctx, w.runner.Store, w.task.horizonKey())
	if err != nil {
		return err
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.stored, l.horizon = doc, horizon{max(l.horizon.Places, doc.Value.Places), doc.Value.Settled}
	l.announce()
	return nil
}

func (l *lookout) publish(ctx context.Context) error {
	if err := l.readResults(ctx); err != nil {
		return err
	}
	l.mutex.Lock()
	next := horizon{Places: l.horizon.Places, Settled: l.referee.settledOnRecord()}
	if l.referee.settled() != nil && next.Settled == nil {
		next.Places = l.stored.Value.Places // the other lanes hold still meanwhile
	}
	l.mutex.Unlock()
	if next.Places == l.stored.Value.Places && next.Settled == nil {
		return nil
	}
	// It goes with the lane's record, so that a worker that has lost the lane cannot write it.
	err := l.worker.commit(ctx, func(*laneState) []store.Write {
		return []store.Write{store.Put(l.stored.Key, store.AnyTag, next)}
	})
	if err == nil {
		l.stored.Value = next
	}
	return err
}
