package local_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/app"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/runs/runner"
	"evalgate/pkg/internal/tests/testenv"
)

// The injected faults are logged as internal errors, which would bury a real failure.
func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

var errInjected = errors.New("injected fault")

// mishaps are what can happen to one call. delay is seeded.
var mishaps = map[string]func(do func() error, delay time.Duration) error{
	"failed":   func(func() error, time.Duration) error { return errInjected },
	"delayed":  func(do func() error, delay time.Duration) error { time.Sleep(delay); return do() },
	"repeated": func(do func() error, _ time.Duration) error { _ = do(); return do() },
	"lost":     func(do func() error, _ time.Duration) error { _ = do(); return errInjected },
}

// disturber passes each call through, but for one.
type disturber struct {
	mishap func(func() error, time.Duration) error
	at     int64
	calls  atomic.Int64
}

func (d *disturber) call(do func() error) error {
	if d.calls.Add(1) != d.at {
		return do()
	}
	return d.mishap(do, time.Duration(rand.New(rand.NewPCG(1, uint64(d.at))).IntN(40))*time.Millisecond)
}

// store leaves alone a read that has been made four times: that is a client polling, which would make the number of calls depend on the machine's speed.
func (d *disturber) store() lt.Hook {
	var mutex sync.Mutex
	seen := map[lt.Call]int{}
	return func(call lt.Call, do func() error) error {
		mutex.Lock()
		seen[call]++
		again := seen[call] > 4
		mutex.Unlock()
		if again && (call.Op == "get" || call.Op == "list") {
			return do()
		}
		return d.call(do)
	}
}

// handler disturbs requests: a failure is a 500, and a lost answer a dropped connection.
// A network does not repeat a POST, so there a repeat is of the answer's bytes.
func (d *disturber) handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, served := httptest.NewRecorder(), 0
		err := d.call(func() error {
			if served++; served == 1 {
				next.ServeHTTP(answer, r)
			}
			return nil
		})
		switch {
		case err != nil && served == 0:
			http.Error(w, "injected", http.StatusInternalServerError)
		case err != nil:
			panic(http.ErrAbortHandler)
		default:
			w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
			w.WriteHeader(answer.Code)
			_, _ = w.Write(bytes.Repeat(answer.Body.Bytes(), served))
		}
	})
}

// inTurn plays a story once for each mishap at each of the story's calls.
func inTurn(t *testing.T, story func(t *testing.T, d *disturber)) {
	for name, mishap := range mishaps {
		for at, reached := int64(1), true; reached; at++ {
			d := &disturber{mishap: mishap, at: at}
			if !t.Run(fmt.Sprintf("call %d %s", at, name), func(t *testing.T) { story(t, d) }) {
				return
			}
			if reached = d.calls.Load() >= at; at == 1 && !reached {
				t.Fatal("the story made no call")
			}
		}
	}
}

func brisk(c *app.Config) {
	c.Pace = runner.Pace{Flush: time.Millisecond, Lease: 2 * time.Second}
}

func holds(t *testing.T, h *lt.Home, version string) []dataset.Item {
	t.Helper()
	return lt.All(t, h.Client.Items(t.Context(), dataset.Ref{Name: "d", Version: version}))
}

func TestAnImportIsWholeOrNothingUnderFaults(t *testing.T) {
	old, next := lt.Scenarios(3), lt.Scenarios(300)[1:]
	var file []byte
	for _, item := range next {
		file = append(append(file, item.Data...), '\n')
	}
	inTurn(t, func(t *testing.T, d *disturber) {
		h := lt.Open(t)
		h.Publish(t, "d", old)
		h.Intercept(d.store())
		_, err := h.Client.Import(t.Context(), "d", bytes.NewReader(file), int64(len(file)), dataset.ImportOptions{Mode: dataset.Replace})
		h.Intercept(nil)
		want := next
		if err != nil {
			want = old
		}
		if draft := holds(t, h, "draft"); !reflect.DeepEqual(draft, want) || !reflect.DeepEqual(holds(t, h, "1"), old) {
			t.Fatalf("the import returned %v and left %d items", err, len(draft))
		}
	})
}

func TestAPublishHappensOnceUnderFaults(t *testing.T) {
	inTurn(t, func(t *testing.T, d *disturber) {
		h := lt.Open(t)
		h.Fill(t, "d", lt.Scenarios(3))
		h.Intercept(d.store())
		v := lt.Must(h.Client.Publish(t.Context(), "d", dataset.Publication{Label: "1.0.0"}))(t)
		h.Intercept(nil)
		if versions := lt.All(t, h.Client.Versions(t.Context(), "d")); len(versions) != 1 || v.Number != 1 || len(holds(t, h, "1.0.0")) != 3 {
			t.Fatalf("published %+v; there are %+v", v, versions)
		}
	})
}

func TestASweepLosesNothingUnderFaults(t *testing.T) {
	inTurn(t, func(t *testing.T, d *disturber) {
		h, ctx := lt.Open(t), t.Context()
		h.Publish(t, "d", lt.Scenarios(3))
		for _, id := range []string{"c1", "c2"} {
			lt.Must(h.Client.WriteItems(ctx, "d", dataset.Batch{Delete: []string{id}}))(t)
		}
		for pass := range 4 {
			if h.Intercept(nil); pass < 2 {
				h.Intercept(d.store())
			}
			if _, err := h.Sweeper.Sweep(ctx); err != nil && !errors.Is(err, errInjected) {
				t.Fatal(err)
			}
			h.Advance(25 * time.Hour)
		}
		if blobs := lt.All(t, h.Config.Store.Blobs.List(ctx, "data/")); len(blobs) != 6 || len(holds(t, h, "1")) != 3 || len(holds(t, h, "draft")) != 1 {
			t.Fatalf("%d blobs remain, where the draft and the version need three each", len(blobs))
		}
	})
}

// runStory runs three scenarios twice each. The agent fails c2, so a pass would be falsely green.
func runStory(t *testing.T, disturb func(h *lt.Home, agent, models http.Handler) (http.Handler, http.Handler)) (eval.Run, *lt.Home) {
	agent := lt.NewAgent(t, func(_ http.ResponseWriter, _ *http.Request, turn lt.Turn) string {
		if turn.Prompt == "c2" {
			return "rude"
		}
		return "polite"
	})
	models := attempttest.New()
	models.AddModel("judge", attempttest.Judge(func(_, recording string) bool { return !strings.Contains(recording, "rude") }))
	h := lt.Open(t, brisk)
	var items []dataset.Item
	for _, id := range []string{"c1", "c2", "c3"} {
		items = append(items, dataset.Item{Data: fmt.Appendf(nil, `{"scenario_id":%q,"turns":[{"input":"hello"},{"input":%[1]q}],"assertions":["Is civil"]}`, id)})
	}
	h.Publish(t, "d", items)
	agentFront, modelsFront := disturb(h, agent.Handler, models)
	agentServer, modelsServer := httptest.NewServer(agentFront), httptest.NewServer(modelsFront)
	t.Cleanup(agentServer.Close)
	t.Cleanup(modelsServer.Close)
	testenv.SealAWS(t, modelsServer.URL)

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	suite := "dataset: d\ntrials: 2\nconcurrency: 6\njudge: {model: judge}\nagent: {url: " + agentServer.URL + ", response: $}"
	started := lt.Must(h.Client.StartRun(ctx, "d", eval.Request{Suite: suite}))(t)
	run := lt.Must(h.Client.WaitRun(ctx, started.ID, nil))(t)
	h.Intercept(nil)

	var counted eval.Tally
	for i, a := range lt.All(t, h.Client.Attempts(ctx, run.ID, eval.AttemptQuery{Transcripts: true})) {
		if counted.Add(a.Outcome); a.Number != i || a.Outcome != eval.Error && (a.Outcome == eval.Fail) != (a.Scenario == "c2") {
			t.Fatalf("attempt %d is %+v", i, a)
		}
	}
	agent.CheckNoTurnRepeats(t)
	if run.Verdict == eval.Pass || counted != run.Tally || counted.Total() != 6 || len(lt.All(t, h.Client.Runs(ctx, "d", ""))) != 1 {
		t.Fatalf("the run is %+v, and its attempts are %+v", run, counted)
	}
	return run, h
}

var undisturbed = eval.Tally{Passed: 4, Failed: 2}

func TestAStoreFaultChangesNoResult(t *testing.T) {
	inTurn(t, func(t *testing.T, d *disturber) {
		run, _ := runStory(t, func(h *lt.Home, agent, models http.Handler) (http.Handler, http.Handler) {
			h.Intercept(d.store())
			return agent, models
		})
		if run.Tally != undisturbed || run.Verdict != eval.Fail {
			t.Fatalf("the run is %+v", run)
		}
	})
}

func TestAnAgentFaultCostsOneAttemptWhichARetryRecovers(t *testing.T) {
	inTurn(t, func(t *testing.T, d *disturber) {
		run, h := runStory(t, func(_ *lt.Home, agent, models http.Handler) (http.Handler, http.Handler) {
			return d.handler(agent), models
		})
		if retried := h.Wait(h.Client.RetryRun(t.Context(), run.ID))(t); run.Errors > 1 || retried.Tally != undisturbed {
			t.Fatalf("the run has %+v, and its retry %+v", run.Tally, retried.Tally)
		}
	})
}

func TestAModelFaultChangesNoResult(t *testing.T) {
	inTurn(t, func(t *testing.T, d *disturber) {
		run, _ := runStory(t, func(_ *lt.Home, agent, models http.Handler) (http.Handler, http.Handler) {
			return agent, d.handler(models)
		})
		if run.Tally != undisturbed {
			t.Fatalf("the run is %+v", run)
		}
	})
}
