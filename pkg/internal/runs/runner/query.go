package runner

import (
	"context"
	"errors"
	"strconv"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/kit/disk"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/secret"
	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/store"
)

// Get returns a run. One that is running has the counts of the results stored so far.
func (r *Runner) Get(ctx context.Context, t catalog.Target, id string) (eval.Run, error) {
	rec, err := r.find(ctx, t, id)
	if err != nil || !rec.running() {
		return rec.Run, err
	}
	if r.Stalled != nil {
		if err := r.Stalled(rec.ref()); errors.Is(err, disk.ErrFull) {
			return eval.Run{}, fault.New(fault.Unavailable, "%w, so run %s is stalled, with the results that it had stored", disk.Where(err), id).
				Advise("free some space, then use %s", fault.Action("run resume", id))
		} else if err != nil {
			return eval.Run{}, fault.New(fault.Unavailable, "run %s is stalled: %w", id, err).
				Advise("put that right, then use %s", fault.Action("run resume", id))
		}
	}
	return r.withProgress(ctx, rec.ref(), rec.Run)
}

// withProgress adds to a run that is running what its lanes have stored.
func (r *Runner) withProgress(ctx context.Context, ref Ref, run eval.Run) (eval.Run, error) {
	for doc, err := range store.Scan[progress](ctx, r.Store, ref.query(ref.work("lane#"))) {
		if err != nil {
			return eval.Run{}, err
		}
		run.Tally = run.Plus(doc.Value.Tally)
		run.Spend.Cost += doc.Value.Cost
	}
	return run, nil
}

// List returns a dataset's runs, newest first and without their metadata slices. suite, unless empty, filters by name.
func (r *Runner) List(ctx context.Context, t catalog.Target, suite string, p store.Paging) (dataset.Page[eval.Run], error) {
	d, err := r.Catalog.Find(ctx, t)
	if err != nil {
		return dataset.Page[eval.Run]{}, err
	}
	q := store.Query{Table: store.Runs, Partition: d.UID, Prefix: runPrefix, Descending: true}
	page, err := store.List(ctx, r.Store, q, p, func(rec record) (eval.Run, bool) {
		rec.Run.Slices, rec.Run.Notes = nil, verdict.Notes(rec.Run)
		started := !rec.Run.StartedAt.IsZero() // a baseline file's counts are stored as a run that never did
		return rec.Run, started && (suite == "" || rec.Run.Suite == suite)
	})
	for i, run := range page.Items {
		if err == nil && run.Status == eval.Running {
			page.Items[i], err = r.withProgress(ctx, Ref{d.UID, run.ID}, run)
		}
	}
	return page, err
}

// Suite returns the suite as the run froze it, less any key in the agent's address.
func (r *Runner) Suite(ctx context.Context, t catalog.Target, id string) (eval.Suite, error) {
	rec, err := r.find(ctx, t, id)
	if err != nil {
		return eval.Suite{}, err
	}
	o, err := r.order(ctx, rec)
	o.Suite.Agent.URL = secret.HideInAddress(o.Suite.Agent.URL)
	return o.Suite, err
}

// Snapshot returns the dataset as the run froze it, whatever has happened to it since.
func (r *Runner) Snapshot(ctx context.Context, t catalog.Target, id string) (*catalog.Snapshot, error) {
	rec, err := r.find(ctx, t, id)
	if err != nil {
		return nil, err
	}
	return r.Catalog.Open(ctx, rec.Pin)
}

// Item returns a scenario's item as the run froze it.
func (r *Runner) Item(ctx context.Context, t catalog.Target, id, scenario string) (dataset.Item, error) {
	snapshot, err := r.Snapshot(ctx, t, id)
	if err != nil {
		return dataset.Item{}, err
	}
	item, found, err := snapshot.Find(ctx, scenario)
	if err == nil && !found {
		err = fault.New(fault.NotFound, "run %s has no scenario %q", id, scenario)
	}
	return item, err
}

func (r *Runner) open(ctx context.Context, t catalog.Target, id string) (*reader, error) {
	rec, err := r.find(ctx, t, id)
	if err != nil {
		return nil, err
	}
	return r.reader(ctx, rec)
}

// position reads a page token, which for a run's lists is where to go on from.
func position(token string) (int, error) {
	n, err := strconv.Atoi(token)
	if token != "" && (err != nil || n < 0) {
		return 0, store.ErrBadToken
	}
	return n, nil
}

// Scenarios returns a page of a run's results by scenario, in dataset order.
func (r *Runner) Scenarios(ctx context.Context, t catalog.Target, id string, p store.Paging) (dataset.Page[eval.ScenarioResult], error) {
	return r.scenarioPage(ctx, t, id, p, true)
}

// StoredScenarios is Scenarios for a caller that may not read items. Reads and Evaluators can be missing.
func (r *Runner) StoredScenarios(ctx context.Context, t catalog.Target, id string, p store.Paging) (dataset.Page[eval.ScenarioResult], error) {
	return r.scenarioPage(ctx, t, id, p, false)
}

func (r *Runner) scenarioPage(ctx context.Context, t catalog.Target, id string, p store.Paging, backfill bool) (dataset.Page[eval.ScenarioResult], error) {
	page := dataset.Page[eval.ScenarioResult]{Items: []eval.ScenarioResult{}}
	at, err := position(p.Token)
	if err != nil {
		return page, err
	}
	rd, err := r.open(ctx, t, id)
	if err != nil {
		return page, err
	}
	run := rd.rec.Run
	scenarios := make([]eval.ScenarioResult, 0, p.Size())
	for n := at; n < run.Scenarios && len(scenarios) < p.Size(); n++ {
		part, i, err := rd.place(ctx, n*run.Trials)
		if err != nil {
			return page, err
		}
		scenarios = append(scenarios, part.Scenarios[i/run.Trials])
	}
	if backfill {
		if scenarios, err = r.backfill(ctx, rd, at, scenarios); err != nil {
			return page, err
		}
	}
	fitting := 0
	for size := 0; fitting < len(scenarios) && size < store.MaxPageBytes; fitting++ {
		size += len(jsonval.Encode(&scenarios[fitting]))
	}
	page.Items, at = scenarios[:fitting], at+fitting
	if at < run.Scenarios {
		page.Next = strconv.Itoa(at)
	}
	return page, nil
}

// Attempts returns a page of a run's attempts. While it is running, those are the ones with a result.
func (r *Runner) Attempts(ctx context.Context, t catalog.Target, id string, q eval.AttemptQuery, p store.Paging) (dataset.Page[eval.Attempt], error) {
	page := dataset.Page[eval.Attempt]{Items: []eval.Attempt{}}
	number, err := position(p.Token)
	if err != nil {
		return page, err
	}
	rd, err := r.open(ctx, t, id)
	if err != nil {
		return page, err
	}
	for run, size := rd.rec.Run, 0; number < run.Attempts; number++ {
		part, i, err := rd.place(ctx, number)
		if err != nil {
			return page, err
		}
		if rd.leftOut(part, i) || q.Outcome != "" && q.Outcome != outcomeOf(part.Outcomes[i]) ||
			q.Scenario != "" && q.Scenario != part.Scenarios[i/run.Trials].ID {
			continue
		}
		attempt, err := rd.attempt(ctx, number, q.Transcripts)
		if err != nil {
			return page, err
		}
		size += len(jsonval.Encode(attempt))
		if len(page.Items) == p.Size() || len(page.Items) > 0 && size > store.MaxPageBytes {
			page.Next = strconv.Itoa(number)
			break
		}
		page.Items = append(page.Items, attempt)
	}
	return page, nil
}

// Attempt returns one attempt with its transcript.
func (r *Runner) Attempt(ctx context.Context, t catalog.Target, id string, number int) (eval.Attempt, error) {
	rd, err := r.open(ctx, t, id)
	if err != nil {
		return eval.Attempt{}, err
	}
	exists := number >= 0 && number < rd.rec.Run.Attempts
	if exists {
		part, i, err := rd.place(ctx, number)
		if err != nil {
			return eval.Attempt{}, err
		}
		exists = !rd.leftOut(part, i)
	}
	if !exists {
		return eval.Attempt{}, fault.New(fault.NotFound, "run %s has no result for attempt %d", id, number).
			Advise("%s shows those it has", fault.Action("run attempts", id))
	}
	return rd.attempt(ctx, number, true)
}

// leftOut reports an attempt that has no result and is no error either: it is still to come, or the run stopped early.
func (rd *reader) leftOut(p part, i int) bool {
	return p.Outcomes[i] == missing && (rd.live != nil || rd.rec.Run.NotRun > 0)
}

func (rd *reader) attempt(ctx context.Context, number int, withTranscript bool) (eval.Attempt, error) {
	found, err := rd.result(ctx, number)
	if err == nil && withTranscript {
		found.Transcript, err = rd.transcript(ctx, found)
	}
	return found.Attempt, err
}
