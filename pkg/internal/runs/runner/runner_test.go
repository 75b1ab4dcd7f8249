package runner_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	lt "evalgate/pkg/internal/local/localtest"
)

func answersOK(http.ResponseWriter, *http.Request, lt.Turn) string { return "ok" }

func wantRun(t *testing.T, run eval.Run, status eval.Status, verdict eval.Outcome, tally eval.Tally, reason string) {
	t.Helper()
	if run.Status != status || run.Verdict != verdict || run.Tally != tally || !strings.Contains(strings.Join(run.Reasons, "\n"), reason) {
		t.Fatalf("got %s, %s, %+v, %q; want %s, %s, %+v, %q", run.Status, run.Verdict, run.Tally, run.Reasons, status, verdict, tally, reason)
	}
}

func TestEveryAttemptHasItsOwnSessionAndItsTurnsInOrder(t *testing.T) {
	h, agent := lt.Open(t), lt.NewAgent(t, answersOK)
	h.Publish(t, "d", []dataset.Item{lt.Scenario("a", "a1", "a2", "a3"), lt.Scenario("开户 1", "b1")})
	for range 2 {
		wantRun(t, h.Wait(h.Client.StartRun(t.Context(), "d", agent.Suite("trials: 3")))(t), eval.Completed, eval.Pass, eval.Tally{Passed: 6}, "")
	}
	sessions := map[string]string{}
	for _, turn := range agent.Turns() {
		sessions[turn.Session] += turn.Prompt
	}
	conversations := map[string]int{}
	for _, conversation := range sessions {
		conversations[conversation]++
	}
	if want := map[string]int{"a1a2a3": 6, "b1": 6}; !reflect.DeepEqual(conversations, want) {
		t.Fatalf("sessions held %v, want %v", conversations, want)
	}
}

func TestConcurrencyIsReachedAndNeverPassed(t *testing.T) {
	for _, concurrency := range []int{1, 3, 130} {
		t.Run(fmt.Sprint(concurrency), func(t *testing.T) {
			full, arrived := make(chan struct{}), atomic.Int64{}
			h, agent := lt.Open(t), lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string {
				if arrived.Add(1) == int64(concurrency) {
					time.Sleep(50 * time.Millisecond) // room for one too many to arrive
					close(full)
				}
				<-full
				return "ok"
			})
			h.Publish(t, "d", lt.Scenarios(101))
			run := h.Wait(h.Client.StartRun(t.Context(), "d", agent.Suite(fmt.Sprintf("trials: 3\nconcurrency: %d", concurrency))))(t)
			wantRun(t, run, eval.Completed, eval.Pass, eval.Tally{Passed: 303}, "")
			if agent.Peak() != concurrency || len(agent.Turns()) != 303 {
				t.Fatalf("%d calls, %d at once", len(agent.Turns()), agent.Peak())
			}
		})
	}
}

func TestResultsComeBackInOrderAcrossPartsAndPages(t *testing.T) {
	h, agent := lt.Open(t), lt.NewAgent(t, func(_ http.ResponseWriter, _ *http.Request, turn lt.Turn) string {
		if strings.HasSuffix(turn.Prompt, "00") {
			return "no"
		}
		return "ok " + turn.Prompt
	})
	items := lt.Scenarios(2100)
	h.Publish(t, "d", items)
	run := h.Wait(h.Client.StartRun(t.Context(), "d", agent.Suite("trials: 2\nconcurrency: 70")))(t)
	wantRun(t, run, eval.Completed, eval.Fail, eval.Tally{Passed: 4158, Failed: 42}, "")
	attempts := lt.All(t, h.Client.Attempts(t.Context(), run.ID, eval.AttemptQuery{Transcripts: true}))
	for i, a := range attempts {
		if id := items[i/2].ID; a.Number != i || a.Scenario != id || a.Trial != i%2+1 || string(a.Transcript.Turns[0].Input) != `"`+id+`"` {
			t.Fatalf("attempt %d is %+v", i, a)
		}
	}
	failed := lt.All(t, h.Client.Attempts(t.Context(), run.ID, eval.AttemptQuery{Outcome: eval.Fail}))
	one := lt.All(t, h.Client.Attempts(t.Context(), run.ID, eval.AttemptQuery{Scenario: "c2050"}))
	scenarios := lt.All(t, h.Client.Scenarios(t.Context(), run.ID))
	if len(attempts) != 4200 || len(failed) != 42 || len(one) != 2 || one[0].Number != 4098 || len(scenarios) != 2100 || scenarios[2099].Failed != 2 {
		t.Fatalf("%d attempts, %d failed, %+v of one scenario, %d scenarios", len(attempts), len(failed), one, len(scenarios))
	}
}

func TestRetryRepeatsOnlyTheErrorsAndLeavesItsParentAlone(t *testing.T) {
	var mended atomic.Bool
	h, agent := lt.Open(t), lt.NewAgent(t, func(w http.ResponseWriter, _ *http.Request, turn lt.Turn) string {
		if turn.Prompt == "transfer" && !mended.Load() {
			connection, _, _ := http.NewResponseController(w).Hijack()
			_ = connection.Close()
			return ""
		}
		return "ok"
	})
	h.Publish(t, "d", []dataset.Item{lt.Scenario("a", "hello"), lt.Scenario("b", "hi", "transfer")})
	parent := h.Wait(h.Client.StartRun(t.Context(), "d", agent.Suite("")))(t)
	wantRun(t, parent, eval.Completed, eval.Error, eval.Tally{Passed: 1, Errors: 1}, "")
	mended.Store(true)
	child := h.Wait(h.Client.RetryRun(t.Context(), parent.ID))(t)
	wantRun(t, child, eval.Completed, eval.Pass, eval.Tally{Passed: 2}, "")

	agent.CheckNoTurnRepeats(t)
	kept := lt.Must(h.Client.Attempt(t.Context(), child.ID, 0))(t)
	if len(agent.Turns()) != 5 || child.Parent != parent.ID || !reflect.DeepEqual(kept, lt.Must(h.Client.Attempt(t.Context(), parent.ID, 0))(t)) {
		t.Fatalf("the agent saw %v; the child kept %+v", agent.Turns(), kept)
	}
	if again := lt.Must(h.Client.Run(t.Context(), parent.ID))(t); !reflect.DeepEqual(again, parent) {
		t.Fatalf("the parent became %+v", again)
	}
}

func TestRescoreAndOverrulingCallNoAgent(t *testing.T) {
	h, agent := lt.Open(t), lt.NewAgent(t, func(_ http.ResponseWriter, _ *http.Request, turn lt.Turn) string { return "fine " + turn.Prompt })
	h.Publish(t, "d", lt.Scenarios(2))
	ctx, suite := t.Context(), agent.Suite("")
	first := h.Wait(h.Client.StartRun(ctx, "d", suite))(t)
	wantRun(t, first, eval.Completed, eval.Fail, eval.Tally{Failed: 2}, "")
	lenient := eval.Request{Suite: strings.Replace(suite.Suite, "value: ok", "value: fine", 1)}
	wantRun(t, h.Wait(h.Client.RescoreRun(ctx, first.ID, lenient))(t), eval.Completed, eval.Pass, eval.Tally{Passed: 2}, "")

	note := lt.Must(h.Client.Annotate(ctx, first.ID, eval.Annotation{Attempt: 1, Outcome: eval.Pass, Note: "fine will do"}))(t)
	wantRun(t, lt.Must(h.Client.Run(ctx, first.ID))(t), eval.Completed, eval.Fail, eval.Tally{Failed: 2}, "")
	child := h.Wait(h.Client.RetryRun(ctx, first.ID))(t)
	grandchild := h.Wait(h.Client.RescoreRun(ctx, child.ID, eval.Request{}))(t)
	for _, run := range []eval.Run{child, grandchild} {
		wantRun(t, run, eval.Completed, eval.Fail, eval.Tally{Passed: 1, Failed: 1}, "")
		if score := lt.Must(h.Client.Attempt(ctx, run.ID, 1))(t).Scores[0]; score.Overruled == nil || *score.Overruled != note || note.Original != eval.Fail {
			t.Fatalf("score is %+v, annotation %+v", score, note)
		}
	}
	// A person who overruled one check has said nothing about another of the same name.
	other := eval.Request{Suite: strings.Replace(suite.Suite, "value: ok", "value: sorry", 1)}
	wantRun(t, h.Wait(h.Client.RescoreRun(ctx, child.ID, other))(t), eval.Completed, eval.Fail, eval.Tally{Failed: 2}, "")
	if len(agent.Turns()) != 2 {
		t.Fatalf("the agent saw %v", agent.Turns())
	}
}

// hangsOn answers every prompt but one, on which it sends keep-alive comments for ever.
func hangsOn(prompt string) func(http.ResponseWriter, *http.Request, lt.Turn) string {
	return func(w http.ResponseWriter, r *http.Request, turn lt.Turn) string {
		if turn.Prompt != prompt {
			return "ok"
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for r.Context().Err() == nil {
			fmt.Fprint(w, ": keep-alive\n\n")
			_ = http.NewResponseController(w).Flush()
			time.Sleep(20 * time.Millisecond)
		}
		return ""
	}
}

func eventually(t *testing.T, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("it never happened")
		}
	}
}

func TestARunThatHangsEndsAndKeepsItsResults(t *testing.T) {
	h, agent := lt.Open(t), lt.NewAgent(t, hangsOn("c20"))
	h.Publish(t, "d", lt.Scenarios(20))
	ctx, tally := t.Context(), eval.Tally{Passed: 19, Errors: 1}
	const lenient = "gate: {min_pass_rate: 0.5, max_error_rate: 0.5}\n"
	t.Run("by the turn's timeout", func(t *testing.T) {
		wantRun(t, h.Wait(h.Client.StartRun(ctx, "d", agent.Suite("  timeout: 2s")))(t), eval.Completed, eval.Error, tally, "")
	})
	t.Run("by the deadline", func(t *testing.T) {
		wantRun(t, h.Wait(h.Client.StartRun(ctx, "d", agent.Suite(lenient+"deadline: 2s")))(t), eval.Stopped, eval.Error, tally, "deadline of 2s")
	})
	t.Run("by cancelling", func(t *testing.T) {
		run := lt.Must(h.Client.StartRun(ctx, "d", agent.Suite(lenient)))(t)
		eventually(t, func() bool { return lt.Must(h.Client.Run(ctx, run.ID))(t).Passed == 19 })
		wantRun(t, lt.Must(h.Client.Run(ctx, run.ID))(t), eval.Running, eval.Error, eval.Tally{Passed: 19}, "not finished")
		if soFar := lt.All(t, h.Client.Attempts(ctx, run.ID, eval.AttemptQuery{})); len(soFar) != 19 {
			t.Fatalf("%d results can be read while it runs", len(soFar))
		}
		wantRun(t, h.Wait(h.Client.CancelRun(ctx, run.ID))(t), eval.Cancelled, eval.Error, tally, "cancelled by")
		if _, err := h.Client.ApproveRun(ctx, run.ID); fault.CodeOf(err) != fault.Conflict {
			t.Fatalf("approving it gave %v", err)
		}
	})
}

func TestARunKeepsWhatItTested(t *testing.T) {
	release := make(chan struct{})
	h, agent := lt.Open(t), lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string { <-release; return "ok" })
	ctx, items := t.Context(), lt.Scenarios(3)
	h.Fill(t, "d", items)
	req := agent.Suite("concurrency: 1")
	req.Version = dataset.Draft
	run := lt.Must(h.Client.StartRun(ctx, "d", req))(t)
	lt.Must(h.Client.WriteItems(ctx, "d", dataset.Batch{Mode: dataset.Edit, Items: []dataset.Item{lt.Scenario("c2", "changed")}, Delete: []string{"c3"}}))(t)
	close(release)
	wantRun(t, h.Wait(run, nil)(t), eval.Completed, eval.Pass, eval.Tally{Passed: 3}, "")
	for range 2 {
		lt.Must(h.Sweeper.Sweep(ctx))(t)
		h.Advance(25 * time.Hour)
	}
	for i, item := range items {
		if frozen := lt.Must(h.Client.RunItem(ctx, run.ID, item.ID))(t); !reflect.DeepEqual(frozen, item) || agent.Turns()[i].Prompt != item.ID {
			t.Fatalf("the run has %s and sent %v", frozen.Data, agent.Turns())
		}
	}
	if _, err := h.Client.ApproveRun(ctx, run.ID); err == nil || !strings.Contains(err.Error(), "draft") {
		t.Fatalf("approving a run of the draft gave %v", err)
	}
}

func TestFilters(t *testing.T) {
	h, agent := lt.Open(t), lt.NewAgent(t, answersOK)
	items := lt.Scenarios(3)
	items[1].Data = json.RawMessage(`{"scenario_id":"c2","turns":[{"input":"c2"}],"metadata":{"area":"cards"}}`)
	h.Publish(t, "d", items)
	for filter, want := range map[string]struct {
		verdict eval.Outcome
		tested  []string
	}{
		"{ids: [c3, c1]}":           {eval.Pass, []string{"c1", "c3"}},
		"{metadata: {area: cards}}": {eval.Pass, []string{"c2"}},
		"{metadata: {area: loans}}": {eval.Error, nil},
		"{ids: [c1, c4]}":           {eval.Error, nil},
	} {
		run := h.Wait(h.Client.StartRun(t.Context(), "d", agent.Suite("filter: "+filter)))(t)
		var tested []string
		for _, s := range lt.All(t, h.Client.Scenarios(t.Context(), run.ID)) {
			tested = append(tested, s.ID)
		}
		if _, err := h.Client.ApproveRun(t.Context(), run.ID); run.Verdict != want.verdict || !slices.Equal(tested, want.tested) || err == nil {
			t.Errorf("filter %s: verdict %s, tested %v, approval error %v", filter, run.Verdict, tested, err)
		}
	}
}

func TestTheApprovedBaselineIsPerSuiteAndFixedAtTheStart(t *testing.T) {
	var broken atomic.Bool
	h, agent := lt.Open(t), lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string {
		if broken.Load() {
			return "no"
		}
		return "ok"
	})
	h.Publish(t, "d", lt.Scenarios(10))
	ctx, gated := t.Context(), agent.Suite("gate: {baseline: approved}")
	first := h.Wait(h.Client.StartRun(ctx, "d", gated))(t)
	wantRun(t, first, eval.Completed, eval.Error, eval.Tally{Passed: 10}, "evalgate run approve "+first.ID)
	lt.Must(h.Client.ApproveRun(ctx, first.ID))(t)
	wantRun(t, h.Wait(h.Client.StartRun(ctx, "d", gated))(t), eval.Completed, eval.Pass, eval.Tally{Passed: 10}, "")
	wantRun(t, h.Wait(h.Client.StartRun(ctx, "d", agent.Suite("name: other\ngate: {baseline: approved}")))(t), eval.Completed, eval.Error, eval.Tally{Passed: 10}, "approve")

	broken.Store(true)
	worse := h.Wait(h.Client.StartRun(ctx, "d", gated))(t)
	wantRun(t, worse, eval.Completed, eval.Fail, eval.Tally{Failed: 10}, "")
	lt.Must(h.Client.ApproveRun(ctx, worse.ID))(t)
	if child := h.Wait(h.Client.RetryRun(ctx, worse.ID))(t); child.Comparison.Baseline != first.ID || child.Verdict != eval.Fail {
		t.Fatalf("the retry was compared with %s: %s", child.Comparison.Baseline, child.Verdict)
	}
	// With no gate every attempt must pass, and naming an equally bad baseline does not lift that.
	ungated := agent.Suite("")
	ungated.Baseline = worse.ID
	wantRun(t, h.Wait(h.Client.StartRun(ctx, "d", ungated))(t), eval.Completed, eval.Fail, eval.Tally{Failed: 10}, "")
}

func TestOneIdempotencyKeyStartsOneRun(t *testing.T) {
	h, agent := lt.Open(t), lt.NewAgent(t, answersOK)
	h.Publish(t, "d", lt.Scenarios(2))
	var starters sync.WaitGroup
	for range 6 {
		starters.Go(func() {
			if _, err := h.Client.StartRun(t.Context(), "d", agent.Suite(""), client.IdempotencyKey("k")); err != nil {
				t.Error(err)
			}
		})
	}
	starters.Wait()
	runs := lt.All(t, h.Client.Runs(t.Context(), "d", ""))
	if h.Wait(runs[0], nil)(t); len(runs) != 1 || len(agent.Turns()) != 2 {
		t.Fatalf("%d runs made %d calls", len(runs), len(agent.Turns()))
	}
	if _, err := h.Client.StartRun(t.Context(), "d", agent.Suite("trials: 2"), client.IdempotencyKey("k")); fault.CodeOf(err) != fault.Conflict {
		t.Fatalf("another request under the key gave %v", err)
	}
}

func TestRunsAreRefusedBeforeAnyCall(t *testing.T) {
	h, agent := lt.Open(t), lt.NewAgent(t, answersOK)
	h.Publish(t, "d", lt.Scenarios(10_001))
	h.Publish(t, "e", lt.Scenarios(1))
	for want, req := range map[string]eval.Request{
		"1,000,000 attempts":   agent.Suite("trials: 100"),
		"concurrency":          agent.Suite("concurrency: 5000"),
		"is for dataset \"e\"": {Suite: "dataset: e\nagent: {url: " + agent.URL + "}"},
		"no version 7":         {Suite: agent.Suite("").Suite, Version: "7"},
		"run of dataset \"e\"": {Suite: agent.Suite("").Suite, Baseline: "e-20260101000000-00aaaaaa"},
		"there is no run":      {Suite: agent.Suite("").Suite, Baseline: "d-20260101000000-00aaaaaa"},
	} {
		if _, err := h.Client.StartRun(t.Context(), "d", req); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
	if len(agent.Turns()) > 0 {
		t.Fatalf("the agent saw %v", agent.Turns())
	}
}
