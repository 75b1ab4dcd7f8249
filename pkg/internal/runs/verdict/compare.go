package verdict

import (
	"cmp"
	"fmt"
	"reflect"

	"evalgate/pkg/eval"
)

// Side is one of the runs in a comparison.
type Side struct {
	Run       eval.Run
	Scenarios []eval.ScenarioResult
}

// pair is a scenario that both runs tested alike, and that the baseline measured.
type pair struct{ before, after eval.ScenarioResult }

// Compare tests whether the candidate is worse than the baseline, and lists every scenario that changed.
// An alpha of 0 means eval.DefaultAlpha. When the outcome is an error, the first note says why.
func Compare(baseline, candidate Side, alpha float64) eval.Comparison {
	alpha = cmp.Or(alpha, eval.DefaultAlpha)
	pairs, unpaired := pairUp(baseline.Scenarios, candidate.Scenarios)
	c := eval.Comparison{Baseline: baseline.Run.ID, Candidate: candidate.Run.ID, Paired: len(pairs), Unpaired: unpaired}
	var before, after eval.Tally
	for _, p := range pairs {
		before, after = before.Plus(p.before.Tally), after.Plus(p.after.Tally)
		switch {
		case p.before.Flaky() || p.after.Flaky():
			list(&c.Flaky, p.after.ID)
		case p.before.Passed > 0 && p.after.Failed > 0:
			list(&c.NewlyFailing, p.after.ID)
		case p.before.Failed > 0 && p.after.Passed > 0:
			list(&c.Fixed, p.after.ID)
		}
	}
	before.Errors = 0
	c.BaselinePassRate, c.CandidatePassRate = share(before.Passed, before), share(after.Passed, after)
	c.PValue, c.Approximate = test(pairs, func(t eval.Tally) int { return t.Passed })
	worstCase, _ := test(pairs, func(eval.Tally) int { return 0 })
	c.TooFewTrials = worstCase >= alpha

	expected := len(candidate.Scenarios)
	if !candidate.Run.Filtered {
		expected = max(expected, len(baseline.Scenarios))
	}
	var doubt string
	switch {
	case len(pairs) == 0 || 2*len(pairs) < expected:
		doubt = fmt.Sprintf("only %d of %d scenarios are unchanged and measured in the baseline, which is under half; approve a run of the new version", len(pairs), expected)
	case after.Errors == after.Total():
		doubt = "none of the paired scenarios could be measured"
	case c.PValue >= alpha:
		c.Outcome = eval.Pass
	case after.Errors > 0 && !regressesDespiteErrors(pairs, alpha):
		doubt = fmt.Sprintf("the drop may be due to the %d attempts that could not be measured; `evalgate run retry %s` runs them again", after.Errors, candidate.Run.ID)
	default:
		c.Outcome = eval.Fail
	}
	if doubt != "" {
		c.Outcome, c.Notes = eval.Error, []string{doubt}
	}
	c.Notes = append(c.Notes, caveats(c, baseline.Run, candidate.Run)...)
	return c
}

func pairUp(baseline, candidate []eval.ScenarioResult) (pairs []pair, unpaired eval.ScenarioList) {
	left := make(map[string]int, len(baseline))
	for i, s := range baseline {
		left[s.ID] = i
	}
	for _, after := range candidate {
		i, found := left[after.ID]
		delete(left, after.ID)
		if found && baseline[i].Hash == after.Hash && baseline[i].Passed+baseline[i].Failed > 0 {
			pairs = append(pairs, pair{baseline[i], after})
		} else {
			list(&unpaired, after.ID)
		}
	}
	for _, s := range baseline {
		if _, dropped := left[s.ID]; dropped {
			list(&unpaired, s.ID)
		}
	}
	return pairs, unpaired
}

// test runs the regression test, with passes saying how many of the candidate's attempts count as passes.
func test(pairs []pair, passes func(eval.Tally) int) (p float64, approximate bool) {
	counts := make([]Pair, len(pairs))
	for i, p := range pairs {
		counts[i] = Pair{
			Baseline:  Count{Passes: p.before.Passed, Trials: p.before.Passed + p.before.Failed},
			Candidate: Count{Passes: passes(p.after.Tally), Trials: p.after.Total()},
		}
	}
	return Regression(counts)
}

func regressesDespiteErrors(pairs []pair, alpha float64) bool {
	p, _ := test(pairs, func(t eval.Tally) int { return t.Passed + t.Errors })
	return p < alpha
}

func caveats(c eval.Comparison, baseline, candidate eval.Run) []string {
	var notes []string
	note := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	note(c.TooFewTrials && c.Paired > 0, "there were too few trials for any drop to show, even to zero; add trials or scenarios")
	note(baseline.Scoring != candidate.Scoring, "the evaluators differ between the runs; `evalgate run rescore` scores the baseline's transcripts with the new ones")
	note(!reflect.DeepEqual(baseline.Judge, candidate.Judge), "the judge or its settings differ between the runs, which can move scores by itself")
	note(c.Approximate, "over %d scenarios have mixed results, so the p-value is from the normal approximation", MaxExact)
	for _, run := range []eval.Run{baseline, candidate} {
		note(run.Status == eval.Cancelled || run.Status == eval.Stopped, "run %s was %s before it had finished", run.ID, run.Status)
	}
	return notes
}

// Explain states a comparison's outcome in one sentence.
func Explain(c eval.Comparison) string {
	if c.Outcome == eval.Error && len(c.Notes) > 0 {
		return fmt.Sprintf("cannot compare with %s: %s", c.Baseline, c.Notes[0])
	}
	finding := "no regression shown"
	if c.Outcome == eval.Fail {
		finding = "a regression"
	}
	return fmt.Sprintf("%s against %s: %s then, %s now, over %d paired scenarios (p = %.3g)",
		finding, c.Baseline, percent(c.BaselinePassRate), percent(c.CandidatePassRate), c.Paired, c.PValue)
}
