package runner

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/kit/jsonval"
)

// Rescore starts a child run that scores its parent's transcripts again, with no agent call. Of req's suite it takes
// all that bears on scoring, and the run's notes name the rest. Without a suite it keeps the parent's.
func (r *Runner) Rescore(ctx context.Context, t catalog.Target, id string, req eval.Request) (eval.Run, error) {
	return r.launch(ctx, t, append(jsonval.Encode(req), id...), func(d dataset.Dataset) (record, order, error) {
		rec, o, err := r.childOf(ctx, t, id)
		if err != nil {
			return rec, o, err
		}
		o.Rescore = true
		given, version := o.Suite, req.Version
		req, revision := req, 0 // this function is called again after a lost race
		if req.Saved != "" {
			if req.Suite != "" {
				return rec, o, fault.New(fault.Invalid, "give either a suite or the name of a saved one")
			}
			if req.Suite, revision, err = r.Saved(ctx, d, req.Saved); err != nil {
				return rec, o, err
			}
			req.Name = req.Saved
		}
		if req.Suite != "" {
			var ref dataset.Ref
			if given, ref, err = parseFor(d, req.Suite, cmp.Or(req.Name, o.Suite.Name), req.Files); err != nil {
				return rec, o, err
			}
			version = cmp.Or(version, ref.Version)
			rec.Run.SavedSuite, rec.Run.SavedName = revision, req.Saved
		}
		if req.Suite != "" || req.Baseline != "" {
			rec.Baseline = ""
		}
		if given, err = override(given, req); err != nil {
			return rec, o, err
		}
		// The parent's agent has its target resolved. One that cannot be admitted differs from it anyway.
		if admitted, err := r.Harnesses.Admit(d.Project, given); err == nil {
			given = admitted
		}
		o.ChangedEvaluators = changedEvaluators(o.Suite.Evaluators, given.Evaluators)
		o.Suite = withScoringOf(given, o.Suite)
		truth := groundTruth{Dataset: o.Suite.Dataset, Pin: rec.Pin, Version: rec.Run.Version, Digest: rec.Run.Digest}
		truth.Columns = withTruthOf(given.Columns, o.Suite.Columns)
		rec.Run.Rescoring = notApplied(given, o.Suite, truth.Columns)
		if version != "" {
			found, pin, err := r.Catalog.Resolve(ctx, t, version)
			switch {
			case fault.CodeOf(err) == fault.NotFound && req.Version == "":
				rec.Run.Rescoring = append(rec.Run.Rescoring, fmt.Sprintf("the rescore kept %s, as there is no %s@%s", truth.Dataset, d.Name, version))
			case err != nil:
				return rec, o, err
			default:
				truth.Dataset, truth.Pin, truth.Version, truth.Digest = found.Ref().String(), pin, found.Number, found.Digest
			}
		}
		if truth.Dataset != o.Suite.Dataset || truth.Digest != rec.Run.Digest || !same(truth.Columns, o.Suite.Columns) {
			o.Offered = &truth
		}
		return rec, o, o.Suite.Validate()
	})
}

func same[T any](a, b T) bool {
	return bytes.Equal(jsonval.Sorted(jsonval.Encode(a)), jsonval.Sorted(jsonval.Encode(b)))
}

// changedEvaluators names those that are defined anew. A suite that lists none has changed them all.
func changedEvaluators(old, given []eval.Evaluator) []string {
	var names []string
	if len(given) == 0 {
		given, old = old, nil
	}
	for _, e := range given {
		if !slices.ContainsFunc(old, func(was eval.Evaluator) bool { return same(was, e) }) {
			names = append(names, e.Name)
		}
	}
	return names
}

// withScoringOf returns the suite that held the conversations, with the settings of given that need no new ones.
func withScoringOf(given, held eval.Suite) eval.Suite {
	held = inFolder(held, given.Folder)
	held.Name, held.Evaluators, held.Gate = given.Name, given.Evaluators, given.Gate
	held.Judge, held.Prices, held.Budget = given.Judge, given.Prices, given.Budget
	held.Concurrency, held.Deadline = given.Concurrency, given.Deadline
	return held
}

// withTruthOf returns the columns of given, but for those that made the conversations.
func withTruthOf(given, held dataset.Roles) dataset.Roles {
	given.Input, given.Turns, given.ActualOutput = held.Input, held.Turns, held.ActualOutput
	return given
}

// notApplied has a note for each setting of given that the rescore does not take.
func notApplied(given, applied eval.Suite, columns dataset.Roles) []string {
	settings := differing("columns.", given.Columns, columns)
	given.Dataset, given.Columns, given.Folder = applied.Dataset, applied.Columns, applied.Folder
	var notes []string
	for _, setting := range append(differing("", given, applied), settings...) {
		notes = append(notes, fmt.Sprintf("the suite's %s setting differs from the run's and was not applied, as a rescore holds no new conversations", setting))
	}
	return notes
}

// differing names the members of two structs' JSON that are not the same.
func differing[T any](prefix string, a, b T) []string {
	left, _ := jsonval.Members(jsonval.Encode(a))
	right, _ := jsonval.Members(jsonval.Encode(b))
	var names []string
	for _, member := range slices.Concat(left, right) {
		if name := prefix + member.Name; !same(left.Get(member.Name), right.Get(member.Name)) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
