package protocol

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/wire"
)

const vercelTrigger = "submit-message"

// vercelMessage is a UIMessage of the Vercel AI SDK, as useChat sends it.
type vercelMessage struct {
	ID    string       `json:"id"`
	Role  string       `json:"role"`
	Parts []vercelPart `json:"parts"`
}

type vercelPart struct {
	Type       string          `json:"type"`
	Text       *string         `json:"text,omitempty"`
	URL        string          `json:"url,omitempty"`
	MediaType  string          `json:"mediaType,omitempty"`
	ToolName   string          `json:"toolName,omitempty"`
	ToolCallID string          `json:"toolCallId,omitempty"`
	State      string          `json:"state,omitempty"`
	Input      json.RawMessage `json:"input,omitempty"`
	Output     json.RawMessage `json:"output,omitempty"`
	ErrorText  *string         `json:"errorText,omitempty"`
}

func marksVercel(members jsonval.Object) bool {
	kind := textAt(members, "type")
	return kind == "start-step" || kind == "text-start" || kind == "text-delta" && members.Get("delta") != nil ||
		strings.HasPrefix(kind, "tool-input-")
}

func writeVercelPart(p part) vercelPart {
	if p.isText() {
		return vercelPart{Type: "text", Text: &p.text}
	}
	return vercelPart{Type: "file", URL: p.url, MediaType: p.mediaType}
}

func sendVercel(ctx context.Context, via wire.Transport, turn wire.Turn) (wire.Reply, error) {
	var messages []vercelMessage
	for i, earlier := range turn.Earlier {
		messages = append(messages, vercelMessage{idOf(turn, "message", i), "user", listOf(earlier.Input, writeVercelPart)})
		if parts := vercelAnswer(earlier, i); parts != nil {
			messages = append(messages, vercelMessage{idOf(turn, "reply", i), "assistant", parts})
		}
	}
	own := struct {
		ID       string          `json:"id"`
		Trigger  string          `json:"trigger"`
		Messages []vercelMessage `json:"messages"`
	}{turn.SessionID, vercelTrigger, append(messages, vercelMessage{messageID(turn), "user", listOf(turn.Input, writeVercelPart)})}
	return exchange(ctx, via, wire.Request{Body: body(own, turn).JSON()}, &vercelReader{approvals: map[string]json.RawMessage{}})
}

// vercelAnswer writes a finished turn's calls and text. A call without a result is left out, as models refuse one.
func vercelAnswer(earlier eval.Exchange, turn int) (parts []vercelPart) {
	step := vercelPart{Type: "step-start"}
	for i, made := range earlier.Tools {
		if made.Result == nil {
			continue
		}
		used := vercelPart{Type: "dynamic-tool", ToolName: made.Name, ToolCallID: "call_" + strconv.Itoa(turn) + "_" + strconv.Itoa(i)}
		used.Input = present(made.Arguments, json.RawMessage("{}"))
		if failure := jsonval.Text(made.Result); made.Failed {
			used.State, used.ErrorText = "output-error", &failure
		} else {
			used.State, used.Output = "output-available", made.Result
		}
		parts = append(parts, step, used)
	}
	if earlier.Output != "" {
		parts = append(parts, step, vercelPart{Type: "text", Text: &earlier.Output})
	}
	return parts
}

type vercelChunk struct {
	Type, ID, Delta, FinishReason, Reason string
	ToolCallID, ToolName, InputTextDelta  string
	Input, Output, ErrorText              json.RawMessage
	MessageMetadata                       json.RawMessage
}

type vercelReader struct {
	gathered
	// approvals holds the requests for approval of calls that have not run, by call.
	approvals map[string]json.RawMessage
	finish    string
}

func (r *vercelReader) read(e event) error {
	chunk, err := decode[vercelChunk](e.data)
	if err != nil || chunk.Type == "" {
		return notUnderstood(e.data)
	}
	r.readUsage(chunk.MessageMetadata)
	switch chunk.Type {
	case "text-delta":
		if members, _ := jsonval.Members(e.data); members.Get("delta") == nil {
			return notUnderstood(e.data) // fullStream's parts look alike, but put it under another key
		}
		r.text.add("", chunk.Delta)
	case "reasoning-delta":
		r.aside.add("", chunk.Delta)
	case "start-step":
		r.text.close()
		r.aside.close()
		r.finish = ""
	case "finish":
		r.finish = cmp.Or(chunk.FinishReason, "stop") // the SDK gave no reason before version 6
	case "abort":
		return stoppedBy(cmp.Or(chunk.Reason, "abort"))
	case "start", "finish-step", "text-start", "text-end", "reasoning-start", "reasoning-end", "message-metadata":
	default:
		if strings.HasPrefix(chunk.Type, "tool-") {
			r.readTool(chunk, e.data)
		} else {
			r.aside.addWhole(string(e.data)) // data parts, sources and files
		}
	}
	return nil
}

func (r *vercelReader) readTool(chunk vercelChunk, data json.RawMessage) {
	id := chunk.ToolCallID
	switch chunk.Type {
	case "tool-input-start":
		r.call(id, chunk.ToolName)
	case "tool-input-delta":
		r.addArguments(id, chunk.InputTextDelta)
	case "tool-input-available":
		r.setArguments(r.call(id, chunk.ToolName), chunk.Input)
	case "tool-input-error":
		r.setArguments(r.call(id, chunk.ToolName), chunk.Input)
		r.answer(id, chunk.ErrorText, true)
	case "tool-output-available":
		r.answer(id, chunk.Output, false)
	case "tool-output-error":
		r.answer(id, chunk.ErrorText, true)
	case "tool-output-denied":
		r.answer(id, jsonval.Quote("denied"), true)
	case "tool-approval-request":
		r.approvals[id] = data
		r.callBytes += len(data)
	case "tool-approval-response":
	default:
		r.unread(data)
	}
}

// readUsage finds the tokens where routes commonly put them, since the protocol has no place of its own.
func (r *vercelReader) readUsage(metadata json.RawMessage) {
	members, _ := jsonval.Members(metadata)
	var usage struct{ InputTokens, OutputTokens int64 }
	if json.Unmarshal(wire.First(members, "totalUsage", "usage"), &usage) == nil {
		r.tokens = eval.Tokens{Input: usage.InputTokens, Output: usage.OutputTokens}
	}
}

func (r *vercelReader) end() (wire.Reply, error) {
	if r.finish == "" {
		return wire.Reply{}, unfinished("a finish event")
	}
	if slices.Contains([]string{"error", "length", "content-filter"}, r.finish) {
		return wire.Reply{}, stoppedBy(r.finish)
	}
	for _, c := range r.calls {
		if request := r.approvals[c.id]; request != nil && !c.answered {
			return wire.Reply{}, paused(request)
		}
	}
	return r.reply(), nil
}
