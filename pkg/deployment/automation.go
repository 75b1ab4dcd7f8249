package deployment

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
)

// Automation holds the settings of gates, schedules and notifications.
type Automation struct {
	// Deployment is the stack's name, which events and metrics carry.
	Deployment string `json:"deployment,omitempty"`
	// Bus is empty for the default event bus, and Topic for no messages.
	Bus   string `json:"bus,omitempty"`
	Topic string `json:"topic,omitempty"`

	Scheduler Scheduler `json:"scheduler,omitzero"`
	// Schedules are those that the stack owns, by project, for the api function to list. A trigger has those that monitor.
	Schedules map[string][]eval.Schedule `json:"schedules,omitempty"`
	Binding   Binding                    `json:"binding,omitzero"`
}

// The CloudWatch namespace, and the metric that the stack has an alarm on.
const (
	MetricNamespace  = "evalgate"
	NotStartedMetric = "RunsNotStarted"
)

// Scheduler is what the api function needs to make schedules.
type Scheduler struct {
	Group       string `json:"group"`
	Role        string `json:"role"`
	DeadLetters string `json:"deadLetters"`
	// Functions is what precedes the name in a function's ARN.
	Functions string `json:"functions"`
}

// TriggerName returns the name of a project's trigger function. Deriving it keeps the api function's settings small.
func (s Scheduler) TriggerName(project string) string {
	return fmt.Sprintf("%s-trigger-%.24s-%.4x", s.Group, project, sha256.Sum256([]byte(project)))
}

// Binding confines a gate or a trigger, whose callers bypass the API's authorisation.
type Binding struct {
	Project string `json:"project"`
	// Caller is the function's role, which tag rules are applied to.
	Caller string `json:"caller"`
	// Datasets, unless empty, are the only ones that a gate may run.
	Datasets   []string `json:"datasets,omitempty"`
	MayApprove bool     `json:"mayApprove,omitempty"`
}

// GateParameters are a pipeline action's UserParameters. They name either a Dataset and its saved Suite, or a File.
type GateParameters struct {
	Dataset string `json:"dataset,omitempty"`
	Suite   string `json:"suite,omitempty"`
	// File is a suite's path in the first input artifact.
	File string `json:"file,omitempty"`
	// Version and Agent override the suite's.
	Version string `json:"version,omitempty"`
	Agent   string `json:"agent,omitempty"`
	// Approve makes a passing run of a saved suite the new baseline.
	Approve bool `json:"approve,omitempty"`
	// Execution is recorded in the run's trigger.
	Execution string `json:"execution,omitempty"`
	// Pipeline is the pipeline's name. It spares the gate a search when GetJobDetails does not describe the job.
	Pipeline string `json:"pipeline,omitempty"`
}

// Validate refuses parameters that do not name one suite, or that would approve what may not be.
func (p GateParameters) Validate() error {
	switch {
	case (p.File == "") == (p.Suite == "") || p.Suite != "" && p.Dataset == "":
		return fault.New(fault.Invalid, `UserParameters: give either "dataset" and its saved "suite", or the "file" of a suite in the input artifact`)
	case p.Approve && p.File != "":
		return fault.New(fault.Invalid, "UserParameters: only a saved suite's run can be approved, or whoever edits the file would set the baseline; "+
			"save it with `evalgate suite put`")
	case p.Approve && p.Version == dataset.Draft:
		return fault.New(fault.Invalid, "UserParameters: a run of the draft cannot be approved; test a published version")
	}
	return nil
}

// Firing is what a schedule or an EventBridge rule sends to a trigger.
type Firing struct {
	Dataset string `json:"dataset"`
	// Suite, Version and Agent say what to run, unless there is a Key.
	Suite   string `json:"suite,omitempty"`
	Version string `json:"version,omitempty"`
	Agent   string `json:"agent,omitempty"`

	// Schedule fired for Time. One that was made through the API has the Key of its record, which says what to run and as whom.
	Schedule string `json:"schedule,omitempty"`
	Time     string `json:"time,omitempty"`
	Key      string `json:"key,omitempty"`

	// Event is the id of the event that Rule matched.
	Rule  string `json:"rule,omitempty"`
	Event string `json:"event,omitempty"`
}

// ScheduleInput returns f as a schedule's input, in which Scheduler fills in the time.
func (f Firing) ScheduleInput() string {
	f.Time = "<aws.scheduler.scheduled-time>"
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // or Scheduler would not see the placeholder
	_ = encoder.Encode(f)        // it holds only strings
	return strings.TrimSpace(text.String())
}

// How long and how often Scheduler retries a delivery, before it goes to the dead-letter queue.
const (
	DeliverySeconds = 3600
	DeliveryRetries = 10
)

// TriggerSeconds is a trigger function's timeout.
const TriggerSeconds = 30
