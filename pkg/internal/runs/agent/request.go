package agent

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/placeholder"
)

// turnValues are the placeholders that every call fills.
var turnValues = []string{"input", "session_id", "user_id", "turn", "messages"}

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

// requestTemplate is the suite's request, which may be absent, and its headers.
type requestTemplate struct {
	body    json.RawMessage
	headers map[string]string
	// hasMessages reports that the body takes the whole conversation.
	hasMessages bool
}

func newRequestTemplate(spec eval.Agent) requestTemplate {
	isMessages := func(name string) bool { return rootOf(name) == "messages" }
	return requestTemplate{json.RawMessage(spec.Request), spec.Headers, slices.ContainsFunc(placeholder.Names(string(spec.Request)), isMessages)}
}

// fill returns the request, or nil if there is none, and the headers, with the values of a call.
func (t requestTemplate) fill(call *Call) (body json.RawMessage, header http.Header, err error) {
	values := placeholder.Values{Scenario: call.Scenario, Extra: map[string]json.RawMessage{
		"input":      call.Input,
		"session_id": jsonval.Quote(call.SessionID),
		"user_id":    jsonval.Quote(call.UserID),
		"turn":       strconv.AppendInt(nil, int64(len(call.Earlier)+1), 10),
	}}
	if t.hasMessages {
		values.Extra["messages"] = messages(call)
	}
	if !jsonval.Absent(t.body) {
		if body, err = values.JSON(t.body); err != nil {
			return nil, nil, fmt.Errorf("fill agent.request: %w", err)
		}
	}
	header = http.Header{}
	for name, template := range t.headers {
		value, err := values.Text(template, nil)
		if err != nil {
			return nil, nil, fmt.Errorf("fill the header %s: %w", name, err)
		}
		header.Set(name, value)
	}
	return body, header, nil
}

// messages returns the whole conversation, for an agent that keeps no session.
func messages(call *Call) json.RawMessage {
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
func (o Options) inlineMedia(ctx context.Context, value json.RawMessage) (json.RawMessage, error) {
	if !strings.Contains(string(value), dataset.MediaScheme) {
		return value, nil
	}
	var err error
	if elements, ok := jsonval.Elements(value); ok {
		for i := range elements {
			if elements[i], err = o.inlineMedia(ctx, elements[i]); err != nil {
				return nil, err
			}
		}
		return jsonval.Array(elements), nil
	}
	if members, ok := jsonval.Members(value); ok {
		for i := range members {
			if members[i].Value, err = o.inlineMedia(ctx, members[i].Value); err != nil {
				return nil, err
			}
		}
		return members.JSON(), nil
	}
	url := jsonval.Text(value)
	if _, stored := dataset.MediaSum(url); !stored {
		return value, nil
	}
	content, err := o.Media(ctx, url)
	if err != nil {
		return nil, fmt.Errorf("read media %s: %s", url, err.Error())
	}
	return jsonval.Quote("data:" + http.DetectContentType(content) + ";base64," + base64.StdEncoding.EncodeToString(content)), nil
}
