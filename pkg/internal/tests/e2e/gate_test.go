//go:build e2e

package e2e_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/automation/gate/gatetest"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/attempt/attempttest"
)

// addAutomationSettings adds gates, schedules and notifications to the stack's context, before it is deployed.
func addAutomationSettings(settings map[string]any) {
	type object = map[string]any
	settings["gates"] = object{
		"checks":  object{"project": "default"},
		"release": object{"project": "default", "mayApprove": true, "clearances": []string{"classification=pii"}},
	}
	settings["schedules"] = []object{{"project": "default", "dataset": "nightly", "name": "nightly", "suite": "nightly", "cron": "0 2 * * ? *"}}
	settings["eventRules"] = []object{{
		"project": "default", "dataset": "ruled", "name": "deployed", "suite": "ruled", "pattern": object{"source": []string{"shop.deployments"}},
	}}
	settings["notifyTopic"] = "arn:aws:sns:us-east-1:" + account + ":results"
}

// playAutomation stands in for the services around gates and schedules.
func playAutomation(t *testing.T) *gatetest.AWS {
	services := gatetest.NewAWS()
	stack.play(t, services, "codepipeline", "events", "scheduler", "sns")
	return services
}

// invoker returns what sends events to a function, which must not fail.
func invoker(t *testing.T, name string) func([]byte) {
	return func(event []byte) {
		if answer := stack.invoke(stack.function(name), event); answer.failed {
			t.Errorf("%s failed: %s", name, answer.body)
		}
	}
}

// playGate plays an action that invokes one of the stack's gates.
func playGate(t *testing.T, services *gatetest.AWS, name string, action gatetest.Action) gatetest.Result {
	action.Function = stack.function(name).Name
	return services.Play(t, action, "", invoker(t, name))
}

func twice(invoke func([]byte)) func([]byte) {
	return func(event []byte) {
		var copies sync.WaitGroup
		copies.Go(func() { invoke(event) })
		invoke(event)
		copies.Wait()
	}
}

// onlyRun returns a dataset's one run.
func (u user) onlyRun(dataset string) eval.Run {
	u.t.Helper()
	runs := ask[[]eval.Run](u, 0, "run", "list", "--dataset", dataset)
	if len(runs) != 1 {
		u.t.Fatalf("%s has %d runs, want 1", dataset, len(runs))
	}
	return runs[0]
}

func savedSuite(name, more string) gatetest.Action {
	return gatetest.Action{Parameters: fmt.Sprintf(`{"dataset":%q,"suite":%[1]q%s}`, name, more)}
}

func TestTheGatePassesApprovesAndThenStopsARegression(t *testing.T) {
	u, services, gate := newUser(t), playAutomation(t), invoker(t, "Gaterelease")
	objects, bucket := artifacts(t), new(gatetest.Bucket)
	stack.play(t, &agent{}, "/web")
	u.publish("gated", 6, 1)
	u.must("suite", "put", u.suite("gated", "web"))
	action := savedSuite("gated", `,"approve":true`)
	action.Function, action.Output = stack.function("Gaterelease").Name, "reports"
	playGate(t, services, "Gatechecks", action).ExpectFailure(t, "PermissionError", "mayApprove")

	if passed := services.Play(t, action, "", twice(gate)); !passed.Passed() || passed.OutputVariables["RunId"] != u.onlyRun("gated").ID {
		t.Fatalf("got %s", jsonval.Encode(passed))
	}
	object, err := objects.GetObject(t.Context(), &s3.GetObjectInput{Bucket: bucket, Key: &action.Output})
	if err != nil {
		t.Fatal(err)
	}
	defer object.Body.Close()
	content, _ := io.ReadAll(object.Body)
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		t.Fatal(err)
	}
	if junit, err := fs.ReadFile(archive, "junit.xml"); !bytes.Contains(junit, []byte(`name="s5"`)) {
		t.Errorf("junit.xml is %q: %v", junit, err)
	}

	u.must("suite", "put", u.suite("gated", "web", "gate: {baseline: approved}"))
	stack.play(t, &agent{answer: func(*http.Request, string) string { return "no" }}, "/web")
	worse := services.Play(t, action, "", gate)
	worse.ExpectFailure(t, "JobFailed", "got worse", "Newly failing: 6 (s0")
	eventually(t, "the run to be announced", func() bool { return len(services.Messages(worse.FailureDetails.ExternalExecutionID)) == 1 })
	if finished, published := services.Events(eval.RunFinishedType, `"gated"`), services.Events(eval.VersionPublishedType, `"gated"`); len(finished) != 2 || len(published) != 1 {
		t.Errorf("the events are %+v and %+v", finished, published)
	}

	log, err := os.ReadFile(stack.log.Name())
	if err != nil || !bytes.Contains(log, []byte(`"Dataset":"gated"`)) {
		t.Errorf("the log has no metrics: %v", err)
	}
	for _, secret := range []string{gatetest.AccessKey, gatetest.SecretKey, gatetest.SessionToken} {
		if bytes.Contains(log, []byte(secret)) {
			t.Errorf("%s was logged", secret)
		}
	}
}

func TestAJudgeOutageIsNotCalledARegression(t *testing.T) {
	u, services := newUser(t), playAutomation(t)
	stack.play(t, &agent{}, "/web")
	stack.playAgentServices(t).AddModel(judgeModel, attempttest.Script(attempttest.Answer{Status: http.StatusFailedDependency}))
	u.must("dataset", "create", "outage", "--from", u.file("outage.jsonl", `{"scenario_id":"a","turns":[{"input":"hi"}],"assertions":["It greets"]}`))
	u.must("dataset", "publish", "outage")
	u.must("suite", "put", u.file("outage.yaml", "dataset: outage\nagent: {target: web}\njudge: {model: %s}", judgeModel))
	got := playGate(t, services, "Gatechecks", savedSuite("outage", ""))
	got.ExpectFailure(t, "SystemUnavailable", "Could not measure", "1 error", u.onlyRun("outage").ID)
}

func TestAnOverLongMessageIsCutToFit(t *testing.T) {
	action := savedSuite("absent", fmt.Sprintf(`,"%s":1`, strings.Repeat("\u200b", 900))) // each is spelt out in the message
	playGate(t, playAutomation(t), "Gatechecks", action).ExpectFailure(t, "ConfigurationError", "unknown key", "...")
}

func TestOnlyAClearedGateReachesATaggedDataset(t *testing.T) {
	u, services := newUser(t).as(identity{name: session(privacyRole)}), playAutomation(t)
	stack.play(t, &agent{}, "/web")
	u.publish("cleared", 1, 1)
	u.must("suite", "put", u.suite("cleared", "web"))
	u.must("dataset", "tag", "cleared", "classification=pii")
	playGate(t, services, "Gatechecks", savedSuite("cleared", "")).ExpectFailure(t, "PermissionError", "classification=pii")
	if got := playGate(t, services, "Gaterelease", savedSuite("cleared", "")); !got.Passed() {
		t.Errorf("got %s", jsonval.Encode(got))
	}
}

func TestTheGatePassesWithoutGetJobDetails(t *testing.T) {
	u, services := newUser(t), playAutomation(t)
	services.Deny("GetJobDetails", true)
	stack.play(t, &agent{}, "/web")
	u.publish("undescribed", 1, 1)
	u.must("suite", "put", u.suite("undescribed", "web"))
	action := savedSuite("undescribed", "")
	action.Execution = "e-1"
	if got := playGate(t, services, "Gatechecks", action); !got.Passed() || got.OutputVariables["RunId"] != u.onlyRun("undescribed").ID {
		t.Errorf("got %s", jsonval.Encode(got))
	}
}

func TestAbandoningAnExecutionCancelsItsRun(t *testing.T) {
	u, services := newUser(t), playAutomation(t)
	stack.play(t, &agent{answer: after(time.Minute)}, "/web")
	u.publish("abandoned", 1, 1)
	u.must("suite", "put", u.suite("abandoned", "web"))
	action := savedSuite("abandoned", "")
	action.Function, action.Execution = stack.function("Gatechecks").Name, "e-1"
	_, event := action.Event("")
	invoker(t, "Gatechecks")(services.Open(t, event))
	services.Stop("e-1", true)
	rule := propertiesOf[struct{ Targets []struct{ Input string } }](t, "AWS::Events::Rule", "PipelineStopped")
	invoker(t, "Jobs")([]byte(rule.Targets[0].Input))
	u.exits(3, "execution e-1 of pipeline shop was stopped", "run", "wait", u.onlyRun("abandoned").ID)
}
