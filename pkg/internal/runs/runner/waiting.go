package runner

import (
	"context"
	"errors"
	"slices"
	"sync"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/store"
)

// Wait records are taken together up to these sizes, so that one query for traces serves many sessions.
const (
	batchAttempts = 200
	batchRecords  = 50
)

// scoreWaiting makes one pass over the parked conversations that have ended, and scores those that are ready.
func (w *worker) scoreWaiting(ctx context.Context) {
	if ctx.Err() != nil || w.paused.Load() || w.state().Waiting == 0 {
		return
	}
	var records []store.Doc[waitRecord]
	for doc, err := range store.Scan[waitRecord](ctx, w.runner.Store, w.task.query(w.task.recordPrefix("wait"))) {
		if err != nil {
			w.stop(err)
			return
		}
		records = append(records, doc)
	}
	for len(records) > 0 && ctx.Err() == nil && !w.paused.Load() {
		n, attempts, size := 0, 0, 0
		for ; n < min(len(records), batchRecords) && attempts < batchAttempts && size < groupBytes; n++ {
			attempts, size = attempts+records[n].Value.Count, size+records[n].Value.Bytes
		}
		if err := w.scoreBatch(ctx, records[:n]); err != nil {
			w.stop(err)
		}
		records = records[n:]
	}
}

func (w *worker) scoreBatch(ctx context.Context, records []store.Doc[waitRecord]) error {
	var batch []*parked
	for _, doc := range records {
		some, err := store.GetObject[[]*parked](ctx, w.runner.Store, doc.Value.Parked)
		if err != nil {
			return err
		}
		batch = append(batch, some...)
	}
	slices.SortFunc(batch, func(a, b *parked) int { return a.Number - b.Number })
	unready, err := w.collect(ctx, batch)
	if err != nil {
		return err
	}
	outcomes, items := make([]outcome, len(batch)), w.inOrder()
	var scoring sync.WaitGroup
	for i, p := range batch {
		if outcomes[i] = waiting(p); unready[p.Number] {
			continue
		}
		scenario, err := w.scenario(ctx, items, p.Number)
		if err != nil {
			w.stop(err)
		}
		if w.takeSlot(ctx) {
			scoring.Go(func() {
				defer w.freeSlot()
				if o, scored := w.score(ctx, &scenario, p); scored {
					outcomes[i] = o
				}
				if outcomes[i].result != nil {
					w.sessions.Add(-1)
				}
			})
		}
	}
	scoring.Wait()
	return w.record(ctx, outcomes, records)
}

// collect fetches the traces that the batch still needs, and returns the numbers of the attempts that must wait on.
func (w *worker) collect(ctx context.Context, batch []*parked) (unready map[int]bool, _ error) {
	var numbers []int
	var wanted []*eval.Transcript
	for i, p := range batch {
		if w.order.Suite.Agent.Traces != nil && p.Shared == nil && !p.Collected {
			numbers, wanted = append(numbers, i), append(wanted, &batch[i].Transcript)
		}
	}
	if len(wanted) == 0 {
		return nil, nil
	}
	ready, err := w.harness.Collect(ctx, wanted)
	switch {
	case errors.Is(err, ErrLater) || ctx.Err() != nil:
		ready = make([]bool, len(wanted))
		w.paused.Store(true)
	case err != nil:
		return nil, w.abort(ctx, err.Error())
	}
	unready = map[int]bool{}
	for at, i := range numbers {
		batch[i].Collected, unready[batch[i].Number] = ready[at], !ready[at]
	}
	return unready, nil
}
