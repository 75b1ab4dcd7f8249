package managed

import (
	"encoding/json"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/front/agentcore"
	"evalgate/pkg/internal/kit/jsonval"
)

// Respell writes a stored scenario in the only spellings that AgentCore's Python SDK reads. All else stays as it is.
// The warnings name what has no such spelling.
func Respell(item dataset.Item) (_ dataset.Item, warnings []fault.Problem) {
	warn := func(field, message string) {
		warnings = append(warnings, fault.Problem{Item: item.ID, Field: field, Message: message})
	}
	fields, _ := jsonval.Members(item.Data)
	fields = rename(fields, "scenario_id", "example_id", agentcore.IDKey).Without(agentcore.IDKey)
	fields = rename(fields, "scenario_description", "description")
	has := func(key string) bool { return !jsonval.Absent(fields.Get(key)) }
	switch {
	case has("turns"):
	case !has("input"):
		warn("input", "is missing, so the Python SDK cannot load this scenario; give it an opening message")
	case has("actor_profile"):
	case has("reward_function") || jsonval.Kind(fields.Get("input")) == '[':
		warn("input", "cannot be written as a turn, so the Python SDK cannot load this scenario")
	default:
		fields = asOneTurn(fields)
	}
	if !has("turns") {
		fields = fields.Without("turns") // even a null one tells the Python SDK that the scenario is scripted
	}
	if trajectory, ok := jsonval.Members(fields.Get("expected_trajectory")); ok {
		fields = fields.Set("expected_trajectory", trajectory.Get("toolNames"))
	}
	eachObject(fields, "turns", func(turn jsonval.Object) json.RawMessage {
		return rename(turn, "expected_response", "expectedResponse").JSON()
	})
	eachObject(fields, "assertions", func(assertion jsonval.Object) json.RawMessage { return assertion.Get("text") })
	eachObject(fields, "expected_trajectory", func(call jsonval.Object) json.RawMessage {
		if !jsonval.Absent(call.Get("arguments")) {
			warn("expected_trajectory", "loses the arguments of "+string(call.Get("name"))+", as AgentCore expects only tools' names")
		}
		return call.Get("name")
	})
	return dataset.Item{ID: item.ID, Data: fields.JSON()}, warnings
}

// rename gives the first of the other spellings that has a value the name, unless the name has one.
func rename(fields jsonval.Object, name string, others ...string) jsonval.Object {
	for _, other := range others {
		if jsonval.Absent(fields.Get(name)) && !jsonval.Absent(fields.Get(other)) {
			fields = fields.Without(name)
			fields[slices.IndexFunc(fields, func(m jsonval.Member) bool { return m.Name == other })].Name = name
		}
	}
	return fields
}

// asOneTurn turns a lone input and its expected output into a script.
func asOneTurn(fields jsonval.Object) jsonval.Object {
	turn := jsonval.Object{{Name: "input", Value: fields.Get("input")}}
	for _, key := range []string{"expected_output", "ground_truth_response", "expected_response", "expectedResponse"} {
		if value := fields.Get(key); len(turn) == 1 && !jsonval.Absent(value) {
			turn, fields = turn.Set("expected_response", value), fields.Without(key)
		}
	}
	return rename(fields, "turns", "input").Set("turns", jsonval.Array([]json.RawMessage{turn.JSON()}))
}

// eachObject replaces the objects in the list under key.
func eachObject(fields jsonval.Object, key string, replace func(jsonval.Object) json.RawMessage) {
	elements, ok := jsonval.Elements(fields.Get(key))
	for i, element := range elements {
		if members, ok := jsonval.Members(element); ok {
			elements[i] = replace(members)
		}
	}
	if ok {
		fields.Set(key, jsonval.Array(elements))
	}
}
