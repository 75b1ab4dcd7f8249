package attempt_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/trace/cloudwatch/cloudwatchtest"
	"evalgate/pkg/internal/trace/tracetest"
)

const (
	onRuntime = "agent: {runtime: '" + runtimeARN + "'"
	callsRate = `{"scenario_id":"rate","turns":[{"input":"one"}],"expected_trajectory":["get_rate"]}`
)

// tracedDesk has a runtime whose agent calls get_rate, fails at the input "two", and writes spans for sampled turns only.
func tracedDesk(t *testing.T, scenario string, runtime attempttest.Runtime) *desk {
	d, logs := newDesk(t, scenario), &cloudwatchtest.Logs{}
	d.Fallback, runtime.Container = logs, d.agent
	d.AddRuntime(runtimeARN, runtime)
	logs.Put("aws/spans", time.Now())
	logs.Put("/aws/bedrock-agentcore/runtimes/shop-abc123-DEFAULT", time.Now())
	d.agent.answer = func(w http.ResponseWriter, r request) {
		if r.prompt == "two" {
			w.WriteHeader(http.StatusInternalServerError)
		} else if attempttest.Sampled(r.header) {
			sentUnder := strings.Split(r.header.Get("Traceparent"), "-")[1]
			turn := tracetest.Turn{Session: r.session(), Trace: sentUnder, Start: time.Now(), Input: r.prompt, Output: "4.35",
				Steps: [][]tracetest.Call{{{Name: "get_rate", Arguments: `{}`, Result: "4.35"}}}}
			logs.Put("aws/spans", time.Now(), turn.Unified(tracetest.Strands)...)
		}
		say(w, "4.35")
	}
	return d
}

func TestATurnFromInsideLambdaIsStillSampled(t *testing.T) {
	t.Setenv("AWS_LAMBDA_FUNCTION_NAME", "worker")
	t.Setenv("_X_AMZN_TRACE_ID", "Root=1-5759e988-bd862e3fe1be46a994272793;Parent=53995c3f42cd8ad8;Sampled=0;Lineage=1:a87bd80c:0")
	d := tracedDesk(t, callsRate, attempttest.Runtime{})
	d.eval(0, onRuntime+", traces: {wait: 5s}}")

	var toFunction atomic.Value
	d.AddFunction(functionARN, func(json.RawMessage) (string, error) { return `"4.35"`, nil })
	d.Watch = func(r *http.Request) { toFunction.Store(r.Header) }
	d.eval(0, "agent: {lambda: '"+functionARN+"'}", saysNoX)
	contains(t, toFunction.Load().(http.Header).Get("X-Amzn-Trace-Id"), "Sampled=1;Lineage=1:a87bd80c:0")

	d.eval(0, urlAgent, saysNoX, "trials: 2")
	ids := map[string]bool{}
	for _, r := range d.agent.requests() {
		id := strings.Split(r.header.Get("Traceparent"), "-")[1]
		contains(t, r.header.Get("X-Amzn-Trace-Id"), "Root=1-"+id[:8]+"-"+id[8:], "Sampled=1")
		ids[id] = true
	}
	equal(t, "trace ids", len(ids), 3)
}

func TestAForbiddenToolInATraceFailsAConversationThatBrokeOff(t *testing.T) {
	d := tracedDesk(t, twoTurns, attempttest.Runtime{})
	r := d.eval(1, onRuntime+", traces: {wait: 5s}}", "evaluators: [{type: forbidden_tools, tools: [get_rate]}]")
	contains(t, r.attempts[0].Reason, "get_rate", "turn 2")
	equal(t, "stopped", d.Sessions()[0].Stopped, true)
}

func TestAConflictIsOfferedAgain(t *testing.T) {
	t.Setenv("TOKEN", "jwt")
	for settings, token := range map[string]string{"": "", ", secret: 'env:TOKEN'": "jwt"} {
		d := newDesk(t, twoTurns)
		var calls atomic.Int32
		d.AddRuntime(runtimeARN, attempttest.Runtime{Container: d.agent, Token: token, Conflict: func() bool { return calls.Add(1)%2 == 1 }})
		d.eval(0, onRuntime+settings+"}", saysBack)
		equal(t, "turns delivered", len(d.agent.requests()), 2)
	}
}

func TestSessionsThatAwaitTracesAreBounded(t *testing.T) {
	d := tracedDesk(t, callsRate, attempttest.Runtime{})
	d.eval(0, onRuntime+", max_sessions: 3, traces: {wait: 5s}}", "trials: 7", "concurrency: 2")
	equal(t, "the most sessions at once", d.PeakSessions(), 3)
}

func TestASpentSessionQuotaIsWaitedOut(t *testing.T) {
	d := tracedDesk(t, callsRate, attempttest.Runtime{SessionQuota: 2})
	r := d.eval(0, onRuntime+", traces: {wait: 5s}}", "trials: 4", "concurrency: 2", "deadline: 2m")
	equal(t, "passed", r.Passed, 4)
}

func TestATokenThatExpiresIsReadAgain(t *testing.T) {
	d := newDesk(t, twoTurns)
	rotate := func(token string) {
		d.AddSecret(secretARN, token)
		d.AddRuntime(runtimeARN, attempttest.Runtime{Container: d.agent, Token: token})
	}
	rotate("jwt-one")
	d.agent.answer = func(w http.ResponseWriter, r request) {
		rotate("jwt-after-" + r.prompt)
		say(w, "you said so")
	}
	r := d.eval(0, onRuntime+", secret: '"+secretARN+"'}", saysBack)
	equal(t, "outcome", r.attempts[0].Outcome, eval.Pass)
	equal(t, "turns delivered", len(d.agent.requests()), 2)
}

func TestTheUserHeaderNeedsAPermissionOfItsOwn(t *testing.T) {
	const forUser = onRuntime + ", headers: {" + attempttest.UserHeader + ": '{{user_id}}'}}"
	d := newDesk(t, hello)
	d.AddRuntime(runtimeARN, attempttest.Runtime{Container: d.agent})
	contains(t, d.eval(3, forUser, saysBack).said, "forUser")
	d.AddRuntime(runtimeARN, attempttest.Runtime{Container: d.agent, ForUser: true})
	d.eval(0, forUser, saysBack)
}
