package runner

import (
	"context"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/store"
)

// backfill gives a stretch of a finished run's scenarios, which starts at the index from, their Reads and Evaluators,
// if the run was stored without. It works them out from the items and the results that the run froze.
func (r *Runner) backfill(ctx context.Context, rd *reader, from int, scenarios []eval.ScenarioResult) ([]eval.ScenarioResult, error) {
	rec := rd.rec
	if rec.Detailed || rec.Plan == nil || rec.running() || len(scenarios) == 0 {
		return scenarios, nil
	}
	o, err := r.order(ctx, rec)
	if err != nil {
		return nil, err
	}
	if err := r.addReads(ctx, rec, o.Suite, from, scenarios); err != nil {
		return nil, err
	}
	tally, trials := verdict.NewTally(o.Suite, scenarios), rec.Run.Trials
	for i := range len(scenarios) * trials {
		found, err := rd.result(ctx, from*trials+i)
		if err != nil {
			return nil, err
		}
		found.Number = i
		tally.Add(found.Attempt)
	}
	return tally.Scenarios(), nil
}

func (r *Runner) addReads(ctx context.Context, rec record, suite eval.Suite, from int, scenarios []eval.ScenarioResult) error {
	p, err := store.GetObject[plan](ctx, r.Store, *rec.Plan)
	if err != nil {
		return err
	}
	snapshot, err := r.Catalog.Open(ctx, rec.Pin)
	if err != nil {
		return err
	}
	read, err := dataset.NewScenarioReader(snapshot.Version.Layout, suite.Columns)
	if err != nil {
		return err
	}
	cursor := snapshot.Cursor()
	for i := range scenarios {
		if scenarios[i].Erased {
			continue
		}
		item, err := cursor.At(ctx, p.Positions[from+i])
		if err != nil {
			return err
		}
		s, err := read(item)
		if err != nil {
			return err
		}
		scenarios[i].Reads = verdict.Describe(suite, s).Reads
	}
	return nil
}
