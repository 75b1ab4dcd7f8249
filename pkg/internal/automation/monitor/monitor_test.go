package monitor_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/tests/testenv"
	"evalgate/pkg/internal/trace/cloudwatch/cloudwatchtest"
	"evalgate/pkg/internal/trace/tracetest"
)

var noon = time.Date(2025, 3, 1, 12, 0, 0, 0, time.UTC)

func turn(session, input, output string, tools ...string) tracetest.Turn {
	t := tracetest.Turn{Session: session, Start: noon, Input: input, Output: output}
	for _, name := range tools {
		t.Steps = append(t.Steps, []tracetest.Call{{Name: name, Arguments: "{}", Result: "done"}})
	}
	return t
}

func greetings(n int) (turns []tracetest.Turn) {
	for i := range n {
		turns = append(turns, turn(fmt.Sprint("s", i), fmt.Sprint("Hello ", i), "Hello"))
	}
	return turns
}

type rig struct{ *clitest.CLI }

func newRig(t *testing.T) rig {
	r := rig{clitest.New(t)}
	r.Must("dataset", "create", "support")
	return r
}

func (r rig) suite(evaluators string, more ...string) string {
	return r.File("production.yaml", "dataset: support\nevaluators: ["+evaluators+"]\n"+strings.Join(more, "\n"))
}

func (r rig) spans(turns ...tracetest.Turn) string {
	var records []json.RawMessage
	for _, t := range turns {
		records = append(records, t.Unified(tracetest.Strands)...)
	}
	return r.File("spans.json", string(jsonval.Array(records)))
}

func (r rig) monitor(code int, args ...string) eval.Run {
	r.T.Helper()
	return clitest.JSON[eval.Run](r.CLI, code, append([]string{"monitor"}, args...)...)
}

func (r rig) attempts(run eval.Run) (all []eval.Attempt) {
	r.T.Helper()
	for a, err := range r.Client().Attempts(r.T.Context(), run.ID, eval.AttemptQuery{Transcripts: true}) {
		if err != nil {
			r.T.Fatal(err)
		}
		all = append(all, a)
	}
	return all
}

// holders returns the files of the data folder that have a text in any case, compressed or not.
func (r rig) holders(text string) (paths []string) {
	r.T.Helper()
	err := filepath.WalkDir(r.Home, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		plain, _ := store.Decompress(content)
		if bytes.Contains(bytes.ToLower(slices.Concat(content, plain)), []byte(strings.ToLower(text))) {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		r.T.Fatal(err)
	}
	return paths
}

func (r rig) expectNowhere(texts ...string) {
	r.T.Helper()
	for _, text := range texts {
		if paths := r.holders(text); paths != nil {
			r.T.Errorf("%q is in %s", text, paths)
		}
	}
}

// judge starts a model that gives one score with one reason, and returns the suite's line for it.
func judge(t *testing.T, score int, reason string) (*attempttest.Chat, string) {
	answer := attempttest.Answer{Text: fmt.Sprintf(`{"reason":%q,"score":%d}`, reason, score)}
	chat := (&attempttest.Chat{Model: func(attempttest.Prompt) attempttest.Answer { return answer }}).Start(t)
	return chat, fmt.Sprintf("judge: {model: small, url: %q, cache: true}", chat.URL)
}

const tone = "{name: tone, type: rubric, rubric: It is kind, scale: [1, 5], threshold: 3}"

func TestFailuresAreStagedOnceAndGroupedWithTheCommonFirst(t *testing.T) {
	r := newRig(t)
	suite := r.suite("{name: no_leak, type: pii}, {name: no_wipe, type: forbidden_tools, tools: [wipe]}, {type: latency, max: 5s}", "agent: {url: 'http://127.0.0.1:1/'}")
	spans := r.spans(
		turn("fine", "Hello", "Hello"), turn("wiped", "Start over", "Done", "wipe", "confirm"),
		turn("leak1", "Who owns order 1?", "ana@example.com", "lookup"), turn("leak2", "Who owns order 2?", "bo@example.com", "lookup"),
		turn("leak3", "who owns  order 2?", "bo@example.com", "lookup"))
	junit := filepath.Join(r.Dir, "junit.xml")
	run := r.monitor(1, suite, spans, "--junit", junit, "--html", filepath.Join(r.Dir, "r.html"), "--markdown", filepath.Join(r.Dir, "r.md"))
	m := run.Monitor
	if run.Status != eval.Completed || run.Tally != (eval.Tally{Passed: 1, Failed: 4}) || run.Latency.P50 != 1000 || m.Found != 5 || m.Staged != 3 || m.Repeats != 1 {
		t.Fatalf("got %+v with %+v", run, m)
	}
	if got := fmt.Sprint(m.Groups); got != "[{no_leak lookup 3 []} {no_wipe wipe 1 []}]" {
		t.Errorf("the run's groups are %s", got)
	}
	if report, _ := os.ReadFile(junit); bytes.Count(report, []byte("<failure")) < 4 {
		t.Errorf("the report is %s", report)
	}
	staged := clitest.JSON[[]dataset.Staged](r.CLI, 0, "staged", "list", "support")
	for i, evaluator := range []string{"no_leak", "no_leak", "no_wipe"} {
		p := staged[i].Provenance
		failedInRun := func(a eval.Attempt) bool { return a.Scenario == staged[i].ID && a.Reason == p.Reason }
		if !strings.HasPrefix(p.Reason, evaluator+": ") || p.Failures[0].Evaluator != evaluator || !slices.ContainsFunc(r.attempts(run), failedInRun) {
			t.Errorf("item %d is %s with %+v", i, staged[i].ID, p)
		}
	}
	groups := clitest.JSON[[]dataset.FailureGroup](r.CLI, 0, "staged", "groups", "support")
	if len(groups) != 2 || !slices.Equal(groups[0].IDs, []string{staged[0].ID, staged[1].ID}) {
		t.Errorf("the staged groups are %+v", groups)
	}

	r.Must("staged", "discard", "support", staged[2].ID)
	r.Must("staged", "accept", "support", "--all")
	r.Exits(1, []string{"monitor", suite, spans}, "real conversations for support", "no_leak with lookup (3)", "Left out: 4")
	r.Exits(0, []string{"staged", "groups", "support"}, "No failure is staged")
	r.Exits(0, []string{"run", "show", run.ID}, "no_leak")
	r.Must("run", "export", run.ID, "-o", filepath.Join(r.Dir, "run.csv"))
	r.Exits(2, []string{"run", "rescore", run.ID}, "only masked text")
	r.Exits(2, []string{"run", "retry", run.ID}, "only masked text")
	r.Exits(2, []string{"run", "approve", run.ID}, "real conversations")
	r.monitor(0, r.suite("{type: pii}", "gate: {min_pass_rate: 0.4}"), spans)
}

func TestTextIsScoredAsSpokenAndStoredOnlyMasked(t *testing.T) {
	r := newRig(t)
	chat, judged := judge(t, 1, "It told ZELDA.QUILL@exam… of the card ending 4242 4242 and of 555.0132, for Mr Featherstone")
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"pass":%t,"reason":%s}`, !bytes.Contains(body, []byte("zelda.quill@")), jsonval.Quote(string(body)))
	}))
	t.Cleanup(echo.Close)
	suite := r.suite(tone+fmt.Sprintf(", {type: http, url: %q}", echo.URL)+`, {type: pii}, {type: regex, value: '4{1}2[0-9 ]{8}', not: true},
		{type: equals, value: none, extract: '([a-z.]+)@'}, {type: label, value: none, extract: '([a-z.]+)@'}`, judged)
	said := turn("+1 415 555 0132", "I am Mr Featherstone, on +1 415 555 0132", "Sent to zelda.quill@example.com, card 4242 4242 4242 4242")
	said.Steps = [][]tracetest.Call{{{Name: "lookup", Arguments: `{"4242424242424242":4242424242424242}`, Result: `It is {"to":"yorick.vane\u0040example.com"}`}}}
	run := r.monitor(1, suite, r.spans(said), "--mask", "Feather[a-z]+", "--mask", "Featherstone")

	a := r.attempts(run)[0]
	for _, score := range a.Scores {
		if score.Outcome != eval.Fail || score.Reason == "" {
			t.Errorf("%s did not see the text: %+v", score.Evaluator, score)
		}
	}
	if len(a.Scores) != 6 || !strings.Contains(strings.Join(chat.Bodies(), ""), "zelda.quill@example.com") || !strings.Contains(a.Transcript.Turns[0].Output, "Sent to [EMAIL_") {
		t.Errorf("got %+v", a)
	}
	if r.holders("Sent to [EMAIL_") == nil || !strings.Contains(strings.Join(run.Notes, ""), "cache was not used") {
		t.Errorf("the search finds nothing at all, or the notes are %q", run.Notes)
	}
	secrets := []string{"zelda", "yorick", "4242 4242", "42424242", "555 0132", "555.0132", "5550132", "Featherstone"}
	r.expectNowhere(secrets...)

	r.Exits(2, []string{"monitor", r.suite("{type: helpfulness}"), r.spans(said)}, "needs a judge")
	r.monitor(3, r.suite("{type: pii}"), r.File("cut.json", `{"body": "zelda.quill@example.com`))
	r.expectNowhere(secrets...)
}

func TestAMonitoredConversationIsErasedByItsItemsIDAndSurvivesABackup(t *testing.T) {
	r := newRig(t)
	run := r.monitor(1, r.suite("{type: contains, value: sorry}"), r.spans(turn("a", "My parrot is Percival", "Nice"), turn("b", "My cat is Mungo", "Nice")))
	restored, backup := rig{clitest.New(t)}, filepath.Join(r.Dir, "backup")
	r.Must("backup", "-o", backup)
	restored.Must("restore", backup)
	if got := restored.attempts(run); len(got) != 2 || got[0].Transcript == nil {
		t.Errorf("the restored run has %+v", got)
	}
	staged := clitest.JSON[[]dataset.Staged](r.CLI, 0, "staged", "list", "support")
	id := staged[slices.IndexFunc(staged, func(s dataset.Staged) bool { return s.Provenance.Session == "a" })].ID
	r.Must("dataset", "erase", "support", "--id", id, "--reason", "asked", "--yes")
	r.expectNowhere("Percival")
	if r.holders("Mungo") == nil || len(r.attempts(run)) != 2 {
		t.Error("the other conversation went too")
	}
	r.Must("run", "delete", run.ID, "--yes")
}

func TestWhatCannotBeReadIsNeverAPass(t *testing.T) {
	r := newRig(t)
	suite := r.suite("{type: pii}, {type: forbidden_tools, tools: [wipe]}")
	withoutContent, _ := turn("a", "Hello", "Hello").Split(tracetest.Strands)
	withoutTool := slices.DeleteFunc(turn("a", "Hello", "Hello", "lookup").Unified(tracetest.Strands), func(span json.RawMessage) bool {
		return bytes.Contains(span, []byte("execute_tool"))
	})
	for content, reason := range map[string]string{
		"": "has no spans", "[]": "has no spans", "{\n{": "line 2",
		string(turn("a", "Hello", "Hello").Unified(tracetest.Strands)[0]): "no conversation",
		string(jsonval.Array(withoutContent)):                             "no user message",
		string(jsonval.Array(withoutTool)):                                "trajectory unavailable",
	} {
		r.Exits(3, []string{"monitor", suite, r.File("bad.json", content)}, reason)
	}
	r.Exits(3, []string{"monitor", suite, r.spans(greetings(1)...), "--since", "1h"}, "no conversation")
	later := turn("a", "Thanks", "Bye")
	later.Start = noon.Add(time.Minute)
	laterWithoutContent, _ := later.Split(tracetest.Strands)
	rest := r.File("rest.json", string(jsonval.Array(laterWithoutContent)))
	r.monitor(3, suite, r.spans(turn("a", "Hello", "Hello")), rest)
	r.monitor(1, suite, r.spans(turn("a", "Hello", "ana@example.com")), rest)
}

func TestASuiteThatDoesNotFitRealConversationsIsRefused(t *testing.T) {
	r := newRig(t)
	spans := r.spans(greetings(1)...)
	for text, reason := range map[string]string{
		"evaluators: [{type: pii}, {type: correctness}]":             `"correctness" needs ground truth`,
		"evaluators: [{type: trajectory}]":                           `"trajectory" needs ground truth`,
		"evaluators: [{type: pii, when: {tier: gold}}]":              `"pii" needs ground truth`,
		"evaluators: [{type: contains, value: '{{metadata.code}}'}]": "metadata",
		"evaluators: [{type: pii}]\ngate: {baseline: approved}":      "line 3",
		"trials: 1": "evaluators",
	} {
		r.Exits(2, []string{"monitor", r.File("s.yaml", "dataset: support\n"+text), spans}, reason)
	}
	suite := r.suite("{type: pii}")
	r.Exits(2, []string{"monitor", suite}, "one source")
	r.Exits(2, []string{"monitor", suite, spans, "--sample=-1"}, "--sample")
	r.Exits(2, []string{"monitor", suite, spans, "--since=1h", "--until=2h"}, "swap them")
	r.Exits(2, []string{"eval", suite}, "agent")
	if runs := clitest.JSON[[]eval.Run](r.CLI, 0, "run", "list", "--dataset=support"); len(runs) > 0 {
		t.Errorf("refusals left %+v", runs)
	}
	r.Must("suite", "put", suite)
	if run := r.monitor(0, "support", "--saved", "production", spans); run.SavedSuite != 1 {
		t.Errorf("got %+v", run)
	}
}

func TestASampleIsRepeatableAndABudgetIsKept(t *testing.T) {
	r, turns := newRig(t), greetings(30)
	sample := func() (ids []string) {
		run := r.monitor(0, r.suite("{type: pii}"), r.spans(turns...), "--sample=10")
		if !slices.Contains(run.Notes, "a sample of 10 of the window's 30 conversations was scored") {
			t.Errorf("the notes are %q", run.Notes)
		}
		for _, a := range r.attempts(run) {
			ids = append(ids, a.Scenario)
		}
		return ids
	}
	first := sample()
	if slices.Reverse(turns); len(first) != 10 || !slices.Equal(first, sample()) {
		t.Errorf("the samples differ from %s", first)
	}

	chat, judged := judge(t, 5, "kind")
	run := r.monitor(3, r.suite(tone, judged, "concurrency: 1", "budget: 0.01", "prices: {small: {input: 1000000, output: 1000000}}"), r.spans(turns...))
	if calls := len(chat.Bodies()); run.Status != eval.Stopped || run.Passed != 1 || run.Unfinished != 29 || calls > 2 || !strings.Contains(run.Reasons[0], "budget") {
		t.Errorf("after %d calls: %+v", calls, run)
	}
}

func TestATablesRowHasItsConversationsID(t *testing.T) {
	r := rig{clitest.New(t)}
	r.Must("dataset", "create", "support", "--from", r.File("rows.csv", "session_id,input\nold,Hi\n"), "--key", "session_id")
	run := r.monitor(1, r.suite("{type: pii}"), r.spans(turn("new", "Who?", "ana@example.com")))
	r.Must("staged", "accept", "support", "new")
	if got := r.attempts(run)[0].Scenario; got != "new" {
		t.Errorf("the run calls it %q", got)
	}
}

func TestCodeScoresAConversation(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("python3 is not installed")
	}
	r := newRig(t)
	r.File("checks.py", "def score(given):\n    return '@' not in given['output']\n")
	run := r.monitor(1, r.suite("{type: code, code: 'checks.py:score'}"), r.spans(turn("a", "Who?", "ana@example.com"), turn("b", "Hello", "Hello")))
	if run.Tally != (eval.Tally{Passed: 1, Failed: 1}) {
		t.Errorf("got %+v", run)
	}
}

func TestAWindowOfLogsIsScoredAndOneThatIsRefusedIsNotMeasured(t *testing.T) {
	r, logs := newRig(t), &cloudwatchtest.Logs{}
	server := httptest.NewServer(logs)
	t.Cleanup(server.Close)
	testenv.SealAWS(t, server.URL)
	for i, t := range greetings(4) {
		t.Start = noon.Add(time.Duration(i) * time.Hour)
		logs.Put("spans", t.Start, t.Unified(tracetest.Strands)...)
	}
	args := []string{r.suite("{type: pii}"), "--log-group=spans", "--since=2025-03-01T12:30:00Z", "--until=2025-03-01T16:00:00Z", "--sample=2"}
	if run := r.monitor(0, args...); run.Passed != 2 || run.Monitor.Found != 3 || run.Agent != "spans" {
		t.Errorf("got %+v with %+v", run, run.Monitor)
	}
	logs.Refuse("StartQuery", "AccessDeniedException")
	r.Exits(3, append([]string{"monitor"}, args...), "could not be read")
}
