package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
)

// notOneName finds the marks of a list, or of a call with its arguments, in what should be a tool's name.
var notOneName = regexp.MustCompile(`[,\n\[{]|\w\(`)

// ToolCalls reads calls, or lists of them, which may be JSON inside a string. Text that holds more than a name is
// refused: taken as one odd name, it would hide a forbidden call.
func ToolCalls(values []json.RawMessage) ([]eval.ToolCall, error) {
	identified, err := IdentifiedCalls(values)
	var calls []eval.ToolCall
	for _, call := range identified {
		calls = append(calls, call.ToolCall)
	}
	return calls, err
}

// IdentifiedCall is a call with the id that the agent gave it, if any.
type IdentifiedCall struct {
	eval.ToolCall
	ID string
}

// IdentifiedCalls is ToolCalls for a reader that must know a call when it meets it again.
func IdentifiedCalls(values []json.RawMessage) ([]IdentifiedCall, error) {
	var calls []IdentifiedCall
	for _, value := range values {
		value = Expand(value)
		entries, isList := jsonval.Elements(value)
		if !isList && !jsonval.Absent(value) {
			entries = []json.RawMessage{value}
		}
		for _, entry := range entries {
			call := toolCall(Expand(entry))
			if call.Name == "" || jsonval.Text(entry) == call.Name && notOneName.MatchString(call.Name) {
				return nil, fmt.Errorf("a call must be a name or {name, arguments, result}, not %s", Excerpt(entry))
			}
			calls = append(calls, call)
		}
	}
	return calls, nil
}

// toolCall reads a name or an object, in evalgate's spelling or that of OpenAI, Converse, Anthropic or LangChain.
func toolCall(entry json.RawMessage) IdentifiedCall {
	if jsonval.Kind(entry) == '"' {
		return IdentifiedCall{ToolCall: eval.ToolCall{Name: jsonval.Text(entry)}}
	}
	members, _ := jsonval.Members(entry)
	if inner, ok := jsonval.Members(First(members, "function", "toolUse")); ok {
		members = append(inner, members...)
	}
	call := eval.ToolCall{
		Arguments: Expand(First(members, "arguments", "input", "args", "parameters")),
		Result:    bytes.Clone(First(members, "result", "output")),
		Failed:    callFailed(members),
	}
	if name := members.Get("name"); jsonval.Kind(name) == '"' {
		call.Name = jsonval.Text(name)
	}
	return IdentifiedCall{call, jsonval.Text(First(members, "call_id", "toolUseId", "toolCallId", "id"))}
}

func callFailed(call jsonval.Object) bool {
	result, _ := jsonval.Members(First(call, "result", "output"))
	flagged := func(key string) bool { return string(call.Get(key)) == "true" }
	return flagged("failed") || flagged("is_error") || flagged("isError") || string(result.Get("isError")) == "true" ||
		jsonval.Text(call.Get("status")) == "error" || !empty(call.Get("error"))
}

// Expand returns a copy of value, or the object or list that it holds as JSON text.
func Expand(value json.RawMessage) json.RawMessage {
	if inner, err := jsonval.Compact([]byte(jsonval.Text(value))); err == nil && (inner[0] == '{' || inner[0] == '[') {
		return inner
	}
	return bytes.Clone(value)
}

// First returns the value of the first of these keys that is there and not null.
func First(members jsonval.Object, names ...string) json.RawMessage {
	for _, name := range names {
		if value := members.Get(name); !jsonval.Absent(value) {
			return value
		}
	}
	return nil
}
