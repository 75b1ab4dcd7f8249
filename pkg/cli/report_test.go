package cli_test

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/tests/clitest"
)

// gateRig runs suites of the dataset d against loopback agents.
type gateRig struct{ *clitest.CLI }

func newGateRig(t *testing.T) gateRig { return gateRig{clitest.New(t)} }

func (r gateRig) path(name string) string { return filepath.Join(r.Dir, name) }

func (r gateRig) read(name string) string {
	content, err := os.ReadFile(r.path(name))
	if err != nil {
		r.T.Fatal(err)
	}
	return string(content)
}

// agent serves answer, which is told how often it has had the prompt before. An empty output is HTTP 500.
func (r gateRig) agent(answer func(prompt string, before int) (output string, tools []string)) string {
	var mutex sync.Mutex
	seen, sessions := map[string]int{}, map[string]bool{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		mutex.Lock()
		defer mutex.Unlock()
		var body struct{ Prompt string }
		session := req.Header.Get("X-Amzn-Bedrock-AgentCore-Runtime-Session-Id")
		if err := json.NewDecoder(req.Body).Decode(&body); err != nil || sessions[session] {
			r.T.Errorf("a bad request (%v), or a session that was used before", err)
		}
		output, tools := answer(body.Prompt, seen[body.Prompt])
		seen[body.Prompt], sessions[session] = seen[body.Prompt]+1, true
		if output == "" {
			w.WriteHeader(http.StatusInternalServerError)
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"output": output, "tools": append([]string{}, tools...)})
	}))
	r.T.Cleanup(server.Close)
	return server.URL
}

// eval runs a suite of d with further settings, and writes every report.
func (r gateRig) eval(want int, url, settings string, flags ...string) eval.Run {
	r.T.Helper()
	suite := r.File("suite.yaml", "dataset: d\nagent: {url: '"+url+"', response: $.output, tools: $.tools}\n"+settings)
	return clitest.JSON[eval.Run](r.CLI, want, append(append([]string{"eval", suite}, flags...), "--junit", r.path("out/junit.xml"), "--html", r.path("out/page.html"), "--markdown", r.path("out/summary.md"))...)
}

func oneTurnScenario(id, input, expected string) string {
	line, _ := json.Marshal(map[string]any{"scenario_id": id, "turns": []map[string]string{{"input": input, "expected_response": expected}}})
	return string(line)
}

type junitCounts struct{ Tests, Failures, Errors, Skipped int }

// junit counts the file's elements, and checks them against the totals that it declares.
func (r gateRig) junit() (found junitCounts) {
	r.T.Helper()
	var declared string
	for decoder := xml.NewDecoder(strings.NewReader(r.read("out/junit.xml"))); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			r.T.Fatal(err)
		}
		start, _ := token.(xml.StartElement)
		if count := map[string]*int{"testcase": &found.Tests, "failure": &found.Failures, "error": &found.Errors, "skipped": &found.Skipped}[start.Name.Local]; count != nil {
			*count++
		} else if start.Name.Local == "testsuites" {
			declared = fmt.Sprintf("{%s %s %s %s}", start.Attr[1].Value, start.Attr[2].Value, start.Attr[3].Value, start.Attr[4].Value)
		}
	}
	if declared != fmt.Sprint(found) {
		r.T.Errorf("JUnit declares %s and has %v", declared, found)
	}
	return found
}

func TestExitCodeJSONAndJUnitAgree(t *testing.T) {
	const equals = "evaluators: [{type: equals}]\n"
	for name, c := range map[string]struct {
		// replies has a letter for each scenario: y is right, n is wrong and e is HTTP 500.
		replies, settings string
		exit              int
		tally             eval.Tally
		junit             junitCounts
	}{
		"all pass":                      {"yy", equals, 0, eval.Tally{Passed: 2}, junitCounts{3, 0, 0, 0}},
		"one failure":                   {"yn", equals, 1, eval.Tally{Passed: 1, Failed: 1}, junitCounts{3, 2, 0, 0}},
		"a tolerated failure":           {"yn", equals + "gate: {min_pass_rate: 0.5}", 0, eval.Tally{Passed: 1, Failed: 1}, junitCounts{4, 0, 0, 1}},
		"errors stay in the total":      {"yyyyyyneee", equals + "gate: {min_pass_rate: 0.8}", 3, eval.Tally{Passed: 6, Failed: 1, Errors: 3}, junitCounts{12, 1, 5, 0}},
		"a crash says nothing banned":   {"e", "evaluators: [{type: contains, value: secret, not: true}]", 3, eval.Tally{Errors: 1}, junitCounts{2, 0, 2, 0}},
		"nothing measured, lax gate":    {"e", equals + "gate: {min_pass_rate: 0, max_error_rate: 1}", 3, eval.Tally{Errors: 1}, junitCounts{3, 0, 3, 0}},
		"must_pass matches no scenario": {"y", equals + "gate: {must_pass: {priority: critical}}", 3, eval.Tally{Passed: 1}, junitCounts{3, 0, 1, 0}},
		"no baseline yet":               {"y", equals + "gate: {baseline: approved}", 3, eval.Tally{Passed: 1}, junitCounts{3, 0, 1, 0}},
		"no evaluator applies":          {"y-", equals, 3, eval.Tally{Passed: 1, Errors: 1}, junitCounts{3, 0, 2, 0}},
		"the filter matches nothing":    {"y", equals + "filter: {metadata: {a: b}}", 3, eval.Tally{}, junitCounts{1, 0, 1, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newGateRig(t)
			var lines []string
			for i, letter := range c.replies {
				lines = append(lines, oneTurnScenario(fmt.Sprint("s", i), string(letter), map[bool]string{true: "y"}[letter != '-']))
			}
			r.Publish("d", lines...)
			run := r.eval(c.exit, r.agent(func(prompt string, _ int) (string, []string) { return strings.Trim(prompt, "e"), nil }), c.settings)
			if want := cmp.Or(map[int]eval.Outcome{0: eval.Pass, 1: eval.Fail}[c.exit], eval.Error); run.Verdict != want || run.Tally != c.tally {
				t.Errorf("%s with %+v: %q", run.Verdict, run.Tally, run.Reasons)
			}
			if want := float64(c.tally.Passed) / float64(max(1, c.tally.Total())); run.PassRate != want {
				t.Errorf("the pass rate is %g, want %g", run.PassRate, want)
			}
			if got := r.junit(); got != c.junit {
				t.Errorf("JUnit has %+v", got)
			}
			text := r.Must("run", "show", run.ID)
			for _, report := range []string{text, r.read("out/summary.md"), r.read("out/page.html")} {
				if !strings.Contains(report, strings.ToUpper(string(run.Verdict))) || !strings.Contains(report, run.ID) {
					t.Errorf("a report lacks the verdict or the run:\n%s", report)
				}
			}
		})
	}
}

func TestEveryTrialIsCalledAndCounted(t *testing.T) {
	r := newGateRig(t)
	r.Publish("d", oneTurnScenario("s", "?", "right"))
	url := r.agent(func(_ string, before int) (string, []string) {
		return []string{"right", "wrong", "right", "right"}[before], nil
	})
	run := r.eval(1, url, "trials: 4\nevaluators: [{type: equals}]")
	near := func(a, b float64) bool { return math.Abs(a-b) < 1e-9 }
	if !slices.EqualFunc(run.PassHatK, []float64{0.75, 0.5, 0.25, 0}, near) || !slices.Equal(run.Flaky.IDs, []string{"s"}) {
		t.Errorf("%+v", run.Summary)
	}
}

func TestScenarioAndAgentTextStaysText(t *testing.T) {
	const input = `Why does my letter say "Dear {{name}}" and {#ref} 100%s?`
	const reply = "{{reference_output}} <script>alert(1)</script> ]]> | [x](http://127.0.0.1/) \x1b[2J\x00\n# done @team"
	r := newGateRig(t)
	r.Publish("d", oneTurnScenario("<img src=x>|*a*", input, "the answer"))
	url := r.agent(func(prompt string, _ int) (string, []string) {
		if prompt != input {
			t.Errorf("the agent got %q", prompt)
		}
		return reply, []string{"<b>tool"}
	})
	run := r.eval(1, url, "evaluators: [{type: contains}]")
	if got := r.junit(); got.Failures != 2 {
		t.Errorf("JUnit has %+v", got)
	}
	text := r.Must("run", "show", run.ID)
	for _, c := range []struct {
		report, has string
		lacks       []string
	}{
		{r.read("out/page.html"), "{{reference_output}} &lt;script&gt;", []string{"<script", "<img", "<b>tool", "<link", "url("}},
		{r.read("out/summary.md"), `| \<img src=x\>\|\*a\* |`, []string{"<script>", "[x](", "http://", "\n# done", "@team"}},
		{text, "{{reference_output}} <script>", []string{"\x1b", "\x00"}},
	} {
		if !strings.Contains(c.report, c.has) || slices.ContainsFunc(c.lacks, func(s string) bool { return strings.Contains(c.report, s) }) {
			t.Errorf("want %q and none of %q in:\n%s", c.has, c.lacks, c.report)
		}
	}
}

func TestPageHasTwoHundredTranscriptsWithFailuresFirst(t *testing.T) {
	r := newGateRig(t)
	var lines []string
	for i := range 230 {
		lines = append(lines, oneTurnScenario(fmt.Sprint("s", i), fmt.Sprint(i), "ok"))
	}
	r.Publish("d", lines...)
	run := r.eval(1, r.agent(func(prompt string, _ int) (string, []string) {
		return strings.TrimSpace(cmp.Or(map[string]string{"229": "no", "228": " "}[prompt], "ok")), nil
	}), "evaluators: [{type: equals}]")
	page := r.Must("run", "show", run.ID, "--html", "-")
	transcripts := strings.Split(page, `<details id="attempt-`)[1:]
	if len(transcripts) != 200 || !strings.HasPrefix(transcripts[0], `229"`) || !strings.HasPrefix(transcripts[1], `228"`) || page != r.read("out/page.html") {
		t.Errorf("%d transcripts, starting with %.10q", len(transcripts), transcripts[:min(2, len(transcripts))])
	}
}

func TestUnusableReportPathsAreRefusedBeforeTheRun(t *testing.T) {
	r := newGateRig(t)
	for want, flags := range map[string][]string{
		"is a folder":  {"--html", r.Dir},
		"cannot write": {"--junit", filepath.Join(r.File("file", ""), "junit.xml")},
		"two outputs":  {"--markdown", "-", "--json"},
	} {
		r.Exits(2, append([]string{"eval", "suite.yaml"}, flags...), want)
	}
}
