package verdict

import (
	"fmt"
	"slices"

	"evalgate/pkg/eval"
)

// applyGate decides the verdict of a run that has its summary. c is nil if there is no baseline.
//
// Errors never decide a rule. With 6 passes, 1 failure and 3 errors, a minimum of 60% is met and one of 95% is broken
// whatever the errors were. One of 80% depends on them, so its outcome is an error.
func applyGate(run Side, gate *eval.Gate, c *comparison) eval.Summary {
	summary := run.Run.Summary
	summary.Rules = rules(run, gate, c)
	var failures, errors []string
	for i := range summary.Rules {
		rule := &summary.Rules[i]
		if rule.Outcome == eval.Pass && cutShort(run.Run) {
			rule.Outcome, rule.Detail = eval.Error, fmt.Sprintf("not decided, as the run was %s before it had finished", run.Run.Status)
		}
		switch rule.Outcome {
		case eval.Fail:
			failures = append(failures, rule.Detail)
		case eval.Error:
			errors = append(errors, rule.Detail)
		}
	}
	awaitsBaseline := gate != nil && gate.Baseline != "" && c == nil
	switch {
	case failures != nil && !awaitsBaseline:
		summary.Verdict, summary.Reasons = eval.Fail, append(failures, errors...)
	case errors != nil:
		summary.Verdict, summary.Reasons = eval.Error, append(errors, failures...)
	default:
		summary.Verdict = eval.Pass
	}
	return summary
}

func rules(run Side, gate *eval.Gate, c *comparison) []eval.Rule {
	all := run.Run.Tally
	switch {
	case all.Total() == 0 && run.Run.Filtered:
		return []eval.Rule{{Name: "attempts", Outcome: eval.Error, Detail: "the run has no attempts, as the filter matches no scenario"}}
	case all.Total() == 0:
		return []eval.Rule{{Name: "attempts", Outcome: eval.Error, Detail: "the run has no attempts, as the dataset is empty"}}
	case gate == nil:
		return []eval.Rule{{Name: "every_attempt", Outcome: allPass(all), Detail: counts(all) + "; with no gate, all must pass"}}
	}
	var rules []eval.Rule
	if gate.MinPassRate != nil {
		rules = append(rules, passRateRule("min_pass_rate", "the pass rate", all, *gate.MinPassRate))
	}
	if gate.MustPass != nil {
		rules = append(rules, mustPassRule(run.Scenarios))
	}
	if gate.Baseline != "" {
		rules = append(rules, baselineRule(c, run.Run, gate.Baseline))
	}
	if gate.MaxDrop != nil {
		rules = append(rules, maxDropRule(c, *gate.MaxDrop))
	}
	for _, e := range run.Run.Evaluators {
		rules = append(rules, evaluatorRules(gate.Evaluators[e.Name], e, run.Scenarios, c)...)
	}
	rules = append(rules, errorRateRule(all, gate.MaxErrorRate))
	if !slices.ContainsFunc(rules, func(r eval.Rule) bool { return r.Outcome != eval.Pass }) {
		rules = append(rules, unweighedRule(run, *gate, c)...)
	}
	return rules
}

func allPass(t eval.Tally) eval.Outcome {
	switch {
	case t.Failed > 0:
		return eval.Fail
	case t.Errors > 0 || t.Passed == 0:
		return eval.Error
	}
	return eval.Pass
}

func share(part int, t eval.Tally) float64 { return float64(part) / float64(max(t.Total(), 1)) }

// atLeast decides a minimum on a figure that lies between worst and best, depending on what the errors were.
func atLeast(least, worst, best float64, t eval.Tally) (outcome eval.Outcome, standing string) {
	switch {
	case t.Passed+t.Failed == 0:
	case worst >= least:
		return eval.Pass, "meets"
	case best < least:
		return eval.Fail, "is below"
	}
	return eval.Error, "cannot be shown to meet"
}

func passRateRule(name, subject string, t eval.Tally, least float64) eval.Rule {
	outcome, standing := atLeast(least, share(t.Passed, t), share(t.Passed+t.Errors, t), t)
	detail := fmt.Sprintf("%s of %s %s the minimum of %s: %s", subject, percent(share(t.Passed, t)), standing, percent(least), counts(t))
	return eval.Rule{Name: name, Outcome: outcome, Detail: detail}
}

func mustPassRule(scenarios []eval.ScenarioResult) eval.Rule {
	var all eval.Tally
	var failed, unmeasured []string
	for _, s := range scenarios {
		if !s.MustPass {
			continue
		}
		all = all.Plus(s.Tally)
		if s.Failed > 0 {
			failed = append(failed, s.ID)
		} else if s.Errors > 0 {
			unmeasured = append(unmeasured, s.ID)
		}
	}
	rule := eval.Rule{Name: "must_pass", Outcome: allPass(all)}
	switch {
	case failed != nil:
		rule.Detail = "must-pass scenarios failed: " + someOf(failed)
	case unmeasured != nil:
		rule.Detail = "must-pass scenarios could not be measured: " + someOf(unmeasured)
	case all.Total() == 0:
		rule.Detail = "gate.must_pass matches no scenario of this run; check it against the scenarios' metadata"
	default:
		rule.Detail = "in the must-pass scenarios, " + counts(all)
	}
	return rule
}

func baselineRule(c *comparison, run eval.Run, baseline string) eval.Rule {
	if c != nil {
		return eval.Rule{Name: "baseline", Outcome: c.Outcome, Detail: Explain(c.Comparison)}
	}
	finding, to := "no baseline is approved yet", ""
	if eval.IsPath(baseline) {
		finding, to = "there is no file "+baseline+" yet", " --to "+baseline
	}
	advice := "to make this run the baseline: evalgate run approve " + run.ID
	if run.Filtered || run.Version == 0 {
		advice = "run the suite on a published version with no filter, then: evalgate run approve RUN"
	}
	return eval.Rule{Name: "baseline", Outcome: eval.Error, Detail: finding + "; " + advice + to}
}

// maxDropRule fails only on a drop that the test on the pass rate finds too, so it raises no false alarms of its own.
func maxDropRule(c *comparison, most float64) eval.Rule {
	rule := eval.Rule{Name: "max_drop", Outcome: eval.Error}
	if c == nil || c.doubt != "" {
		rule.Detail = fmt.Sprintf("a drop of over %s cannot be ruled out without a comparison", points(most))
		return rule
	}
	bestCase := count(c.attempts, errorsPass)
	p, _ := Regression(bestCase)
	switch drop := flipsOf(bestCase).drop(); {
	case *c.DropBound <= most:
		rule.Outcome, rule.Detail = eval.Pass, fmt.Sprintf("a drop of over %s is ruled out: it is at most %s", points(most), points(max(*c.DropBound, 0)))
	case drop > most && p < c.Level:
		rule.Outcome, rule.Detail = eval.Fail, fmt.Sprintf("the pass rate dropped by %s, and the limit is %s", points(drop), points(most))
	default:
		rule.Detail = fmt.Sprintf("a drop of over %s is not ruled out: it could be as large as %s; "+
			"add trials or scenarios to both runs, or raise max_drop", points(most), points(*c.DropBound))
	}
	return rule
}

func errorRateRule(t eval.Tally, most float64) eval.Rule {
	rule := eval.Rule{Name: "max_error_rate", Outcome: eval.Pass}
	rule.Detail = fmt.Sprintf("%d of %d attempts could not be measured, and %s may be", t.Errors, t.Total(), percent(most))
	switch {
	case t.Errors == t.Total():
		rule.Outcome, rule.Detail = eval.Error, fmt.Sprintf("none of the %d attempts could be measured", t.Total())
	case share(t.Errors, t) > most:
		rule.Outcome = eval.Error
	case t.Errors == 0:
		rule.Detail = "every attempt was measured"
	}
	return rule
}
