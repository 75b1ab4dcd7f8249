package trace

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"evalgate/pkg/internal/kit/jsonval"
)

// The roles that matter. Frameworks' own names for them are folded into these.
const (
	user      = "user"
	assistant = "assistant"
	tool      = "tool"
)

// payload is one thing that went into a span or came out of it.
type payload struct {
	role  string
	value json.RawMessage
	// enveloped and callID come from the object in which Strands wraps its content.
	enveloped bool
	callID    string
	// flattened marks messages that were spread over attributes. The next payload may hold them again.
	flattened bool
}

// Expand returns the object or list that a string holds as JSON, and any other value as it is.
func Expand(raw json.RawMessage) json.RawMessage {
	if jsonval.Kind(raw) != '"' {
		return raw
	}
	inner := json.RawMessage(jsonval.Text(raw))
	if kind := jsonval.Kind(inner); kind == '{' || kind == '[' {
		if compact, err := jsonval.Compact(inner); err == nil {
			return compact
		}
	}
	return raw
}

// readContent finds the span's input and output, wherever its convention and layout put them.
func (s *Span) readContent() {
	s.in, s.out = bodyPayloads(s.body.Get("input")), bodyPayloads(s.body.Get("output"))
	attributes := slices.Clone(s.Attributes)
	var eventsIn, eventsOut []payload
	for _, e := range s.events {
		switch role, isMessage := strings.CutSuffix(strings.TrimPrefix(e.name, "gen_ai."), ".message"); {
		case e.name == "gen_ai.choice":
			eventsOut = append(eventsOut, payload{role: assistant, value: e.attributes.Get("message"), enveloped: true})
		case isMessage:
			eventsIn = append(eventsIn, payload{role: role, value: e.attributes.Get("content"), enveloped: true})
		default:
			attributes = append(attributes, e.attributes...)
		}
	}
	if s.in == nil {
		s.in = eventsIn
	}
	if s.out == nil {
		s.out = eventsOut
	}
	for _, d := range dialects {
		in, out := d.content(s)
		if s.in == nil && in != nil {
			s.in = []payload{{role: user, value: in}}
		}
		if s.out == nil && out != nil {
			s.out = []payload{{role: assistant, value: out}}
		}
	}
	if s.in == nil {
		s.in = attributePayload(attributes, user, []string{"llm.input_messages.", "gen_ai.prompt."},
			"gen_ai.tool.call.arguments", "gen_ai.input.messages", "gen_ai.task.input", "traceloop.entity.input", "input.value")
	}
	if s.out == nil {
		s.out = attributePayload(attributes, assistant, []string{"llm.output_messages.", "gen_ai.completion."},
			"gen_ai.tool.call.result", "gen_ai.output.messages", "gen_ai.task.output", "traceloop.entity.output", "output.value",
			"gen_ai.completion")
	}
}

func bodyPayloads(side json.RawMessage) []payload {
	var payloads []payload
	for _, raw := range list(fields(side).Get("messages")) {
		m := fields(raw)
		p := payload{role: text(m, "role"), value: m.Get("content")}
		if envelope := fields(p.value); pick(envelope, "message", "content") != nil {
			p.value, p.enveloped, p.callID = pick(envelope, "message", "content"), true, text(envelope, "id")
		}
		payloads = append(payloads, p)
	}
	return payloads
}

func attributePayload(attributes jsonval.Object, role string, prefixes []string, names ...string) []payload {
	var payloads []payload
	for _, prefix := range prefixes {
		if messages := unflatten(attributes, prefix); len(messages) > 0 {
			payloads = append(payloads, payload{role: role, value: jsonval.Array(messages), flattened: true})
		}
	}
	if value := pick(attributes, names...); value != nil {
		payloads = append(payloads, payload{role: role, value: value})
	}
	return payloads
}

// unflatten rebuilds messages from keys such as llm.output_messages.0.message.tool_calls.1.tool_call.id.
func unflatten(attributes jsonval.Object, prefix string) []json.RawMessage {
	var messages []json.RawMessage
	for _, m := range numbered(attributes, prefix, "message.") {
		var calls, blocks []json.RawMessage
		for _, call := range numbered(m, "tool_calls.", "tool_call.") {
			calls = append(calls, flatCall(text(call, "id"), text(call, "function.name", "name"), pick(call, "function.arguments", "arguments")))
		}
		if name := text(m, "function_call_name", "function_call.name"); name != "" && calls == nil {
			calls = append(calls, flatCall("", name, nil))
		}
		for _, block := range numbered(m, "contents.", "message_content.") {
			blocks = append(blocks, block.JSON())
		}
		content := pick(m, "content")
		if content == nil {
			content = jsonval.Array(blocks)
		}
		messages = append(messages, jsonval.Object{
			{Name: "role", Value: jsonval.Quote(cmp.Or(text(m, "role"), assistant))},
			{Name: "content", Value: content},
			{Name: "tool_call_id", Value: jsonval.Quote(text(m, "tool_call_id"))},
			{Name: "tool_calls", Value: jsonval.Array(calls)},
		}.JSON())
	}
	return messages
}

func flatCall(id, name string, arguments json.RawMessage) json.RawMessage {
	call := jsonval.Object{{Name: "id", Value: jsonval.Quote(id)}, {Name: "name", Value: jsonval.Quote(name)}}
	if arguments != nil {
		call = call.Set("arguments", arguments)
	}
	return call.JSON()
}

// numbered groups the keys prefix+N+"."+filler+rest by N, in order of N.
func numbered(flat jsonval.Object, prefix, filler string) []jsonval.Object {
	groups := map[int]jsonval.Object{}
	for _, m := range flat {
		if key, ok := strings.CutPrefix(m.Name, prefix); ok {
			number, rest, _ := strings.Cut(key, ".")
			if n, err := strconv.Atoi(number); err == nil {
				groups[n] = append(groups[n], jsonval.Member{Name: strings.TrimPrefix(rest, filler), Value: m.Value})
			}
		}
	}
	var ordered []jsonval.Object
	for _, n := range slices.Sorted(maps.Keys(groups)) {
		ordered = append(ordered, groups[n])
	}
	return ordered
}

// Input returns what went into the span last, with JSON in a string expanded, or nil.
func (s *Span) Input() json.RawMessage { return lastValue(s.in) }

// Output is the counterpart of Input.
func (s *Span) Output() json.RawMessage { return lastValue(s.out) }

func lastValue(payloads []payload) json.RawMessage {
	if len(payloads) == 0 {
		return nil
	}
	return Expand(payloads[len(payloads)-1].value)
}
