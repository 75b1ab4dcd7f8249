package agent

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/secret"
	"evalgate/pkg/internal/runs/agent/protocol"
	"evalgate/pkg/internal/runs/agent/wire"
)

// Greeting is the one message that Discover sends.
const Greeting = "Hello. This is a connection test: please answer in one sentence, and take no action."

// Discovery is what one message showed about an agent.
type Discovery struct {
	// Agent has the settings that read it. It is nil if none were found.
	Agent *eval.Agent `json:"agent"`
	// Others are the models, apps or assistants that Agent.Request could name instead.
	Others []string `json:"others,omitempty"`
	// Text and the rest are what those settings read from the reply.
	Text      string          `json:"text"`
	Tools     []eval.ToolCall `json:"tools,omitempty"`
	ToolsNote string          `json:"tools_note,omitempty"`
	Tokens    eval.Tokens     `json:"tokens"`
	// Problems are what would keep a run from measuring.
	Problems []string `json:"problems"`
}

// Discover sends Greeting to the agent at spec.URL, and works out its settings. An error means that it could not begin.
func Discover(ctx context.Context, spec eval.Agent, options Options) (Discovery, error) {
	options.Mask = new(secret.Mask)
	options.Mask.AddAddress(spec.URL)
	carrier, err := newWeb(ctx, spec, options)
	if err != nil {
		return Discovery{}, err
	}
	finder := &finder{spec: spec}
	id := strings.ToLower(rand.Text())
	call := &Call{SessionID: "evalgate-" + id, UserID: "user-" + id, Input: jsonval.Quote(Greeting)}
	reply, err := (&remote{spec: spec, Options: options, protocol: finder, carrier: carrier}).Send(ctx, call)
	found := finder.found
	found.Text, found.Tools, found.ToolsNote, found.Tokens = options.Mask.HideInMessage(reply.Text), reply.Tools, reply.ToolsNote, reply.Tokens
	found.Problems = []string{}
	if err != nil {
		found.Problems = append(found.Problems, options.Mask.HideInMessage(err.Error()))
	}
	return found, nil
}

// finder is a protocol that works out which the agent speaks. As one, its reply is treated as any run's would be.
type finder struct {
	spec  eval.Agent
	found Discovery
}

func (f *finder) Send(ctx context.Context, via wire.Transport, turn wire.Turn) (Reply, error) {
	seen, err := protocol.Discover(ctx, via, turn)
	settings := f.spec
	if seen.Request != nil {
		settings.Request = eval.JSON(seen.Request.JSON())
	}
	switch {
	case seen.Protocol != "":
		settings.Protocol = seen.Protocol
		if names := seen.Choices.Names; len(names) > 1 || len(names) == 1 && seen.Choices.Key == "model" {
			settings.Request = eval.JSON(jsonval.Object{{Name: seen.Choices.Key, Value: jsonval.Quote(names[0])}}.JSON())
			f.found.Others = names[1:]
		}
		f.found.Agent = &settings
		return seen.Reply, err
	case seen.Unknown.Body == nil:
		return Reply{}, adviseOnRefusal(err)
	}
	settings.Response, settings.Tools = guessPaths(seen.Unknown.Body)
	plain, err := newTemplated(settings)
	if err != nil {
		return Reply{}, err
	}
	reply, err := plain.Send(ctx, seen.Unknown, turn)
	if err == nil && settings.Response == "" && holdsStructure(reply.Text) {
		err = errors.New("it is not known where its text is")
	}
	if err != nil {
		return Reply{}, fmt.Errorf("the reply is in no known protocol, so set agent.request and agent.response by hand (%w): %s",
			err, wire.Excerpt(seen.Unknown.Body))
	}
	f.found.Agent = &settings
	return reply, nil
}

// adviseOnRefusal says what to try when an agent took none of the requests.
func adviseOnRefusal(err error) error {
	refused, isStatus := errors.AsType[*wire.StatusError](err)
	if !isStatus {
		return err
	}
	switch refused.Status {
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return fmt.Errorf("%w; give the address that the agent's own client is given, with any path", err)
	case http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusInternalServerError:
		return fmt.Errorf("%w; if it takes a request of its own, write that as agent.request in a suite", err)
	}
	return err
}

// guessPaths finds the text and the tool calls of a plain JSON reply, if they are under the usual keys.
func guessPaths(body []byte) (response, tools string) {
	members, _ := jsonval.Members(body)
	for _, key := range []string{"output", "response", "reply", "answer", "text", "result", "completion", "content", "message"} {
		if response == "" && jsonval.Kind(members.Get(key)) == '"' {
			response = "$." + key
		}
	}
	for _, key := range []string{"tool_calls", "toolCalls", "tools"} {
		if _, isList := jsonval.Elements(members.Get(key)); isList && tools == "" {
			tools = "$." + key
		}
	}
	return response, tools
}

// holdsStructure reports that a reply's text is JSON, events or a web page, rather than an answer.
func holdsStructure(text string) bool {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	isJSON := (json.Valid([]byte(text)) || json.Valid([]byte(line))) && strings.ContainsAny(line[:1], "{[")
	return isJSON || strings.HasPrefix(http.DetectContentType([]byte(text)), "text/html")
}
