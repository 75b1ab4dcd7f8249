package dataset

import (
	"cmp"
	"encoding/json"
	"strings"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

// rowReader has the column that plays each role. A role that none plays has the zero Column.
type rowReader struct {
	input, turns, reference, assertions, trajectory, actual Column
	alternatives                                            Column
	metadata                                                []Column
}

func newRowReader(layout Layout, roles Roles) (ScenarioReader, error) {
	var failure error
	find := func(role, name string) Column {
		column, err := layout.Column(cmp.Or(name, role))
		if err != nil && name != "" && failure == nil {
			failure = fault.New(fault.Invalid, "columns.%s: %w", role, err)
		}
		return column
	}
	r := rowReader{
		input: find("input", roles.Input), turns: find("turns", roles.Turns),
		reference: find("reference_output", roles.ReferenceOutput), assertions: find("assertions", roles.Assertions),
		trajectory: find("expected_trajectory", roles.ExpectedTrajectory), actual: find("actual_output", roles.ActualOutput),
	}
	if roles.Alternatives != "" {
		r.alternatives = find("alternatives", roles.Alternatives)
	}
	if own := find("metadata", ""); own.Name != "" {
		r.metadata = append(r.metadata, own)
	}
	for _, name := range roles.Metadata {
		column := find("metadata", name)
		column.Header = name // the suite's spelling is the one that its `when` and `must_pass` use
		r.metadata = append(r.metadata, column)
	}
	switch {
	case failure != nil:
		return nil, failure
	case roles.Input != "" && roles.Turns != "":
		return nil, fault.New(fault.Invalid, "columns has both input and turns; keep one")
	case roles.Input != "":
		r.turns = Column{}
	case roles.Turns != "":
		r.input = Column{}
	case r.input.Name == "" && r.turns.Name == "":
		return nil, fault.New(fault.Invalid, "no column is named input or turns; say which one the agent is asked, with `columns: {input: NAME}` in the suite (the table has: %s)", strings.Join(layout.columnNames(), ", "))
	}
	return r.read, nil
}

func (r rowReader) read(item Item) (Scenario, error) {
	var p scenarioParser
	cells, _ := jsonval.Members(item.Data)
	s := Scenario{
		ID: item.ID, Data: item.Data, Turns: r.conversation(&p, cells),
		Assertions: p.assertions(asList(cells.Get(r.assertions.Name))),
		Trajectory: r.expectedCalls(&p, cells.Get(r.trajectory.Name)),
		Metadata:   r.metadataOf(cells),
	}
	if r.alternatives.Name != "" && len(s.Turns) > 0 {
		for _, answer := range entries(cells.Get(r.alternatives.Name)) {
			s.Turns[len(s.Turns)-1].accept(expectedText(answer))
		}
	}
	if recorded := cells.Get(r.actual.Name); !jsonval.Absent(recorded) {
		s.Recorded = recorded
	}
	if len(p.problems) > 0 {
		return s, fault.New(fault.Invalid, "item %q cannot be run; correct it, or the suite's columns:", item.ID).With(p.problems...)
	}
	return s, nil
}

func (r rowReader) conversation(p *scenarioParser, cells jsonval.Object) []Turn {
	script, reference := unwrapped(cells.Get(r.turns.Name)), cells.Get(r.reference.Name)
	if r.turns.Name == "" || script == nil && r.input.Name != "" {
		turn := rowTurn(p, r.input.Name, cells.Get(r.input.Name))
		turn.Expected, turn.Multimodal = expectedText(reference), r.input.Type == Multimodal
		return []Turn{turn}
	}
	elements, _ := jsonval.Elements(script)
	if len(elements) == 0 || len(elements) > MaxTurns {
		p.refuse(r.turns.Name, `is not a list of 1 to %d turns; write one such as ["Hello", "And then?"]`, MaxTurns)
		return nil
	}
	turns := make([]Turn, len(elements))
	for i, element := range elements {
		members, _ := jsonval.Members(element)
		if input := members.Get("input"); input != nil {
			element = input
		}
		_, expected := firstOf(members, expectedKeys...)
		turns[i] = rowTurn(p, r.turns.Name, element)
		turns[i].Expected, turns[i].Multimodal = expectedText(expected), checkParts(element) == ""
	}
	byTurn, isList := jsonval.Elements(unwrapped(reference))
	if !isList {
		byTurn = append(make([]json.RawMessage, len(turns)-1), reference)
	}
	if len(byTurn) > len(turns) {
		p.refuse(r.reference.Name, "lists %d answers for %d turns; write one for each turn", len(byTurn), len(turns))
		return nil
	}
	for i, expected := range byTurn {
		turns[i].Expected = cmp.Or(expectedText(expected), turns[i].Expected)
	}
	return turns
}

func rowTurn(p *scenarioParser, column string, input json.RawMessage) Turn {
	switch {
	case blank(input):
		p.refuse(column, "is empty; write what the user says")
	case !strings.ContainsRune(`"{[`, rune(jsonval.Kind(input))):
		input = jsonval.Quote(string(input))
	}
	return Turn{Input: input}
}

func expectedText(value json.RawMessage) string {
	if jsonval.Absent(value) {
		return ""
	}
	return jsonval.Text(value)
}

func (r rowReader) expectedCalls(p *scenarioParser, value json.RawMessage) []ExpectedCall {
	recording, err := ReadTrajectory(unwrapped(value))
	if err != nil {
		return p.trajectory(asList(value))
	}
	calls := []ExpectedCall{}
	for _, step := range recording.Tools {
		call := ExpectedCall{Name: step.Name}
		if jsonval.Kind(step.Input) == '{' {
			call.Arguments = step.Input
		} else if step.Input != nil {
			call.Unread = []string{"input"}
		}
		calls = append(calls, call)
	}
	return calls
}

// asList reads plain text as a list with an entry on each line.
func asList(value json.RawMessage) json.RawMessage {
	if value = unwrapped(value); jsonval.Kind(value) != '"' {
		return value
	}
	var entries []json.RawMessage
	for line := range strings.Lines(jsonval.Text(value)) {
		if line = strings.TrimSpace(line); line != "" {
			entries = append(entries, jsonval.Quote(line))
		}
	}
	if entries == nil {
		return nil
	}
	return jsonval.Array(entries)
}

// entries returns what a cell lists, or else its one value.
func entries(cell json.RawMessage) []json.RawMessage {
	value := asList(cell)
	if elements, isList := jsonval.Elements(value); isList || value == nil {
		return elements
	}
	return []json.RawMessage{value}
}

// metadataOf gives each metadata column a key, except that an object in the column named metadata gives its own keys.
func (r rowReader) metadataOf(cells jsonval.Object) json.RawMessage {
	var metadata jsonval.Object
	for _, column := range r.metadata {
		value := cells.Get(column.Name)
		if members, ok := jsonval.Members(unwrapped(value)); ok && strings.EqualFold(column.Name, "metadata") {
			for _, member := range members {
				metadata = metadata.Set(member.Name, member.Value)
			}
		} else if !blank(value) {
			metadata = metadata.Set(column.Heading(), value)
		}
	}
	if metadata == nil {
		return nil
	}
	return metadata.JSON()
}
