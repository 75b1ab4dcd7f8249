package eval

import "time"

// Limits on labels.
const (
	// MaxLabels is how many a run may have, together with its retries and rescores.
	MaxLabels = 20_000
	// MaxDisagreements is how many an Agreement lists, shared among its evaluators.
	MaxDisagreements = 2000
)

// Label is a person's verdict on one transcript. It is for measuring evaluators, and changes no outcome.
// It counts in every run that has the transcript.
type Label struct {
	Scenario string `json:"id"`
	// Trial counts from 1, and may be left out in a run of one trial.
	Trial int `json:"trial,omitempty"`
	// Evaluator is the one whose question the person answered. Empty means every evaluator.
	Evaluator string  `json:"evaluator,omitempty"`
	Verdict   Outcome `json:"verdict" enum:"pass,fail"`
	Note      string  `json:"note,omitempty"`
	// Line, if given, is where in a file the label came from. Problems are reported with it.
	Line int `json:"line,omitempty"`
	// The service sets the rest.
	Attempt   int       `json:"attempt" required:"false"`
	Author    string    `json:"author,omitempty"`
	CreatedAt time.Time `json:"created_at,omitzero"`
}

// LabelBatch is labels to store, wholly or not at all. Each replaces any earlier one of its transcript and evaluator.
type LabelBatch struct {
	Labels []Label `json:"labels"`
	// Replace drops all earlier labels of the run, its parents and their children.
	Replace bool `json:"replace,omitempty"`
}

// Agreement is how far a run's evaluators agree with people's labels.
type Agreement struct {
	Run string `json:"run"`
	// Labels counts those of the run's transcripts. Unused of them name an evaluator that the run does not have.
	Labels     int                  `json:"labels"`
	Unused     int                  `json:"unused,omitempty"`
	Evaluators []EvaluatorAgreement `json:"evaluators"`
}

// EvaluatorAgreement sets one evaluator's own outcomes, before any overruling, against the labels.
type EvaluatorAgreement struct {
	Name string `json:"name"`
	// LabelsOf is set for an evaluator that came after the labels, and is held against those of this other one.
	LabelsOf string `json:"labels_of,omitempty"`
	// Unscored counts the labelled transcripts that it gave no pass or fail. They are in none of the figures.
	Unscored  int        `json:"unscored"`
	Agreement Proportion `json:"agreement"`
	// Kappa is Cohen's. It is nil when undefined, and its 95% interval when that would have no width.
	Kappa         *float64    `json:"kappa,omitempty"`
	KappaInterval *[2]float64 `json:"kappa_interval,omitempty"`
	// FalsePasses is out of what people failed, and FalseFails out of what they passed.
	FalsePasses   Proportion     `json:"false_passes"`
	FalseFails    Proportion     `json:"false_fails"`
	Disagreements []Disagreement `json:"disagreements,omitempty"`
}

// Proportion is a count out of a total, with its rate and the rate's 95% interval.
type Proportion struct {
	Count    int        `json:"count"`
	Of       int        `json:"of"`
	Rate     float64    `json:"rate"`
	Interval [2]float64 `json:"interval"`
}

// Disagreement is a transcript on which an evaluator's outcome is not a person's verdict.
type Disagreement struct {
	Attempt  int     `json:"attempt"`
	Scenario string  `json:"id"`
	Trial    int     `json:"trial"`
	Outcome  Outcome `json:"outcome"`
	Reason   string  `json:"reason,omitempty"`
	Verdict  Outcome `json:"verdict"`
	Note     string  `json:"note,omitempty"`
}
