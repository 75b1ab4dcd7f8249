package agent

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/placeholder"
)

// ToolsFromStream, as the tools setting, says that the agent streams Strands events.
const ToolsFromStream = "stream"

const defaultRequest = `{"prompt":"{{input}}"}`

// turnValues are the placeholders that every call fills.
var turnValues = []string{"input", "session_id", "user_id", "turn", "messages"}

// codec writes requests and reads replies for the agents that exchange JSON.
type codec struct {
	spec eval.Agent
	Options
	template json.RawMessage
	// history reports that the template holds {{messages}}.
	history bool
	// response and tools are nil when they are not set.
	response, tools *path
}

func newCodec(spec eval.Agent, options Options) (*codec, error) {
	c := &codec{spec: spec, Options: options, template: json.RawMessage(spec.Request)}
	if jsonval.Absent(c.template) {
		c.template = json.RawMessage(defaultRequest)
	}
	c.history = slices.ContainsFunc(placeholder.Names(string(c.template)), func(name string) bool { return rootOf(name) == "messages" })
	var err error
	if c.response, err = parsePath(spec.Response); err != nil {
		return nil, fault.New(fault.Invalid, "agent.response must be a JSONPath such as $.output (%w)", err)
	}
	if spec.Tools != ToolsFromStream {
		if c.tools, err = parsePath(spec.Tools); err != nil {
			return nil, fault.New(fault.Invalid, "agent.tools must be a JSONPath such as $.tool_calls, or %q (%w)", ToolsFromStream, err)
		}
	}
	return c, nil
}

// Placeholders lists the names in the request, its headers and the system prompt that scenarios have to fill.
func Placeholders(spec eval.Agent) []string {
	names := append(placeholder.Names(string(spec.Request)), placeholder.Names(spec.System)...)
	for _, value := range spec.Headers {
		names = append(names, placeholder.Names(value)...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(turnValues, rootOf(name)) })
}

func rootOf(placeholder string) string {
	root, _, _ := strings.Cut(placeholder, ".")
	return root
}

// request returns the body of a call, and the headers that the suite adds.
func (c *codec) request(ctx context.Context, call Call) ([]byte, http.Header, error) {
	values := placeholder.Values{Scenario: call.Scenario, Extra: map[string]json.RawMessage{
		"input":      call.Input,
		"session_id": jsonval.Quote(call.SessionID),
		"user_id":    jsonval.Quote(call.UserID),
		"turn":       jsonval.Encode(len(call.Earlier) + 1),
	}}
	if c.history {
		values.Extra["messages"] = messages(call)
	}
	body, err := values.JSON(c.template)
	if err != nil {
		return nil, nil, fmt.Errorf("fill agent.request: %w", err)
	}
	header := http.Header{}
	for name, template := range c.spec.Headers {
		value, err := values.Text(template, nil)
		if err != nil {
			return nil, nil, fmt.Errorf("fill the header %s: %w", name, err)
		}
		header.Set(name, value)
	}
	if c.Requests != nil {
		fmt.Fprintf(c.Requests, "%s", body)
	}
	body, err = c.inlineMedia(ctx, body)
	return body, header, err
}

// messages returns the whole conversation, for an agent that keeps no session.
func messages(call Call) json.RawMessage {
	type message struct {
		Role    string          `json:"role"`
		Content json.RawMessage `json:"content"`
	}
	var list []message
	for _, turn := range call.Earlier {
		list = append(list, message{"user", turn.Input}, message{"assistant", jsonval.Quote(turn.Output)})
	}
	return jsonval.Encode(append(list, message{"user", call.Input}))
}

// inlineMedia turns the url of each stored medium, in whichever column it came, into a data: URL. Links stay links.
func (c *codec) inlineMedia(ctx context.Context, value json.RawMessage) (json.RawMessage, error) {
	if !strings.Contains(string(value), dataset.MediaScheme) {
		return value, nil
	}
	var err error
	if elements, ok := jsonval.Elements(value); ok {
		for i := range elements {
			if elements[i], err = c.inlineMedia(ctx, elements[i]); err != nil {
				return nil, err
			}
		}
		return jsonval.Array(elements), nil
	}
	if members, ok := jsonval.Members(value); ok {
		for i := range members {
			if members[i].Value, err = c.inlineMedia(ctx, members[i].Value); err != nil {
				return nil, err
			}
		}
		return members.JSON(), nil
	}
	url := jsonval.Text(value)
	if _, stored := dataset.MediaSum(url); !stored {
		return value, nil
	}
	content, err := c.Media(ctx, url)
	if err != nil {
		return nil, fmt.Errorf("read media %s: %s", url, err.Error())
	}
	return jsonval.Quote("data:" + http.DetectContentType(content) + ";base64," + base64.StdEncoding.EncodeToString(content)), nil
}
