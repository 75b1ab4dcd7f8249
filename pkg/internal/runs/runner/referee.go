package runner

import (
	"context"
	"slices"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/store"
)

// referee weighs the results of all lanes. Its lookout's mutex guards all but read.
type referee struct {
	stopper *verdict.Stopper
	// least is the prefix before which the run does not stop.
	least int
	// unstored has the attempts that the verdict may rest on and that a crash would lose.
	unstored map[int]bool
	// read has the key of the last segment that was read from each lane.
	read []string
}

func (w *worker) newReferee(ctx context.Context, least int) (*referee, error) {
	stopper, err := w.runner.newStopper(ctx, w.rec, w.order.Suite, w.sequence)
	return &referee{stopper: stopper, least: least, unstored: map[int]bool{}, read: make([]string, w.rec.Lanes)}, err
}

func (r *referee) add(a eval.Attempt, stored bool) {
	if !stored && r.settled() == nil {
		r.unstored[a.Number] = true
	}
	r.stopper.Add(a)
}

func (r *referee) settled() verdict.Settled {
	if r == nil || r.stopper.Prefix() < r.least {
		return nil
	}
	return r.stopper.Settled()
}

func (r *referee) settledOnRecord() verdict.Settled {
	if len(r.unstored) > 0 {
		return nil
	}
	return r.settled()
}

// readResults weighs what the lanes have stored since it was last called.
func (l *lookout) readResults(ctx context.Context) error {
	w, read := l.worker, slices.Clone(l.referee.read)
	var unseen []store.Object
	for lane := range read {
		q := w.task.query(Task{w.task.Ref, lane}.recordPrefix("segment"))
		q.After = read[lane]
		for doc, err := range store.Scan[segment](ctx, w.runner.Store, q) {
			if err != nil {
				return err
			}
			if read[lane] = doc.Key.Sort; !l.confirm(doc.Value.Numbers) {
				unseen = append(unseen, doc.Value.Results)
			}
		}
	}
	if err := w.runner.eachResult(ctx, unseen, func(a eval.Attempt) { l.weigh(a, true) }); err != nil {
		return err
	}
	l.referee.read = read
	return nil
}

// confirm notes that attempts are stored, and reports whether the referee has weighed them all already.
func (l *lookout) confirm(numbers []int) (weighed bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	weighed = true
	for _, number := range numbers {
		delete(l.referee.unstored, number)
		weighed = weighed && l.referee.stopper.Has(number)
	}
	return weighed
}
