package runner_test

import (
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/kit/load"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/runs/runner"
)

// workAllLanes gives each lane a worker that shares nothing with the others, as on a stack.
func workAllLanes(t *testing.T, h *lt.Home, req eval.Request) eval.Run {
	run := lt.Must(h.Client.StartRun(t.Context(), "d", req))(t)
	ref := runner.Ref{UID: lt.Must(h.Client.Dataset(t.Context(), "d"))(t).UID, Run: run.ID}
	var workers sync.WaitGroup
	for lane := range lt.Must(h.Runner.Plan(t.Context(), ref))(t) {
		workers.Go(func() { workUntilDone(t, h, runner.Task{Ref: ref, Lane: lane}, 0) })
	}
	workers.Wait()
	return lt.Must(h.Runner.Finish(t.Context(), ref))(t)
}

func driveHere(t *testing.T, h *lt.Home, req eval.Request) eval.Run {
	run := lt.Must(h.Client.StartRun(t.Context(), "d", req))(t)
	ref := runner.Ref{UID: lt.Must(h.Client.Dataset(t.Context(), "d"))(t).UID, Run: run.ID}
	if err := h.Runner.Drive(t.Context(), ref); err != nil {
		t.Fatal(err)
	}
	return lt.Must(h.Client.Run(t.Context(), run.ID))(t)
}

func TestSixteenLanesKeepOneRate(t *testing.T) {
	const attempts, rate = 16, 5
	for name, drive := range map[string]func(*testing.T, *lt.Home, eval.Request) eval.Run{"local": driveHere, "stack": workAllLanes} {
		t.Run(name, func(t *testing.T) {
			h, agent := lt.Open(t, stepwise), lt.NewAgent(t, answersOK)
			h.Publish(t, "d", lt.Scenarios(attempts))
			run := drive(t, h, agent.Suite("concurrency: 1024\nrate: 5"))
			wantRun(t, run, eval.Completed, eval.Pass, eval.Tally{Passed: attempts}, "")
			var sent []time.Time
			for a, err := range h.Client.Attempts(t.Context(), run.ID, eval.AttemptQuery{Transcripts: true}) {
				sent = append(sent, lt.Must(a, err)(t).Transcript.Turns[0].StartedAt)
			}
			// A busy machine can send one call late, which is why the exact bound is tested on a simulated clock, in kit/pace.
			slices.SortFunc(sent, time.Time.Compare)
			if took := sent[attempts-1].Sub(sent[0]); took < (attempts/rate-1)*time.Second {
				t.Errorf("%d calls went in %s", attempts, took)
			}
		})
	}
}

// cores is read before any test can have added spare threads.
var cores = runtime.GOMAXPROCS(0)

func TestARunSaysWhenTheRunnerWasTheBottleneck(t *testing.T) {
	const attempts = 40
	var answered sync.WaitGroup
	answered.Add(attempts)
	h, agent := lt.Open(t, stepwise), lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string {
		answered.Done()
		return "ok"
	})
	h.Publish(t, "d", lt.Scenarios(attempts))
	const busy = 2 * time.Second
	for range cores {
		release := (*load.Task)(nil).TakeCore()
		go func() {
			answered.Wait()
			time.Sleep(busy)
			release()
		}()
	}
	run := driveHere(t, h, agent.Suite("concurrency: 40"))
	wantRun(t, run, eval.Completed, eval.Pass, eval.Tally{Passed: attempts}, "")
	if notes := strings.Join(run.Notes, "\n"); run.HeldUp != attempts || !strings.Contains(notes, "the runner was the bottleneck: 40 attempts") {
		t.Errorf("%d were held up, and the notes are %q", run.HeldUp, notes)
	}
	if run.Latency.P50 >= busy.Milliseconds() {
		t.Errorf("the latency includes the wait for a core: %+v", run.Latency)
	}
}

func TestACheckpointInSeveralPartsLosesNoConversation(t *testing.T) {
	const conversations, grace = 10, 3 * time.Second
	var until time.Time
	patient := func(c *app.Config) { c.Pace.Lease = time.Minute } // a write has as long as the lease, and these are large
	h, agent := lt.Open(t, stepwise, patient), lt.NewAgent(t, func(_ http.ResponseWriter, _ *http.Request, turn lt.Turn) string {
		if turn.Prompt == "2" {
			return "ok"
		}
		time.Sleep(time.Until(until.Add(-time.Minute))) // so that the next turn no longer fits
		return strings.Repeat("long ", 400_000)
	})
	h.Publish(t, "d", []dataset.Item{lt.Scenario("a", "1", "2")})
	task := planned(t, h, agent.Suite("  timeout: 60s\ntrials: 10\nconcurrency: 10"))
	until = time.Now().Add(time.Minute + grace)
	if step := lt.Must(h.Runner.Work(t.Context(), task, until))(t); step.Done || len(agent.Turns()) != conversations {
		t.Fatalf("the first invocation made %d calls, and ended with %+v", len(agent.Turns()), step)
	}
	workUntilDone(t, h, task, 0)
	run := lt.Must(h.Runner.Finish(t.Context(), task.Ref))(t)
	wantRun(t, run, eval.Completed, eval.Pass, eval.Tally{Passed: conversations}, "")
	if len(agent.Turns()) != 2*conversations || run.Restarts != 0 {
		t.Errorf("%d calls, %d restarts", len(agent.Turns()), run.Restarts)
	}
}
