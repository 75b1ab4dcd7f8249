// Package wire is where transports, which reach an agent, meet protocols, which write its requests and read its replies.
package wire

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"evalgate/pkg/eval"
)

// Protocol holds turns in one wire format. It is safe for concurrent use.
type Protocol interface {
	// Send delivers one turn, once, and reads its whole reply. It wraps the transport's errors with %w.
	Send(ctx context.Context, via Transport, turn Turn) (Reply, error)
}

// Turn is what a protocol sends. Stored media in it has become data: URLs.
type Turn struct {
	SessionID, UserID string
	// Earlier are the conversation's finished turns.
	Earlier []eval.Exchange
	// Input is what the user says: text, any JSON, or a list of dataset.Part when Multimodal.
	Input      json.RawMessage
	Multimodal bool
	// Request is agent.request with its placeholders filled, or nil if the suite has none.
	Request json.RawMessage
	// Memory is what the previous turn's Reply asked to keep.
	Memory json.RawMessage
}

// Transport carries one turn's requests. It adds the suite's headers, the credentials, the session and the trace id.
type Transport interface {
	// Address returns a copy of agent.url. It is nil for a runtime or a function, which have one address and no paths.
	Address() *url.URL
	// Do returns a successful response, whose Body the caller closes. Any other status is a *StatusError.
	Do(ctx context.Context, request Request) (*Response, error)
}

// Request is one call to an agent.
type Request struct {
	// Method defaults to POST.
	Method string
	// URL defaults to the agent's address. Any other must be on the same origin, since it is sent the credentials.
	URL    *url.URL
	Header http.Header
	// Body is JSON, or nil.
	Body []byte
	// Preparatory marks a call that does not deliver the turn, such as a look-up or the creation of a session.
	// Its status is never taken for the agent's answer.
	Preparatory bool
}

// Reply is what the agent answered. Its raw JSON is valid.
type Reply struct {
	Text string
	// Reasoning is what the caller received besides the answer.
	Reasoning string
	// Readings are other ways to take the reply, such as with its parts joined.
	Readings []string
	Tools    []eval.ToolCall
	// ToolsNote says why the calls are not known, and is empty when they are.
	ToolsNote string
	// Context is nil when there is no source of passages.
	Context []eval.Passage
	Tokens  eval.Tokens
	// Memory is handed to the next turn, for a protocol that needs more than the session id, such as a task's id.
	Memory json.RawMessage
}
