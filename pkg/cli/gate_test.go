package cli_test

import (
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"evalgate/pkg/eval"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/runs/report"
	"evalgate/pkg/internal/tests/clitest"
)

func (r gateRig) run(want int, args ...string) eval.Run {
	r.T.Helper()
	return clitest.JSON[eval.Run](r.CLI, want, append([]string{"run"}, args...)...)
}

func (r gateRig) table(args ...string) (rows []map[string]string) {
	r.T.Helper()
	records := lt.Must(csv.NewReader(strings.NewReader(strings.TrimPrefix(r.Must(args...), "\uFEFF"))).ReadAll())(r.T)
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, heading := range records[0] {
			row[heading] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

// everyFormSays checks that the run has a note with each of the texts, and that every report and export has all its notes.
func (r gateRig) everyFormSays(run eval.Run, texts ...string) {
	r.T.Helper()
	for _, text := range texts {
		if !strings.Contains(strings.Join(run.Notes, "\n"), text) {
			r.T.Errorf("no note says %q: %q", text, run.Notes)
		}
	}
	var junit struct {
		Notes []string `xml:"testsuite>system-out"`
	}
	if err := xml.Unmarshal([]byte(r.Must("run", "show", run.ID, "--junit", "-")), &junit); err != nil {
		r.T.Fatal(err)
	}
	for form, content := range map[string]string{
		"terminal": r.Must("run", "show", run.ID),
		"html":     html.UnescapeString(r.Must("run", "show", run.ID, "--html", "-")),
		"markdown": strings.ReplaceAll(r.Must("run", "show", run.ID, "--markdown", "-"), `\`, ""),
		"junit":    strings.Join(junit.Notes, ""),
		"export":   r.table("run", "export", run.ID)[0]["run_notes"],
		"message":  report.Brief(run, 4000),
	} {
		for _, note := range run.Notes {
			if !strings.Contains(content, note) {
				r.T.Errorf("%s lacks the note %q", form, note)
			}
		}
	}
}

// judge serves a model that gives each prompt the score that grade does, and returns the suite's setting for it.
func (r gateRig) judge(grade func(prompt string) string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		prompt, _ := io.ReadAll(req.Body)
		message := map[string]string{"role": "assistant", "content": fmt.Sprintf(`{"reason": "as scripted", "score": %s}`, grade(string(prompt)))}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{"choices": []map[string]any{{"message": message, "finish_reason": "stop"}}})
	}))
	r.T.Cleanup(server.Close)
	return "judge: {model: scripted, url: '" + server.URL + "/v1'}\n"
}

func numbered(count int, format string) (items []string) {
	for i := range count {
		items = append(items, strings.ReplaceAll(format, "#", fmt.Sprint(i+1)))
	}
	return items
}

const expectsYes = `{"scenario_id":"s#","turns":[{"input":"s#","expected_response":"yes"}]}`

func says(output string) func(string, int) (string, []string) {
	return func(string, int) (string, []string) { return output, nil }
}

func TestEveryFormSaysWhatWasOverruledRetriedAndFiltered(t *testing.T) {
	r := newGateRig(t)
	r.Publish("d", numbered(5, expectsYes)...)
	url := r.agent(func(prompt string, before int) (string, []string) {
		replies := map[string][]string{"s1": {"no"}, "s2": {"", "yes"}, "s3": {"", "", "yes"}, "s4": {"yes"}}
		return replies[prompt][before], nil
	})
	first := r.eval(1, url, "evaluators: [{type: equals}]\nfilter: {ids: [s1, s2, s3, s4]}")
	r.Must("run", "overrule", first.ID, "0", "pass", "--note", "no is right here")
	last := r.run(0, "retry", r.run(3, "retry", first.ID).ID)
	for _, run := range []eval.Run{last, r.run(0, "rescore", last.ID)} {
		r.everyFormSays(run, "overruled 1 score, and 1 attempt would not have passed",
			"2 attempts needed 1 try, 1 attempt needed 2 tries, 1 attempt needed 3 tries", "a filter chose")
	}
	if rows := r.table("run", "export", last.ID); !strings.Contains(rows[0]["overruled"], "no is right here") || rows[2]["tries"] != "3" {
		t.Errorf("%v", rows)
	}
	r.Exits(0, []string{"run", "compare", first.ID, last.ID}, last.ID+": people overruled 1 score")
}

func TestTimeoutsCountInLatencyAndSurviveARetry(t *testing.T) {
	r := newGateRig(t)
	r.Publish("d", numbered(1, expectsYes)...)
	var hangs atomic.Bool
	agent := lt.NewAgent(t, func(_ http.ResponseWriter, req *http.Request, _ lt.Turn) string {
		if hangs.Swap(false) {
			<-req.Context().Done()
		}
		return "yes"
	})
	start := func(want int, evaluators string) eval.Run {
		hangs.Store(true)
		suite := r.File("suite.yaml", "dataset: d\nagent: {url: '"+agent.URL+"', timeout: 2s}\nevaluators: "+evaluators)
		return clitest.JSON[eval.Run](r.CLI, want, "eval", suite)
	}
	slow := start(1, "[{type: equals}, {type: latency, max: 1500ms}]")
	if r.run(1, "retry", slow.ID); len(agent.Turns()) != 1 {
		t.Errorf("a reply that broke the latency rule was asked for again: %v", agent.Turns())
	}
	// Two seconds of waiting do not show whether the reply would have taken a minute.
	retried := r.run(0, "retry", start(3, "[{type: equals}, {type: latency, max: 1m}]").ID)
	r.everyFormSays(retried, "1 attempt needed 2 tries", "timed out 1 time")
	if retried.Latency.Max < 2000 {
		t.Errorf("the latency leaves out the timeout: %+v", retried.Latency)
	}
}

func TestARescoreGivesNoPassForAttemptsThatNeverRan(t *testing.T) {
	r := newGateRig(t)
	r.Publish("d", numbered(8, expectsYes)...)
	c, reached := r.Client(), make(chan struct{})
	var hung atomic.Bool
	agent := lt.NewAgent(t, func(_ http.ResponseWriter, req *http.Request, turn lt.Turn) string {
		if turn.Prompt == "s7" && !hung.Swap(true) {
			close(reached)
			<-req.Context().Done()
		}
		return "ok"
	})
	id := lt.Must(c.StartRun(t.Context(), "d", agent.Suite("concurrency: 1\ngate: {min_pass_rate: 0.5, max_error_rate: 0.5}")))(t).ID
	<-reached
	lt.Must(c.CancelRun(t.Context(), id))(t)
	cancelled := lt.Must(c.WaitRun(t.Context(), id, nil))(t)
	rescored := r.run(3, "rescore", id)
	for _, run := range []eval.Run{cancelled, rescored, r.run(3, "rescore", rescored.ID)} {
		if slices.ContainsFunc(run.Rules, func(rule eval.Rule) bool { return rule.Outcome == eval.Pass }) || run.Passed != 6 {
			t.Errorf("%+v", run.Summary)
		}
		r.everyFormSays(run, "2 of 8 attempts never ran")
		r.Exits(2, []string{"run", "approve", run.ID}, "cannot be a baseline")
	}
	if finished := r.run(0, "retry", rescored.ID); finished.Passed != 8 || finished.Tries != nil {
		t.Errorf("%+v", finished)
	}
}

func TestARescoreAppliesWhatItCanAndNamesTheRest(t *testing.T) {
	r := newGateRig(t)
	publish := func(rows string) {
		r.Must("dataset", "import", "d", r.File("d.csv", "id,input,reference_output,other,actual_output\n"+rows), "--mode", "replace")
		r.Must("dataset", "publish", "d")
	}
	r.Must("dataset", "create", "d", "--key", "id", "--from", r.File("d.csv", "id,input,reference_output,other,actual_output\na,Fee?,some,none,none\n"))
	r.Must("dataset", "publish", "d")
	suite := func(version, more string) string {
		return r.File("suite.yaml", "dataset: d@"+version+"\nevaluators: [{type: equals}]\n"+more)
	}
	const recorded = "agent: {recorded: actual_output}\n"
	first := clitest.JSON[eval.Run](r.CLI, 1, "eval", suite("1", recorded))
	if same := r.run(1, "rescore", first.ID, suite("1", recorded)); same.Notes != nil {
		t.Errorf("%q", same.Notes)
	}
	byOther := r.run(0, "rescore", first.ID, suite("1", recorded+"columns: {reference_output: other}"))
	if row := r.table("run", "export", r.run(0, "retry", byOther.ID).ID)[0]; row["expected_response"] != "none" {
		t.Errorf("the transcript shows the old reference: %v", row)
	}
	r.Exits(2, []string{"run", "rescore", first.ID, suite("1", recorded+"columns: {reference_output: otter}")}, "otter")
	r.everyFormSays(r.run(1, "rescore", first.ID, suite("1", "agent: {recorded: other}\ntrials: 2\ncolumns: {input: other}")),
		"suite's agent setting", "suite's trials setting", "suite's columns.input setting")

	r.Must("run", "overrule", first.ID, "0", "fail", "--note", "it should say some")
	publish("a,Fee?,none,none,none\n")
	corrected := r.run(0, "rescore", first.ID, suite("2", recorded))
	if r.everyFormSays(corrected, "changed ground truth of d@2"); corrected.Version != 2 {
		t.Errorf("it is a run of version %d", corrected.Version)
	}
	r.run(0, "rescore", first.ID, "--version", "2")
	publish("a,Rate?,none,none,none\n")
	kept := r.run(1, "rescore", first.ID, suite("latest", recorded))
	if r.everyFormSays(kept, "version, d@3, was not applied"); kept.Version != 1 {
		t.Errorf("it is a run of version %d", kept.Version)
	}
}

func TestApproveSaysWhenTheNewBaselineIsWorse(t *testing.T) {
	r := newGateRig(t)
	r.Publish("d", numbered(3, expectsYes)...)
	const equals = "evaluators: [{type: equals}]\n"
	good, bad := r.eval(0, r.agent(says("yes")), equals), r.eval(1, r.agent(says("no")), equals)
	r.Must("run", "approve", good.ID)
	r.Exits(0, []string{"run", "approve", bad.ID}, "worse than the old one, "+good.ID, "from 100% to 0%", "s1, s2, s3")
	if back := clitest.JSON[eval.Approval](r.CLI, 0, "run", "approve", good.ID); back.Replaces != bad.ID || back.Warning != "" {
		t.Errorf("%+v", back)
	}
}

// The folder was written by release 7c81626. It has an approved run of prices@1, whose suite is the one here, and a
// run of leak whose first turn leaked a card and whose second got HTTP 500.
func TestRunsThatTheReleaseStored(t *testing.T) {
	r := newGateRig(t)
	if err := os.CopyFS(r.Home, os.DirFS("testdata/released-runs")); err != nil {
		t.Fatal(err)
	}
	stored := func(name string) string { return lt.All(t, r.Client().Runs(t.Context(), name, ""))[0].ID }
	baseline := stored("prices")
	gated := func(want int, output, gate string) eval.Run {
		url := lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string { return output }).URL
		return clitest.JSON[eval.Run](r.CLI, want, "eval", r.File("prices.yaml", "dataset: prices\ntrials: 4\n"+
			"agent: {url: '"+url+"', headers: {X-Tenant: '{{metadata.tenant}}'}}\n"+
			"evaluators: [{type: number, value: '{{metadata.price}}'}]\ngate: {baseline: approved, "+gate+"}"))
	}
	const tested = "evaluators: {number: {baseline: true}}"
	if c := gated(0, "It costs 10", tested).Comparison; c.Baseline != baseline || c.Paired != 6 || c.Evaluators[0].Paired != 6 {
		t.Errorf("%+v", c)
	}
	gated(1, "It costs 11", tested)

	r.Must("dataset", "import", "prices", "--mode", "upsert", r.File("edits.jsonl", strings.Join(append(
		numbered(2, `{"scenario_id":"p#","turns":[{"input":"price #"}],"metadata":{"price":12,"tenant":"a"}}`),
		`{"scenario_id":"p3","turns":[{"input":"price 3"}],"metadata":{"price":10,"tenant":"b"}}`,
		`{"scenario_id":"p4","turns":[{"input":"price 4"}],"metadata":{"price":10,"tenant":"a","new":true}}`), "\n")))
	r.Must("dataset", "publish", "prices")
	corrected := gated(0, "It costs 10", "min_pass_rate: 0.5")
	if c := corrected.Comparison; !slices.Equal(c.Unpaired.IDs, []string{"p1", "p2", "p3"}) || c.NewlyFailing.Count != 0 {
		t.Errorf("%+v", c)
	}
	r.Exits(0, []string{"run", "compare", baseline, corrected.ID}, "no regression shown", "3 (p1, p2, p3)")

	if retried := r.run(1, "retry", stored("leak")); retried.Failed != 1 {
		t.Errorf("the retry forgot the leak: %+v", retried.Tally)
	}
}

func TestGradedScoresAreComparedAndAdvisoryOnesOnlyShown(t *testing.T) {
	r := newGateRig(t)
	r.Publish("d", numbered(10, expectsYes)...)
	var broken atomic.Bool
	judge := r.judge(func(prompt string) string {
		switch {
		case broken.Load() && strings.Contains(prompt, "s7"):
			return "null"
		case strings.Contains(prompt, "kindly"):
			return "5"
		}
		return "3"
	})
	kind, curt := r.agent(says("yes, kindly")), r.agent(says("yes"))
	const tone = "{name: tone, type: rubric, rubric: Polite, scale: [1, 5], threshold: 4, advisory: true}"
	both := judge + "evaluators: [{type: contains}, " + tone + "]\n"
	baseline := r.eval(0, kind, both)
	r.Must("run", "approve", baseline.ID)

	shown := r.eval(0, curt, both+"gate: {baseline: approved}")
	r.everyFormSays(shown, `"tone" is advisory, so its 10 failures`, "mean score of tone went from 5 to 3")
	tested := r.eval(1, curt, both+"gate: {baseline: approved, evaluators: {tone: {baseline: true}}}")
	for _, form := range []string{r.Must("run", "show", tested.ID), r.Must("run", "compare", baseline.ID, tested.ID), r.read("out/page.html"), r.read("out/summary.md")} {
		if !strings.Contains(form, "-2.000 to -2.000") || !strings.Contains(form, "could have detected a drop of about") {
			t.Errorf("no change and interval in:\n%s", form)
		}
	}
	r.eval(1, curt, both+"gate: {min_pass_rate: 1, evaluators: {tone: {min_score: 4}}}")
	if alone := r.eval(3, kind, judge+"evaluators: ["+tone+"]"); alone.Errors != 10 || !strings.Contains(r.read("out/junit.xml"), "only advisory") {
		t.Errorf("%+v", alone.Tally)
	}

	broken.Store(true)
	unsure := r.eval(3, kind, both+"gate: {evaluators: {tone: {min_pass_rate: 1}}}")
	broken.Store(false)
	if retried := r.run(0, "retry", unsure.ID); unsure.Passed != 10 || !slices.Equal(retried.Tries, []int{9, 1}) {
		t.Errorf("%+v, then %v", unsure.Tally, retried.Tries)
	}
}

func TestGatesThatCannotWorkAreRefused(t *testing.T) {
	r := newGateRig(t)
	r.Publish("d", numbered(1, expectsYes)...)
	const head = "dataset: d\nagent: {url: 'http://127.0.0.1:1'}\n" +
		"evaluators: [{type: equals}, {name: tone, type: rubric, rubric: Polite, scale: [1, 5]}, {type: refusal, not: true}]\ngate: "
	for gate, want := range map[string]string{
		"{evaluators: {tome: {min_score: 4}}}":      `did you mean "tone"`,
		"{evaluators: {tone: {min_score: 0.8}}}":    "write 1 to 5",
		"{evaluators: {tone: {min_scor: 4}}}":       `did you mean "min_score"`,
		"{evaluators: {tone: {baseline: false}}}":   "has no rule",
		"{evaluators: {tone: {min_pass_rate: 90}}}": "90% is 0.9",
		"{evaluators: {refusal: {min_score: 0.5}}}": "not: true",
		"{evaluators: {}}":                          "is empty",
		"{evaluators: {equals: {baseline: true}}}":  "no baseline to compare with",
		"{max_drop: 0.05}":                          "no baseline to compare with",
		"{baseline: approved, max_drop: 5}":         "five points",
	} {
		r.Exits(2, []string{"eval", r.File("suite.yaml", head+gate)}, want)
	}
}
