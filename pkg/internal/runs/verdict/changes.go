package verdict

import (
	"fmt"
	"slices"

	"evalgate/pkg/eval"
)

// scored is one evaluator's results on a paired scenario.
type scored struct{ before, after *eval.EvaluatorResult }

// change is how an evaluator's scores moved, and the p-values that bound what the candidate's errors could hide.
type change struct {
	eval.EvaluatorChange
	errors int
	// bestCase is the p-value had every error been the best score, and smallest that had every score been the worst.
	bestCase, smallest float64
	// worse reports a move for the worse, however small, with errors as the worst score.
	worse bool
}

// compareEvaluators fills in each evaluator's change, and decides on those that the gate tests.
// It returns a note for each of the others that got clearly worse.
func (c *comparison) compareEvaluators(candidate Side, alpha, level float64) (unweighed notes) {
	for _, e := range candidate.Run.Evaluators {
		moved := changeOf(e, c.scoredBy(e.Name))
		if e.Tested {
			moved.Level = level
			moved.Outcome, moved.Detail = c.decide(moved, e, candidate.Run)
		} else if moved.Paired == 0 {
			continue
		}
		c.Evaluators = append(c.Evaluators, moved.EvaluatorChange)
		unweighed.add(!e.Tested && moved.bestCase < alpha/float64(len(candidate.Run.Evaluators)),
			"%s, which the baseline rule does not test; to gate on it, add gate.evaluators.%s.baseline: true", movement(moved.EvaluatorChange), e.Name)
	}
	return unweighed
}

func (c *comparison) scoredBy(name string) []scored {
	all := make([]scored, 0, len(c.pairs))
	for _, p := range c.pairs {
		before, after := resultOf(p.before, name), resultOf(p.after, name)
		if before.Passed+before.Failed > 0 && after.Total() > 0 {
			all = append(all, scored{before, after})
		}
	}
	return all
}

// resultOf returns the zero result for an evaluator that does not apply to the scenario.
func resultOf(s *eval.ScenarioResult, name string) *eval.EvaluatorResult {
	if i := slices.IndexFunc(s.Evaluators, func(r eval.EvaluatorResult) bool { return r.Name == name }); i >= 0 {
		return &s.Evaluators[i]
	}
	return &eval.EvaluatorResult{}
}

func changeOf(e eval.Slice, all []scored) change {
	c := change{EvaluatorChange: eval.EvaluatorChange{Name: e.Name, Paired: len(all), PValue: 1}, bestCase: 1, smallest: 1}
	for _, s := range all {
		c.errors += s.after.Errors
	}
	ungradedBefore := slices.ContainsFunc(all, func(s scored) bool { return s.before.Values == nil })
	gradedNow := slices.ContainsFunc(all, func(s scored) bool { return s.after.Values != nil })
	switch {
	case len(all) == 0:
	case gradedNow && !ungradedBefore:
		c.ofValues(e, all)
	default:
		c.ofPassRate(e, all)
	}
	return c
}

func (c *change) ofPassRate(e eval.Slice, all []scored) {
	results := make([]tallies, len(all))
	for i, s := range all {
		results[i] = tallies{s.before.Tally, s.after.Tally}
	}
	counts := count(results, errorsFail)
	f := flipsOf(counts)
	c.BaselineMean, c.Change, c.Interval = f.passedBefore/f.matches, (f.fixed-f.broken)/f.matches, new(f.changeInterval())
	c.CandidateMean, c.worse = min(max(c.BaselineMean+c.Change, 0), 1), c.Change < -sameScore
	c.PValue, c.Approximate = Regression(counts)
	if c.bestCase = c.PValue; c.errors > 0 {
		c.bestCase, _ = Regression(count(results, errorsPass))
	}
	if e.Tested {
		c.smallest, _ = Regression(count(results, allFail))
	}
}

func (c *change) ofValues(e eval.Slice, all []scored) {
	var before, after, changes []float64
	for _, s := range all {
		if s.after.Values != nil {
			then, now := mean(s.before.Values), mean(s.after.Values)
			before, after, changes = append(before, then), append(after, now), append(changes, now-then)
		}
	}
	c.Graded, c.BaselineMean, c.CandidateMean = true, mean(before), mean(after)
	c.Change, c.Interval = mean(changes), meanInterval(changes)

	worst, best := ends(e.Scale, e.LowerIsBetter)
	least := gains(all, e.LowerIsBetter, worst)
	c.worse = mean(least) < -sameScore
	c.PValue, c.Approximate = Permutation(least)
	if c.bestCase = c.PValue; c.errors > 0 {
		c.bestCase, _ = Permutation(gains(all, e.LowerIsBetter, best))
	}
	for _, s := range all {
		if mean(s.before.Values) != worst {
			c.smallest /= 2
		}
	}
}

func ends(scale [2]float64, lowerIsBetter bool) (worst, best float64) {
	if lowerIsBetter {
		return scale[1], scale[0]
	}
	return scale[0], scale[1]
}

// gains returns each scenario's change for the better, with the candidate's errors taken as unmeasured.
// It sets equally many trials against each other. Otherwise a change and its opposite would not be equally likely:
// one trial of an agent that passes nine times in ten usually beats the mean of ten.
func gains(all []scored, lowerIsBetter bool, unmeasured float64) []float64 {
	changes := make([]float64, len(all))
	for i, s := range all {
		after := append(slices.Repeat([]float64{unmeasured}, s.after.Errors), s.after.Values...)
		trials := min(len(s.before.Values), len(after))
		if changes[i] = mean(after[:trials]) - mean(s.before.Values[:trials]); lowerIsBetter {
			changes[i] = -changes[i]
		}
	}
	return changes
}

func (c *comparison) decide(moved change, e eval.Slice, run eval.Run) (eval.Outcome, string) {
	scenarios := e.Total() / max(run.Trials, 1)
	finding := fmt.Sprintf("%s, over %s (p = %.3g, against %.3g)", movement(moved.EvaluatorChange), Plural(moved.Paired, "paired scenario"), moved.PValue, moved.Level)
	switch {
	case c.doubt != "":
		return eval.Error, fmt.Sprintf("the scores of %s cannot be compared, as the runs cannot", e.Name)
	case e.Passed+e.Failed == 0:
		return eval.Error, scoredNothing(e)
	case moved.Paired == 0 || 2*moved.Paired < scenarios:
		return eval.Error, fmt.Sprintf("the baseline has scores from %s for only %d of its %d scenarios; "+
			"approve a run that has them, which `evalgate run rescore %s SUITE.yaml` can make", e.Name, moved.Paired, scenarios, c.Baseline)
	case moved.bestCase < moved.Level:
		return eval.Fail, "a regression: " + finding
	case cutShort(run):
		return eval.Error, whyCutShort(run)
	case moved.PValue < moved.Level:
		return eval.Error, finding + "; " + blameErrors(moved.errors, run.ID)
	case moved.worse && moved.smallest >= moved.Level:
		return eval.Error, finding + "; so few could show no regression, however large, so add scenarios, or use min_score or min_pass_rate"
	}
	return eval.Pass, "no regression shown: " + finding
}

func movement(e eval.EvaluatorChange) string {
	if e.Graded {
		return fmt.Sprintf("the mean score of %s went from %.4g to %.4g", e.Name, e.BaselineMean, e.CandidateMean)
	}
	return fmt.Sprintf("the pass rate of %s went from %s to %s", e.Name, percent(e.BaselineMean), percent(e.CandidateMean))
}

func regressedEvaluators(c eval.Comparison) []string {
	var names []string
	for _, e := range c.Evaluators {
		if e.Outcome == eval.Fail {
			names = append(names, e.Name)
		}
	}
	return names
}
