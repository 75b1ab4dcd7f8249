package protocol

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/wire"
)

// a2a speaks the JSON-RPC binding of Agent2Agent 0.3 and 1.x.
type a2a struct {
	endpoint remembered[a2aEndpoint]
}

func newA2A() wire.Protocol { return &a2a{} }

type a2aEndpoint struct {
	// address is nil for the agent's own.
	address     *url.URL
	tenant      string
	v1, streams bool
	// guessed reports that there was no card to give the version.
	guessed bool
}

type a2aCard struct {
	URL, PreferredTransport string
	AdditionalInterfaces    []struct{ URL, Transport string }
	SupportedInterfaces     []struct{ URL, ProtocolBinding, ProtocolVersion, Tenant string }
	Capabilities            struct{ Streaming bool }
}

// a2aMemory is what the next message must name. TaskID is set while a task waits for the user.
type a2aMemory struct {
	ContextID string `json:"contextId"`
	TaskID    string `json:"taskId,omitempty"`
}

// The JSON-RPC errors with which a server refuses a request before any agent sees it.
const (
	invalidRequest      = -32600
	methodNotFound      = -32601
	invalidParams       = -32602
	versionNotSupported = -32009
)

func marksA2A(members jsonval.Object) bool {
	result := objectAt(members, "result")
	refused := slices.Contains([]int{invalidRequest, methodNotFound, invalidParams, versionNotSupported}, rpcErrorCode(members))
	answered := wire.First(result, "kind", "task", "message", "statusUpdate", "artifactUpdate") != nil
	return textAt(members, "jsonrpc") == "2.0" && (refused || answered)
}

func rpcErrorCode(members jsonval.Object) (code int) {
	_ = json.Unmarshal(objectAt(members, "error").Get("code"), &code) // anything else is no code
	return code
}

func findA2A(ctx context.Context, via wire.Transport) (Choices, bool) {
	card, err := readCard(ctx, via)
	return Choices{}, err == nil && card != nil
}

// errCard marks a failure that came before any message was sent.
var errCard = errors.New("read the agent card")

// readCard returns the agent's card, or nil if it publishes none.
func readCard(ctx context.Context, via wire.Transport) (*a2aCard, error) {
	address := via.Address()
	if address == nil {
		return nil, nil
	}
	if !strings.HasSuffix(address.Path, ".json") {
		address = below(address, ".well-known", "agent-card.json")
	}
	card, err := lookUp[a2aCard](ctx, via, address, nil)
	if hasStatus(err, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", errCard, err)
	}
	if card.URL == "" && len(card.SupportedInterfaces) == 0 {
		return nil, errors.New("the agent card gives no address; check agent.url and agent.protocol")
	}
	return &card, nil
}

func locateA2A(ctx context.Context, via wire.Transport) (a2aEndpoint, error) {
	card, err := readCard(ctx, via)
	if card == nil {
		return a2aEndpoint{guessed: true}, err
	}
	endpoint, given := card.endpoint()
	own := via.Address()
	if endpoint.address, err = own.Parse(given); err != nil || given == "" {
		return endpoint, fault.New(fault.NotFound, "the agent card has no JSON-RPC address, and evalgate speaks no other binding of A2A")
	}
	if to := endpoint.address; to.Scheme != own.Scheme || to.Host != own.Host {
		return endpoint, fault.New(fault.Forbidden, "the agent card's address is on %s://%s, which is not the origin of agent.url, "+
			"so nothing is sent there; correct the card, or set agent.url to that origin", to.Scheme, to.Host)
	}
	endpoint.address.RawQuery = cmp.Or(endpoint.address.RawQuery, own.RawQuery)
	return endpoint, nil
}

func (c *a2aCard) endpoint() (_ a2aEndpoint, address string) {
	endpoint := a2aEndpoint{streams: c.Capabilities.Streaming}
	isRPC := func(binding string) bool { return binding == "" || strings.EqualFold(binding, "JSONRPC") }
	for _, offered := range c.SupportedInterfaces {
		if isRPC(offered.ProtocolBinding) {
			endpoint.v1, endpoint.tenant = !strings.HasPrefix(offered.ProtocolVersion, "0."), offered.Tenant
			return endpoint, offered.URL
		}
	}
	for _, offered := range c.AdditionalInterfaces {
		if isRPC(offered.Transport) && !isRPC(c.PreferredTransport) {
			return endpoint, offered.URL
		}
	}
	if isRPC(c.PreferredTransport) {
		address = c.URL
	}
	return endpoint, address
}

func (a *a2a) Send(ctx context.Context, via wire.Transport, turn wire.Turn) (wire.Reply, error) {
	endpoint, err := a.endpoint.get(func() (a2aEndpoint, error) { return locateA2A(ctx, via) })
	if err != nil {
		return wire.Reply{}, err
	}
	memory := a2aMemory{ContextID: turn.SessionID}
	if turn.Memory != nil {
		if memory, err = decode[a2aMemory](turn.Memory); err != nil {
			return wire.Reply{}, err
		}
	}
	watched := &listener{Transport: via}
	reply, err := exchange(ctx, watched, endpoint.request(turn, memory), &a2aReader{memory: memory})
	refusal, _ := jsonval.Members(watched.first())
	if code := rpcErrorCode(refusal); endpoint.guessed && (code == methodNotFound || code == versionNotSupported) {
		// The server knows only the other version, and so no agent has seen the turn.
		a.endpoint.value.Store(&a2aEndpoint{v1: true})
		return a.Send(ctx, via, turn)
	}
	return reply, err
}

// a2aPart has the members of both versions. 0.3 gives a Kind, and puts a file's in File.
type a2aPart struct {
	Kind      string          `json:"kind,omitempty"`
	Text      *string         `json:"text,omitempty"`
	Data      json.RawMessage `json:"data,omitempty"`
	File      *a2aFile        `json:"file,omitempty"`
	Raw       string          `json:"raw,omitempty"`
	URL       string          `json:"url,omitempty"`
	MediaType string          `json:"mediaType,omitempty"`
	Metadata  struct {
		// Thought is how ADK marks reasoning.
		Thought bool `json:"adk_thought"`
	} `json:"metadata,omitzero"`
}

type a2aFile struct {
	Bytes    string `json:"bytes,omitempty"`
	URI      string `json:"uri,omitempty"`
	MimeType string `json:"mimeType,omitempty"`
}

type a2aMessage struct {
	Kind      string    `json:"kind,omitempty"`
	MessageID string    `json:"messageId"`
	Role      string    `json:"role"`
	Parts     []a2aPart `json:"parts"`
	a2aMemory
}

func (e a2aEndpoint) part(p part) a2aPart {
	link := p.url
	if p.base64 != "" {
		link = ""
	}
	switch {
	case e.v1 && p.isText():
		return a2aPart{Text: &p.text}
	case e.v1:
		return a2aPart{Raw: p.base64, URL: link, MediaType: p.mediaType}
	case p.isText():
		return a2aPart{Kind: "text", Text: &p.text}
	}
	return a2aPart{Kind: "file", File: &a2aFile{p.base64, link, p.mediaType}}
}

func (e a2aEndpoint) request(turn wire.Turn, memory a2aMemory) wire.Request {
	type params struct {
		Tenant        string          `json:"tenant,omitempty"`
		Message       a2aMessage      `json:"message"`
		Configuration json.RawMessage `json:"configuration,omitempty"`
	}
	sent := params{Tenant: e.tenant, Message: a2aMessage{MessageID: messageID(turn), Parts: listOf(turn.Input, e.part), a2aMemory: memory}}
	header := http.Header{}
	var method, streamingMethod string
	if e.v1 {
		method, streamingMethod = "SendMessage", "SendStreamingMessage"
		sent.Message.Role = "ROLE_USER"
		header.Set("A2A-Version", "1.0")
	} else {
		method, streamingMethod = "message/send", "message/stream"
		sent.Message.Kind, sent.Message.Role = "message", "user"
		sent.Configuration = json.RawMessage(`{"blocking":true}`)
	}
	if e.streams {
		method = streamingMethod
	}
	own := struct {
		JSONRPC string `json:"jsonrpc"`
		ID      int    `json:"id"`
		Method  string `json:"method"`
		Params  params `json:"params"`
	}{"2.0", len(turn.Earlier) + 1, method, sent}
	return wire.Request{URL: e.address, Header: header, Body: body(own, turn).JSON()}
}

// a2aResult is a task, a message, or an update of either a status or an artifact. 1.x wraps it in one of four keys.
type a2aResult struct {
	Task, Message, StatusUpdate, ArtifactUpdate *a2aResult

	ID, TaskID, ContextID string
	Role                  string
	Parts                 []a2aPart
	Status                *struct {
		State   string
		Message a2aMessage
	}
	Artifact  *a2aArtifact
	Artifacts []a2aArtifact
	Append    bool
}

type a2aArtifact struct {
	ArtifactID string
	Parts      []a2aPart
}

type a2aReader struct {
	gathered
	memory a2aMemory
	// state is in the spelling of 0.3, and closing is the message that came with it.
	state, closing string
	// progress is the messages of a task at work, which some agents use to stream the answer.
	progress      prose
	artifacts     map[string]*strings.Builder
	artifactOrder []string
	artifactBytes int
	files         int
	began         bool
}

func (r *a2aReader) Size() int { return r.gathered.Size() + r.progress.Len() + r.artifactBytes }

func (r *a2aReader) read(e event) error {
	envelope, err := decode[struct{ Result *a2aResult }](e.data)
	if err != nil || envelope.Result == nil {
		return notUnderstood(e.data)
	}
	outer := envelope.Result
	result := cmp.Or(outer.Task, outer.Message, outer.StatusUpdate, outer.ArtifactUpdate, outer)
	opensResumedTask := !e.whole && !r.began && r.memory.TaskID != "" && result.ID == r.memory.TaskID
	r.began = true
	r.memory = a2aMemory{cmp.Or(result.ContextID, r.memory.ContextID), cmp.Or(result.TaskID, result.ID, r.memory.TaskID)}
	switch {
	case result.Artifact != nil:
		r.readArtifact(*result.Artifact, result.Append)
	case result.Status != nil:
		state := strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(result.Status.State, "TASK_STATE_")), "_", "-")
		if opensResumedTask && state == "input-required" {
			return nil // the question that this turn answers
		}
		for _, artifact := range result.Artifacts {
			r.readArtifact(artifact, false)
		}
		r.readStatus(state, r.textOf(result.Status.Message.Role, result.Status.Message.Parts))
	case result.Role != "" && r.state == "":
		r.state, r.closing = "completed", r.textOf(result.Role, result.Parts)
	case result.Role != "":
		r.progress.addWhole(r.textOf(result.Role, result.Parts))
	default:
		return notUnderstood(e.data)
	}
	return nil
}

func (r *a2aReader) readStatus(state, message string) {
	r.state, r.closing = state, message
	if state == "working" || state == "submitted" {
		r.progress.add("", message)
	}
}

func (r *a2aReader) readArtifact(artifact a2aArtifact, appended bool) {
	text := r.textOf("", artifact.Parts)
	held := r.artifacts[artifact.ArtifactID]
	if held == nil {
		if r.artifacts == nil {
			r.artifacts = map[string]*strings.Builder{}
		}
		held = &strings.Builder{}
		r.artifacts[artifact.ArtifactID], r.artifactOrder = held, append(r.artifactOrder, artifact.ArtifactID)
		r.artifactBytes += len(artifact.ArtifactID)
	}
	if !appended {
		if !strings.HasPrefix(text, held.String()) {
			r.aside.add("replaced", held.String()) // it is no longer the answer, but the caller has seen it
		}
		r.artifactBytes -= held.Len()
		held.Reset()
	}
	held.WriteString(text)
	r.artifactBytes += len(text)
}

// textOf joins parts, which may be a token each. Data counts as its JSON.
func (r *a2aReader) textOf(role string, parts []a2aPart) string {
	if role == "user" || role == "ROLE_USER" {
		return ""
	}
	var text prose
	for _, p := range parts {
		switch {
		case p.Text != nil && p.Metadata.Thought:
			r.aside.add("thought", *p.Text)
		case p.Text != nil:
			text.add("", *p.Text)
		case p.Data != nil:
			text.addWhole(string(p.Data))
		default:
			r.files++
		}
	}
	return text.String()
}

func (r *a2aReader) end() (wire.Reply, error) {
	switch r.state {
	case "completed":
		r.memory.TaskID = ""
	case "input-required":
	case "", "submitted", "working":
		return wire.Reply{}, unfinished("a completed task or a message")
	default:
		return wire.Reply{}, reported(strings.TrimSuffix("the task's state is "+r.state+": "+r.closing, ": "))
	}
	for _, id := range r.artifactOrder {
		r.text.addWhole(r.artifacts[id].String())
	}
	// Beside artifacts, a completed task's message is a remark such as "Done". A question is part of the answer.
	if r.text.Len() == 0 || r.state == "input-required" {
		r.text.addWhole(r.closing)
	} else if r.closing != r.text.String() {
		r.aside.addWhole(r.closing)
	}
	if r.text.Len() == 0 {
		r.text.addWhole(r.progress.String())
	} else if r.progress.String() != r.text.String() {
		r.aside.addWhole(r.progress.String())
	}
	if r.text.Len() == 0 && r.files > 0 {
		return wire.Reply{}, errors.New("the answer holds only files, which no check can read")
	}
	reply := r.reply()
	reply.ToolsNote, reply.Memory = "A2A has no place for tool calls; set agent.traces", jsonval.Encode(r.memory)
	return reply, nil
}
