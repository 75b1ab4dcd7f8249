package attempt

import (
	"cmp"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/evaluator/registry"
)

// freeFirst returns the evaluators in the order in which to run them, so that a free check can spare the judges.
func (h *harness) freeFirst() []*registry.Compiled {
	if !h.skipsJudges {
		return h.evaluators
	}
	judges := slices.DeleteFunc(slices.Clone(h.evaluators), func(e *registry.Compiled) bool { return !judged(e) })
	return append(slices.DeleteFunc(slices.Clone(h.evaluators), judged), judges...)
}

func judged(e *registry.Compiled) bool { return e.Needs.Judge || e.Spec.Type == "agentcore" }

// inSuiteOrder undoes freeFirst.
func (h *harness) inSuiteOrder(scores []eval.Score) []eval.Score {
	if h.skipsJudges {
		slices.SortFunc(scores, func(a, b eval.Score) int { return h.indexOf(a) - h.indexOf(b) })
	}
	return scores
}

func (h *harness) indexOf(score eval.Score) int {
	return slices.IndexFunc(h.evaluators, func(e *registry.Compiled) bool { return e.Spec.Name == score.Evaluator })
}

// skip returns the score that stands for a judge's, if a check has failed the attempt and no rule needs to know more.
// It is an error, so that the attempt cannot pass without the judge if that check is overruled.
func (h *harness) skip(e *registry.Compiled, scores []eval.Score) (score eval.Score, skipped bool) {
	if !h.skipsJudges || !judged(e) {
		return score, false
	}
	gate := cmp.Or(h.suite.Gate, &eval.Gate{})
	i := slices.IndexFunc(scores, func(s eval.Score) bool {
		// Without min_pass_rate, a check's own rule can excuse its failure. The gate then has to know of any other.
		mayBeExcused := gate.MinPassRate == nil && gate.Evaluators[s.Evaluator] != eval.EvaluatorGate{}
		return s.Outcome == eval.Fail && !s.Advisory && !judged(h.evaluators[h.indexOf(s)]) && !mayBeExcused
	})
	if hasRule := (gate.Evaluators[e.Spec.Name] != eval.EvaluatorGate{}); i < 0 || hasRule {
		return score, false
	}
	return eval.Score{
		Evaluator: e.Spec.Name, Type: e.Spec.Type, Advisory: e.Spec.Advisory, Outcome: eval.Error, Skipped: true,
		Reason: "the judge was not asked, as " + scores[i].Evaluator + " had already failed the attempt",
	}, true
}

// countCalls adds what all trials of a scenario would take, with conversations of so many turns.
func (s *stock) countCalls(scenario dataset.Scenario, turns int, applying []*registry.Compiled) {
	trials := s.job.Suite.Trials
	if s.job.Suite.Agent.Recorded == "" {
		s.calls.Agent += turns * trials
	}
	if scenario.Actor != nil {
		s.calls.Actor += turns * trials
	}
	for _, e := range applying {
		if e.Needs.Judge {
			s.calls.Judge += trials
		} else if e.Calls() {
			s.calls.Evaluators += trials
		}
	}
}
