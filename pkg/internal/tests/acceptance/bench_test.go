//go:build linux

package acceptance_test

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"evalgate/pkg/eval"
	lt "evalgate/pkg/internal/local/localtest"
)

// samples collects whole-process measurements, and reports their medians.
type samples struct {
	seconds, cpuSeconds, megabytes []float64
	// mayFail leaves it to the caller to check the output.
	mayFail bool
}

// measure runs a command under GNU time, because Linux would charge a direct child with this process's memory.
func (m *samples) measure(s shell, cmd *exec.Cmd) []byte {
	s.Helper()
	timer, err := exec.LookPath("time")
	if err != nil {
		s.Skip("measuring memory needs GNU time")
	}
	report := filepath.Join(s.dir, "peak")
	cmd.Path, cmd.Args = timer, append([]string{timer, "-q", "-f", "%M", "-o", report}, cmd.Args...)
	start := time.Now()
	out, err := run(cmd)
	if err != nil && !m.mayFail {
		s.Fatal(err)
	}
	m.seconds = append(m.seconds, time.Since(start).Seconds())
	m.cpuSeconds = append(m.cpuSeconds, (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds())
	m.megabytes = append(m.megabytes, lt.Must(strconv.ParseFloat(strings.TrimSpace(string(lt.Must(os.ReadFile(report))(s))), 64))(s)/1024)
	return out
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (m *samples) report(b *testing.B, prefix string) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(m.seconds), prefix+"s")
	b.ReportMetric(median(m.cpuSeconds), prefix+"cpu-s")
	b.ReportMetric(median(m.megabytes), prefix+"MB")
}

// benchAgent answers "ok" after the time that delay gives for the number in the prompt, and counts its calls.
func benchAgent(b *testing.B, delay func(n int) time.Duration) (string, *atomic.Int64) {
	var calls atomic.Int64
	number := regexp.MustCompile(`\d+`)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		n, _ := strconv.Atoi(string(number.Find(body)))
		calls.Add(1)
		time.Sleep(delay(n))
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"output":"ok"}`)
	}))
	b.Cleanup(server.Close)
	return server.URL, &calls
}

func fifty(int) time.Duration { return 50 * time.Millisecond }

// prepareEval publishes n scenarios, and returns the arguments that run them.
func prepareEval(s shell, n, concurrency int, url string) []string {
	s.must("dataset", "create", "d", "--from", s.write("d.jsonl", scenarios(n, "question")))
	s.must("dataset", "publish", "d")
	suite := fmt.Appendf(nil, "dataset: d\nagent: {url: %s, response: $.output}\nconcurrency: %d\nevaluators: [{type: contains, value: ok}]\n", url, concurrency)
	return []string{"eval", s.write("s.yaml", suite)}
}

// idealSchedule is how long the delays take when each goes, in order, to the first free slot, at no other cost.
func idealSchedule(n, slots int, delay func(int) time.Duration) time.Duration {
	busy := make([]time.Duration, slots)
	for i := range n {
		busy[slices.Index(busy, slices.Min(busy))] += delay(i)
	}
	return slices.Max(busy)
}

// longTail is log-normal with sigma 1 around a median, and the same for the same seed and n.
func longTail(seed uint64, median time.Duration) func(int) time.Duration {
	return func(n int) time.Duration {
		return time.Duration(float64(median) * math.Exp(rand.New(rand.NewPCG(seed, uint64(n))).NormFloat64()))
	}
}

func BenchmarkEval(b *testing.B) {
	for _, c := range []struct {
		name           string
		n, concurrency int
		delay          func(int) time.Duration
	}{
		{"1000", 1000, 64, fifty},
		{"10000", 10_000, 64, fifty},
		{"10000-long-tail", 10_000, 64, longTail(1, 30*time.Millisecond)},
		{"10000-long-tail-4-lanes", 10_000, 256, longTail(1, 100*time.Millisecond)},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := newShell(b)
			url, _ := benchAgent(b, c.delay)
			args := prepareEval(s, c.n, c.concurrency, url)
			var m samples
			for b.Loop() {
				m.measure(s, s.evalgate(args...))
			}
			m.report(b, "")
			b.ReportMetric(median(m.seconds)/idealSchedule(c.n, c.concurrency, c.delay).Seconds(), "x-ideal")
		})
	}
}

// BenchmarkAgainstPromptfoo takes turns with the program in $EVALGATE_PROMPTFOO, on the same agent.
func BenchmarkAgainstPromptfoo(b *testing.B) {
	entry := os.Getenv("EVALGATE_PROMPTFOO")
	if entry == "" {
		b.Skip("EVALGATE_PROMPTFOO is not set; `make bench` installs it")
	}
	s := newShell(b)
	url, calls := benchAgent(b, fifty)
	// promptfoo reports to its maker even with telemetry off. This proxy turns that away.
	proxy := httptest.NewServer(http.NotFoundHandler())
	defer proxy.Close()
	var tests []string
	for i := range 1000 {
		tests = append(tests, fmt.Sprintf(`{"vars":{"q":"question %d"},"assert":[{"type":"contains","value":"ok"}]}`, i))
	}
	s.write("peer.json", fmt.Appendf(nil, `{"prompts":["{{q}}"],"tests":[%s],"providers":[{"id":"http","config":{"url":%q,"method":"POST",`+
		`"headers":{"Content-Type":"application/json"},"body":{"prompt":"{{prompt}}"},"transformResponse":"json.output"}}]}`, strings.Join(tests, ","), url))
	args := prepareEval(s, 1000, 64, url)
	var ours, theirs samples
	for b.Loop() {
		calls.Store(0)
		ours.measure(s, s.evalgate(args...))
		peer := s.program("node", entry, "eval", "-c", "peer.json", "-j", "64", "--no-cache", "--no-share", "--no-table", "--no-progress-bar")
		peer.Env = append(peer.Env, "PROMPTFOO_CONFIG_DIR="+filepath.Join(s.dir, "peer"), "PROMPTFOO_DISABLE_TELEMETRY=1", "PROMPTFOO_DISABLE_UPDATE=1",
			"PROMPTFOO_DISABLE_SHARING=1", "PROMPTFOO_DISABLE_REMOTE_GENERATION=true")
		for name, value := range map[string]string{"https_proxy": proxy.URL, "http_proxy": proxy.URL, "no_proxy": "127.0.0.1"} {
			peer.Env = append(peer.Env, name+"="+value, strings.ToUpper(name)+"="+value)
		}
		if theirs.measure(s, peer); calls.Load() != 2000 {
			b.Fatalf("the agent had %d calls, not 1,000 from each", calls.Load())
		}
	}
	ours.report(b, "")
	theirs.report(b, "promptfoo-")
	b.ReportMetric(median(theirs.seconds)/median(ours.seconds), "x-faster")
	b.ReportMetric(median(theirs.megabytes)/median(ours.megabytes), "x-smaller")
}

// BenchmarkScale measures each step at three sizes, with an agent that answers at once.
// Store calls are counted on the same steps in process, by BenchmarkStoreCalls.
func BenchmarkScale(b *testing.B) {
	url, _ := benchAgent(b, func(int) time.Duration { return 0 })
	for _, n := range []int{1000, 10_000, 100_000} {
		s := newShell(b)
		evalArgs := prepareEval(s, n, 64, url)
		baseline := decode[eval.Run](s, evalArgs...).ID
		s.must("dataset", "import", "d", s.write("other.jsonl", bytes.ReplaceAll(scenarios(n, "question"), []byte(`0"}]`), []byte(`0?"}]`))), "--mode", "replace")
		created := 0
		for _, step := range []struct {
			name string
			args func() []string
		}{
			{"import", func() []string {
				created++
				return []string{"dataset", "create", fmt.Sprint("e", created), "--from", "d.jsonl"}
			}},
			{"export", func() []string { return []string{"dataset", "export", "d@1", "-o", "out.jsonl"} }},
			{"diff", func() []string { return []string{"dataset", "diff", "d@1", "d"} }},
			{"run", func() []string { return append(evalArgs, "--baseline", baseline) }},
			{"compare", func() []string {
				return []string{"run", "compare", baseline, decode[[]eval.Run](s, "run", "list")[0].ID}
			}},
			{"report", func() []string {
				return []string{"run", "show", baseline, "--junit", "junit.xml", "--html", "report.html"}
			}},
		} {
			b.Run(fmt.Sprintf("%s/%d", step.name, n), func(b *testing.B) {
				var m samples
				for b.Loop() {
					m.measure(shell{b, s.dir}, s.evalgate(step.args()...))
				}
				m.report(b, "")
			})
		}
	}
}

// BenchmarkLanes simulates the AWS schedule: attempts dealt round-robin into lanes, each invocation starting turns
// only while their timeout fits, draining, and pausing a second. It reports the mean and the worst of 20 seeds.
func BenchmarkLanes(b *testing.B) {
	const timeout, invocation, pause = time.Minute, 14*time.Minute + 30*time.Second, time.Second
	for _, c := range [][2]int{{1000, 50}, {10_000, 200}, {100_000, 1000}} {
		n, concurrency := c[0], c[1]
		b.Run(fmt.Sprintf("%d-at-%d", n, concurrency), func(b *testing.B) {
			var sum, worst float64
			for seed := range uint64(20) {
				tail := longTail(seed, 10*time.Second)
				delay := func(i int) time.Duration { return min(tail(i), timeout) }
				lanes, longest := (concurrency+63)/64, time.Duration(0)
				for lane := range lanes {
					slots := (concurrency + lanes - 1 - lane) / lanes
					busy, began := make([]time.Duration, slots), time.Duration(0)
					for i := lane; i < n; i += lanes {
						if slices.Min(busy)+timeout > began+invocation {
							began = slices.Max(busy) + pause
							busy = slices.Repeat([]time.Duration{began}, slots)
						}
						busy[slices.Index(busy, slices.Min(busy))] += delay(i)
					}
					longest = max(longest, slices.Max(busy))
				}
				ratio := float64(longest) / float64(idealSchedule(n, concurrency, delay))
				sum, worst = sum+ratio, max(worst, ratio)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(sum/20, "x-ideal")
			b.ReportMetric(worst, "x-ideal-worst")
		})
	}
}
