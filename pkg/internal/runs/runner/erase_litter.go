package runner

import (
	"context"
	"strings"

	"evalgate/pkg/internal/store"
)

// Folder is where the objects of a dataset's runs are stored.
func Folder(uid string) string { return "runs/" + uid + "/" }

// Litter tells which of the runs' objects may hold erased text without being in use.
type Litter struct {
	runner *Runner
	uid    string
	// family has each run's first run, and littered the first runs of the families that an erasure rewrote.
	family   map[string]string
	littered map[string]bool
	runs     []store.Doc[record]
}

// Litter looks at a dataset's runs, none of which may be unfinished.
func (r *Runner) Litter(ctx context.Context, uid string) (*Litter, error) {
	l := &Litter{runner: r, uid: uid, family: map[string]string{}, littered: map[string]bool{}}
	return l, r.eachRun(ctx, uid, func(doc store.Doc[record]) error {
		rec, id := doc.Value, doc.Value.Run.ID
		if rec.running() {
			return stillRunning(id)
		}
		if l.family[id] = l.family[rec.Run.Parent]; l.family[id] == "" {
			l.family[id] = id
		}
		if rec.Littered {
			l.littered[l.family[id]], l.runs = true, append(l.runs, doc)
		}
		return nil
	})
}

// Covers reports whether a key is in the folder of a run that is gone, or whose family an erasure rewrote.
func (l *Litter) Covers(key string) bool {
	name, ours := strings.CutPrefix(key, Folder(l.uid))
	id, _, _ := strings.Cut(name, "/")
	first, exists := l.family[id]
	return ours && (!exists || l.littered[first])
}

// DropRecords removes what finished runs have left of their work, and the annotations of runs that are gone.
func (l *Litter) DropRecords(ctx context.Context) error {
	s := l.runner.Store
	for _, prefix := range []string{"work#", "annotation#"} {
		for record, err := range s.Raw(ctx, Ref{UID: l.uid}.query(prefix)) {
			id, _, _ := strings.Cut(strings.TrimPrefix(record.Key.Sort, prefix), "#")
			if _, exists := l.family[id]; err == nil && exists == (prefix == "work#") {
				err = s.Commit(ctx, store.Write{Key: record.Key, Expect: store.AnyTag, Delete: true})
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Cleared notes that the objects have been deleted, so that the next erasure need not read these runs again.
func (l *Litter) Cleared(ctx context.Context) error {
	for _, doc := range l.runs {
		doc.Value.Littered = false
		if err := l.runner.Store.Commit(ctx, doc.Put()); err != nil {
			return err
		}
	}
	return nil
}
