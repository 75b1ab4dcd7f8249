package localtest

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/datasets/catalog"
)

// Fill creates a scenario dataset with any number of items, in one write.
func (h *Home) Fill(t Failer, name string, items []dataset.Item) {
	t.Helper()
	stage := Must(catalog.NewStage(dataset.Layout{Schema: dataset.Scenarios}))(t)
	defer stage.Close()
	for _, item := range items {
		if problems := Must(stage.Add(catalog.Row{Item: item}))(t); problems != nil {
			t.Fatalf("%v", problems)
		}
	}
	Must(h.Catalog.Apply(context.Background(), catalog.Target{Project: "default", Name: name}, stage, catalog.Merge{Create: &dataset.Spec{}}))(t)
}

// Publish is Fill, and publishes the items as version 1.
func (h *Home) Publish(t Failer, name string, items []dataset.Item) {
	t.Helper()
	h.Fill(t, name, items)
	Must(h.Client.Publish(context.Background(), name, dataset.Publication{}))(t)
}

// Wait returns a run that was just started, once it has finished. Use it as Wait(start())(t).
func (h *Home) Wait(run eval.Run, err error) func(Failer) eval.Run {
	if err == nil {
		run, err = h.Client.WaitRun(context.Background(), run.ID, nil)
	}
	return Must(run, err)
}

// Turn is one call that an Agent received.
type Turn struct{ Session, Prompt string }

// Agent is an HTTP agent on loopback that remembers what it was sent.
type Agent struct {
	URL     string
	Handler http.Handler

	mutex          sync.Mutex
	turns          []Turn
	inFlight, peak int
}

// NewAgent starts one. reply returns the answer's text; to do anything else it uses w and returns "".
func NewAgent(t testing.TB, reply func(w http.ResponseWriter, r *http.Request, turn Turn) string) *Agent {
	a := &Agent{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Prompt string }
		if body, err := io.ReadAll(r.Body); err != nil || json.Unmarshal(body, &request) != nil {
			http.Error(w, "not a prompt", http.StatusBadRequest)
			return
		}
		turn := Turn{r.Header.Get("X-Amzn-Bedrock-AgentCore-Runtime-Session-Id"), request.Prompt}
		a.mutex.Lock()
		a.turns, a.inFlight, a.peak = append(a.turns, turn), a.inFlight+1, max(a.peak, a.inFlight+1)
		a.mutex.Unlock()
		text := reply(w, r, turn)
		a.mutex.Lock()
		a.inFlight--
		a.mutex.Unlock()
		if text != "" {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(text) // the caller may have hung up
		}
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	a.URL, a.Handler = server.URL, server.Config.Handler
	return a
}

// Turns returns the calls so far.
func (a *Agent) Turns() []Turn {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return slices.Clone(a.turns)
}

// Peak returns the most calls that were in flight at once.
func (a *Agent) Peak() int {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.peak
}

// CheckNoTurnRepeats fails the test if any session received the same message twice.
func (a *Agent) CheckNoTurnRepeats(t Failer) {
	t.Helper()
	seen := map[Turn]bool{}
	for _, turn := range a.Turns() {
		if seen[turn] {
			t.Fatalf("session %s received %q twice", turn.Session, turn.Prompt)
		}
		seen[turn] = true
	}
}

// Suite returns a request for a suite on dataset "d" that passes replies which contain "ok". more is further YAML.
func (a *Agent) Suite(more string) eval.Request {
	return eval.Request{Suite: "dataset: d\nevaluators: [{type: contains, value: ok}]\nagent:\n  url: " + a.URL + "\n" + more}
}
