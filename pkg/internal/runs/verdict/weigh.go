package verdict

import (
	"fmt"
	"strings"

	"evalgate/pkg/eval"
)

// unweighedRule returns an error if some failure was weighed by no rule that could have failed, and otherwise nothing.
// It is for a run that meets all of the gate's rules, so no must-pass scenario has failed.
func unweighedRule(run Side, gate eval.Gate, c *comparison) []eval.Rule {
	if gate.MinPassRate != nil || run.Run.Failed == 0 {
		return nil
	}
	paired := map[string]bool{}
	if c != nil {
		for _, p := range c.pairs {
			paired[p.after.ID] = true
		}
	}
	pairsAreWeighed := c != nil && (!c.TooFewTrials || gate.MaxDrop != nil)
	// ownRule has the evaluators whose failures need no other rule.
	ownRule := map[string]bool{}
	for _, e := range run.Run.Evaluators {
		own := gate.Evaluators[e.Name]
		ownRule[e.Name] = e.Advisory || own.MinPassRate != nil || own.MinScore != nil
	}
	var ids []string
	var tooFew, unpaired bool
	for _, s := range run.Scenarios {
		if s.Failed == 0 || pairsAreWeighed && paired[s.ID] || failedOnlyBy(ownRule, s) {
			continue
		}
		ids = append(ids, s.ID)
		tooFew = tooFew || paired[s.ID]
		unpaired = unpaired || c != nil && !paired[s.ID]
	}
	if ids == nil {
		return nil
	}
	clauses := notes{fmt.Sprintf("no rule that could fail has weighed the failures in %s (%s)", Plural(len(ids), "scenario"), someOf(ids))}
	clauses.add(tooFew, "the baseline rule needs more trials or scenarios to show any drop")
	clauses.add(unpaired, "the baseline rule cannot weigh scenarios that are new, changed or unmeasured in the baseline until a run of them is approved")
	clauses.add(true, "add gate.min_pass_rate to say how many failures may pass (0 allows any)")
	return []eval.Rule{{Name: "unweighed_failures", Outcome: eval.Error, Detail: strings.Join(clauses, "; ")}}
}

func failedOnlyBy(evaluators map[string]bool, s eval.ScenarioResult) bool {
	failures := 0
	for _, e := range s.Evaluators {
		if e.Failed > 0 && !evaluators[e.Name] {
			return false
		}
		failures += e.Failed
	}
	return failures > 0
}
