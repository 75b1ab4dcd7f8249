// Package check holds the evaluators that need no model.
package check

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/placeholder"
	"evalgate/pkg/internal/kit/text"
)

// Truth is a set of the kinds of ground truth that a scenario can carry.
type Truth uint8

// The kinds.
const (
	ExpectedResponse Truth = 1 << iota
	ExpectedTrajectory
	ExpectedArguments
	Assertions
)

// Check is a compiled evaluator. It is safe for concurrent use.
type Check struct {
	eval.Evaluator
	reads      Truth
	needsTools bool
	// needs limits the check to the scenarios that carry this ground truth.
	needs Truth
	// placeholders limits a check that has no `when` to the scenarios that have these values.
	placeholders []string
	score        func(subject) eval.Score
	// survey is nil for a check that looks at one scenario at a time.
	survey func(dataset.Scenario, *Survey)
}

// subject is what a check scores.
type subject struct {
	scenario   dataset.Scenario
	transcript eval.Transcript
	survey     *Survey
}

var compilers = map[string]func(*Check) error{
	"trajectory":      compileTrajectory,
	"forbidden_tools": compileForbidden,
	"equals":          compileEquals,
	"contains":        compileContains,
	"regex":           compileRegex,
	"json_schema":     compileSchema,
	"number":          compileNumber,
	"latency":         compileLatency,
	"pii":             compilePII,
	"cel":             compileCEL,
}

// Known reports whether this package implements an evaluator type.
func Known(kind string) bool { return compilers[kind] != nil }

// Compile prepares an evaluator of a valid suite. A malformed pattern, schema or expression is fault.Invalid.
func Compile(e eval.Evaluator) (*Check, error) {
	e.Name = cmp.Or(e.Name, e.Type)
	if !Known(e.Type) {
		return nil, fault.New(fault.Invalid, "evaluator %q: %q is not a type that works without a model", e.Name, e.Type)
	}
	c := &Check{Evaluator: e}
	if err := compilers[e.Type](c); err != nil {
		return nil, fault.New(fault.Invalid, "evaluator %q: %w", e.Name, err)
	}
	// Passing over a list or a prohibition would also drop what does not depend on the placeholder.
	if c.survey == nil && len(e.When) == 0 && !e.Not && jsonval.Kind(json.RawMessage(e.Value)) == '"' {
		c.placeholders = placeholder.Names(string(e.Value))
	}
	return c, nil
}

// Reads returns the ground truth that the check compares with.
func (c *Check) Reads() Truth { return c.reads | c.needs }

// NeedsTools reports whether the check looks at tool calls.
func (c *Check) NeedsTools() bool { return c.needsTools }

// Applies reports whether a scenario meets the check's `when` and carries the ground truth that it needs.
func (c *Check) Applies(s dataset.Scenario) bool {
	return c.When.Matches(s.Metadata) && c.Lacks(s) == "" &&
		(c.needs&ExpectedTrajectory == 0 || s.Trajectory != nil) &&
		(c.needs&ExpectedResponse == 0 || len(ExpectedTurns(c.Turn, s)) > 0)
}

// Lacks returns the placeholder for want of whose value the check passes over a scenario, or "".
func (c *Check) Lacks(s dataset.Scenario) string {
	for _, name := range c.placeholders {
		if jsonval.Absent(placeholder.Values{Scenario: s}.Lookup(name)) {
			return name
		}
	}
	return ""
}

// Survey adds to survey what the check must know of s in order to score other scenarios.
// Call it for every scenario of the dataset before the run.
func (c *Check) Survey(s dataset.Scenario, survey *Survey) {
	if c.survey != nil {
		c.survey(s, survey)
	}
}

// Score checks a finished conversation of a scenario that the check applies to.
func (c *Check) Score(s dataset.Scenario, t eval.Transcript, survey *Survey) eval.Score {
	var score eval.Score
	switch {
	case len(t.Turns) == 0:
		score = undecided("the conversation has no turns")
	case c.needsTools && !t.ToolsKnown:
		score = undecided("trajectory unavailable: %s", cmp.Or(strings.TrimPrefix(t.ToolsNote, "trajectory unavailable: "), "set agent.tools or agent.traces"))
	default:
		score = c.score(subject{s, t, survey})
	}
	score.Evaluator, score.Type = c.Name, c.Type
	return score
}

func decided(pass bool, format string, args ...any) eval.Score {
	score := eval.Score{Outcome: eval.Fail, Reason: fmt.Sprintf(format, args...)}
	if pass {
		score.Outcome = eval.Pass
	}
	return score
}

func passed(format string, args ...any) eval.Score { return decided(true, format, args...) }
func failed(format string, args ...any) eval.Score { return decided(false, format, args...) }

func undecided(format string, args ...any) eval.Score {
	return eval.Score{Outcome: eval.Error, Reason: fmt.Sprintf(format, args...)}
}

// excerpt shortens text for a reason. The transcript has all of it.
func excerpt(whole string) string { return text.Clip(whole, 120) }

// listed joins names for a reason.
func listed(names []string) string {
	const most = 12
	shown := make([]string, min(len(names), most))
	for i := range shown {
		shown[i] = excerpt(names[i])
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(shown, ", ")
}
