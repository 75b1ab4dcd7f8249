package runner

import (
	"context"
	"errors"
	"strings"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/store"
)

// Retained is what a dataset's runs still need.
type Retained struct {
	// Pins has the snapshot of each run that stays, by run id.
	Pins    map[string]catalog.Pin
	Expired int
}

// Retain removes the records of a dataset's runs that finished before cutoff, unless that is zero. It spares the
// approved baselines, and any run that a remaining one shares transcripts with or was compared with.
func (r *Runner) Retain(ctx context.Context, uid string, cutoff time.Time) (Retained, error) {
	kept, approved := Retained{Pins: map[string]catalog.Pin{}}, map[string]bool{}
	for doc, err := range store.Scan[eval.Approval](ctx, r.Store, Ref{UID: uid}.query(approvalPrefix)) {
		if err != nil {
			return kept, err
		}
		approved[doc.Value.Run] = true
	}
	// Newest first, so that a run is met before those it needs.
	q := Ref{UID: uid}.query(runPrefix)
	q.Descending = true
	needed, running := map[string]bool{}, map[string]bool{}
	for doc, err := range store.Scan[record](ctx, r.Store, q) {
		if err != nil {
			return kept, err
		}
		rec, id := doc.Value, doc.Value.Run.ID
		current := rec.running() || !rec.Run.FinishedAt.Before(cutoff)
		if current || approved[id] || needed[id] {
			kept.Pins[id], running[id], needed[rec.Run.Parent] = rec.Pin, rec.running(), true
			// Only for current runs, or each baseline would keep the one before it for ever.
			needed[rec.Baseline] = needed[rec.Baseline] || current
			continue
		}
		kept.Expired++
		labels := store.Write{Key: rec.ref().labelsKey(), Expect: store.AnyTag, Delete: true}
		if err := errors.Join(r.Store.DeletePartition(ctx, store.Runs, uid, rec.ref().annotationPrefix()), r.Store.Commit(ctx, doc.Delete(), labels)); err != nil {
			return kept, err
		}
	}
	for id, active := range running {
		if active {
			continue
		}
		if err := r.Store.DeletePartition(ctx, store.Runs, uid, Ref{uid, id}.work("")); err != nil {
			return kept, err
		}
	}
	return kept, nil
}

// Owns reports whether one of the retained runs has the blob whose key, after "runs/UID/", is name.
func (kept Retained) Owns(name string) bool {
	id, _, _ := strings.Cut(name, "/")
	_, ok := kept.Pins[id]
	return ok
}
