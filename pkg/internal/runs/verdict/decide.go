package verdict

import (
	"slices"
	"strings"

	"evalgate/pkg/eval"
)

const (
	noEvaluator  = "no evaluator applies to this scenario; give it something to expect, or add an evaluator that covers it"
	onlyAdvisory = "only advisory evaluators apply to this scenario, so nothing was measured; add one that is not advisory"
)

// Decide returns the outcome of a whole conversation's scores and, unless it passed, why. A failure is certain
// whatever else could not be told, so it outranks an error. Advisory scores have no say.
func Decide(scores []eval.Score) (eval.Outcome, string) {
	if len(scores) == 0 {
		return eval.Error, noEvaluator
	}
	if !slices.ContainsFunc(scores, func(s eval.Score) bool { return !s.Advisory }) {
		return eval.Error, onlyAdvisory
	}
	var failures, errors []string
	for _, score := range scores {
		reason := strings.TrimSuffix(score.Evaluator+": "+score.Reason, ": ")
		switch {
		case score.Advisory || score.Outcome == eval.Pass:
		case score.Outcome == eval.Fail:
			failures = append(failures, reason)
		default:
			errors = append(errors, reason)
		}
	}
	switch {
	case failures != nil:
		return eval.Fail, strings.Join(failures, "; ")
	case errors != nil:
		return eval.Error, strings.Join(errors, "; ")
	}
	return eval.Pass, ""
}

// Concord is how far people agreed with the judge on the scores that they reviewed.
type Concord struct {
	Reviewed int `json:"reviewed"`
	Agreed   int `json:"agreed"`
	// Kappa is Cohen's kappa. It is nil when undefined, as when everyone passed everything.
	Kappa *float64 `json:"kappa,omitempty"`
}

// Agreement compares each judged pass or fail with its newest annotation.
func Agreement(annotations []eval.Annotation) Concord {
	type score struct {
		attempt   int
		evaluator string
	}
	newest := map[score]eval.Annotation{}
	for _, a := range annotations {
		key := score{a.Attempt, a.Evaluator}
		if a.Judged && (a.Original == eval.Pass || a.Original == eval.Fail) && !a.CreatedAt.Before(newest[key].CreatedAt) {
			newest[key] = a
		}
	}
	rating := map[eval.Outcome]int{eval.Fail: 0, eval.Pass: 1}
	var table [2][2]int
	for _, a := range newest {
		table[rating[a.Original]][rating[a.Outcome]]++
	}
	concord := Concord{Reviewed: len(newest), Agreed: table[0][0] + table[1][1]}
	if kappa, ok := Kappa(table); ok {
		concord.Kappa = &kappa
	}
	return concord
}
