// Package protocol speaks the wire formats of agent frameworks. A new one is a file and a row in the table below.
package protocol

import (
	"context"
	"encoding/json"
	"slices"

	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/wire"
)

// Kind is one protocol.
type Kind struct {
	// Name is the value of agent.protocol.
	Name string
	// NeedsURL marks a protocol of several addresses, which a runtime or a function does not have.
	NeedsURL bool
	// HidesTools marks a protocol that has no place for tool calls.
	HidesTools bool
	// MessageKeys are the members of the request that carry what the user says.
	MessageKeys []string
	// New returns a speaker for one agent. It makes no call.
	New func() wire.Protocol

	// marks reports whether an event or a document could come from no other protocol.
	marks func(jsonval.Object) bool
	// find, if set, asks a server whether it speaks the protocol, without sending it a turn.
	find        func(context.Context, wire.Transport) (Choices, bool)
	findsByPost bool
	// route, if set, ends the address of every server of the protocol.
	route string
}

// Choices are the models, apps or assistants that a server offers. Key is the member of agent.request that names one.
type Choices struct {
	Key   string
	Names []string
}

var kinds = []Kind{
	{Name: "strands", MessageKeys: []string{"prompt"}, New: stateless(sendStrands), marks: marksStrands},
	{Name: "a2a", MessageKeys: []string{"params"}, New: newA2A, marks: marksA2A, find: findA2A, HidesTools: true},
	{Name: "ag-ui", MessageKeys: []string{"messages"}, New: stateless(sendAGUI), marks: marksAGUI},
	{Name: "openai", MessageKeys: []string{"messages"}, New: stateless(sendChat), marks: marksChat, find: findChat, route: chatRoute},
	{Name: "openai-responses", MessageKeys: []string{"input"}, New: stateless(sendResponses), marks: marksResponses, find: findResponses, route: responsesRoute},
	{Name: "vercel", MessageKeys: []string{"messages"}, New: stateless(sendVercel), marks: marksVercel},
	{Name: "adk", MessageKeys: []string{"new_message"}, New: newADK, marks: marksADK, find: findADK, NeedsURL: true},
	{Name: "langgraph", MessageKeys: []string{"input", "messages"}, New: newLangGraph, marks: marksLangGraph, find: findLangGraph, findsByPost: true},
}

// Named returns the protocol of that name.
func Named(name string) (Kind, bool) {
	return first(func(kind Kind) bool { return kind.Name == name })
}

// Names lists the protocols.
func Names() []string {
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = kind.Name
	}
	return names
}

// Recognise returns the protocol that an event, a reply or the body of a refusal belongs to.
func Recognise(data json.RawMessage) (Kind, bool) {
	if events, isList := jsonval.Elements(data); isList && len(events) > 0 {
		data = events[0]
	}
	members, _ := jsonval.Members(data)
	return first(func(kind Kind) bool { return kind.marks(members) })
}

func first(matches func(Kind) bool) (Kind, bool) {
	if i := slices.IndexFunc(kinds, matches); i >= 0 {
		return kinds[i], true
	}
	return Kind{}, false
}

// sender is a protocol that needs to know nothing about its agent.
type sender func(context.Context, wire.Transport, wire.Turn) (wire.Reply, error)

func (s sender) Send(ctx context.Context, via wire.Transport, turn wire.Turn) (wire.Reply, error) {
	return s(ctx, via, turn)
}

func stateless(s sender) func() wire.Protocol { return func() wire.Protocol { return s } }
