package runner

import (
	"context"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/store"
)

// Lasting passes on what a backup needs of a dataset's records in the table of runs: all but what expires or belongs
// to an unfinished run. It returns how many runs that covers, and which it leaves out.
func (r *Runner) Lasting(ctx context.Context, uid string, keep func(store.Record) error) (runs int, unfinished []string, _ error) {
	// Backwards, so that a run is met before its annotations, and before the runs that it needs: those had finished
	// when it began, whatever finishes during the scan.
	q := Ref{UID: uid}.query("")
	q.Descending = true
	kept := map[string]bool{}
	for stored, err := range r.Store.Raw(ctx, q) {
		if err != nil {
			return 0, nil, err
		}
		kind, rest, _ := strings.Cut(stored.Key.Sort, "#")
		id, _, _ := strings.Cut(rest, "#")
		if kind+"#" == runPrefix {
			rec, err := store.Decode[record](stored.Data)
			if err != nil {
				return 0, nil, err
			}
			if rec.running() {
				unfinished = append(unfinished, id)
				continue
			}
			kept[id] = true
		}
		if stored.Expiring || kind == "work" || (kind == "annotation" || kind == "labels") && !kept[id] {
			continue
		}
		if err := keep(stored); err != nil {
			return 0, nil, err
		}
	}
	return len(kept), unfinished, nil
}

// Rehome returns a restored record's data for the project that it is now in. Only a run's changes.
func Rehome(t catalog.Target, key store.Key, data []byte) ([]byte, error) {
	if key.Table != store.Runs || !strings.HasPrefix(key.Sort, runPrefix) {
		return data, nil
	}
	rec, err := store.Decode[record](data)
	name, _ := eval.DatasetOf(rec.Run.ID)
	if err != nil || name != t.Name || rec.ref().key() != key || rec.running() {
		return nil, fault.New(fault.Invalid, "the backup is damaged: %.100q is not a finished run of dataset %q", key.Sort, t.Name)
	}
	rec.Run.Project = t.Project
	return store.Put(key, "", rec).Data, nil
}
