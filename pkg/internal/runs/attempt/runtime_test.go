package attempt_test

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/trace/cloudwatch/cloudwatchtest"
	"evalgate/pkg/internal/trace/tracetest"
)

func TestRuntimeIsCalledAndItsSessionsAreStopped(t *testing.T) {
	for name, c := range map[string]struct {
		settings string
		runtime  attempttest.Runtime
	}{
		"IAM":             {},
		"another account": {"role: '" + roleARN + "'", attempttest.Runtime{Role: roleARN}},
		"bearer token":    {"secret: '" + secretARN + "'", attempttest.Runtime{Token: "jwt"}},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, `{"scenario_id":"a","turns":[{"input":"one"},{"input":"two"}]}`)
			var calls atomic.Int32
			c.runtime.Container, c.runtime.Endpoints = d.agent, []string{"staging"}
			c.runtime.Throttle = func() bool { return calls.Add(1)%3 == 1 }
			d.AddRuntime(runtimeARN, c.runtime)
			d.AddRole(roleARN)
			d.AddSecret(secretARN, "jwt")
			d.eval(0, "agent: {runtime: '"+runtimeARN+"', endpoint: staging, headers: {X-Amzn-Bedrock-AgentCore-Runtime-Custom-Case: '{{scenario_id}}'}, "+c.settings+"}", saysBack, "trials: 3")

			equal(t, "sessions", len(d.Sessions()), 3)
			for _, s := range d.Sessions() {
				if s.Turns != 2 || !s.Stopped || s.Endpoint != "staging" {
					t.Errorf("session %+v", s)
				}
			}
			equal(t, "custom header", d.agent.requests()[0].header.Get("X-Amzn-Bedrock-AgentCore-Runtime-Custom-Case"), "a")
		})
	}
}

func TestUnreachableRuntimeStopsTheRunAndNamesTheCause(t *testing.T) {
	d := newDesk(t, hello)
	d.AddRuntime(runtimeARN, attempttest.Runtime{Container: d.agent, Role: roleARN})
	t.Setenv("TOKEN", "stale")
	for settings, want := range map[string]string{
		"":                            "bedrock-agentcore:InvokeAgentRuntime",
		"role: '" + roleARN + "'":     "sts:AssumeRole",
		"secret: '" + secretARN + "'": "secretsmanager:GetSecretValue",
		"secret: 'env:TOKEN'":         "refused the token",
		"endpoint: prod":              "was not found",
	} {
		r := d.eval(3, "agent: {runtime: '"+runtimeARN+"', "+settings+"}", saysBack, "trials: 50")
		equal(t, want, r.Status, eval.Stopped)
		contains(t, r.said, want)
	}
	equal(t, "turns delivered", len(d.agent.requests()), 0)
}

func TestSessionStaysUpUntilItsTraceHasArrived(t *testing.T) {
	d := newDesk(t, `{"scenario_id":"traced","turns":[{"input":"rate?"}],"expected_trajectory":["get_rate"]}`,
		`{"scenario_id":"silent","turns":[{"input":"silent"}],"expected_trajectory":[]}`)
	logs := &cloudwatchtest.Logs{}
	var stoppedEarly atomic.Bool
	var queries atomic.Int32
	d.Fallback = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if queries.Add(1) == 1 && d.Sessions()[0].Stopped {
			stoppedEarly.Store(true)
		}
		logs.ServeHTTP(w, r)
	})
	d.AddRuntime(runtimeARN, attempttest.Runtime{Container: d.agent, Endpoints: []string{"staging"}})
	d.agent.answer = func(w http.ResponseWriter, r request) {
		logs.Put("aws/spans", time.Now())
		if r.prompt != "silent" {
			turn := tracetest.Turn{Session: r.session(), Start: time.Now(), Input: r.prompt, Output: "4.35",
				Steps: [][]tracetest.Call{{{Name: "fx___get_rate", Arguments: `{}`, Result: "4.35"}}}}
			logs.Put("/aws/bedrock-agentcore/runtimes/shop-abc123-staging", time.Now(), turn.Unified(tracetest.Strands)...)
		}
		say(w, "4.35")
	}
	r := d.eval(3, "agent: {runtime: '"+runtimeARN+"', endpoint: staging, traces: {wait: 2s}}")
	equal(t, "traced", r.attempts[0].Outcome, eval.Pass)
	contains(t, r.attempts[1].Reason, "trajectory unavailable")
	if sessions := d.Sessions(); stoppedEarly.Load() || !sessions[0].Stopped || !sessions[1].Stopped {
		t.Errorf("stopped before the first query: %v; sessions: %+v", stoppedEarly.Load(), sessions)
	}
}
