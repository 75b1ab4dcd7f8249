package web

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/runs/agent/protocol"
)

// setting is a suite's setting that has a control.
type setting struct {
	key, label, help string
	kind             fieldKind
}

// agentAddresses are the ways to say where the agent is. A suite has one.
var agentAddresses = []setting{
	{"target", "Target", "The agent's name in the stack's settings.", textField},
	{"url", "Web address", "", textField},
	{"runtime", "AgentCore runtime", "Its ARN.", textField},
	{"lambda", "Lambda function", "Its ARN.", textField},
	{"model", "Model", "To test a model with no agent around it.", textField},
	{"recorded", "Column of recorded answers", "", textField},
}

var agentSettings = []setting{
	{"protocol", "Protocol", "The framework that serves the agent. Leave it empty for plain JSON.", choiceField},
	{"response", "Where the answer is", "A JSONPath into the reply, such as $.output. A protocol needs none.", textField},
	{"tools", "Where the tool calls are", "Optional.", textField},
	{"context", "Where the retrieved passages are", "Optional.", textField},
	{"system", "System prompt", "Optional.", textField},
	{"secret", "Secret", "Optional. Where the token is kept, such as env:AGENT_TOKEN; never the token itself.", textField},
}

var columnSettings = []setting{
	{"input", "Column with the question", "What the agent is asked. Left empty, it is the column named input, or one that holds a conversation.", choiceField},
	{"reference_output", "Column with the expected answer", "What its answer is checked against. Left empty, it is the column named reference_output.", choiceField},
}

var evaluatorSettings = []setting{
	{"value", "Value", "Text, or a scenario's own, such as {{metadata.price}}. If it is empty, a check of the answer uses the expected response.", textField},
	{"rubric", "Rubric", "What a good answer does, in plain words.", textField},
	{"expression", "Expression", "In CEL.", textField},
	{"extract", "Part of the answer", "Optional. A regular expression, such as Answer: (.+).", textField},
	{"function", "Function", "", textField},
	{"url", "Address of the check", "", textField},
	{"k", "Passages that count", "", numberField},
	{"evaluator", "AgentCore evaluator", "Such as Builtin.Helpfulness.", textField},
	{"tools", "Tools", "One to a line.", listField},
	{"mode", "Mode", "", textField},
	{"tolerance", "Tolerance", "Such as 0.01 or 1%.", textField},
	{"max", "Longest time", "Such as 5s.", textField},
	{"threshold", "Threshold", "The least score that passes.", numberField},
	{"ignore_case", "Ignore case", "", tickField},
	{"not", "Pass when it does not hold", "", tickField},
}

var gateSettings = []setting{
	{"min_pass_rate", "Least pass rate", "From 0 to 1, such as 0.9.", numberField},
	{"max_drop", "Largest drop", "Optional, such as 0.05. A run passes only once a larger drop from the baseline is ruled out.", numberField},
	{"max_error_rate", "Most errors", "The share of attempts that may go unmeasured, from 0 to 1.", numberField},
}

// tickValues has what a tick means, where that is not true.
var tickValues = map[string]string{"gate.baseline": eval.Approved, "stop": string(eval.StopEarly)}

// suiteForm has controls for the agent, a table's columns, the evaluators and the gate. Its sections are nil if the YAML cannot be read.
type suiteForm struct {
	form
	yaml yamlDocument
	// Types are the evaluators that can be added.
	Types []string
}

func newSuiteForm(text string, layout dataset.Layout) *suiteForm {
	document, ok := readYAML(text)
	f := &suiteForm{yaml: document}
	f.Types = slices.DeleteFunc(eval.EvaluatorTypes(), func(name string) bool { return name == "code" }) // a saved suite has no files
	if !ok {
		return f
	}
	f.agent(at("agent"))
	f.columns(at("columns"), layout)
	f.evaluators(at("evaluators"))
	f.section("Models", "Needed only for evaluators that a model judges, and for simulated users.").add(slices.Concat(
		f.controls(at("judge"), setting{"model", "Judge's model", "", textField}),
		f.controls(at("actor"), setting{"model", "Simulated user's model", "", textField}))...)
	s := f.section("Gate", "What a run must meet to pass. With no rule, every attempt must pass.")
	s.path = "gate"
	s.add(f.controls(at("gate"), gateSettings...)...)
	if baseline := f.shown(at("gate").key("baseline")); baseline == "" || baseline == eval.Approved {
		s.add(f.controls(at("gate"), setting{"baseline", "Fail if it is worse than the approved baseline", "", tickField})...)
	}
	f.section("", "").add(f.controls(nil,
		setting{"trials", "Trials", "How often each scenario is tried.", numberField},
		setting{"stop", "Stop once the verdict is clear", "", tickField},
		setting{"name", "Name in reports", "Optional. The baseline is kept under this name, or else under the suite's.", textField})...)
	return f
}

// agent has a control for each address in use, or for the one that is being chosen.
func (f *suiteForm) agent(p place) {
	s := f.section("Agent", "What is tested.")
	s.path = "agent"
	used := slices.DeleteFunc(slices.Clone(agentAddresses), func(address setting) bool {
		n, _ := f.yaml.find(p.key(address.key))
		return n == nil
	})
	kind := &field{Name: "kind", Label: "It is reached by", Kind: choiceField, Choices: []string{""}}
	for _, address := range agentAddresses {
		kind.Choices = append(kind.Choices, address.label)
	}
	var chosen setting
	if len(used) > 0 {
		chosen = used[len(used)-1] // a model may have a web address too
		kind.Text, kind.Choices = chosen.label, kind.Choices[1:]
	}
	offered := slices.DeleteFunc(slices.Clone(agentSettings), func(s setting) bool {
		return !eval.AgentKind(chosen.key).Takes(s.key) && f.shown(p.key(s.key)) == ""
	})
	s.add(slices.Concat([]*field{kind}, f.controls(p, used...), f.controls(p, offered...))...)
}

// columns offers a table's columns for the roles that most suites need.
func (f *suiteForm) columns(p place, layout dataset.Layout) {
	if len(layout.Columns) == 0 {
		return
	}
	s := f.section("Columns", "How a row of the table becomes a test.")
	s.path = "columns"
	fields := f.controls(p, columnSettings...)
	for _, c := range fields {
		c.Choices = []string{""}
		for _, column := range layout.Columns {
			c.Choices = append(c.Choices, column.Name)
		}
		if !slices.Contains(c.Choices, c.Text) { // a path, a heading, or a column that only a version has
			c.Choices = append(c.Choices, c.Text)
		}
	}
	s.add(fields...)
	if named, editable := f.yaml.find(p); named == nil && editable {
		if _, err := dataset.NewScenarioReader(layout, dataset.Roles{}); err != nil {
			s.Help = "Choose the column with the question: this table cannot be run without it."
		}
	}
}

func (f *suiteForm) evaluators(p place) {
	s := f.section("Evaluators", "What is checked. With none, all that the scenarios expect is.")
	s.path = "evaluators"
	list, _ := f.yaml.find(p)
	for i := 0; list != nil && list.Kind == yaml.SequenceNode && i < len(list.Content); i++ {
		kind := f.shown(p.index(i).key("type"))
		takes := slices.DeleteFunc(slices.Clone(evaluatorSettings), func(s setting) bool { return !eval.EvaluatorTakes(kind, s.key) })
		fields := f.controls(p.index(i), slices.Concat(
			[]setting{{"name", fmt.Sprintf("Name of evaluator %d", i+1), "Optional.", textField}},
			takes,
			[]setting{{"advisory", "Only show its scores, and fail nothing", "", tickField}})...)
		s.Entries = append(s.Entries, entry{Title: kind, Fields: fields, Remove: strconv.Itoa(i)})
	}
}

// shown returns the value at p as a control has it: a list with an entry on each line.
func (f *suiteForm) shown(p place) string {
	n, _ := f.yaml.find(p)
	if n == nil || n.ShortTag() == "!!null" {
		return ""
	}
	values := []string{}
	for _, entry := range n.Content {
		values = append(values, entry.Value)
	}
	return n.Value + strings.Join(values, "\n")
}

// controls leaves to the YAML any setting whose value has a shape that its control could not give back.
func (f *suiteForm) controls(p place, settings ...setting) (fields []*field) {
	for _, s := range settings {
		where, shape := p.key(s.key), yaml.ScalarNode
		if s.kind == listField {
			shape = yaml.SequenceNode
		}
		if n, editable := f.yaml.find(where); !editable || n != nil && n.Kind != shape {
			continue
		}
		c := &field{Name: "suite." + where.String(), Label: s.label, Help: s.help, Kind: s.kind, Text: f.shown(where), place: where, path: where.String()}
		c.Word = s.kind != listField && !slices.Contains([]string{"value", "rubric", "expression", "system"}, s.key)
		if s.key == "protocol" { // one that is misspelt stays a choice, so that it is refused and not dropped
			c.Choices = slices.Compact(slices.Sorted(slices.Values(append(protocol.Names(), "", c.Text))))
		}
		if s.kind == tickField && (strings.EqualFold(c.Text, "false") || c.Text == string(eval.StopNever)) {
			c.Text = ""
		}
		fields = append(fields, c)
	}
	f.fields = append(f.fields, fields...)
	return fields
}

// node returns what was typed as YAML, or nil to remove the setting. changed is false if the control was left alone.
func (c *field) node(v *visit) (value *yaml.Node, changed bool) {
	typed := v.text(c.Name)
	switch {
	case c.Kind == tickField && v.Form.Has(c.Name) == (c.Text != ""), c.Kind != tickField && v.edited(c.Name, c.Text) == nil:
		return nil, false
	case strings.TrimSpace(typed) == "":
		return nil, true
	case c.Kind == tickField:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: cmp.Or(tickValues[c.path], "true")}, true
	case c.Kind == numberField:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: strings.TrimSpace(typed)}, true
	case c.Kind == listField:
		list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
		for _, name := range strings.Fields(strings.ReplaceAll(typed, ",", " ")) {
			list.Content = append(list.Content, textNode(name))
		}
		return list, true
	case c.Word:
		return textNode(strings.TrimSpace(typed)), true
	}
	return textNode(typed), true
}

// applySuiteForm returns the YAML as it was typed, with the controls that were changed applied to it.
// If none was, the text is not touched. drawn is the text that the controls were drawn from.
func applySuiteForm(v *visit, drawn string) (string, error) {
	typed := withLineEnds(v.text("yaml"), drawn)
	before, after := newSuiteForm(drawn, v.Dataset.Layout), newSuiteForm(typed, v.Dataset.Layout)
	var lost []fault.Problem
	touched := false
	for _, c := range before.fields {
		value, changed := c.node(v)
		switch {
		case !changed:
		case after.Sections == nil || !after.agrees(before, c.place):
			lost = append(lost, fault.Problem{Field: c.path, Message: fmt.Sprintf("was changed in the YAML too, so %q was not applied", v.text(c.Name))})
		default:
			after.yaml.put(c.place, value)
			touched = true
		}
	}
	if after.Sections != nil && after.reshape(v, before) {
		touched = true
	}
	var err error
	if touched {
		typed, err = after.yaml.text()
	}
	if err == nil && lost != nil {
		err = fault.New(fault.Invalid, "the suite was not saved").With(lost...)
	}
	return typed, err
}

// agrees reports whether the value at p, and the evaluator that it belongs to, are as they were in another text.
func (f *suiteForm) agrees(other *suiteForm, p place) bool {
	kind := p[:len(p)-1].key("type")
	return f.shown(p) == other.shown(p) && f.shown(kind) == other.shown(kind)
}

// reshape carries out the choice of another kind of agent, and the buttons that add and remove an evaluator.
func (f *suiteForm) reshape(v *visit, drawn *suiteForm) (changed bool) {
	chosen := slices.IndexFunc(agentAddresses, func(address setting) bool { return address.label == v.word("kind") })
	if chosen >= 0 && drawn.Sections != nil && v.word("kind") != drawn.Sections[0].Entries[0].Fields[0].Text {
		f.yaml.put(at("agent").key(agentAddresses[chosen].key), textNode(""))
		for _, address := range slices.Delete(slices.Clone(agentAddresses), chosen, chosen+1) {
			f.yaml.put(at("agent").key(address.key), nil)
		}
		changed = true
	}
	switch {
	case v.Form.Has("add"):
		f.yaml.put(at("evaluators").index(math.MaxInt32).key("type"), textNode(v.word("type")))
	case v.Form.Has("remove"):
		f.yaml.put(at("evaluators").index(v.number("remove")), nil)
	default:
		return changed
	}
	return true
}
