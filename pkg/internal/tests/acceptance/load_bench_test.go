//go:build linux

package acceptance_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"evalgate/pkg/eval"
)

// underLoad is a run that strains the runner. It passes, unless its replies are too long for a transcript.
type underLoad struct {
	name                          string
	scenarios, turns, concurrency int
	// The agent answers with reply, of contentType, after delay.
	delay              time.Duration
	contentType, reply string
	evaluator          string
	// worker gives the process the memory limit that a Lambda worker of the default size gives itself.
	worker bool
}

const (
	megabyte  = 1 << 20
	findsOK   = "{type: contains, value: ok}"
	findsLeak = `{type: pii, value: "{{metadata.account}}"}`
	// tooLong ends the name of a run in which every attempt is an error.
	tooLong = "-too-long"
	// mostMegabytes is what no run may take.
	mostMegabytes = 700
)

// prose is so many bytes of random words, which compress about as text does.
func prose(size int) string {
	random, text := rand.New(rand.NewPCG(1, 2)), make([]byte, size)
	for i := range text {
		text[i] = "etaoinshrdlucmfwyp    "[random.IntN(22)]
	}
	return string(text)
}

func document(size int) string { return `{"output":"ok ` + prose(size) + `"}` }

func (u underLoad) prepare(b *testing.B) (s shell, args []string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		time.Sleep(u.delay)
		w.Header().Set("Content-Type", u.contentType)
		_, _ = io.WriteString(w, u.reply)
	}))
	b.Cleanup(server.Close)
	var file []byte
	for i := range u.scenarios {
		file = fmt.Appendf(file, `{"scenario_id":"c%d","turns":[{"input":"I am user%[1]d@example.com"}%s],"metadata":{"account":"AC-%07[1]d"}}`+"\n",
			i, strings.Repeat(`,{"input":"and then?"}`, u.turns-1))
	}
	s = newShell(b)
	s.must("dataset", "create", "d", "--from", s.write("d.jsonl", file))
	s.must("dataset", "publish", "d")
	suite := fmt.Appendf(nil, "dataset: d\nagent: {url: %s, response: $.output, timeout: 5m}\nconcurrency: %d\nevaluators: [%s]\n",
		server.URL, u.concurrency, u.evaluator)
	return s, []string{"eval", s.write("s.yaml", suite), "--json"}
}

func (u underLoad) measure(b *testing.B) {
	s, args := u.prepare(b)
	var m samples
	want := eval.Tally{Passed: u.scenarios}
	if strings.HasSuffix(u.name, tooLong) {
		want, m.mayFail = eval.Tally{Errors: u.scenarios}, true
	}
	var medians, tails []float64
	for b.Loop() {
		cmd := s.evalgate(args...)
		if u.worker {
			cmd.Env = append(cmd.Env, "GOMEMLIMIT=768MiB")
		}
		var run eval.Run
		if err := json.Unmarshal(m.measure(s, cmd), &run); err != nil || run.Tally != want {
			b.Fatalf("got %+v, not %+v: %v", run.Tally, want, err)
		}
		medians, tails = append(medians, float64(run.Latency.P50)), append(tails, float64(run.Latency.P95))
	}
	if peak := slices.Max(m.megabytes); peak > mostMegabytes {
		b.Errorf("it took %.0f MiB", peak)
	}
	m.report(b, "")
	b.ReportMetric(median(medians), "latency-p50-ms")
	b.ReportMetric(median(tails), "latency-p95-ms")
}

// BenchmarkUnderLoad measures memory where a run holds the most, and the recorded latency where it computes the most.
func BenchmarkUnderLoad(b *testing.B) {
	const jsonType, events = "application/json", "text/event-stream"
	stream := strings.Repeat("data: "+document(1000)+"\n\n", 2000)
	mostlyIgnored := `{"output":"ok","debug":"` + prose(16*megabyte-100) + `"}`
	for _, u := range []underLoad{
		{"leaks-at-1024", 100_000, 1, 1024, time.Second / 5, jsonType, document(0), findsLeak, false},
		{"leaks-at-4096", 100_000, 1, 4096, time.Second, jsonType, document(0), findsLeak, false},
		{"2MB-documents-at-256", 512, 1, 256, fifty(0), jsonType, document(2 * megabyte), findsOK, false},
		{"2MB-streams-at-256", 512, 1, 256, fifty(0), events, stream, findsOK, false},
		{"worker-3MB-documents", 128, 1, 64, fifty(0), jsonType, document(3*megabyte - 1000), findsOK, true},
		{"worker-16MB-documents", 64, 1, 64, fifty(0), jsonType, mostlyIgnored, findsOK, true},
		{"worker-16MB-answers" + tooLong, 64, 1, 64, fifty(0), jsonType, document(16*megabyte - 100), findsOK, true},
		{"worker-100-turns-of-30KB", 128, 100, 64, 0, jsonType, document(30_000), findsOK, true},
		{"busy-scoring-at-256", 1024, 1, 256, fifty(0), jsonType, document(20_000), findsLeak, false},
	} {
		b.Run(u.name, u.measure)
	}
}
