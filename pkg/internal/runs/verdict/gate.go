package verdict

import (
	"fmt"
	"strings"

	"evalgate/pkg/eval"
)

// applyGate decides the verdict. A rule fails only if it would even had every error passed, and passes only if it
// would had every error failed. Anything between is an error.
func applyGate(summary *eval.Summary, gate *eval.Gate, run Side) {
	if summary.Total() == 0 {
		why := "the dataset is empty"
		if run.Run.Filtered {
			why = "the filter matches no scenario"
		}
		summary.Rules = []eval.Rule{{Name: "attempts", Outcome: eval.Error, Detail: "the run has no attempts, as " + why}}
	} else if gate == nil {
		summary.Rules = []eval.Rule{{Name: "every_attempt", Outcome: allPass(summary.Tally), Detail: counts(summary.Tally) + "; with no gate, all must pass"}}
	} else {
		summary.Rules = rules(*summary, *gate, run)
	}
	var failures, errors []string
	for _, rule := range summary.Rules {
		switch rule.Outcome {
		case eval.Fail:
			failures = append(failures, rule.Detail)
		case eval.Error:
			errors = append(errors, rule.Detail)
		}
	}
	awaitsBaseline := gate != nil && gate.Baseline != "" && summary.Comparison == nil
	switch {
	case failures != nil && !awaitsBaseline:
		summary.Verdict, summary.Reasons = eval.Fail, append(failures, errors...)
	case errors != nil:
		summary.Verdict, summary.Reasons = eval.Error, append(errors, failures...)
	default:
		summary.Verdict = eval.Pass
	}
}

func rules(summary eval.Summary, gate eval.Gate, run Side) []eval.Rule {
	var rules []eval.Rule
	if gate.MinPassRate != nil {
		rules = append(rules, passRateRule(summary.Tally, *gate.MinPassRate))
	}
	if gate.MustPass != nil {
		rules = append(rules, mustPassRule(run.Scenarios))
	}
	if gate.Baseline != "" {
		rules = append(rules, baselineRule(summary.Comparison, run.Run))
	}
	return append(rules, errorRateRule(summary.Tally, gate.MaxErrorRate))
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

func counts(t eval.Tally) string {
	text := fmt.Sprintf("%d of %d attempts passed", t.Passed, t.Total())
	if t.Errors > 0 {
		text += fmt.Sprintf(" and %d could not be measured", t.Errors)
	}
	return text
}

func share(part int, t eval.Tally) float64 { return float64(part) / float64(max(t.Total(), 1)) }

// percent has enough digits that one attempt in a million shows.
func percent(rate float64) string {
	if rate > 0.999 || rate < 0.001 {
		return fmt.Sprintf("%.6g%%", 100*rate)
	}
	return fmt.Sprintf("%.4g%%", 100*rate)
}

func passRateRule(t eval.Tally, least float64) eval.Rule {
	rule := eval.Rule{Name: "min_pass_rate", Outcome: eval.Error}
	standing := "cannot be shown to meet"
	switch {
	case t.Passed+t.Failed == 0:
	case share(t.Passed, t) >= least:
		rule.Outcome, standing = eval.Pass, "meets"
	case share(t.Passed+t.Errors, t) < least:
		rule.Outcome, standing = eval.Fail, "is below"
	}
	rule.Detail = fmt.Sprintf("the pass rate of %s %s the minimum of %s: %s", percent(share(t.Passed, t)), standing, percent(least), counts(t))
	return rule
}

func mustPassRule(scenarios []eval.ScenarioResult) eval.Rule {
	const named = 5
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
	name := func(ids []string) string {
		if len(ids) > named {
			return fmt.Sprintf("%s and %d more", strings.Join(ids[:named], ", "), len(ids)-named)
		}
		return strings.Join(ids, ", ")
	}
	rule := eval.Rule{Name: "must_pass", Outcome: allPass(all)}
	switch {
	case failed != nil:
		rule.Detail = "must-pass scenarios failed: " + name(failed)
	case unmeasured != nil:
		rule.Detail = "must-pass scenarios could not be measured: " + name(unmeasured)
	case all.Total() == 0:
		rule.Detail = "gate.must_pass matches no scenario of this run; check it against the scenarios' metadata"
	default:
		rule.Detail = "in the must-pass scenarios, " + counts(all)
	}
	return rule
}

func baselineRule(c *eval.Comparison, run eval.Run) eval.Rule {
	if c != nil {
		return eval.Rule{Name: "baseline", Outcome: c.Outcome, Detail: Explain(*c)}
	}
	advice := "to make this run the baseline: evalgate run approve " + run.ID
	if run.Filtered || run.Version == 0 {
		advice = "run the suite on a published version with no filter, then: evalgate run approve RUN"
	}
	return eval.Rule{Name: "baseline", Outcome: eval.Error, Detail: "no baseline is approved yet; " + advice}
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
