package trace

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"evalgate/pkg/internal/kit/jsonval"
)

// request is a model's wish for a tool to be called. name is empty if it could not be read.
type request struct {
	id, name  string
	arguments json.RawMessage
	// hosted means that the model's provider ran the tool, so it gets no span.
	hosted bool
}

func (r request) repeats(other request) bool { return r.id == other.id && r.name == other.name }

// Providers spell keys and types in many ways, so these lists hold them folded: in lower case, and letters only.
var (
	requestKeys  = strings.Fields("toolcalls toolcall tooluse functioncall functioncalls invalidtoolcalls")
	requestTypes = strings.Fields("toolcall tooluse functioncall customtoolcall computercall localshellcall shellcall applypatchcall")
	hostedTypes  = strings.Fields("servertoolcall servertooluse mcpcall mcptooluse websearchcall filesearchcall " +
		"codeinterpretercall imagegenerationcall")
	resultKeys  = strings.Fields("toolresult functionresponse")
	resultTypes = strings.Fields("toolresult toolcallresponse functioncalloutput")
	// offerKeys hold the tools that a model may call, which some responses repeat.
	offerKeys = strings.Fields("tools toolchoice")
)

func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r < 'a' || r > 'z' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

// maxNesting is how deep in a message a request is looked for.
const maxNesting = 12

// scan finds the requests and results in a value by their shape, so that a provider's own layout cannot hide one.
func (m *message) scan(raw json.RawMessage) {
	m.walk(raw, false, 0)
	// LangChain repeats a request in the provider's form, which may have no id.
	named := map[string]bool{}
	for _, r := range m.requests {
		named[r.name] = named[r.name] || r.id != ""
	}
	m.requests = slices.DeleteFunc(m.requests, func(r request) bool { return r.id == "" && named[r.name] })
}

// walk looks through a value. listed means that its key has said that it is a request.
func (m *message) walk(raw json.RawMessage, listed bool, depth int) {
	if depth > maxNesting {
		return
	}
	if listed {
		raw = Expand(raw)
		if jsonval.Kind(raw) == '"' && strings.ContainsAny(jsonval.Text(raw), "{(") { // cut short, or not JSON
			m.requests = append(m.requests, request{})
		}
	}
	for _, element := range list(raw) {
		m.walk(element, listed, depth+1)
	}
	object := fields(raw)
	kind := fold(text(object, "type"))
	switch {
	case len(object) == 0:
		return
	case listed || slices.Contains(requestTypes, kind) || slices.Contains(hostedTypes, kind):
		m.ask(object, slices.Contains(hostedTypes, kind))
		return
	case slices.Contains(resultTypes, kind):
		m.results = append(m.results, requestID(object))
		return
	}
	for _, member := range object {
		switch key := fold(member.Name); {
		case slices.Contains(resultKeys, key):
			m.results = append(m.results, requestID(fields(member.Value)))
		case !slices.Contains(offerKeys, key):
			m.walk(member.Value, slices.Contains(requestKeys, key), depth+1)
		}
	}
}

func requestID(call jsonval.Object) string {
	return text(call, "toolUseId", "toolCallId", "tool_use_id", "tool_call_id", "call_id", "id")
}

func (m *message) ask(call jsonval.Object, hosted bool) {
	inner := fields(pick(call, "function", "custom", "server_tool_call"))
	r := request{
		id:        requestID(call),
		name:      cmp.Or(text(call, "name", "toolName", "tool_name"), text(inner, "name")),
		arguments: Expand(pick(slices.Concat(call, inner), "arguments", "args", "input", "action")),
		hosted:    hosted || text(call, "builtin", "providerExecuted") == "true",
	}
	if builtIn, ok := strings.CutSuffix(text(call, "type"), "_call"); ok && hosted && r.name == "" {
		r.name = builtIn // as in web_search_call
	}
	if r.id == "" || !slices.ContainsFunc(m.requests, r.repeats) {
		m.requests = append(m.requests, r)
	}
}

// requestMark is how a request begins, in JSON or as Python prints it.
var requestMark = regexp.MustCompile(`(?i)(tool_?calls?|tool_?use|function_?call)["']?\s*[:=]\s*\[?\s*(\{|\w+\()|` +
	`type["']?\s*[:=]\s*["'](tool[_-]?(call|use)|function_call)["']`)

// garbled reports whether a value asks for a tool and is not JSON, as when an exporter cut it short.
func garbled(value json.RawMessage) bool {
	return jsonval.Kind(Expand(value)) == '"' && requestMark.MatchString(jsonval.Text(value))
}

// asking is the requests of one message, and the span that reported it.
type asking struct {
	requests []request
	by       *Span
}

// asked returns the requests in the span's output.
func (s *Span) asked() []asking {
	// A span may hold its output in two forms. The one with more requests is the more complete.
	var fullest []asking
	most := 0
	for _, form := range s.forms() {
		messages, _ := ofThisTurn(form)
		var found []asking
		count := 0
		for _, m := range messages {
			if m.raw != nil && s.fromModel() {
				m.scan(Expand(m.raw))
				if garbled(m.raw) {
					m.requests = append(m.requests, request{})
				}
			}
			if len(m.requests) > 0 {
				found, count = append(found, asking{m.requests, s}), count+len(m.requests)
			}
		}
		if count > most {
			fullest, most = found, count
		}
	}
	return fullest
}

// forms splits the span's output into the ways in which it was written. Only attributes repeat each other.
func (s *Span) forms() [][]payload {
	if len(s.out) > 1 && s.out[0].flattened {
		return slices.Collect(slices.Chunk(s.out, 1))
	}
	return [][]payload{s.out}
}

// fromModel reports whether the span's output is a model's, in which case any shape of it is searched for requests.
func (s *Span) fromModel() bool {
	return s.Kind == Model || s.Kind == Other && s.attr("gen_ai.request.model", "llm.model_name") != ""
}

// recalled returns the requests that a model was shown as having been made since the user last spoke.
func (s *Span) recalled() []asking {
	if s.Kind != Model {
		return nil
	}
	var found []asking
	spoke := false
	for _, p := range s.in {
		for _, m := range p.messages() {
			if m.opensTurn() && m.raw == nil {
				found, spoke = nil, true
			} else if spoke && len(m.requests) > 0 {
				found = append(found, asking{m.requests, s})
			}
		}
	}
	return found
}

// mentioned returns the requests that the span names outside its input and output: in an attribute, an event or a log record.
func (s *Span) mentioned() [][]asking {
	var lists [][]asking
	add := func(requests []request) {
		if len(requests) > 0 {
			lists = append(lists, []asking{{requests, s}})
		}
	}
	if name := s.attr(toolNameKeys...); name != "" && (s.Kind == Agent || s.Kind == Model) {
		add([]request{{name: name}})
	}
	for _, e := range s.events {
		if name := text(e.attributes, toolNameKeys...); name != "" {
			add([]request{{name: name}})
		}
		add(e.requests())
	}
	add(s.logged)
	return lists
}

func (s *Span) namesTool() bool { return s.asked() != nil || s.mentioned() != nil }

// requests returns those of an event that reports a model's answer.
func (e event) requests() []request {
	var m message
	if e.name == "gen_ai.choice" {
		for _, member := range e.attributes {
			m.walk(Expand(member.Value), slices.Contains(requestKeys, fold(member.Name)), 0)
		}
	} else {
		m.scan(Expand(e.attributes.Get("gen_ai.output.messages")))
	}
	return m.requests
}
