package verdict

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"evalgate/pkg/eval"
)

// evaluatorRules applies the rules that the gate has for one evaluator, if any.
func evaluatorRules(gate eval.EvaluatorGate, e eval.Slice, scenarios []eval.ScenarioResult, c *comparison) []eval.Rule {
	var rules []eval.Rule
	if gate.MinPassRate != nil {
		rules = append(rules, passRateRule(e.Name+".min_pass_rate", e.Name+"'s pass rate", e.Tally, *gate.MinPassRate))
	}
	if gate.MinScore != nil {
		rules = append(rules, minScoreRule(e, scenarios, *gate.MinScore))
	}
	if gate.Baseline {
		rule := eval.Rule{Name: e.Name + ".baseline", Outcome: eval.Error, Detail: "there is no baseline to compare " + e.Name + " with"}
		if c != nil {
			change := c.Evaluators[slices.IndexFunc(c.Evaluators, func(c eval.EvaluatorChange) bool { return c.Name == e.Name })]
			rule.Outcome, rule.Detail = change.Outcome, change.Detail
		}
		rules = append(rules, rule)
	}
	for i := range rules {
		if e.Passed+e.Failed == 0 {
			rules[i].Detail = scoredNothing(e)
		}
	}
	return rules
}

func scoredNothing(e eval.Slice) string {
	if e.Errors > 0 {
		return fmt.Sprintf("none of the %d scores of %s could be measured", e.Errors, e.Name)
	}
	return e.Name + " scored no attempt, so its rule has nothing to go on; check that it applies to these scenarios"
}

// minScoreRule counts a pass as 1 and a failure as 0 for an evaluator that does not grade.
func minScoreRule(e eval.Slice, scenarios []eval.ScenarioResult, least float64) eval.Rule {
	sum := float64(e.Passed)
	if e.Mean != nil {
		sum = 0
		for i := range scenarios {
			sum += floats.Sum(resultOf(&scenarios[i], e.Name).Values)
		}
	} else {
		e.Scale = [2]float64{0, 1}
	}
	with := func(unmeasured float64) float64 {
		return (sum + unmeasured*float64(e.Errors)) / float64(max(e.Total(), 1))
	}
	outcome, standing := atLeast(least-sameScore, with(e.Scale[0]), with(e.Scale[1]), e.Tally)
	measured := e.Passed + e.Failed
	detail := fmt.Sprintf("%s's mean score of %.6g %s the minimum of %g, over %s",
		e.Name, sum/float64(max(measured, 1)), standing, least, Plural(measured, "score"))
	if e.Errors > 0 {
		detail += fmt.Sprintf("; %d more could not be measured", e.Errors)
	}
	return eval.Rule{Name: e.Name + ".min_score", Outcome: outcome, Detail: detail}
}
