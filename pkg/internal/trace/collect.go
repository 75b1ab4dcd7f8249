package trace

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/retry"
)

// How long a trace is waited for when the suite does not say: in logs, and in an inbox.
const (
	DefaultWait      = 5 * time.Minute
	DefaultInboxWait = 30 * time.Second
)

// clockSkew is how far the agent's clock may be from ours.
const clockSkew = 2 * time.Minute

// Collector adds tool calls from traces to transcripts. It is safe for concurrent use.
type Collector struct {
	// Now is the clock.
	Now func() time.Time
	// OutputTools are names under which a model gives its structured answer. Asking for one is no call.
	OutputTools []string
	// Stamped means that every span has the session's id, so that looking for trace ids would only lengthen queries.
	Stamped bool

	logs   Logs
	groups []string
	wait   time.Duration
	// quiet is how long a trace must stop growing, and longQuiet how long if nothing shows that it is whole.
	quiet, longQuiet time.Duration
	// inbox and address are set when the spans are sent to this process.
	inbox   *Inbox
	address string
	// lane is set when looks are shared with other workers.
	lane *Lane
}

// NewCollector returns a collector that gives a trace until wait after its conversation's end. Zero means DefaultWait.
func NewCollector(logs Logs, logGroups []string, wait time.Duration) *Collector {
	wait = cmp.Or(wait, DefaultWait)
	return &Collector{Now: time.Now, logs: logs, groups: logGroups, wait: wait, quiet: wait / 30, longQuiet: wait * 2 / 5}
}

// NewInboxCollector is NewCollector for spans that are received at an address. Zero means DefaultInboxWait.
func NewInboxCollector(inbox *Inbox, address string, wait time.Duration) *Collector {
	// OpenTelemetry's SDKs hold spans back for up to 5 s, which the long quiet time outlasts.
	return &Collector{
		Now: time.Now, logs: inbox, inbox: inbox, address: address,
		wait: cmp.Or(wait, DefaultInboxWait), quiet: time.Second, longQuiet: 6 * time.Second,
	}
}

// SetQuiet has every trace stop growing for this long before it is taken.
func (c *Collector) SetQuiet(quiet time.Duration) {
	c.quiet, c.longQuiet = quiet, max(quiet, c.longQuiet)
}

// Pause returns how long to wait between looks for one trace.
func (c *Collector) Pause() time.Duration { return min(c.quiet, c.wait/30) }

// Awaited reports whether a transcript has tool calls to get from its trace. The turns that were completed before an
// error have, since one of them may have broken a rule; they are told from the broken turn by their trace ids.
func Awaited(t *eval.Transcript) bool {
	return !t.ToolsKnown && len(t.Turns) > 0 && (t.Stop != eval.StopError || t.Turns[0].TraceID != "")
}

// idsOf returns the ids by which a transcript's spans are found.
func (c *Collector) idsOf(t *eval.Transcript) []string {
	ids := []string{t.SessionID}
	for _, turn := range t.Turns {
		if turn.TraceID != "" && !c.Stamped {
			ids = append(ids, turn.TraceID)
		}
	}
	return ids
}

// Collect looks once for the traces of finished transcripts, and reports which can be scored. Those have their
// tool calls, and the agent's tokens if they had none, or else ToolsKnown false and a note that says why.
// The others have their Arrival updated. An error is ctx's, or one that trying again cannot help.
func (c *Collector) Collect(ctx context.Context, ts []*eval.Transcript) ([]bool, error) {
	if c.lane != nil {
		return c.collectInTurn(ctx, ts)
	}
	now := c.Now()
	ready := make([]bool, len(ts))
	in := Window{LogGroups: c.groups, From: now, To: now.Add(clockSkew)}
	set := Set{sent: map[string]string{}}
	var ids []string
	for i, t := range ts {
		if ready[i] = !Awaited(t); ready[i] {
			continue
		}
		ids = append(ids, c.idsOf(t)...)
		for _, turn := range t.Turns {
			set.sent[turn.TraceID] = t.SessionID
		}
		if from := t.StartedAt.Add(-clockSkew); from.Before(in.From) {
			in.From = from
		}
	}
	if len(ids) == 0 {
		return ready, nil
	}
	sessions, err := fetch(ctx, c.logs, in, ids, set)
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
		overdue := now.Sub(endOf(t)) >= patience
		switch {
		case ready[i]:
		case err == nil:
			if ready[i] = c.settle(t, byID[t.SessionID], now, overdue); ready[i] && c.inbox != nil {
				c.inbox.forget(c.idsOf(t))
			}
		case overdue:
			ready[i] = true
			giveUp(t, err.Error())
		}
	}
	return ready, nil
}

func endOf(t *eval.Transcript) time.Time { return cmp.Or(t.EndedAt, t.StartedAt) }

// Await is Collect, but stays for the traces that an inbox is about to complete, since a look there costs no query.
func (c *Collector) Await(ctx context.Context, ts []*eval.Transcript) ([]bool, error) {
	const pause = 400 * time.Millisecond
	ready, err := c.Collect(ctx, ts)
	for err == nil && c.inbox != nil {
		var due []*eval.Transcript
		var places []int
		for i, t := range ts {
			if !ready[i] && c.Now().Sub(endOf(t)) < c.longQuiet+2*pause {
				due, places = append(due, t), append(places, i)
			}
		}
		if due == nil || retry.Sleep(ctx, pause) != nil {
			break
		}
		var settled []bool
		if settled, err = c.Collect(ctx, due); err == nil {
			for n, i := range places {
				ready[i] = settled[n]
			}
		}
	}
	return ready, err
}

// settle takes a trace that lacks nothing once it has stopped growing: briefly if the models' answers
// account for its tool spans, and for much longer if nothing does.
func (c *Collector) settle(t *eval.Transcript, session Session, now time.Time, overdue bool) bool {
	if t.Arrival.Since.IsZero() || t.Arrival.Records != session.records {
		t.Arrival = eval.Arrival{Records: session.records, Since: now}
	}
	turns, e := pair(t, session, c.OutputTools)
	if c.inbox != nil {
		e = c.received(t, e)
	}
	quiet := c.quiet
	if e.unchecked {
		quiet = c.longQuiet
	}
	switch {
	case !overdue && (e.gap != "" || e.expected || now.Sub(t.Arrival.Since) < quiet):
		return false
	case e.gap != "":
		giveUp(t, c.explain(t, session, e.gap))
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

// received adds what the inbox knows: when the last span came, and whether some were refused.
func (c *Collector) received(t *eval.Transcript, e evidence) evidence {
	t.Arrival.Since = endOf(t)
	if last := c.inbox.lastArrival(c.idsOf(t)); last.After(t.Arrival.Since) {
		t.Arrival.Since = last
	}
	e.unchecked = e.unchecked || e.openEnded // the short quiet time is less than an exporter's delay
	if _, lost := c.inbox.trouble(); e.unchecked && !lost.when.Before(t.StartedAt) {
		return e.and(evidence{gap: "nothing to show that none of its spans was lost"})
	}
	return e
}

// explain says why a trace was given up on, and what to do.
func (c *Collector) explain(t *eval.Transcript, session Session, gap string) string {
	var why string
	switch {
	case session.records == 0 && c.inbox != nil:
		why = fmt.Sprintf("no span of session %s reached %s within %s; check that the agent exports OTLP over HTTP to http://%[2]s, and "+
			"that it continues the traceparent that it is sent or sets session.id, or raise agent.traces.wait", t.SessionID, c.address, c.wait)
	case session.records == 0:
		why = fmt.Sprintf("no span of session %s reached %s within %s; check that the agent is instrumented and that "+
			"CloudWatch Transaction Search is on, or raise agent.traces.wait", t.SessionID, strings.Join(c.groups, " or "), c.wait)
	case len(session.Turns) == 0:
		why = fmt.Sprintf("session %s has spans, but none of an agent, a model or a tool; instrument the agent with Strands, "+
			"OpenInference, Traceloop or the GenAI conventions", t.SessionID)
	default:
		why = fmt.Sprintf("after %s session %s still has %s; raise agent.traces.wait, and check that traces are not sampled",
			c.wait, t.SessionID, gap)
	}
	if c.inbox != nil {
		if hint, _ := c.inbox.trouble(); hint != "" {
			why += "; also, " + hint
		}
	}
	return why
}

func giveUp(t *eval.Transcript, why string) {
	t.ToolsKnown, t.ToolsNote, t.Arrival = false, why, eval.Arrival{}
}
