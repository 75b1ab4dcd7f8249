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
	// raw is the value of a message whose role is only implied. It has not been searched for requests.
	raw json.RawMessage
}

// opensTurn tells the user's own message, which may be only an image, from one that carries tools' results in that role.
func (m message) opensTurn() bool { return m.role == user && (m.text != "" || len(m.results) == 0) }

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
			m := message{role: role, text: contentText(pick(inner, "parts", "content"))}
			if m.scan(raw); role != assistant {
				m.requests = nil // what a tool returned may have the shape of one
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

// contentText reads content that is text, or a list of blocks.
func contentText(content json.RawMessage) string {
	if jsonval.Kind(content) != '[' {
		return jsonval.Text(content)
	}
	var texts []string
	for _, raw := range list(content) {
		block := fields(raw)
		switch kind := text(block, "type"); {
		case jsonval.Kind(raw) == '"':
			texts = append(texts, jsonval.Text(raw))
		case text(block, "thought") == "true":
		case (kind == "" || strings.HasSuffix(kind, "text")) && pick(block, "text", "content") != nil:
			texts = append(texts, text(block, "text", "content"))
		}
	}
	return strings.Join(texts, "\n")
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
				m.scan(element)
			}
			messages = append(messages, m)
		}
	}
	found := len(messages) > 0
	for _, element := range list(raw) {
		m, ok := parseMessage(element)
		if found = found || ok; !ok { // OpenAI's Responses lists calls beside messages, with no role
			m = message{role: assistant}
			m.scan(element)
		}
		if ok || m.requests != nil {
			messages = append(messages, m)
		}
	}
	return messages, found
}

// messages reads a payload as a conversation, or else as one message in its own role.
func (p payload) messages() []message {
	if p.enveloped {
		if blocks := Expand(p.value); isBlocks(blocks) {
			m := message{role: p.role, text: contentText(blocks)}
			m.scan(blocks)
			return []message{m}
		}
	} else if messages, ok := conversation(p.value); ok {
		return messages
	}
	value := p.value
	if state := fields(Expand(value)); !p.enveloped && state.Get("kwargs") != nil && pick(state, "inputs", "outputs") != nil {
		value = pick(state, "inputs", "outputs")
	}
	return []message{{role: p.role, text: jsonval.Text(value), raw: value}}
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
func (s *Span) answers() (messages []message, whole bool) { return ofThisTurn(s.out) }

func ofThisTurn(out []payload) (messages []message, whole bool) {
	for _, p := range out {
		if p.enveloped {
			messages = nil
		}
		for _, m := range p.messages() {
			if messages = append(messages, m); m.opensTurn() {
				messages, whole = nil, true
			}
		}
	}
	return messages, whole
}
