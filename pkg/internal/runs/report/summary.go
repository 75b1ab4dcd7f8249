package report

import (
	"context"
	"slices"

	"evalgate/pkg/eval"
)

// Summary is what a report says of a run as a whole, for a front that lays it out itself.
type Summary struct {
	Facts []Fact
	Notes []string
	Rules []eval.Rule
	// Tables are about the evaluators, and Metadata is the results by metadata value. Each starts with its header.
	Tables   [][][]string
	Metadata [][]string
}

// Summarize returns a run's summary, in which a list names up to most scenarios.
func Summarize(ctx context.Context, source Source, run eval.Run, most int) (Summary, error) {
	o, err := newOverview(ctx, source, run, 0)
	if err != nil {
		return Summary{}, err
	}
	return Summary{
		Facts:    append(o.Facts, Changes(run.Comparison, most)...),
		Notes:    o.Notes,
		Rules:    slices.Clone(Rules(run)),
		Tables:   o.tables(most),
		Metadata: sliceTable("Metadata", run.Slices),
	}, nil
}

// tables returns the tables about the evaluators that have any rows, with up to most disagreements, classes and confusions.
func (o overview) tables(most int) [][][]string {
	var changes [][]string
	if o.Status == eval.Completed { // attempts that never ran would read as a drop
		changes = EvaluatorChanges(o.Comparison)
	}
	all := [][][]string{
		sliceTable("Evaluator", o.Evaluators),
		changes,
		Agreements(o.Agreement),
		Disagreements(o.Agreement, most),
	}
	for _, b := range breakdowns(o.Run, most) {
		all = append(all, b.Figures, b.Classes, b.Confusions)
	}
	return slices.DeleteFunc(all, func(rows [][]string) bool { return len(rows) == 0 })
}
