package runner_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/app"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/runs/runner"
)

// failsEvery answers wrongly in every nth scenario, after a delay.
func failsEvery(n int, delay time.Duration) func(http.ResponseWriter, *http.Request, lt.Turn) string {
	return func(_ http.ResponseWriter, _ *http.Request, turn lt.Turn) string {
		if number, _ := strconv.Atoi(turn.Prompt[1:]); number%n == 0 {
			time.Sleep(delay)
			return "no"
		}
		return "ok"
	}
}

// wantStoppedEarly also checks that every call to the agent has its result.
func wantStoppedEarly(t *testing.T, run eval.Run, verdict eval.Outcome, calls, most int) {
	t.Helper()
	accounted := run.Total() == calls && run.NotRun == run.Attempts-calls && run.Unfinished == 0
	if run.Status != eval.Completed || run.Verdict != verdict || !accounted || calls > most {
		t.Fatalf("got %s, %s, %+v and %d not run after %d calls, %q; want %s within %d calls",
			run.Status, run.Verdict, run.Tally, run.NotRun, calls, run.Reasons, verdict, most)
	}
}

// The seed comes from the run's id, so these agents are far enough from their minimum for no order to mislead.
func TestARunStopsOnceItsVerdictIsSettled(t *testing.T) {
	for _, concurrency := range []int{1, 8, 130} {
		for verdict, every := range map[eval.Outcome]int{eval.Pass: 50, eval.Fail: 2} {
			t.Run(fmt.Sprint(verdict, concurrency), func(t *testing.T) {
				h, agent := lt.Open(t), lt.NewAgent(t, failsEvery(every, 10*time.Millisecond))
				h.Publish(t, "d", lt.Scenarios(3000))
				suite := agent.Suite(fmt.Sprintf("stop: early\ngate: {min_pass_rate: 0.8}\nconcurrency: %d", concurrency))
				run := h.Wait(h.Client.StartRun(t.Context(), "d", suite))(t)
				wantStoppedEarly(t, run, verdict, len(agent.Turns()), 300+4*concurrency)
				attempts := lt.All(t, h.Client.Attempts(t.Context(), run.ID, eval.AttemptQuery{Transcripts: true}))
				for _, a := range attempts {
					if id := fmt.Sprintf("c%d", a.Number+1); a.Scenario != id || string(a.Transcript.Turns[0].Input) != `"`+id+`"` {
						t.Fatalf("attempt %+v", a)
					}
				}
				if last := attempts[len(attempts)-1]; len(attempts) != run.Total() || last.Number < 1000 || run.Evaluators[0].Tally != run.Tally {
					t.Fatalf("%d attempts up to %d, of %+v; the evaluator has %+v", len(attempts), last.Number, run.Tally, run.Evaluators[0].Tally)
				}
			})
		}
	}
}

func TestARunThatIsNeverSettledRunsEverythingOnceInEveryLane(t *testing.T) {
	h, agent := lt.Open(t), lt.NewAgent(t, answersOK)
	h.Publish(t, "d", lt.Scenarios(401))
	run := h.Wait(h.Client.StartRun(t.Context(), "d", agent.Suite("stop: early\ntrials: 2\nconcurrency: 130")))(t)
	wantStoppedEarly(t, run, eval.Pass, len(agent.Turns()), 802)
	if run.NotRun > 0 || len(run.Notes) > 0 {
		t.Fatalf("%d not run; notes %q", run.NotRun, run.Notes)
	}
}

func TestAttemptsThatWaitForTheirTracesAreWeighedAndNoneIsLeftWaiting(t *testing.T) {
	free := lt.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	_ = free.Close()
	quick := func(c *app.Config) { c.Pace = runner.Pace{Flush: 5 * time.Millisecond, Lease: time.Second} }
	h, agent := lt.Open(t, quick), lt.NewAgent(t, answersOK)
	h.Publish(t, "d", lt.Scenarios(1000))
	suite := agent.Suite(fmt.Sprintf("  traces: {listen: '%s', wait: 50ms}\nstop: early\ngate: {min_pass_rate: 0.7}", free.Addr()))
	run := h.Wait(h.Client.StartRun(t.Context(), "d", suite))(t)
	wantStoppedEarly(t, run, eval.Pass, len(agent.Turns()), 300)
}

func TestMustPassScenariosGoFirstAndAllOfThemRun(t *testing.T) {
	items := lt.Scenarios(1000)
	for i := 950; i < 1000; i++ {
		items[i].Data = json.RawMessage(fmt.Sprintf(`{"scenario_id":"c%d","turns":[{"input":"c%[1]d"}],"metadata":{"core":true}}`, i+1))
	}
	const suite = "stop: early\ntrials: 2\nconcurrency: 1\ngate: {min_pass_rate: 0.5, must_pass: {core: true}}"
	h, good, bad := lt.Open(t), lt.NewAgent(t, answersOK), lt.NewAgent(t, failsEvery(999, 0))
	h.Publish(t, "d", items)

	run := h.Wait(h.Client.StartRun(t.Context(), "d", good.Suite(suite)))(t)
	wantStoppedEarly(t, run, eval.Pass, len(good.Turns()), 200)
	for i, turn := range good.Turns() {
		if number, _ := strconv.Atoi(turn.Prompt[1:]); (number > 950) != (i < 100) {
			t.Fatalf("call %d was for %s", i, turn.Prompt)
		}
	}
	run = h.Wait(h.Client.StartRun(t.Context(), "d", bad.Suite(suite)))(t)
	turns := bad.Turns()
	wantStoppedEarly(t, run, eval.Fail, len(turns), 100)
	if run.Failed != 1 || turns[len(turns)-1].Prompt != "c999" || run.Rules[0].Outcome != eval.Error || len(run.Reasons) != 1 {
		t.Fatalf("%+v, ending with %v; rules %+v", run.Tally, turns[len(turns)-1], run.Rules)
	}
}

func TestErrorsAreJudgedOnWhatRanAndARetryForgetsNoResult(t *testing.T) {
	var calls atomic.Int64
	h, agent := lt.Open(t), lt.NewAgent(t, func(w http.ResponseWriter, _ *http.Request, _ lt.Turn) string {
		if calls.Add(1) == 3 {
			w.WriteHeader(http.StatusBadRequest)
			return ""
		}
		return "ok"
	})
	h.Publish(t, "d", lt.Scenarios(2000))
	parent := h.Wait(h.Client.StartRun(t.Context(), "d", agent.Suite("stop: early\ngate: {min_pass_rate: 0.7}")))(t)
	wantStoppedEarly(t, parent, eval.Error, len(agent.Turns()), 200)
	child := h.Wait(h.Client.RetryRun(t.Context(), parent.ID))(t)
	wantStoppedEarly(t, child, eval.Pass, len(agent.Turns())-1, 300)
	if parent.Errors != 1 || child.Passed < parent.Total() {
		t.Fatalf("%+v became %+v", parent.Tally, child.Tally)
	}
}

func TestARunThatStoppedEarlyIsABaselineOnlyOnceResumed(t *testing.T) {
	h, agent := lt.Open(t), lt.NewAgent(t, failsEvery(50, 0))
	h.Publish(t, "d", lt.Scenarios(400))
	ctx, suite := t.Context(), agent.Suite("gate: {min_pass_rate: 0.6}")
	suite.Stop = eval.StopEarly
	early := h.Wait(h.Client.StartRun(ctx, "d", suite))(t)
	wantStoppedEarly(t, early, eval.Pass, len(agent.Turns()), 200)
	compared := suite
	compared.Baseline = early.ID
	_, approving := h.Client.ApproveRun(ctx, early.ID)
	_, comparing := h.Client.StartRun(ctx, "d", compared)
	for _, err := range []error{approving, comparing} {
		if fault.CodeOf(err) != fault.Conflict || !strings.Contains(err.Error(), "stopped early") {
			t.Fatalf("got %v", err)
		}
	}

	whole := h.Wait(h.Client.ResumeRun(ctx, early.ID))(t)
	wantRun(t, whole, eval.Completed, eval.Pass, eval.Tally{Passed: 392, Failed: 8}, "")
	again, approval := h.Wait(h.Client.ResumeRun(ctx, early.ID))(t), lt.Must(h.Client.ApproveRun(ctx, early.ID))(t)
	if len(agent.Turns()) != 400 || whole.Parent != early.ID || again.ID != whole.ID || approval.Run != whole.ID {
		t.Fatalf("%d calls; resumed as %s and %s, and approved as %s", len(agent.Turns()), whole.ID, again.ID, approval.Run)
	}
	if now := lt.Must(h.Client.Run(ctx, early.ID))(t); !reflect.DeepEqual(now, early) {
		t.Fatalf("the run became %+v", now)
	}

	compared = agent.Suite("stop: early\ngate: {baseline: approved, max_drop: 0.2}")
	run := h.Wait(h.Client.StartRun(ctx, "d", compared))(t)
	wantStoppedEarly(t, run, eval.Pass, len(agent.Turns())-400, 200)
	if c := run.Comparison; c.Paired != run.Total() || c.BaselinePassRate != c.CandidatePassRate {
		t.Errorf("of the same agent's %d results, the comparison says %+v", run.Total(), c)
	}
}

func TestARescorePassesOnlyIfWhatRanSettlesItsGateToo(t *testing.T) {
	h, agent := lt.Open(t), lt.NewAgent(t, answersOK)
	h.Publish(t, "d", lt.Scenarios(1000))
	parent := h.Wait(h.Client.StartRun(t.Context(), "d", agent.Suite("stop: early\ngate: {min_pass_rate: 0.8}")))(t)
	rescore := func(gate string) eval.Run {
		return h.Wait(h.Client.RescoreRun(t.Context(), parent.ID, agent.Suite("stop: early\ngate: "+gate)))(t)
	}
	lenient := rescore("{min_pass_rate: 0.7}")
	wantStoppedEarly(t, lenient, eval.Pass, len(agent.Turns()), parent.Total())
	if listed := lt.All(t, h.Client.Attempts(t.Context(), lenient.ID, eval.AttemptQuery{})); len(listed) != parent.Total() {
		t.Fatalf("%d attempts are listed", len(listed))
	}
	wantRun(t, rescore("{min_pass_rate: 0.999}"), eval.Stopped, eval.Error, eval.Tally{Passed: parent.Passed, Errors: parent.NotRun}, "never ran")
}

func TestLanesStopTogetherThoughTheyStartLateAndAreInterrupted(t *testing.T) {
	crashed, crash := context.WithCancel(t.Context())
	var calls atomic.Int64
	h, agent := lt.Open(t, stepwise), lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string {
		if calls.Add(1) == 40 {
			crash()
		}
		return "ok"
	})
	items := make([]dataset.Item, 3000)
	for i := range items {
		items[i] = lt.Scenario(fmt.Sprint("c", i), "one", "two")
	}
	h.Publish(t, "d", items)
	started := lt.Must(h.Client.StartRun(t.Context(), "d", agent.Suite("stop: early\nconcurrency: 65\ngate: {min_pass_rate: 0.97}")))(t)
	ref := runner.Ref{UID: lt.Must(h.Client.Dataset(t.Context(), "d"))(t).UID, Run: started.ID}
	lanes := lt.Must(h.Runner.Plan(t.Context(), ref))(t)
	_, _ = h.Runner.Work(crashed, runner.Task{Ref: ref}, time.Time{}) // it ends with the crash
	if step := lt.Must(h.Runner.Work(t.Context(), runner.Task{Ref: ref, Lane: 1}, time.Time{}))(t); lanes != 2 || step.Done || calls.Load() > 300 {
		t.Fatalf("alone, the second of %d lanes made %d calls and returned %+v", lanes, calls.Load(), step)
	}
	var working sync.WaitGroup
	for lane := range lanes {
		working.Go(func() { workUntilDone(t, h, runner.Task{Ref: ref, Lane: lane}, 0) })
	}
	working.Wait()
	run := lt.Must(h.Runner.Finish(t.Context(), ref))(t)
	wantStoppedEarly(t, run, eval.Pass, run.Passed, 600)
	agent.CheckNoTurnRepeats(t)
}

// BenchmarkStoppingEarlyOverHTTP counts the calls that reach an agent which answers at once, and so outruns the most.
func BenchmarkStoppingEarlyOverHTTP(b *testing.B) {
	const runs, scenarios = 40, 3000
	for _, concurrency := range []int{8, 130} {
		for _, every := range []int{20, 5} {
			calls := 0
			b.Run(fmt.Sprintf("concurrency_%d_at_%d%%", concurrency, 100-100/every), func(b *testing.B) {
				if calls == 0 {
					h, agent := lt.Open(b), lt.NewAgent(b, failsEvery(every, 0))
					h.Publish(b, "d", lt.Scenarios(scenarios))
					suite := agent.Suite(fmt.Sprintf("stop: early\ngate: {min_pass_rate: 0.9}\nconcurrency: %d", concurrency))
					for range runs {
						h.Wait(h.Client.StartRun(b.Context(), "d", suite))(b)
					}
					calls = len(agent.Turns())
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(100*float64(calls)/(runs*scenarios), "%calls")
			})
		}
	}
}
