// Package agent sends one turn to the thing under test and reads its reply. It never sends a turn twice.
package agent

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/secret"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/runs/agent/wire"
	own "evalgate/pkg/internal/runs/function"
)

// ErrBusy means that AWS refused the turn before it reached the agent, so it may be sent again.
var ErrBusy = errors.New("AWS is throttling calls to the agent")

// Agent is safe for concurrent use.
type Agent interface {
	// Send delivers one turn. A Forbidden or NotFound fault means that no turn can be delivered.
	Send(ctx context.Context, call *Call) (Reply, error)
}

// SessionStopper is an Agent whose sessions hold resources until they are stopped.
type SessionStopper interface {
	// StopSession has a few seconds of its own, even if ctx has ended.
	StopSession(ctx context.Context, sessionID string) error
}

// Call is one turn of a conversation.
type Call struct {
	Scenario  dataset.Scenario
	SessionID string
	UserID    string
	// TraceID is from NewTraceID, or empty.
	TraceID string
	// Earlier are the conversation's finished turns.
	Earlier []eval.Exchange
	Input   json.RawMessage
	// Memory is what the previous turn's Reply asked to keep.
	Memory json.RawMessage
}

// input returns what the user said in a turn, counted from 0, and whether that is a list of parts.
func (c *Call) input(turn int) (input json.RawMessage, multimodal bool) {
	multimodal = turn < len(c.Scenario.Turns) && c.Scenario.Turns[turn].Multimodal
	if turn < len(c.Earlier) {
		return c.Earlier[turn].Input, multimodal
	}
	return c.Input, multimodal
}

// Reply is what the agent answered.
type Reply = wire.Reply

// Options are what agents need from their surroundings.
type Options struct {
	// AWS is called only by agents and secrets that live there.
	AWS   func(context.Context) (aws.Config, error)
	Media model.Loader
	// Models is called only for a plain model.
	Models model.Connect
	// Functions is used only by a code agent.
	Functions *own.Host
	// Mask, if set, is told of each secret that the agent is sent.
	Mask *secret.Mask
	// Requests and Replies, if set, get a copy of each body as it was sent and received.
	Requests, Replies io.Writer
}

// HasTools reports whether the settings name a source of tool calls.
func HasTools(spec eval.Agent) bool { return showsTools(spec) || spec.Traces != nil }
