//go:build e2e

package e2e_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/automation/gate/gatetest"
)

// propertiesOf returns those of the template's one resource of a type whose logical id holds name.
func propertiesOf[T any](t *testing.T, kind, name string) (properties T) {
	t.Helper()
	var template struct {
		Resources map[string]struct {
			Type       string
			Properties json.RawMessage
		}
	}
	text, err := os.ReadFile(filepath.Join(stack.dir, "cdk.out", "Evalgate.template.json"))
	if err == nil {
		err = json.Unmarshal(text, &template)
	}
	for id, r := range template.Resources {
		if r.Type == kind && strings.Contains(id, name) && json.Unmarshal(r.Properties, &properties) == nil {
			return properties
		}
	}
	t.Fatalf("%s has no %s: %v", name, kind, err)
	return properties
}

// expectOneRun delivers a payload twice at once, and again after its run has passed.
func expectOneRun(u user, dataset string, payload []byte) eval.Run {
	u.t.Helper()
	trigger := invoker(u.t, "Trigger")
	twice(trigger)(payload)
	u.must("run", "wait", u.onlyRun(dataset).ID)
	trigger(payload)
	return u.onlyRun(dataset)
}

func TestTheTemplatesScheduleAndRuleEachStartOneRun(t *testing.T) {
	u := newUser(t)
	playAutomation(t)
	stack.play(t, &agent{}, "/web")
	schedule := propertiesOf[struct{ Target struct{ Input string } }](t, "AWS::Scheduler::Schedule", "Trigger")
	rule := propertiesOf[struct {
		Targets []struct {
			InputTransformer struct{ InputTemplate string }
		}
	}](t, "AWS::Events::Rule", "Trigger")
	for name, payload := range map[string][]byte{
		"nightly": gatetest.Payload(schedule.Target.Input, time.Now()),
		"ruled":   []byte(strings.ReplaceAll(rule.Targets[0].InputTransformer.InputTemplate, "<id>", `"event-1"`)),
	} {
		u.publish(name, 1, 1)
		u.must("suite", "put", u.suite(name, "web"))
		if run := expectOneRun(u, name, payload); !strings.Contains(run.Author, "Trigger") {
			t.Errorf("the run of %s is by %q", name, run.Author)
		}
	}
	if listed := ask[[]eval.Schedule](u, 0, "schedule", "list", "nightly"); len(listed) != 1 || !listed[0].InStack || listed[0].LastRun != u.onlyRun("nightly").ID {
		t.Errorf("the schedules are %+v", listed)
	}
}

func TestAScheduleFromTheCommandLineRunsAndSaysWhenItCannot(t *testing.T) {
	u, services := newUser(t), playAutomation(t)
	stack.play(t, &agent{}, "/web")
	u.publish("timed", 1, 1)
	u.must("suite", "put", u.suite("timed", "web"))
	u.exits(2, "projects.default.targets", "schedule", "create", "timed", "timed", "--rate", "1 day", "--agent", "absent")
	u.must("schedule", "create", "timed", "timed", "--rate", "1 day")
	u.must("schedule", "pause", "timed", "timed")
	u.must("schedule", "resume", "timed", "timed")
	target := services.Schedules()[0].Target
	if want := regional("lambda", "function:"+stack.function("Trigger").Name); target.Arn != want {
		t.Errorf("the schedule invokes %s, want %s", target.Arn, want)
	}
	if run := expectOneRun(u, "timed", gatetest.Payload(target.Input, time.Now().Add(-time.Hour))); run.Author != session("administrator") {
		t.Errorf("the run is by %q", run.Author)
	}

	u.must("suite", "delete", "timed", "timed")
	invoker(t, "Trigger")(gatetest.Payload(target.Input, time.Now()))
	if events, messages := services.Events(eval.RunNotStartedType, "no saved suite"), services.Messages("no saved suite"); len(events) != 1 || len(messages) != 1 {
		t.Errorf("got %+v and %+v", events, messages)
	}
	u.must("schedule", "delete", "timed", "timed")
}
