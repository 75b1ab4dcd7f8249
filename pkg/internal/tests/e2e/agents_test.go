//go:build e2e

package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/trace/cloudwatch/cloudwatchtest"
	"evalgate/pkg/internal/trace/tracetest"
)

func (u user) publishItems(name string, items ...string) {
	u.t.Helper()
	u.must("dataset", "create", name, "--from", u.file(name+".jsonl", "%s", strings.Join(items, "\n")))
	u.must("dataset", "publish", name)
}

func TestAJudgeScoresAnAgentInAnotherAccount(t *testing.T) {
	u, services := newUser(t), stack.playAgentServices(t)
	services.AddRole(partnerRole)
	services.AddFunction(partnerARN, func(json.RawMessage) (string, error) { return `"a refund is on its way"`, nil })
	services.AddModel(judgeModel, attempttest.Judge(func(claim, recording string) bool { return strings.Contains(recording, claim) }))
	u.publishItems("judged",
		`{"scenario_id":"kept","turns":[{"input":"Hello"}],"assertions":["refund"]}`,
		`{"scenario_id":"broken","turns":[{"input":"Hello"}],"assertions":["apology"]}`)
	const suite = "dataset: judged\nagent: {target: partner}\njudge: {model: %s}"
	u.exits(2, "models", "eval", u.file("unlisted.yaml", suite, "vendor.unlisted"))
	if run := ask[eval.Run](u, 1, "eval", u.file("s.yaml", suite, judgeModel)); run.Tally != (eval.Tally{Passed: 1, Failed: 1}) {
		t.Errorf("got %+v: %q", run.Tally, run.Reasons)
	}
}

func TestASimulatedConversationOutlastsAnInvocation(t *testing.T) {
	u, services, invocations := newUser(t), stack.playAgentServices(t), hurry(t, "simulated")
	a := &agent{answer: func(r *http.Request, prompt string) string {
		if r.Header.Get("Authorization") != "Bearer sesame" {
			return "who are you?"
		}
		return after(time.Second)(r, prompt)
	}}
	stack.play(t, a, "/guarded")
	services.AddSecret(secretARN, "sesame")
	var later []string
	for turn := 1; turn < 7; turn++ {
		later = append(later, fmt.Sprint("actor turn ", turn))
	}
	services.AddModel(actorModel, attempttest.Actor(later...))
	u.publishItems("simulated", `{"scenario_id":"chat","input":"opening turn 0","actor_profile":{"context":"A customer","goal":"A refund"}}`)
	run := ask[eval.Run](u, 0, "eval", u.suite("simulated", "guarded", "actor: {model: "+actorModel+"}"))
	expectPassed(t, run, 1, 0)
	u.exits(0, "actor turn 6", "run", "transcript", run.ID, "0")
	if a.expectSessions(t, 1); invocations.Load() < 2 {
		t.Error("the run needed no checkpoint")
	}
}

func TestToolCallsComeFromARuntimesTraces(t *testing.T) {
	u, services, logs := newUser(t), stack.playAgentServices(t), &cloudwatchtest.Logs{}
	stack.play(t, logs, "logs")
	logs.Put(spanGroup, time.Now())
	services.AddRuntime(runtimeARN, attempttest.Runtime{Container: &agent{answer: func(r *http.Request, prompt string) string {
		turn := tracetest.Turn{
			Session: r.Header.Get(attempttest.SessionHeader), Start: time.Now(), Input: prompt, Output: "ok",
			Steps: [][]tracetest.Call{{{Name: "lookup", Arguments: "{}", Result: "found"}}},
		}
		time.AfterFunc(2*time.Second, func() { logs.Put(spanGroup, turn.Start, turn.Unified(tracetest.Strands)...) })
		return "ok"
	}}})
	u.publishItems("traced",
		`{"scenario_id":"looks","turns":[{"input":"Find it"}],"expected_trajectory":["lookup"]}`,
		`{"scenario_id":"pays","turns":[{"input":"Pay it"}],"expected_trajectory":["pay"]}`)
	suite := u.file("s.yaml", "dataset: traced\nagent: {target: runtime, traces: {wait: 1m}}")
	if run := ask[eval.Run](u, 1, "eval", suite); run.Tally != (eval.Tally{Passed: 1, Failed: 1}) {
		t.Errorf("got %+v: %q", run.Tally, run.Reasons)
	}
}
