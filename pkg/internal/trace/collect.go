package trace

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
)

// DefaultWait is how long a trace is waited for when the suite does not say.
const DefaultWait = 5 * time.Minute

// clockSkew is how far the agent's clock may be from ours.
const clockSkew = 2 * time.Minute

// Window says where and when to look for records.
type Window struct {
	LogGroups []string
	From, To  time.Time
}

// Logs is where spans arrive. Its errors are Forbidden, Invalid, NotFound if none of the groups exists,
// or Unavailable.
type Logs interface {
	// Records calls each with every record that has one of ids, which are of sessions or traces, as a value.
	Records(ctx context.Context, in Window, ids []string, each func(json.RawMessage)) error
}

// Fetch returns the sessions that records with these session or trace ids belong to.
func Fetch(ctx context.Context, logs Logs, in Window, ids []string) ([]Session, error) {
	var set Set
	if err := logs.Records(ctx, in, ids, set.Add); err != nil {
		return nil, err
	}
	// AgentCore puts the session id on every span. Elsewhere a tool's span may have only its trace id.
	stamped := map[string]bool{}
	for _, s := range set.spans {
		stamped[s.TraceID] = stamped[s.TraceID] || s.arrived && s.attr(sessionKey) != "" && s.classify() == Model
	}
	var partial []string
	for id, whole := range stamped {
		if !whole && !slices.Contains(ids, id) {
			partial = append(partial, id)
		}
	}
	if len(partial) > 0 {
		slices.Sort(partial)
		if err := logs.Records(ctx, in, partial, set.Add); err != nil {
			return nil, err
		}
	}
	return set.Sessions(), nil
}

// Collector adds tool calls from traces to transcripts. It keeps no state, and is safe for concurrent use.
type Collector struct {
	// Now is the clock.
	Now func() time.Time

	logs   Logs
	groups []string
	wait   time.Duration
}

// NewCollector returns a collector that gives a trace until wait after its conversation's end. Zero means DefaultWait.
func NewCollector(logs Logs, logGroups []string, wait time.Duration) *Collector {
	return &Collector{Now: time.Now, logs: logs, groups: logGroups, wait: cmp.Or(wait, DefaultWait)}
}

// Collect looks once for the traces of finished transcripts, and reports which can be scored. Those have their
// tool calls, and the agent's tokens if they had none, or else ToolsKnown false and a note that says why.
// The others have their Arrival updated. An error is ctx's, or one that trying again cannot help.
func (c *Collector) Collect(ctx context.Context, ts []*eval.Transcript) ([]bool, error) {
	now := c.Now()
	ready := make([]bool, len(ts))
	in := Window{LogGroups: c.groups, From: now, To: now.Add(clockSkew)}
	var ids []string
	for i, t := range ts {
		if ready[i] = t.ToolsKnown || t.Stop == eval.StopError || len(t.Turns) == 0; ready[i] {
			continue
		}
		ids = append(ids, t.SessionID)
		if from := t.StartedAt.Add(-clockSkew); from.Before(in.From) {
			in.From = from
		}
	}
	if len(ids) == 0 {
		return ready, nil
	}
	sessions, err := Fetch(ctx, c.logs, in, ids)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	patience := c.wait
	switch fault.CodeOf(err) {
	case "", fault.NotFound: // a runtime's group is made at its first invocation
	case fault.Unavailable:
		patience *= 3
	default:
		return nil, err
	}
	byID := map[string]Session{}
	for _, session := range sessions {
		byID[session.ID] = session
	}
	for i, t := range ts {
		overdue := now.Sub(cmp.Or(t.EndedAt, t.StartedAt)) >= patience
		switch {
		case ready[i]:
		case err == nil:
			ready[i] = c.settle(t, byID[t.SessionID], now, overdue)
		case overdue:
			ready[i] = true
			giveUp(t, err.Error())
		}
	}
	return ready, nil
}

// settle takes a trace that lacks nothing once it has stopped growing: briefly if the models' answers
// account for its tool spans, and for much longer if nothing does.
func (c *Collector) settle(t *eval.Transcript, session Session, now time.Time, overdue bool) bool {
	if t.Arrival.Since.IsZero() || t.Arrival.Records != session.records {
		t.Arrival = eval.Arrival{Records: session.records, Since: now}
	}
	turns, e := c.pair(t, session)
	quiet := c.wait / 30
	if e.unchecked {
		quiet = c.wait * 2 / 5
	}
	switch {
	case !overdue && (e.gap != "" || e.expected || now.Sub(t.Arrival.Since) < quiet):
		return false
	case e.gap != "":
		giveUp(t, e.gap)
		return true
	}
	var tokens eval.Tokens
	for i := range t.Turns {
		t.Turns[i].Tools = nil
		for _, turn := range turns[i] {
			t.Turns[i].Tools = append(t.Turns[i].Tools, turn.Tools...)
			tokens = tokens.Plus(turn.Tokens)
		}
	}
	t.Spend.Agent = cmp.Or(t.Spend.Agent, tokens)
	t.ToolsKnown, t.ToolsNote, t.Arrival = true, "", eval.Arrival{}
	return true
}

// pair gives each of the transcript's turns its traced turns: in order if they are as many, and by time if
// the agent left more.
func (c *Collector) pair(t *eval.Transcript, session Session) ([][]Turn, evidence) {
	gap := func(format string, args ...any) ([][]Turn, evidence) {
		return nil, evidence{gap: fmt.Sprintf(format, args...)}
	}
	switch {
	case session.records == 0:
		return gap("no span of session %s reached %s within %s; check that the agent is instrumented and that "+
			"CloudWatch Transaction Search is on, or raise agent.traces.wait", t.SessionID, strings.Join(c.groups, " or "), c.wait)
	case len(session.Turns) == 0:
		return gap("session %s has spans, but none of an agent, a model or a tool; instrument the agent with Strands, "+
			"OpenInference, Traceloop or the GenAI conventions", t.SessionID)
	}
	e := evidence{unchecked: session.strayResult()}
	paired := make([][]Turn, len(t.Turns))
	for i, turn := range session.Turns {
		if len(session.Turns) > len(t.Turns) {
			middle := turn.Start.Add(turn.Latency / 2)
			i = len(t.Turns) - 1
			for i > 0 && t.Turns[i].StartedAt.After(middle) {
				i--
			}
		}
		paired[i] = append(paired[i], turn)
		e = e.and(turn.evidence())
	}
	if slices.ContainsFunc(paired, func(turns []Turn) bool { return turns == nil }) {
		e.gap = fmt.Sprintf("no trace for one or more of its %d turns", len(t.Turns))
	}
	if e.gap != "" {
		return gap("after %s session %s still has %s; raise agent.traces.wait, and check that traces are not sampled", c.wait, t.SessionID, e.gap)
	}
	return paired, e
}

func giveUp(t *eval.Transcript, why string) {
	t.ToolsKnown, t.ToolsNote, t.Arrival = false, why, eval.Arrival{}
}
