package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/store"
)

// laneState is a lane's record. Each of the lane's attempts is in exactly one place: past Next, in Queue,
// in Open, in the checkpoint, waiting, or in a segment.
type laneState struct {
	// Epoch counts the workers that have held the lane. The record's tag fences out all but the last.
	Epoch int       `json:"epoch"`
	Lease time.Time `json:"lease,omitzero"`
	// Next is how many of the lane's attempts have ever been claimed.
	Next int `json:"next"`
	// Queue has attempts known not to be in a session, and Open those that may be, with their restarts so far.
	Queue map[int]int `json:"queue,omitempty"`
	Open  map[int]int `json:"open,omitempty"`
	// Checkpoint is a list of parked conversations that are between turns. A long one goes on in CheckpointRest.
	Checkpoint     *store.Object  `json:"checkpoint,omitempty"`
	CheckpointRest []store.Object `json:"checkpoint_rest,omitempty"`
	// Waiting counts the parked conversations that have ended and are not scored yet.
	Waiting int `json:"waiting,omitempty"`
	// Records numbers the lane's segment and waiting records.
	Records int `json:"records"`
	progress
	// Idle counts the invocations in a row that achieved nothing.
	Idle int  `json:"idle,omitempty"`
	Done bool `json:"done,omitempty"`
}

// progress is all that is read of a lane's record by those who watch the run.
type progress struct {
	Tally eval.Tally `json:"tally"`
	Cost  float64    `json:"cost,omitempty"`
}

// parked is an attempt on its way: its place, its history, and its conversation so far.
type parked struct {
	Number     int             `json:"number"`
	Restarts   int             `json:"restarts,omitempty"`
	Transcript eval.Transcript `json:"transcript"`
	// Collected reports that the transcript has all it will get from traces.
	Collected bool `json:"collected,omitempty"`
	// Scored are the scores that were given before the scoring was put off.
	Scored []eval.Score `json:"scored,omitempty"`
	// Judged is what scoring has cost so far, and Billed how much of the attempt's cost the lane has counted.
	Judged eval.Spend `json:"judged,omitzero"`
	Billed float64    `json:"billed,omitempty"`
	// Shared is where the parent run keeps the transcript, and Overruled what people said of its scores.
	Shared    *store.Object     `json:"shared,omitempty"`
	Overruled []eval.Annotation `json:"overruled,omitempty"`
	// Expected is result.Expected, and Settled the parent's passes and failures, which scoring again must not undo.
	Expected []string     `json:"expected,omitempty"`
	Settled  []eval.Score `json:"settled,omitempty"`
	// Retries and EarlierTimeoutsMS are the attempt's.
	Retries           int     `json:"retries,omitempty"`
	EarlierTimeoutsMS []int64 `json:"earlier_timeouts_ms,omitempty"`
}

var errLaneLost = errors.New("another worker has taken the lane")

// lane is the right to write one lane's record, held by lease. It is safe for concurrent use.
type lane struct {
	runner *Runner
	task   Task
	// sequence is the order of the run's attempts, whose places are dealt to the lanes.
	sequence *verdict.Sequence

	mutex sync.Mutex
	doc   store.Doc[laneState]
}

func (t Task) key() store.Key { return runsKey(t.UID, t.work(fmt.Sprintf("lane#%02d", t.Lane))) }

// recordPrefix is that of the lane's records of one kind.
func (t Task) recordPrefix(kind string) string { return t.work(fmt.Sprintf("%s#%02d#", kind, t.Lane)) }

// newRecord returns the write that adds one of them.
func newRecord[T any](t Task, s *laneState, kind string, value T) store.Write {
	s.Records++
	return store.Put(runsKey(t.UID, fmt.Sprintf("%s%08d", t.recordPrefix(kind), s.Records)), "", value)
}

// take acquires the lane and consumes its checkpoint, so that no conversation in it can be continued twice.
// What the last worker left open restarts.
func (l *lane) take(ctx context.Context) (resumed []*parked, err error) {
	if resumed, err = l.getCheckpoint(ctx); err != nil {
		return nil, err
	}
	return resumed, l.commit(ctx, func(s *laneState) []store.Write {
		for number, restarts := range s.Open {
			s.Queue[number] = restarts + 1
		}
		clear(s.Open)
		for _, p := range resumed {
			s.Open[p.Number] = p.Restarts
		}
		s.Epoch, s.Checkpoint, s.CheckpointRest = s.Epoch+1, nil, nil
		return nil
	})
}

// commit renews the lease, applies change to the lane's record, and stores it with the writes that change returns.
func (l *lane) commit(ctx context.Context, change func(*laneState) []store.Write) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	next := l.doc
	s := &next.Value
	s.Queue, s.Open, s.Lease = cloned(s.Queue), cloned(s.Open), time.Now().Add(l.runner.Pace.Lease)
	writes := change(s)
	own := next.Put()
	// Not cancelled midway: a worker that is stopping must still know whether its last write landed.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.runner.Pace.Lease)
	defer cancel()
	err := store.Retry(ctx, func() error { return l.runner.Store.Commit(ctx, append([]store.Write{own}, writes...)...) })
	if errors.Is(err, store.ErrConflict) {
		return errLaneLost
	}
	if err == nil {
		next.Tag = own.Tag
		l.doc = next
	}
	return err
}

func cloned(m map[int]int) map[int]int {
	clone := make(map[int]int, len(m))
	maps.Copy(clone, m)
	return clone
}

func (l *lane) state() laneState {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.doc.Value
}

// unclaimed returns how many of a lane's attempts have yet to be begun.
func (s laneState) unclaimed(total int) int { return len(s.Queue) + total - s.Next }

// claim opens up to n attempts, queued ones first. They are on record before any of them reaches the agent.
func (l *lane) claim(ctx context.Context, n, total, lanes int) (claimed []*parked, err error) {
	claimed = make([]*parked, 0, n)
	err = l.commit(ctx, func(s *laneState) []store.Write {
		byPlace := func(a, b int) int { return l.sequence.Place(a) - l.sequence.Place(b) }
		for _, number := range slices.SortedFunc(maps.Keys(s.Queue), byPlace)[:min(n, len(s.Queue))] {
			claimed = append(claimed, &parked{Number: number, Restarts: s.Queue[number]})
			delete(s.Queue, number)
		}
		for ; len(claimed) < n && s.Next < total; s.Next++ {
			claimed = append(claimed, &parked{Number: l.sequence.Number(s.Next*lanes + l.task.Lane)})
		}
		for _, p := range claimed {
			s.Open[p.Number] = p.Restarts
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return claimed, nil
}
