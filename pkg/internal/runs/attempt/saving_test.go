package attempt_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/tests/clitest"
)

func approvingJudge(t *testing.T) *attempttest.Chat {
	return (&attempttest.Chat{Model: attempttest.Judge(func(string, string) bool { return true })}).Start(t)
}

// questions counts the calls that were not to try the model.
func questions(judge *attempttest.Chat) int {
	return len(slices.DeleteFunc(judge.Bodies(), func(body string) bool { return !strings.Contains(body, "Recording:") }))
}

func TestTheCacheAnswersOnlyAnIdenticalQuestionToAnIdenticalModel(t *testing.T) {
	d, judge := newDesk(t, asserted), approvingJudge(t)
	run := func(what, settings string, wantQuestions, wantHits int) result {
		t.Helper()
		before := questions(judge)
		r := d.eval(0, urlAgent, fmt.Sprintf("judge: {url: %q, %s}", judge.URL, settings), "evaluators: [{type: assertions}]")
		equal(t, what+": questions", questions(judge)-before, wantQuestions)
		equal(t, what+": hits", r.CacheHits, wantHits)
		return r
	}
	run("off", "model: big", 1, 0)
	first := run("first", "model: big, cache: true", 1, 0)
	again := run("again", "model: big, cache: true", 0, 1)
	contains(t, strings.Join(again.Notes, "\n"), "1 score came from the judge's cache")
	equal(t, "tokens", again.Spend.Judge, eval.Tokens{})
	equal(t, "findings", again.attempts[0].Scores[0].Findings[0], first.attempts[0].Scores[0].Findings[0])
	run("off again", "model: big", 1, 0)
	run("another model", "model: small, cache: true", 1, 0)
	run("another setting", "model: big, cache: true, temperature: 0", 1, 0)

	d.publish("twin", d.File("twin.jsonl", asserted))
	twin := d.File("twin.yaml", fmt.Sprintf("dataset: twin\nagent: {url: %s}\njudge: {url: %q, model: big, cache: true}", d.agent.url, judge.URL))
	equal(t, "hits in another dataset", d.gate(0, "eval", twin).CacheHits, 1)
	d.Must("--project", "other", "dataset", "create", "twin", "--from", d.File("twin.jsonl", asserted))
	d.Must("--project", "other", "dataset", "publish", "twin")
	equal(t, "hits in another project", clitest.JSON[eval.Run](d.CLI, 0, "--project", "other", "eval", twin).CacheHits, 0)
	d.Must("dataset", "erase", "set", "--id", "rate", "--reason", "asked to", "--yes")
	equal(t, "hits after the item is erased", d.gate(0, "eval", twin).CacheHits, 0)

	d.agent.always(`"something else"`)
	equal(t, "hits on another reply", d.gate(0, "eval", twin).CacheHits, 0)
}

func TestTheCacheKeepsNoError(t *testing.T) {
	finding := func(verdict string) answer {
		return answer{Text: fmt.Sprintf(`{"findings":[{"number":1,"reason":"so it seems","verdict":%q}]}`, verdict)}
	}
	script := attempttest.Script(answer{Text: "hm"}, answer{Text: "hm"}, finding("unknown"), finding("fail"), finding("pass"))
	d, judge := newDesk(t, asserted), (&attempttest.Chat{Model: script}).Start(t)
	for _, code := range []int{3, 3, 1, 1} {
		d.eval(code, urlAgent, fmt.Sprintf("judge: {url: %q, model: big, cache: true}", judge.URL))
	}
	equal(t, "questions", questions(judge), 4)
}

func TestAFailedFreeCheckSparesTheJudgesThatNoRuleNeeds(t *testing.T) {
	d, judge := newDesk(t, asserted), approvingJudge(t)
	d.agent.answer = func(w http.ResponseWriter, _ request) { say(w, "no idea") }
	run := func(code int, more string, wantQuestions int) result {
		t.Helper()
		before := questions(judge)
		r := d.eval(code, urlAgent, fmt.Sprintf("judge: {url: %q, model: big}", judge.URL),
			"evaluators: [{type: assertions}, {type: contains, value: rate}]", more)
		equal(t, more, questions(judge)-before, wantQuestions)
		return r
	}
	run(1, "stop: never", 1)
	run(1, "stop: early\ngate: {min_pass_rate: 1, evaluators: {assertions: {min_pass_rate: 0.5}}}", 1)
	run(0, "stop: early\ngate: {evaluators: {contains: {min_pass_rate: 0}}}", 1)
	spared := run(1, "stop: early", 0)
	contains(t, strings.Join(spared.Notes, "\n"), "judges were not asked for 1 score")
	equal(t, "first score is skipped", spared.attempts[0].Scores[0].Skipped, true)
	equal(t, "the judge's figures", spared.Evaluators[0].Tally, eval.Tally{})

	// Overruling the check does not pass what no judge has seen.
	d.Must("run", "overrule", spared.ID, "0", "pass", "--evaluator", "contains", "--note", "near enough")
	before := questions(judge)
	d.gate(0, "run", "retry", spared.ID)
	equal(t, "questions in the retry", questions(judge)-before, 1)
}

func TestADryRunForetellsTheCallsAndMakesNone(t *testing.T) {
	scenarios := []string{`{"scenario_id":"long","turns":[{"input":"a"},{"input":"b"},{"input":"c"}]}`}
	for i := range 19 {
		scenarios = append(scenarios, strings.Replace(asserted, `"rate"`, fmt.Sprintf(`"rate%d"`, i), 1))
	}
	d, judge := newDesk(t, scenarios...), approvingJudge(t)
	suite := d.suite(urlAgent, fmt.Sprintf("judge: {url: %q, model: big}", judge.URL), "prices: {big: {input: 3, output: 15}}",
		"evaluators: [{type: assertions}, {type: contains, value: said}]", "trials: 2")
	contains(t, d.Must("eval", suite, "--dry-run"), "40 (20 scenarios, 2 trials each)", "44 to the agent, 38 to the judge", "$0.", "for a steady agent")
	plan := clitest.JSON[eval.DryRun](d.CLI, 0, "eval", suite, "--dry-run")
	more := clitest.JSON[eval.DryRun](d.CLI, 0, "eval", suite, "--dry-run", "--trials", "8")
	equal(t, "calls so far", len(d.agent.requests())+len(judge.Bodies()), 0)
	equal(t, "runs so far", len(clitest.JSON[[]eval.Run](d.CLI, 0, "run", "list")), 0)
	if drop := plan.Detectable; *more.Detectable.Steady >= *drop.Steady || *drop.Steady >= *drop.Erratic {
		t.Errorf("detectable: %v and %v, and with more trials %v", *drop.Steady, *drop.Erratic, *more.Detectable.Steady)
	}

	r := d.gate(0, "eval", suite)
	equal(t, "calls", plan.Calls, eval.Calls{Agent: len(d.agent.requests()), Judge: questions(judge)})
	equal(t, "estimate", plan.Estimate, r.Estimate)
	compared := clitest.JSON[eval.DryRun](d.CLI, 0, "eval", suite, "--dry-run", "--baseline", r.ID)
	equal(t, "detectable drop", *compared.Detectable.Baseline, *d.gate(0, "eval", suite, "--baseline", r.ID).Comparison.DetectableDrop)

	d.Exits(2, []string{"eval", d.suite(urlAgent), "--dry-run"}, "needs a judge")
	d.Exits(2, []string{"eval", d.suite(urlAgent, "stop: soon")}, "write early or never")
	d.Exits(2, []string{"eval", d.suite(urlAgent, "actor: {model: m, cache: true}")}, "actor.cache")
}
