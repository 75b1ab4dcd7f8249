package verdict

import (
	"fmt"

	"evalgate/pkg/eval"
)

// broke reports a scenario that never failed in the baseline, and has not passed since.
func broke(before Count, after eval.Tally) bool {
	return before.Trials > 0 && before.Passes == before.Trials && after.Passed == 0
}

// tolerate lets a regression in pass rate pass, with a note, once a drop of over most is ruled out.
//
// Fixes must not hide breaks, though: with 150 of 1,000 scenarios broken and 150 others fixed the pass rate stands still.
// So the test on drops keeps its say if the share of scenarios that broke is itself over most.
func (c *comparison) tolerate(most float64, candidate eval.Run) {
	if c.Outcome == eval.Pass || c.doubt != "" || *c.DropBound > most || regressedEvaluators(c.Comparison) != nil || cutShort(candidate) {
		return
	}
	broken := 0
	for _, t := range c.attempts {
		if t.after.Total() > 0 && broke(measured(t.before), t.after) {
			broken++
		}
	}
	if *c.DropsPValue < c.Level*dropsShare && float64(broken)/float64(len(c.pairs)) > most {
		c.Notes = append(c.Notes, fmt.Sprintf("%d of %d scenarios broke, which is more than max_drop allows, whatever others gained", broken, len(c.pairs)))
		return
	}
	note := fmt.Sprintf("the agent did worse than the baseline by more than chance explains, which passes because a drop of over %s is ruled out", points(most))
	c.Notes = append(Caveats(c.Comparison), note)
	c.Outcome, c.Tolerated = eval.Pass, true
}
