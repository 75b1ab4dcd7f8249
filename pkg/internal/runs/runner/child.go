package runner

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/kit/jsonval"
)

// Retry starts a child run that keeps its parent's passes and failures, and repeats only the errors.
func (r *Runner) Retry(ctx context.Context, t catalog.Target, id string) (eval.Run, error) {
	return r.launch(ctx, t, []byte("retry "+id), func(dataset.Dataset) (record, order, error) { return r.childOf(ctx, t, id) })
}

// Rescore starts a child run that scores its parent's transcripts again, with no agent call. It takes the name,
// evaluators, judge, prices, budget and gate of req's suite, or without one keeps the parent's.
func (r *Runner) Rescore(ctx context.Context, t catalog.Target, id string, req eval.Request) (eval.Run, error) {
	return r.launch(ctx, t, append(jsonval.Encode(req), id...), func(d dataset.Dataset) (record, order, error) {
		rec, o, err := r.childOf(ctx, t, id)
		o.Rescore = true
		if err != nil {
			return rec, o, err
		}
		if old := &o.Suite; req.Suite != "" {
			suite, _, err := parseFor(d, req.Suite, cmp.Or(req.Name, old.Name))
			if err != nil {
				return rec, o, err
			}
			for _, e := range suite.Evaluators {
				if !slices.ContainsFunc(old.Evaluators, func(was eval.Evaluator) bool { return bytes.Equal(jsonval.Encode(was), jsonval.Encode(e)) }) {
					o.ChangedEvaluators = append(o.ChangedEvaluators, e.Name)
				}
			}
			if len(suite.Evaluators) == 0 {
				for _, e := range old.Evaluators {
					o.ChangedEvaluators = append(o.ChangedEvaluators, e.Name)
				}
			}
			old.Name, old.Evaluators, old.Judge, old.Prices, old.Budget, old.Gate = suite.Name, suite.Evaluators, suite.Judge, suite.Prices, suite.Budget, suite.Gate
			rec.Baseline, rec.Run.SavedSuite = "", 0
		}
		if req.Baseline != "" {
			rec.Baseline = ""
		}
		o.Suite, err = override(o.Suite, eval.Request{Baseline: req.Baseline})
		return rec, o, err
	})
}

func (r *Runner) childOf(ctx context.Context, t catalog.Target, id string) (record, order, error) {
	parent, err := r.find(ctx, t, id)
	switch {
	case err != nil:
		return record{}, order{}, err
	case parent.running():
		return record{}, order{}, stillRunning(id)
	case parent.Plan == nil:
		return record{}, order{}, fault.New(fault.Conflict, "run %s ended before its first attempt; start a new run with `evalgate eval`", id)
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
		Parent: id, Version: parent.Run.Version, Digest: parent.Run.Digest, SavedSuite: parent.Run.SavedSuite,
	}}
	return child, order{Suite: o.Suite, Annotations: annotations}, err
}

func stillRunning(id string) error {
	return fault.New(fault.Conflict, "run %s has not finished; use `evalgate run resume %[1]s` or `evalgate run cancel %[1]s` first", id)
}
