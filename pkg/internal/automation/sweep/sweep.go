// Package sweep reclaims storage that nothing refers to any more.
package sweep

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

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
}

// suspects has the time at which each blob was first found unreferenced.
type suspects map[string]time.Time

var suspectsKey = store.Key{Table: store.Drafts, Partition: "sweep", Sort: "suspects"}

// references is everything that is in use.
type references struct {
	keys map[string]bool
	// runs has an entry for every dataset that exists.
	runs map[string]runner.Retained
}

func (r references) has(key string) bool {
	kind, rest, _ := strings.Cut(key, "/")
	uid, name, _ := strings.Cut(rest, "/")
	runs, exists := r.runs[uid]
	switch kind {
	case "media", "staged":
		return exists
	case "runs":
		return runs.Owns(name)
	}
	return r.keys[key]
}

// Sweep makes one pass. If it cannot read every reference, it deletes no blob.
func (s *Sweeper) Sweep(ctx context.Context) (Report, error) {
	now := s.Now()
	previous, err := store.GetOrZero[store.Object](ctx, s.Store, suspectsKey)
	if err != nil {
		return Report{}, err
	}
	var before suspects
	if previous.Tag != "" {
		if before, err = store.GetObject[suspects](ctx, s.Store, previous.Value); err != nil {
			return Report{}, err
		}
	}
	used, err := s.references(ctx, now)
	if err != nil {
		return Report{}, err
	}
	used.keys[previous.Value.Key] = true

	var report Report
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
	if previous.Tag != "" {
		condemned = append(condemned, previous.Value.Key)
	}
	if previous.Value, err = store.PutObject(ctx, s.Store, "sweep/", after); err != nil {
		return Report{}, err
	}
	if err := s.Store.Commit(ctx, previous.Put()); err != nil {
		return Report{}, err
	}
	if err := s.Store.Blobs.Delete(ctx, condemned...); err != nil {
		return Report{}, err
	}
	return report, s.clearGraves(ctx, now)
}

func (s *Sweeper) references(ctx context.Context, now time.Time) (references, error) {
	used := references{map[string]bool{}, map[string]runner.Retained{}}
	datasets, err := s.Catalog.Pins(ctx)
	if err != nil {
		return used, err
	}
	var cutoff time.Time
	if s.KeepRuns > 0 {
		cutoff = now.Add(-s.KeepRuns)
	}
	for uid, pins := range datasets {
		if used.runs[uid], err = s.Runner.Retain(ctx, uid, cutoff); err != nil {
			return used, err
		}
		for _, pin := range slices.AppendSeq(pins, maps.Values(used.runs[uid].Pins)) {
			if err := s.Catalog.Mark(ctx, pin, used.keys); err != nil {
				return used, err
			}
		}
	}
	return used, nil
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
