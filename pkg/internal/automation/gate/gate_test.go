package gate_test

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/automation/gate"
	"evalgate/pkg/internal/automation/gate/codepipeline"
	"evalgate/pkg/internal/automation/gate/gatetest"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/tests/testenv"
)

type (
	action = gatetest.Action
	result = gatetest.Result
)

var (
	release = action{Parameters: `{"dataset":"support","suite":"release"}`}
	support = catalog.Target{Project: "default", Name: "support"}
)

type rig struct {
	*gatetest.Stack
	gate *gate.Gate
}

func newRig(t *testing.T) rig {
	s := gatetest.NewStack(t)
	return rig{s, &gate.Gate{Runner: s.Runner, Binding: deployment.Binding{Project: "default", Caller: "arn:aws:iam::123456789012:role/gate"}}}
}

func (r rig) handle(payload []byte) error {
	var event codepipeline.Event
	return errors.Join(json.Unmarshal(payload, &event), codepipeline.New(r.AWSConfig, gatetest.Gate, r.gate).Handle(r.T.Context(), event))
}

func (r rig) invoke(payload []byte) {
	if err := r.handle(payload); err != nil {
		r.T.Error(err)
	}
}

// step sends one job.
func (r rig) step(a action, token string) result {
	r.T.Helper()
	id, event := a.Event(token)
	r.invoke(r.AWS.Open(r.T, event))
	return r.AWS.Result(r.T, id)
}

func (r rig) play(a action) result { return r.AWS.Play(r.T, a, "", r.invoke) }

func (r rig) mustPass(a action) map[string]string {
	r.T.Helper()
	got := r.play(a)
	if !got.Passed() {
		r.T.Fatalf("got %s", jsonval.Encode(got))
	}
	return got.OutputVariables
}

func (r rig) report(key, name string) string {
	r.T.Helper()
	content := r.AWS.Artifact(key, nil)
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err == nil {
		content, err = fs.ReadFile(archive, name)
	}
	if err != nil {
		r.T.Fatal(err)
	}
	return string(content)
}

func zipped(t *testing.T, files map[string]string) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for name, text := range files {
		w, err := archive.Create(name)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(w, text)
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestTheStageIsHeldUntilTheRunPasses(t *testing.T) {
	r := newRig(t)
	a, answer := action{Parameters: `{"dataset":"support","suite":"release","version":1,"execution":"e-1"}`, Output: "out"}, r.Agent.Hold(t)
	token := ""
	for range 3 {
		if token = r.step(a, token).ContinuationToken; token == "" {
			t.Fatal("the action ended before the agent had answered")
		}
	}
	answer()
	got, runs := r.AWS.Play(t, a, token, r.invoke), r.Runs()
	if v := got.OutputVariables; !got.Passed() || len(runs) != 1 || v["RunId"] != runs[0].ID || v["Verdict"] != "pass" || v["PassRate"] != "1" || v["Passed"] != "6" || v["DatasetVersion"] != "1" {
		t.Fatalf("got %+v after %d runs", got, len(runs))
	}
	if run := runs[0]; run.Author != r.gate.Caller || !strings.Contains(run.Trigger, "e-1") {
		t.Errorf("the run is by %q for %q", run.Author, run.Trigger)
	}
	for name, want := range map[string]string{"junit.xml": `name="s5"`, "report.html": "PASS", "run.json": runs[0].ID} {
		if !strings.Contains(r.report("out", name), want) {
			t.Errorf("%s lacks %s", name, want)
		}
	}
}

func TestWorseAndUnmeasuredAreDifferentFailures(t *testing.T) {
	r := newRig(t)
	r.Must("run", "approve", r.mustPass(release)["RunId"])
	r.Agent.Say("no")
	r.play(action{Parameters: release.Parameters, Output: "out"}).ExpectFailure(t, "JobFailed", "did not pass", "Failing: 6 (s0, s1", r.Runs()[0].ID)
	if !strings.Contains(r.report("out", "junit.xml"), "<failure") {
		t.Error("the failed run's report has no failure")
	}
	r.Save("release", "gate: {baseline: approved}")
	r.play(release).ExpectFailure(t, "JobFailed", "got worse", "Newly failing: 6")
	r.Agent.Say("")
	r.play(release).ExpectFailure(t, "SystemUnavailable", "Could not measure", "6 errors")
}

func TestACancelledRunDoesNotPass(t *testing.T) {
	r := newRig(t)
	answer := r.Agent.Hold(t)
	first := r.step(release, "")
	if _, err := r.Runner.Cancel(t.Context(), support, first.ExecutionDetails.ExternalExecutionID); err != nil {
		t.Fatal(err)
	}
	answer()
	r.AWS.Play(t, release, first.ContinuationToken, r.invoke).ExpectFailure(t, "SystemUnavailable", "cancelled")
}

func TestEveryEventDeliveredThriceMakesOneRun(t *testing.T) {
	r := newRig(t)
	got := r.AWS.Play(t, release, "", func(event []byte) {
		var copies sync.WaitGroup
		copies.Go(func() { r.invoke(event) })
		copies.Go(func() { r.invoke(event) })
		copies.Wait()
		r.invoke(event)
	})
	if runs := r.Runs(); !got.Passed() || len(runs) != 1 {
		t.Errorf("got %+v after %d runs", got, len(runs))
	}
}

func TestTheSampleEventsAttachToOneRun(t *testing.T) {
	r := newRig(t)
	r.Agent.Hold(t)
	r.invoke(r.AWS.Open(t, gatetest.Sample(t, "gate-job.json")))
	r.invoke(r.AWS.Open(t, gatetest.Sample(t, "gate-continuation.json")))
	for _, job := range []string{"5d1c0a52-7f0e-4c55-9f0b-2a6f1f3d8e01", "9a40e7c3-1b2d-4e6f-8c11-7d5b3a9f0c02"} {
		if runs := r.Runs(); len(runs) != 1 || !strings.Contains(r.AWS.Result(t, job).ContinuationToken, runs[0].ID) {
			t.Errorf("job %s got %+v after %d runs", job, r.AWS.Result(t, job), len(runs))
		}
	}
}

func TestBadParametersFailTheFirstJob(t *testing.T) {
	r := newRig(t)
	for parameters, want := range map[string]string{
		``:                                     "not valid JSON",
		`support release`:                      "not valid JSON",
		`["support"]`:                          "JSON object",
		`null`:                                 "give either",
		`{"suite":"release"}`:                  "give either",
		`{"suite":"a","suite":"b"}`:            "duplicate",
		`{"dataset":"support","suit":"x"}`:     `did you mean "suite"`,
		`{"dataset":"support","suite":"x"}`:    `no saved suite "x"`,
		`{"dataset":"../support","suite":"x"}`: "not valid",
		`{"file":"s.yaml"}`:                    "input artifact",
		`{"file":"s.yaml","approve":true}`:     "only a saved suite",
		`"project":"other"`:                    `unknown key "project"`,
		`"trials":1`:                           `unknown key "trials"`,
		`"agent":""`:                           "pipeline variable",
		`"agent":"#{Deploy.Url}"`:              "pipeline variable",
		`"agent":null`:                         "must be text",
		`"approve":"yes"`:                      "true or false",
		`"version":9`:                          "no version 9",
		`"version":"draft","approve":true`:     "draft cannot be approved",
	} {
		if strings.HasPrefix(parameters, `"`) {
			parameters = `{"dataset":"support","suite":"release",` + parameters + `}`
		}
		t.Run(parameters, func(t *testing.T) {
			r.step(action{Parameters: parameters}, "").ExpectFailure(t, "ConfigurationError", want)
		})
	}
	r.step(release, "not a token").ExpectFailure(t, "ConfigurationError", "continuation token")
	if runs := r.Runs(); len(runs) != 0 {
		t.Errorf("%d runs were started", len(runs))
	}
}

func TestAnyRefusalFitsCodePipelinesLimit(t *testing.T) {
	r := newRig(t)
	testenv.Check(t, 40, func(rt *rapid.T) {
		key := "?" + strings.Repeat(rapid.StringN(1, 9, -1).Draw(rt, "text"), rapid.IntRange(1, 3000).Draw(rt, "times"))
		r.step(action{Parameters: string(jsonval.Encode(map[string]string{key: "x"}))}, "").ExpectFailure(t, "ConfigurationError", "unknown key")
	})
}

func TestASuiteIsReadFromTheInputArtifact(t *testing.T) {
	r := newRig(t)
	r.AWS.Artifact("junk", []byte("not a zip"))
	r.AWS.Artifact("source", zipped(t, map[string]string{
		`evals\smoke.yaml`: "\ufeff" + r.Suite("trials: 2"), "typo.yaml": r.Suite("trails: 2"), "huge.yaml": strings.Repeat("#", eval.MaxSuiteBytes+1),
	}))
	if v := r.mustPass(action{Parameters: `{"file":"./evals/smoke.yaml"}`, Input: "source"}); v["Passed"] != "12" || r.Runs()[0].Suite != "smoke" {
		t.Errorf("got %v from suite %q", v, r.Runs()[0].Suite)
	}
	for _, c := range [][3]string{
		{"source", "evals/smoke.yml", `did you mean "evals/smoke.yaml"`}, {"source", "typo.yaml", "line 4"}, {"source", "huge.yaml", "100 KB"}, {"junk", "s.yaml", "not a zip"},
	} {
		r.step(action{Parameters: fmt.Sprintf(`{"file":%q}`, c[1]), Input: c[0]}, "").ExpectFailure(t, "ConfigurationError", c[2])
	}
}

func TestOnlyAPassingRunIsApprovedAndOnlyIfTheGateMay(t *testing.T) {
	r, approving := newRig(t), action{Parameters: `{"dataset":"support","suite":"release","approve":true}`}
	baseline := func() string {
		page, err := r.Runner.Baselines(t.Context(), support, store.Paging{})
		if err != nil || len(page.Items) != 1 {
			t.Fatalf("baselines %+v: %v", page, err)
		}
		return page.Items[0].Run
	}
	r.step(approving, "").ExpectFailure(t, "PermissionError", "mayApprove")
	r.gate.MayApprove = true
	var last []byte
	older := r.AWS.Play(t, approving, "", func(event []byte) { last = event; r.invoke(event) }).OutputVariables["RunId"]
	if baseline() != older {
		t.Errorf("the baseline is %s, want %s", baseline(), older)
	}
	newer := r.mustPass(approving)["RunId"]
	r.invoke(last) // a late duplicate
	r.Agent.Say("no")
	r.play(approving).ExpectFailure(t, "JobFailed")
	if baseline() != newer {
		t.Errorf("the baseline is %s, want %s", baseline(), newer)
	}
}

func TestAGateKeepsToItsProjectDatasetsTagRulesAndOwnRuns(t *testing.T) {
	r := newRig(t)
	other := clitest.JSON[eval.Run](r.CLI, 0, "eval", "support", "--saved", "release")
	r.step(release, fmt.Sprintf(`{"job":"j","run":%q}`, other.ID)).ExpectFailure(t, "PermissionError", "not started by this action")

	r.gate.Project = "shop"
	r.step(release, "").ExpectFailure(t, "ConfigurationError", `project "shop" has no dataset`)
	r.gate.Project, r.gate.Datasets = "default", []string{"billing"}
	r.step(release, "").ExpectFailure(t, "PermissionError", "runs only billing")
	r.gate.Datasets = nil
	r.Classify()
	r.step(release, "").ExpectFailure(t, "PermissionError", "classification=pii")
	r.gate.Caller = gatetest.Privacy
	r.mustPass(release)
}

func TestAGateAnswersOnlyItsOwnJobsAsCodePipelineDescribesThem(t *testing.T) {
	r := newRig(t)
	alter := func(a action, from, to string) (id string, err error) {
		id, event := a.Event("")
		return id, r.handle(bytes.Replace(r.AWS.Open(t, event), []byte(from), []byte(to), 1))
	}
	if _, err := alter(action{Function: "another", Parameters: release.Parameters}, "another", gatetest.Gate); !strings.Contains(fmt.Sprint(err), "does not invoke this gate") {
		t.Errorf("another action's job: %v", err)
	}
	id, _ := alter(release, `"continuationToken":""`, `"continuationToken":"x"`)
	r.AWS.Play(t, release, r.AWS.Result(t, id).ContinuationToken, func(event []byte) { r.AWS.Withhold("continuationToken"); r.invoke(event) }).
		ExpectFailure(t, "ConfigurationError", "neither its continuation token nor its execution")
	r.AWS.Withhold()
	id, err := alter(action{Parameters: `{"dataset":"support","suite":"strict"}`}, "strict", "release")
	r.AWS.Result(t, id).ExpectFailure(t, "ConfigurationError", `no saved suite "strict"`)
	_, unknown := release.Event("")
	if err = errors.Join(err, r.handle(unknown)); err != nil || len(r.Runs()) != 0 {
		t.Errorf("%d runs: %v", len(r.Runs()), err)
	}
	r.mustPass(action{Function: "arn:aws:lambda:us-east-1:123456789012:function:" + gatetest.Gate + ":live", Parameters: release.Parameters})
}

func TestATokenThatOnlyTheEventHasCountsWithinItsOwnExecution(t *testing.T) {
	r := newRig(t)
	r.AWS.Withhold("continuationToken", "artifactCredentials")
	a, answer := action{Parameters: release.Parameters, Execution: "e-1", Output: "out"}, r.Agent.Hold(t)
	token := r.step(a, "").ContinuationToken
	answer()
	got, runs := r.AWS.Play(t, a, token, r.invoke), r.Runs()
	if !got.Passed() || len(runs) != 1 || !strings.Contains(r.report("out", "run.json"), "pipeline execution e-1, action shop/Staging/Evaluate, job ") {
		t.Fatalf("got %+v after %d runs", got, len(runs))
	}
	a.Execution = "e-2"
	r.step(a, token).ExpectFailure(t, "PermissionError", "not started by this action")
}

func TestAReportThatCannotBeWrittenFailsAPassAndLeaksNoCredential(t *testing.T) {
	var log gatetest.Log
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewJSONHandler(&log, nil)))
	r, a := newRig(t), action{Parameters: release.Parameters, Output: "out"}
	r.AWS.Deny("s3", true)
	passing := r.play(a)
	passing.ExpectFailure(t, "PermissionError", "could not write the artifact")
	r.Agent.Say("no")
	r.play(a).ExpectFailure(t, "JobFailed", "reports could not be written")
	for _, secret := range []string{gatetest.AccessKey, gatetest.SecretKey, gatetest.SessionToken} {
		if said := log.String() + passing.FailureDetails.Message; strings.Contains(said, secret) || !strings.Contains(said, "answered") {
			t.Errorf("%s is in: %s", secret, said)
		}
	}
}

// outage is a store that fails so many reads.
type outage struct {
	store.Records
	reads atomic.Int32
}

func (o *outage) Get(ctx context.Context, key store.Key) (store.Record, error) {
	if o.reads.Add(-1) >= 0 {
		return store.Record{}, errors.New("the table is out of reach")
	}
	return o.Records.Get(ctx, key)
}

func TestAShortOutageIsWaitedOutAndALongOneFails(t *testing.T) {
	r := newRig(t)
	records := &outage{Records: r.Catalog.Store.Records}
	r.Catalog.Store.Records = records
	records.reads.Store(3)
	r.mustPass(release)
	records.reads.Store(100)
	r.play(release).ExpectFailure(t, "SystemUnavailable", "6 times in a row")
}
