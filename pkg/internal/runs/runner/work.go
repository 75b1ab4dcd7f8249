package runner

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/kit/retry"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/trace"
)

const (
	// maxIdle invocations in a row that achieve nothing, about half an hour of them, stop the run.
	maxIdle        = 90
	maxWaitSeconds = 20
)

var (
	errHalted    = errors.New("the run is stopping")
	errOutOfTime = errors.New("the invocation is out of time")
)

// worker is one invocation's work on one lane.
type worker struct {
	*lane
	rec     record
	order   order
	harness Harness
	// parent is nil unless this is a child run.
	parent      *reader
	annotations map[int][]eval.Annotation
	// lookout is nil unless the run may stop early.
	lookout *lookout

	positions []int
	snapshot  *catalog.Snapshot
	read      dataset.ScenarioReader
	// slots has room for the lane's share of the concurrency, and attempts is its share of the run.
	slots    chan struct{}
	attempts int
	until    time.Time

	// stop ends the conversations in flight.
	stop context.CancelCauseFunc
	// paused is set when nothing new should begin in this invocation.
	paused     atomic.Bool
	progressed atomic.Bool
	// putOff is set when no conversation should begin. Those that have ended are still scored, which frees their sessions.
	putOff atomic.Bool
	// throttled is the latest refusal that put work off in this invocation.
	throttled atomic.Pointer[Throttled]
	// sessions counts the conversations that have begun and have no result yet.
	sessions    atomic.Int64
	maxSessions int64

	tallies    sync.Mutex
	cost       float64
	checkpoint []*parked
}

// Work holds and scores a lane's conversations until the lane is done or must wait. It returns by until, unless
// that is zero, give or take the time for one write. If another worker holds the lane, it only says to wait.
func (r *Runner) Work(ctx context.Context, task Task, until time.Time) (Step, error) {
	doc, err := r.load(ctx, task.Ref)
	if rec := doc.Value; err != nil || !rec.running() || rec.Halt != nil || task.Lane < 0 || task.Lane >= rec.Lanes {
		return Step{Done: err == nil}, err
	}
	l := &lane{runner: r, task: task}
	if l.doc, err = store.GetOrZero[laneState](ctx, r.Store, task.key()); err != nil || l.doc.Value.Done {
		return Step{Done: err == nil}, err
	}
	if left := time.Until(l.doc.Value.Lease); left > 0 {
		return Step{WaitSeconds: int(math.Ceil(left.Seconds()))}, nil
	}
	w := &worker{lane: l, rec: doc.Value, until: until, cost: l.doc.Value.Cost}
	step, err := w.work(ctx)
	switch {
	case errors.Is(err, errHalted):
		return Step{Done: true}, nil
	case errors.Is(err, errLaneLost):
		return Step{WaitSeconds: 1}, nil
	}
	return step, err
}

func (w *worker) open(ctx context.Context) (err error) {
	r, rec := w.runner, w.rec
	if w.order, err = r.order(ctx, rec); err != nil {
		return err
	}
	p, err := r.planOf(ctx, rec)
	if err != nil {
		return err
	}
	snapshot := p.snapshot
	if rec.Run.Parent != "" {
		if err := w.openParent(ctx); err != nil {
			return err
		}
	}
	if p.Shuffle != nil && !w.order.Rescore {
		if err := w.openShuffled(ctx, p); err != nil {
			return err
		}
	}
	w.positions, w.snapshot, w.maxSessions = p.Positions, snapshot, w.shareOfSessions()
	w.slots, w.attempts = make(chan struct{}, min(w.shareOf(w.order.Suite.Concurrency), laneSlots)), w.shareOf(rec.Run.Attempts)
	if w.read, err = dataset.NewScenarioReader(snapshot.Version.Layout, w.order.Suite.Columns); err != nil {
		return err
	}
	job := r.job(rec, w.order, snapshot.Version.Layout)
	job.Lane = &trace.Lane{Store: r.Store, Key: runsKey(w.task.UID, w.task.work("looks")), Number: w.task.Lane}
	job.Lanes = rec.Lanes
	w.harness, err = r.Harnesses.Open(ctx, job, p.State)
	return err
}

// shareOf deals a count round-robin, and returns what this lane gets.
func (w *worker) shareOf(count int) int { return (count + w.rec.Lanes - 1 - w.task.Lane) / w.rec.Lanes }

// share is the lane's part of the run's budget.
func (w *worker) share() float64 { return float64(w.attempts) / float64(w.rec.Run.Attempts) }

func (w *worker) work(ctx context.Context) (Step, error) {
	if err := w.checkDeadline(ctx); err != nil {
		return Step{}, err
	}
	if err := w.open(ctx); err != nil {
		return Step{}, err
	}
	resumed, err := w.take(ctx)
	if err != nil {
		return Step{}, err
	}
	active, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	w.stop = stop
	w.sessions.Store(int64(w.state().Waiting))
	if !w.until.IsZero() {
		defer time.AfterFunc(time.Until(w.until), func() { stop(errOutOfTime) }).Stop()
	}
	var watching sync.WaitGroup
	watched, endWatch := context.WithCancel(active)
	watching.Go(func() { w.watch(watched) })
	watching.Go(func() { w.lookout.watch(watched) })

	var unbegun []*parked
	conversed := make(chan struct{})
	go func() {
		defer close(conversed)
		unbegun = w.converse(active, resumed)
	}()
	// What is parked gets scored while others still converse, so a run that is cut short has those results.
	for last := false; !last; w.scoreWaiting(active) {
		select {
		case <-conversed:
			last = true
		case <-time.After(w.runner.Pace.Lease):
		}
	}
	endWatch()
	watching.Wait()

	cause := context.Cause(active)
	if errors.Is(cause, errLaneLost) {
		return Step{}, cause
	}
	if err := w.lookout.close(ctx); err != nil {
		return Step{}, err
	}
	step, err := w.release(ctx, unbegun)
	if err == nil && !errors.Is(cause, errOutOfTime) {
		err = cause
	}
	return step, err
}

// watch renews the lease, and stops the work when the run is halted or past its deadline.
func (w *worker) watch(ctx context.Context) {
	lease := w.runner.Pace.Lease
	for {
		pause := lease / 8
		if !w.rec.Deadline.IsZero() {
			pause = min(pause, max(w.rec.Deadline.Sub(w.runner.Now()), time.Millisecond))
		}
		if retry.Sleep(ctx, pause) != nil {
			return
		}
		err := w.checkDeadline(ctx)
		// A failed read is left to the next round. Losing the store altogether fails the renewal.
		if doc, readErr := w.runner.load(ctx, w.task.Ref); readErr == nil && (doc.Value.Halt != nil || !doc.Value.running()) {
			err = errHalted
		}
		if err == nil && time.Until(w.state().Lease) < lease*2/3 {
			err = w.commit(ctx, func(*laneState) []store.Write { return nil })
		}
		if err != nil {
			w.stop(err)
			return
		}
	}
}

func (w *worker) checkDeadline(ctx context.Context) error {
	if deadline := w.rec.Deadline; deadline.IsZero() || w.runner.Now().Before(deadline) {
		return nil
	}
	return w.abort(ctx, fmt.Sprintf("the run passed its deadline of %s; raise `deadline` or `concurrency`", w.rec.Deadline.Sub(w.rec.Run.StartedAt)))
}

// abort halts the whole run, and returns errHalted once that is on record.
func (w *worker) abort(ctx context.Context, reason string) error {
	ctx = context.WithoutCancel(ctx)
	if err := store.Retry(ctx, func() error { return w.runner.Abort(ctx, w.task.Ref, reason) }); err != nil {
		return err
	}
	return errHalted
}

func (w *worker) noteThrottling(err error) {
	if refusal, ok := errors.AsType[Throttled](err); ok {
		w.throttled.Store(&refusal)
	}
}

func (w *worker) whyIdle() string {
	if refusal := w.throttled.Load(); refusal != nil {
		return fmt.Sprintf("the run got nowhere for half an hour: %v; lower `concurrency` or `max_sessions`, or raise the quota", refusal)
	}
	return "the run got nowhere for half an hour, because a model or the agent kept throttling, or no turn fits a worker's time; " +
		"lower `concurrency`, `max_sessions` or `timeout`, or raise the quota"
}

func (w *worker) overBudget() bool {
	w.tallies.Lock()
	defer w.tallies.Unlock()
	return w.order.Suite.Budget > 0 && w.cost >= w.order.Suite.Budget*w.share()
}

// release stores the checkpoint, gives back the claims that were not begun, and frees the lane.
func (w *worker) release(ctx context.Context, unbegun []*parked) (Step, error) {
	ctx = context.WithoutCancel(ctx)
	for _, p := range unbegun {
		if p.Transcript.SessionID != "" {
			w.checkpoint = append(w.checkpoint, p)
		}
	}
	checkpoint, rest, err := w.putCheckpoint(ctx, w.checkpoint)
	if err != nil {
		return Step{}, err
	}
	err = w.commit(ctx, func(s *laneState) []store.Write {
		for _, p := range unbegun {
			s.Queue[p.Number] = p.Restarts
			delete(s.Open, p.Number)
		}
		for _, p := range w.checkpoint {
			delete(s.Queue, p.Number)
			delete(s.Open, p.Number)
		}
		if s.Idle++; w.progressed.Load() {
			s.Idle = 0
		}
		s.Checkpoint, s.CheckpointRest = checkpoint, rest
		s.Lease, s.Cost = time.Time{}, w.cost
		allBegun := s.unclaimed(w.attempts) == 0 || w.lookout.settled()
		s.Done = allBegun && len(s.Open)+len(w.checkpoint)+s.Waiting == 0
		return nil
	})
	switch s := w.state(); {
	case err != nil || s.Done:
		return Step{Done: err == nil}, err
	case w.overBudget():
		return Step{}, w.abort(ctx, fmt.Sprintf("the run stopped at its budget of $%g; raise `budget`, or use `evalgate run retry %s` to spend as much again on the rest", w.order.Suite.Budget, w.task.Run))
	case s.Idle > maxIdle && (w.paused.Load() || w.putOff.Load()):
		return Step{}, w.abort(ctx, w.whyIdle())
	case s.Idle == 0 && !w.until.IsZero() && time.Until(w.until) < time.Duration(w.order.Suite.Agent.Timeout):
		return Step{}, nil // only time ran out, and the next invocation has more
	default:
		// Waits also grow with the number of invocations, since an execution's history has room for only about 2,500.
		return Step{WaitSeconds: min(1<<min(s.Idle+s.Epoch/50, 5), maxWaitSeconds)}, nil
	}
}

func putPersistently[T any](ctx context.Context, l *lane, value T) (object store.Object, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.runner.Pace.Lease)
	defer cancel()
	err = store.Retry(ctx, func() (err error) {
		object, err = store.PutObject(ctx, l.runner.Store, l.task.folder(), value)
		return err
	})
	return object, err
}
