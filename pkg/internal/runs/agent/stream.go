package agent

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
)

// keepAlives are the names of events that only hold a connection open.
var keepAlives = []string{"ping", "heartbeat", "keepalive", "keep-alive"}

// scanLines splits at CRLF, LF or a lone CR, all of which end a line of an event stream.
func scanLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	if end >= 0 && end+1 < len(data) && data[end] == '\r' && data[end+1] != '\n' {
		return end + 1, data[:end], nil
	}
	return bufio.ScanLines(data, atEOF)
}

// readEvents hands each server-sent event to handle. data is valid only during the call.
func readEvents(body io.Reader, handle func(name string, data []byte) error) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxReplyBytes)
	lines.Split(scanLines)
	var name string
	var data []byte
	dispatch := func() (err error) {
		if len(data) > 0 || name == "error" {
			err = handle(name, bytes.TrimSuffix(data, []byte("\n")))
		}
		name, data = "", data[:0]
		return err
	}
	for lines.Scan() {
		field, value, _ := bytes.Cut(bytes.TrimPrefix(lines.Bytes(), byteOrderMark), []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch {
		case len(lines.Bytes()) == 0:
			if err := dispatch(); err != nil {
				return err
			}
		case string(field) == "event":
			name = string(value)
		case string(field) == "data":
			if data = append(append(data, value...), '\n'); len(data) > maxReplyBytes {
				return errReplyTooLong
			}
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return errReplyTooLong
	} else if err != nil {
		return fmt.Errorf("the stream broke off: %w", err)
	}
	return dispatch()
}

// streamReader gathers a reply from events.
type streamReader struct {
	*codec
	strands strands
	// chunks holds the events that are text, selected what the response path found, and objects the remaining events.
	chunks, selected, objects strings.Builder
	hasChunks, hasSelected    bool
	calls                     []eval.ToolCall
	hasCalls                  bool
	callBytes                 int
}

func (c *codec) stream(body io.Reader) (Reply, error) {
	r := streamReader{codec: c}
	if err := readEvents(body, r.event); err != nil {
		return Reply{}, err
	}
	reply := Reply{ToolsNote: c.toolsMissing(), Tokens: r.strands.tokens}
	if r.hasCalls {
		reply.Tools, reply.ToolsNote = r.calls, ""
	} else if c.tools == nil && r.strands.showsTools || c.spec.Tools == ToolsFromStream && r.strands.hasMessages {
		reply.Tools, reply.ToolsNote = r.strands.toolCalls(), ""
	}
	switch {
	case c.response != nil && !r.hasSelected:
		return Reply{}, fmt.Errorf("no event of the stream has anything at %s; check agent.response", c.response.text)
	case c.response != nil:
		reply.Text = r.selected.String()
	case r.hasChunks || r.strands.text() != "" || r.strands.showsTools || r.strands.hasMessages:
		reply.Text = cmp.Or(r.strands.text(), r.chunks.String())
	case r.strands.seen:
		return Reply{}, errors.New("no event of the stream holds text in a known form; set agent.response")
	case r.objects.Len() > 0:
		reply.Text = strings.TrimSuffix(r.objects.String(), "\n")
	default:
		return Reply{}, errors.New("the stream ended without an event")
	}
	reply.Text = strings.ToValidUTF8(reply.Text, "\uFFFD")
	return reply, nil
}

func (r *streamReader) event(name string, data []byte) error {
	if name == "error" {
		return fmt.Errorf("the agent reported an error: %s", excerpt(data))
	}
	if string(data) == "[DONE]" || slices.Contains(keepAlives, name) {
		return nil
	}
	value, err := jsonval.Compact(data)
	switch kind := jsonval.Kind(value); {
	case err != nil && bytes.HasPrefix(data, []byte(`{"`)):
		return fmt.Errorf("an event is not valid JSON (%w): %s", err, excerpt(data))
	case err == nil && kind == '{':
		if err := r.object(value); err != nil {
			return err
		}
	case err == nil && kind == '"':
		r.chunk(jsonval.Text(value))
	default:
		r.chunk(string(data))
	}
	if r.chunks.Len()+r.selected.Len()+r.objects.Len()+r.callBytes+r.strands.size > maxReplyBytes {
		return errReplyTooLong
	}
	return nil
}

func (r *streamReader) chunk(text string) {
	// The Python runtime sends a Strands event that JSON cannot hold as a string of its repr.
	if r.strands.seen && strings.HasPrefix(text, "{'") {
		return
	}
	r.chunks.WriteString(text)
	r.hasChunks = true
}

func (r *streamReader) object(event []byte) error {
	members, _ := jsonval.Members(event)
	if err := reportedError(members); err != nil {
		return err
	}
	if err := r.strands.read(event); err != nil {
		return err
	}
	if r.tools != nil {
		matches, present := r.tools.selectFrom(event)
		calls, err := toolCalls(matches)
		if err != nil {
			return fmt.Errorf("read the tool calls at %s: %w", r.tools.text, err)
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
	} else if !r.strands.seen {
		r.objects.Write(event)
		r.objects.WriteByte('\n')
	}
	return nil
}
