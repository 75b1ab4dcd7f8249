package report

import (
	"fmt"

	"evalgate/pkg/eval"
)

// EvaluatorChanges returns a header and a row for each evaluator: its mean in both runs, the change and its interval.
// It returns nothing for a run that was compared with none.
func EvaluatorChanges(c *eval.Comparison) [][]string {
	if c == nil || len(c.Evaluators) == 0 {
		return nil
	}
	header := []string{"Against the baseline", "Scenarios", "Then", "Now", "Change", "95% interval", "p", "Gate"}
	return append([][]string{header}, rowsOf(c.Evaluators, changeRow)...)
}

func changeRow(e eval.EvaluatorChange) []string {
	row := []string{e.Name, fmt.Sprint(e.Paired), "-", "-", "-", "-", "-", "not tested"}
	if e.Outcome != "" {
		row[7] = string(e.Outcome)
	}
	if e.Paired == 0 {
		return row
	}
	level, unit := percent, " points"
	difference := func(change float64) string { return fmt.Sprintf("%+.1f", 100*change) }
	if e.Graded {
		level, unit = func(mean float64) string { return fmt.Sprintf("%.3g", mean) }, ""
		difference = func(change float64) string { return fmt.Sprintf("%+.3f", change) }
	}
	row[2], row[3], row[4], row[6] = level(e.BaselineMean), level(e.CandidateMean), difference(e.Change)+unit, fmt.Sprintf("%.3g", e.PValue)
	if e.Interval != nil {
		row[5] = difference(e.Interval[0]) + " to " + difference(e.Interval[1])
	}
	return row
}
