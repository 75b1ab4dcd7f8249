//go:build e2e

package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"evalgate/examples/market-trends/agent"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/report"
)

// quiz makes the dataset "cases" of eight questions whose answer is yes, and returns the start of a suite for an agent.
func (c console) quiz(reply http.HandlerFunc) string {
	c.create(nil)
	for i := range 8 {
		c.put(fmt.Sprintf(`{"scenario_id":"q%d","turns":[{"input":"Question %[1]d","expected_response":"yes"}],"metadata":{"half":%d}}`, i, i/4))
	}
	must(c.Publish(c.t.Context(), "cases", dataset.Publication{}))(c.t)
	server := httptest.NewServer(reply)
	c.t.Cleanup(server.Close)
	return "dataset: cases\ntrials: 1\nconcurrency: 1\nagent: {url: '" + server.URL + "', response: $.output}\n"
}

func answer(w http.ResponseWriter, text string) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, `{"output":%q}`, text)
}

func (c console) runSaved(name string) eval.Run {
	run := must(c.StartRun(c.t.Context(), "cases", eval.Request{Saved: name}))(c.t)
	return must(c.WaitRun(c.t.Context(), run.ID, nil))(c.t)
}

func TestWhatWasNotMeasuredIsNeitherGreenNorZero(t *testing.T) {
	var calls atomic.Int32
	var down atomic.Bool
	c, release := newConsole(t), make(chan struct{})
	suite := c.quiz(func(w http.ResponseWriter, _ *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		if calls.Add(1) > 8+6 {
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
		answer(w, "yes")
	})
	must(c.PutSuite(t.Context(), "cases", "release", suite+"evaluators: [{type: equals}]\ngate: {baseline: approved}\n"))(t)
	b := startChromium(t, c).open(root+"/runs/"+c.runSaved("release").ID, "“Approve as baseline” makes this run the baseline").lacks("evalgate run").
		press("Approve as baseline", "now the baseline", "it has since become the first").lacks("is approved yet", "Nothing is compared")

	b.press("Runs").press("Start a run").press("Runs", "6 of 8 done").back().press("Cancel", "asked to stop")
	close(release)
	b.until("cancelled release", "Not measured").lacks("8 paired", "Against the baseline", "evalgate run").fits("cancelled")
	if ask[bool](b, `Boolean([...document.querySelectorAll("section")].find((e) => e.innerText.startsWith("Gate")).querySelector(".pass"))`) {
		t.Errorf("a cancelled run has a green rule: %s", b.text())
	}

	b.press("Compare with the baseline").lacks("no regression shown")

	down.Store(true)
	c.runSaved("release")
	b.open(base+"/runs", "Pass rate of release").lacks(" 0% release").fits("unmeasured")
	if points := ask[string](b, `[".trend circle", ".trend .gap"].map((e) => document.querySelectorAll(e).length).join()`); points != "1,1" {
		t.Errorf("the chart has %s points and gaps, want one of each", points)
	}
}

func TestTheRunPageSaysAllThatTheTerminalDoes(t *testing.T) {
	var calls atomic.Int32
	c, ctx := newConsole(t), t.Context()
	suite := c.quiz(func(w http.ResponseWriter, _ *http.Request) {
		answer(w, map[bool]string{true: "yes", false: "no"}[calls.Add(1) <= 8+2])
	})
	must(c.PutSuite(ctx, "cases", "release", suite+"gate: {baseline: approved}\n"+
		"evaluators: [{type: label}, {name: tone, type: contains, value: please, advisory: true}, {type: trajectory}]\n"))(t)
	must(c.ApproveRun(ctx, c.runSaved("release").ID))(t)
	run := c.runSaved("release")
	must(c.AddLabels(ctx, run.ID, eval.LabelBatch{Labels: []eval.Label{{Scenario: "q7", Evaluator: "label", Verdict: eval.Pass}}}))(t)
	b := startChromium(t, c).open(root+"/runs/"+run.ID+"/attempts/7").stay("Overrule").fill("Why", "No is right here").press("It passes", "is recorded")
	b.open(root+"/runs/"+run.ID, "scored no attempt", "Newly failing: q2", "revision 1 of the suite", "1 verdict overruled", "Against people", "Mistaken for").fits("report")

	var terminal strings.Builder
	must(0, report.Terminal(ctx, &terminal, c.Client, run))(t)
	page := strings.ToLower(strings.Join(strings.Fields(ask[string](b, `document.querySelector("main").textContent`)), " "))
	laidOutOtherwise := regexp.MustCompile(`^fail q\d \(attempt \d\)$|^fail: release on|^note: `)
	for _, cell := range regexp.MustCompile(`\s{2,}|\n`).Split(strings.ToLower(terminal.String()), -1) {
		if cell = laidOutOtherwise.ReplaceAllString(cell, ""); !strings.Contains(page, cell) && cell != " cases@1" {
			t.Errorf("the page lacks %q", cell)
		}
	}
	if name, file := b.download("Download the report"); name != run.ID+".html" || !strings.Contains(file, "scored no attempt") {
		t.Errorf("the report is %s: %.300s", name, file)
	}

	b.press("Score again", "People overruled 1 score")
	child := all(t, c.Runs(ctx, "cases", ""))[0].ID
	b.open(root+"/runs/"+run.ID, "scored again as "+child[len(child)-8:]).
		press("Attempt 7").press("Withdraw", "is withdrawn").open(root + "/runs/" + run.ID).lacks("overruled")
}

func TestABaselineThatNothingUsesOrThatIsSharedIsSaidToBe(t *testing.T) {
	c := newConsole(t)
	suite := c.quiz(func(w http.ResponseWriter, _ *http.Request) { answer(w, "yes") }) + "name: shop\nevaluators: [{type: equals}]\n"
	must(c.PutSuite(t.Context(), "cases", "smoke", suite))(t)
	b := startChromium(t, c).open(root+"/runs/"+c.runSaved("smoke").ID).press("Approve as baseline", "Nothing is compared with this baseline")
	b.press("Runs").lacks("share one baseline").press("smoke").fill("name", "nightly").press("Save as a copy", "nightly and smoke share one baseline")
}

func TestACorrectedSuiteIsNotPassedOverInSilence(t *testing.T) {
	var down atomic.Bool
	c := newConsole(t)
	suite := c.quiz(func(w http.ResponseWriter, _ *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusBadRequest)
		}
		answer(w, "yes")
	})
	must(c.PutSuite(t.Context(), "cases", "another", suite))(t)
	must(c.PutSuite(t.Context(), "cases", "release", suite+"name: shop\nevaluators: [{type: equals, value: yse}]\n"))(t)
	failed := c.runSaved("release")
	down.Store(true)
	errored := c.runSaved("release")
	down.Store(false)

	b := startChromium(t, c).open(base+"/suite?name=release").fill("Value", "yes").press("Save", "Saved").holds("Suite", "release")
	b.open(root+"/runs/"+failed.ID, "now at revision 2").press("Score again", "The suite has changed", "yse").fits("which").
		press("Score with revision 2", "pass shop", "8 passed", "revision 2 of the suite")
	b.open(root+"/runs/"+errored.ID).press("Retry the errors", "The suite has changed").press("Retry the errors with revision 1", "8 failed").
		open(root+"/runs/"+errored.ID).press("Retry the errors").press("Start a new run with revision 2", "8 passed")
}

func TestARunThatStoppedEarlySaysSoAndCanBeFinished(t *testing.T) {
	c := newConsole(t)
	suite := c.quiz(func(w http.ResponseWriter, _ *http.Request) { answer(w, "no") })
	must(c.PutSuite(t.Context(), "cases", "release", suite+"evaluators: [{type: equals}]\n"))(t)
	startChromium(t, c).open(base+"/suite?name=release").fill("Trials", "20").tick("Stop once").press("Save", "Saved").
		press("Start a run", "fail release", "not run", "stopped early").lacks("Approve as baseline", "evalgate run").fits("early").
		press("Resume", "160 failed", "Approve as baseline").press("Runs", "0 of 160 passed", "not run")
}

func TestAnAttemptShowsReasoningPassagesAndState(t *testing.T) {
	c := newConsole(t)
	suite := c.quiz(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprint(w, map[string]string{
			"/":      `{"output":"<think>It is in the policy</think>yes","sources":[{"id":"policy-4","text":"Refunds take a week"}]}`,
			"/state": `{"refunded":true}`,
		}[r.URL.Path])
	})
	address := regexp.MustCompile(`http://[^']+`).FindString(suite)
	suite = strings.Replace(suite, "$.output", "$.output, context: $.sources", 1) + "teardown: {url: '" + address + "/state'}\nevaluators: [{type: contains}]\n"
	must(c.PutSuite(t.Context(), "cases", "release", suite))(t)
	startChromium(t, c).open(root+"/runs/"+c.runSaved("release").ID+"/attempts/0", "It is in the policy", "The state afterwards", `"refunded": true`).
		stay("1 retrieved passage", "policy-4", "Refunds take a week").fits("passages")
}

func TestASuiteIsWrittenAndTriedWithoutYAML(t *testing.T) {
	c, server := newConsole(t).publishExample("cases"), httptest.NewServer(agent.New(false))
	t.Cleanup(server.Close)
	b := startChromium(t, c).open(base+"/suite").fill("Web address", "ftp://agent").press("Save").blames("Web address", "http").
		fill("Web address", server.URL+"/invocations").fill("Where the answer is", "$.nothing").press("Test the connection", "no usable answer").
		fill("Where the answer is", "$.output").fill("Where the tool calls are", "$.tool_calls").press("Test the connection", "The agent answered", "NVDA").fits("connection")
	b.fill("Evaluator to add", "forbidden_tools").press("Add an evaluator").press("Save").blames("Tools", "").
		fill("Tools", "place_order\nsell").fill("Least pass rate", "90").press("Save").blames("Least pass rate", "").
		fill("Least pass rate", "0.5").tick("Fail if it is worse").press("Save", "Saved")
	suite := must(eval.ParseSuite([]byte(must(c.Suite(t.Context(), "cases", "release"))(t).YAML), "release"))(t)
	got := fmt.Sprintln(suite.Agent.Tools, suite.Evaluators[1].Tools, *suite.Gate.MinPassRate, suite.Gate.Baseline)
	if got != "$.tool_calls [place_order sell] 0.5 approved\n" {
		t.Errorf("the suite has %s", got)
	}
	b.press("release").leaving().fill("It is reached by", "Model").until("System prompt").lacks("Protocol")
}
