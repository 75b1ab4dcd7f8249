package eval

// Approved, as a baseline, means the run that was last approved for the dataset and suite name.
const Approved = "approved"

// Gate lists the rules that a run must meet. Without one, every attempt must pass.
type Gate struct {
	MinPassRate *float64 `json:"min_pass_rate,omitempty" yaml:"min_pass_rate"`
	// MustPass selects scenarios whose every trial must pass.
	MustPass Match `json:"must_pass,omitempty" yaml:"must_pass"`
	// Baseline is Approved or a run id.
	Baseline     string  `json:"baseline,omitempty" yaml:"baseline"`
	Alpha        float64 `json:"alpha,omitempty" yaml:"alpha"`
	MaxErrorRate float64 `json:"max_error_rate,omitempty" yaml:"max_error_rate"`
	// MaxDrop passes only once a larger drop from the baseline's pass rate is ruled out.
	MaxDrop *float64 `json:"max_drop,omitempty" yaml:"max_drop"`
	// Evaluators has rules for single evaluators, by name.
	Evaluators map[string]EvaluatorGate `json:"evaluators,omitempty" yaml:"evaluators"`
}

// EvaluatorGate lists the rules that one evaluator's scores must meet.
type EvaluatorGate struct {
	MinPassRate *float64 `json:"min_pass_rate,omitempty" yaml:"min_pass_rate"`
	// MinScore is the least mean, on the evaluator's own scale.
	MinScore *float64 `json:"min_score,omitempty" yaml:"min_score"`
	// Baseline tests the scores against those of the gate's baseline.
	Baseline bool `json:"baseline,omitempty" yaml:"baseline"`
}

// DefaultEvaluators returns those of a suite that lists none. They check all the ground truth that a scenario can carry.
func DefaultEvaluators() []Evaluator {
	return []Evaluator{
		{Type: "trajectory", Name: "trajectory", Mode: "in_order"},
		{Type: "assertions", Name: "assertions"},
		{Type: "correctness", Name: "correctness"},
	}
}

// Range returns the lowest and the highest value of the evaluator's scores. known is false, and the range a guess,
// for one that is answered by a service with a scale of its own.
func (e Evaluator) Range() (scale [2]float64, known bool) {
	if len(e.Scale) == 2 {
		return [2]float64(e.Scale), true
	}
	return [2]float64{0, 1}, e.Type != "lambda" && e.Type != "agentcore"
}
