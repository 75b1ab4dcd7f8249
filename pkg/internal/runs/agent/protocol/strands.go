package protocol

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/runs/agent/wire"
)

func sendStrands(ctx context.Context, via wire.Transport, turn wire.Turn) (wire.Reply, error) {
	own := struct {
		Prompt json.RawMessage `json:"prompt"`
	}{turn.Input}
	return exchange(ctx, via, wire.Request{Body: body(own, turn).JSON()}, &Strands{})
}

var (
	// typeScriptEvent matches the types of the TypeScript SDK's events.
	typeScriptEvent = regexp.MustCompile(`^((before|after|model|tool)[A-Z]\w*|messageAdded|contentBlock|agentResult|interrupt)Event$`)
	// reprStop finds the reason in Python's last event, which AgentCore's server sends as a string of its repr.
	reprStop = regexp.MustCompile(`^\{'result': \w*AgentResult\(stop_reason='(\w+)'`)
	// pythonEchoes are the keys of Python's events that only repeat others, or mark a step.
	pythonEchoes = []string{"start", "start_event_loop", "delta", "current_tool_use", "reasoningText", "event_loop_throttled_delay"}
	// strandsAnswers are the stop reasons of a complete answer, folded. A guardrail's or a model's refusal is an answer.
	strandsAnswers = []string{"endturn", "stopsequence", "guardrailintervened", "refusal"}
)

func marksStrands(members jsonval.Object) bool {
	return typeScriptEvent.MatchString(textAt(members, "type")) || members.Get("init_event_loop") != nil ||
		objectAt(members, "event").Get("messageStart") != nil
}

// Strands reads the events of a Strands agent, in Python or TypeScript. The same content can come as the model's
// chunks, as whole messages and as data events, and a handler may pass on any of the three.
type Strands struct {
	gathered
	// Seen reports any event of Strands.
	Seen bool
	// ShowsTools reports events among which a tool call would have appeared. HasMessages is weaker evidence of that,
	// since a handler may pass on its last message only.
	ShowsTools, HasMessages bool

	// chunkText and chunkReasoning hold the message that the model is writing, until it comes whole or the next begins.
	chunkText, chunkReasoning, data strings.Builder
	chunkTokens                     eval.Tokens
	openCall                        string
	// modelStop is why the latest message ended, and agentStop why the whole invocation did.
	modelStop, agentStop string
	// raw reports that the handler passes on the agent's own events, so that its result must come too.
	raw bool
}

type strandsEvent struct {
	Type    string
	Event   *strandsChunk
	Message *strandsMessage
	Result  json.RawMessage
	Data    *string
	// StopReason comes with TypeScript's modelMessageEvent.
	StopReason      string
	Started         bool   `json:"init_event_loop"`
	ForceStop       bool   `json:"force_stop"`
	ForceStopReason string `json:"force_stop_reason"`
}

// strandsChunk is a chunk of Bedrock's ConverseStream, as Python passes it on, or TypeScript's flat form with a Type.
type strandsChunk struct {
	MessageStart      *struct{}
	ContentBlockStart struct {
		Start struct{ ToolUse *strandsToolUse }
	}
	ContentBlockDelta struct {
		Delta struct {
			Text             string
			ReasoningContent struct{ Text string }
			ToolUse          struct{ Input string }
		}
	}
	MessageStop struct{ StopReason string }
	Metadata    struct{ Usage strandsUsage }

	Type, StopReason string
	Start            *strandsToolUse
	Delta            struct{ Type, Text, Input string }
	Usage            strandsUsage
}

type strandsUsage struct{ InputTokens, OutputTokens int64 }

type strandsMessage struct {
	Role     string
	Content  []strandsBlock
	Metadata struct{ Usage strandsUsage }
}

type strandsBlock struct {
	// Type marks the look-alike blocks of other frameworks.
	Type, Text       string
	Reasoning        struct{ Text string }
	ReasoningContent struct{ ReasoningText struct{ Text string } }
	ToolUse          *strandsToolUse
	ToolResult       *struct {
		ToolUseID, Status string
		Content           json.RawMessage
	}
}

type strandsToolUse struct {
	ToolUseID, Name string
	Input           json.RawMessage
}

// strandsResult is the end of an invocation, in either language's spelling.
type strandsResult struct {
	StopReason           string
	PythonStopReason     string `json:"stop_reason"`
	Message, LastMessage *strandsMessage
}

func (s *Strands) read(e event) error {
	if e.whole {
		return s.readWhole(e.data)
	}
	if jsonval.Kind(e.data) == '"' {
		if chunk := jsonval.Text(e.data); !s.ReadRepr(chunk) {
			s.aside.add("chunks", chunk)
		}
		return nil
	}
	known, err := s.Read(e.data)
	members, _ := jsonval.Members(e.data)
	if known || wire.First(members, pythonEchoes...) != nil {
		return err
	}
	if bytes.Contains(e.data, []byte(`"toolUse`)) {
		s.unread(e.data)
	}
	s.aside.addWhole(string(e.data))
	return nil
}

// readWhole reads what a handler returns when it does not stream: the result or its message, maybe under "result".
func (s *Strands) readWhole(document json.RawMessage) error {
	members, _ := jsonval.Members(document)
	inner := document
	if result := members.Get("result"); result != nil {
		inner = result
	}
	var message strandsMessage
	switch {
	case jsonval.Kind(inner) == '"':
		s.text.addWhole(jsonval.Text(inner))
	case s.readResult(inner):
		return nil
	case json.Unmarshal(inner, &message) == nil && message.Role == "assistant":
		s.readMessage(message)
	default:
		return notUnderstood(document)
	}
	s.agentStop = "end_turn" // the handler returned
	return nil
}

// ReadRepr reports whether a string is an event that JSON could not hold, which Python's server sends as its repr.
func (s *Strands) ReadRepr(chunk string) bool {
	if match := reprStop.FindStringSubmatch(chunk); match != nil {
		s.agentStop = match[1]
	}
	return strings.HasPrefix(chunk, "{'")
}

// Read takes in one event, and reports whether it was one of Strands.
func (s *Strands) Read(data json.RawMessage) (known bool, _ error) {
	var e strandsEvent
	if json.Unmarshal(data, &e) != nil {
		return false, nil
	}
	switch {
	case e.ForceStop:
		return true, reported(e.ForceStopReason)
	case e.Type == "":
		known = s.readPython(e)
	case typeScriptEvent.MatchString(e.Type):
		known = true
		s.readTypeScript(e)
	}
	s.Seen = s.Seen || known
	return known, nil
}

func (s *Strands) readPython(e strandsEvent) (known bool) {
	switch {
	case e.Started:
		s.raw = true
	case e.Event != nil:
		s.readChunk(*e.Event)
	case e.Message != nil && (len(e.Message.Content) == 0 || e.Message.Content[0].Type == ""):
		s.readMessage(*e.Message)
	case e.Data != nil:
		s.data.WriteString(*e.Data)
	default:
		return s.readResult(e.Result)
	}
	return true
}

// readTypeScript reads the few types that together hold everything once. The others repeat them, or echo the prompt.
func (s *Strands) readTypeScript(e strandsEvent) {
	var block strandsBlock
	switch {
	case e.Type == "beforeInvocationEvent":
		s.raw = true
	case e.Type == "modelStreamUpdateEvent" && e.Event != nil:
		s.readChunk(e.Event.asConverse())
	case e.Type == "modelMessageEvent" && e.Message != nil:
		s.readMessage(*e.Message)
		s.ShowsTools, s.modelStop = true, e.StopReason
	case e.Type == "toolResultEvent" && json.Unmarshal(e.Result, &block) == nil:
		s.readMessage(strandsMessage{Role: "user", Content: []strandsBlock{block}})
	case e.Type == "agentResultEvent":
		s.readResult(e.Result)
	}
}

func (c strandsChunk) asConverse() strandsChunk {
	if c.Type == "modelMessageStartEvent" {
		c.MessageStart = &struct{}{}
	}
	delta := &c.ContentBlockDelta.Delta
	switch c.Delta.Type {
	case "textDelta":
		delta.Text = c.Delta.Text
	case "reasoningContentDelta":
		delta.ReasoningContent.Text = c.Delta.Text
	}
	delta.ToolUse.Input = c.Delta.Input
	c.ContentBlockStart.Start.ToolUse, c.MessageStop.StopReason, c.Metadata.Usage = c.Start, c.StopReason, c.Usage
	return c
}

func (s *Strands) readChunk(chunk strandsChunk) {
	if chunk.MessageStart != nil {
		s.keepChunks()
		s.ShowsTools, s.modelStop, s.agentStop = true, "", ""
	}
	if use := chunk.ContentBlockStart.Start.ToolUse; use != nil {
		s.call(use.ToolUseID, use.Name)
		s.ShowsTools, s.openCall = true, use.ToolUseID
	}
	delta := chunk.ContentBlockDelta.Delta
	s.chunkText.WriteString(delta.Text)
	s.chunkReasoning.WriteString(delta.ReasoningContent.Text)
	if delta.ToolUse.Input != "" {
		s.addArguments(s.openCall, delta.ToolUse.Input)
	}
	s.modelStop = cmp.Or(chunk.MessageStop.StopReason, s.modelStop)
	usage := chunk.Metadata.Usage
	s.chunkTokens = s.chunkTokens.Plus(eval.Tokens{Input: usage.InputTokens, Output: usage.OutputTokens})
}

// keepChunks makes a message of the chunks so far, when no whole message took their place.
func (s *Strands) keepChunks() {
	s.text.addWhole(s.chunkText.String())
	s.aside.addWhole(s.chunkReasoning.String())
	s.chunkText.Reset()
	s.chunkReasoning.Reset()
}

func (s *Strands) readMessage(message strandsMessage) {
	if message.Role == "" {
		return
	}
	s.HasMessages = true
	var said, reasoned strings.Builder
	for _, block := range message.Content {
		said.WriteString(block.Text)
		reasoned.WriteString(block.Reasoning.Text + block.ReasoningContent.ReasoningText.Text)
		if use := block.ToolUse; use != nil {
			s.setArguments(s.call(use.ToolUseID, use.Name), use.Input)
			s.ShowsTools = true
		}
		if result := block.ToolResult; result != nil {
			s.answer(result.ToolUseID, result.Content, result.Status == "error")
		}
	}
	if message.Role != "assistant" {
		return
	}
	// The chunks are what the caller saw first, even if a guardrail then changed the message.
	if s.chunkText.Len() == 0 {
		s.chunkText.WriteString(said.String())
	} else if said.String() != s.chunkText.String() {
		s.aside.addWhole(said.String())
	}
	if s.chunkReasoning.Len() == 0 {
		s.chunkReasoning.WriteString(reasoned.String())
	}
	s.keepChunks()
	s.count(message.Metadata.Usage.InputTokens, message.Metadata.Usage.OutputTokens)
}

func (s *Strands) readResult(data json.RawMessage) (known bool) {
	var result strandsResult
	if json.Unmarshal(data, &result) != nil || result.StopReason+result.PythonStopReason == "" {
		return false
	}
	s.agentStop = cmp.Or(result.StopReason, result.PythonStopReason)
	if last := cmp.Or(result.Message, result.LastMessage); last != nil && !s.HasMessages && !s.ShowsTools {
		s.readMessage(*last)
	}
	return true
}

// Size returns how many bytes are held.
func (s *Strands) Size() int {
	return s.gathered.Size() + s.chunkText.Len() + s.chunkReasoning.Len() + s.data.Len()
}

// Reply returns what has been read, whether or not the stream reached its end.
func (s *Strands) Reply() wire.Reply {
	s.keepChunks()
	reply := s.reply()
	reply.Text = cmp.Or(reply.Text, s.data.String())
	reply.Tokens = cmp.Or(s.chunkTokens, s.tokens)
	return reply
}

func (s *Strands) end() (wire.Reply, error) {
	reason := s.agentStop
	if reason == "" && !s.raw {
		reason = s.modelStop // all that a handler which passes on only the model's events can show
	}
	switch folded := text.Fold(reason); {
	case reason == "", folded == "tooluse" && s.agentStop == "":
		return wire.Reply{}, unfinished("the agent's result event")
	case folded != "tooluse" && !slices.Contains(strandsAnswers, folded): // structured output ends on its tool
		return wire.Reply{}, stoppedBy(reason)
	}
	reply := s.Reply()
	if !s.ShowsTools {
		reply.ToolsNote = "the reply does not hold the model's events; have the handler yield all of the agent's events"
	}
	return reply, nil
}
