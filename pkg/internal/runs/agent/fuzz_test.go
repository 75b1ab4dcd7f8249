package agent_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/agent"
)

func FuzzAnyReplyIsAnErrorOrCanBeStored(f *testing.F) {
	type answer struct{ contentType, body string }
	var next atomic.Pointer[answer]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", next.Load().contentType)
		_, _ = io.WriteString(w, next.Load().body)
	}))
	f.Cleanup(server.Close)
	var agents []agent.Agent
	for _, spec := range []eval.Agent{{URL: server.URL}, {URL: server.URL, Response: "$.output", Tools: "$.calls"}} {
		a, err := agent.New(f.Context(), spec, agent.Options{})
		if err != nil {
			f.Fatal(err)
		}
		agents = append(agents, a)
	}
	f.Add(`{"output":"hi","calls":["a",{"name":"b","arguments":"{\"n\":1}","result":2}]}`)
	f.Add("event: x\r\ndata: \"a\"\r\n\r\n" + events(`{"output":"b","calls":[{"function":{"name":"c"}}]}`, "[DONE]"))
	f.Add(events(`{"event":{"contentBlockStart":{"start":{"toolUse":{"name":"a","toolUseId":"1"}}}}}`, `{"event":{"contentBlockDelta":{"delta":{"toolUse":{"input":"{\"n\""}}}}}`,
		`{"message":{"role":"user","content":[{"toolResult":{"toolUseId":"1","content":[{"text":"x"}]}}]}}`))
	f.Fuzz(func(t *testing.T, body string) {
		for _, contentType := range []string{asJSON, asStream} {
			next.Store(&answer{contentType, body})
			for _, a := range agents {
				reply, err := a.Send(t.Context(), &agent.Call{SessionID: "session", Input: json.RawMessage(`"hello"`)})
				if err != nil {
					continue
				}
				if stored, err := json.Marshal(reply); err != nil || !utf8.Valid(stored) || !utf8.ValidString(reply.Text) {
					t.Fatalf("as %s, it gave %+v: %v", contentType, reply, err)
				}
			}
		}
	})
}
