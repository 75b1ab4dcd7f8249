package trace

import (
	"encoding/json"
	"slices"
	"strings"

	"evalgate/pkg/internal/kit/jsonval"
)

// message is one entry of a conversation, in any framework's spelling.
type message struct {
	role, text string
	requests   []request
	// results has the ids of the calls whose results the message carries.
	results []string
	fields  jsonval.Object
}

// request is a model's wish for a tool to be called.
type request struct{ id, name string }

func foldRole(name string) string {
	switch strings.TrimSuffix(strings.ToLower(name), "message") {
	case "user", "human":
		return user
	case "assistant", "ai", "model":
		return assistant
	case "tool", "function":
		return tool
	case "system", "developer":
		return "system"
	}
	return ""
}

// parseMessage returns false for a value that names no role.
func parseMessage(raw json.RawMessage) (message, bool) {
	if pair := list(raw); len(pair) == 2 { // LangChain's ("user", "text")
		role := foldRole(jsonval.Text(pair[0]))
		return message{role: role, text: jsonval.Text(pair[1])}, role != ""
	}
	outer := fields(raw)
	inner := outer
	if wrapped := fields(pick(outer, "kwargs", "data")); wrapped.Get("content") != nil {
		inner = wrapped
	}
	names := []string{text(inner, "role"), text(inner, "type"), text(outer, "type")}
	if class := list(outer.Get("id")); len(class) > 0 {
		names = append(names, jsonval.Text(class[len(class)-1]))
	}
	for _, name := range names {
		if role := foldRole(name); role != "" {
			m := contentMessage(role, pick(inner, "parts", "content"))
			for _, call := range list(inner.Get("tool_calls")) {
				m.ask(fields(call))
			}
			if id := text(inner, "tool_call_id"); id != "" {
				m.results = append(m.results, id)
			}
			m.fields = inner
			return m, true
		}
	}
	return message{}, false
}

// contentMessage reads content that is text, or a list of blocks.
func contentMessage(role string, content json.RawMessage) message {
	m := message{role: role}
	if jsonval.Kind(content) != '[' {
		m.text = jsonval.Text(content)
		return m
	}
	var texts []string
	for _, raw := range list(content) {
		block := fields(raw)
		switch kind := text(block, "type"); {
		case jsonval.Kind(raw) == '"':
			texts = append(texts, jsonval.Text(raw))
		case block.Get("toolUse") != nil:
			m.ask(fields(block.Get("toolUse")))
		case block.Get("toolResult") != nil:
			m.results = append(m.results, text(fields(block.Get("toolResult")), "toolUseId"))
		case kind == "tool_result" || kind == "tool_call_response":
			m.results = append(m.results, text(block, "tool_use_id", "id"))
		case kind == "tool_use" || kind == "tool_call":
			m.ask(block)
		case (kind == "" || strings.HasSuffix(kind, "text")) && pick(block, "text", "content") != nil:
			texts = append(texts, text(block, "text", "content"))
		}
	}
	m.text = strings.Join(texts, "\n")
	return m
}

func (m *message) ask(call jsonval.Object) {
	r := request{text(call, "toolUseId", "id"), text(call, "name")}
	if r.name == "" {
		r.name = text(fields(call.Get("function")), "name")
	}
	if r.id == "" || !slices.Contains(m.requests, r) {
		m.requests = append(m.requests, r)
	}
}

// conversation reads a list of messages, bare or in a graph's state. It returns false for any other value.
func conversation(raw json.RawMessage) ([]message, bool) {
	raw = Expand(raw)
	for _, wrapper := range []string{"inputs", "outputs", "messages"} {
		if inner := fields(raw).Get(wrapper); inner != nil {
			raw = inner
		}
	}
	if batch := list(raw); len(batch) == 1 && len(list(batch[0])) > 0 && fields(list(batch[0])[0]) != nil {
		raw = batch[0] // LangChain hands a model a list of conversations
	}
	var messages []message
	for _, candidates := range list(fields(raw).Get("generations")) { // LangChain's result of a model call
		for _, element := range list(candidates) {
			generation := fields(element)
			m, ok := parseMessage(generation.Get("message"))
			if !ok {
				m = message{role: assistant, text: text(generation, "text"), fields: generation}
				for _, call := range list(fields(generation.Get("message")).Get("tool_calls")) {
					m.ask(fields(call))
				}
			}
			messages = append(messages, m)
		}
	}
	for _, element := range list(raw) {
		if m, ok := parseMessage(element); ok {
			messages = append(messages, m)
		}
	}
	return messages, len(messages) > 0
}

// messages reads a payload as a conversation, or else as one message in its own role.
func (p payload) messages() []message {
	if p.enveloped {
		if blocks := Expand(p.value); isBlocks(blocks) {
			return []message{contentMessage(p.role, blocks)}
		}
	} else if messages, ok := conversation(p.value); ok {
		return messages
	}
	value := p.value
	if state := fields(Expand(value)); !p.enveloped && state.Get("kwargs") != nil && pick(state, "inputs", "outputs") != nil {
		value = pick(state, "inputs", "outputs")
	}
	return []message{{role: p.role, text: jsonval.Text(value)}}
}

// isBlocks tells Converse content from a reply that happens to be a JSON list.
func isBlocks(raw json.RawMessage) bool {
	blocks := list(raw)
	return len(blocks) > 0 && !slices.ContainsFunc(blocks, func(raw json.RawMessage) bool {
		block := fields(raw)
		return len(block) != 1 || pick(block, "text", "json", "toolUse", "toolResult", "reasoningContent", "image", "document", "video", "cachePoint", "guardContent") == nil
	})
}

// said returns the last text in a role. A list of messages is preferred to a value whose role is only implied.
func said(payloads []payload, role string) string {
	implied := ""
	for _, p := range slices.Backward(payloads) {
		for _, m := range slices.Backward(p.messages()) {
			if m.role != role || m.text == "" {
				continue
			}
			if m.fields != nil || p.enveloped {
				return m.text
			}
			if implied == "" {
				implied = m.text
			}
			break
		}
	}
	return implied
}

// answers returns the messages of the span's output that belong to this turn, since outputs may repeat history.
// whole reports that they follow the user's message, and so are everything that the turn added.
func (s *Span) answers() (messages []message, whole bool) {
	for _, p := range s.out {
		if p.enveloped {
			messages = nil
		}
		for _, m := range p.messages() {
			if messages = append(messages, m); m.role == user && m.text != "" {
				messages, whole = nil, true
			}
		}
	}
	return messages, whole
}
