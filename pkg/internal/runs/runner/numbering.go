package runner

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"evalgate/pkg/fault"
)

// A child run that starts after an erasure leaves the erased scenarios out, and so numbers its attempts differently.
// What a family of runs shares, its transcripts and its labels, goes by the numbers of its first run.

// maxOmitted keeps a record within the store's limit.
const maxOmitted = 20_000

// familyNumber returns the first run's number for one of this run's attempts.
func (r record) familyNumber(number int) int {
	if r.Omitted == nil {
		return number
	}
	index := number / r.Run.Trials
	before := sort.Search(len(r.Omitted), func(i int) bool { return r.Omitted[i]-i > index })
	return number + before*r.Run.Trials
}

// ownNumber is the inverse of familyNumber. has is false for an attempt that this run leaves out.
func (r record) ownNumber(family int) (number int, has bool) {
	before, omitted := slices.BinarySearch(r.Omitted, family/max(r.Run.Trials, 1))
	return family - before*r.Run.Trials, !omitted
}

// omitErased has a child run leave out what its parent did, and what has been erased from that.
func (r *Runner) omitErased(ctx context.Context, parent record, child *record) error {
	child.Omitted, child.Run.Digest = slices.Clone(parent.Omitted), cmp.Or(parent.PinDigest, child.Run.Digest)
	if parent.Run.Erased == 0 {
		return nil
	}
	if parent.Run.Erased == parent.Run.Scenarios || parent.Run.Erased+len(parent.Omitted) > maxOmitted {
		return fault.New(fault.Conflict, "%d of the %d scenarios of run %s have been erased", parent.Run.Erased, parent.Run.Scenarios, parent.Run.ID).
			Advise("start a new run with %s", fault.Action("eval"))
	}
	scenarios, err := r.scenarios(ctx, parent)
	for i, s := range scenarios {
		if s.Erased {
			child.Omitted = append(child.Omitted, parent.familyNumber(i*parent.Run.Trials)/parent.Run.Trials)
		}
	}
	slices.Sort(child.Omitted)
	return err
}

// parentNumber returns the parent's number for one of a child run's attempts.
func (w *worker) parentNumber(number int) int {
	own, _ := w.parent.rec.ownNumber(w.rec.familyNumber(number))
	return own
}
