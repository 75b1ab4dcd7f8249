package eval

import "time"

// ScenarioResult is all trials of one scenario.
type ScenarioResult struct {
	ID string `json:"id"`
	// Hash covers the conversation and its ground truth, and not metadata or descriptions.
	Hash string `json:"hash"`
	// Reads has a hash of each further value that the suite reads from the scenario, by name.
	// Runs are paired on ID, on Hash, and on the names that both have here.
	Reads map[string]string `json:"reads,omitempty"`
	Tally
	MustPass bool `json:"must_pass,omitempty"`
	// Erased reports that only the outcomes are left. Such a scenario is in no comparison.
	Erased bool `json:"erased,omitempty"`
	// Slices are the scenario's metadata values, as "key=value".
	Slices []string `json:"slices,omitempty"`
	// Evaluators has an entry for each that applies to the scenario, once the run has finished.
	Evaluators []EvaluatorResult `json:"evaluators,omitempty"`
}

// Flaky reports whether the scenario both passed and failed.
func (r ScenarioResult) Flaky() bool { return r.Passed > 0 && r.Failed > 0 }

// EvaluatorResult is one evaluator's scores on all trials of one scenario.
type EvaluatorResult struct {
	Name string `json:"name"`
	Tally
	// Values has one for each pass and failure, in order of trial, if the evaluator grades.
	Values []float64 `json:"values,omitempty"`
}

// Comparison is a candidate run against a baseline, over the scenarios that both tested.
type Comparison struct {
	Baseline  string `json:"baseline"`
	Candidate string `json:"candidate"`
	// Outcome is Fail for a regression, and Error when that could not be told.
	Outcome Outcome `json:"outcome"`
	// PValue is of the test on the pass rate, which finds a regression below Level.
	PValue float64 `json:"p_value"`
	Level  float64 `json:"level,omitempty"`
	// DropsPValue is of the test on the scenarios that got worse, which finds a regression below a fifth of Level.
	DropsPValue *float64 `json:"drops_p_value,omitempty"`
	// Approximate reports that a p-value is from the normal approximation.
	Approximate       bool    `json:"approximate,omitempty"`
	Paired            int     `json:"paired"`
	BaselinePassRate  float64 `json:"baseline_pass_rate"`
	CandidatePassRate float64 `json:"candidate_pass_rate"`
	// DetectableDrop is the drop in pass rate that runs like these show about four times in five.
	// It is nil when they could show none.
	DetectableDrop *float64 `json:"detectable_drop,omitempty"`
	// DropBound is the largest drop in pass rate that is not ruled out. It is negative when any drop is.
	DropBound    *float64     `json:"drop_bound,omitempty"`
	NewlyFailing ScenarioList `json:"newly_failing"`
	Fixed        ScenarioList `json:"fixed"`
	Flaky        ScenarioList `json:"flaky"`
	Unpaired     ScenarioList `json:"unpaired"`
	// Tolerated reports a regression that passes, because the gate's max_drop allows for it.
	Tolerated bool `json:"tolerated,omitempty"`
	// TooFewTrials reports that no drop, however large, could have been significant.
	TooFewTrials bool              `json:"too_few_trials,omitempty"`
	Evaluators   []EvaluatorChange `json:"evaluators,omitempty"`
	Notes        []string          `json:"notes,omitempty"`
}

// EvaluatorChange is how one evaluator's scores moved, over the paired scenarios that it scored in both runs.
type EvaluatorChange struct {
	Name   string `json:"name"`
	Paired int    `json:"paired"`
	// Graded reports that the means are of scores on the evaluator's scale. Otherwise they are pass rates.
	Graded        bool    `json:"graded,omitempty"`
	BaselineMean  float64 `json:"baseline_mean"`
	CandidateMean float64 `json:"candidate_mean"`
	Change        float64 `json:"change"`
	// Interval is the change's 95% interval. It is nil when there is too little to give one.
	Interval *[2]float64 `json:"interval,omitempty"`
	// PValue is one-sided, for a change for the worse.
	PValue      float64 `json:"p_value"`
	Approximate bool    `json:"approximate,omitempty"`
	// Outcome, Level and Detail are set if the gate tests this evaluator. It finds a regression below Level.
	Outcome Outcome `json:"outcome,omitempty"`
	Level   float64 `json:"level,omitempty"`
	Detail  string  `json:"detail,omitempty"`
}

// Approval makes a run the baseline of its dataset and suite name.
type Approval struct {
	Run       string    `json:"run"`
	Suite     string    `json:"suite"`
	Author    string    `json:"author"`
	CreatedAt time.Time `json:"created_at"`
	// Replaces is the baseline before this one. Warning, unless empty, says how this one is worse.
	Replaces string `json:"replaces,omitempty"`
	Warning  string `json:"warning,omitempty"`
}
