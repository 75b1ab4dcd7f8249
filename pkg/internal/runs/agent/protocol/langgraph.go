package protocol

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/wire"
)

// langGraph speaks to a LangGraph Server, or to a team's own route around a graph. Both keep the conversation, and
// answer with all of it.
type langGraph struct {
	assistant remembered[string]
}

func newLangGraph() wire.Protocol { return &langGraph{} }

func marksLangGraph(members jsonval.Object) bool {
	message := objectAt(members, "messages")
	return wire.First(members, "__error__", "__interrupt__") != nil || message.Get("lc") != nil ||
		slices.Contains([]string{"human", "ai", "system"}, textAt(message, "type"))
}

func isLangGraphServer(via wire.Transport) bool {
	address := via.Address()
	return address != nil && strings.Trim(address.Path, "/") == ""
}

func findLangGraph(ctx context.Context, via wire.Transport) (Choices, bool) {
	if !isLangGraphServer(via) {
		return Choices{}, false
	}
	assistants, err := listAssistants(ctx, via)
	return assistants, err == nil && len(assistants.Names) > 0
}

// listAssistants names an assistant by its graph, unless the graph has several.
func listAssistants(ctx context.Context, via wire.Transport) (Choices, error) {
	listed, err := lookUp[[]struct {
		ID    string `json:"assistant_id"`
		Graph string `json:"graph_id"`
	}](ctx, via, below(via.Address(), "assistants", "search"), []byte(`{"limit":100}`))
	if err != nil {
		return Choices{}, fmt.Errorf("list the LangGraph Server's assistants (a route of your own needs a path in agent.url): %w", err)
	}
	perGraph := map[string]int{}
	for _, assistant := range listed {
		perGraph[assistant.Graph]++
	}
	assistants := Choices{Key: "assistant_id"}
	for _, assistant := range listed {
		name := cmp.Or(assistant.Graph, assistant.ID)
		if perGraph[assistant.Graph] > 1 {
			name = assistant.ID
		}
		assistants.Names = append(assistants.Names, name)
	}
	return assistants, nil
}

func (l *langGraph) Send(ctx context.Context, via wire.Transport, turn wire.Turn) (wire.Reply, error) {
	type input struct {
		Messages []roleMessage `json:"messages"`
		ThreadID string        `json:"thread_id,omitempty"`
	}
	messages := []roleMessage{{ID: messageID(turn), Role: "user", Content: contentOf(turn.Input, chatPart)}}
	r := &langGraphReader{sent: messages[0]}
	if !isLangGraphServer(via) {
		return exchange(ctx, via, wire.Request{Body: body(input{messages, turn.SessionID}, turn).JSON()}, r)
	}

	own := struct {
		AssistantID string            `json:"assistant_id"`
		Input       input             `json:"input"`
		IfNotExists string            `json:"if_not_exists"`
		Metadata    map[string]string `json:"metadata"`
	}{Input: input{Messages: messages}, IfNotExists: "create", Metadata: map[string]string{"session_id": turn.SessionID}}
	if requested(turn).Get("assistant_id") == nil {
		var err error
		if own.AssistantID, err = l.assistant.get(onlyOf(ctx, via, listAssistants, "assistant")); err != nil {
			return wire.Reply{}, err
		}
	}
	thread := idOf(turn, "thread", 0) // the server takes only a UUID
	return exchange(ctx, via, wire.Request{URL: below(via.Address(), "threads", thread, "runs", "wait"), Body: body(own, turn).JSON()}, r)
}

type langGraphState struct {
	Messages   []langChainMessage
	Structured json.RawMessage `json:"structured_response"`
	Error      json.RawMessage `json:"__error__"`
	Interrupt  json.RawMessage `json:"__interrupt__"`
}

type langChainMessage struct {
	Type, Role, Status string
	// ID is a string, or the path of the class when the message is wrapped.
	ID, Content  json.RawMessage
	Calls        []json.RawMessage `json:"tool_calls"`
	InvalidCalls []json.RawMessage `json:"invalid_tool_calls"`
	CallID       string            `json:"tool_call_id"`
	Extra        struct {
		Reasoning        json.RawMessage
		ReasoningContent json.RawMessage   `json:"reasoning_content"`
		Calls            []json.RawMessage `json:"tool_calls"`
	} `json:"additional_kwargs"`
	Metadata struct {
		FinishReason     string `json:"finish_reason"`
		StopReason       string `json:"stop_reason"`
		ConverseStopping string `json:"stopReason"`
	} `json:"response_metadata"`
	Usage struct {
		Input  int64 `json:"input_tokens"`
		Output int64 `json:"output_tokens"`
	} `json:"usage_metadata"`
	// Kwargs wraps the message in LangChain's own serialisation, and Data in that of messages_to_dict.
	Kwargs, Data *langChainMessage
}

// plain unwraps a message, and gives it the Type human, ai or tool if it is one of those.
func (m langChainMessage) plain() langChainMessage {
	kind := cmp.Or(m.Role, m.Type)
	var class []string
	if json.Unmarshal(m.ID, &class) == nil && len(class) > 0 {
		kind = class[len(class)-1]
	}
	m = *cmp.Or(m.Kwargs, m.Data, &m)
	switch m.Type = strings.ToLower(strings.TrimSuffix(strings.TrimSuffix(kind, "Chunk"), "Message")); m.Type {
	case "user":
		m.Type = "human"
	case "assistant":
		m.Type = "ai"
	}
	return m
}

type langGraphReader struct {
	gathered
	sent  roleMessage
	state langGraphState
	// document is the state as it came, and whole reports that it was no stream.
	document json.RawMessage
	whole    bool
}

// read keeps the last state: a route that streams sends all of it after each step.
func (r *langGraphReader) read(e event) error {
	if !slices.Contains([]string{"", "message", "values"}, e.name) {
		return nil
	}
	state, err := decode[langGraphState](e.data)
	switch {
	case err != nil:
		return err
	case !jsonval.Absent(state.Error):
		return reported(string(state.Error))
	case !jsonval.Absent(state.Interrupt) && string(state.Interrupt) != "[]":
		return paused(state.Interrupt)
	}
	r.state, r.document, r.whole = state, e.data, e.whole
	return nil
}

func (r *langGraphReader) end() (wire.Reply, error) {
	if r.document == nil {
		return wire.Reply{}, unfinished("the graph's state")
	}
	messages := r.state.Messages
	for i := range messages {
		messages[i] = messages[i].plain()
	}
	if len(messages) == 0 {
		return wire.Reply{}, notUnderstood(r.document)
	}
	messages = r.thisTurn(messages)
	if !slices.ContainsFunc(messages, func(m langChainMessage) bool { return m.Type == "ai" }) {
		return wire.Reply{}, unfinished("a message from the agent after the user's")
	}
	for _, message := range messages {
		r.readMessage(message)
	}

	last := messages[len(messages)-1]
	reason := cmp.Or(last.Metadata.FinishReason, last.Metadata.StopReason, last.Metadata.ConverseStopping)
	switch {
	case slices.Contains([]string{"length", "max_tokens", "content_filter"}, strings.ToLower(reason)):
		return wire.Reply{}, stoppedBy(reason)
	case !r.whole && (last.Type != "ai" || len(last.Calls) > 0):
		return wire.Reply{}, unfinished("a final message from the agent")
	case r.text.Len() == 0 && !jsonval.Absent(r.state.Structured):
		r.text.addWhole(string(r.state.Structured))
	case r.text.Len() == 0 && last.Type == "tool": // a tool with return_direct gives the answer
		r.readContent(last.Content)
	}
	return r.reply(), nil
}

// thisTurn returns the messages after the one that was sent, which a route may have given another id.
func (r *langGraphReader) thisTurn(messages []langChainMessage) []langChainMessage {
	start := afterLast(messages, func(m langChainMessage) bool { return jsonval.Text(m.ID) == r.sent.ID })
	if start == 0 {
		start = afterLast(messages, func(m langChainMessage) bool {
			return m.Type == "human" && string(m.Content) == string(r.sent.Content)
		})
	}
	if start == 0 {
		r.toolsNote = "the reply does not hold the user's message, so it is not known which calls belong to this turn"
		return messages[len(messages)-1:]
	}
	return messages[start:]
}

func (r *langGraphReader) readMessage(message langChainMessage) {
	switch message.Type {
	case "tool":
		r.answer(message.CallID, wire.Expand(message.Content), message.Status == "error")
	case "ai":
		r.count(message.Usage.Input, message.Usage.Output)
		r.aside.addWhole(reasoningIn(present(message.Extra.ReasoningContent, message.Extra.Reasoning)))
		calls := slices.Concat(message.Calls, message.InvalidCalls)
		if len(calls) == 0 {
			calls = message.Extra.Calls
		}
		for _, made := range calls {
			r.readCall(made)
		}
		r.text.close()
		for _, block := range r.readContent(message.Content) {
			// A provider's own block repeats a call, unless the provider ran it.
			if r.byID[deltaText(wire.First(block, "call_id", "id"))] == nil {
				r.unread(block.JSON())
			}
		}
	default:
		r.aside.addWhole(deltaText(message.Content))
	}
}

func (r *langGraphReader) readCall(data json.RawMessage) {
	calls, err := wire.ToolCalls([]json.RawMessage{data})
	if err != nil || len(calls) != 1 {
		r.unread(data)
		return
	}
	members, _ := jsonval.Members(data)
	r.setArguments(r.newCall(textAt(members, "id"), calls[0].Name), calls[0].Arguments)
}
