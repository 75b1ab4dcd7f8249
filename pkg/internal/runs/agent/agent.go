// Package agent sends one turn to the thing under test and reads its reply. It never sends a turn twice.
package agent

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/model"
)

// ErrBusy means that AWS refused the turn before it reached the agent, so it may be sent again.
var ErrBusy = errors.New("AWS is throttling calls to the agent")

// Agent is safe for concurrent use.
type Agent interface {
	// Send delivers one turn. A Forbidden or NotFound fault means that no turn can be delivered.
	Send(ctx context.Context, call Call) (Reply, error)
}

// SessionStopper is an Agent whose sessions hold resources until they are stopped.
type SessionStopper interface {
	StopSession(ctx context.Context, sessionID string) error
}

// Call is one turn of a conversation.
type Call struct {
	Scenario  dataset.Scenario
	SessionID string
	UserID    string
	// Earlier are the conversation's finished turns.
	Earlier []eval.Exchange
	Input   json.RawMessage
}

// input returns what the user said in a turn, counted from 0, and whether that is a list of parts.
func (c Call) input(turn int) (input json.RawMessage, multimodal bool) {
	multimodal = turn < len(c.Scenario.Turns) && c.Scenario.Turns[turn].Multimodal
	if turn < len(c.Earlier) {
		return c.Earlier[turn].Input, multimodal
	}
	return c.Input, multimodal
}

// Reply is what the agent answered. Its raw JSON is valid.
type Reply struct {
	Text  string
	Tools []eval.ToolCall
	// ToolsNote says why the calls are not known, and is empty when they are.
	ToolsNote string
	Tokens    eval.Tokens
}

// Options are what agents need from their surroundings.
type Options struct {
	// AWS is called only by agents and secrets that live there.
	AWS   func(context.Context) (aws.Config, error)
	Media model.Loader
	// Models is called only for a plain model.
	Models model.Connect
	// Requests and Replies, if set, get a copy of each body as it was sent and received.
	Requests, Replies io.Writer
}

// New reads the agent's secret and assumes its role, but does not call it.
func New(ctx context.Context, spec eval.Agent, options Options) (Agent, error) {
	switch {
	case spec.Recorded != "":
		return recorded{spec}, nil
	case spec.Model != "":
		return newModel(ctx, spec, options)
	}
	codec, err := newCodec(spec, options)
	if err != nil {
		return nil, err
	}
	switch {
	case spec.Lambda != "":
		return newFunction(ctx, codec)
	case spec.Runtime != "":
		return newRuntime(ctx, codec)
	}
	return newWeb(ctx, codec, spec.URL)
}

// Validate refuses settings that cannot work, without any call.
func Validate(spec eval.Agent) error {
	if spec.Recorded != "" || spec.Model != "" {
		return nil
	}
	if runtime, err := arn.Parse(spec.Runtime); spec.Runtime != "" &&
		(err != nil || !strings.HasPrefix(runtime.Resource, "runtime/") || strings.Count(runtime.Resource, "/") != 1) {
		return fault.New(fault.Invalid, "agent.runtime must be an ARN like arn:aws:bedrock-agentcore:REGION:ACCOUNT:runtime/ID; an endpoint's name goes in agent.endpoint")
	}
	if spec.Secret != "" && !strings.HasPrefix(spec.Secret, EnvSecret) && !arn.IsARN(spec.Secret) {
		return fault.New(fault.Invalid, "agent.secret is a reference, never the value: write env:NAME or a Secrets Manager ARN")
	}
	for name := range spec.Headers {
		signed := spec.Runtime != "" && strings.EqualFold(name, "Authorization")
		secret := spec.Secret != "" && strings.EqualFold(name, secretHeader(spec))
		if signed || secret || strings.EqualFold(name, SessionHeader) || strings.EqualFold(name, "Host") {
			return fault.New(fault.Invalid, "agent.headers cannot set %s, which evalgate sets itself; remove it", name)
		}
	}
	_, err := newCodec(spec, Options{})
	return err
}

// HasTools reports whether the settings name a source of tool calls.
func HasTools(spec eval.Agent) bool { return spec.Tools != "" || spec.Traces != nil }
