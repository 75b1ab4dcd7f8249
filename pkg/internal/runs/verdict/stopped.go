package verdict

import (
	"fmt"
	"slices"

	"evalgate/pkg/eval"
)

// whatRan returns the tally as it stands, with the attempts that have no result left out, where otherwise they are errors.
func (t *Tally) whatRan() *Tally {
	ran := *t
	ran.scenarios, ran.stoppedEarly = slices.Clone(t.scenarios), true
	for number, added := range t.added {
		if !added {
			ran.scenarios[number/t.suite.Trials].Errors--
		}
	}
	ran.summary.NotRun, ran.summary.Unfinished = t.summary.Unfinished, 0
	return &ran
}

func (t *Tally) notRun(number int) bool { return t.stoppedEarly && !t.added[number] }

// judgedOnWhatRan are the rules that need no forecast to be decided in a run that stopped early.
var judgedOnWhatRan = []string{"max_error_rate", "unweighed_failures"}

// FinishEarly is Finish for a run that stopped because a Stopper had settled these rules. The figures are of what ran.
func (t *Tally) FinishEarly(run eval.Run, baseline *Side, settled Settled) (eval.Summary, []eval.ScenarioResult) {
	summary, scenarios := t.whatRan().Finish(run, baseline)
	summary.StopRisk, summary.PassHatK = Risk, []float64{} // few scenarios have had all their trials
	summary.Verdict, summary.Reasons = eval.Pass, nil
	var errors []string
	for i := range summary.Rules {
		rule := &summary.Rules[i]
		settle(rule, settled[rule.Name])
		switch rule.Outcome {
		case eval.Fail:
			summary.Verdict, summary.Reasons = eval.Fail, append(summary.Reasons, rule.Detail)
		case eval.Error:
			errors = append(errors, rule.Detail)
		}
		if rule.Name == "baseline" && summary.Comparison != nil {
			settleComparison(summary.Comparison, rule.Outcome)
		}
	}
	if summary.Verdict == eval.Pass && errors != nil {
		summary.Verdict, summary.Reasons = eval.Error, errors
	}
	return summary, scenarios
}

// settle gives a rule that was applied to what ran the outcome that was forecast for it, which is empty if none was.
func settle(rule *eval.Rule, forecast eval.Outcome) {
	switch {
	case rule.Name == "max_error_rate":
		rule.Detail = "judged only on what ran: " + rule.Detail
	case forecast == rule.Outcome || slices.Contains(judgedOnWhatRan, rule.Name):
	case forecast == eval.Fail:
		rule.Outcome, rule.Detail = eval.Fail, "the whole run would fail this rule, though what ran is too little to fail it alone: "+rule.Detail
	case forecast == eval.Pass:
		rule.Outcome, rule.Detail = eval.Pass, "the whole run would pass this rule, though what ran does not pass it alone: "+rule.Detail
	default:
		rule.Outcome, rule.Detail = eval.Error, "not decided, as the run stopped early"
	}
}

func settleComparison(c *eval.Comparison, outcome eval.Outcome) {
	if c.Outcome == outcome {
		return
	}
	c.Notes = Caveats(*c)
	if c.Outcome = outcome; outcome == eval.Error {
		c.Notes = append([]string{"the run stopped early, for another rule"}, c.Notes...)
	}
}

// savingNotes says what a run did not do, to save calls.
func savingNotes(run eval.Run) []string {
	var n notes
	n.add(run.NotRun > 0, "the run stopped early: %d of %d attempts were not run, and the risk that they would change the verdict is at most %s; "+
		"the figures are of what ran, and `evalgate run resume %s` runs the rest, or shows the run that did", run.NotRun, run.Attempts, percent(run.StopRisk), run.ID)
	n.add(run.NotRun > 0 && run.Verdict != eval.Fail, "that risk leaves out max_error_rate, which is judged only on what ran: "+
		"the other attempts may have errors that would break it")
	n.add(run.SkippedScores > 0, "judges were not asked for %s, as a free check had already failed the attempt; "+
		"their figures leave those attempts out", Plural(run.SkippedScores, "score"))
	n.add(run.CacheHits > 0, "%s came from the judge's cache", Plural(run.CacheHits, "score"))
	return n
}

func whyNotWhole(run eval.Run) string {
	return fmt.Sprintf("run %s stopped early; `evalgate run resume %[1]s` runs the rest", run.ID)
}
