package runner

import (
	"context"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
)

// Retry starts a child run that keeps its parent's passes and failures, and repeats only the errors.
func (r *Runner) Retry(ctx context.Context, t catalog.Target, id string) (eval.Run, error) {
	return r.launch(ctx, t, []byte("retry "+id), func(dataset.Dataset) (record, order, error) { return r.childOf(ctx, t, id) })
}

func (r *Runner) childOf(ctx context.Context, t catalog.Target, id string) (record, order, error) {
	parent, err := r.find(ctx, t, id)
	switch {
	case err != nil:
		return record{}, order{}, err
	case parent.running():
		return record{}, order{}, stillRunning(id)
	case parent.Run.Monitor != nil:
		return record{}, order{}, onlyMasked(id)
	case parent.Plan == nil:
		return record{}, order{}, fault.New(fault.Conflict, "run %s ended before its first attempt", id).
			Advise("start a new run with %s", fault.Action("eval"))
	}
	o, err := r.order(ctx, parent)
	if err != nil {
		return record{}, order{}, err
	}
	if _, err := r.load(ctx, Ref{parent.Pin.UID, parent.Baseline}); fault.CodeOf(err) == fault.NotFound {
		parent.Baseline = "" // it has expired, so the gate's baseline is looked up afresh
	}
	annotations, err := r.annotations(ctx, parent.ref())
	child := record{Pin: parent.Pin, Baseline: parent.Baseline, Run: eval.Run{
		Parent: id, Version: parent.Run.Version, Digest: parent.Run.Digest,
		SavedSuite: parent.Run.SavedSuite, SavedName: parent.Run.SavedName,
	}}
	if err == nil {
		err = r.omitErased(ctx, parent, &child)
	}
	return child, order{Suite: o.Suite, Annotations: annotations}, err
}

func stillRunning(id string) error {
	return fault.New(fault.Conflict, "run %s has not finished", id).
		Advise("use %s or %s first", fault.Action("run resume", id), fault.Action("run cancel", id))
}
