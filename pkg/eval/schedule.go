package eval

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
)

// ScheduleSpec says which saved suite to run, and when. Exactly one of Cron and Rate is set.
type ScheduleSpec struct {
	Name  string `json:"name"`
	Suite string `json:"suite"`
	// Version and Agent override the suite's, as in a Request.
	Version string `json:"version,omitempty"`
	Agent   string `json:"agent,omitempty"`
	// Cron has EventBridge's six fields, such as "0 2 * * ? *".
	Cron string `json:"cron,omitempty"`
	// Rate is a number of minutes, hours or days, such as "6 hours".
	Rate string `json:"rate,omitempty"`
	// TimeZone is an IANA name, such as Europe/Berlin. The default is UTC.
	TimeZone string `json:"timezone,omitempty"`
	// Monitor, unless nil, makes each firing score real conversations with the suite.
	Monitor *ScheduledMonitor `json:"monitor,omitempty"`
}

// Schedule runs a saved suite again and again.
type Schedule struct {
	ScheduleSpec
	Dataset string `json:"dataset"`
	Paused  bool   `json:"paused"`
	// InStack marks one that the stack's settings define. It has no Author or CreatedAt, and only a deployment changes it.
	InStack bool `json:"in_stack,omitempty"`
	// Author is whom its runs are started as.
	Author    string    `json:"author,omitempty"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	// LastDue is the latest time that it fired for, and LastRun the latest run that it started.
	LastDue time.Time `json:"last_due,omitzero"`
	LastRun string    `json:"last_run,omitempty"`
	// Problem says why it cannot start a run now, or else why it started none at LastDue.
	Problem string `json:"problem,omitempty"`
}

// Expression returns the schedule as EventBridge Scheduler writes it. Cron and Rate may be written that way too.
func (s ScheduleSpec) Expression() string {
	kind, fields := s.timing()
	return kind + "(" + strings.Join(fields, " ") + ")"
}

func (s ScheduleSpec) timing() (kind string, fields []string) {
	kind = "cron"
	if s.Cron == "" {
		kind = "rate"
	}
	text := strings.TrimSpace(cmp.Or(s.Cron, s.Rate))
	if inner, wrapped := strings.CutPrefix(text, kind+"("); wrapped {
		text = strings.TrimSuffix(inner, ")")
	}
	return kind, strings.Fields(text)
}

// Validate checks the names and the expression's shape. Scheduler checks the values of its fields, and the time zone.
func (s ScheduleSpec) Validate() error {
	if err := cmp.Or(dataset.CheckName("schedule", s.Name), dataset.CheckName("saved suite", s.Suite)); err != nil {
		return err
	}
	switch kind, fields := s.timing(); {
	case s.Monitor != nil && s.Version+s.Agent != "":
		return fault.New(fault.Invalid, "a schedule that monitors tests no version and calls no agent; leave both out")
	case s.Monitor != nil && s.Monitor.Target == "" && len(s.Monitor.LogGroups) == 0:
		return fault.New(fault.Invalid, "a schedule that monitors needs a target or log groups to read")
	case s.Monitor != nil && s.Monitor.Validate() != nil:
		return s.Monitor.Validate()
	case (s.Cron == "") == (s.Rate == ""):
		return fault.New(fault.Invalid, `give either a cron expression, such as "0 2 * * ? *", or a rate, such as "6 hours"`)
	case kind == "rate" && !regexp.MustCompile(`^[1-9][0-9]* (minute|hour|day)s?$`).MatchString(strings.Join(fields, " ")):
		return fault.New(fault.Invalid, `the rate %q is not a whole number of minutes, hours or days, such as "6 hours"`, s.Rate)
	case kind == "cron" && (len(fields) != 6 || (fields[2] == "?") == (fields[4] == "?")):
		return fault.New(fault.Invalid, `the cron expression %q is not in EventBridge's form: minute, hour, day of month, month, day of week (1 is Sunday) `+
			`and year, with ? for exactly one of the days. "0 2 * * ? *" is 02:00 daily, and "0 2 ? * MON-FRI *" on weekdays`, s.Cron)
	}
	return nil
}
