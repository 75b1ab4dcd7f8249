package protocol

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/wire"
)

const responsesRoute = "/responses"

func marksResponses(members jsonval.Object) bool {
	return textAt(members, "object") == "response" || strings.HasPrefix(textAt(members, "type"), "response.")
}

func findResponses(ctx context.Context, via wire.Transport) (Choices, bool) {
	if !strings.HasSuffix(via.Address().Path, responsesRoute) {
		return Choices{}, false
	}
	return listModels(ctx, via, responsesRoute), true
}

type responsesPart struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	ImageURL string `json:"image_url,omitempty"`
	FileURL  string `json:"file_url,omitempty"`
	FileData string `json:"file_data,omitempty"`
}

func writeResponsesPart(p part) responsesPart {
	switch {
	case p.isText():
		return responsesPart{Type: "input_text", Text: p.text}
	case p.kind == "image":
		return responsesPart{Type: "input_image", ImageURL: p.url}
	case p.base64 != "":
		return responsesPart{Type: "input_file", FileData: p.url}
	}
	return responsesPart{Type: "input_file", FileURL: p.url}
}

// sendResponses sends the whole conversation, since not every server stores responses.
func sendResponses(ctx context.Context, via wire.Transport, turn wire.Turn) (wire.Reply, error) {
	own := struct {
		Input []roleMessage `json:"input"`
	}{dialogue(turn, writeResponsesPart)}
	request := wire.Request{URL: openAIRoute(via, "responses"), Body: body(own, turn).JSON()}
	reply, err := exchange(ctx, via, request, &responsesReader{})
	return doubtNoCalls(reply, turn), err
}

type responseObject struct {
	Status            string
	Error             json.RawMessage
	Output            []json.RawMessage
	IncompleteDetails struct{ Reason string } `json:"incomplete_details"`
	Usage             struct {
		Input  int64 `json:"input_tokens"`
		Output int64 `json:"output_tokens"`
	}
}

type responseItem struct {
	Type, ID, Name, Role, Phase, Status string
	CallID                              string `json:"call_id"`
	Content, Output, Results, Error     json.RawMessage
	Arguments, Input, Action            json.RawMessage
}

type responsesReader struct {
	gathered
	// done is the items as a stream finished them, for a server whose last event leaves them out.
	done      []json.RawMessage
	doneBytes int
	final     *responseObject
}

func (r *responsesReader) Size() int { return r.gathered.Size() + r.doneBytes }

func (r *responsesReader) read(e event) error {
	if e.whole {
		final, err := decode[responseObject](e.data)
		r.final = &final
		return err
	}
	streamed, err := decode[struct {
		Type        string
		Item, Delta json.RawMessage
		Response    *responseObject
	}](e.data)
	switch cmp.Or(streamed.Type, e.name) {
	case "response.output_text.delta":
		r.preview.WriteString(deltaText(streamed.Delta))
	case "response.output_item.done":
		r.done, r.doneBytes = append(r.done, streamed.Item), r.doneBytes+len(e.data)
	case "response.completed":
		if r.final = streamed.Response; r.final != nil {
			r.final.Status = cmp.Or(r.final.Status, "completed")
		}
	case "response.failed", "response.incomplete":
		if streamed.Response == nil || streamed.Response.failure() == nil {
			return reported(string(e.data))
		}
		return streamed.Response.failure()
	}
	return err
}

func (o *responseObject) failure() error {
	switch {
	case !jsonval.Absent(o.Error):
		return reported(string(o.Error))
	case o.Status == "":
		return unfinished("a status")
	case o.Status != "completed":
		return stoppedBy(cmp.Or(o.IncompleteDetails.Reason, o.Status))
	}
	return nil
}

func (r *responsesReader) end() (wire.Reply, error) {
	if r.final == nil {
		return wire.Reply{}, unfinished("response.completed")
	}
	if err := r.final.failure(); err != nil {
		return wire.Reply{}, err
	}
	items := r.final.Output
	if len(items) == 0 {
		items = r.done
	}
	if len(items) == 0 {
		return wire.Reply{}, unfinished("any output")
	}
	for _, item := range items {
		if err := r.readItem(item); err != nil {
			return wire.Reply{}, err
		}
	}
	r.count(r.final.Usage.Input, r.final.Usage.Output)
	return r.reply(), nil
}

func (r *responsesReader) readItem(data json.RawMessage) error {
	item, err := decode[responseItem](data)
	if err != nil {
		return err
	}
	id, failed := cmp.Or(item.CallID, item.ID), item.Status == "failed" || !jsonval.Absent(item.Error)
	switch builtIn, isCall := strings.CutSuffix(item.Type, "_call"); {
	case item.Type == "reasoning", item.Type == "message" && item.Phase == "commentary":
		r.aside.addWhole(reasoningIn(data))
	case item.Type == "message":
		r.text.close()
		for _, block := range r.readContent(item.Content) {
			r.unread(block.JSON())
		}
	case item.Type == "mcp_approval_request":
		return paused(data)
	case isCall:
		if item.Type == "function_call" {
			builtIn = ""
		}
		// A built-in tool, such as web_search, has no name but its type, and holds its own result.
		r.setArguments(r.newCall(id, cmp.Or(item.Name, builtIn)), present(item.Arguments, item.Input, item.Action))
		r.answer(id, wire.Expand(present(item.Output, item.Results, item.Error)), failed)
	case strings.HasSuffix(item.Type, "_output"):
		r.answer(id, wire.Expand(item.Output), failed)
	case item.Type == "mcp_list_tools", item.Type == "compaction":
	default:
		r.unread(data)
		r.aside.addWhole(string(data))
	}
	return nil
}

// present returns the first value that is there and not null.
func present(values ...json.RawMessage) json.RawMessage {
	for _, value := range values {
		if !jsonval.Absent(value) {
			return value
		}
	}
	return nil
}
