package eval

import (
	"regexp"
	"time"

	"evalgate/pkg/fault"
)

// Status is where a run stands. It says nothing of quality; the verdict does.
type Status string

// The statuses. All but Running are final, and only a Completed run can have a verdict other than Error.
const (
	Running   Status = "running"
	Completed Status = "completed"
	Cancelled Status = "cancelled"
	Stopped   Status = "stopped" // by its deadline, its budget or a failure
	Refused   Status = "refused" // the suite does not fit the scenarios; the agent was not called
)

// Request starts a run. Its optional fields override the suite's.
type Request struct {
	// Suite is the suite's YAML. Name is used if that has no name.
	Suite string `json:"suite,omitempty"`
	Name  string `json:"name,omitempty"`
	// Saved names a saved suite to use in place of Suite.
	Saved string `json:"saved,omitempty"`
	// Files gives, by setting, what stands for each file that Suite names: a dataset's reference, a run's id or the text.
	// The service reads no file itself.
	Files map[string]string `json:"files,omitempty"`

	Version string `json:"version,omitempty"`
	// Agent replaces the agent's URL, its runtime's endpoint name, its function, its model or its target, whichever it has.
	Agent    string   `json:"agent,omitempty"`
	Baseline string   `json:"baseline,omitempty"`
	Trials   int      `json:"trials,omitempty"`
	Filter   Filter   `json:"filter,omitzero"`
	Stop     Stopping `json:"stop,omitempty"`
	// Trigger records what started the run, such as a pipeline execution or a schedule.
	Trigger string `json:"trigger,omitempty"`
}

// Run is one evaluation. Until it has finished its verdict is Error and only the counts move; after that it never changes.
type Run struct {
	ID      string `json:"id"`
	Project string `json:"project"`
	Dataset string `json:"dataset"`
	// Version is 0 for a run of the draft.
	Version int    `json:"version"`
	Digest  string `json:"digest"`
	Suite   string `json:"suite"`
	// SavedSuite is the saved suite's revision, or 0, and SavedName what it is saved as. Older runs lack the name.
	SavedSuite int    `json:"saved_suite,omitempty"`
	SavedName  string `json:"saved_name,omitempty"`
	// Agent is the agent's address.
	Agent  string `json:"agent"`
	Status Status `json:"status"`
	// Parent is the run that this one retries or scores again.
	Parent   string `json:"parent,omitempty"`
	Filtered bool   `json:"filtered,omitempty"`
	Trigger  string `json:"trigger,omitempty"`
	// Monitor is set if the run scored real conversations. Its Version is then 0, and its Agent is their source.
	Monitor *Monitoring `json:"monitor,omitempty"`

	Scenarios int `json:"scenarios"`
	Trials    int `json:"trials"`
	Attempts  int `json:"attempts"`
	// Erased counts the scenarios whose ids and text an erasure has since removed. The figures still include them.
	Erased int `json:"erased,omitempty"`
	Summary
	Setup
	// Rescoring says what a rescore made of the version, columns and agent that it was given, where they differ from its parent's.
	Rescoring []string `json:"rescoring,omitempty"`
	// Notes says what was overruled, retried, filtered, not run or not checked. Every report and export has the same.
	Notes []string `json:"notes,omitempty"`

	Author     string    `json:"author"`
	StartedAt  time.Time `json:"started_at"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
}

// Setup is what was learned before the first attempt.
type Setup struct {
	// Unchecked names ground truth that the scenarios carry and no evaluator reads.
	Unchecked []string `json:"unchecked,omitempty"`
	// Estimate is the expected use of models.
	Estimate Spend `json:"estimate,omitzero"`
	// Priced lists whose tokens the suite has a price for, out of agent, actor and judge. A cost covers only those.
	Priced []string `json:"priced,omitempty"`
	// Judge is the judge's model and settings, and JudgeMode how it was made to answer in JSON.
	Judge     *Model `json:"judge,omitempty"`
	JudgeMode string `json:"judge_mode,omitempty"`
	// Scoring is a hash of the evaluators. Runs that differ in it were not measured alike.
	Scoring string `json:"scoring,omitempty"`
}

// Tally counts outcomes.
type Tally struct {
	Passed int `json:"passed"`
	Failed int `json:"failed"`
	Errors int `json:"errors"`
}

// Add counts one outcome.
func (t *Tally) Add(o Outcome) {
	switch o {
	case Pass:
		t.Passed++
	case Fail:
		t.Failed++
	default:
		t.Errors++
	}
}

// Plus returns the sum.
func (t Tally) Plus(u Tally) Tally {
	return Tally{t.Passed + u.Passed, t.Failed + u.Failed, t.Errors + u.Errors}
}

// Total returns how many outcomes were counted.
func (t Tally) Total() int { return t.Passed + t.Failed + t.Errors }

// Summary is a run's statistics and the gate's decision.
type Summary struct {
	Verdict Outcome `json:"verdict"`
	// Reasons says why the verdict is not a pass, most important first.
	Reasons []string `json:"reasons,omitempty"`
	Tally
	PassRate float64 `json:"pass_rate"`
	// Interval is the pass rate's 95% interval, over scenarios.
	Interval      [2]float64 `json:"pass_rate_interval"`
	StandardError float64    `json:"standard_error"`
	// PassHatK is pass^k for k = 1..trials.
	PassHatK   []float64    `json:"pass_hat_k"`
	Rules      []Rule       `json:"rules,omitempty"`
	Evaluators []Slice      `json:"evaluators,omitempty"`
	Slices     []Slice      `json:"slices,omitempty"`
	Flaky      ScenarioList `json:"flaky"`
	Failing    ScenarioList `json:"failing"`
	Comparison *Comparison  `json:"comparison,omitempty"`
	Latency    Latency      `json:"latency_ms"`
	Spend      Spend        `json:"spend,omitzero"`
	Restarts   int          `json:"restarts,omitempty"`
	// Unfinished counts the errors that are attempts with no result.
	Unfinished int `json:"unfinished,omitempty"`
	// NotRun counts the attempts that were left out because the run stopped early. No other figure includes them.
	// StopRisk is then the highest chance that they would have changed the verdict.
	NotRun   int     `json:"not_run"`
	StopRisk float64 `json:"stop_risk,omitempty"`
	// SkippedScores counts the scores that are Skipped, and CacheHits those that are Cached.
	SkippedScores int `json:"skipped_scores,omitempty"`
	CacheHits     int `json:"cache_hits,omitempty"`
	// HeldUp counts the attempts that spent a good part of their time waiting for the runner.
	HeldUp int `json:"held_up,omitempty"`
	// Tries counts the attempts that needed one try, two and so on. It is nil unless some were retried.
	Tries []int `json:"tries,omitempty"`
	// Timeouts counts the replies that did not come in time, in all tries.
	Timeouts  int       `json:"timeouts,omitempty"`
	Overruled Overruled `json:"overruled,omitzero"`
}

// Overruled counts the scores whose outcome people changed, and the attempts that pass only because of that.
type Overruled struct {
	Scores   int `json:"scores"`
	Attempts int `json:"attempts"`
}

// Rule is how one of the gate's rules came out.
type Rule struct {
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail"`
}

// Slice is the results of one evaluator, or of the scenarios with one metadata value ("key=value").
type Slice struct {
	Name string `json:"name"`
	Tally
	PassRate float64    `json:"pass_rate"`
	Interval [2]float64 `json:"interval"`
	// Mean is of the scores that have a value, and Valued is how many do.
	Mean   *float64 `json:"mean,omitempty"`
	Valued int      `json:"valued,omitempty"`
	// Scale is the lowest and the highest value of an evaluator that has a Mean.
	Scale         [2]float64 `json:"scale,omitzero"`
	LowerIsBetter bool       `json:"lower_is_better,omitempty"`
	// Advisory is the evaluator's setting, and Judged reports that a model gave its outcomes.
	Advisory bool `json:"advisory,omitempty"`
	Judged   bool `json:"judged,omitempty"`
	// Tested reports that the gate tests the evaluator's scores against the baseline's.
	Tested bool `json:"tested,omitempty"`
	// Classes is set for a label evaluator, and MRR, the mean reciprocal rank, for a retrieval evaluator.
	Classes *ClassReport `json:"classes,omitempty"`
	MRR     *float64     `json:"mrr,omitempty"`
}

// Latency is of whole attempts, in milliseconds.
type Latency struct {
	P50 int64 `json:"p50"`
	P95 int64 `json:"p95"`
	Max int64 `json:"max"`
}

// ScenarioList counts scenarios and names them, or in a stored run the first few.
type ScenarioList struct {
	Count int      `json:"count"`
	IDs   []string `json:"ids,omitempty"`
}

// AttemptQuery selects a run's attempts. They come in order of number.
type AttemptQuery struct {
	Outcome     Outcome
	Scenario    string
	Transcripts bool
}

var runID = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9_-]{0,63})-[0-9]{14}-[a-z0-9]{8}$`)

// DatasetOf returns the name of the dataset that a run id belongs to.
func DatasetOf(id string) (string, error) {
	match := runID.FindStringSubmatch(id)
	if match == nil {
		return "", fault.New(fault.Invalid, "%q is not a run id", id).Advise("%s shows them", fault.Action("run list"))
	}
	return match[1], nil
}
