package dataset

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

func (r rowReader) read(item Item) (Scenario, error) {
	var p scenarioParser
	cells, _ := jsonval.Members(item.Data)
	s := Scenario{
		ID: item.ID, Data: item.Data,
		Assertions: p.assertions(asList(r.assertions.in(cells))),
		Trajectory: r.expectedCalls(&p, r.trajectory.in(cells)),
		Metadata:   r.metadataOf(cells),
	}
	if r.actor != nil {
		r.simulate(&p, cells, &s)
	} else {
		s.Turns = r.conversation(&p, cells)
	}
	if len(s.Turns) > 0 {
		for _, answer := range entries(r.alternatives.in(cells)) {
			s.Turns[len(s.Turns)-1].accept(expectedText(answer))
		}
	}
	if recorded := r.actual.in(cells); !jsonval.Absent(recorded) {
		s.Recorded = recorded
	}
	for setting, path := range r.paths {
		if path.in(cells) == nil {
			s.Lacks = append(s.Lacks, setting)
		}
	}
	slices.Sort(s.Lacks)
	if len(p.problems) > 0 {
		return s, fault.New(fault.Invalid, "item %q cannot be run; correct it, or the suite's columns:", item.ID).With(p.problems...)
	}
	return s, nil
}

// simulate reads a row whose user a model plays. Its input, if it has one, is the opening.
func (r rowReader) simulate(p *scenarioParser, cells jsonval.Object, s *Scenario) {
	var profile jsonval.Object
	for _, key := range actorKeys {
		value := r.actor[key].in(cells)
		if key == "traits" {
			if value = unwrapped(value); !jsonval.Absent(value) && jsonval.Kind(value) != '{' {
				value = jsonval.Object{{Name: "persona", Value: value}}.JSON()
			}
		}
		if !blank(value) {
			profile = profile.Set(key, value)
		}
	}
	s.Actor, s.MaxTurns = p.actor(profile.JSON()), p.maxTurns(r.maxTurns.in(cells))
	if opening := r.input.in(cells); !blank(opening) {
		s.Turns = []Turn{r.soleTurn(p, opening)}
	}
	if !blank(r.reference.in(cells)) {
		p.refuse(r.reference.field(), "would go unchecked, as a simulated user's turns expect no response; rename the column, or state it as an assertion")
	}
}

func (r rowReader) soleTurn(p *scenarioParser, input json.RawMessage) Turn {
	if input == nil && r.input.path != nil {
		p.refuse(r.input.field(), "is empty, as the row has no such path; correct the path, or write what the user says")
		return Turn{}
	}
	turn := rowTurn(p, r.input.field(), input)
	turn.Multimodal = r.input.Type == Multimodal && r.input.path == nil
	return turn
}

func (r rowReader) conversation(p *scenarioParser, cells jsonval.Object) []Turn {
	script, reference := unwrapped(r.turns.in(cells)), r.reference.in(cells)
	if script == nil && r.input.exists() {
		turn := r.soleTurn(p, r.input.in(cells))
		turn.Expected = expectedText(reference)
		return []Turn{turn}
	}
	var turns []Turn
	if elements, _ := jsonval.Elements(script); r.chat || hasReplies(elements) {
		turns = p.chat(r.turns.field(), elements)
	} else {
		turns = p.script(r.turns.field(), elements)
	}
	if len(turns) == 0 {
		return nil
	}
	byTurn, isList := jsonval.Elements(unwrapped(reference))
	if !isList {
		byTurn = append(make([]json.RawMessage, len(turns)-1), reference)
	}
	if len(byTurn) > len(turns) {
		p.refuse(r.reference.field(), "lists %d answers for %d turns; write one for each turn", len(byTurn), len(turns))
		return nil
	}
	for i, expected := range byTurn {
		turns[i].Expected = cmp.Or(expectedText(expected), turns[i].Expected)
	}
	return turns
}

// script reads a list of what the user says, perhaps with the expected responses.
func (p *scenarioParser) script(field string, elements []json.RawMessage) []Turn {
	if len(elements) == 0 || len(elements) > MaxTurns {
		p.refuse(field, `is not a list of 1 to %d turns; write one such as ["Hello", "And then?"]`, MaxTurns)
		return nil
	}
	turns := make([]Turn, len(elements))
	for i, element := range elements {
		members, _ := jsonval.Members(element)
		if input := members.Get("input"); input != nil {
			element = input
		}
		_, expected := firstOf(members, expectedKeys...)
		turns[i] = rowTurn(p, field, element)
		turns[i].Expected, turns[i].Multimodal = expectedText(expected), checkParts(element) == ""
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

// metadataOf gives each metadata column a key as the suite spells it, and each path its last name.
// An object in the column named metadata gives its own keys.
func (r rowReader) metadataOf(cells jsonval.Object) json.RawMessage {
	var metadata jsonval.Object
	for _, from := range r.metadata {
		value := from.in(cells)
		if members, ok := jsonval.Members(unwrapped(value)); ok && strings.EqualFold(from.field(), "metadata") {
			for _, member := range members {
				metadata = metadata.Set(member.Name, member.Value)
			}
		} else if !blank(value) {
			metadata = metadata.Set(from.key(), value)
		}
	}
	if metadata == nil {
		return nil
	}
	return metadata.JSON()
}
