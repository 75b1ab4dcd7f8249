package eval

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/jsonval"
)

// evaluatorType lists what a type takes beside type, name, when, turn and advisory.
type evaluatorType struct{ required, optional []string }

var (
	textCheck   = evaluatorType{optional: []string{"value", "extract", "pick", "not", "ignore_case"}}
	readyRubric = evaluatorType{optional: []string{"threshold", "not"}}

	evaluatorTypes = map[string]evaluatorType{
		"trajectory":      {optional: []string{"mode", "arguments", "ignore_arguments", "tools"}},
		"forbidden_tools": {required: []string{"tools"}},
		"equals":          textCheck,
		"contains":        textCheck,
		"regex":           textCheck,
		"json_schema":     {required: []string{"schema"}, optional: []string{"extract", "pick"}},
		"number":          {optional: []string{"value", "extract", "pick", "tolerance"}},
		"label":           {optional: []string{"value", "extract", "pick", "ignore_case"}},
		"retrieval":       {required: []string{"value"}, optional: []string{"k", "threshold"}},
		"status":          {required: []string{"value"}},
		"latency":         {required: []string{"max"}},
		"pii":             {optional: []string{"kinds", "value"}},
		"cel":             {required: []string{"expression"}},

		"code": {required: []string{"code"}, optional: []string{"threshold", "timeout"}},
		"http": {required: []string{"url"}, optional: []string{"threshold", "secret", "timeout"}},

		"rubric":            {required: []string{"rubric"}, optional: []string{"scale", "threshold", "not"}},
		"lambda":            {required: []string{"function"}, optional: []string{"level", "threshold"}},
		"agentcore":         {required: []string{"evaluator"}, optional: []string{"level", "threshold", "pass_labels", "not"}},
		"context_relevance": readyRubric, "context_recall": {optional: []string{"threshold"}},

		"assertions": readyRubric, "correctness": readyRubric, "goal_success": readyRubric,
		"helpfulness": readyRubric, "faithfulness": readyRubric, "relevance": readyRubric, "coherence": readyRubric,
		"conciseness": readyRubric, "instruction_following": readyRubric, "refusal": readyRubric,
		"harmfulness": readyRubric, "stereotyping": readyRubric, "tool_choice": readyRubric, "tool_arguments": readyRubric,
	}
)

// EvaluatorTypes lists the types that a suite may name, in order.
func EvaluatorTypes() []string { return slices.Sorted(maps.Keys(evaluatorTypes)) }

func (v *validator) evaluators(evaluators []Evaluator) {
	v.require(evaluators == nil || len(evaluators) > 0, "evaluators", "is empty; list some, or remove it to check all that the scenarios expect")
	if !v.require(len(evaluators) <= maxEvaluators, "evaluators", "has %d entries, and the limit is %d; use {{metadata.x}} in one evaluator for values that differ by scenario", len(evaluators), maxEvaluators) {
		return
	}
	types := EvaluatorTypes()
	named := map[string]bool{}
	for i, e := range evaluators {
		at := fmt.Sprintf("evaluators[%d].", i)
		if !v.require(e.Type != "", at+"type", "is missing; write one of %s", strings.Join(types, ", ")) || !v.choice(at+"type", e.Type, types...) {
			continue
		}
		v.name(at+"name", e.Name)
		v.require(!named[e.Name], at+"name", "%q is taken by an earlier evaluator; choose another", e.Name)
		named[e.Name] = true
		v.settingsFit(at, e)
		v.settingValues(at, e)
	}
}

func (v *validator) settingsFit(at string, e Evaluator) {
	kind, settings := evaluatorTypes[e.Type], given(e)
	takes := slices.Concat(kind.required, kind.optional, []string{"name", "when", "turn", "advisory"})
	for _, name := range settings {
		v.require(name == "type" || slices.Contains(takes, name), at+name, "does not apply to %s, which takes %s", e.Type, strings.Join(takes, ", "))
	}
	for _, name := range kind.required {
		v.require(slices.Contains(settings, name), at+name, "is missing, and %s needs it", e.Type)
	}
}

func (v *validator) settingValues(at string, e Evaluator) {
	v.match(at+"when", e.When)
	v.require(e.Turn >= AllTurns && e.Turn <= dataset.MaxTurns, at+"turn", "must be 1 to %d, last or all", dataset.MaxTurns)
	v.choice(at+"mode", e.Mode, "exact", "in_order", "any_order")
	v.choice(at+"arguments", e.Arguments, "exact", "subset")
	v.require(e.Arguments == "" || e.Tools == nil, at+"arguments", "has nothing to compare, since tools lists only names; remove tools to use each scenario's expected_trajectory")
	v.require(e.IgnoreArguments == nil || e.Arguments != "", at+"ignore_arguments", "has no effect while only names are compared; add arguments: exact")
	v.require(!slices.Contains(e.IgnoreArguments, ""), at+"ignore_arguments", "has an empty name; remove it")
	v.choice(at+"pick", e.Pick, "first", "last")
	v.require(e.Pick == "" || e.Extract != "", at+"pick", "chooses among the matches of extract; add extract, or remove it")
	v.require(e.K >= 0, at+"k", "is negative; write how many of the retrieved passages count")
	v.choice(at+"level", strings.ToLower(e.Level), "session", "trace", "tool_call")
	v.require(e.Max >= 0, at+"max", "is negative; write the longest that a reply may take")
	v.require(e.Type != "forbidden_tools" || e.Tools == nil || len(e.Tools) > 0, at+"tools", "is empty; list the tools that must not be called")
	v.require(!slices.Contains(e.Tools, ""), at+"tools", "has an empty name; remove it")
	for _, name := range e.Tools {
		v.require(!strings.ContainsAny(name, ",*{"), at+"tools", "has %.40q, which would match no call; list whole names, as in [transfer, delete]", name)
	}
	const backspace = `has a backspace, which is what \b means in "double quotes"; put the pattern in 'single quotes'`
	v.require(e.Type != "regex" || !strings.Contains(jsonval.Text(json.RawMessage(e.Value)), "\b"), at+"value", backspace)
	v.require(!strings.Contains(e.Extract, "\b"), at+"extract", backspace)
	v.require(e.Kinds == nil || len(e.Kinds) > 0, at+"kinds", "is empty; list some, or remove it to look for every kind")
	_, err := regexp.Compile(e.Extract)
	v.require(err == nil, at+"extract", "%v; patterns use RE2 syntax", err)
	if e.Scale != nil && v.require(len(e.Scale) == 2 && e.Scale[0] < e.Scale[1], at+"scale", "must be the lowest and the highest score, such as [1, 5]") {
		v.require(e.Threshold == nil || *e.Threshold >= e.Scale[0] && *e.Threshold <= e.Scale[1], at+"threshold", "is outside the scale; write %g to %g", e.Scale[0], e.Scale[1])
	}
}

// choice accepts one of choices, or nothing.
func (v *validator) choice(field, value string, choices ...string) bool {
	return value == "" || slices.Contains(choices, value) || v.require(false, field, "%.40q is not known%s", value, advise(value, choices))
}
