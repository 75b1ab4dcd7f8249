package trace

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"evalgate/pkg/eval"
)

// Session is one conversation as its spans tell it.
type Session struct {
	// ID is the session's id, or the trace's when the spans name no session.
	ID string
	// Turns are in order of time. A session has none if no span is of an agent, a model or a tool.
	Turns []Turn
	// records counts distinct spans and event records.
	records int
}

// Turn is one invocation of the agent. Input and Output are empty if the agent does not record content.
type Turn struct {
	TraceID       string
	Input, Output string
	Tools         []eval.ToolCall
	Start         time.Time
	Latency       time.Duration
	Tokens        eval.Tokens
	// Failed reports an error in the agent, a model or a tool.
	Failed bool
	// Spans are in order of start.
	Spans []*Span
	// Trajectory is the Coze Loop trajectory that the turn was read from, if it was.
	Trajectory json.RawMessage

	account *account
}

// Set gathers records, in any order and with repeats, into sessions. The zero value is empty.
type Set struct {
	spans map[spanKey]*Span
	// sent has the session of each trace that a turn was sent under. It outranks what the spans say.
	sent map[string]string
}

type spanKey struct{ trace, span string }

// Add takes a span or an event record, and ignores any other log line.
func (set *Set) Add(record json.RawMessage) { set.add(parseRecord(fields(record))) }

func (set *Set) add(s *Span) {
	if s == nil {
		return
	}
	if set.spans == nil {
		set.spans = map[spanKey]*Span{}
	}
	key := spanKey{s.TraceID, s.ID}
	if known := set.spans[key]; known != nil {
		known.join(s)
	} else {
		set.spans[key] = s
	}
}

// maxAncestors cuts a chain of parents, so that walks up it stay short and a loop of parents ends.
const maxAncestors = 200

// link reads every span's content and finds its parent. It returns the spans by start time.
func (set *Set) link() []*Span {
	spans := slices.SortedFunc(maps.Values(set.spans), func(a, b *Span) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.ID, b.ID), cmp.Compare(a.TraceID, b.TraceID))
	})
	for _, s := range spans {
		s.readContent()
		if s.Kind = s.classify(); s.Kind == Tool {
			s.tool, s.call = s.toolName(), s.callID()
		}
		s.parent = set.spans[spanKey{s.TraceID, s.ParentID}]
	}
	for _, s := range spans {
		steps := 0
		for up := s.parent; up != nil; up = up.parent {
			if steps++; up == s || steps > maxAncestors {
				s.parent = nil
				break
			}
		}
	}
	return spans
}

// Sessions returns the sessions in order of their first span.
func (set *Set) Sessions() []Session {
	spans := set.link()
	// One trace can hold many sessions, when a caller passes its own trace id on to every invocation.
	sessionOfTrace := map[string]string{}
	for _, s := range spans {
		if id := s.session(); id != "" && sessionOfTrace[s.TraceID] == "" {
			sessionOfTrace[s.TraceID] = id
		}
	}
	var order []string
	members := map[string][]*Span{}
	for _, s := range spans {
		id := ""
		for up := s; up != nil; up = up.parent {
			id = cmp.Or(up.session(), id)
		}
		id = cmp.Or(set.sent[s.TraceID], id, sessionOfTrace[s.TraceID], s.TraceID)
		if members[id] == nil {
			order = append(order, id)
		}
		members[id] = append(members[id], s)
	}
	sessions := make([]Session, len(order))
	for i, id := range order {
		sessions[i] = newSession(id, members[id])
	}
	return sessions
}

// newSession makes a turn of each trace, or of each request where several that reached an agent share a trace.
func newSession(id string, spans []*Span) Session {
	session := Session{ID: id}
	requests := map[*Span]bool{}
	for _, s := range spans {
		if root := s.root(); s.Kind == Agent && root.server {
			requests[root] = true
		}
	}
	var turns []*Turn
	current := map[string]*Turn{}
	byRequest := map[*Span]*Turn{}
	for _, s := range spans {
		root := s.root()
		turn := byRequest[root]
		if !requests[root] {
			turn = current[s.TraceID]
		}
		if turn == nil {
			turn = &Turn{TraceID: s.TraceID}
			turns = append(turns, turn)
			current[s.TraceID], byRequest[root] = turn, turn
		}
		turn.Spans = append(turn.Spans, s)
		session.records++
		if s.arrived && s.body != nil {
			session.records++
		}
	}
	for _, turn := range turns {
		if slices.ContainsFunc(turn.Spans, func(s *Span) bool { return s.Kind != Other || s.namesTool() }) {
			turn.summarize()
			session.Turns = append(session.Turns, *turn)
		}
	}
	return session
}

func (s *Span) root() *Span {
	for s.parent != nil {
		s = s.parent
	}
	return s
}

func (t *Turn) of(kind Kind) []*Span {
	return slices.DeleteFunc(slices.Clone(t.Spans), func(s *Span) bool { return s.Kind != kind })
}

// modelCalls leaves out a model span inside another, which is the same call traced by a second library.
func (t *Turn) modelCalls() []*Span {
	return slices.DeleteFunc(t.of(Model), func(s *Span) bool { return s.within(Model) != nil })
}

// Lead returns the turn's outermost agent span, or else its first span.
func (t *Turn) Lead() *Span {
	for _, s := range t.of(Agent) {
		if s.within(Agent) == nil {
			return s
		}
	}
	return t.Spans[0]
}

func (t *Turn) summarize() {
	if start := t.Spans[0].Start; start > 0 {
		t.Start = time.Unix(0, start).UTC()
	}
	for _, s := range t.Spans {
		t.Latency = max(t.Latency, time.Duration(s.End-t.Spans[0].Start))
		t.Failed = t.Failed || s.Failed && (s.Kind != Other || s.server)
	}
	t.account = newAccount(t)
	t.Tools = t.calls()
	t.Failed = t.Failed || slices.ContainsFunc(t.Tools, func(call eval.ToolCall) bool { return call.Failed })
	for _, s := range t.modelCalls() {
		t.Tokens = t.Tokens.Plus(s.Tokens())
	}
	if t.Tokens == (eval.Tokens{}) {
		t.Tokens = t.Lead().Tokens()
	}

	// The user's words are in the outermost span that has any, and the reply in the one that ends last.
	var outer, inner []*Span
	for _, s := range t.of(Agent) {
		if s.within(Agent) == nil {
			outer = append(outer, s)
		} else if s.within(Tool) == nil {
			inner = append(inner, s)
		}
	}
	for _, speakers := range [][]*Span{outer, inner, t.modelCalls()} {
		for i := 0; t.Input == "" && i < len(speakers); i++ {
			t.Input = said(speakers[i].in, user)
		}
		slices.SortStableFunc(speakers, func(a, b *Span) int { return cmp.Compare(b.End, a.End) })
		for i := 0; t.Output == "" && i < len(speakers); i++ {
			t.Output = speakers[i].reply()
		}
	}
}

// reply returns the last thing that the assistant said in this turn.
func (s *Span) reply() string {
	messages, _ := s.answers()
	structured := slices.ContainsFunc(messages, func(m message) bool { return m.fields != nil })
	for _, m := range slices.Backward(messages) {
		if m.role == assistant && m.text != "" && (m.fields != nil || !structured || s.Kind == Agent) {
			return m.text
		}
	}
	return ""
}
