package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonpath"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/wire"
)

// ToolsFromStream, as the tools setting, says that the agent streams Strands events.
const ToolsFromStream = "stream"

const noToolSource = "the suite names no source of tool calls; set agent.tools or agent.traces"

// templated is the protocol of an agent that names none: the suite gives the request, and paths into the reply.
type templated struct {
	// response and tools are nil when they are not set.
	response, tools *jsonpath.Path
	toolsFromStream bool
}

func newTemplated(spec eval.Agent) (*templated, error) {
	c := &templated{toolsFromStream: spec.Tools == ToolsFromStream}
	var err error
	if spec.Response != "" {
		if c.response, err = jsonpath.Parse(spec.Response); err != nil {
			return nil, fault.New(fault.Invalid, "agent.response must be a JSONPath such as $.output (%w)", err)
		}
	}
	if spec.Tools != "" && !c.toolsFromStream {
		if c.tools, err = jsonpath.Parse(spec.Tools); err != nil {
			return nil, fault.New(fault.Invalid, "agent.tools must be a JSONPath such as $.tool_calls, or %q (%w)", ToolsFromStream, err)
		}
	}
	return c, nil
}

func (c *templated) Send(ctx context.Context, via wire.Transport, turn wire.Turn) (Reply, error) {
	body := turn.Request
	if body == nil {
		body = jsonval.Object{{Name: "prompt", Value: turn.Input}}.JSON()
	}
	response, err := via.Do(ctx, wire.Request{Body: body})
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	if response.Streams() {
		return c.stream(response)
	}
	raw, err := response.Bytes()
	if err != nil {
		return Reply{}, err
	}
	document, err := jsonval.Compact(raw)
	if err == nil {
		return c.document(document)
	}
	if c.response != nil || response.ContentType == jsonType {
		return Reply{}, fmt.Errorf("the reply is not valid JSON (%w): %s", err, wire.Excerpt(raw))
	}
	return Reply{Text: string(raw), ToolsNote: c.toolsMissing()}, nil
}

func (c *templated) document(document json.RawMessage) (Reply, error) {
	if jsonval.Absent(document) {
		return Reply{}, errors.New("the reply is null, as from a handler that returns nothing")
	}
	members, _ := jsonval.Members(document)
	if err := wire.ReportedError(members); err != nil {
		return Reply{}, err
	}
	reply := Reply{Text: jsonval.Text(document), ToolsNote: c.toolsMissing()}
	if c.response != nil {
		var found bool
		if reply.Text, found = c.text(document); !found {
			return Reply{}, fmt.Errorf("the reply has nothing at %s; check agent.response against it: %s", c.response, wire.Excerpt(document))
		}
	}
	if c.tools != nil {
		if matches, present := c.tools.Select(document); present {
			var err error
			if reply.Tools, err = wire.ToolCalls(matches); err != nil {
				return Reply{}, fmt.Errorf("read the tool calls at %s: %w", c.tools, err)
			}
			reply.ToolsNote = ""
		}
	}
	return reply, nil
}

// text joins what the response path selects. null is not an answer.
func (c *templated) text(document json.RawMessage) (text string, found bool) {
	matches, _ := c.response.Select(document)
	matches = slices.DeleteFunc(matches, jsonval.Absent)
	texts := make([]string, len(matches))
	for i, match := range matches {
		texts[i] = jsonval.Text(match)
	}
	return strings.Join(texts, "\n"), len(texts) > 0
}

func (c *templated) toolsMissing() string {
	switch {
	case c.tools != nil:
		return "the reply has nothing at " + c.tools.String() + "; an agent that called no tool should send an empty list there"
	case c.toolsFromStream:
		return "the reply holds no Strands message events"
	}
	return noToolSource
}
