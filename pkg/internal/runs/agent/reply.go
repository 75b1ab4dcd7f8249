package agent

import (
	"bytes"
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
		return c.stream(response.Events(), turn)
	}
	raw, err := response.Bytes()
	if err != nil {
		return Reply{}, err
	}
	document, invalid := jsonval.Compact(raw)
	if invalid == nil {
		return c.document(document, turn)
	}
	if stream, is := response.Mislabelled(raw); is {
		return c.stream(stream.Events(), turn)
	}
	lines, cut := jsonSequence(raw)
	switch {
	case len(lines) > 1:
		return c.stream(asEvents(lines), turn)
	case cut || c.response != nil || strings.HasSuffix(response.ContentType, "json"):
		return Reply{}, fmt.Errorf("the reply is not valid JSON (%w): %s", invalid, wire.Excerpt(raw))
	}
	return Reply{Text: string(raw), ToolsNote: c.toolsMissing()}, checkPlainText(response.ContentType, raw)
}

func (c *templated) document(document json.RawMessage, turn wire.Turn) (Reply, error) {
	if jsonval.Absent(document) {
		return Reply{}, errors.New("the reply is null, as from a handler that returns nothing")
	}
	document, err := openEnvelope(document)
	if err != nil {
		return Reply{}, err
	}
	members, _ := jsonval.Members(document)
	if err := checkStop(stopReason(members)); err != nil {
		return Reply{}, err
	}
	reply := Reply{ToolsNote: c.toolsMissing(), Tokens: usageIn(members)}
	own := withoutHistory(document, turn)
	var answer json.RawMessage
	answer, reply.Reasoning = takeReasoning(own)
	parts := c.parts(answer)
	if len(parts) == 0 {
		return Reply{}, fmt.Errorf("the reply has nothing at %s; check agent.response against it: %s", c.response, wire.Excerpt(document))
	}
	asSent := parts
	if !bytes.Equal(answer, document) {
		asSent = c.parts(document)
	}
	reply.Text = strings.Join(parts, "\n")
	reply.Readings = []string{strings.Join(parts, ""), strings.Join(asSent, "\n"), strings.Join(asSent, "")}
	calls := newCallReader(c.tools, turn)
	if err := calls.read(document, own); err != nil {
		return Reply{}, err
	}
	if calls.present {
		reply.Tools, reply.ToolsNote, reply.Memory = calls.calls, "", calls.memory()
	}
	return reply, nil
}

// parts returns the text of what the response path selects, or without one of the whole document. null is not an answer.
func (c *templated) parts(document json.RawMessage) []string {
	matches := []json.RawMessage{document}
	if c.response != nil {
		matches, _ = c.response.Select(document)
		matches = slices.DeleteFunc(matches, isEmptied)
	}
	var texts []string
	for _, match := range slices.DeleteFunc(matches, jsonval.Absent) {
		texts = append(texts, jsonval.Text(match))
	}
	return texts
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
