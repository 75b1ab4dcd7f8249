package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/store"
)

// Finish sums up the stored results and decides the verdict. An attempt with no result is an error.
// On a run that has finished, it changes nothing.
func (r *Runner) Finish(ctx context.Context, ref Ref) (eval.Run, error) {
	for {
		doc, err := r.load(ctx, ref)
		if err != nil || !doc.Value.running() {
			return doc.Value.Run, err
		}
		err = r.conclude(ctx, &doc.Value)
		if lasting, ok := errors.AsType[*fault.Error](err); ok && lasting.Code != fault.Unavailable {
			r.giveUp(&doc.Value, lasting)
		} else if err != nil {
			return eval.Run{}, err
		}
		run := doc.Value.Run
		writes := []store.Write{doc.Put(), {Key: ref.activeKey(), Expect: store.AnyTag, Delete: true}}
		if err := r.announce(ctx, ref, run, writes); errors.Is(err, store.ErrConflict) {
			continue
		} else if err != nil {
			return eval.Run{}, err
		}
		return run, nil
	}
}

// announce commits a run's end with its event, sends that, and clears its work records away.
func (r *Runner) announce(ctx context.Context, ref Ref, run eval.Run, writes []store.Write) error {
	if r.Events != nil {
		writes = append(writes, r.Events.RunFinished(run))
	}
	if err := r.Store.Commit(ctx, writes...); err != nil {
		return err
	}
	if r.Events != nil {
		r.Events.Deliver(ctx, writes[len(writes)-1])
	}
	if err := r.Store.DeletePartition(ctx, store.Runs, ref.UID, ref.work("")); err != nil && ctx.Err() == nil {
		slog.WarnContext(ctx, "left a finished run's work records for the sweep", "run", ref.Run, "error", err)
	}
	return nil
}

// giveUp ends a run whose results or baseline are missing or damaged, which no later try would mend.
func (r *Runner) giveUp(rec *record, why error) {
	run := &rec.Run
	run.Status, run.FinishedAt, run.Reasons = eval.Stopped, r.Now().UTC(), []string{"the run could not be summed up: " + why.Error()}
	run.Scenarios, run.Attempts, rec.Plan, rec.Parts = 0, 0, nil, nil
}

func (r *Runner) conclude(ctx context.Context, rec *record) error {
	o, err := r.order(ctx, *rec)
	if err != nil {
		return err
	}
	var baseline *verdict.Side
	var aside errgroup.Group
	aside.Go(func() (err error) {
		baseline, err = r.baselineSide(ctx, *rec)
		return err
	})
	scenarios, err := r.scenarios(ctx, *rec)
	if err = cmp.Or(err, aside.Wait()); err != nil {
		return err
	}
	x, err := r.index(ctx, *rec)
	if err != nil {
		return err
	}
	tally := verdict.NewTally(o.Suite, scenarios)
	err = r.eachResult(ctx, x.segments, func(a eval.Attempt) {
		if a.Reason != noResult {
			tally.Add(a)
		}
	})
	if err != nil {
		return err
	}
	settled, err := r.settledRules(ctx, *rec, o, x)
	if err != nil {
		return err
	}
	stoppedEarly := settled != nil && tally.Unfinished() > 0
	if rec.Halt == nil && !stoppedEarly && (rec.Plan == nil || slices.Contains(x.outcomes, missing)) {
		rec.Halt = &halt{eval.Stopped, "the run ended before all of its attempts had"}
	}
	run := &rec.Run
	if rec.Halt == nil && !stoppedEarly && tally.Unfinished() > 0 {
		rec.Halt = &halt{eval.Stopped, fmt.Sprintf("%d attempts never ran to their end in %s, so there is nothing of them to score; "+
			"`evalgate run retry %s` runs them", tally.Unfinished(), run.Parent, run.ID)}
	}
	run.Status, run.FinishedAt = eval.Completed, r.Now().UTC()
	if rec.Halt != nil {
		run.Status = rec.Halt.Status
	}
	if stoppedEarly {
		run.Summary, scenarios = tally.FinishEarly(*run, baseline, settled)
	} else {
		run.Summary, scenarios = tally.Finish(*run, baseline)
	}
	if rec.Halt != nil {
		run.Verdict, run.Reasons = eval.Error, []string{rec.Halt.Reason}
	}
	if rec.Plan == nil {
		run.Rules, run.Comparison = nil, nil
	}
	parts := split(scenarios, run.Trials)
	for i := range parts {
		x.locate(&parts[i], i, run.Trials)
	}
	rec.Parts, err = r.putParts(ctx, rec.ref(), parts)
	return err
}

// eachResult reads segments several at a time, and passes on their attempts in a fixed order.
func (r *Runner) eachResult(ctx context.Context, segments []store.Object, add func(eval.Attempt)) error {
	for batch := range slices.Chunk(segments, 32) {
		results := make([][]result, len(batch))
		var group errgroup.Group
		for i, object := range batch {
			group.Go(func() (err error) {
				results[i], err = store.GetObject[[]result](ctx, r.Store, object)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for _, some := range results {
			for _, one := range some {
				add(one.Attempt)
			}
		}
	}
	return nil
}

// startGrace is how long a new run may be unknown to its driver.
const startGrace = 2 * time.Minute

// Reconcile ends every unfinished run that nothing is driving any more.
func (r *Runner) Reconcile(ctx context.Context) error {
	var failures []error
	for doc, err := range store.Scan[Ref](ctx, r.Store, store.Query{Table: store.Runs, Partition: activePartition}) {
		if err == nil {
			err = r.reconcile(ctx, doc)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (r *Runner) reconcile(ctx context.Context, active store.Doc[Ref]) error {
	ref := active.Value
	doc, err := store.Get[record](ctx, r.Store, ref.key())
	if errors.Is(err, store.ErrNotFound) { // its dataset was deleted
		return r.Store.Commit(ctx, active.Delete())
	}
	if err != nil || doc.Value.Plan == nil && r.Now().Sub(doc.Value.Run.StartedAt) < startGrace {
		return err
	}
	reason, gone, err := r.Driver.Gone(ctx, ref)
	if err != nil || !gone {
		return err
	}
	if err = r.Abort(ctx, ref, reason); err == nil {
		_, err = r.Finish(ctx, ref)
	}
	return err
}
