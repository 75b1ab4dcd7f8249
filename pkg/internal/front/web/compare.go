package web

import (
	"cmp"
	"slices"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/runs/report"
	"evalgate/pkg/internal/runs/verdict"
)

const mostCompared = 10

// contender is a run in a comparison. Against compares it with the first run, and is nil for that one.
type contender struct {
	eval.Run
	Against *eval.Comparison
	// Changes is the report's table of how each evaluator moved.
	Changes [][]string
}

// notes returns what the run's report notes of it, and the caveats of this comparison in place of those of its own.
func (c contender) notes() (notes []string) {
	c.Comparison = c.Against
	for _, note := range verdict.Notes(c.Run) {
		notes = append(notes, "run "+shortID(c.ID)+": "+note)
	}
	return notes
}

// standings is one scenario in every run. A run that did not have it leaves a nil.
type standings struct {
	ID      string
	Results []*eval.ScenarioResult
	// Edited reports that the scenario was not the same in every run.
	Edited bool
	// rank puts drops first, then other differences, then what always fails.
	rank int
}

// compareRuns compares runs with the one that "baseline" names, or else with the oldest, at the last one's alpha.
func compareRuns(v *visit) error {
	ids, err := comparedIDs(v)
	if err != nil {
		return err
	}
	suite, err := v.client.RunSuite(v.ctx, ids[len(ids)-1])
	if err != nil {
		return err
	}
	compared, err := v.client.CompareRuns(v.ctx, ids, cmp.Or(cmp.Or(suite.Gate, &eval.Gate{}).Alpha, eval.DefaultAlpha))
	if err != nil {
		return err
	}
	v.Name = compared.Runs[0].Dataset
	if err := v.load(); err != nil {
		return err
	}
	runs, results := make([]contender, len(ids)), make([][]eval.ScenarioResult, len(ids))
	var notes []string
	for i, run := range compared.Runs {
		if runs[i].Run = run; i > 0 {
			runs[i].Against = &compared.Comparisons[i-1]
			runs[i].Changes = report.EvaluatorChanges(runs[i].Against)
		}
		notes = append(notes, runs[i].notes()...)
		if results[i], _, err = take(v.client.Scenarios(v.ctx, run.ID), 0, run.Scenarios); err != nil {
			return err
		}
	}
	rows, pages := pageOf(v, v.Root()+"/compare", lineUp(results))
	return v.render("compare", "runs", "Comparison", struct {
		Runs       []contender
		Rows       []standings
		Pager      pager
		Notes      []string
		Agreements [][]string
	}{runs, rows, pages, notes, report.Agreements(compared.Agreements...)})
}

// comparedIDs returns the runs that were ticked: the baseline, and then the rest from the oldest.
func comparedIDs(v *visit) ([]string, error) {
	ids := slices.Compact(slices.Sorted(slices.Values(v.Form["run"])))
	if len(ids) < 2 || len(ids) > mostCompared {
		return nil, fault.New(fault.Invalid, "a comparison takes 2 to %d runs, not %d; go back and tick them in the list of runs", mostCompared, len(ids))
	}
	started := map[string]time.Time{}
	for _, id := range ids {
		run, err := v.client.Run(v.ctx, id)
		if err != nil {
			return nil, err
		}
		started[id] = run.StartedAt
	}
	delete(started, v.word("baseline"))
	slices.SortFunc(ids, func(a, b string) int { return started[a].Compare(started[b]) })
	return ids, nil
}

func lineUp(runs [][]eval.ScenarioResult) []standings {
	var rows []standings
	places := map[string]int{}
	for column, results := range runs {
		for i, result := range results {
			if _, known := places[result.ID]; !known {
				places[result.ID] = len(rows)
				rows = append(rows, standings{ID: result.ID, Results: make([]*eval.ScenarioResult, len(runs))})
			}
			rows[places[result.ID]].Results[column] = &results[i]
		}
	}
	for i := range rows {
		rows[i].assess()
	}
	slices.SortStableFunc(rows, func(a, b standings) int { return cmp.Compare(b.rank, a.rank) })
	return rows
}

func (s *standings) assess() {
	const failing, different, dropped = 1, 2, 3
	var first *eval.ScenarioResult
	for _, result := range s.Results {
		if result == nil {
			s.rank = max(s.rank, different)
			continue
		}
		first = cmp.Or(first, result)
		s.Edited = s.Edited || result.Hash != first.Hash
		switch change := result.Passed*first.Total() - first.Passed*result.Total(); {
		case change < 0:
			s.rank = dropped
		case change > 0:
			s.rank = max(s.rank, different)
		case result.Passed < result.Total():
			s.rank = max(s.rank, failing)
		}
	}
}
