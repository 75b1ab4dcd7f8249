package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/wire"
	own "evalgate/pkg/internal/runs/function"
)

// code is an agent that is a function on this machine.
type code struct {
	spec eval.Agent
	Options
	function *own.Function
}

func newCode(ctx context.Context, spec eval.Agent, options Options) (Agent, error) {
	function, err := options.Functions.Open(ctx, "agent", spec.OwnFunction())
	return &code{spec, options, function}, err
}

// codeCall is what the function gets.
type codeCall struct {
	Input     json.RawMessage `json:"input"`
	Messages  json.RawMessage `json:"messages"`
	SessionID string          `json:"session_id"`
	Turn      int             `json:"turn"`
	Metadata  json.RawMessage `json:"metadata"`
	Setup     json.RawMessage `json:"setup"`
	// TraceParent is there only for an agent with traces.
	TraceParent string `json:"traceparent,omitempty"`
}

func (c *code) Send(ctx context.Context, call *Call) (Reply, error) {
	given := codeCall{
		Input: call.Input, Messages: messages(call), SessionID: call.SessionID, Turn: len(call.Earlier) + 1,
		Metadata: jsonval.Or(call.Scenario.Metadata, "{}"), Setup: jsonval.Or(call.Scenario.Setup, "null"),
	}
	if c.spec.Traces != nil {
		given.TraceParent = traceParent(call.TraceID)
	}
	argument := jsonval.Encode(given)
	show(c.Requests, argument)
	argument, err := c.inlineMedia(ctx, argument)
	if err != nil {
		return Reply{}, err
	}
	result, err := c.function.Call(ctx, call.SessionID, argument)
	if err != nil {
		return Reply{}, err
	}
	show(c.Replies, result)
	reply, err := readResult(result)
	if err != nil {
		return Reply{}, fmt.Errorf("%s %w", c.spec.Code, err)
	}
	return reply, nil
}

func show(w io.Writer, body []byte) {
	if w != nil {
		_, _ = w.Write(body) // it is only a copy
	}
}

const resultShapes = "return text, or {output, tools, context}"

// readResult refuses a key that it does not know, which may be a misspelt one that holds the calls.
func readResult(result json.RawMessage) (Reply, error) {
	reply := Reply{ToolsNote: "the function returned no tools; return {output, tools}, with an empty list for no calls, or set agent.traces"}
	members, isObject := jsonval.Members(result)
	switch {
	case jsonval.Kind(result) == '"':
		reply.Text = jsonval.Text(result)
		return reply, nil
	case jsonval.Absent(result):
		return Reply{}, errors.New("returned nothing; " + resultShapes)
	case !isObject:
		return Reply{}, fmt.Errorf("returned %s; %s", jsonval.Describe(result), resultShapes)
	case jsonval.Absent(members.Get("output")):
		return Reply{}, fmt.Errorf("returned no output in %s; %s", wire.Excerpt(result), resultShapes)
	}
	for _, member := range members {
		if !slices.Contains([]string{"output", "tools", "context"}, member.Name) {
			return Reply{}, fmt.Errorf("returned the key %.60q, which nothing reads; %s", member.Name, resultShapes)
		}
	}
	reply.Text = jsonval.Text(members.Get("output"))
	var err error
	if tools := members.Get("tools"); !jsonval.Absent(tools) {
		if reply.Tools, err = wire.ToolCalls([]json.RawMessage{tools}); err != nil {
			return Reply{}, fmt.Errorf("returned tools that cannot be read: %w", err)
		}
		reply.ToolsNote = ""
	}
	if passages := members.Get("context"); !jsonval.Absent(passages) {
		if reply.Context, err = readPassages([]json.RawMessage{passages}); err != nil {
			return Reply{}, fmt.Errorf("returned a context that cannot be read: %w", err)
		}
	}
	return reply, nil
}
