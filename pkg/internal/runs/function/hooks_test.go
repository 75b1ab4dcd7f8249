package function_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/tests/testenv"
)

const pythonShop = `
import time

orders = []

def note(event, call):
    with open("events", "a") as events:
        events.write(f"{event}:{call['metadata']['name']}\n")

def reset(call):
    note("setup", call)
    if call["scenario"]["scenario_id"] == "nosetup":
        raise OSError("the database is down")
    orders.clear()
    return {"customer": "c-" + call["metadata"]["name"]}

def reply(call):
    note("agent", call)
    if call["input"] == "raises":
        raise ValueError("no stock")
    if call["input"] == "hangs":
        time.sleep(600)
    if call["input"] != "lies":
        orders.append(call["setup"]["customer"])
    return "ordered for " + call["setup"]["customer"]

def inspect(call):
    note("teardown", call)
    if call["metadata"]["name"] == "noteardown":
        raise OSError("cannot look")
    return {"orders": orders, "had": call["setup"]}
`

var shopSuite = []string{
	"agent: {code: 'shop.py:reply'}", "setup: {code: 'shop.py:reset'}", "teardown: {code: 'shop.py:inspect'}",
	`evaluators:
- {type: contains, value: 'ordered for {{setup.customer}}'}
- {name: ordered, type: cel, expression: 'state.orders == [setup.customer] && state.had == setup'}`,
}

func TestASuiteChecksWhatTheAgentDidAndTeardownAlwaysRuns(t *testing.T) {
	need(t, "python3")
	names := []string{"honest", "lies", "raises", "nosetup", "noteardown"}
	d := newDesk(t, names...)
	d.File("shop.py", pythonShop)
	r := d.eval(1, shopSuite...)
	d.expect(r, "honest", eval.Pass)
	d.expect(r, "lies", eval.Fail, "ordered")
	d.expect(r, "raises", eval.Error, "no stock")
	d.expect(r, "nosetup", eval.Error, "the setup failed", "the database is down")
	d.expect(r, "noteardown", eval.Error, "the teardown failed", "cannot look")
	for _, name := range names {
		want := []string{"setup:" + name, "agent:" + name, "teardown:" + name}
		if name == "nosetup" {
			want = slices.Delete(want, 1, 2)
		}
		got := slices.DeleteFunc(d.lines("events"), func(event string) bool { return !strings.HasSuffix(event, ":"+name) })
		if !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}

	events := len(d.lines("events"))
	d.expect(d.run(1, "run", "rescore", r.ID), "honest", eval.Pass)
	if len(d.lines("events")) != events {
		t.Error("a rescore called the agent or a hook")
	}
}

func TestTeardownRunsAfterCtrlCAndTheRunResumes(t *testing.T) {
	need(t, "python3")
	d := newDesk(t, "hangs")
	d.File("shop.py", pythonShop)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	go func() {
		for ctx.Err() == nil && !slices.Contains(d.lines("events"), "agent:hangs") {
			time.Sleep(10 * time.Millisecond)
		}
		interrupt()
	}()
	r := d.RunContext(ctx, "eval", d.suite(shopSuite...))
	if events := d.lines("events"); r.Code != 3 || !slices.Contains(events, "teardown:hangs") {
		t.Fatalf("exit %d after %v: %s", r.Code, events, r.Stderr)
	}
	d.File("shop.py", strings.Replace(pythonShop, "time.sleep(600)", "pass", 1))
	_, err := serverOf(d).ResumeRun(t.Context(), onlyRun(d).ID)
	expectRefusal(t, "resuming through a server", err)
	d.Must("run", "resume", onlyRun(d).ID)
}

func onlyRun(d desk) (run eval.Run) {
	for found, err := range d.Client().Runs(d.t.Context(), "d", "") {
		if err != nil || run.ID != "" {
			d.t.Fatalf("there is more than one run, or %v", err)
		}
		run = found
	}
	return run
}

// world is a service whose agent adds an order to the basket that a setup made.
type world struct {
	*httptest.Server
	mutex   sync.Mutex
	baskets map[string]int
	// refusals is how many of the agent's turns are still to be answered with 429, after they have taken effect.
	refusals atomic.Int32
}

type call struct {
	SessionID string `json:"session_id"`
	Basket    string
	Setup     struct{ Basket string }
}

func newWorld(t *testing.T, token string) *world {
	w := &world{baskets: map[string]int{}}
	w.Server = httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		var c call
		if json.NewDecoder(r.Body).Decode(&c) != nil || r.URL.Path != "/agent" && r.Header.Get("Authorization") != "Bearer "+token {
			http.Error(out, "who are you?", http.StatusUnauthorized)
			return
		}
		out.Header().Set("Content-Type", "application/json")
		answer := w.answer(r.URL.Path, c)
		if r.URL.Path == "/agent" && w.refusals.Add(-1) >= 0 {
			out.WriteHeader(http.StatusTooManyRequests)
		}
		fmt.Fprint(out, answer)
	}))
	t.Cleanup(w.Close)
	return w
}

func (w *world) answer(path string, c call) string {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	switch path {
	case "/setup":
		w.baskets["b-"+c.SessionID] = 0
		return fmt.Sprintf(`{"basket": "b-%s"}`, c.SessionID)
	case "/agent":
		w.baskets[c.Basket]++
		return `{"output": "ok"}`
	case "/teardown":
		defer delete(w.baskets, c.Setup.Basket)
		return fmt.Sprintf(`{"orders": %d}`, w.baskets[c.Setup.Basket])
	}
	return "true"
}

func (w *world) agent() string {
	return "agent: {url: " + w.URL + "/agent, request: {prompt: '{{input}}', basket: '{{setup.basket}}'}}"
}

const twoOrders = "evaluators: [{type: cel, expression: 'state.orders == 2'}]"

func TestHooksByAddress(t *testing.T) {
	d, w := newDesk(t, "a|again", "b|again"), newWorld(t, "a-long-hook-token")
	t.Setenv("HOOK_TOKEN", "a-long-hook-token")
	setup, teardown := "setup: {url: "+w.URL+"/setup, secret: 'env:HOOK_TOKEN'}", "teardown: {url: "+w.URL+"/teardown, secret: 'env:HOOK_TOKEN'}"
	if d.eval(0, w.agent(), setup, teardown, twoOrders, "trials: 5"); len(w.baskets) != 0 {
		t.Errorf("baskets were left: %v", w.baskets)
	}
	d.expect(d.eval(3, w.agent(), "setup: {url: "+w.URL+"/setup}", teardown, twoOrders), "a", eval.Error, "the setup failed", "401")
	d.expect(d.eval(3, w.agent(), setup, teardown, "evaluators: [{type: contains, value: '{{setup.typo}}', not: true}]"),
		"a", eval.Error, "{{setup.typo}}")
	d.Exits(2, []string{"eval", d.suite(w.agent(), setup, twoOrders)}, "add a teardown")
	d.Exits(2, []string{"eval", d.suite(w.agent(), teardown, twoOrders)}, "{{setup.basket}}")
}

func TestAThrottledAttemptStartsAgainInANewWorld(t *testing.T) {
	d, w := newDesk(t, "a|again"), newWorld(t, "a-long-hook-token")
	t.Setenv("HOOK_TOKEN", "a-long-hook-token")
	setup := "setup: {url: " + w.URL + "/setup, secret: 'env:HOOK_TOKEN'}"
	w.refusals.Store(2)
	if d.eval(0, w.agent(), setup, "teardown: {url: "+w.URL+"/teardown, secret: 'env:HOOK_TOKEN'}", twoOrders); len(w.baskets) != 0 {
		t.Errorf("baskets were left: %v", w.baskets)
	}
	w.refusals.Store(1)
	d.expect(d.eval(3, w.agent(), setup, "teardown: {url: "+w.URL+"/teardown}", twoOrders), "a", eval.Error, "429", "and then the teardown failed")
	if len(w.baskets) != 1 {
		t.Errorf("a session began after a teardown had failed: %v", w.baskets)
	}
}

func TestHooksInLambda(t *testing.T) {
	d, w := newDesk(t, "a|again"), newWorld(t, "")
	aws := attempttest.Start(t)
	testenv.SealAWS(t, aws.URL)
	for _, name := range []string{"setup", "teardown"} {
		aws.AddFunction(name, func(event json.RawMessage) (string, error) {
			var c call
			err := json.Unmarshal(event, &c)
			return w.answer("/"+name, c), err
		})
	}
	aws.AddFunction("raises", func(json.RawMessage) (string, error) { return "", errors.New("no table") })
	aws.AddFunction("proxied", func(json.RawMessage) (string, error) { return `{"statusCode": 500, "body": "no table"}`, nil })
	d.eval(0, w.agent(), "setup: {lambda: setup}", "teardown: {lambda: teardown}", twoOrders)
	for _, name := range []string{"raises", "proxied"} {
		d.expect(d.eval(3, w.agent(), "setup: {lambda: "+name+"}", "teardown: {lambda: teardown}", twoOrders), "a", eval.Error, "no table")
	}
	aws.Deny("teardown")
	if r := d.eval(3, w.agent(), "setup: {lambda: setup}", "teardown: {lambda: teardown}", twoOrders); len(w.baskets) != 0 ||
		!strings.Contains(strings.Join(r.Reasons, ""), "lambda:InvokeFunction") {
		t.Errorf("a teardown that may not be called left %v, and the reasons %q", w.baskets, r.Reasons)
	}
}

func TestMistakesInAFunctionsSettingsAreNamed(t *testing.T) {
	d := newDesk(t, "a")
	for setting, want := range map[string]string{
		"setup: {}":                              "needs one of code, url, lambda",
		"setup: {code: 'a.py:f', lambda: f}":     "keep one",
		"teardown: {url: localhost}":             "not a web address",
		"teardown: {lambda: f, secret: 'env:A'}": "only to a function given by url",
		"teardown: {lambda: f, timeout: -1s}":    "teardown.timeout",
		"evaluators: [{type: code}]":             "code needs it",
		"evaluators: [{type: http, url: 'http://127.0.0.1:9', secret: hunter2}]": "never the value",
		"evaluators: [{type: http, url: 'http://127.0.0.1:9', threshold: 3}]":    "from 0 to 1",
		"setup: {url: 'http://127.0.0.1:9/seed?api_key=0123456789abcdef'}":       "key in its query",
		"folder: /": "folder",
		"'-': /":    "line 3",
	} {
		d.Exits(2, []string{"eval", d.suite("agent: {url: 'http://127.0.0.1:9'}", setting)}, want)
	}
}
