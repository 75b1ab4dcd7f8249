package trace

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
)

// toolMessage returns the LangChain ToolMessage that is the span's output, or nil.
func (s *Span) toolMessage() jsonval.Object {
	output := s.Output()
	if inner := fields(output).Get("output"); inner != nil {
		output = inner
	}
	if m, ok := parseMessage(output); ok && m.role == tool && m.fields.Get("content") != nil {
		return m.fields
	}
	if bare := fields(output); bare.Get("tool_call_id") != nil && bare.Get("content") != nil {
		return bare
	}
	return nil
}

// toolName is empty for a span that only says that it is a tool's.
func (s *Span) toolName() string {
	name := cmp.Or(s.attr(toolNameKeys...), s.attr("traceloop.entity.name"), text(s.toolMessage(), "name"), s.toolInName())
	namedForTool := s.attr("traceloop.span.kind", "openinference.span.kind") != ""
	if name == "" && namedForTool {
		return strings.TrimSuffix(s.Name, ".tool")
	}
	return name
}

// toolInName returns the tool of a span that is named as the GenAI conventions or MCP's have it.
func (s *Span) toolInName() string {
	if verb, name, _ := strings.Cut(s.Name, " "); verb == "execute_tool" || verb == "tools/call" {
		return name
	}
	return ""
}

func (s *Span) callID() string {
	id := cmp.Or(s.attr("gen_ai.tool.call.id", "tool.id", "ai.toolCall.id"), text(s.toolMessage(), "tool_call_id"))
	if id == "" && len(s.out) > 0 {
		return s.out[len(s.out)-1].callID
	}
	return id
}

// part returns one field of the first part of a GenAI message list, if that part has the given type.
func part(messages json.RawMessage, kind string, names ...string) json.RawMessage {
	for _, m := range list(messages) {
		for _, raw := range list(fields(m).Get("parts")) {
			if p := fields(raw); text(p, "type") == kind {
				return pick(p, names...)
			}
		}
	}
	return nil
}

func (s *Span) arguments() json.RawMessage {
	input := s.Input()
	if arguments := part(input, "tool_call", "arguments"); arguments != nil {
		return Expand(arguments)
	}
	wrapper := fields(input)
	if wrapper.Get("input_str") != nil || wrapper.Get("inputs") != nil && wrapper.Get("kwargs") != nil {
		return Expand(pick(wrapper, "inputs", "input_str"))
	}
	return input
}

func (s *Span) result() json.RawMessage {
	output := s.Output()
	if response := part(output, "tool_call_response", "response", "result"); response != nil {
		output = response
	} else if m := s.toolMessage(); m != nil {
		output = m.Get("content")
	} else if wrapper := fields(output); wrapper.Get("output") != nil && wrapper.Get("kwargs") != nil {
		output = wrapper.Get("output")
	}
	if blocks := list(output); len(blocks) == 1 && isBlocks(output) {
		if only := pick(fields(blocks[0]), "text", "json"); only != nil {
			output = only
		}
	}
	// Some frameworks write every result as JSON, and so quote text twice.
	if inner := json.RawMessage(jsonval.Text(output)); jsonval.Kind(output) == '"' && jsonval.Kind(inner) == '"' && json.Valid(inner) {
		output = inner
	}
	return Expand(output)
}

// calls returns the turn's tool calls by start time. Calls that a model asked for in one message run at
// once and start in any order, so those keep the order in which it asked.
func (t *Turn) calls() []eval.ToolCall {
	a := t.account
	place := map[*Span]int{}
	for i, s := range a.calls {
		place[s] = i
	}
	ordered := slices.Clone(a.calls)
	for _, asked := range a.together {
		var places []int
		for _, s := range asked {
			if i, ok := place[s]; ok {
				places = append(places, i)
				delete(place, s)
			}
		}
		for n, i := range slices.Sorted(slices.Values(places)) {
			ordered[i] = a.calls[places[n]]
		}
	}
	var calls []eval.ToolCall
	hosted := a.hosted
	addHosted := func(until int64) {
		for ; len(hosted) > 0 && hosted[0].by.Start <= until; hosted = hosted[1:] {
			calls = append(calls, eval.ToolCall{Name: hosted[0].name, Arguments: hosted[0].arguments})
		}
	}
	for _, s := range ordered {
		addHosted(s.Start)
		call := eval.ToolCall{
			Name:      cmp.Or(s.tool, a.matched[s].name, s.Name),
			Arguments: s.arguments(),
			Result:    s.result(),
			Failed:    s.Failed || text(s.toolMessage(), "status") == "error",
		}
		if asked := a.matched[s]; call.Arguments == nil && asked.id != "" && asked.id == s.call {
			call.Arguments = asked.arguments
		}
		calls = append(calls, call)
	}
	addHosted(math.MaxInt64)
	return calls
}
