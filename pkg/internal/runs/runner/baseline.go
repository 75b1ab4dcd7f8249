package runner

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/store"
)

const approvalPrefix = "baseline#"

func approvalKey(uid, suite string) store.Key {
	return runsKey(uid, approvalPrefix+store.Sum([]byte(suite))[:32])
}

// resolveBaseline returns the id of the run that the suite's gate names, or "" if there is none yet.
func (r *Runner) resolveBaseline(ctx context.Context, d dataset.Dataset, suite eval.Suite) (string, error) {
	id := suite.Gate.Baseline
	if id == "" {
		return "", refuseComparing(*suite.Gate)
	}
	if eval.IsPath(id) { // a file that is yet to be written
		return "", nil
	}
	if id == eval.Approved {
		approval, err := store.GetOrZero[eval.Approval](ctx, r.Store, approvalKey(d.UID, suite.Name))
		return approval.Value.Run, err
	}
	if name, err := eval.DatasetOf(id); err != nil {
		return "", err
	} else if name != d.Name {
		return "", fault.New(fault.Invalid, "baseline %s is a run of dataset %q; pick a run of %q", id, name, d.Name)
	}
	doc, err := r.load(ctx, Ref{d.UID, id})
	if err != nil {
		return "", err
	}
	whole, err := r.completion(ctx, doc.Value)
	return whole.Run.ID, cmp.Or(err, checkBaseline(whole.Run))
}

// refuseComparing refuses the rules that need a baseline. A suite may have them without one, since a request can add it.
func refuseComparing(gate eval.Gate) error {
	var rules []string
	if gate.MaxDrop != nil {
		rules = append(rules, "gate.max_drop")
	}
	for _, name := range slices.Sorted(maps.Keys(gate.Evaluators)) {
		if gate.Evaluators[name].Baseline {
			rules = append(rules, "gate.evaluators."+name+".baseline")
		}
	}
	if rules == nil {
		return nil
	}
	return fault.New(fault.Invalid, "%s has no baseline to compare with", rules[0]).
		Advise("add baseline: approved to the gate, or give %s", fault.Parameter("baseline"))
}

func checkBaseline(run eval.Run) error {
	if run.Status != eval.Completed {
		return fault.New(fault.Conflict, "baseline %s is %s; pick a completed run", run.ID, run.Status)
	}
	if run.NotRun > 0 {
		return fault.New(fault.Conflict, "baseline %s stopped early", run.ID).Advise("run the rest with %s first", fault.Action("run resume", run.ID))
	}
	return nil
}

func (r *Runner) baselineSide(ctx context.Context, rec record) (*verdict.Side, error) {
	if rec.Baseline == "" {
		return nil, nil
	}
	return r.side(ctx, Ref{rec.Pin.UID, rec.Baseline})
}

func (r *Runner) side(ctx context.Context, ref Ref) (*verdict.Side, error) {
	doc, err := r.load(ctx, ref)
	if err != nil {
		return nil, err
	}
	scenarios, err := r.scenarios(ctx, doc.Value)
	if err != nil {
		return nil, err
	}
	rd, err := r.reader(ctx, doc.Value)
	if err == nil {
		scenarios, err = r.backfill(ctx, rd, 0, scenarios)
	}
	return &verdict.Side{Run: doc.Value.Run, Scenarios: scenarios}, err
}

// compareWithOld tells an approval which baseline it replaces, and how it is worse than that.
func (r *Runner) compareWithOld(ctx context.Context, uid string, approval *eval.Approval) error {
	old, err := store.GetOrZero[eval.Approval](ctx, r.Store, approvalKey(uid, approval.Suite))
	if err != nil || old.Value.Run == "" {
		return err
	}
	if old.Value.Run == approval.Run { // a repeat says what the first did
		approval.Replaces, approval.Warning = old.Value.Replaces, old.Value.Warning
		return nil
	}
	approval.Replaces = old.Value.Run
	after, err := r.side(ctx, Ref{uid, approval.Run})
	if err != nil {
		return err
	}
	before, err := r.side(ctx, Ref{uid, approval.Replaces})
	if lasting, ok := errors.AsType[*fault.Error](err); ok && lasting.Code != fault.Unavailable {
		// Approving another run is the way out of a damaged baseline.
		approval.Warning = "the old baseline cannot be read, so the new one may be worse: " + lasting.Message
		return nil
	} else if err != nil {
		return err
	}
	approval.Warning = verdict.Worse(*before, *after)
	return nil
}

// Approve makes a complete, unfiltered run of a published version the baseline of its suite name.
func (r *Runner) Approve(ctx context.Context, t catalog.Target, id string) (eval.Approval, error) {
	rec, err := r.find(ctx, t, id)
	if err == nil {
		rec, err = r.completion(ctx, rec)
	}
	if err != nil {
		return eval.Approval{}, err
	}
	id = rec.Run.ID
	if err := verdict.CheckApprovable(rec.Run); err != nil {
		return eval.Approval{}, err
	}
	approval := eval.Approval{Run: id, Suite: rec.Run.Suite, Author: string(access.From(ctx)), CreatedAt: r.Now().UTC()}
	if err := r.compareWithOld(ctx, rec.Pin.UID, &approval); err != nil {
		return eval.Approval{}, err
	}
	return approval, r.Catalog.Record(ctx, t, "approve", id, func(dataset.Dataset) ([]store.Write, error) {
		_, err := r.load(ctx, rec.ref()) // it may have been deleted since
		return []store.Write{store.Put(approvalKey(rec.Pin.UID, approval.Suite), store.AnyTag, approval)}, err
	})
}

// Baselines returns the approved run of each of a dataset's suite names.
func (r *Runner) Baselines(ctx context.Context, t catalog.Target, p store.Paging) (dataset.Page[eval.Approval], error) {
	d, err := r.Catalog.Find(ctx, t)
	if err != nil {
		return dataset.Page[eval.Approval]{}, err
	}
	return store.List(ctx, r.Store, Ref{UID: d.UID}.query(approvalPrefix), p, func(a eval.Approval) (eval.Approval, bool) { return a, true })
}

// AdoptBaseline stores another deployment's finished run, without its attempts, so that runs here can be compared with it.
func (r *Runner) AdoptBaseline(ctx context.Context, t catalog.Target, side verdict.Side) error {
	if err := checkBaseline(side.Run); err != nil {
		return err
	}
	_, pin, err := r.Catalog.Resolve(ctx, t, dataset.Draft)
	if err != nil {
		return err
	}
	rec := record{Run: side.Run, Pin: pin}
	rec.Run.Attempts = 0
	if rec.Parts, err = r.putParts(ctx, rec.ref(), split(side.Scenarios, side.Run.Trials)); err != nil {
		return err
	}
	return r.Store.Commit(ctx, store.Put(rec.ref().key(), store.AnyTag, rec))
}
