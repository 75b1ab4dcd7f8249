package eval

import (
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
)

// How many conversations one monitor scores, unless it says otherwise and at most.
const (
	DefaultSample = 1000
	MaxSample     = 10_000
)

// MonitorOptions say how many conversations to score, and how those that fail become items.
type MonitorOptions struct {
	// Sample is the most conversations to score. Zero means DefaultSample.
	Sample int `json:"sample,omitempty"`
	// Mask and Map are as in a dataset.Capture.
	Mask []string          `json:"mask,omitempty"`
	Map  map[string]string `json:"map,omitempty"`
}

// Validate checks the sample's size.
func (o MonitorOptions) Validate() error {
	if o.Sample < 0 || o.Sample > MaxSample {
		return fault.New(fault.Invalid, "a monitor scores 1 to %d conversations, not %d", MaxSample, o.Sample).
			Advise("change %s, or use a shorter window", fault.Parameter("sample"))
	}
	return nil
}

// Monitor asks for one window of real conversations to be scored.
type Monitor struct {
	// Suite, Name, Saved and Files are as in a Request.
	Suite string            `json:"suite,omitempty"`
	Name  string            `json:"name,omitempty"`
	Saved string            `json:"saved,omitempty"`
	Files map[string]string `json:"files,omitempty"`
	MonitorOptions
	// For logs, To defaults to now and From to a day before To. For files, an end that is not given is open.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
}

// LogSource is where in CloudWatch Logs production's spans are.
type LogSource struct {
	// Target stands for the log groups of one of the project's targets.
	Target    string   `json:"target,omitempty"`
	LogGroups []string `json:"log_groups,omitempty"`
}

// LogMonitor reads its conversations from CloudWatch Logs.
type LogMonitor struct {
	Monitor
	LogSource
}

// FileMonitor reads them from uploaded files, which it then removes.
type FileMonitor struct {
	Monitor
	Uploads []dataset.Upload `json:"uploads" minItems:"1" maxItems:"100"`
}

// ScheduledMonitor makes a schedule score the conversations since it last fired, in place of calling an agent.
type ScheduledMonitor struct {
	LogSource
	MonitorOptions
}

// Monitoring is what the run of a monitor read, and what it staged.
type Monitoring struct {
	// Source is the log groups or the files.
	Source string    `json:"source"`
	From   time.Time `json:"from,omitzero"`
	To     time.Time `json:"to,omitzero"`
	// Found counts the window's conversations, of which the run's scenarios are a sample.
	Found int `json:"found"`
	// Deferred counts those that a schedule left for its next window.
	Deferred int `json:"deferred,omitempty"`
	// Staged counts the items in Batch, and Repeats those left out because the dataset has or had one like them.
	Staged  int    `json:"staged"`
	Batch   string `json:"batch,omitempty"`
	Repeats int    `json:"repeats,omitempty"`
	// Groups has the most common kinds of failure, staged or not.
	Groups []dataset.FailureGroup `json:"groups,omitempty"`
	// Notes are among the run's.
	Notes []string `json:"notes,omitempty"`
}

// SuiteParser is ParseSuite, ParseMonitorSuite or ParseSavedSuite.
type SuiteParser func(yamlText []byte, defaultName string) (Suite, error)

// monitored stands in a monitor's suite for the column that a recorded agent names.
const monitored = "(spans)"

// ParseMonitorSuite is ParseSuite for a monitor. The suite needs no agent, and one that it has is not called.
// The settings that are about holding conversations are dropped.
func ParseMonitorSuite(yamlText []byte, defaultName string) (Suite, error) {
	return parseSuite(yamlText, defaultName, func(Suite, bool) bool { return true })
}

// ParseSavedSuite reads a suite that has evaluators and no agent as a monitor's, and any other as ParseSuite does.
func ParseSavedSuite(yamlText []byte, defaultName string) (Suite, error) {
	return parseSuite(yamlText, defaultName, func(s Suite, hasAgent bool) bool { return !hasAgent && len(s.Evaluators) > 0 })
}

// Monitors reports whether the suite was read as a monitor's.
func (s Suite) Monitors() bool { return s.Agent.Recorded == monitored }

func (s Suite) forMonitor() Suite {
	s.Agent = Agent{Recorded: monitored, Tools: monitored, Timeout: defaultTimeout}
	s.Trials, s.Rate, s.Stop, s.Columns = 1, 0, "", dataset.Roles{}
	s.Actor, s.Setup, s.Teardown = nil, nil, nil
	return s
}

// monitoring refuses what has a meaning only for a dataset's scenarios.
func (v *validator) monitoring(s Suite) {
	if !s.Monitors() {
		return
	}
	v.require(s.Evaluators != nil, "evaluators", "is missing; list some that need no ground truth, such as pii or helpfulness")
	v.require(!IsPath(s.Dataset), "dataset", "is a file, and a monitor stages its failures in a dataset; name one, as in dataset: support")
	v.require(s.Filter.IsZero(), "filter", "selects scenarios, and a monitor scores real conversations; remove it")
	if s.Gate != nil {
		v.require(s.Gate.Baseline == "", "gate.baseline", "pairs scenarios, and no conversation is in two windows; use min_pass_rate")
		v.require(s.Gate.MustPass == nil, "gate.must_pass", "selects by metadata, which real conversations lack; use gate.evaluators")
	}
}
