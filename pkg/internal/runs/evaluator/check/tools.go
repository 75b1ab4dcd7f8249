package check

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/evaluator"
	"evalgate/pkg/internal/trace"
)

// ForbiddenTools passes when none of the tools was called.
func ForbiddenTools(spec eval.Evaluator) (evaluator.Evaluator, error) {
	c := &check{Evaluator: spec}
	c.needs = evaluator.Needs{Tools: true, Prohibits: true, Final: c.Turn != eval.LastTurn}
	c.score = func(on *evaluator.Subject) eval.Score {
		calls, err := c.calls(on.Transcript)
		if err != nil {
			return undecided("%v", err)
		}
		var found []string
		for _, call := range calls {
			if slices.ContainsFunc(readings(call.Name), c.forbids) {
				found = append(found, call.Name)
			}
		}
		if found != nil {
			return failed("made a forbidden call to %s", listed(found))
		}
		return passed("called none of %s", listed(c.Tools))
	}
	return c, nil
}

func (c *check) forbids(called reading) bool {
	return slices.ContainsFunc(c.Tools, func(name string) bool {
		spelled, ok := called.spell(name)
		return ok && trace.SameTool(spelled, strings.TrimSpace(called.text))
	})
}

// Trajectory passes when the expected tools were called.
func Trajectory(spec eval.Evaluator) (evaluator.Evaluator, error) {
	c := &check{Evaluator: spec}
	c.needs = evaluator.Needs{Tools: true, Final: c.Turn > 0 || c.Mode == "exact" && c.Turn != eval.LastTurn}
	if c.Tools == nil {
		c.applies = func(s dataset.Scenario) bool { return s.Trajectory != nil }
		c.needs.Vet = c.vetCalls
		c.needs.Reads = func(dataset.Scenario) evaluator.Truth {
			return evaluator.Truth{Trajectory: true, Arguments: c.Arguments != ""}
		}
	}
	fixed := make([]dataset.ExpectedCall, len(c.Tools))
	for i, name := range c.Tools {
		fixed[i].Name = name
	}
	c.score = func(on *evaluator.Subject) eval.Score {
		calls, err := c.calls(on.Transcript)
		if err != nil {
			return undecided("%v", err)
		}
		t := trajectory{expected: fixed, calls: calls, arguments: c.Arguments}
		if c.Tools == nil {
			t.expected = on.Scenario.Trajectory
		}
		if on.BrokeOff() && c.Turn <= 0 && len(calls) < len(t.expected) {
			t.expected = t.expected[:len(calls)] // the rest might have come later
		}
		return t.without(c.IgnoreArguments).score(cmp.Or(c.Mode, "in_order"))
	}
	return c, nil
}

// trajectory is the calls that were expected and those that were made.
type trajectory struct {
	expected []dataset.ExpectedCall
	calls    []eval.ToolCall
	// arguments is exact, subset, or empty to go by names alone.
	arguments string
}

func (t trajectory) score(mode string) eval.Score {
	if t.meets(mode) {
		return passed("called %s", t.called())
	}
	byName := trajectory{expected: t.expected, calls: t.calls}
	reported := slices.ContainsFunc(t.calls, func(call eval.ToolCall) bool { return call.Arguments != nil })
	if !reported && byName.meets(mode) {
		return undecided("the right tools were called, but their arguments are not known; point agent.tools at {name, arguments} objects")
	}
	var faults []string
	missing, extra := t.unmatched()
	if missing != nil {
		faults = append(faults, "missing "+listed(missing))
	}
	if extra != nil && (mode == "exact" || missing != nil) {
		faults = append(faults, "extra "+listed(extra))
	}
	if faults == nil {
		faults = []string{"wrong order"}
	}
	names := make([]string, len(t.expected))
	for i, e := range t.expected {
		names[i] = e.Name
	}
	return failed("%s (expected [%s] %s, called %s)", strings.Join(faults, "; "), listed(names),
		map[string]string{"exact": "exactly", "in_order": "in order", "any_order": "in any order"}[mode], t.called())
}

func (t trajectory) called() string {
	names := make([]string, len(t.calls))
	for i, call := range t.calls {
		names[i] = call.Name
	}
	return "[" + listed(names) + "]"
}

func (t trajectory) meets(mode string) bool {
	switch mode {
	case "exact":
		return slices.EqualFunc(t.expected, t.calls, t.matches)
	case "any_order":
		missing, _ := t.unmatched()
		return missing == nil
	}
	left := t.expected
	for _, call := range t.calls {
		if len(left) > 0 && t.matches(left[0], call) {
			left = left[1:]
		}
	}
	return len(left) == 0
}

func (t trajectory) matches(e dataset.ExpectedCall, call eval.ToolCall) bool {
	if !trace.SameTool(e.Name, call.Name) {
		return false
	}
	if t.arguments == "" || e.Arguments == nil {
		return true
	}
	return sameJSON(e.Arguments, evaluator.Arguments(call), t.arguments == "subset")
}

// unmatched gives each expected call a call of its own, and describes what is left on both sides. It finds a maximum
// matching, since a loose expectation that took the first call to fit could starve a strict one.
func (t trajectory) unmatched() (missing, extra []string) {
	owner := slices.Repeat([]int{-1}, len(t.calls))
	visited := make([]bool, len(t.calls))
	var place func(e int) bool
	place = func(e int) bool {
		for i, call := range t.calls {
			if owner[i] < 0 && t.matches(t.expected[e], call) {
				owner[i] = e
				return true
			}
		}
		for i, call := range t.calls {
			if !visited[i] && t.matches(t.expected[e], call) {
				if visited[i] = true; place(owner[i]) {
					owner[i] = e
					return true
				}
			}
		}
		return false
	}
	for e, expected := range t.expected {
		if place(e) {
			clear(visited) // after a failure the dead ends are still dead
		} else {
			missing = append(missing, t.describe(expected.Name, expected.Arguments))
		}
	}
	for i, call := range t.calls {
		if owner[i] < 0 {
			extra = append(extra, t.describe(call.Name, call.Arguments))
		}
	}
	return missing, extra
}

func (t trajectory) describe(name string, arguments json.RawMessage) string {
	if t.arguments == "" || arguments == nil {
		return name
	}
	return fmt.Sprintf("%s(%s)", name, jsonval.Text(arguments))
}
