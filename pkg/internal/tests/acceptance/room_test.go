//go:build linux

package acceptance_test

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"

	"evalgate/pkg/eval"
	lt "evalgate/pkg/internal/local/localtest"
)

func TestAReplyThatEndsLateNeverPassesForHavingWaitedForRoom(t *testing.T) {
	s, text := newShell(t), prose(300_000)
	agent := lt.NewAgent(t, func(w http.ResponseWriter, _ *http.Request, _ lt.Turn) string {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `"`+text)
		w.(http.Flusher).Flush()
		time.Sleep(600 * time.Millisecond)
		_, _ = io.WriteString(w, `"`)
		return ""
	})
	s.must("dataset", "create", "d", "--from", s.write("d.jsonl", scenarios(32, "question")))
	cmd := s.evalgate("eval", "--json", s.write("s.yaml", []byte(
		"dataset: d@draft\nagent: {url: "+agent.URL+"}\nconcurrency: 32\nevaluators: [{type: latency, max: 500ms}]")))
	cmd.Env = append(cmd.Env, "GOMEMLIMIT=60MiB")
	out, _ := cmd.Output() // the gate does not pass
	var run eval.Run
	if err := json.Unmarshal(out, &run); err != nil || run.Passed > 0 || run.Total() != 32 {
		t.Fatalf("got %+v, %v", run.Tally, err)
	}
	attempts := decode[[]eval.Attempt](s, "run", "attempts", run.ID)
	if !slices.ContainsFunc(attempts, func(a eval.Attempt) bool { return a.RunnerWaitMS > 100 }) {
		t.Error("no reply waited for room")
	}
}
