// Package model asks a language model, whoever provides it. It uses only what all providers accept: alternating
// messages, no tools, and no sampling setting that the user did not choose. The providers are the folders below.
package model

import (
	"cmp"
	"context"
	"encoding/json"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
)

// DefaultMaxTokens is sent when none is chosen, since Bedrock otherwise reserves the model's maximum from the quota.
const DefaultMaxTokens = 4096

// Provider is one way to reach models. It is safe for concurrent use.
type Provider interface {
	// Call makes one call, and does not back off.
	//
	// An error is ErrThrottled, an *Unusable, or a fault: Forbidden or NotFound when no call to this model can work,
	// Invalid when this request cannot, and Unavailable otherwise.
	Call(context.Context, Request) (Reply, error)
	// Mode names how the provider gets JSON out of a model. A run records it.
	Mode() string
}

// Connect returns a client of the model's provider. It reads the model's secret, but does not call it.
type Connect func(context.Context, eval.Model) (*Client, error)

// At returns the settings of a model that a request names outside a suite.
func At(id string, server dataset.ModelServer) eval.Model {
	return eval.Model{Model: id, URL: server.ModelURL, Secret: server.ModelSecret, SecretHeader: server.ModelSecretHeader}
}

// Request is one call. Its messages alternate, and the first and last are the user's.
type Request struct {
	Model    eval.Model
	System   string
	Messages []Message
	// Room is the limit on the answer's tokens when the user has set none. Zero is DefaultMaxTokens.
	Room int32
	// Schema, if set, is for a provider that can hold a model to one.
	// The prompt must describe the answer all the same.
	Schema Schema
}

// MaxTokens returns the limit to send.
func (r Request) MaxTokens() int32 { return cmp.Or(r.Model.MaxTokens, r.Room, DefaultMaxTokens) }

// Fields returns the object of the model's own request fields that the user gave, or nil.
func (r Request) Fields() json.RawMessage {
	if r.Model.Fields == nil {
		return nil
	}
	return json.RawMessage(*r.Model.Fields)
}

// Message is what one side said.
type Message struct {
	Assistant bool
	Blocks    []Block
}

// User returns a user's message of plain text.
func User(text string) Message { return Message{Blocks: []Block{Text(text)}} }

// Assistant returns a model's message of plain text.
func Assistant(text string) Message { return Message{Assistant: true, Blocks: []Block{Text(text)}} }

// Reply is a model's answer. Tokens counts even when the call gave an error.
type Reply struct {
	Text string
	// Reasoning is what the provider sent apart from the answer.
	Reasoning string
	Tokens    eval.Tokens
}

// TokensIn guesses how many tokens a text of this many bytes has.
func TokensIn(bytes int) int64 { return int64(bytes+3) / 4 }
