package verdict

import (
	"cmp"

	"evalgate/pkg/eval"
)

// flakiness estimates the chance that of two trials the first passes and the second fails. It is 0 for a single trial.
func (c Count) flakiness() float64 {
	return c.rate() * float64(c.Trials-c.Passes) / float64(max(c.Trials-1, 1))
}

// Detectable returns the drop in pass rate that the baseline rule would find four times in five, in a run of the scenarios
// that has yet to be made. baseline may be nil.
func Detectable(suite eval.Suite, scenarios []eval.ScenarioResult, baseline *Side) eval.Detectable {
	gate := cmp.Or(suite.Gate, &eval.Gate{})
	var evaluators []eval.Slice
	for _, own := range gate.Evaluators {
		evaluators = append(evaluators, eval.Slice{Tested: own.Baseline})
	}
	level, _ := levels(cmp.Or(gate.Alpha, eval.DefaultAlpha), evaluators)
	// drop is for scenarios that have this many trials in both runs, and a pass rate of which so much flips by chance.
	drop := func(matches, passed, flipped float64) *float64 {
		f := flips{matches: matches, passedBefore: passed, broken: flipped, fixed: flipped}
		if lost := f.detectableDrop(level); matches > 0 && lost*matches < passed-roundoff {
			return &lost
		}
		return nil
	}
	attempts := float64(len(scenarios) * suite.Trials)
	found := eval.Detectable{Steady: drop(attempts, attempts, 0), Erratic: drop(attempts, attempts/2, attempts/4)}
	if baseline == nil {
		return found
	}
	var matches, passed, flipped float64
	pairs, _ := pairUp(baseline.Scenarios, scenarios)
	for _, p := range pairs {
		before := measured(p.before.Tally)
		trials := float64(min(before.Trials, suite.Trials))
		matches += trials
		passed += trials * before.rate()
		flipped += trials * before.flakiness()
	}
	if baseline.Run.Trials > 1 { // one trial does not show how steady the agent is
		found.Baseline = drop(matches, passed, flipped)
	}
	return found
}
