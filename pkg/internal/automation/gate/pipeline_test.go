package gate_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/automation/gate"
	"evalgate/pkg/internal/automation/gate/codepipeline"
	"evalgate/pkg/internal/automation/gate/gatetest"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/tests/clitest"
)

func inExecution(id string) action { return action{Parameters: release.Parameters, Execution: id} }

func TestTheGateWorksWhenGetJobDetailsDoesNot(t *testing.T) {
	for name, hobble := range map[string]func(*gatetest.AWS){
		"refused":           func(s *gatetest.AWS) { s.Deny("GetJobDetails", true) },
		"no configuration":  func(s *gatetest.AWS) { s.Withhold("actionConfiguration") },
		"no token or place": func(s *gatetest.AWS) { s.Withhold("continuationToken", "pipelineContext") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			hobble(r.AWS)
			r.AWS.Artifact("source", zipped(t, map[string]string{"s.yaml": r.Suite()}))
			a, answer := action{Parameters: `{"file":"s.yaml"}`, Execution: "e-1", Input: "source", Output: "out"}, r.Agent.Hold(t)
			token := r.step(a, r.step(a, "").ContinuationToken).ContinuationToken
			answer()
			got := r.AWS.Play(t, a, token, func(event []byte) { r.invoke(event); r.invoke(event) })
			if !got.Passed() || !strings.Contains(r.report("out", "run.json"), "pipeline execution e-1, action shop/Staging/Evaluate, job ") {
				t.Fatalf("got %s", jsonval.Encode(got))
			}
			if runs := r.Runs(); name != "no token or place" && len(runs) != 1 {
				t.Errorf("%d runs were started", len(runs))
			}
			r.Agent.Say("no")
			r.play(inExecution("e-2")).ExpectFailure(t, "JobFailed", "did not pass")
		})
	}
}

func TestAnUnconfirmedJobFailsWithBothReasons(t *testing.T) {
	r := newRig(t)
	r.AWS.Deny("GetJobDetails", true)
	r.AWS.Deny("ListPipelines", true)
	r.play(inExecution("e-1")).ExpectFailure(t, "ConfigurationError", "GetJobDetails answered AccessDenied", "ListPipelines answered AccessDenied")
	named := action{Parameters: `{"dataset":"support","suite":"release","pipeline":"shop"}`}
	r.play(named).ExpectFailure(t, "ConfigurationError", "no action in progress", "account and Region")
	if runs := r.Runs(); len(runs) != 0 {
		t.Errorf("%d runs were started", len(runs))
	}
	named.Execution = "e-2"
	r.mustPass(named)
}

func TestAListingThatFailsOnceCostsNoSecondRun(t *testing.T) {
	r, a := newRig(t), inExecution("e-1")
	r.AWS.Deny("GetJobDetails", true)
	answer := r.Agent.Hold(t)
	token := r.step(a, r.step(a, "").ContinuationToken).ContinuationToken
	r.AWS.Deny("ListActionExecutions", true)
	token = r.step(a, token).ContinuationToken
	r.AWS.Deny("ListActionExecutions", false)
	answer()
	if got := r.AWS.Play(t, a, token, r.invoke); !got.Passed() || len(r.Runs()) != 1 {
		t.Errorf("got %s after %d runs", jsonval.Encode(got), len(r.Runs()))
	}
}

// In each case the job is that of an action whose own suite fails, and its event has been rewritten.
func TestWithoutGetJobDetailsAForgedEventWinsNoPass(t *testing.T) {
	r := newRig(t)
	r.Save("strict", "gate: {baseline: approved}")
	r.AWS.Deny("GetJobDetails", true)
	var spent []string
	passed := r.AWS.Play(t, inExecution("easy"), "", func(event []byte) {
		var e codepipeline.Event
		r.invoke(event)
		if err := json.Unmarshal(event, &e); err == nil {
			spent = append(spent, e.Job.Data.ContinuationToken)
		}
	})
	if !passed.Passed() {
		t.Fatalf("got %s", jsonval.Encode(passed))
	}
	// A function of one's own is handed the secret that the gate answered its job with.
	own := action{Function: "own", Parameters: release.Parameters, Execution: "own"}
	passingRun := fmt.Sprintf(`{"job":"j","run":%q}`, passed.OutputVariables["RunId"])
	for name, token := range map[string]string{
		"no token":                  "",
		"a passing run":             passingRun,
		"an invented secret":        string(jsonval.Encode(map[string]string{"secret": "guess", "token": passingRun})),
		"a finished action's token": spent[len(spent)-1],
		"another function's token":  r.step(own, "").ContinuationToken,
	} {
		victim := action{Parameters: `{"dataset":"support","suite":"strict"}`, Execution: name}
		id, event := victim.Event("")
		forged := bytes.Replace(r.AWS.Open(t, event), []byte("strict"), []byte("release"), 1)
		forged = bytes.Replace(forged, []byte(`"continuationToken":""`), append([]byte(`"continuationToken":`), jsonval.Encode(token)...), 1)
		if err := r.handle(forged); err != nil {
			if name != "another function's token" {
				t.Errorf("%s: %v", name, err)
			}
			continue // the job was left alone
		}
		got := r.AWS.Result(t, id)
		if got.ContinuationToken != "" {
			got = r.AWS.Play(t, victim, got.ContinuationToken, r.invoke)
		}
		if got.Passed() {
			t.Errorf("%s won a pass", name)
		}
	}
}

func (r rig) tend() {
	r.T.Helper()
	if err := (gate.Watch{Runner: r.Runner, Pipelines: codepipeline.NewExecutions(r.AWSConfig)}).Tend(r.T.Context()); err != nil {
		r.T.Fatal(err)
	}
}

func (r rig) expectCancelled(run, reason string) {
	r.T.Helper()
	ended := clitest.JSON[eval.Run](r.CLI, 3, "run", "wait", run)
	if ended.Status != eval.Cancelled || !strings.Contains(strings.Join(ended.Reasons, "\n"), reason) {
		r.T.Errorf("the run is %s: %q", ended.Status, ended.Reasons)
	}
}

func TestStoppingAnExecutionCancelsItsRunAndNoOther(t *testing.T) {
	r := newRig(t)
	answer := r.Agent.Hold(t)
	waited, abandoned, spared := r.step(inExecution("waited"), ""), r.step(inExecution("abandoned"), ""), r.step(inExecution("spared"), "")
	r.AWS.Stop("waited", false)
	r.AWS.Play(t, inExecution("waited"), waited.ContinuationToken, r.invoke).
		ExpectFailure(t, "SystemUnavailable", "execution waited of pipeline shop was stopped")

	r.AWS.Stop("abandoned", true)
	r.tend()
	r.expectCancelled(abandoned.ExecutionDetails.ExternalExecutionID, "execution abandoned of pipeline shop was stopped")

	r.AWS.Deny("GetPipelineExecution", true)
	r.tend()
	answer()
	if got := r.AWS.Play(t, inExecution("spared"), spared.ContinuationToken, r.invoke); !got.Passed() {
		t.Errorf("got %s", jsonval.Encode(got))
	}
}

func TestARunThatItsPipelineNoLongerAsksAboutIsCancelled(t *testing.T) {
	r := newRig(t)
	answer := r.Agent.Hold(t)
	forgotten, asked := r.step(release, ""), r.step(release, "")
	r.Skip(20 * time.Minute)
	asked = r.step(release, asked.ContinuationToken)
	r.Skip(6 * time.Minute)
	r.tend()
	r.expectCancelled(forgotten.ExecutionDetails.ExternalExecutionID, "had not asked about it for 25 minutes")
	answer()
	if got := r.AWS.Play(t, release, asked.ContinuationToken, r.invoke); !got.Passed() {
		t.Errorf("got %s", jsonval.Encode(got))
	}
}
