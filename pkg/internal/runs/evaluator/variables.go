package evaluator

import (
	"encoding/json"
	"errors"
	"strconv"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
)

// Variable is a value that expressions and users' functions are given.
type Variable struct {
	Name string
	// Value's error says that the value is not known. That differs from an empty one, in which nothing wrong would be found.
	Value func() (json.RawMessage, error)
}

// Variables describes one turn, from 0. `tools` has the whole conversation's calls unless the evaluator chose turns.
func Variables(on *Subject, choice eval.TurnChoice, turn int) []Variable {
	t, exchange := on.Transcript, on.Transcript.Turns[turn]
	expected, answers := "", []string{}
	if turn < len(on.Scenario.Turns) {
		expected = on.Scenario.Turns[turn].Expected
		answers = append(answers, on.Scenario.Turns[turn].Answers()...)
	}
	return []Variable{
		known("input", exchange.Input),
		{"output", func() (json.RawMessage, error) { return jsonval.Quote(exchange.Output), nil }},
		{"output_json", func() (json.RawMessage, error) {
			value, err := jsonval.Compact([]byte(exchange.Output))
			if err != nil {
				return nil, errors.New("the reply is not JSON")
			}
			return value, nil
		}},
		known("expected", jsonval.Quote(expected)),
		known("answers", jsonval.Encode(answers)),
		known("latency_ms", strconv.AppendInt(nil, exchange.LatencyMS, 10)),
		{"tools", func() (json.RawMessage, error) {
			switch {
			case !t.ToolsKnown:
				return nil, ErrNoTools
			case choice == 0:
				return callsJSON(t.Calls()), nil
			}
			return callsJSON(exchange.Tools), nil
		}},
		{"turns", func() (json.RawMessage, error) { return turnsJSON(t), nil }},
		known("metadata", jsonval.Or(on.Scenario.Metadata, "{}")),
		known("scenario", jsonval.Or(on.Scenario.Data, "{}")),
		{"context", func() (json.RawMessage, error) {
			if exchange.Context == nil {
				return nil, ErrNoPassages
			}
			return passagesJSON(exchange.Context), nil
		}},
		ifAny("setup", t.Setup, ErrNoSetup),
		ifAny("state", t.State, ErrNoState),
	}
}

// Event returns the variables as the JSON object that a user's function gets. Those that are not known are left out,
// so that a function which reads one fails.
func Event(on *Subject, choice eval.TurnChoice, turn int) json.RawMessage {
	var event jsonval.Object
	for _, variable := range Variables(on, choice, turn) {
		if value, err := variable.Value(); err == nil {
			event = append(event, jsonval.Member{Name: variable.Name, Value: value})
		}
	}
	return event.JSON()
}

// What a transcript may lack, each with the setting that would provide it.
var (
	ErrNoTools    = errors.New("the tool calls are not known; set agent.tools or agent.traces")
	ErrNoPassages = errors.New("the retrieved passages are not known; set agent.context, or give the table a context column")
	ErrNoSetup    = errors.New("there is no result of a setup; add setup to the suite")
	ErrNoState    = errors.New("there is no state; add a teardown that returns it")
)

func known(name string, value json.RawMessage) Variable {
	return Variable{name, func() (json.RawMessage, error) { return jsonval.Or(value, "null"), nil }}
}

func ifAny(name string, value json.RawMessage, otherwise error) Variable {
	if len(value) == 0 {
		return Variable{name, func() (json.RawMessage, error) { return nil, otherwise }}
	}
	return known(name, value)
}

// Arguments returns a call's arguments, without the quoting of frameworks that report them as JSON inside a string.
func Arguments(call eval.ToolCall) json.RawMessage {
	if jsonval.Absent(call.Arguments) {
		return json.RawMessage("{}")
	}
	if text := []byte(jsonval.Text(call.Arguments)); json.Valid(text) {
		return text
	}
	return call.Arguments
}

func callsJSON(calls []eval.ToolCall) json.RawMessage {
	type call struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
		Result    json.RawMessage `json:"result"`
		Failed    bool            `json:"failed"`
	}
	shown := make([]call, len(calls))
	for i, c := range calls {
		shown[i] = call{c.Name, Arguments(c), jsonval.Or(c.Result, "null"), c.Failed}
	}
	return jsonval.Encode(shown)
}

// passagesJSON gives every passage both keys, so that reading one is never an error.
func passagesJSON(passages []eval.Passage) json.RawMessage {
	type passage struct {
		ID   string `json:"id"`
		Text string `json:"text"`
	}
	shown := make([]passage, len(passages))
	for i, p := range passages {
		shown[i] = passage(p)
	}
	return jsonval.Encode(shown)
}

func turnsJSON(t eval.Transcript) json.RawMessage {
	type turn struct {
		Input     json.RawMessage `json:"input"`
		Output    string          `json:"output"`
		LatencyMS int64           `json:"latency_ms"`
		Tools     json.RawMessage `json:"tools,omitempty"`
		Context   json.RawMessage `json:"context,omitempty"`
	}
	shown := make([]turn, len(t.Turns))
	for i, e := range t.Turns {
		shown[i] = turn{Input: jsonval.Or(e.Input, "null"), Output: e.Output, LatencyMS: e.LatencyMS}
		if t.ToolsKnown {
			shown[i].Tools = callsJSON(e.Tools)
		}
		if e.Context != nil {
			shown[i].Context = passagesJSON(e.Context)
		}
	}
	return jsonval.Encode(shown)
}
