package runner

import (
	"context"
	"encoding/json"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/load"
	"evalgate/pkg/internal/store"
)

// A group is stored when it reaches either size, or when its first outcome has waited for Pace.Flush.
const (
	groupOutcomes = 500
	groupBytes    = 2 << 20
	// shuffledOutcomes is for a shuffled run, where reading attempts in order takes a whole group for each.
	shuffledOutcomes = 32
)

// outcome is an attempt that has left its slot: with a result, or else parked to be scored later.
type outcome struct {
	result *result
	number int
	// encoded is the result's new transcript, if it has one, or the parked attempt.
	encoded json.RawMessage
	// task, unless nil, has the room for encoded until that is stored.
	task *load.Task
}

func done(r *result, t *eval.Transcript) outcome {
	if r.Transcripts != nil || t.StartedAt.IsZero() && t.SessionID == "" {
		return outcome{result: r}
	}
	return outcome{result: r, encoded: jsonval.Encode(t)}
}

func waiting(p *parked) outcome { return outcome{number: p.Number, encoded: jsonval.Encode(p)} }

// waitRecord points to a list of parked attempts.
type waitRecord struct {
	Parked store.Object `json:"parked"`
	Count  int          `json:"count"`
	Bytes  int          `json:"bytes"`
}

// recorder stores outcomes in groups, outside the slots.
type recorder struct {
	outcomes chan outcome
	closed   chan struct{}
	most     int
}

func (w *worker) newRecorder(ctx context.Context) recorder {
	r := recorder{make(chan outcome, 2*laneSlots), make(chan struct{}), groupOutcomes}
	if w.sequence != nil {
		r.most = shuffledOutcomes
	}
	go func() {
		defer close(r.closed)
		for first := range r.outcomes {
			// After a failure the group's attempts are still open, and restart.
			group := r.gather(first, w.runner.Pace.Flush)
			if err := w.record(ctx, group, nil); err != nil {
				w.stop(err)
			}
			for _, o := range group {
				o.task.Leave(0)
			}
		}
	}()
	return r
}

func (r recorder) gather(first outcome, patience time.Duration) []outcome {
	group, size, due := []outcome{first}, len(first.encoded), time.After(patience)
	for len(group) < r.most && size < groupBytes {
		select {
		case o, open := <-r.outcomes:
			if !open {
				return group
			}
			group, size = append(group, o), size+len(o.encoded)
		case <-due:
			return group
		}
	}
	return group
}

func (r recorder) add(o outcome, task *load.Task) {
	o.task = task
	task.Leave(len(o.encoded))
	r.outcomes <- o
}

// close returns when everything that was added has been stored.
func (r recorder) close() {
	close(r.outcomes)
	<-r.closed
}

// record stores a group of outcomes in one commit, which also removes the wait records that they came from.
func (w *worker) record(ctx context.Context, group []outcome, consumed []store.Doc[waitRecord]) (err error) {
	var finished []outcome
	var parked []json.RawMessage
	var wait waitRecord
	for _, o := range group {
		if o.result != nil {
			finished = append(finished, o)
		} else {
			parked, wait.Count, wait.Bytes = append(parked, o.encoded), wait.Count+1, wait.Bytes+len(o.encoded)
		}
	}
	var seg segment
	if len(finished) > 0 {
		if seg, err = w.putResults(ctx, finished); err != nil {
			return err
		}
		w.progressed.Store(true)
	}
	if len(parked) > 0 {
		if wait.Parked, err = putPersistently(ctx, w.lane, parked); err != nil {
			return err
		}
	}
	w.tallies.Lock()
	cost := w.cost
	w.tallies.Unlock()
	return w.commit(ctx, func(s *laneState) (writes []store.Write) {
		for _, o := range group {
			if o.result != nil {
				o.number = o.result.Number
				s.Tally.Add(o.result.Outcome)
			}
			delete(s.Open, o.number)
		}
		for _, doc := range consumed {
			writes, s.Waiting = append(writes, doc.Delete()), s.Waiting-doc.Value.Count
		}
		if len(finished) > 0 {
			writes = append(writes, newRecord(w.task, s, "segment", seg))
		}
		if len(parked) > 0 {
			writes, s.Waiting = append(writes, newRecord(w.task, s, "wait", wait)), s.Waiting+wait.Count
		}
		s.Cost = cost
		return writes
	})
}

func (w *worker) putResults(ctx context.Context, finished []outcome) (seg segment, err error) {
	fresh := transcripts{}
	for _, o := range finished {
		if o.encoded != nil {
			fresh[w.rec.familyNumber(o.result.Number)] = o.encoded
		}
	}
	var stored store.Object
	if len(fresh) > 0 {
		if stored, err = putPersistently(ctx, w.lane, fresh); err != nil {
			return seg, err
		}
	}
	results, letters := make([]result, len(finished)), make([]byte, len(finished))
	for i, o := range finished {
		if results[i] = *o.result; o.encoded != nil {
			results[i].Transcripts = &stored
		}
		seg.Numbers, letters[i] = append(seg.Numbers, o.result.Number), o.result.Outcome[0]
	}
	seg.Outcomes = string(letters)
	seg.Results, err = putPersistently(ctx, w.lane, results)
	return seg, err
}
