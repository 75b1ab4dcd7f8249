package cli_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/tests/clitest"
)

func scenarioLines(items []dataset.Item) string {
	var lines []string
	for _, item := range items {
		lines = append(lines, string(item.Data))
	}
	return strings.Join(lines, "\n")
}

func TestAnInterruptedEvalResumesWithoutRepeatingFinishedWork(t *testing.T) {
	c := clitest.New(t)
	ctx, ctrlC := context.WithCancel(t.Context())
	agent := lt.NewAgent(t, func(_ http.ResponseWriter, r *http.Request, turn lt.Turn) string {
		if turn.Prompt == "c13" && ctx.Err() == nil {
			ctrlC()
			<-r.Context().Done()
		}
		return "ok"
	})
	c.Publish("d", scenarioLines(lt.Scenarios(20)))
	stopped := c.RunContext(ctx, "eval", c.File("s.yaml", agent.Suite("concurrency: 1").Suite))
	advice := regexp.MustCompile("`evalgate (run resume .*)`").FindStringSubmatch(stopped.Stderr)
	if stopped.Code != 3 || advice == nil {
		t.Fatalf("got %+v", stopped)
	}
	resume := strings.Fields(advice[1])
	if run := clitest.JSON[eval.Run](c, 0, "run", "show", resume[2]); run.Passed != 12 || run.Verdict != eval.Error {
		t.Fatalf("the interrupted run is %+v", run)
	}
	c.Exits(3, []string{"run", "wait", resume[2], "--timeout", "50ms"}, "gave up waiting")
	if run := clitest.JSON[eval.Run](c, 0, resume...); run.Passed != 20 || run.Restarts != 1 || len(agent.Turns()) != 21 {
		t.Fatalf("%d passed with %d restarts and %d calls", run.Passed, run.Restarts, len(agent.Turns()))
	}
	agent.CheckNoTurnRepeats(t)
}

func TestHereRunsOnThisMachineAgainstTheTeamsVersionAndBaseline(t *testing.T) {
	var worse atomic.Bool
	team, agent := lt.Open(t), lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string {
		if worse.Load() {
			return "no"
		}
		return "ok"
	})
	team.Publish(t, "d", lt.Scenarios(8))
	version := lt.Must(team.Client.Publish(t.Context(), "d", dataset.Publication{}))(t)
	lt.Must(team.Client.WriteItems(t.Context(), "d", dataset.Batch{Delete: []string{"c1"}}))(t)
	stack := httptest.NewServer(team.Handler)
	defer stack.Close()
	c := clitest.New(t)
	c.Endpoint = stack.URL
	suite := c.File("release.yaml", agent.Suite("gate: {baseline: approved}").Suite)
	baseline := clitest.JSON[eval.Run](c, 3, "eval", suite)
	c.Must("run", "approve", baseline.ID)

	if run := clitest.JSON[eval.Run](c, 0, "eval", suite, "--here", "--version", "draft"); run.Version != 0 || run.Passed != 7 {
		t.Fatalf("the draft's run is %+v", run)
	}
	worse.Store(true)
	run := clitest.JSON[eval.Run](c, 1, "eval", suite, "--here")
	if run.Version != 2 || run.Digest != version.Digest || run.Comparison.Baseline != baseline.ID || run.Comparison.Paired != 8 {
		t.Fatalf("got %+v", run)
	}
	c.Exits(0, []string{"run", "transcript", run.ID, "0", "--here"}, "c1", "no")
	if onStack := clitest.JSON[[]eval.Run](c, 0, "run", "list"); len(onStack) != 1 {
		t.Fatalf("the stack has %d runs", len(onStack))
	}
}

func TestRunListShowsScoresPerEvaluatorAcrossVersions(t *testing.T) {
	c, agent := clitest.New(t), lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string { return "ok" })
	c.Publish("d", scenarioLines(lt.Scenarios(3)))
	suite := c.File("s.yaml", agent.Suite("").Suite)
	c.Must("eval", suite)
	c.Must("item", "delete", "d", "c1")
	c.Must("dataset", "publish", "d")
	c.Must("eval", suite)
	if out := c.Must("run", "list", "--dataset", "d"); !regexp.MustCompile(`(?s) 2 +s +pass.*contains 2/2\n.* 1 +s +pass.*contains 3/3\n`).MatchString(out) {
		t.Fatalf("got\n%s", out)
	}
}

func TestAPlaceholderThatSomeScenariosLackIsReportedAndAMisspeltOneRefused(t *testing.T) {
	c, agent := clitest.New(t), lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string { return "ok, $101" })
	c.Publish("d", `{"scenario_id":"a","input":"x","metadata":{"price":100,"kind":"quote"}}`, `{"scenario_id":"b","input":"x","metadata":{"kind":"quote"}}`)
	suite := func(number string) []string {
		text := strings.Replace(agent.Suite("").Suite, "value: ok}", "value: ok}, {type: number, tolerance: 2%, "+number+"}", 1)
		return []string{"eval", c.File("s.yaml", text)}
	}
	c.Exits(0, suite(`value: "{{metadata.price}}"`), "number, for want of {{metadata.price}}, in 1 of 2 scenarios")
	c.Exits(3, suite(`value: 101}, {type: contains, not: true, value: [password, "{{metadata.price}}"]`), "no value for")
	c.Exits(2, suite(`value: "{{metadata.prize}}"`), "no scenario has a value for it")
	c.Exits(3, suite(`value: "{{metadata.price}}", when: {kind: quote}`), "no value for {{metadata.price}}")
}

func TestAnEvalThatDoesNotFinishLeavesNoPassingReport(t *testing.T) {
	var hangs atomic.Bool
	r, agent := newGateRig(t), lt.NewAgent(t, func(_ http.ResponseWriter, req *http.Request, _ lt.Turn) string {
		if hangs.Load() {
			<-req.Context().Done()
		}
		return "ok"
	})
	r.Publish("d", scenarioLines(lt.Scenarios(1)))
	suite, junit := r.File("s.yaml", agent.Suite("").Suite), r.path("out/junit.xml")
	r.Must("eval", suite, "--junit", junit)
	r.Exits(2, []string{"eval", r.File("bad.yaml", "trails: 1"), "--junit", junit})
	if left := r.read("out/junit.xml"); left != "" {
		t.Errorf("a refused suite left %s", left)
	}
	hangs.Store(true)
	run := clitest.JSON[eval.Run](r.CLI, 3, "eval", suite, "--junit", junit, "--timeout", "1ms")
	if got := r.junit(); run.ID == "" || run.Verdict != eval.Error || got != (junitCounts{Tests: 1, Errors: 1}) {
		t.Errorf("the run is %+v, and JUnit has %+v", run, got)
	}
}

func TestAnOverrideFromAnUnsetVariableIsRefused(t *testing.T) {
	c, agent := clitest.New(t), lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string { return "ok" })
	c.Publish("d", scenarioLines(lt.Scenarios(1)))
	suite := c.File("s.yaml", agent.Suite("").Suite)
	for flag, value := range map[string]string{"--baseline": "", "--version": "", "--agent": "", "--trials": "0"} {
		c.Exits(2, []string{"eval", suite, flag, value}, flag+" is")
	}
	if turns := agent.Turns(); len(turns) > 0 {
		t.Errorf("the agent was sent %v", turns)
	}
}
