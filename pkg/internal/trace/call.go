package trace

import (
	"cmp"
	"encoding/json"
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

func (s *Span) toolName() string {
	return cmp.Or(s.attr("gen_ai.tool.name", "tool.name", "traceloop.entity.name"), text(s.toolMessage(), "name"),
		strings.TrimSuffix(strings.TrimPrefix(s.Name, "execute_tool "), ".tool"))
}

func (s *Span) callID() string {
	id := cmp.Or(s.attr("gen_ai.tool.call.id", "tool.id"), text(s.toolMessage(), "tool_call_id"))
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
	return Expand(output)
}

// calls returns the turn's tool calls by start time. Calls that a model asked for in one message run at
// once and start in any order, so those keep the order in which it asked.
func (t *Turn) calls() []eval.ToolCall {
	spans := slices.DeleteFunc(t.of(Tool), func(s *Span) bool {
		outer := s.within(Tool) // two libraries may trace one call
		return outer != nil && outer.toolName() == s.toolName() && s.within(Agent) == outer.within(Agent)
	})
	place := map[string]int{}
	for i, s := range spans {
		if id := s.callID(); id != "" {
			place[id] = i
		}
	}
	ordered := slices.Clone(spans)
	names := map[string]string{}
	for _, asked := range t.requests() {
		var places []int
		for _, r := range asked.requests {
			if i, ok := place[r.id]; ok {
				places = append(places, i)
				names[r.id] = r.name
				delete(place, r.id)
			}
		}
		for n, i := range slices.Sorted(slices.Values(places)) {
			ordered[i] = spans[places[n]]
		}
	}
	var calls []eval.ToolCall
	for _, s := range ordered {
		calls = append(calls, eval.ToolCall{
			Name:      cmp.Or(s.toolName(), names[s.callID()]),
			Arguments: s.arguments(),
			Result:    s.result(),
			Failed:    s.Failed || text(s.toolMessage(), "status") == "error",
		})
	}
	return calls
}

// asking is the requests of one message, and the span that reported it.
type asking struct {
	requests []request
	by       *Span
}

// requests lists what the turn's models asked for. Several spans may report one request.
func (t *Turn) requests() []asking {
	var all []asking
	for _, s := range append(t.of(Model), t.of(Agent)...) {
		messages, _ := s.answers()
		for _, m := range messages {
			if len(m.requests) > 0 {
				all = append(all, asking{m.requests, s})
			}
		}
	}
	return all
}
