package protocol

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/wire"
)

// aguiMemory is what an AG-UI client holds between runs. Messages keep the server's ids, since a server with a store
// of its own merges by id.
type aguiMemory struct {
	// Replies has the messages that answered each turn.
	Replies [][]aguiMessage `json:"replies"`
	State   json.RawMessage `json:"state"`
}

type aguiMessage struct {
	ID         string          `json:"id"`
	Role       string          `json:"role"`
	Content    json.RawMessage `json:"content,omitempty"`
	ToolCalls  []aguiCall      `json:"toolCalls,omitempty"`
	ToolCallID string          `json:"toolCallId,omitempty"`
	Error      string          `json:"error,omitempty"`
}

type aguiCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

type aguiPart struct {
	Type   string            `json:"type"`
	Text   string            `json:"text,omitempty"`
	Source map[string]string `json:"source,omitempty"`
}

func writeAGUIPart(p part) aguiPart {
	switch {
	case p.isText():
		return aguiPart{Type: "text", Text: p.text}
	case p.base64 != "":
		return aguiPart{Type: p.kind, Source: map[string]string{"type": "data", "value": p.base64, "mimeType": p.mediaType}}
	}
	return aguiPart{Type: p.kind, Source: map[string]string{"type": "url", "value": p.url}}
}

func marksAGUI(members jsonval.Object) bool {
	kind := textAt(members, "type")
	demands := demandsOf(members) // the refusal of another request
	return slices.Contains([]string{"RUN_STARTED", "RUN_FINISHED", "RUN_ERROR"}, kind) ||
		strings.HasPrefix(kind, "TEXT_MESSAGE_") || strings.HasPrefix(kind, "TOOL_CALL_") ||
		strings.Contains(demands, "threadId") && (members.Get("loc") != nil || strings.Contains(demands, "runId"))
}

// aguiRun is a request less its messages. Older servers require even the members that are empty.
type aguiRun struct {
	ThreadID       string          `json:"threadId"`
	RunID          string          `json:"runId"`
	State          json.RawMessage `json:"state"`
	Tools          [0]struct{}     `json:"tools"`
	Context        [0]struct{}     `json:"context"`
	ForwardedProps struct{}        `json:"forwardedProps"`
}

func newAGUIRun(turn wire.Turn, state json.RawMessage) aguiRun {
	return aguiRun{ThreadID: turn.SessionID, RunID: idOf(turn, "run", len(turn.Earlier)), State: state}
}

func sendAGUI(ctx context.Context, via wire.Transport, turn wire.Turn) (wire.Reply, error) {
	r := &aguiReader{turn: turn, byMessageID: map[string]*aguiDraft{}}
	r.memory.State = requested(turn).Get("state")
	if turn.Memory != nil {
		if err := json.Unmarshal(turn.Memory, &r.memory); err != nil {
			return wire.Reply{}, fmt.Errorf("read what the last turn left: %w", err)
		}
	}
	if jsonval.Absent(r.memory.State) {
		r.memory.State = json.RawMessage("{}")
	}
	own := struct {
		aguiRun
		Messages []aguiMessage `json:"messages"`
	}{newAGUIRun(turn, r.memory.State), r.history()}
	// The state in agent.request is the first turn's. After that it is as the agent left it.
	return exchange(ctx, via, wire.Request{Body: body(own, turn).Set("state", r.memory.State).JSON()}, r)
}

func (r *aguiReader) history() []aguiMessage {
	var messages []aguiMessage
	for i, earlier := range r.turn.Earlier {
		messages = append(messages, aguiMessage{ID: idOf(r.turn, "message", i), Role: "user", Content: contentOf(earlier.Input, writeAGUIPart)})
		if i < len(r.memory.Replies) {
			messages = append(messages, r.memory.Replies[i]...)
		}
	}
	return append(messages, aguiMessage{ID: messageID(r.turn), Role: "user", Content: contentOf(r.turn.Input, writeAGUIPart)})
}

type aguiEvent struct {
	Type, Role, SubagentRunID                  string
	MessageID, ParentMessageID                 string
	ToolCallID, ToolCallName                   string
	Delta, Content, Snapshot, Result, Messages json.RawMessage
	Outcome                                    json.RawMessage
	Usage                                      []struct{ InputTokens, OutputTokens int64 }
}

// aguiDraft is a message that is being streamed. It is a tool's if answers is set.
type aguiDraft struct {
	id      string
	text    strings.Builder
	calls   []*call
	answers *call
	// aside marks a message that is not the agent's answer: a subagent's, or one in another role.
	aside bool
}

type aguiReader struct {
	gathered
	turn        wire.Turn
	memory      aguiMemory
	drafts      []*aguiDraft
	byMessageID map[string]*aguiDraft
	// openMessage and openCall are what a chunk without an id continues.
	openMessage, openCall string
	draftBytes            int
	snapshot              []aguiMessage
	patches               []json.RawMessage
	result                json.RawMessage
	finished              bool
}

func (r *aguiReader) Size() int { return r.gathered.Size() + r.draftBytes }

func (r *aguiReader) read(raw event) error {
	e, err := decode[aguiEvent](raw.data)
	if err != nil || e.Type == "" {
		return notUnderstood(raw.data)
	}
	switch e.Type {
	case "TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_CHUNK":
		r.readText(e)
	case "TOOL_CALL_START", "TOOL_CALL_ARGS", "TOOL_CALL_CHUNK":
		r.readCall(e)
	case "TOOL_CALL_RESULT":
		r.readResult(cmp.Or(e.MessageID, e.ToolCallID+"-result"), e.ToolCallID, e.Content, false)
	case "REASONING_MESSAGE_CONTENT", "REASONING_MESSAGE_CHUNK", "THINKING_TEXT_MESSAGE_CONTENT":
		r.aside.add(cmp.Or(e.MessageID, r.aside.message), deltaText(e.Delta))
	case "MESSAGES_SNAPSHOT":
		r.snapshot, err = decode[[]aguiMessage](e.Messages)
	case "STATE_SNAPSHOT":
		r.memory.State, r.patches = e.Snapshot, nil
	case "STATE_DELTA":
		r.patches, r.draftBytes = append(r.patches, e.Delta), r.draftBytes+len(e.Delta)
	case "RUN_STARTED":
		r.finished = false
	case "RUN_FINISHED":
		err = r.readEnd(e)
	case "TEXT_MESSAGE_END", "TOOL_CALL_END", "RAW": // RAW repeats, in the framework's own form, what others say
	default:
		r.readOther(e.Type, raw.data)
	}
	return err
}

func (r *aguiReader) readOther(kind string, data json.RawMessage) {
	isStep := func(prefix string) bool { return strings.HasPrefix(kind, prefix) }
	if strings.Contains(kind, "TOOL") {
		r.unread(data)
	}
	if !slices.ContainsFunc([]string{"STEP_", "REASONING_", "THINKING_", "SUBAGENT_STARTED"}, isStep) {
		r.aside.addWhole(string(data))
	}
}

func (r *aguiReader) draft(id string) *aguiDraft {
	const overhead = 100
	if r.byMessageID[id] == nil {
		r.byMessageID[id] = &aguiDraft{id: cmp.Or(id, idOf(r.turn, "reply", len(r.turn.Earlier)))}
		r.drafts, r.draftBytes = append(r.drafts, r.byMessageID[id]), r.draftBytes+overhead+len(id)
	}
	return r.byMessageID[id]
}

func (r *aguiReader) readText(e aguiEvent) {
	r.openMessage = cmp.Or(e.MessageID, r.openMessage)
	draft := r.draft(r.openMessage)
	draft.aside = draft.aside || e.SubagentRunID != "" || e.Role != "" && e.Role != "assistant"
	draft.text.WriteString(deltaText(e.Delta))
	r.draftBytes += len(e.Delta)
}

func (r *aguiReader) readCall(e aguiEvent) {
	r.openCall = cmp.Or(e.ToolCallID, r.openCall)
	open := r.byID[r.openCall]
	if e.Type == "TOOL_CALL_START" || e.ToolCallName != "" && (open == nil || open.answered) {
		draft := r.draft(cmp.Or(e.ParentMessageID, r.openCall))
		draft.aside = draft.aside || e.SubagentRunID != "" && draft.text.Len() == 0
		draft.calls = append(draft.calls, r.newCall(r.openCall, e.ToolCallName))
	}
	r.addArguments(r.openCall, deltaText(e.Delta))
}

func (r *aguiReader) readResult(messageID, callID string, content json.RawMessage, failed bool) {
	r.answer(callID, wire.Expand(content), failed)
	if answered := r.byID[callID]; answered != nil {
		r.drafts = append(r.drafts, &aguiDraft{id: messageID, answers: answered})
	}
}

func (r *aguiReader) readEnd(e aguiEvent) error {
	outcome, _ := jsonval.Members(e.Outcome)
	switch kind := cmp.Or(textAt(outcome, "type"), deltaText(e.Outcome)); kind {
	case "", "success":
	case "interrupt":
		return paused(e.Outcome)
	default:
		return stoppedBy(kind)
	}
	for _, usage := range e.Usage {
		r.count(usage.InputTokens, usage.OutputTokens)
	}
	r.finished, r.result = true, e.Result
	return nil
}

// readSnapshot adds what only the snapshot holds of this turn, which is what follows the user's message.
func (r *aguiReader) readSnapshot() {
	start := slices.IndexFunc(r.snapshot, func(m aguiMessage) bool { return m.ID == messageID(r.turn) }) + 1
	if start == 0 {
		start = afterLast(r.snapshot, func(m aguiMessage) bool { return m.Role == "user" })
	}
	streamed := map[string]bool{} // by text, since a server may give a message another id in its snapshot
	for _, draft := range r.drafts {
		streamed[strings.TrimSpace(draft.text.String())] = true
	}
	for _, message := range r.snapshot[start:] {
		if said := deltaText(message.Content); message.Role == "assistant" && said != "" && !streamed[strings.TrimSpace(said)] {
			r.readUnstreamed(message.ID, said)
		}
		for _, made := range message.ToolCalls {
			if r.byID[made.ID] == nil {
				r.readCall(aguiEvent{Type: "TOOL_CALL_START", ParentMessageID: message.ID, ToolCallID: made.ID,
					ToolCallName: made.Function.Name, Delta: jsonval.Quote(made.Function.Arguments)})
			}
		}
		if known := r.byID[message.ToolCallID]; message.Role == "tool" && (known == nil || !known.answered) {
			r.readResult(message.ID, message.ToolCallID, message.Content, message.Error != "")
		}
	}
}

// readUnstreamed adds a message of the snapshot. If it was streamed with other words, the caller has seen both.
func (r *aguiReader) readUnstreamed(id, said string) {
	draft := r.draft(id)
	r.aside.addWhole(draft.text.String())
	draft.text.Reset()
	draft.text.WriteString(said)
}

func (r *aguiReader) end() (wire.Reply, error) {
	if !r.finished {
		return wire.Reply{}, unfinished("RUN_FINISHED")
	}
	r.readSnapshot()
	for _, draft := range r.drafts {
		if draft.aside {
			r.aside.addWhole(draft.text.String())
		} else {
			r.text.addWhole(draft.text.String())
		}
	}
	if r.text.Len() == 0 {
		r.text.addWhole(deltaText(r.result))
	}
	if err := r.patchState(); err != nil {
		return wire.Reply{}, fmt.Errorf("a STATE_DELTA does not apply to the state: %w", err)
	}
	r.memory.Replies = append(r.memory.Replies, r.messages())
	reply := r.reply()
	reply.Memory = jsonval.Encode(r.memory)
	if len(reply.Memory) > eval.MaxTranscriptBytes {
		return wire.Reply{}, fmt.Errorf("the state and messages to send back are past the limit of %d MB", eval.MaxTranscriptBytes>>20)
	}
	return reply, nil
}

// patchState applies all deltas as one patch, so that the state is decoded once.
func (r *aguiReader) patchState() error {
	var all jsonpatch.Patch
	for _, delta := range r.patches {
		patch, err := jsonpatch.DecodePatch(delta)
		if err != nil {
			return err
		}
		all = append(all, patch...)
	}
	if len(all) == 0 {
		return nil
	}
	state, err := all.ApplyWithOptions(r.memory.State, &jsonpatch.ApplyOptions{AccumulatedCopySizeLimit: wire.MaxReplyBytes})
	r.memory.State = state
	return err
}

// messages returns the turn as a client would send it back. A call without a result is left out, as models refuse one.
func (r *aguiReader) messages() []aguiMessage {
	var messages []aguiMessage
	kept := map[*call]bool{}
	for _, draft := range r.drafts {
		message := aguiMessage{ID: draft.id, Role: "assistant"}
		if c := draft.answers; kept[c] {
			message.Role, message.ToolCallID, message.Content = "tool", c.id, jsonval.Quote(jsonval.Text(c.Result))
			delete(kept, c)
		} else if draft.text.Len() > 0 {
			message.Content = jsonval.Quote(draft.text.String())
		}
		for _, c := range draft.calls {
			if kept[c] = c.answered && !draft.aside; kept[c] {
				made := aguiCall{ID: c.id, Type: "function"}
				made.Function.Name, made.Function.Arguments = c.Name, cmp.Or(c.pieces.String(), "{}")
				message.ToolCalls = append(message.ToolCalls, made)
			}
		}
		if !draft.aside && (message.Content != nil || message.ToolCalls != nil) {
			messages = append(messages, message)
		}
	}
	return messages
}
