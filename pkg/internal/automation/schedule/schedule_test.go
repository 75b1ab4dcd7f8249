package schedule_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/automation/gate/gatetest"
	"evalgate/pkg/internal/runs/runner"
	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/tests/testenv"
)

const triggerRole = "arn:aws:iam::123456789012:role/trigger"

type rig struct{ *gatetest.Stack }

func newRig(t *testing.T) rig { return rig{gatetest.NewStack(t)} }

func night(n int) time.Time { return time.Date(2025, 3, 1+n, 2, 0, 0, 0, time.UTC) }

func (r rig) deliver(project string, payload []byte) error {
	var firing deployment.Firing
	if err := json.Unmarshal(payload, &firing); err != nil {
		return err
	}
	return r.Schedules.Fire(r.T.Context(), deployment.Binding{Project: project, Caller: triggerRole}, firing)
}

func (r rig) fire(input string, n int) {
	r.T.Helper()
	if err := r.deliver("default", gatetest.Payload(input, night(n))); err != nil {
		r.T.Error(err)
	}
}

// create makes the schedule nightly, and returns its input.
func (r rig) create() string {
	r.T.Helper()
	r.Must("schedule", "create", "support", "nightly", "--suite", "release", "--cron", "0 2 * * ? *", "--timezone", "Europe/Berlin")
	return r.only().Target.Input
}

func (r rig) only() gatetest.Schedule {
	r.T.Helper()
	all := r.AWS.Schedules()
	if len(all) != 1 {
		r.T.Fatalf("Scheduler has %+v", all)
	}
	return all[0]
}

func (r rig) expectRuns(n int) []eval.Run {
	r.T.Helper()
	runs := r.Runs()
	if len(runs) != n {
		r.T.Fatalf("%d runs, want %d", len(runs), n)
	}
	return runs
}

// expectAlarms checks how often people were told that no run started, by each of the three ways.
func (r rig) expectAlarms(n int, reason string) {
	r.T.Helper()
	events, messages := r.AWS.Events(eval.RunNotStartedType, reason), r.AWS.Messages(reason)
	if metrics := strings.Count(r.Metrics.String(), `"RunsNotStarted":1`); len(events) != n || len(messages) != n || metrics != len(r.AWS.Events(eval.RunNotStartedType, "")) {
		r.T.Errorf("for %q: %d events, %d messages and %d metrics, want %d: %+v", reason, len(events), len(messages), metrics, n, r.AWS.Events(eval.RunNotStartedType, ""))
	}
}

func TestLocalModeSaysThatSchedulesNeedAStack(t *testing.T) {
	c := clitest.New(t)
	for _, args := range []string{"create d s --rate 1", "list d", "pause d s", "resume d s", "delete d s"} {
		c.Exits(2, strings.Fields("schedule "+args), "need a deployed stack")
	}
}

func TestTheStacksOwnSchedulesAreListedButNotChanged(t *testing.T) {
	r := newRig(t)
	owned := func(datasetName string) eval.Schedule {
		return eval.Schedule{ScheduleSpec: eval.ScheduleSpec{Name: "weekly", Suite: "release", Rate: "7 days"}, Dataset: datasetName, InStack: true}
	}
	r.Schedules.InStack = map[string][]eval.Schedule{"default": {owned("support"), owned("absent")}, "shop": {owned("support")}}
	r.create()
	r.fire(deployment.Firing{Dataset: "support", Suite: "release", Schedule: "weekly"}.ScheduleInput(), 0)
	want := owned("support")
	want.LastDue, want.LastRun = night(0), r.expectRuns(1)[0].ID
	if got := clitest.JSON[[]eval.Schedule](r.CLI, 0, "schedule", "list", "support"); len(got) != 2 || got[0] != want || got[1].Name != "nightly" {
		t.Errorf("got %+v", got)
	}
	r.Exits(0, strings.Fields("schedule list absent"), "active (stack)", "has no dataset")
	for _, command := range []string{"pause support", "delete support", "delete absent"} {
		r.Exits(2, strings.Fields("schedule "+command+" weekly"), "belongs to the stack")
	}
	r.Exits(2, []string{"schedule", "create", "support", "weekly", "--suite", "release", "--rate", "1 day"}, "belongs to the stack")
}

func TestAScheduleIsCreatedPausedResumedAndDeleted(t *testing.T) {
	r := newRig(t)
	r.create()
	r.create()
	made := r.only()
	if target := made.Target; made.State != "ENABLED" || made.ScheduleExpression != "cron(0 2 * * ? *)" || made.ScheduleExpressionTimezone != "Europe/Berlin" ||
		target.Arn != "function:"+gatetest.Scheduler.TriggerName("default") || target.DeadLetterConfig.Arn != "queue-arn" {
		t.Errorf("got %+v", made)
	}
	r.Exits(2, []string{"schedule", "create", "support", "nightly", "--suite", "release", "--rate", "1 day"}, "already")
	r.Must("schedule", "pause", "support", "nightly")
	r.Exits(0, strings.Fields("schedule list support"), "paused", "Europe/Berlin")
	if r.only().State != "DISABLED" {
		t.Errorf("paused, it is %+v", r.only())
	}
	r.Must("schedule", "resume", "support", "nightly")
	if r.only() != made {
		t.Errorf("resumed, it is %+v", r.only())
	}
	r.Must("schedule", "delete", "support", "nightly")
	r.Exits(2, strings.Fields("schedule pause support nightly"), "no schedule")
	r.Exits(0, strings.Fields("dataset log support"), "create schedule", "pause schedule", "delete schedule")
	if left := r.AWS.Schedules(); len(left) != 0 {
		t.Errorf("Scheduler still has %+v", left)
	}
	r.fire(made.Target.Input, 0)
	r.expectAlarms(1, "has no record")
	r.expectRuns(0)
}

func TestAScheduleThatCouldNotRunIsRefused(t *testing.T) {
	r := newRig(t)
	for flags, want := range map[string]string{
		"":                                  "either",
		"--rate=1 day|--cron=0 2 * * ? *":   "either",
		"--cron=0 2 * * *":                  "0 2 * * ? *",
		"--cron=0 2 * * * *":                "exactly one of the days",
		"--rate=6h":                         "6 hours",
		"--rate=0 days":                     "6 hours",
		"--rate=1 day|--timezone=Berlin":    "time zone Berlin",
		"--rate=1 day|--suite=absent":       `no saved suite "absent"`,
		"--rate=1 day|--version=7":          "no version 7",
		"--rate=1 day|--agent=not a url":    "agent.url",
		"--rate=1 day|--project=not-listed": "projects.not-listed",
	} {
		r.Exits(2, append(strings.Fields("schedule create support release"), strings.FieldsFunc(flags, func(c rune) bool { return c == '|' })...), want)
	}
	r.Exits(2, strings.Fields("schedule list absent"), "no dataset")
	r.Exits(0, []string{"schedule", "create", "support", "release", "--rate", " rate(6  hours)"}, "rate(6 hours) UTC")
	r.only()
}

func TestOneRunPerTimeAndNoOverlap(t *testing.T) {
	r := newRig(t)
	input, answer := r.create(), r.Agent.Hold(t)
	thrice := func(n int) {
		var copies sync.WaitGroup
		copies.Go(func() { r.fire(input, n) })
		copies.Go(func() { r.fire(input, n) })
		copies.Wait()
		r.fire(input, n)
	}
	thrice(0)
	first := r.expectRuns(1)[0]
	if first.Author != gatetest.Developer || first.Trigger != "schedule nightly at 2025-03-01T02:00:00Z" {
		t.Errorf("the run is by %q for %q", first.Author, first.Trigger)
	}
	thrice(1)
	r.expectAlarms(1, "still going")
	r.Exits(0, strings.Fields("schedule list support"), first.ID, "still going")
	answer()
	r.Must("run", "wait", first.ID)
	r.fire(input, 1)
	r.expectRuns(1)
	thrice(2)
	r.fire(input, 0)
	second := r.expectRuns(2)[0]
	if s := clitest.JSON[[]eval.Schedule](r.CLI, 0, "schedule", "list", "support")[0]; s.LastRun != second.ID || s.Problem != "" || !s.LastDue.Equal(night(2)) {
		t.Errorf("got %+v", s)
	}
}

func TestAnyOrderOfDeliveriesAccountsOnceForEachNewTime(t *testing.T) {
	r, cases := newRig(t), 0
	testenv.Check(t, 10, func(rt *rapid.T) {
		cases++
		name := fmt.Sprint("case", cases)
		input, latest, want := deployment.Firing{Dataset: "support", Suite: "release", Schedule: name}.ScheduleInput(), -1, 0
		for _, n := range rapid.SliceOfN(rapid.IntRange(0, 3), 1, 8).Draw(rt, "nights") {
			if r.fire(input, n); n > latest {
				latest, want = n, want+1
			}
		}
		got := len(r.AWS.Events(eval.RunNotStartedType, name+" at"))
		for _, run := range r.Runs() {
			got += strings.Count(run.Trigger, name+" at")
		}
		if got != want {
			rt.Fatalf("%d runs and alarms for %d new times", got, want)
		}
	})
}

func TestALostSuiteOrDatasetIsAnnouncedAndTheScheduleCanBeDeleted(t *testing.T) {
	r := newRig(t)
	input := r.create()
	r.Must("suite", "delete", "support", "release")
	r.Exits(0, strings.Fields("schedule list support"), "no saved suite")
	r.fire(input, 0)
	r.fire(input, 0)
	r.expectAlarms(1, "no saved suite")
	r.Must("dataset", "delete", "support", "--yes")
	r.fire(input, 1)
	r.expectAlarms(1, "has no dataset")
	r.Exits(0, strings.Fields("schedule list support"), "nightly", "has no dataset")
	r.Must("schedule", "delete", "support", "nightly")
	if left := r.AWS.Schedules(); len(left) != 0 {
		t.Errorf("Scheduler still has %+v", left)
	}
}

func TestTagRulesApplyToTheAuthorEachTime(t *testing.T) {
	r := newRig(t)
	input := r.create()
	r.Classify()
	r.fire(input, 0)
	r.fire(string(gatetest.Sample(t, "trigger-rule.json")), 0)
	r.expectAlarms(2, "classification=pii")

	r.Become(gatetest.Developer)
	for _, args := range []string{"list support", "pause support nightly", "delete support nightly", "create support release --rate=1"} {
		r.Exits(2, strings.Fields("schedule "+args), "classification=pii")
	}
	r.Become(gatetest.Privacy)
	r.Must("schedule", "delete", "support", "nightly")
	cleared := r.create()
	r.fire(input, 1) // the name is the same, but not the key
	r.expectRuns(0)
	r.fire(cleared, 1)
	r.expectRuns(1)
}

func TestTheSampleFiringsEachStartOneRunInTheirOwnProject(t *testing.T) {
	r := newRig(t)
	for i, name := range []string{"trigger-schedule.json", "trigger-rule.json"} {
		for _, project := range []string{"default", "default", "shop"} {
			if err := r.deliver(project, gatetest.Sample(t, name)); err != nil {
				t.Fatal(err)
			}
		}
		if run := r.expectRuns(i + 1)[0]; run.Author != triggerRole {
			t.Errorf("the run is by %q", run.Author)
		}
		r.expectAlarms(i+1, "has no dataset")
	}
}

func TestAMalformedFiringFailsItsInvocation(t *testing.T) {
	r := newRig(t)
	for _, payload := range []string{
		`{}`,
		`{"dataset":"support","suite":"release"}`,
		`{"dataset":"support","suite":"release","schedule":"s","time":"<aws.scheduler.scheduled-time>"}`,
		`{"dataset":"support","suite":"release","schedule":"s","time":"2999-01-01T00:00:00Z"}`,
	} {
		if r.deliver("default", []byte(payload)) == nil {
			t.Errorf("%s was accepted", payload)
		}
	}
	r.expectRuns(0)
}

// stalled is a driver that cannot start anything.
type stalled struct{ runner.Driver }

func (stalled) Start(context.Context, runner.Ref) error { return errors.New("out of reach") }

func TestARetryFinishesAStartThatBrokeOff(t *testing.T) {
	r := newRig(t)
	input, driver := r.create(), r.Runner.Driver
	r.Runner.Driver = stalled{driver}
	for n, want := range []string{"out of reach", "still being started"} {
		if err := r.deliver("default", gatetest.Payload(input, night(n))); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("night %d: got %v, want %q", n, err, want)
		}
	}
	r.Runner.Driver = driver
	r.fire(input, 0)
	r.Must("run", "wait", r.expectRuns(1)[0].ID)
	r.expectAlarms(0, "schedule nightly at 2025-03-02")
}
