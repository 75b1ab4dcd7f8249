package eval

import (
	"maps"
	"slices"
)

func (v *validator) gate(g *Gate, evaluators []Evaluator) {
	if g == nil {
		return
	}
	v.require(g.MinPassRate != nil || g.MustPass != nil || g.Baseline != "" || g.MaxDrop != nil || g.Evaluators != nil, "gate",
		"has no rule; add min_pass_rate, must_pass, baseline or evaluators, or remove it so that every attempt must pass")
	v.share("gate.min_pass_rate", g.MinPassRate)
	v.share("gate.max_error_rate", &g.MaxErrorRate)
	v.require(g.MaxDrop == nil || *g.MaxDrop > 0 && *g.MaxDrop < 1, "gate.max_drop",
		"must be between 0 and 1; five points of pass rate are 0.05, and no run can rule out every drop")
	v.require(g.Baseline == "" && g.Alpha == 0 || g.Alpha > 0 && g.Alpha < 1, "gate.alpha", "must be between 0 and 1, such as 0.05")
	v.match("gate.must_pass", g.MustPass)
	if g.Baseline != "" && g.Baseline != Approved && !IsPath(g.Baseline) {
		_, err := DatasetOf(g.Baseline)
		v.require(err == nil, "gate.baseline", "is %.80q; write approved, or a run id from `evalgate run list`, or a file such as ./baseline.json", g.Baseline)
	}
	v.evaluatorGates(g.Evaluators, evaluators)
}

func (v *validator) share(field string, value *float64) {
	v.require(value == nil || *value >= 0 && *value <= 1, field, "must be from 0 to 1; 90%% is 0.9")
}

func (v *validator) evaluatorGates(gates map[string]EvaluatorGate, evaluators []Evaluator) {
	v.require(gates == nil || len(gates) > 0, "gate.evaluators", "is empty; give an evaluator a rule, as in {pii: {min_pass_rate: 1}}, or remove it")
	if len(evaluators) == 0 {
		evaluators = DefaultEvaluators()
	}
	var names []string
	for _, e := range evaluators {
		names = append(names, e.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		at, g, i := "gate.evaluators."+name, gates[name], slices.Index(names, name)
		if i < 0 {
			v.require(false, at, "is not the name of an evaluator%s", advise(name, names))
			continue
		}
		v.require(g != EvaluatorGate{}, at, "has no rule; add min_pass_rate, min_score or baseline: true")
		v.share(at+".min_pass_rate", g.MinPassRate)
		if g.MinScore != nil {
			v.minScore(at+".min_score", *g.MinScore, evaluators[i])
		}
	}
}

func (v *validator) minScore(field string, least float64, e Evaluator) {
	v.require(!e.Not, field, "cannot apply to %s, which has not: true; use min_pass_rate", e.Name)
	if scale, known := e.Range(); known {
		v.require(least >= scale[0] && least <= scale[1], field, "is outside the scale of %s; write %g to %g", e.Name, scale[0], scale[1])
	}
}
