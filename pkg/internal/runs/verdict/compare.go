package verdict

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"

	"evalgate/pkg/eval"
)

// Side is one of the runs in a comparison.
type Side struct {
	Run       eval.Run
	Scenarios []eval.ScenarioResult
}

// pair is a scenario that both runs tested alike, and that the baseline measured.
type pair struct{ before, after *eval.ScenarioResult }

// tallies is a pair's results: of whole attempts, or of one evaluator.
type tallies struct{ before, after eval.Tally }

// What the candidate's passes are taken to be, when some of its attempts are errors.
func errorsFail(t eval.Tally) int { return t.Passed }
func errorsPass(t eval.Tally) int { return t.Passed + t.Errors }
func allFail(eval.Tally) int      { return 0 }

// count leaves out the baseline's errors, and has passes say what becomes of the candidate's.
func count(all []tallies, passes func(eval.Tally) int) []Pair {
	counts := make([]Pair, len(all))
	for i, t := range all {
		counts[i] = Pair{
			Baseline:  Count{Passes: t.before.Passed, Trials: t.before.Passed + t.before.Failed},
			Candidate: Count{Passes: passes(t.after), Trials: t.after.Total()},
		}
	}
	return counts
}

// dropsShare is the level of the test on drops, as a share of that of the test on the pass rate.
const dropsShare = 0.2

// levels shares out alpha. With no evaluator tested, the pass rate has all of it, and the test on drops comes on top.
// Otherwise those two have half between them, and the evaluators share the other half.
func levels(alpha float64, evaluators []eval.Slice) (passRate, eachEvaluator float64) {
	tested := 0
	for _, e := range evaluators {
		if e.Tested {
			tested++
		}
	}
	if tested == 0 {
		return alpha, 0
	}
	return alpha / 2 / (1 + dropsShare), alpha / 2 / float64(tested)
}

// comparison is a comparison with the evidence that the gate's other rules need.
type comparison struct {
	eval.Comparison
	pairs    []pair
	attempts []tallies
	// doubt says why the runs cannot be compared at all.
	doubt string
}

// Compare tests whether the candidate is worse than the baseline, and lists every scenario that changed.
// An alpha of 0 means eval.DefaultAlpha. When the outcome is an error, the first note says why.
func Compare(baseline, candidate Side, alpha float64) eval.Comparison {
	return compare(baseline, candidate, alpha).Comparison
}

func compare(baseline, candidate Side, alpha float64) *comparison {
	alpha = cmp.Or(alpha, eval.DefaultAlpha)
	baseline, candidate = baseline.remaining(), candidate.remaining()
	c := &comparison{Comparison: eval.Comparison{Baseline: baseline.Run.ID, Candidate: candidate.Run.ID}}
	c.pairs, c.Unpaired = pairUp(baseline.Scenarios, candidate.Scenarios)
	after := c.listChanges()

	switch expected := expectedPairs(baseline, candidate); {
	case baseline.Run.NotRun > 0:
		c.doubt = whyNotWhole(baseline.Run)
	case tooFewPairs(len(c.pairs), expected):
		c.doubt = fmt.Sprintf("only %d of %d scenarios are unchanged and measured in the baseline, which is under half; "+
			"approve a run of the new version", len(c.pairs), expected)
	case after.Errors == after.Total():
		c.doubt = "none of the paired scenarios could be measured"
	}

	var evaluatorLevel float64
	c.Level, evaluatorLevel = levels(alpha, candidate.Run.Evaluators)
	c.Outcome = c.testPassRate(alpha)
	unweighed := c.compareEvaluators(candidate, alpha, evaluatorLevel)
	switch {
	case c.doubt != "":
		c.Outcome, c.Notes = eval.Error, []string{c.doubt}
	case c.Outcome == eval.Fail || regressedEvaluators(c.Comparison) != nil:
		c.Outcome = eval.Fail
	case cutShort(candidate.Run):
		c.Outcome, c.Notes = eval.Error, []string{whyCutShort(candidate.Run)}
	case candidate.Run.NotRun > 0 && candidate.Run.Verdict != "": // its own gate's comparison comes before it has a verdict
		c.Outcome, c.Notes = eval.Error, []string{whyNotWhole(candidate.Run)}
	case c.Outcome == eval.Error:
		c.Notes = []string{blameErrors(after.Errors, candidate.Run.ID)}
	default:
		c.Notes = unweighed
	}
	c.Notes = append(c.Notes, c.caveats(baseline.Run, candidate.Run)...)
	return c
}

func expectedPairs(baseline, candidate Side) int {
	if candidate.Run.Filtered {
		return len(candidate.Scenarios)
	}
	return max(len(candidate.Scenarios), len(baseline.Scenarios))
}

func tooFewPairs(paired, expected int) bool { return paired == 0 || 2*paired < expected }

func pairUp(baseline, candidate []eval.ScenarioResult) (pairs []pair, unpaired eval.ScenarioList) {
	pairs = make([]pair, 0, len(candidate))
	left := make(map[string]int, len(baseline))
	for i, s := range baseline {
		left[s.ID] = i
	}
	for j, after := range candidate {
		i, found := left[after.ID]
		delete(left, after.ID)
		if found && Alike(baseline[i], after) && baseline[i].Passed+baseline[i].Failed > 0 {
			pairs = append(pairs, pair{&baseline[i], &candidate[j]})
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

// listChanges sorts the pairs that ran by what became of them, and returns the candidate's results on them.
func (c *comparison) listChanges() (after eval.Tally) {
	var before eval.Tally
	c.attempts = make([]tallies, 0, len(c.pairs))
	for _, p := range c.pairs {
		c.attempts = append(c.attempts, tallies{p.before.Tally, p.after.Tally})
		if p.after.Total() == 0 { // the run stopped early
			continue
		}
		c.Paired++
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
	return after
}

// testPassRate runs both tests on whole attempts. Its outcome is an error if it turns on the candidate's errors.
func (c *comparison) testPassRate(alpha float64) eval.Outcome {
	counts := count(c.attempts, errorsFail)
	c.PValue, c.Approximate = Regression(counts)
	drops, approximate := Drops(counts)
	c.DropsPValue, c.Approximate = &drops, c.Approximate || approximate
	worstCase, _ := Regression(count(c.attempts, allFail))
	c.TooFewTrials = worstCase >= c.Level
	if f := flipsOf(counts); c.doubt == "" {
		c.DropBound = new(f.largestDrop(alpha))
		if !c.TooFewTrials {
			c.DetectableDrop = new(f.detectableDrop(c.Level))
		}
	}
	if c.PValue >= c.Level && drops >= c.Level*dropsShare {
		return eval.Pass
	}
	counts = count(c.attempts, errorsPass)
	if p, _ := Regression(counts); p < c.Level {
		return eval.Fail
	}
	if p, _ := Drops(counts); p < c.Level*dropsShare {
		return eval.Fail
	}
	return eval.Error
}

func blameErrors(errors int, run string) string {
	return fmt.Sprintf("the drop may be due to the %d attempts that could not be measured; `evalgate run retry %s` runs them again", errors, run)
}

func cutShort(run eval.Run) bool { return run.Status == eval.Cancelled || run.Status == eval.Stopped }

func whyCutShort(run eval.Run) string {
	return fmt.Sprintf("run %s was %s before it had finished", run.ID, run.Status)
}

func (c *comparison) caveats(baseline, candidate eval.Run) []string {
	var n notes
	n.add(c.TooFewTrials && c.Paired > 0, "there were too few trials for any drop to show, even to zero; add trials or scenarios")
	n.add(baseline.Scoring != candidate.Scoring,
		"the evaluators differ between the runs; `evalgate run rescore` scores the baseline's transcripts with the new ones")
	n.add(!reflect.DeepEqual(baseline.Judge, candidate.Judge), "the judge or its settings differ between the runs, which can move scores by itself")
	n.add(c.Approximate, "over %d scenarios have mixed results, so the p-value is from the normal approximation", MaxExact)
	n.add(cutShort(baseline), "%s", whyCutShort(baseline))
	return n
}

// Caveats returns a comparison's notes, without the one that Explain gives.
func Caveats(c eval.Comparison) []string {
	if c.Outcome == eval.Error && len(c.Notes) > 0 {
		return c.Notes[1:]
	}
	return c.Notes
}

// Explain states a comparison's outcome, and what drop it could have detected.
func Explain(c eval.Comparison) string {
	if c.Outcome == eval.Error && len(c.Notes) > 0 {
		return fmt.Sprintf("cannot compare with %s: %s", c.Baseline, c.Notes[0])
	}
	finding := "no regression shown"
	if c.Outcome == eval.Fail {
		finding = "a regression"
	} else if c.Tolerated {
		finding = "a drop within max_drop"
	}
	clauses := notes{fmt.Sprintf("%s against %s: %s then, %s now, over %s (p = %.3g)",
		finding, c.Baseline, percent(c.BaselinePassRate), percent(c.CandidatePassRate), Plural(c.Paired, "paired scenario"), c.PValue)}
	if p := c.DropsPValue; p != nil && c.Outcome == eval.Fail {
		clauses.add(c.PValue >= c.Level && *p < c.Level*dropsShare, "some scenarios dropped further than chance explains, whatever others gained (p = %.3g)", *p)
	}
	regressed := regressedEvaluators(c)
	clauses.add(regressed != nil, "the scores of %s got worse", strings.Join(regressed, ", "))
	clauses.add(c.TooFewTrials, "this run could have detected no drop in pass rate")
	if c.DetectableDrop != nil {
		clauses.add(true, "this run could have detected a drop of about %s", points(*c.DetectableDrop))
	}
	return strings.Join(clauses, "; ")
}

// Worse says how a run that is to be the baseline falls short of the one that it replaces, or returns "".
func Worse(old, next Side) string {
	c := compare(old, next, eval.DefaultAlpha)
	var ways notes
	lower := c.CandidatePassRate < c.BaselinePassRate
	ways.add(lower, "on the %d scenarios that they share, the pass rate goes from %s to %s (p = %.3g)",
		c.Paired, percent(c.BaselinePassRate), percent(c.CandidatePassRate), c.PValue)
	ways.add(!lower && next.Run.PassRate < old.Run.PassRate, "the pass rate goes from %s to %s", percent(old.Run.PassRate), percent(next.Run.PassRate))
	ways.add(c.NewlyFailing.Count > 0 && c.CandidatePassRate <= c.BaselinePassRate, "newly failing: %s", someOf(c.NewlyFailing.IDs))
	ways.add(len(ways) == 0 && *c.DropsPValue < c.Level*dropsShare, "some scenarios dropped further than chance explains")
	for _, e := range c.Evaluators {
		ways.add(e.Graded && e.PValue < eval.DefaultAlpha, "%s", movement(e))
	}
	if ways == nil {
		return ""
	}
	return fmt.Sprintf("the new baseline is worse than the old one, %s: %s", old.Run.ID, strings.Join(ways[:min(len(ways), maxNamed)], "; "))
}
