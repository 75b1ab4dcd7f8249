package eval

import "time"

// EventSource is the source of every event that a deployed stack puts on its EventBridge bus.
const EventSource = "evalgate"

// The events' detail types.
const (
	RunFinishedType      = "Run Finished"
	RunNotStartedType    = "Run Not Started"
	VersionPublishedType = "Version Published"
)

// Origin says which dataset of which stack an event is about.
type Origin struct {
	// Deployment is the stack's name.
	Deployment string `json:"deployment"`
	Project    string `json:"project"`
	Dataset    string `json:"dataset"`
}

// RunFinished is the detail of the event that every run ends with. It holds nothing of the scenarios.
type RunFinished struct {
	Origin
	Run string `json:"run"`
	// Version is 0 for a run of the draft.
	Version int     `json:"version"`
	Suite   string  `json:"suite"`
	Status  Status  `json:"status"`
	Verdict Outcome `json:"verdict"`
	Tally
	PassRate float64 `json:"pass_rate"`
	Flaky    int     `json:"flaky"`
	Cost     float64 `json:"cost"`
	Filtered bool    `json:"filtered"`
	// Overruled counts the attempts that pass only because people overruled a score, and Retried those that needed several tries.
	Overruled int `json:"overruled,omitempty"`
	Retried   int `json:"retried,omitempty"`
	// NotRun counts the attempts that were left out because the run stopped early.
	NotRun int `json:"not_run,omitempty"`
	// Baseline is empty, and NewlyFailing 0, for a run that was compared with none.
	Baseline     string    `json:"baseline,omitempty"`
	NewlyFailing int       `json:"newly_failing"`
	Trigger      string    `json:"trigger,omitempty"`
	StartedAt    time.Time `json:"started_at"`
	FinishedAt   time.Time `json:"finished_at"`
}

// RunNotStarted is the detail of the event for a schedule or a rule that fired and started no run.
type RunNotStarted struct {
	Origin
	Trigger string `json:"trigger"`
	Reason  string `json:"reason"`
}

// VersionPublished is the detail of the event for a new version of a dataset.
type VersionPublished struct {
	Origin
	Version int    `json:"version"`
	Label   string `json:"label,omitempty"`
	Items   int    `json:"items"`
	Digest  string `json:"digest"`
	Author  string `json:"author"`
}
