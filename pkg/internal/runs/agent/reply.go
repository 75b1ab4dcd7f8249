package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
)

// maxReplyBytes bounds a plain reply, one event of a stream, and what is kept from a whole stream.
const maxReplyBytes = 16 << 20

const noToolSource = "the suite names no source of tool calls; set agent.tools or agent.traces"

var (
	errReplyTooLong = fmt.Errorf("the reply is longer than the limit of %d MB", maxReplyBytes>>20)
	byteOrderMark   = []byte("\uFEFF")
	// notOneName finds the marks of a list, or of a call with its arguments, in what should be a tool's name.
	notOneName = regexp.MustCompile(`[,\n\[{]|\w\(`)
)

// reply reads a successful response to its end.
func (c *codec) reply(contentType string, body io.Reader) (Reply, error) {
	if c.Replies != nil {
		body = io.TeeReader(body, c.Replies)
	}
	if strings.HasPrefix(strings.ToLower(contentType), "text/event-stream") {
		return c.stream(body)
	}
	raw, err := io.ReadAll(io.LimitReader(body, maxReplyBytes+1))
	switch {
	case err != nil:
		return Reply{}, fmt.Errorf("the reply broke off: %w", err)
	case len(raw) > maxReplyBytes:
		return Reply{}, errReplyTooLong
	case len(raw) == 0:
		return Reply{}, errors.New("the reply has no body")
	}
	raw = bytes.TrimPrefix(raw, byteOrderMark)
	document, err := jsonval.Compact(raw)
	if err == nil {
		return c.document(document)
	}
	if c.response != nil || strings.Contains(contentType, "application/json") {
		return Reply{}, fmt.Errorf("the reply is not valid JSON (%w): %s", err, excerpt(raw))
	}
	return Reply{Text: strings.ToValidUTF8(string(raw), "\uFFFD"), ToolsNote: c.toolsMissing()}, nil
}

func (c *codec) document(document json.RawMessage) (Reply, error) {
	if jsonval.Absent(document) {
		return Reply{}, errors.New("the reply is null, as from a handler that returns nothing")
	}
	members, _ := jsonval.Members(document)
	if err := reportedError(members); err != nil {
		return Reply{}, err
	}
	reply := Reply{Text: jsonval.Text(document), ToolsNote: c.toolsMissing()}
	if c.response != nil {
		var found bool
		if reply.Text, found = c.text(document); !found {
			return Reply{}, fmt.Errorf("the reply has nothing at %s; check agent.response against it: %s", c.response.text, excerpt(document))
		}
	}
	if c.tools != nil {
		if matches, present := c.tools.selectFrom(document); present {
			var err error
			if reply.Tools, err = toolCalls(matches); err != nil {
				return Reply{}, fmt.Errorf("read the tool calls at %s: %w", c.tools.text, err)
			}
			reply.ToolsNote = ""
		}
	}
	return reply, nil
}

// text joins what the response path selects. null is not an answer.
func (c *codec) text(document json.RawMessage) (text string, found bool) {
	matches, _ := c.response.selectFrom(document)
	matches = slices.DeleteFunc(matches, jsonval.Absent)
	texts := make([]string, len(matches))
	for i, match := range matches {
		texts[i] = jsonval.Text(match)
	}
	return strings.Join(texts, "\n"), len(texts) > 0
}

func (c *codec) toolsMissing() string {
	switch {
	case c.tools != nil:
		return "the reply has nothing at " + c.tools.text + "; an agent that called no tool should send an empty list there"
	case c.spec.Tools == ToolsFromStream:
		return "the reply holds no Strands message events"
	}
	return noToolSource
}

// reportedError finds a failure that the agent reported inside a successful response.
func reportedError(members jsonval.Object) error {
	failure := members.Get("error")
	empty := jsonval.Absent(failure) || slices.Contains([]string{`""`, "false", "0", "{}", "[]"}, string(failure))
	is := func(key, word string) bool { return strings.EqualFold(jsonval.Text(members.Get(key)), word) }
	// RUN_ERROR is AG-UI's event, and errorType with errorMessage is how a Lambda runtime reports an exception.
	exception := jsonval.Text(first(members, "errorType")) != "" && members.Get("errorMessage") != nil
	if empty && !exception && !is("type", "error") && !is("type", "RUN_ERROR") && !is("status", "error") {
		return nil
	}
	return fmt.Errorf("the agent reported an error: %s", excerpt(members.JSON()))
}

// toolCalls reads calls, or lists of them, which may be JSON inside a string. Text that holds more than a name is
// refused: taken as one odd name, it would hide a forbidden call.
func toolCalls(values []json.RawMessage) ([]eval.ToolCall, error) {
	var calls []eval.ToolCall
	for _, value := range values {
		value = expand(value)
		entries, isList := jsonval.Elements(value)
		if !isList && !jsonval.Absent(value) {
			entries = []json.RawMessage{value}
		}
		for _, entry := range entries {
			call := toolCall(expand(entry))
			if call.Name == "" || jsonval.Text(entry) == call.Name && notOneName.MatchString(call.Name) {
				return nil, fmt.Errorf("a call must be a name or {name, arguments, result}, not %s", excerpt(entry))
			}
			calls = append(calls, call)
		}
	}
	return calls, nil
}

// toolCall reads a name or an object, in evalgate's spelling or that of OpenAI, Converse, Anthropic or LangChain.
func toolCall(entry json.RawMessage) eval.ToolCall {
	if jsonval.Kind(entry) == '"' {
		return eval.ToolCall{Name: jsonval.Text(entry)}
	}
	members, _ := jsonval.Members(entry)
	if inner, ok := jsonval.Members(first(members, "function", "toolUse")); ok {
		members = append(inner, members...)
	}
	call := eval.ToolCall{
		Arguments: expand(first(members, "arguments", "input", "args")),
		Result:    bytes.Clone(first(members, "result", "output")),
		Failed:    string(members.Get("failed")) == "true" || jsonval.Text(members.Get("status")) == "error",
	}
	if name := members.Get("name"); jsonval.Kind(name) == '"' {
		call.Name = jsonval.Text(name)
	}
	return call
}

// expand returns a copy of value, or the object or list that it holds as JSON text.
func expand(value json.RawMessage) json.RawMessage {
	if inner, err := jsonval.Compact([]byte(jsonval.Text(value))); err == nil && (inner[0] == '{' || inner[0] == '[') {
		return inner
	}
	return bytes.Clone(value)
}

func first(members jsonval.Object, names ...string) json.RawMessage {
	for _, name := range names {
		if value := members.Get(name); !jsonval.Absent(value) {
			return value
		}
	}
	return nil
}

// excerptBytes is how much of a body a message quotes.
const excerptBytes = 500

func excerpt(body []byte) string {
	text := strings.ToValidUTF8(string(body[:min(len(body), excerptBytes)]), "")
	if len(body) > excerptBytes {
		text += "…"
	}
	return strings.TrimSpace(text)
}
