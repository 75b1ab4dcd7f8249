package protocol

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/wire"
)

// reader understands the reply to one turn.
type reader interface {
	// read takes in the next event, or a whole reply that is no stream.
	read(event event) error
	// end returns the reply, or an error if it did not reach the protocol's clean end.
	end() (wire.Reply, error)
	// Size is how many bytes the reader holds.
	Size() int
}

// event is valid JSON that reports no error in any of the common ways.
type event struct {
	name string
	data json.RawMessage
	// whole marks a reply that is no stream.
	whole bool
}

// exchange sends a request, and has r read all of the reply.
func exchange(ctx context.Context, via wire.Transport, request wire.Request, r reader) (wire.Reply, error) {
	response, err := via.Do(ctx, request)
	if err != nil {
		return wire.Reply{}, err
	}
	defer response.Body.Close()
	if err := readResponse(response, r); err != nil {
		return wire.Reply{}, err
	}
	return r.end()
}

func readResponse(response *wire.Response, r reader) error {
	if !response.Streams() {
		raw, err := response.Bytes()
		if err != nil {
			return err
		}
		stream, mislabelled := response.Mislabelled(raw)
		if !mislabelled {
			return readEvent(r, event{data: raw, whole: true})
		}
		response = stream
	}
	for sent, err := range response.Events() {
		switch {
		case err != nil:
			return err
		case sent.Name == "error":
			return reported(string(sent.Data))
		case len(sent.Data) == 0, string(sent.Data) == "[DONE]":
			continue
		}
		if err := readEvent(r, event{name: sent.Name, data: sent.Data}); err != nil {
			return err
		}
		if r.Size() > wire.MaxReplyBytes {
			return wire.ErrTooLong
		}
	}
	return nil
}

func readEvent(r reader, e event) error {
	compact, err := jsonval.Compact(e.data)
	if err != nil {
		return fmt.Errorf("the reply is not the JSON that agent.protocol expects (%w): %s", err, wire.Excerpt(e.data))
	}
	e.data = compact
	members, _ := jsonval.Members(compact)
	if err := wire.ReportedError(members); err != nil {
		return err
	}
	return r.read(e)
}

func decode[T any](data json.RawMessage) (value T, _ error) {
	if err := json.Unmarshal(data, &value); err != nil {
		return value, notUnderstood(data)
	}
	return value, nil
}

func notUnderstood(data []byte) error {
	return fmt.Errorf("the reply is not in the form that agent.protocol expects: %s", wire.Excerpt(data))
}

func reported(detail string) error {
	return fmt.Errorf("the agent reported an error: %s", wire.Excerpt([]byte(detail)))
}

// unfinished is the error for a reply that lacks its end mark.
func unfinished(mark string) error {
	return fmt.Errorf("the reply ended without %s, so it may be incomplete; check the agent's log, and agent.protocol", mark)
}

// stoppedBy is the error for a reply that ended for a reason other than being complete.
func stoppedBy(reason string) error {
	return fmt.Errorf("the agent stopped before it had answered, with the reason %.100q", reason)
}

func paused(detail []byte) error {
	return fmt.Errorf("the agent paused for an approval or other input, which a scenario cannot give: %s", wire.Excerpt(detail))
}

// textAt returns the string under a key, or "" if something else is there.
func textAt(members jsonval.Object, key string) string {
	if value := members.Get(key); jsonval.Kind(value) == '"' {
		return jsonval.Text(value)
	}
	return ""
}

// objectAt returns the object under a key, or the first of a list of them.
func objectAt(members jsonval.Object, key string) jsonval.Object {
	value := members.Get(key)
	if list, _ := jsonval.Elements(value); len(list) > 0 {
		value = list[0]
	}
	inner, _ := jsonval.Members(value)
	return inner
}

// prose joins pieces of text: those of one message with nothing, and messages with a line break.
type prose struct {
	strings.Builder
	message string
	open    bool
	// breaks are the places of the line breaks between messages.
	breaks []int
}

// add continues the message with this id, or begins it.
func (p *prose) add(message, piece string) {
	if piece == "" {
		return
	}
	if p.Len() > 0 && (!p.open || message != p.message) {
		p.breaks = append(p.breaks, p.Len())
		p.WriteByte('\n')
	}
	p.WriteString(piece)
	p.message, p.open = message, true
}

// addWhole adds a message that nothing continues.
func (p *prose) addWhole(text string) {
	p.close()
	p.add("", text)
	p.close()
}

func (p *prose) close() { p.open = false }

// runTogether returns the messages with nothing between them, as some clients show them.
func (p *prose) runTogether() string {
	var joined strings.Builder
	start := 0
	for _, at := range p.breaks {
		joined.WriteString(p.String()[start:at])
		start = at + 1
	}
	return joined.String() + p.String()[start:]
}

// gathered is the part of a reader that holds the reply so far.
type gathered struct {
	// aside is reasoning, and whatever else the caller received that is not the answer.
	text, aside prose
	// preview is text that came in pieces, where the protocol then sends it whole and may have changed it.
	preview   strings.Builder
	tokens    eval.Tokens
	calls     []*call
	byID      map[string]*call
	callBytes int
	toolsNote string
}

// call is a tool call whose arguments may come whole or in pieces.
type call struct {
	eval.ToolCall
	id       string
	pieces   strings.Builder
	answered bool
}

// Size returns how many bytes are held.
func (g *gathered) Size() int { return g.text.Len() + g.aside.Len() + g.preview.Len() + g.callBytes }

func (g *gathered) count(input, output int64) {
	g.tokens = g.tokens.Plus(eval.Tokens{Input: input, Output: output})
}

// call returns the open call with this id and name, or else a new one: some models use an id again, or give none.
// Calls keep the order in which they were made, whenever their results come.
func (g *gathered) call(id, name string) *call {
	if c := g.byID[id]; c != nil && id != "" && c.Name == name && !c.answered {
		return c
	}
	return g.newCall(id, name)
}

func (g *gathered) newCall(id, name string) *call {
	const overhead = 100
	if g.byID == nil {
		g.byID = map[string]*call{}
	}
	c := &call{ToolCall: eval.ToolCall{Name: name}, id: id}
	g.calls, g.byID[id] = append(g.calls, c), c
	g.callBytes += overhead + len(id) + len(name)
	return c
}

func (g *gathered) setArguments(c *call, arguments json.RawMessage) {
	c.Arguments = arguments
	g.callBytes += len(arguments)
}

// addArguments continues the arguments of a call that has begun.
func (g *gathered) addArguments(id, piece string) {
	if c := g.begun(id); c != nil {
		c.pieces.WriteString(piece)
		g.callBytes += len(piece)
	}
}

// answer gives a call its result.
func (g *gathered) answer(id string, result json.RawMessage, failed bool) {
	if c := g.begun(id); c != nil {
		c.Result, c.Failed, c.answered = result, failed, true
		g.callBytes += len(result)
	}
}

// begun returns the call with this id. If there is none, the reply has left a call out, and so its calls are not known.
func (g *gathered) begun(id string) *call {
	c := g.byID[id]
	if c == nil {
		g.toolsNote = fmt.Sprintf("the reply refers to a tool call %.100q that it does not show", id)
	}
	return c
}

// unread notes something that may be a tool call, in a form that the reader does not know.
func (g *gathered) unread(data []byte) {
	g.toolsNote = "the reply may hold a tool call in a form that is not known: " + wire.Excerpt(data)
}

func (c *call) arguments() json.RawMessage {
	switch {
	case !jsonval.Absent(c.Arguments) && string(c.Arguments) != `""`:
		return wire.Expand(c.Arguments)
	case c.pieces.Len() > 0:
		return wire.Expand(jsonval.Quote(c.pieces.String()))
	}
	return nil
}

func (g *gathered) reply() wire.Reply {
	reply := wire.Reply{Text: g.text.String(), Reasoning: g.aside.String(), Tokens: g.tokens, ToolsNote: g.toolsNote}
	for _, reading := range []string{g.text.runTogether(), g.preview.String()} {
		if reading != "" && reading != reply.Text && !slices.Contains(reply.Readings, reading) {
			reply.Readings = append(reply.Readings, reading)
		}
	}
	for _, c := range g.calls {
		if c.Name == "" {
			reply.ToolsNote = "the reply has a tool call without a name"
			continue
		}
		made := c.ToolCall
		made.Arguments = c.arguments()
		reply.Tools = append(reply.Tools, made)
	}
	return reply
}
