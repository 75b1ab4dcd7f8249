package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/wire"
)

// strands reads the events of a Strands agent. The same content can come as model events, as whole messages and
// as data chunks, and an agent may pass on any of the three.
type strands struct {
	seen bool
	// showsTools reports events among which a tool call would have appeared. hasMessages is weaker evidence of
	// that, since an agent may pass on its last message only.
	showsTools, hasMessages bool
	deltas, messages, data  strings.Builder
	// newMessage reports that the next delta opens a message.
	newMessage bool
	calls      []*strandsCall
	byID       map[string]*strandsCall
	tokens     eval.Tokens
	size       int
}

type strandsCall struct {
	eval.ToolCall
	partialInput strings.Builder
}

type strandsEvent struct {
	// Type marks the look-alike events of other frameworks.
	Type  string
	Event *struct {
		MessageStart      *struct{}
		ContentBlockStart struct {
			Start struct{ ToolUse *strandsToolUse }
		}
		ContentBlockDelta struct {
			Delta struct {
				Text    string
				ToolUse struct{ Input string }
			}
		}
		Metadata struct {
			Usage struct{ InputTokens, OutputTokens int64 }
		}
	}
	Message *struct {
		Role    string
		Content []struct {
			Type, Text string
			ToolUse    *strandsToolUse
			ToolResult *struct {
				ToolUseID, Status string
				Content           json.RawMessage
			}
		}
	}
	Data            *string
	Started         bool   `json:"init_event_loop"`
	ForceStop       bool   `json:"force_stop"`
	ForceStopReason string `json:"force_stop_reason"`
}

type strandsToolUse struct {
	ToolUseID, Name string
	Input           json.RawMessage
}

func (e strandsEvent) foreign() bool {
	return e.Type != "" || e.Message != nil && len(e.Message.Content) > 0 && e.Message.Content[0].Type != ""
}

// read takes in one event, and ignores one of another shape.
func (s *strands) read(raw []byte) error {
	var event strandsEvent
	if json.Unmarshal(raw, &event) != nil || event.foreign() {
		return nil
	}
	if event.ForceStop {
		return fmt.Errorf("the agent reported an error: %s", wire.Excerpt([]byte(event.ForceStopReason)))
	}
	s.seen = s.seen || event.Started || event.Event != nil || event.Message != nil || event.Data != nil
	if event.Data != nil {
		s.write(&s.data, *event.Data, false)
	}
	s.readModelEvent(event)
	s.readMessage(event)
	return nil
}

func (s *strands) readModelEvent(event strandsEvent) {
	model := event.Event
	if model == nil {
		return
	}
	if model.MessageStart != nil {
		s.showsTools, s.newMessage = true, true
	}
	if use := model.ContentBlockStart.Start.ToolUse; use != nil {
		s.call(use)
	}
	delta := model.ContentBlockDelta.Delta
	if delta.Text != "" {
		s.write(&s.deltas, delta.Text, s.newMessage)
		s.newMessage = false
	}
	if len(s.calls) > 0 {
		s.write(&s.calls[len(s.calls)-1].partialInput, delta.ToolUse.Input, false)
	}
	s.tokens = s.tokens.Plus(eval.Tokens{Input: model.Metadata.Usage.InputTokens, Output: model.Metadata.Usage.OutputTokens})
}

func (s *strands) readMessage(event strandsEvent) {
	if event.Message == nil || event.Message.Role == "" {
		return
	}
	s.hasMessages = true
	for _, block := range event.Message.Content {
		switch result := block.ToolResult; {
		case block.ToolUse != nil:
			s.call(block.ToolUse).Arguments = block.ToolUse.Input
			s.size += len(block.ToolUse.Input)
		case result != nil && s.byID[result.ToolUseID] != nil:
			call := s.byID[result.ToolUseID]
			call.Result, call.Failed = result.Content, result.Status == "error"
			s.size += len(result.Content)
			delete(s.byID, result.ToolUseID) // some models use an id again in a later message
		case block.Text != "" && event.Message.Role == "assistant":
			s.write(&s.messages, block.Text, true)
		}
	}
}

// call returns the call with this id. Calls keep the order in which the model made them, whenever their results come.
func (s *strands) call(use *strandsToolUse) *strandsCall {
	if call := s.byID[use.ToolUseID]; call != nil && call.Name == use.Name {
		return call
	}
	if s.byID == nil {
		s.byID = map[string]*strandsCall{}
	}
	call := &strandsCall{ToolCall: eval.ToolCall{Name: use.Name}}
	s.calls, s.byID[use.ToolUseID], s.showsTools = append(s.calls, call), call, true
	s.size += len(use.Name) + len(use.ToolUseID)
	return call
}

func (s *strands) write(to *strings.Builder, text string, onNewLine bool) {
	if onNewLine && to.Len() > 0 {
		to.WriteByte('\n')
	}
	to.WriteString(text)
	s.size += len(text)
}

func (s *strands) text() string {
	return cmp.Or(s.deltas.String(), s.messages.String(), s.data.String())
}

func (s *strands) toolCalls() []eval.ToolCall {
	var calls []eval.ToolCall
	for _, call := range s.calls {
		if call.Arguments == nil && call.partialInput.Len() > 0 {
			call.Arguments = wire.Expand(jsonval.Quote(call.partialInput.String()))
		}
		calls = append(calls, call.ToolCall)
	}
	return calls
}
