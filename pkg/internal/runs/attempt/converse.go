package attempt

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/load"
	"evalgate/pkg/internal/kit/retry"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/runs/agent"
	"evalgate/pkg/internal/runs/function"
	"evalgate/pkg/internal/runs/runner"
)

// whileBusy is how a turn that AWS refuses to deliver is offered again, before the attempt is put off.
var whileBusy = retry.Policy{First: 32 * time.Millisecond, Longest: time.Second, Growth: 2, Tries: 8}

// Converse implements runner.Harness.
func (h *harness) Converse(ctx context.Context, s dataset.Scenario, t *eval.Transcript, until time.Time) error {
	if t.SessionID == "" {
		h.startSession(t)
	}
	err := h.outlastThrottling(ctx, &s, t, until)
	h.hideSecrets(t)
	return h.hideInError(err)
}

// lastStart is the latest that a turn may begin if it is to end by until. It is zero if until is.
func (h *harness) lastStart(until time.Time) time.Time {
	if until.IsZero() {
		return until
	}
	return until.Add(-time.Duration(h.suite.Agent.Timeout))
}

// holdTurns is Converse for a transcript that has its session and its setup. With errThrottled, t has ended in an error.
func (h *harness) holdTurns(ctx context.Context, s *dataset.Scenario, t *eval.Transcript, until time.Time) error {
	s.Setup = t.Setup
	var err error
	for t.Stop == "" && err == nil {
		err = h.advance(ctx, s, t, h.lastStart(until))
	}
	var restart error
	if errors.Is(err, errThrottled) {
		restart = errThrottled
	}
	switch {
	case ctx.Err() != nil && err != nil:
		err = ctx.Err()
	case errors.Is(err, runner.ErrLater):
		return err
	case fatal(err):
	case err != nil:
		if waited, ok := errors.AsType[timedOut](err); ok {
			t.TimedOutMS = max(time.Duration(waited).Milliseconds(), 1)
		}
		t.Stop, t.Error, err = eval.StopError, fmt.Sprintf("turn %d: %v", len(t.Turns)+1, err), nil
	}
	t.EndedAt, t.Memory = time.Now().UTC(), nil
	if err != nil || !h.awaitsTrace(t) {
		_ = h.stopSession(ctx, t) // a session that is not stopped ends when it has been idle
	}
	return cmp.Or(err, restart)
}

// startSession empties a transcript, but for what it has cost and how often it was throttled, and gives it a new session.
func (h *harness) startSession(t *eval.Transcript) {
	// AgentCore Runtime wants 33 characters or more, and AgentCore Memory at most 100.
	session := newID("evalgate-" + h.collector.Stamp())
	*t = eval.Transcript{
		SessionID: session, UserID: newID("user-"), Turns: []eval.Exchange{}, StartedAt: time.Now().UTC(),
		Spend: t.Spend, Throttled: t.Throttled,
	}
}

func newID(prefix string) string { return prefix + strings.ToLower(rand.Text()) }

// advance holds one more turn, or ends the conversation. No turn starts after lastStart, unless that is zero.
func (h *harness) advance(ctx context.Context, s *dataset.Scenario, t *eval.Transcript, lastStart time.Time) error {
	var turn eval.Exchange
	switch done := len(t.Turns); {
	case done < len(s.Turns):
		turn = eval.Exchange{Input: s.Turns[done].Input, Expected: s.Turns[done].Expected}
	case s.Actor == nil:
		t.Stop = eval.StopScript
	case done >= maxTurns(s):
		t.Stop = eval.StopMaxTurns
	default:
		var err error
		if turn, err = h.improvise(ctx, s, t, lastStart); err != nil {
			return err
		}
	}
	if t.Stop != "" {
		return nil
	}
	if err := pause(ctx, max(h.brake.remaining(), turnGap(t)), lastStart); err != nil {
		return err
	}
	call := &agent.Call{Scenario: *s, SessionID: t.SessionID, UserID: t.UserID, Earlier: t.Turns, Input: turn.Input, Memory: t.Memory}
	reply, err := h.deliver(ctx, call, &turn, lastStart)
	t.Spend = t.Spend.Plus(eval.Spend{Agent: reply.Tokens, Cost: h.cost(h.suite.Agent.Model, reply.Tokens)})
	if err != nil {
		return err
	}
	h.addTurn(load.From(ctx), t, &turn, &reply)
	return nil
}

func (h *harness) addTurn(task *load.Task, t *eval.Transcript, turn *eval.Exchange, reply *agent.Reply) {
	if len(t.Turns) == 0 {
		t.StartedAt = turn.StartedAt
	}
	if t.ToolsNote == "" {
		t.ToolsNote = reply.ToolsNote
	}
	turn.Output, turn.Reasoning, turn.Tools, turn.Context = reply.Text, reply.Reasoning, reply.Tools, reply.Context
	turn.Readings = reply.Readings
	t.Turns, t.ToolsKnown = append(t.Turns, *turn), t.ToolsNote == ""
	t.Memory = reply.Memory
	task.Process(runner.TranscriptBytes(t), func() {
		h.hideSecrets(t) // before a simulated user reads the reply
		limitSize(t)
	})
	task.Settle(runner.TranscriptBytes(t))
}

func maxTurns(s *dataset.Scenario) int {
	if s.MaxTurns == 0 {
		return dataset.DefaultMaxTurns
	}
	return s.MaxTurns
}

// improvise asks the actor for the next message, and sets t.Stop if there is none.
func (h *harness) improvise(ctx context.Context, s *dataset.Scenario, t *eval.Transcript, lastStart time.Time) (eval.Exchange, error) {
	ctx, cancel := within(ctx, lastStart)
	defer cancel()
	move, tokens, err := h.actor.Next(ctx, *s, t.Turns)
	t.Spend = t.Spend.Plus(eval.Spend{Actor: tokens, Cost: h.cost(h.actor.Model.Model, tokens)})
	if errors.Is(err, model.ErrThrottled) {
		return eval.Exchange{}, runner.Throttled{Cause: fmt.Errorf("the simulated user: %w", err)}
	} else if err != nil {
		return eval.Exchange{}, fmt.Errorf("the simulated user failed: %w", err)
	}
	if t.Stop = move.Ending(); t.Stop != "" {
		t.ActorReasoning = move.Reasoning
	}
	return eval.Exchange{Input: jsonval.Quote(move.Message), ActorReasoning: move.Reasoning}, nil
}

// deliver sends a turn within the rate limits, and notes in turn when it went and how long its reply took.
func (h *harness) deliver(ctx context.Context, call *agent.Call, turn *eval.Exchange, lastStart time.Time) (agent.Reply, error) {
	var reply agent.Reply
	err := whileBusy.Do(ctx, func() (again bool, err error) {
		reply, err = h.offer(ctx, call, turn, lastStart)
		return errors.Is(err, agent.ErrBusy), err
	})
	if errors.Is(err, agent.ErrBusy) {
		return agent.Reply{}, runner.Throttled{Cause: err}
	}
	return reply, err
}

func (h *harness) offer(ctx context.Context, call *agent.Call, turn *eval.Exchange, lastStart time.Time) (agent.Reply, error) {
	if len(call.Earlier) == 0 {
		if err := await(ctx, h.sessions, lastStart); err != nil {
			return agent.Reply{}, err
		}
	}
	if err := await(ctx, h.calls, lastStart); err != nil {
		return agent.Reply{}, err
	}
	call.TraceID = agent.NewTraceID(h.collector.Stamp())
	start := time.Now()
	reply, err := h.send(ctx, call, turn)
	if h.remote || h.collector != nil {
		turn.TraceID = call.TraceID
	}
	if refusal, status := h.expectedRefusal(&call.Scenario, len(call.Earlier), err); status != 0 {
		reply, turn.Status, err = refusal, status, nil
	}
	return reply, h.noteThrottling(start, err)
}

func (h *harness) send(ctx context.Context, call *agent.Call, turn *eval.Exchange) (agent.Reply, error) {
	timeout := time.Duration(h.suite.Agent.Timeout)
	stalled := h.pulse.Watch()
	ctx, stop := agent.Timed(ctx, h.remote, timeout)
	reply, err := h.agent.Send(ctx, call)
	if late, ok := errors.AsType[*function.TimeoutError](err); ok {
		err = fmt.Errorf("%w%s", timedOut(timeout), late.Where)
	} else if err != nil && ctx.Err() != nil {
		err = timedOut(timeout)
	}
	timing := stop()
	turn.StartedAt, turn.LatencyMS = timing.Start.UTC(), timing.Latency.Milliseconds()
	turn.StalledMS = min(timing.Doubtful+stalled(), timing.Latency).Milliseconds()
	turn.UnreadMS = timing.Unread.Milliseconds()
	return reply, err
}

// timedOut is the error of a reply that was awaited for so long.
type timedOut time.Duration

func (t timedOut) Error() string {
	return fmt.Sprintf("the agent's reply was not complete after %s; raise agent.timeout if it needs longer", time.Duration(t))
}

// limitSize ends in an error a conversation that has outgrown the limit, and drops the turns that do not fit.
func limitSize(t *eval.Transcript) {
	const worstEscape = 6
	if runner.TranscriptBytes(t)*worstEscape < eval.MaxTranscriptBytes {
		return
	}
	size := len(t.Setup) + len(t.State)
	for i, turn := range t.Turns {
		if size += len(jsonval.Encode(turn)); size > eval.MaxTranscriptBytes {
			t.Turns, t.Stop = slices.Delete(t.Turns, i, len(t.Turns)), eval.StopError // cutting alone would keep them in memory
			t.Error = fmt.Sprintf("turn %d took the transcript past the limit of %d MB; have the agent send shorter replies or tool results", i+1, eval.MaxTranscriptBytes>>20)
			return
		}
	}
}
