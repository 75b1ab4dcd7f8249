package verdict

import (
	"math"
	"slices"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/text"
)

// maxQuoted is how many characters of a reason or a note a disagreement keeps.
const maxQuoted = 200

// Labelled is an attempt with the labels of its transcript.
type Labelled struct {
	Attempt eval.Attempt
	Labels  []eval.Label
}

// Agree sets a run's evaluators against labels, which come in order of attempt. known names the evaluators that there
// were when the labels were given.
func Agree(run eval.Run, labelled []Labelled, known []string) eval.Agreement {
	result := eval.Agreement{Run: run.ID, Evaluators: []eval.EvaluatorAgreement{}}
	named := map[string]int{}
	for _, l := range labelled {
		for _, label := range l.Labels {
			named[label.Evaluator]++
			result.Labels++
		}
	}
	used := map[string]bool{"": true}
	for _, e := range run.Evaluators {
		a := eval.EvaluatorAgreement{Name: e.Name}
		if named[e.Name]+named[""] == 0 && !slices.Contains(known, e.Name) {
			a.LabelsOf = lender(run, e, named)
		}
		if measure(&a, labelled); a.Agreement.Of+a.Unscored > 0 {
			result.Evaluators = append(result.Evaluators, a)
			used[a.Name], used[a.LabelsOf] = true, true
		}
	}
	for name, count := range named {
		if !used[name] {
			result.Unused += count
		}
	}
	for i := range result.Evaluators {
		all := &result.Evaluators[i].Disagreements
		*all = (*all)[:min(len(*all), eval.MaxDisagreements/len(result.Evaluators))]
	}
	return result
}

// lender returns the one evaluator that all labels name, if a newer one looks like its rival or its successor.
func lender(run eval.Run, newer eval.Slice, named map[string]int) string {
	for name := range named {
		gone := !slices.ContainsFunc(run.Evaluators, func(e eval.Slice) bool { return e.Name == name })
		if len(named) == 1 && (newer.Judged || gone) {
			return name
		}
	}
	return ""
}

// labelFor prefers the label that names the evaluator to one for every evaluator.
func labelFor(a eval.EvaluatorAgreement, labels []eval.Label) (eval.Label, bool) {
	for _, name := range []string{a.Name, a.LabelsOf} {
		if i := slices.IndexFunc(labels, func(l eval.Label) bool { return l.Evaluator == name }); i >= 0 {
			return labels[i], true
		}
	}
	return eval.Label{}, false
}

func measure(a *eval.EvaluatorAgreement, labelled []Labelled) {
	var agreed, falsePasses, falseFails clustered
	for _, l := range labelled {
		label, found := labelFor(*a, l.Labels)
		if !found {
			continue
		}
		var score eval.Score
		if i := slices.IndexFunc(l.Attempt.Scores, func(s eval.Score) bool { return s.Evaluator == a.Name }); i >= 0 {
			score = l.Attempt.Scores[i]
		} else if label.Evaluator != a.Name {
			continue
		}
		outcome := score.Original()
		if outcome != eval.Pass && outcome != eval.Fail {
			a.Unscored++
			continue
		}
		wrong := outcome != label.Verdict
		agreed.add(l.Attempt.Scenario, !wrong)
		if label.Verdict == eval.Pass {
			falseFails.add(l.Attempt.Scenario, wrong)
		} else {
			falsePasses.add(l.Attempt.Scenario, wrong)
		}
		if wrong {
			a.Disagreements = append(a.Disagreements, eval.Disagreement{
				Attempt: l.Attempt.Number, Scenario: l.Attempt.Scenario, Trial: l.Attempt.Trial,
				Outcome: outcome, Reason: text.Clip(score.Reason, maxQuoted), Verdict: label.Verdict, Note: text.Clip(label.Note, maxQuoted),
			})
		}
	}
	a.Agreement, a.FalsePasses, a.FalseFails = agreed.proportion(), falsePasses.proportion(), falseFails.proportion()
	table := [2][2]int{
		{a.FalsePasses.Of - a.FalsePasses.Count, a.FalsePasses.Count},
		{a.FalseFails.Count, a.FalseFails.Of - a.FalseFails.Count},
	}
	if kappa, ok := Kappa(table); ok {
		a.Kappa, a.KappaInterval = &kappa, kappaInterval(table, kappa)
	}
}

// clustered counts cases by scenario, since the trials of one are not independent. They come a scenario at a time.
type clustered struct {
	scenario string
	counts   []Count
}

func (c *clustered) add(scenario string, hit bool) {
	if c.counts == nil || scenario != c.scenario {
		c.scenario, c.counts = scenario, append(c.counts, Count{})
	}
	last := &c.counts[len(c.counts)-1]
	if last.Trials++; hit {
		last.Passes++
	}
}

func (c clustered) proportion() eval.Proportion {
	var rate Rate
	for _, count := range c.counts {
		rate.Add(count)
	}
	return eval.Proportion{Count: int(rate.passes), Of: int(rate.trials), Rate: rate.Mean(), Interval: rate.Interval()}
}

// kappaInterval uses the large-sample variance of Fleiss, Cohen and Everitt. It returns nil if that is zero.
func kappaInterval(table [2][2]int, kappa float64) *[2]float64 {
	n := float64(table[0][0] + table[0][1] + table[1][0] + table[1][1])
	row := func(i int) float64 { return float64(table[i][0]+table[i][1]) / n }
	column := func(j int) float64 { return float64(table[0][j]+table[1][j]) / n }
	chance := row(0)*column(0) + row(1)*column(1)
	mean := kappa - chance*(1-kappa)
	sum := -mean * mean
	for i := range 2 {
		for j := range 2 {
			term := (column(i) + row(j)) * (1 - kappa)
			if i == j {
				term = 1 - term
			}
			sum += float64(table[i][j]) / n * term * term
		}
	}
	if sum < sameScore {
		return nil
	}
	reach := z95 * math.Sqrt(sum/n) / (1 - chance)
	return &[2]float64{max(-1, kappa-reach), min(1, kappa+reach)}
}
