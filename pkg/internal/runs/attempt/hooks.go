package attempt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/evaluator"
	"evalgate/pkg/internal/runs/evaluator/registry"
	"evalgate/pkg/internal/runs/function"
	"evalgate/pkg/internal/runs/runner"
)

// maxHookBytes is the limit on the result of a setup or a teardown, which the transcript keeps.
const maxHookBytes = 1 << 20

// hooks are what comes before and after each conversation. Any may be nil.
type hooks struct {
	setup, teardown *function.Function
	// agent is set for a code agent, whose interpreter is started before its first turn is timed.
	agent *function.Function
}

func openHooks(ctx context.Context, host *function.Host, suite eval.Suite) (hooks, error) {
	var h hooks
	places := map[string]**function.Function{"setup": &h.setup, "teardown": &h.teardown, "agent": &h.agent}
	for _, use := range suite.Functions() {
		if place := places[use.Setting]; place != nil {
			var err error
			if *place, err = host.Open(ctx, use.Setting, use.Function); err != nil {
				return h, err
			}
		}
	}
	return h, nil
}

// probe finds code that cannot be loaded, and a Lambda function that may not be called.
func (h hooks) probe(ctx context.Context) error {
	for _, f := range []*function.Function{h.agent, h.setup, h.teardown} {
		if f == nil {
			continue
		}
		if err := f.Probe(ctx); err != nil {
			return err
		}
	}
	return nil
}

// requireHooks refuses an evaluator that reads the result of a hook which the suite lacks.
func requireHooks(e *registry.Compiled, suite eval.Suite) error {
	switch {
	case e.Needs.Setup && suite.Setup == nil:
		return fault.New(fault.Invalid, "evaluator %q reads setup, and %w", e.Spec.Name, evaluator.ErrNoSetup)
	case e.Needs.State && suite.Teardown == nil:
		return fault.New(fault.Invalid, "evaluator %q reads state, and %w", e.Spec.Name, evaluator.ErrNoState)
	}
	return nil
}

// timeFor returns the longest that a hook may take, which is no time if there is none.
func timeFor(hook *eval.Function) time.Duration {
	if hook == nil {
		return 0
	}
	return time.Duration(cmp.Or(hook.Timeout, eval.DefaultFunctionTimeout))
}

// betweenHooks holds a conversation after its setup, and calls its teardown however it ends.
func (h *harness) betweenHooks(ctx context.Context, s *dataset.Scenario, t *eval.Transcript, until time.Time) error {
	if h.hooks == (hooks{}) {
		return h.holdTurns(ctx, s, t, until)
	}
	begins := len(t.Turns) == 0
	if !until.IsZero() {
		until = until.Add(-timeFor(h.suite.Teardown))
		if begins && time.Until(until) < timeFor(h.suite.Setup)+time.Duration(h.suite.Agent.Timeout) {
			return runner.ErrLater
		}
	}
	var err error
	if begins {
		err = h.setUp(ctx, s, t)
	}
	switch {
	case err == nil:
		err = h.holdTurns(ctx, s, t, until)
	case ctx.Err() != nil:
		err = ctx.Err()
	case !fatal(err):
		endInError(t, err)
		err = nil
	}
	later := errors.Is(err, runner.ErrLater)
	if later && !until.IsZero() && len(t.Turns) > 0 {
		return err // a stack's next invocation goes on with it
	}
	switch failure := h.tearDown(ctx, s, t); {
	case fatal(failure):
		return failure
	case failure != nil && ctx.Err() == nil && !fatal(err):
		// No new session may follow, since the world is not known to have been put back.
		endInError(t, failure)
		return nil
	case later: // its world and its interpreter are gone, so it starts again
		h.startSession(t)
	}
	return err
}

// endInError keeps any error that the conversation already has.
func endInError(t *eval.Transcript, err error) {
	if t.Error != "" {
		t.Error += "\nand then "
	}
	t.Stop, t.Error, t.EndedAt = eval.StopError, t.Error+err.Error(), time.Now().UTC()
}

// hookCall is what a setup or a teardown gets.
type hookCall struct {
	SessionID string          `json:"session_id"`
	Scenario  json.RawMessage `json:"scenario"`
	Metadata  json.RawMessage `json:"metadata"`
	Setup     json.RawMessage `json:"setup,omitempty"`
}

func newHookCall(s *dataset.Scenario, t *eval.Transcript) hookCall {
	return hookCall{SessionID: t.SessionID, Scenario: jsonval.Or(s.Data, "{}"), Metadata: jsonval.Or(s.Metadata, "{}")}
}

// setUp readies the world and the agent for a new session.
func (h *harness) setUp(ctx context.Context, s *dataset.Scenario, t *eval.Transcript) (err error) {
	if t.Setup, err = callHook(ctx, "setup", h.hooks.setup, newHookCall(s, t)); err != nil || h.hooks.agent == nil {
		return err
	}
	return h.hooks.agent.Prepare(ctx, t.SessionID)
}

// tearDown ends a session. Only its own timeout can cut it short.
func (h *harness) tearDown(ctx context.Context, s *dataset.Scenario, t *eval.Transcript) (err error) {
	defer h.functions.Release(t.SessionID)
	call := newHookCall(s, t)
	call.Setup = jsonval.Or(t.Setup, "null")
	t.State, err = callHook(context.WithoutCancel(ctx), "teardown", h.hooks.teardown, call)
	limitSize(t)
	return err
}

func callHook(ctx context.Context, name string, hook *function.Function, call hookCall) (json.RawMessage, error) {
	if hook == nil {
		return nil, nil
	}
	result, err := hook.Call(ctx, call.SessionID, jsonval.Encode(call))
	switch {
	case err != nil:
		return nil, fmt.Errorf("the %s failed: %w", name, err)
	case len(result) > maxHookBytes:
		return nil, fmt.Errorf("the %s returned more than the limit of %d MB; return only what the suite reads", name, maxHookBytes>>20)
	}
	return result, nil
}
