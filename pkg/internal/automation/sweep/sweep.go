// Package sweep reclaims storage that nothing refers to any more.
package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/runs/runner"
	"evalgate/pkg/internal/store"
)

// Grace is how far apart two passes must both find a blob unreferenced. Writes, jobs and page tokens end sooner.
const Grace = 24 * time.Hour

// Sweeper sweeps every project.
type Sweeper struct {
	Store   store.Store
	Catalog *catalog.Catalog
	Runner  *runner.Runner
	// KeepRuns is how long finished runs are kept; 0 is for ever.
	KeepRuns time.Duration
	Now      func() time.Time
}

// Report is what one pass did.
type Report struct {
	Deleted      int   `json:"deleted"`
	DeletedBytes int64 `json:"deleted_bytes"`
	// Pending counts the unreferenced blobs that a later pass will delete.
	Pending     int `json:"pending"`
	ExpiredRuns int `json:"expired_runs"`
	// Damaged has the datasets that were left alone, because what they refer to could not be read.
	Damaged []Damage `json:"damaged,omitempty"`
}

// Damage is what kept one dataset from being swept.
type Damage struct {
	// Dataset is "project/name".
	Dataset string `json:"dataset"`
	Error   string `json:"error"`
}

// suspects has the time at which each blob was first found unreferenced.
type suspects map[string]time.Time

var suspectsKey = store.Key{Table: store.Drafts, Partition: "sweep", Sort: "suspects"}

// references is everything that is in use.
type references struct {
	keys map[string]bool
	// runs has an entry for every dataset that exists.
	runs map[string]runner.Retained
	// spared has the UIDs of the damaged datasets. It has "" if one's UID is unknown, which spares all that are.
	spared   map[string]bool
	damaged  []Damage
	failures []error
}

func (r references) has(key string) bool {
	kind, rest, _ := strings.Cut(key, "/")
	uid, name, _ := strings.Cut(rest, "/")
	runs, exists := r.runs[uid]
	if kind != "tmp" && kind != "sweep" && (r.spared[uid] || !exists && r.spared[""]) {
		return true
	}
	switch kind {
	case "media", "staged":
		return exists
	case "runs":
		return runs.Owns(name)
	}
	return r.keys[key]
}

// Sweep makes one pass. It deletes nothing of a dataset whose references it cannot read. It goes on with the others,
// and then returns an error as well as its report.
func (s *Sweeper) Sweep(ctx context.Context) (Report, error) {
	now := s.Now()
	previous, err := store.GetOrZero[store.Object](ctx, s.Store, suspectsKey)
	if err != nil {
		return Report{}, err
	}
	var before suspects
	if previous.Tag != "" {
		before, err = store.GetObject[suspects](ctx, s.Store, previous.Value)
		// Without its own list the sweep only starts counting days again.
		if damage, ok := errors.AsType[*fault.Error](err); err != nil && (!ok || damage.Code != fault.Internal) {
			return Report{}, err
		}
	}
	used, err := s.references(ctx, now)
	if err != nil {
		return Report{}, err
	}
	used.keys[previous.Value.Key] = true

	report := Report{Damaged: used.damaged}
	var condemned []string
	after := suspects{}
	for _, folder := range []string{"data/", "media/", "staged/", "runs/", "tmp/", "sweep/"} {
		for blob, err := range s.Store.Blobs.List(ctx, folder) {
			since, suspected := before[blob.Key]
			switch {
			case err != nil:
				return Report{}, err
			case used.has(blob.Key):
			case !suspected:
				after[blob.Key] = now
			case now.Sub(since) < Grace:
				after[blob.Key] = since
			default:
				condemned, report.DeletedBytes = append(condemned, blob.Key), report.DeletedBytes+blob.Size
			}
		}
	}
	report.Deleted, report.Pending = len(condemned), len(after)
	for runs := range maps.Values(used.runs) {
		report.ExpiredRuns += runs.Expired
	}
	// Deleting comes first, as on a full disk it makes room for the list.
	if err := s.Store.Blobs.Delete(ctx, condemned...); err != nil {
		return Report{}, err
	}
	if err := s.replaceSuspects(ctx, previous, after); err != nil {
		return Report{}, err
	}
	if err := s.clearGraves(ctx, now); err != nil {
		return Report{}, err
	}
	return report, errors.Join(used.failures...)
}

func (s *Sweeper) replaceSuspects(ctx context.Context, doc store.Doc[store.Object], list suspects) (err error) {
	former := doc.Value.Key
	if doc.Value, err = store.PutObject(ctx, s.Store, "sweep/", list); err != nil {
		return err
	}
	if err := s.Store.Commit(ctx, doc.Put()); err != nil || former == "" {
		return err
	}
	return s.Store.Blobs.Delete(ctx, former)
}

func (s *Sweeper) references(ctx context.Context, now time.Time) (references, error) {
	used := references{keys: map[string]bool{}, runs: map[string]runner.Retained{}, spared: map[string]bool{}}
	datasets, err := s.Catalog.Holdings(ctx)
	if err != nil {
		return used, err
	}
	var cutoff time.Time
	if s.KeepRuns > 0 {
		cutoff = now.Add(-s.KeepRuns)
	}
	for _, d := range datasets {
		if err := s.mark(ctx, d, cutoff, used); err != nil {
			used.spared[d.UID], used.damaged = true, append(used.damaged, Damage{d.Path, err.Error()})
			used.failures = append(used.failures, fmt.Errorf("dataset %s was left alone: %w", d.Path, err))
		}
	}
	return used, ctx.Err()
}

// mark adds what one dataset uses. Its runs expire only once its draft and versions have been read.
func (s *Sweeper) mark(ctx context.Context, d catalog.Holding, cutoff time.Time, used references) error {
	markAll := func(pins []catalog.Pin) (err error) {
		for i := 0; err == nil && i < len(pins); i++ {
			err = s.Catalog.Mark(ctx, pins[i], used.keys)
		}
		return err
	}
	if err := cmp.Or(d.Err, markAll(d.Pins)); err != nil {
		return err
	}
	runs, err := s.Runner.Retain(ctx, d.UID, cutoff)
	if used.runs[d.UID] = runs; err != nil {
		return err
	}
	return markAll(slices.Collect(maps.Values(runs.Pins)))
}

// clearGraves removes the records of datasets that were deleted more than Grace ago.
func (s *Sweeper) clearGraves(ctx context.Context, now time.Time) error {
	for grave, err := range s.Catalog.Graves(ctx) {
		if err != nil {
			return err
		}
		if now.Sub(grave.Value.DeletedAt) < Grace {
			continue
		}
		for _, table := range store.Tables {
			if err := s.Store.DeletePartition(ctx, table, grave.Value.UID, ""); err != nil {
				return err
			}
		}
		if err := s.Store.Commit(ctx, grave.Delete()); err != nil {
			return err
		}
	}
	return nil
}
