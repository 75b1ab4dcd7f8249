// Package trace reads an agent's conversations and tool calls from its OpenTelemetry spans.
package trace

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
)

// Kind is the part that a span plays in a conversation.
type Kind string

// The kinds. HTTP calls, routing steps and the like are Other.
const (
	Agent Kind = "agent"
	Model Kind = "model"
	Tool  Kind = "tool"
	Other Kind = "other"
)

// Span is one operation, joined with the event record that holds its content if that was delivered apart.
type Span struct {
	TraceID, ID, ParentID string
	Name                  string
	Kind                  Kind
	// Start and End are in nanoseconds since 1970.
	Start, End int64
	Failed     bool
	Attributes jsonval.Object

	scope   string
	server  bool
	remote  bool // the parent is in another process
	arrived bool // false while only the event record is there
	events  []event
	body    jsonval.Object
	in, out []payload
	parent  *Span
	// logged are the requests that log records reported for the span.
	logged []request
	// tool and call are a tool span's name and call id, if it has them.
	tool, call string
}

type event struct {
	name       string
	attributes jsonval.Object
}

// fields splits an object. Anything else has no fields.
func fields(raw json.RawMessage) jsonval.Object {
	if jsonval.Kind(raw) != '{' {
		return nil
	}
	object, _ := jsonval.Members(raw)
	return object
}

// list splits an array. Anything else has no elements.
func list(raw json.RawMessage) []json.RawMessage {
	if jsonval.Kind(raw) != '[' {
		return nil
	}
	elements, _ := jsonval.Elements(raw)
	return elements
}

// pick returns the first of the named values that is present and not null.
func pick(object jsonval.Object, names ...string) json.RawMessage {
	for _, name := range names {
		if value := object.Get(name); !jsonval.Absent(value) {
			return value
		}
	}
	return nil
}

func text(object jsonval.Object, names ...string) string { return jsonval.Text(pick(object, names...)) }

// integer reads a number or a numeral. Times are beyond 2^53, so float64 is only for what was written as one.
func integer(object jsonval.Object, names ...string) int64 {
	written := text(object, names...)
	if n, err := strconv.ParseInt(written, 10, 64); err == nil {
		return n
	}
	f, _ := strconv.ParseFloat(written, 64)
	return int64(f)
}

// parseRecord reads a span or an event record. It returns nil for any other log line.
func parseRecord(record jsonval.Object) *Span {
	s := &Span{
		TraceID:    text(record, "traceId", "trace_id"),
		ID:         text(record, "spanId", "span_id"),
		Attributes: attributes(record.Get("attributes")),
		scope:      text(fields(record.Get("scope")), "name"),
	}
	if s.TraceID == "" || s.ID == "" {
		return nil
	}
	if pick(record, "startTimeUnixNano", "start_time", "name") == nil {
		body := fields(record.Get("body"))
		if pick(body, "input", "output") != nil {
			s.body = body
		} else {
			name := cmp.Or(text(record, "eventName", "event_name"), s.attr("event.name"))
			s.logged = event{name, slices.Concat(s.Attributes, body)}.requests()
		}
		if s.body == nil && s.logged == nil {
			return nil
		}
		s.Start = integer(record, "timeUnixNano", "observedTimeUnixNano")
		s.End = s.Start
		return s
	}
	s.arrived = true
	s.ParentID = text(record, "parentSpanId", "parent_span_id")
	s.Name = text(record, "name")
	s.Start = integer(record, "startTimeUnixNano", "start_time")
	s.End = max(s.Start, integer(record, "endTimeUnixNano", "end_time"))
	s.server = isEnum(text(record, "kind"), "SERVER", "2") || s.attr("http.route") != ""
	s.remote = integer(record, "flags")&remoteFlag != 0
	s.Failed = isEnum(text(fields(record.Get("status")), "code"), "ERROR", "2") || s.attr("gen_ai.tool.status") == "error"
	for _, raw := range list(pick(record, "events", "span_events")) {
		e := fields(raw)
		s.events = append(s.events, event{text(e, "name", "event_name"), attributes(e.Get("attributes"))})
		if body := fields(e.Get("body")); pick(body, "input", "output") != nil {
			s.body = body
		}
	}
	return s
}

// remoteFlag is the bit of a span's flags that OTLP calls CONTEXT_IS_REMOTE.
const remoteFlag = 0x200

// isEnum matches an OTLP constant by its short name, its long name or its number.
func isEnum(value, name, number string) bool {
	return value == number || strings.HasSuffix(strings.ToUpper(strings.TrimSpace(value)), name)
}

// join adds another record of the same span. A record that is delivered twice adds nothing.
func (s *Span) join(other *Span) {
	body, logged := s.body, s.logged
	if other.arrived && !s.arrived {
		if s.session() != "" && other.session() == "" {
			other.Attributes = other.Attributes.Set(sessionKey, jsonval.Quote(s.session()))
		}
		*s = *other
	}
	if s.body = body; body == nil {
		s.body = other.body
	}
	s.logged = logged
	for _, r := range other.logged {
		if !slices.ContainsFunc(logged, r.repeats) {
			s.logged = append(s.logged, r)
		}
	}
}

const sessionKey = "session.id"

func (s *Span) attr(names ...string) string { return text(s.Attributes, names...) }

// sessionKeys are where frameworks put a session's id, or where their users can.
var sessionKeys = []string{
	sessionKey, "gen_ai.conversation.id", adkPrefix + "session_id",
	"ai.telemetry.metadata.sessionId", "ai.telemetry.metadata.session_id", "ai.telemetry.metadata.session.id",
	"ai.settings.context.sessionId", "ai.settings.context.session_id",
}

func (s *Span) session() string { return s.attr(sessionKeys...) }

// Tokens returns the usage that the span reports.
func (s *Span) Tokens() eval.Tokens {
	return eval.Tokens{
		Input:  integer(s.Attributes, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
		Output: integer(s.Attributes, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
	}
}

// toolNameKeys are the attributes that name a tool.
var toolNameKeys = []string{"gen_ai.tool.name", "tool.name", "tool_name", "ai.toolCall.name", "mcp.tool.name"}

var modelOperations = []string{"chat", "text_completion", "generate_content"}

// classify names the span's part in the terms of the GenAI conventions, Traceloop, OpenInference or a dialect.
// A span that names a tool, and is nothing else, is a call of it.
func (s *Span) classify() Kind {
	if !s.arrived || s.body != nil && s.Name == s.scope {
		return s.classifyContent()
	}
	for _, d := range dialects {
		if kind := d.kind(s); kind != "" {
			return kind
		}
	}
	operation := strings.ToLower(s.attr("gen_ai.operation.name"))
	traceloop, inference := strings.ToLower(s.attr("traceloop.span.kind")), strings.ToUpper(s.attr("openinference.span.kind"))
	named := s.attr(toolNameKeys...) != ""
	switch {
	case operation == "execute_tool" || traceloop == "tool" || inference == "TOOL":
		handoff := !named && (s.Name == "handoff" || strings.HasPrefix(s.Name, "handoff "))
		if handoff || s.wrapsCall() {
			return Other
		}
		return Tool
	case slices.Contains(modelOperations, cmp.Or(operation, s.attr("llm.request.type"))) || inference == "LLM":
		return Model
	case operation == "invoke_agent" || traceloop == "workflow" || traceloop == "agent" || inference == "AGENT" || inference == "CHAIN":
		return Agent
	case named || s.attr("gen_ai.tool.call.id") != "" || s.toolInName() != "" || s.Name == "execute_tool" || s.Name == "ai.toolCall":
		return Tool
	}
	return Other
}

// classifyContent is for an event record without its span.
func (s *Span) classifyContent() Kind {
	if len(s.out) == 0 {
		return Other
	}
	last := s.out[len(s.out)-1]
	_, isConversation := conversation(last.value)
	switch {
	case s.toolMessage() != nil || last.callID != "":
		return Tool
	case fields(Expand(last.value)).Get("generations") != nil:
		return Model
	case isConversation || last.enveloped:
		return Agent
	}
	return Other
}

// wrapsCall reports whether the span is LangGraph's hand-over to a tool, which the tool's own span follows.
func (s *Span) wrapsCall() bool {
	const mark = "tool_call_with_context"
	if len(s.in) == 0 || !bytes.Contains(s.in[0].value, []byte(mark)) {
		return false
	}
	input := fields(Expand(s.in[0].value))
	return text(input, "__type") == mark || text(fields(input.Get("inputs")), "__type") == mark
}

// within returns the nearest ancestor of this kind, or nil.
func (s *Span) within(kind Kind) *Span {
	for up := s.parent; up != nil; up = up.parent {
		if up.Kind == kind {
			return up
		}
	}
	return nil
}
