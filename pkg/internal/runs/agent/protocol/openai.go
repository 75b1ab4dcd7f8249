package protocol

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/wire"
)

const chatRoute = "/chat/completions"

// versionedBase matches the path of the base address that OpenAI's clients are given.
var versionedBase = regexp.MustCompile(`/v\d\w*(/openai)?/?$`)

func marksChat(members jsonval.Object) bool {
	return strings.HasPrefix(textAt(members, "object"), "chat.completion") ||
		wire.First(objectAt(members, "choices"), "message", "delta") != nil
}

func findChat(ctx context.Context, via wire.Transport) (Choices, bool) {
	path := via.Address().Path
	if !versionedBase.MatchString(path) && !strings.HasSuffix(path, chatRoute) {
		return Choices{}, false
	}
	models := listModels(ctx, via, chatRoute)
	return models, len(models.Names) > 0 || !versionedBase.MatchString(path)
}

// listModels asks the server whose address is the agent's, less the route if that is there. Many list none.
func listModels(ctx context.Context, via wire.Transport, route string) Choices {
	base := via.Address()
	base.Path, base.RawPath = strings.TrimSuffix(base.Path, route), strings.TrimSuffix(base.RawPath, route)
	listed, _ := lookUp[struct{ Data []struct{ ID string } }](ctx, via, below(base, "models"), nil)
	models := Choices{Key: "model"}
	for _, model := range listed.Data {
		models.Names = append(models.Names, model.ID)
	}
	return models
}

// openAIRoute returns the address of a route under the base, unless the agent has one address or names the route itself.
func openAIRoute(via wire.Transport, segments ...string) *url.URL {
	base := via.Address()
	if base == nil || strings.HasSuffix(base.Path, "/"+strings.Join(segments, "/")) {
		return nil
	}
	return below(base, segments...)
}

// chatPart writes a part as Chat Completions and LangChain take it. audio_url and video_url are vLLM's.
func chatPart(p part) json.RawMessage {
	if p.isText() {
		return jsonval.Object{{Name: "type", Value: jsonval.Quote("text")}, {Name: "text", Value: jsonval.Quote(p.text)}}.JSON()
	}
	link := jsonval.Object{{Name: "url", Value: jsonval.Quote(p.url)}}.JSON()
	return jsonval.Object{{Name: "type", Value: jsonval.Quote(p.kind + "_url")}, {Name: p.kind + "_url", Value: link}}.JSON()
}

func sendChat(ctx context.Context, via wire.Transport, turn wire.Turn) (wire.Reply, error) {
	own := struct {
		Messages      []roleMessage   `json:"messages"`
		StreamOptions json.RawMessage `json:"stream_options,omitempty"`
	}{Messages: dialogue(turn, chatPart)}
	if string(requested(turn).Get("stream")) == "true" {
		own.StreamOptions = json.RawMessage(`{"include_usage":true}`)
	}
	request := wire.Request{URL: openAIRoute(via, "chat", "completions"), Body: body(own, turn).JSON()}
	reply, err := exchange(ctx, via, request, &chatReader{})
	return doubtNoCalls(reply, turn), err
}

// doubtNoCalls marks the calls as not known when there are none and none were on offer: an agent behind one of OpenAI's
// protocols usually hides the calls that it runs itself.
func doubtNoCalls(reply wire.Reply, turn wire.Turn) wire.Reply {
	offered, _ := jsonval.Elements(wire.First(requested(turn), "tools", "functions"))
	if len(reply.Tools) == 0 && len(offered) == 0 {
		reply.ToolsNote = cmp.Or(reply.ToolsNote,
			"the reply shows no tool call, but the agent may hide those that it runs; offer tools in agent.request, or set agent.traces")
	}
	return reply
}

type chatMessage struct {
	Content, Reasoning json.RawMessage
	Refusal            string
	ReasoningContent   string `json:"reasoning_content"`
	ToolCalls          []struct {
		Index    *int
		ID       string
		Function *chatFunction
		Custom   *chatFunction
	} `json:"tool_calls"`
	FunctionCall *chatFunction `json:"function_call"`
}

// chatFunction has Arguments, or Input for a custom tool.
type chatFunction struct {
	Name             string
	Arguments, Input json.RawMessage
}

type chatCompletion struct {
	Choices []struct {
		Index          int
		Message, Delta *chatMessage
		FinishReason   string `json:"finish_reason"`
	}
	Usage *struct {
		Input  int64 `json:"prompt_tokens"`
		Output int64 `json:"completion_tokens"`
	}
}

type chatReader struct {
	gathered
	finish string
	// lastCall is the place of the call that a piece without an index continues.
	lastCall string
}

func (r *chatReader) read(e event) error {
	completion, err := decode[chatCompletion](e.data)
	if err != nil || completion.Choices == nil && completion.Usage == nil {
		return notUnderstood(e.data)
	}
	if usage := completion.Usage; usage != nil {
		r.tokens.Input, r.tokens.Output = usage.Input, usage.Output // some servers repeat a running total
	}
	for _, choice := range completion.Choices {
		message := cmp.Or(choice.Delta, choice.Message)
		switch {
		case message == nil && e.whole:
			return notUnderstood(e.data)
		case choice.Index > 0: // the answer is the first choice
			r.readOtherChoice(choice.Index, message)
			continue
		case message != nil:
			r.readMessage(*message, choice.Delta == nil)
		}
		r.finish = cmp.Or(choice.FinishReason, r.finish)
	}
	return nil
}

func (r *chatReader) readOtherChoice(index int, message *chatMessage) {
	if message != nil {
		r.aside.add(strconv.Itoa(index), deltaText(message.Content))
	}
}

func (r *chatReader) readMessage(message chatMessage, whole bool) {
	r.aside.add("", cmp.Or(message.ReasoningContent, deltaText(message.Reasoning)))
	for _, block := range r.readContent(message.Content) {
		r.unread(block.JSON())
	}
	r.text.add("", message.Refusal)
	if message.FunctionCall != nil {
		r.readCall("function_call", "", *message.FunctionCall, whole)
	}
	for _, piece := range message.ToolCalls {
		place := cmp.Or(piece.ID, r.lastCall)
		if piece.Index != nil {
			place = strconv.Itoa(*piece.Index)
		}
		r.readCall(place, piece.ID, *cmp.Or(piece.Function, piece.Custom, &chatFunction{}), whole)
	}
}

// readCall reads a call or a piece of one. Pieces share a place, though some servers give every call the same.
func (r *chatReader) readCall(place, id string, function chatFunction, whole bool) {
	c := r.byID[place]
	if whole || c == nil || id != "" && c.id != "" && id != c.id && function.Name != "" {
		c = r.newCall(place, "")
		c.id = id
	}
	r.lastCall = place
	if function.Name != c.Name { // a name may come in pieces, or again with each piece
		c.Name += function.Name
		r.callBytes += len(function.Name)
	}
	r.addArguments(place, deltaText(function.Arguments)+deltaText(function.Input))
}

func (r *chatReader) end() (wire.Reply, error) {
	switch r.finish {
	case "stop", "tool_calls", "function_call":
		return r.reply(), nil
	case "":
		return wire.Reply{}, unfinished("a finish_reason")
	}
	return wire.Reply{}, stoppedBy(r.finish)
}
