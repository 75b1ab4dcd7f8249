package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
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
	turn    wire.Turn
	// chunks holds the events that are text, selected what the response path found, and objects the remaining events.
	chunks, selected, objects strings.Builder
	hasChunks, hasSelected    bool
	// asSent is the text of every event in its order, with nothing between the parts.
	asSent, reasoning strings.Builder
	calls             *callReader
	tokens            eval.Tokens
	// stop is the last reason for stopping that an event gave, since an agent may go on after a model's limit.
	stop string
}

// asEvents presents lines of JSON as a stream.
func asEvents(lines []json.RawMessage) iter.Seq2[wire.Event, error] {
	return func(yield func(wire.Event, error) bool) {
		for _, line := range lines {
			if !yield(wire.Event{Data: line}, nil) {
				return
			}
		}
	}
}

func (c *templated) stream(events iter.Seq2[wire.Event, error], turn wire.Turn) (Reply, error) {
	r := streamReader{templated: c, turn: turn, calls: newCallReader(c.tools, turn)}
	for event, err := range events {
		if err == nil {
			err = r.event(event.Name, event.Data)
		}
		if err != nil {
			return Reply{}, err
		}
	}
	if err := checkStop(r.stop); err != nil {
		return Reply{}, err
	}
	strands := r.strands.Reply()
	reply := Reply{ToolsNote: c.toolsMissing(), Tokens: cmp.Or(strands.Tokens, r.tokens), Reasoning: cmp.Or(strands.Reasoning, r.reasoning.String())}
	if r.calls.present {
		reply.Tools, reply.ToolsNote, reply.Memory = r.calls.calls, "", r.calls.memory()
	} else if c.tools == nil && r.strands.ShowsTools || c.toolsFromStream && r.strands.HasMessages {
		reply.Tools, reply.ToolsNote = strands.Tools, strands.ToolsNote
	}
	switch {
	case c.response != nil && !r.hasSelected:
		return Reply{}, fmt.Errorf("no event of the stream has anything at %s; check agent.response", c.response)
	case c.response != nil:
		reply.Text, reply.Readings = r.selected.String(), []string{r.asSent.String(), r.chunks.String()}
	case r.hasChunks || strands.Text != "" || r.strands.ShowsTools || r.strands.HasMessages:
		reply.Text = cmp.Or(strands.Text, r.chunks.String())
		reply.Readings = r.besideText()
	case r.strands.Seen:
		return Reply{}, errors.New("no event of the stream holds text in a known form; set agent.response")
	case r.objects.Len() > 0:
		reply.Text = strings.TrimSuffix(r.objects.String(), "\n")
	case r.reasoning.Len() > 0:
		return Reply{}, errEndsInReasoning
	default:
		return Reply{}, errors.New("the stream ended without an event")
	}
	return reply, nil
}

// besideText returns what else a stream of text held for its reader, in events of no known form.
func (r *streamReader) besideText() []string {
	var found pieces
	objects, _ := jsonSequence([]byte(r.objects.String()))
	for _, object := range objects {
		found.add(object)
	}
	return append(found.joined(1), r.chunks.String(), r.asSent.String())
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
	case reasoningType.MatchString(name):
		r.reasoning.WriteString(reasoningIn(data))
	case err == nil && kind == '{':
		if err := r.object(value); err != nil {
			return err
		}
	case err == nil && kind == '"':
		r.chunk(jsonval.Text(value))
	default:
		r.chunk(string(data))
	}
	if r.chunks.Len()+r.selected.Len()+r.objects.Len()+r.calls.size+r.reasoning.Len()+r.strands.Size() > wire.MaxReplyBytes || r.asSent.Len() > wire.MaxReplyBytes {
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
	if r.response == nil {
		r.asSent.WriteString(text)
	}
}

func (r *streamReader) object(event []byte) error {
	members, _ := jsonval.Members(event)
	if err := wire.ReportedError(members); err != nil {
		return err
	}
	if _, err := r.strands.Read(event); err != nil {
		return err
	}
	r.tokens = cmp.Or(usageIn(members), r.tokens) // an event's usage is the total so far
	r.stop = cmp.Or(stopReason(members), r.stop)
	own := withoutHistory(event, r.turn)
	if err := r.calls.read(event, own); err != nil {
		return err
	}
	answer, reasoning := takeReasoning(own)
	r.reasoning.WriteString(reasoning)
	switch {
	case r.response != nil:
		parts := r.parts(answer)
		r.selected.WriteString(strings.Join(parts, "\n"))
		r.asSent.WriteString(strings.Join(r.parts(event), ""))
		r.hasSelected = r.hasSelected || len(parts) > 0
	case !r.strands.Seen && !isEmptied(answer):
		r.objects.Write(answer)
		r.objects.WriteByte('\n')
		r.asSent.WriteString(textIn(answer))
	}
	return nil
}

// reasoningIn returns the text of an event that is named as reasoning.
func reasoningIn(data []byte) string {
	if value, err := jsonval.Compact(data); err == nil && strings.ContainsRune(`{["`, rune(jsonval.Kind(value))) {
		return textIn(value)
	}
	return string(data)
}
