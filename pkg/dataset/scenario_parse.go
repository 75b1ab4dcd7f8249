package dataset

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/text"
)

// The keys that a scenario's parts may have. Among spellings of one key, the first that is present counts.
var (
	idKeys       = []string{"scenario_id", "example_id", "exampleId"}
	expectedKeys = []string{"expected_response", "expectedResponse"}
	turnKeys     = append([]string{"input"}, expectedKeys...)
	actorKeys    = []string{"context", "goal", "traits", "known_info", "unknown_info"}
	scenarioKeys = append([]string{
		"scenario_description", "description", "turns", "input", "actor_profile", "max_turns", "assertions",
		"expected_trajectory", "metadata", "expected_output", "ground_truth_response", "reward_function",
		"agent_invocation_headers",
	}, idKeys...)
)

// IsScenario reports whether data has a scenario id beside turns, actor_profile or input.
func IsScenario(data json.RawMessage) bool {
	fields, _ := jsonval.Members(data)
	_, id := firstOf(fields, idKeys...)
	_, body := firstOf(fields, "turns", "actor_profile", "input")
	return id != nil && body != nil
}

// scenarioParser collects every problem of one scenario, so that one message can list them all.
type scenarioParser struct {
	problems []fault.Problem
}

func parseScenario(schema Schema, data json.RawMessage) (Scenario, []fault.Problem) {
	var p scenarioParser
	fields, _ := jsonval.Members(data)
	p.checkSpelling("", fields, scenarioKeys)
	p.checkSynonyms("", fields, []string{"expected_trajectory"}, "expected_tools", "expected_tool_calls")
	s := Scenario{
		ID:          p.id(fields),
		Description: p.text(firstOf(fields, "scenario_description", "description")),
		Assertions:  p.assertions(fields.Get("assertions")),
		Trajectory:  p.trajectory(fields.Get("expected_trajectory")),
		Metadata:    p.object("metadata", fields.Get("metadata")),
		Data:        data,
	}
	p.conversation(schema, fields, &s)
	for i := range p.problems {
		p.problems[i].Item = s.ID
	}
	return s, p.problems
}

func (p *scenarioParser) refuse(field, format string, args ...any) {
	if len(p.problems) < fault.MaxProblems {
		p.problems = append(p.problems, fault.Problem{Field: field, Message: fmt.Sprintf(format, args...)})
	}
}

func firstOf(fields jsonval.Object, names ...string) (string, json.RawMessage) {
	for _, name := range names {
		if value := fields.Get(name); !jsonval.Absent(value) {
			return name, value
		}
	}
	return names[0], nil
}

// checkSpelling refuses a key that is nearly a known one which is missing: its content would go untested.
func (p *scenarioParser) checkSpelling(path string, fields jsonval.Object, known []string) {
	for _, field := range fields {
		if slices.Contains(known, field.Name) {
			continue
		}
		name, edits := text.Nearest(field.Name, known)
		if nearly(field.Name, name, edits) && fields.Get(name) == nil {
			p.refuse(path+field.Name, "looks like a misspelling; rename it to %q", name)
		}
	}
}

// checkSynonyms refuses another product's word for a key that is missing in all its spellings.
func (p *scenarioParser) checkSynonyms(path string, fields jsonval.Object, spellings []string, synonyms ...string) {
	name, own := firstOf(fields, spellings...)
	if other, value := firstOf(fields, synonyms...); value != nil && own == nil {
		p.refuse(path+other, "would go unchecked; rename it to %q", name)
	}
}

// nearly allows one slip in a short name and two in a long one. Swapped letters are one slip.
func nearly(word, name string, edits int) bool {
	letters := func(s string) []byte { return slices.Sorted(slices.Values([]byte(text.Fold(s)))) }
	swapped := edits == 2 && slices.Equal(letters(word), letters(name))
	if word == "content" { // an everyday key that is one letter from "context"
		return false
	}
	return edits <= 1 || swapped || edits == 2 && len(name) >= 10 && !slices.Contains(idKeys, name)
}

func (p *scenarioParser) id(fields jsonval.Object) string {
	name, value := firstOf(fields, idKeys...)
	if value == nil {
		p.refuse(name, `is missing; add a unique one, such as "scenario_id": "refund-1"`)
		return ""
	}
	id := p.requiredText(name, value)
	if len(id) > MaxIDBytes {
		p.refuse(name, "has %d bytes; shorten it to %d", len(id), MaxIDBytes)
		return ""
	}
	return id
}

func (p *scenarioParser) text(field string, value json.RawMessage) string {
	if jsonval.Absent(value) {
		return ""
	}
	if jsonval.Kind(value) != '"' {
		p.refuse(field, "is %s; write it as text, in quotes", jsonval.Describe(value))
		return ""
	}
	return jsonval.Text(value)
}

func (p *scenarioParser) requiredText(field string, value json.RawMessage) string {
	text := p.text(field, value)
	if jsonval.Absent(value) || jsonval.Kind(value) == '"' && strings.TrimSpace(text) == "" {
		p.refuse(field, "is missing or empty; give it some text")
	}
	return text
}

func (p *scenarioParser) object(field string, value json.RawMessage) json.RawMessage {
	if jsonval.Absent(value) {
		return nil
	}
	if jsonval.Kind(value) != '{' {
		p.refuse(field, "is %s; write an object, {…}", jsonval.Describe(value))
		return nil
	}
	return value
}

func (p *scenarioParser) list(field string, value json.RawMessage, example string) []json.RawMessage {
	elements, ok := jsonval.Elements(value)
	if !ok && !jsonval.Absent(value) {
		p.refuse(field, "is %s; write a list, such as %s", jsonval.Describe(value), example)
	}
	return elements
}

func (p *scenarioParser) assertions(value json.RawMessage) []string {
	var assertions []string
	for i, element := range p.list("assertions", value, `["States the fee"]`) {
		field := fmt.Sprintf("assertions[%d]", i)
		if members, ok := jsonval.Members(element); ok {
			field, element = field+".text", members.Get("text")
		}
		assertions = append(assertions, p.requiredText(field, element))
	}
	return assertions
}

func (p *scenarioParser) trajectory(value json.RawMessage) []ExpectedCall {
	field := "expected_trajectory"
	if jsonval.Absent(value) {
		return nil
	}
	var unread []string
	if members, ok := jsonval.Members(value); ok {
		field, value = field+".toolNames", members.Get("toolNames")
		unread = otherKeys(members, "toolNames")
		if jsonval.Absent(value) {
			p.refuse(field, `is missing; write {"toolNames": ["search"]} or just ["search"]`)
		}
	}
	calls := []ExpectedCall{}
	for i, element := range p.list(field, value, `["search", "book"]`) {
		at := fmt.Sprintf("%s[%d]", field, i)
		if members, ok := jsonval.Members(element); ok {
			p.checkSpelling(at+".", members, []string{"name", "arguments"})
			p.checkSynonyms(at+".", members, []string{"arguments"}, "args", "kwargs", "input", "parameters", "params")
			call := ExpectedCall{
				Name:      p.requiredText(at+".name", members.Get("name")),
				Arguments: p.object(at+".arguments", members.Get("arguments")),
			}
			if string(members.Get("compare_args")) == "[]" { // τ²-bench's way to expect a call with any arguments
				call.Arguments, members = nil, members.Without("compare_args")
			}
			call.Unread = append(otherKeys(members, "name", "arguments", "action_id"), unread...)
			calls = append(calls, call)
		} else {
			calls = append(calls, ExpectedCall{Name: p.requiredText(at, element), Unread: unread})
		}
	}
	return calls
}

// otherKeys returns the keys that have a value and are not among those known.
func otherKeys(members jsonval.Object, known ...string) []string {
	var others []string
	for _, member := range members {
		if !jsonval.Absent(member.Value) && !slices.Contains(known, member.Name) {
			others = append(others, member.Name)
		}
	}
	return others
}

// expect gives a turn its expected response, which is a text or a list of the right answers.
func (p *scenarioParser) expect(turn *Turn, field string, value json.RawMessage) {
	elements, isList := jsonval.Elements(value)
	switch {
	case !isList:
		turn.Expected = p.text(field, value)
	case len(elements) == 0:
		p.refuse(field, "is an empty list; write the right answers, or remove it")
	}
	for i, element := range elements {
		turn.accept(p.requiredText(fmt.Sprintf("%s[%d]", field, i), element))
	}
}

// accept adds a right answer.
func (t *Turn) accept(answer string) {
	switch {
	case t.Expected == "":
		t.Expected = answer
	case answer != "" && answer != t.Expected:
		t.Alternatives = append(t.Alternatives, answer)
	}
}

// conversation reads what is said. Scripted turns win over an actor, but both must be valid.
func (p *scenarioParser) conversation(schema Schema, fields jsonval.Object, s *Scenario) {
	_, turns := firstOf(fields, "turns")
	_, input := firstOf(fields, "input")
	_, profile := firstOf(fields, "actor_profile")
	actor, maxTurns := p.actor(profile), p.maxTurns(fields.Get("max_turns"))
	if input != nil {
		s.Turns = []Turn{{Input: p.input("input", input)}}
	}
	switch {
	case turns != nil:
		s.Turns = p.turns(turns)
	case actor != nil:
		s.Actor, s.MaxTurns = actor, maxTurns
	case input != nil:
		name, expected := firstOf(fields, append([]string{"expected_output", "ground_truth_response"}, expectedKeys...)...)
		p.expect(&s.Turns[0], name, expected)
	case profile == nil:
		p.refuse("turns", `is missing; add "turns": [{"input": "…"}], or an input and an actor_profile for a simulated user`)
	}
	misplaced := expectedKeys
	if !slices.ContainsFunc(s.Turns, func(t Turn) bool { return t.Expected != "" }) {
		misplaced = append([]string{"expected_output"}, expectedKeys...)
	}
	if name, value := firstOf(fields, misplaced...); value != nil && (turns != nil || profile != nil) {
		p.refuse(name, "belongs to a turn; move it into turns, or state it as an assertion")
	}
	switch {
	case schema == Predefined && turns == nil && (input != nil || profile != nil):
		p.refuse("turns", "is missing, and this dataset holds predefined scenarios only; add turns, or use the schema scenarios")
	case schema == Predefined && slices.ContainsFunc(s.Turns, func(t Turn) bool { return t.Alternatives != nil }):
		p.refuse("turns", "lists several right answers, and a predefined scenario has one; keep one, or use the schema scenarios")
	case schema == Simulated && turns != nil:
		p.refuse("turns", "is not allowed, as this dataset holds simulated scenarios only; remove it, or use the schema scenarios")
	case schema == Simulated && (input == nil) != (profile == nil):
		p.refuse("actor_profile", "and input are both needed in a simulated dataset; add the missing one, or use the schema scenarios")
	case schema == Simulated && s.Trajectory != nil:
		p.refuse("expected_trajectory", "is not allowed in a simulated dataset; state it as an assertion, or use the schema scenarios")
	}
}

func (p *scenarioParser) turns(value json.RawMessage) []Turn {
	const example = `[{"input": "Hello"}]`
	elements := p.list("turns", value, example)
	if elements != nil && (len(elements) == 0 || len(elements) > MaxTurns) {
		p.refuse("turns", "has %d turns; write 1 to %d", len(elements), MaxTurns)
		return nil
	}
	turns := make([]Turn, len(elements))
	for i, element := range elements {
		at := fmt.Sprintf("turns[%d]", i)
		members, ok := jsonval.Members(element)
		if !ok {
			p.refuse(at, "is %s; write each turn as an object, as in %s", jsonval.Describe(element), example)
			continue
		}
		p.checkSpelling(at+".", members, turnKeys)
		p.checkSynonyms(at+".", members, expectedKeys, "expected_output", "reference_output", "expected")
		name, expected := firstOf(members, expectedKeys...)
		turns[i] = Turn{Input: p.input(at+".input", members.Get("input"))}
		p.expect(&turns[i], at+"."+name, expected)
	}
	return turns
}

func (p *scenarioParser) input(field string, value json.RawMessage) json.RawMessage {
	switch {
	case jsonval.Absent(value) || slices.Contains([]string{`""`, "{}", "[]"}, string(value)):
		p.refuse(field, "is missing or empty; write what the user says")
	case !strings.ContainsRune(`"{[`, rune(jsonval.Kind(value))):
		p.refuse(field, "is %s; write it as text, in quotes, or as an object", jsonval.Describe(value))
	}
	messages, _ := jsonval.Elements(value)
	for i, message := range messages {
		members, _ := jsonval.Members(message)
		if members.Get("role") == nil || members.Get("content") == nil {
			p.refuse(fmt.Sprintf("%s[%d]", field, i), `is not a message; write {"role": "user", "content": "…"}`)
		}
	}
	return value
}

func (p *scenarioParser) actor(value json.RawMessage) *ActorProfile {
	const at = "actor_profile."
	members, ok := jsonval.Members(p.object("actor_profile", value))
	if !ok {
		return nil
	}
	p.checkSpelling(at, members, actorKeys)
	return &ActorProfile{
		Context:     p.requiredText(at+"context", members.Get("context")),
		Goal:        p.requiredText(at+"goal", members.Get("goal")),
		Traits:      p.object(at+"traits", members.Get("traits")),
		KnownInfo:   p.text(at+"known_info", members.Get("known_info")),
		UnknownInfo: p.text(at+"unknown_info", members.Get("unknown_info")),
	}
}

func (p *scenarioParser) maxTurns(value json.RawMessage) int {
	if jsonval.Absent(value) {
		return DefaultMaxTurns
	}
	n, err := strconv.ParseFloat(string(value), 64) // 8.0 is how some writers spell 8
	if err != nil || n < 1 || n > MaxTurns || n != float64(int(n)) {
		p.refuse("max_turns", "is %.40s; write a whole number from 1 to %d, without quotes", value, MaxTurns)
		return DefaultMaxTurns
	}
	return int(n)
}
