package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/store"
)

// CheckDeletable returns a run, or refuses if it is unfinished, a baseline, or needed by other runs.
func (r *Runner) CheckDeletable(ctx context.Context, t catalog.Target, id string) (eval.Run, error) {
	rec, err := r.find(ctx, t, id)
	if err == nil {
		err = r.checkUnneeded(ctx, rec)
	}
	return rec.Run, err
}

func (r *Runner) checkUnneeded(ctx context.Context, rec record) error {
	id := rec.Run.ID
	if rec.running() {
		return stillRunning(id)
	}
	for doc, err := range store.Scan[eval.Approval](ctx, r.Store, rec.ref().query(approvalPrefix)) {
		if err != nil {
			return err
		}
		if doc.Value.Run == id {
			return fault.New(fault.Conflict, "run %s is the baseline of suite %q, so it was not deleted", id, doc.Value.Suite).
				Advise("make another run the baseline with %s", fault.Action("run approve"))
		}
	}
	var needs []fault.Problem
	err := r.eachRun(ctx, rec.Pin.UID, func(doc store.Doc[record]) error {
		switch other := doc.Value; id {
		case other.Run.Parent:
			needs = append(needs, fault.Problem{Message: fmt.Sprintf("run %s retries or rescores it, and shares its transcripts", other.Run.ID)})
		case other.Baseline:
			needs = append(needs, fault.Problem{Message: fmt.Sprintf("run %s has it as its baseline", other.Run.ID)})
		}
		return nil
	})
	if err == nil && needs != nil {
		err = fault.New(fault.Conflict, "run %s was not deleted, as other runs need it (%d); delete those first:", id, len(needs)).With(needs...)
	}
	return err
}

// Delete removes a run that CheckDeletable lets go, with its transcripts, annotations and labels.
// Once its record is gone, the sweep removes whatever an interruption leaves.
func (r *Runner) Delete(ctx context.Context, t catalog.Target, id string) (eval.Run, error) {
	rec, err := r.find(ctx, t, id)
	if err != nil {
		return eval.Run{}, err
	}
	ref := rec.ref()
	var replaced []string
	err = r.Catalog.Record(ctx, t, "delete run", id, func(dataset.Dataset) (writes []store.Write, err error) {
		if err := r.checkUnneeded(ctx, rec); err != nil {
			return nil, err
		}
		writes, replaced, err = r.dropLabels(ctx, rec)
		return append(writes, store.Write{Key: ref.key(), Expect: store.AnyTag, Delete: true}), err
	})
	for _, prefix := range []string{ref.annotationPrefix(), ref.work("")} {
		if err == nil {
			err = r.Store.DeletePartition(ctx, store.Runs, ref.UID, prefix)
		}
	}
	if err == nil {
		_, err = r.Store.DeleteFolder(ctx, ref.folder())
	}
	if err == nil {
		err = r.Store.Blobs.Delete(ctx, replaced...)
	}
	return rec.Run, err
}

// dropLabels returns the write that removes the labels of the conversations which a run held, and the key that it frees.
func (r *Runner) dropLabels(ctx context.Context, rec record) (_ []store.Write, replaced []string, _ error) {
	first, err := r.firstRun(ctx, rec)
	if err != nil || first == rec.ref() {
		return []store.Write{{Key: rec.ref().labelsKey(), Expect: store.AnyTag, Delete: true}}, nil, err
	}
	doc, set, err := r.labelSet(ctx, first)
	held := func(l storedLabel) bool { return strings.HasPrefix(l.Transcripts, rec.ref().folder()) }
	if err != nil || !slices.ContainsFunc(set.Labels, held) {
		return nil, nil, err
	}
	set.Labels, replaced = slices.DeleteFunc(set.Labels, held), []string{doc.Value.Key}
	doc.Value, err = store.PutObject(ctx, r.Store, first.folder(), set)
	return []store.Write{doc.Put()}, replaced, err
}
