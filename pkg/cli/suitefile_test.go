package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/tests/clitest"
)

// checkout is a repository's files on a machine with no stored data.
type checkout struct {
	*clitest.CLI
	agent  *lt.Agent
	broken *atomic.Bool
}

const capitals = "question,answer\nFrance,Paris\nItaly,Rome\nSpain,Madrid\nPeru,Lima\nNorway,Oslo\nEgypt,Cairo\n"

func newCheckout(t *testing.T) checkout {
	c := checkout{CLI: clitest.New(t), broken: &atomic.Bool{}}
	c.agent = lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string {
		if c.broken.Load() {
			return "I forget."
		}
		return "Paris, Rome, Madrid, Lima, Oslo or Cairo."
	})
	c.File("cases.csv", capitals)
	return c
}

func (c checkout) suite(name, more string) string {
	return c.File(name, "dataset: ./cases.csv\ncolumns: {input: question, reference_output: answer, metadata: [question]}\n"+
		"evaluators: [{type: contains}]\nagent: {url: "+c.agent.URL+"}\n"+more)
}

func (c checkout) read(name string) string {
	return string(lt.Must(os.ReadFile(filepath.Join(c.Dir, name)))(c.T))
}

// clone copies the files, but not the data folder, to another place.
func (c checkout) clone() checkout {
	c.CLI = &clitest.CLI{T: c.T, Dir: c.Dir, Home: c.Home}
	from := c.Dir
	c.Dir, c.Home = c.T.TempDir(), filepath.Join(c.T.TempDir(), "elsewhere")
	for _, entry := range lt.Must(os.ReadDir(from))(c.T) {
		if !entry.IsDir() {
			c.File(entry.Name(), string(lt.Must(os.ReadFile(filepath.Join(from, entry.Name())))(c.T)))
		}
	}
	return c
}

// approved writes baseline.json from a first run, and returns the suite that reads it.
func (c checkout) approved() string {
	suite := c.suite("s.yaml", "gate: {baseline: ./baseline.json}")
	first := clitest.JSON[eval.Run](c.CLI, 3, "eval", suite)
	c.Must("run", "approve", first.ID, "--to", filepath.Join(c.Dir, "baseline.json"))
	return suite
}

func TestAFileMakesAVersionOnlyWhenItsContentIsNew(t *testing.T) {
	c := newCheckout(t)
	suite := c.suite("s.yaml", "")
	first := clitest.JSON[eval.Run](c.CLI, 0, "eval", suite)
	for _, step := range []struct {
		content string
		version int
	}{
		{capitals, 1},
		{"\ufeff" + strings.ReplaceAll(capitals, "\n", "\r\n"), 1},
		{capitals + "Gaul,Paris\n", 2},
		{capitals, 1},
	} {
		c.File("cases.csv", step.content)
		run := clitest.JSON[eval.Run](c.CLI, 0, "eval", suite)
		if run.Version != step.version || (run.Digest == first.Digest) != (step.version == 1) {
			t.Errorf("%q ran as version %d, %s", step.content, run.Version, run.Digest)
		}
	}
	if versions := clitest.JSON[[]dataset.Version](c.CLI, 0, "dataset", "versions", first.Dataset); len(versions) != 2 {
		t.Errorf("there are %d versions", len(versions))
	}
	other := c.clone()
	if run := clitest.JSON[eval.Run](other.CLI, 0, "eval", filepath.Join(other.Dir, "s.yaml")); run.Digest != first.Digest {
		t.Errorf("another machine has digest %s, and this one %s", run.Digest, first.Digest)
	}
}

func TestEveryFormatRunsFromItsFile(t *testing.T) {
	c := newCheckout(t)
	for name, content := range map[string]string{
		"a.jsonl": `{"scenario_id":"a","turns":[{"input":"France","expected_response":"Paris"}]}`,
		"b.jsonl": `{"turns":[{"input":"France","expected_response":"Paris"}]}`,
		"c.json":  `[{"input":"France","expected_output":"Paris"}]`,
		"d.yaml":  "- turns:\n    - {input: France, expected_response: Paris}\n",
		"e.jsonl": `{"messages":[{"role":"user","content":"France"},{"role":"assistant","content":"Paris"}]}`,
		"7 é.tsv": "input\texpected_response\nFrance\tParis\n",
	} {
		c.File(name, content)
		suite := c.File("s.yaml", fmt.Sprintf("dataset: ./%s\nevaluators: [{type: contains}]\nagent: {url: %s}", name, c.agent.URL))
		for code, broken := range []bool{false, true} {
			c.broken.Store(broken)
			if run := clitest.JSON[eval.Run](c.CLI, code, "eval", suite); run.Total() != 1 {
				t.Errorf("%s ran %d attempts", name, run.Total())
			}
		}
	}
}

func TestAFileThatCannotBeReadWholeIsNotRun(t *testing.T) {
	c := newCheckout(t)
	const good = `{"scenario_id":"a","turns":[{"input":"France","expected_response":"Paris"}]}` + "\n"
	suite := c.File("s.yaml", "dataset: ./cases.jsonl\nevaluators: [{type: contains}]\nagent: {url: "+c.agent.URL+"}")
	c.Exits(2, []string{"eval", suite}, "cases.jsonl", "its own folder")
	c.File("cases.jsonl", good)
	c.Must("eval", suite)
	for _, content := range []string{"", good + `{"scenario_id":"b","turns":[`, good + `{"scenario_id":"b","turns":[]}`, good + good} {
		c.File("cases.jsonl", content)
		c.Exits(2, []string{"eval", suite})
	}
	if calls := len(c.agent.Turns()); calls != 1 {
		t.Errorf("the agent was called %d times", calls)
	}
}

func TestABaselineFileGatesOnAMachineWithNoData(t *testing.T) {
	c := newCheckout(t)
	c.approved()
	if text := c.read("baseline.json"); strings.Contains(text, "Paris") || strings.Count(text, "\n") > 20 {
		t.Errorf("the file is\n%s", text)
	}
	ci := c.clone()
	suite := filepath.Join(ci.Dir, "s.yaml")
	// Rows with no id pair by content, whatever their order, their columns' order and their new neighbours.
	ci.File("cases.csv", "answer,question\nParis,Gaul\nCairo,Egypt\nOslo,Norway\nLima,Peru\nMadrid,Spain\nRome,Italy\nParis,France\n")
	ci.File("baseline.json", "\ufeff"+strings.ReplaceAll(ci.read("baseline.json"), "\n", "\r\n\t"))
	if run := clitest.JSON[eval.Run](ci.CLI, 0, "eval", suite); run.Comparison.Paired != 6 {
		t.Errorf("%d scenarios paired", run.Comparison.Paired)
	}
	c.broken.Store(true)
	worse := clitest.JSON[eval.Run](ci.CLI, 1, "eval", suite)
	if runs := clitest.JSON[[]eval.Run](ci.CLI, 0, "run", "list"); len(runs) != 2 {
		t.Errorf("%d runs are listed", len(runs))
	}
	ci.Exits(0, []string{"run", "approve", worse.ID, "--to", filepath.Join(ci.Dir, "baseline.json")}, "worse")
}

func TestAMissingDamagedOrForeignBaselineFileNeverPasses(t *testing.T) {
	c := newCheckout(t)
	suite := c.approved()
	good, path := c.read("baseline.json"), filepath.Join(c.Dir, "baseline.json")
	c.Must("eval", suite)
	calls := len(c.agent.Turns())

	lines := strings.SplitAfter(good, "\n")
	for _, content := range []string{
		"", "{}", "[]", "null", `{"scenarios":[]}`, good[:len(good)/2], good + good,
		"<<<<<<< ours\n" + good + "=======\n",
		strings.Replace(good, `"passed":1,"failed":0`, `"passed":0,"failed":1`, 1),
		strings.Join(slices.Delete(slices.Clone(lines), len(lines)-6, len(lines)-5), ""),
		strings.Replace(good, `"evalgate_baseline": 1`, `"evalgate_baseline": 2`, 1),
	} {
		c.File("baseline.json", content)
		c.Exits(2, []string{"eval", suite}, "baseline.json")
	}

	c.File("baseline.json", good)
	c.Exits(2, []string{"eval", c.suite("other.yaml", "gate: {baseline: ./baseline.json}")}, `suite "s"`)
	c.File("rivers.csv", capitals)
	c.File("s.yaml", strings.Replace(c.read("s.yaml"), "cases.csv", "rivers.csv", 1))
	c.Exits(2, []string{"eval", suite}, `"rivers"`)
	if now := len(c.agent.Turns()); now != calls {
		t.Errorf("the agent was called %d more times", now-calls)
	}

	// The name is the same, and nothing else.
	c.suite("s.yaml", "gate: {baseline: ./baseline.json}")
	c.File("cases.csv", "question,answer\nLatium,Rome\n")
	c.Exits(3, []string{"eval", suite})

	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	c.Exits(3, []string{"eval", suite}, "run approve", "--to")
}

func TestApprovingReplacesOnlyABaselineFile(t *testing.T) {
	c := newCheckout(t)
	suite := c.suite("s.yaml", "")
	whole := clitest.JSON[eval.Run](c.CLI, 0, "eval", suite)
	c.Exits(2, []string{"run", "approve", whole.ID, "--to", filepath.Join(c.Dir, "cases.csv")}, "nothing was written")
	if c.read("cases.csv") != capitals {
		t.Error("the dataset's file was overwritten")
	}
	part := clitest.JSON[eval.Run](c.CLI, 0, "eval", suite, "--where", "question=Peru")
	c.Exits(2, []string{"run", "approve", part.ID, "--to", filepath.Join(c.Dir, "baseline.json")}, "filter")
}

func TestAPromptAndARubricComeFromFiles(t *testing.T) {
	c := newCheckout(t)
	chat := (&attempttest.Chat{Model: func(p attempttest.Prompt) attempttest.Answer {
		return attempttest.Answer{Text: `{"reason": "It is brief.", "score": 5}`}
	}}).Start(t)
	c.File("prompt.md", "\ufeffAnswer in one word.\r\nNever guess.\r\n")
	c.File("rubric.md", "Is the reply brief?\n")
	suite := c.File("s.yaml", fmt.Sprintf("dataset: ./cases.csv\ncolumns: {input: question}\n"+
		"agent: {model: m, url: %[1]s, system: ./prompt.md}\njudge: {model: m, url: %[1]s}\n"+
		"evaluators: [{type: rubric, rubric: ./rubric.md, scale: [1, 5], threshold: 3}]", chat.URL))
	c.Must("eval", suite)
	sent := strings.Join(chat.Bodies(), "\n")
	for text, want := range map[string]bool{`Answer in one word.\nNever guess.`: true, "Is the reply brief?": true, ".md": false} {
		if strings.Contains(sent, text) != want {
			t.Errorf("%q was sent: %t", text, !want)
		}
	}
	c.File("rubric.md", " \n")
	c.Exits(2, []string{"eval", suite}, "evaluators[0].rubric", "empty")
}

func TestOnlyTheCommandLineReadsASuitesFiles(t *testing.T) {
	c, home := newCheckout(t), lt.Open(t)
	home.Publish(t, "d", lt.Scenarios(1))
	stack := httptest.NewServer(home.Handler)
	defer stack.Close()
	private := c.File("private.txt", "not for the model")
	agent := "agent: {url: " + c.agent.URL + "}\n"
	for setting, suite := range map[string]string{
		"dataset":              "dataset: " + filepath.Join(c.Dir, "cases.csv") + "\n" + agent,
		"gate.baseline":        "dataset: d\ngate: {baseline: " + private + "}\n" + agent,
		"agent.system":         "dataset: d\nagent: {model: m, system: " + private + "}",
		"evaluators[0].rubric": "dataset: d\njudge: {model: m}\nevaluators: [{type: rubric, rubric: " + private + "}]\n" + agent,
	} {
		_, err := home.Client.StartRun(t.Context(), "d", eval.Request{Suite: suite})
		if fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), setting) {
			t.Errorf("%s: the API answered %v", setting, err)
		}
		c.Exits(2, []string{"--endpoint", stack.URL, "suite", "put", c.File("saved.yaml", suite)}, setting)
	}
	c.Endpoint = stack.URL
	c.Exits(2, []string{"eval", c.suite("s.yaml", "")}, "--here")
	c.Must("eval", c.suite("s.yaml", ""), "--here")
}

func TestSeveralSuitesEndSideBySide(t *testing.T) {
	c := newCheckout(t)
	forgetful := lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string { return "Paris?" })
	old := c.suite("old.yaml", "")
	changed := c.File("new.yaml", strings.Replace(c.read("old.yaml"), c.agent.URL, forgetful.URL, 1)+"name: <new>")
	printed := c.Exits(1, []string{"eval", old, changed, "--html", filepath.Join(c.Dir, "r.html")}).Stdout
	_, end, _ := strings.Cut(printed, "\nSuite ")
	end = strings.Join(strings.Fields(end), " ")
	for _, want := range []string{"old <new>", "Verdict PASS FAIL", "contains 100.0% 16.7%", "Median latency", "Cost"} {
		if !strings.Contains(end, want) {
			t.Errorf("the end lacks %q:\n%s", want, printed)
		}
	}
	if page := c.read("r.html"); !strings.Contains(page, "2 suites on") || !strings.Contains(page, "a regression") || strings.Contains(page, "<new>") {
		t.Errorf("the page is\n%s", page)
	}

	calls := len(c.agent.Turns())
	c.File("rivers.csv", capitals)
	c.Exits(2, []string{"eval", old, c.File("other.yaml", strings.Replace(c.read("old.yaml"), "cases.csv", "rivers.csv", 1))}, "the same dataset")
	c.Exits(2, []string{"eval", old, c.File("typo.yaml", c.read("old.yaml")+"trails: 2")}, "typo.yaml")
	if len(c.agent.Turns()) != calls {
		t.Error("the first suite ran although the second was refused")
	}
}

func TestEvalSaysWhenTheDraftIsAhead(t *testing.T) {
	c := clitest.New(t)
	agent := lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string { return "ok" })
	c.Publish("d", scenarioLines(lt.Scenarios(2)))
	suite := c.File("s.yaml", agent.Suite("").Suite)
	noted := func(flags ...string) bool {
		return strings.Contains(c.Exits(0, append([]string{"eval", suite}, flags...)).Stderr, "has changes that version 1 lacks")
	}
	if noted() {
		t.Error("an unchanged draft was noted")
	}
	c.Must("item", "add", "d", string(lt.Scenario("new", "hello").Data))
	if !noted() || noted("--version", "draft") {
		t.Error("only the run of version 1 should note the draft")
	}
}
