//go:build e2e

package e2e_test

import (
	"bytes"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/store/storetest"
)

func isWork(payload []byte) bool { return bytes.Contains(payload, []byte(`"work"`)) }

func expectPassed(t *testing.T, run eval.Run, attempts, restarts int) {
	t.Helper()
	if run.Status != eval.Completed || run.Tally != (eval.Tally{Passed: attempts}) || run.Restarts != restarts {
		t.Errorf("%s with %+v and %d restarts, want %d passed and %d restarts: %q", run.Status, run.Tally, run.Restarts, attempts, restarts, run.Reasons)
	}
}

func TestLanesTogetherKeepToTheSuitesConcurrency(t *testing.T) {
	u, a := newUser(t), &agent{}
	// Nobody is answered until every slot is taken, so the peak does not depend on the machine's speed.
	full, fill := make(chan struct{}), sync.Once{}
	a.answer = func(r *http.Request, prompt string) string {
		if now, _ := a.load(); now >= 150 {
			fill.Do(func() { time.AfterFunc(time.Second, func() { close(full) }) })
		}
		select {
		case <-full:
		case <-r.Context().Done():
		}
		return "ok"
	}
	stack.play(t, a, "/web")
	u.publish("wide", 100, 1)
	suite := u.file("wide.yaml", "dataset: wide\nagent: {target: web}\ntrials: 4\nconcurrency: 150\nevaluators: [{type: contains, value: ok}]")
	expectPassed(t, ask[eval.Run](u, 0, "eval", suite), 400, 0)
	if _, peak := a.load(); peak != 150 {
		t.Errorf("%d conversations were in flight at once, want 150", peak)
	}
	a.expectSessions(t, 400)
}

func TestAWorkerKilledMidTurnRestartsItsAttemptsInNewSessions(t *testing.T) {
	u, w := newUser(t), stack.watch(t, &watch{text: "killed"})
	var waiting atomic.Int32
	a := &agent{answer: func(r *http.Request, prompt string) string {
		if !strings.HasSuffix(prompt, "turn 1") {
			return "ok"
		}
		switch n := waiting.Add(1); {
		case n < 3:
			<-r.Context().Done()
		case n == 3:
			if err := w.killWorkers(); err != nil {
				t.Error(err)
			}
			<-r.Context().Done()
		}
		return "ok"
	}}
	stack.play(t, a, "/web")
	u.publish("killed", 3, 2)
	expectPassed(t, ask[eval.Run](u, 0, "eval", u.suite("killed", "web", "concurrency: 3")), 3, 3)
	a.expectSessions(t, 6)
}

func TestEveryTaskDeliveredTwiceChangesNothing(t *testing.T) {
	u, a := newUser(t), &agent{answer: after(200 * time.Millisecond)}
	stack.play(t, a, "/web")
	u.publish("twice", 6, 2)
	var copies sync.WaitGroup
	stack.watch(t, &watch{text: "twice", around: func(_ []byte, invoke func() reply) reply {
		copies.Go(func() {
			if answer := invoke(); answer.failed {
				t.Errorf("the copy failed: %s", answer.body)
			}
		})
		defer copies.Wait()
		return invoke()
	}})
	expectPassed(t, ask[eval.Run](u, 0, "eval", u.suite("twice", "web", "concurrency: 2")), 6, 0)
	if _, peak := a.load(); peak > 2 {
		t.Errorf("%d conversations were in flight at once", peak)
	}
	a.expectSessions(t, 6)
}

// hurry gives a dataset's workers eight seconds, and counts their invocations.
func hurry(t *testing.T, dataset string) *atomic.Int32 {
	var invocations atomic.Int32
	stack.watch(t, &watch{text: dataset, workerTimeout: 8, around: func(payload []byte, invoke func() reply) reply {
		answer := invoke()
		if isWork(payload) {
			invocations.Add(1)
		}
		if answer.failed {
			t.Errorf("a step failed: %s", answer.body)
		}
		return answer
	}})
	return &invocations
}

func TestAConversationOutlastsAnInvocationInOneSession(t *testing.T) {
	u, a, invocations := newUser(t), &agent{answer: after(time.Second)}, hurry(t, "long")
	stack.play(t, a, "/web")
	u.publish("long", 2, 7)
	expectPassed(t, ask[eval.Run](u, 0, "eval", u.suite("long", "web")), 2, 0)
	if a.expectSessions(t, 2); invocations.Load() < 2 {
		t.Error("the run needed no checkpoint")
	}
}

func TestCancellingEndsTheRunAndItsConversations(t *testing.T) {
	u, a := newUser(t), &agent{answer: after(time.Hour)}
	stack.play(t, a, "/web")
	u.publish("cancelled", 8, 1)
	suite := u.file("s.yaml", "dataset: cancelled\nagent: {target: web}\nconcurrency: 2\nevaluators: [{type: contains, value: ok}]")
	wait := beginJSON[eval.Run](u, "eval", suite)
	eventually(t, "two conversations", func() bool { now, _ := a.load(); return now == 2 })
	u.must("run", "cancel", u.newestRun("cancelled").ID)
	if run := wait(3); run.Status != eval.Cancelled || run.Verdict != eval.Error || run.Errors != 8 {
		t.Errorf("got %s, %s, %+v", run.Status, run.Verdict, run.Tally)
	}
	eventually(t, "the calls to end", func() bool { now, _ := a.load(); return now == 0 })
	a.expectSessions(t, 2)
}

func TestAStepThatKeepsFailingEndsTheRunWithItsReason(t *testing.T) {
	for step, dataset := range map[string]string{`"plan"`: "unplanned", `"work"`: "unworked"} {
		u := newUser(t)
		stack.watch(t, &watch{text: dataset, around: func(payload []byte, invoke func() reply) reply {
			if bytes.Contains(payload, []byte(step)) {
				return failure("Runtime.OutOfMemory", "the function ran out of memory")
			}
			return invoke()
		}})
		t.Run(dataset, func(t *testing.T) {
			u.t = t
			u.publish(dataset, 2, 1)
			wait := beginJSON[eval.Run](u, "eval", u.suite(dataset, "web"))
			t.Parallel() // the retries take half a minute
			if run := wait(3); run.Status != eval.Stopped || !strings.Contains(run.Reasons[0], "Runtime.OutOfMemory: the function ran out of memory") {
				t.Errorf("got %s: %q", run.Status, run.Reasons)
			}
		})
	}
}

func TestARunWhoseExecutionDiedIsReconciled(t *testing.T) {
	u, stuck, release := newUser(t), make(chan struct{}, 1), make(chan struct{})
	stack.watch(t, &watch{text: "orphaned", around: func(payload []byte, invoke func() reply) reply {
		answer := invoke()
		if bytes.Contains(payload, []byte(`"plan"`)) {
			stuck <- struct{}{}
			<-release
		}
		return answer
	}})
	u.publish("orphaned", 2, 1)
	wait := beginJSON[eval.Run](u, "eval", u.suite("orphaned", "web"))
	<-stuck
	reconcile := func() {
		if answer := stack.invoke(stack.function("Jobs"), []byte(`{"task":"reconcile"}`)); answer.failed {
			t.Fatalf("%s", answer.body)
		}
	}
	if reconcile(); u.newestRun("orphaned").Status != eval.Running {
		t.Fatal("a run that is being driven was ended")
	}

	states := sfn.NewFromConfig(storetest.Config(t, stack.router.URL))
	running, err := states.ListExecutions(t.Context(), &sfn.ListExecutionsInput{StateMachineArn: &stack.Machine.ARN, StatusFilter: types.ExecutionStatusRunning})
	if err != nil {
		t.Fatal(err)
	}
	for _, execution := range running.Executions {
		if strings.HasPrefix(*execution.Name, "orphaned") {
			if _, err := states.StopExecution(t.Context(), &sfn.StopExecutionInput{ExecutionArn: execution.ExecutionArn}); err != nil {
				t.Fatal(err)
			}
		}
	}
	close(release) // moto stops an execution only between states
	eventually(t, "the run to end", func() bool { reconcile(); return u.newestRun("orphaned").Status != eval.Running })
	if run := wait(3); run.Status != eval.Stopped || !strings.Contains(run.Reasons[0], "ABORTED") {
		t.Errorf("got %s: %q", run.Status, run.Reasons)
	}
}
