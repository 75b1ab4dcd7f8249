package agent

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/protocol"
	"evalgate/pkg/internal/runs/agent/wire"
)

// streamReader gathers a reply from events.
type streamReader struct {
	*templated
	strands protocol.Strands
	// chunks holds the events that are text, selected what the response path found, and objects the remaining events.
	chunks, selected, objects strings.Builder
	hasChunks, hasSelected    bool
	calls                     []eval.ToolCall
	hasCalls                  bool
	callBytes                 int
}

func (c *templated) stream(response *wire.Response) (Reply, error) {
	r := streamReader{templated: c}
	for event, err := range response.Events() {
		if err == nil {
			err = r.event(event.Name, event.Data)
		}
		if err != nil {
			return Reply{}, err
		}
	}
	strands := r.strands.Reply()
	reply := Reply{ToolsNote: c.toolsMissing(), Tokens: strands.Tokens, Reasoning: strands.Reasoning}
	if r.hasCalls {
		reply.Tools, reply.ToolsNote = r.calls, ""
	} else if c.tools == nil && r.strands.ShowsTools || c.toolsFromStream && r.strands.HasMessages {
		reply.Tools, reply.ToolsNote = strands.Tools, strands.ToolsNote
	}
	switch {
	case c.response != nil && !r.hasSelected:
		return Reply{}, fmt.Errorf("no event of the stream has anything at %s; check agent.response", c.response)
	case c.response != nil:
		reply.Text = r.selected.String()
	case r.hasChunks || strands.Text != "" || r.strands.ShowsTools || r.strands.HasMessages:
		reply.Text = cmp.Or(strands.Text, r.chunks.String())
	case r.strands.Seen:
		return Reply{}, errors.New("no event of the stream holds text in a known form; set agent.response")
	case r.objects.Len() > 0:
		reply.Text = strings.TrimSuffix(r.objects.String(), "\n")
	default:
		return Reply{}, errors.New("the stream ended without an event")
	}
	return reply, nil
}

func (r *streamReader) event(name string, data []byte) error {
	if name == "error" {
		return fmt.Errorf("the agent reported an error: %s", wire.Excerpt(data))
	}
	if string(data) == "[DONE]" || len(data) == 0 {
		return nil
	}
	value, err := jsonval.Compact(data)
	switch kind := jsonval.Kind(value); {
	case err != nil && bytes.HasPrefix(data, []byte(`{"`)):
		return fmt.Errorf("an event is not valid JSON (%w): %s", err, wire.Excerpt(data))
	case err == nil && kind == '{':
		if err := r.object(value); err != nil {
			return err
		}
	case err == nil && kind == '"':
		r.chunk(jsonval.Text(value))
	default:
		r.chunk(string(data))
	}
	if r.chunks.Len()+r.selected.Len()+r.objects.Len()+r.callBytes+r.strands.Size() > wire.MaxReplyBytes {
		return wire.ErrTooLong
	}
	return nil
}

func (r *streamReader) chunk(text string) {
	// The Python runtime sends a Strands event that JSON cannot hold as a string of its repr.
	if r.strands.Seen && r.strands.ReadRepr(text) {
		return
	}
	r.chunks.WriteString(text)
	r.hasChunks = true
}

func (r *streamReader) object(event []byte) error {
	members, _ := jsonval.Members(event)
	if err := wire.ReportedError(members); err != nil {
		return err
	}
	if _, err := r.strands.Read(event); err != nil {
		return err
	}
	if r.tools != nil {
		matches, present := r.tools.Select(event)
		calls, err := wire.ToolCalls(matches)
		if err != nil {
			return fmt.Errorf("read the tool calls at %s: %w", r.tools, err)
		}
		if len(calls) > 0 {
			r.calls, r.callBytes = append(r.calls, calls...), r.callBytes+len(event)
		}
		r.hasCalls = r.hasCalls || present
	}
	if r.response != nil {
		text, found := r.text(event)
		r.selected.WriteString(text)
		r.hasSelected = r.hasSelected || found
	} else if !r.strands.Seen {
		r.objects.Write(event)
		r.objects.WriteByte('\n')
	}
	return nil
}
