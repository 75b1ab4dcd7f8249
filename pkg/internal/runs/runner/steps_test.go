package runner_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/app"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/runs/runner"
)

// byHand is a driver that leaves the steps to the test, which plays Step Functions.
type byHand struct{ gone bool }

func (byHand) Start(context.Context, runner.Ref) error { return nil }
func (d byHand) Gone(context.Context, runner.Ref) (string, bool, error) {
	return "its execution was aborted", d.gone, nil
}

func stepwise(c *app.Config) {
	c.Driver, c.Pace = byHand{}, runner.Pace{Flush: 5 * time.Millisecond, Lease: time.Second}
}

func planned(t *testing.T, h *lt.Home, req eval.Request) runner.Task {
	t.Helper()
	run := lt.Must(h.Client.StartRun(t.Context(), "d", req))(t)
	ref := runner.Ref{UID: lt.Must(h.Client.Dataset(t.Context(), "d"))(t).UID, Run: run.ID}
	for range 2 {
		if lanes := lt.Must(h.Runner.Plan(t.Context(), ref))(t); lanes != 1 {
			t.Fatalf("%d lanes", lanes)
		}
	}
	return runner.Task{Ref: ref}
}

// workUntilDone calls Work as the state machine does, giving each invocation so long (0 is for ever), and counts the calls.
func workUntilDone(t *testing.T, h *lt.Home, task runner.Task, each time.Duration) (invocations int) {
	for step := (runner.Step{}); !step.Done; invocations++ {
		var until time.Time
		if each > 0 {
			until = time.Now().Add(each)
		}
		var err error
		if step, err = h.Runner.Work(t.Context(), task, until); err != nil || invocations > 2000 {
			t.Errorf("invocation %d: %v", invocations, err)
			return invocations
		}
		time.Sleep(time.Duration(step.WaitSeconds) * 10 * time.Millisecond)
	}
	return invocations
}

func TestATaskDeliveredManyTimesRunsOnce(t *testing.T) {
	h, agent := lt.Open(t, stepwise), lt.NewAgent(t, answersOK)
	h.Publish(t, "d", lt.Scenarios(40))
	task := planned(t, h, agent.Suite("concurrency: 2"))
	var deliveries sync.WaitGroup
	for range 4 {
		deliveries.Go(func() { workUntilDone(t, h, task, 0) })
	}
	deliveries.Wait()
	for range 2 {
		wantRun(t, lt.Must(h.Runner.Finish(t.Context(), task.Ref))(t), eval.Completed, eval.Pass, eval.Tally{Passed: 40}, "")
		workUntilDone(t, h, task, 0)
	}
	if len(agent.Turns()) != 40 || agent.Peak() > 2 {
		t.Fatalf("%d calls, %d at once", len(agent.Turns()), agent.Peak())
	}
}

func TestAConversationSurvivesCheckpoints(t *testing.T) {
	h, agent := lt.Open(t, stepwise), lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string {
		time.Sleep(300 * time.Millisecond)
		return "ok"
	})
	h.Publish(t, "d", []dataset.Item{lt.Scenario("a", "1", "2", "3", "4")})
	task := planned(t, h, agent.Suite("  timeout: 30s\ntrials: 3\nconcurrency: 2"))
	invocations := workUntilDone(t, h, task, 30*time.Second+500*time.Millisecond)
	run := lt.Must(h.Runner.Finish(t.Context(), task.Ref))(t)
	wantRun(t, run, eval.Completed, eval.Pass, eval.Tally{Passed: 3}, "")
	agent.CheckNoTurnRepeats(t)
	if invocations < 4 || len(agent.Turns()) != 12 || run.Restarts != 0 {
		t.Fatalf("%d invocations, %d calls, %d restarts", invocations, len(agent.Turns()), run.Restarts)
	}
}

// crashing returns an agent that kills the worker which sends it "fatal", the first few times, and a function
// that runs one such worker. A dead worker reaches the store no more.
func crashing(t *testing.T, dir string, times int64) (*lt.Agent, func(runner.Task)) {
	var kill atomic.Pointer[func()]
	var kills atomic.Int64
	agent := lt.NewAgent(t, func(_ http.ResponseWriter, r *http.Request, turn lt.Turn) string {
		if turn.Prompt == "fatal" && kills.Add(1) <= times {
			(*kill.Load())()
			<-r.Context().Done()
		}
		return "ok"
	})
	return agent, func(task runner.Task) {
		worker := lt.OpenAt(t, dir, stepwise)
		ctx, cancel := context.WithCancel(t.Context())
		kill.Store(new(func() {
			worker.Intercept(func(lt.Call, func() error) error { return errors.New("the worker is dead") })
			cancel()
		}))
		for ctx.Err() == nil {
			if step, _ := worker.Runner.Work(ctx, task, time.Time{}); step.Done {
				t.Fatal("the worker finished in place of dying")
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
}

func TestAnAttemptRestartsInANewSessionAtMostTwice(t *testing.T) {
	for crashes, want := range map[int64]eval.Outcome{1: eval.Pass, 2: eval.Pass, 3: eval.Error} {
		h := lt.Open(t, stepwise)
		h.Publish(t, "d", []dataset.Item{lt.Scenario("a", "hello", "fatal")})
		agent, crash := crashing(t, h.Dir, crashes)
		task := planned(t, h, agent.Suite(""))
		for range crashes {
			crash(task)
		}
		workUntilDone(t, h, task, 0)
		run := lt.Must(h.Runner.Finish(t.Context(), task.Ref))(t)
		agent.CheckNoTurnRepeats(t)
		if restarts := int(min(crashes, 2)); run.Verdict != want || run.Restarts != restarts || len(agent.Turns()) != 2*(restarts+1) {
			t.Errorf("%d crashes: verdict %s, %d restarts, calls %v", crashes, run.Verdict, run.Restarts, agent.Turns())
		}
	}
}

func TestACheckpointIsNotContinuedTwice(t *testing.T) {
	h := lt.Open(t, stepwise)
	h.Publish(t, "d", []dataset.Item{lt.Scenario("a", "hello", "fatal")})
	agent, crash := crashing(t, h.Dir, 1)
	task := planned(t, h, agent.Suite("  timeout: 30s"))
	// Too short for any turn: the conversation gets its session and goes into the checkpoint.
	if step := lt.Must(h.Runner.Work(t.Context(), task, time.Now().Add(10*time.Second)))(t); step.Done {
		t.Fatal("done without time for a turn")
	}
	crash(task)
	workUntilDone(t, h, task, 0)
	wantRun(t, lt.Must(h.Runner.Finish(t.Context(), task.Ref))(t), eval.Completed, eval.Pass, eval.Tally{Passed: 1}, "")
	agent.CheckNoTurnRepeats(t)
}

func TestFinishingEarlyIsNeverAPass(t *testing.T) {
	h, agent := lt.Open(t, stepwise), lt.NewAgent(t, answersOK)
	h.Publish(t, "d", lt.Scenarios(3))
	task := planned(t, h, agent.Suite("gate: {min_pass_rate: 0, max_error_rate: 1}"))
	wantRun(t, lt.Must(h.Runner.Finish(t.Context(), task.Ref))(t), eval.Stopped, eval.Error, eval.Tally{Errors: 3}, "ended before")
	if workUntilDone(t, h, task, 0); len(agent.Turns()) > 0 {
		t.Fatalf("a late worker sent %v", agent.Turns())
	}
}

func TestReconcileEndsARunWhoseExecutionDied(t *testing.T) {
	alive, agent := lt.Open(t, stepwise), lt.NewAgent(t, answersOK)
	dead := lt.OpenAt(t, alive.Dir, func(c *app.Config) { c.Driver = byHand{gone: true} })
	alive.Publish(t, "d", lt.Scenarios(2))
	task := planned(t, alive, agent.Suite(""))
	for i, want := range []eval.Status{eval.Running, eval.Stopped} {
		if err := []*lt.Home{alive, dead}[i].Runner.Reconcile(t.Context()); err != nil {
			t.Fatal(err)
		}
		if run := lt.Must(alive.Client.Run(t.Context(), task.Run))(t); run.Status != want {
			t.Fatalf("the run is %s, want %s", run.Status, want)
		}
	}
	wantRun(t, lt.Must(alive.Client.Run(t.Context(), task.Run))(t), eval.Stopped, eval.Error, eval.Tally{Errors: 2}, "execution was aborted")
}

func TestARunWhoseResultsAreLostStillEnds(t *testing.T) {
	h, agent := lt.Open(t, stepwise), lt.NewAgent(t, answersOK)
	h.Publish(t, "d", lt.Scenarios(2))
	task := planned(t, h, agent.Suite(""))
	workUntilDone(t, h, task, 0)
	lt.Must(h.Config.Store.DeleteFolder(t.Context(), "runs/"))(t)
	wantRun(t, lt.Must(h.Runner.Finish(t.Context(), task.Ref))(t), eval.Stopped, eval.Error, eval.Tally{}, "is missing")
}

func TestDeletingADatasetStopsItsRuns(t *testing.T) {
	h, agent := lt.Open(t, stepwise), lt.NewAgent(t, answersOK)
	h.Publish(t, "d", lt.Scenarios(2))
	task := planned(t, h, agent.Suite(""))
	lt.Must(h.Client.DeleteDataset(t.Context(), "d"))(t)
	if workUntilDone(t, h, task, 0); len(agent.Turns()) > 0 {
		t.Fatalf("the agent saw %v", agent.Turns())
	}
}

func TestWaitingEndsWhenTheDiskIsFull(t *testing.T) {
	h := lt.Open(t)
	agent := lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string {
		h.Intercept(func(call lt.Call, do func() error) error {
			if call.Op == "put" {
				return errors.New("no space left on device")
			}
			return do()
		})
		return "ok"
	})
	h.Publish(t, "d", lt.Scenarios(1))
	run := lt.Must(h.Client.StartRun(t.Context(), "d", agent.Suite("")))(t)
	if _, err := h.Client.WaitRun(t.Context(), run.ID, nil); err == nil || !strings.Contains(err.Error(), "no space left") {
		t.Fatalf("waiting gave %v", err)
	}
}
