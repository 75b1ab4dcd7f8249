// Package gatetest has loopback stand-ins for an agent, CodePipeline, EventBridge, Scheduler and SNS.
package gatetest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
)

// Agent gives one reply to everything.
type Agent struct {
	URL string

	reply atomic.Pointer[string]
	held  sync.RWMutex
}

// NewAgent starts one that lasts as long as the test.
func NewAgent(t testing.TB, reply string) *Agent {
	a := &Agent{}
	a.Say(reply)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		a.held.RLock()
		defer a.held.RUnlock()
		if reply := *a.reply.Load(); reply == "" {
			http.Error(w, "out of order", http.StatusInternalServerError)
		} else {
			answer(w, reply)
		}
	}))
	t.Cleanup(server.Close)
	a.URL = server.URL
	return a
}

// Say changes the reply. With "" the agent answers with a server error.
func (a *Agent) Say(reply string) { a.reply.Store(&reply) }

// Hold keeps the agent from answering until release is called or the test ends.
func (a *Agent) Hold(t testing.TB) (release func()) {
	a.held.Lock()
	release = sync.OnceFunc(a.held.Unlock)
	t.Cleanup(release)
	return release
}

func answer(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // the caller notices a broken answer
}
