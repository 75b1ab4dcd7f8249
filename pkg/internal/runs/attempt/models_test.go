package attempt_test

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/runs/attempt"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/tests/testenv"
)

func TestAWholeRunOnOpenAICompatibleServersNeedsNoAWS(t *testing.T) {
	d := newDesk(t, `{"scenario_id":"a","input":"Hello","actor_profile":{"context":"Cross","goal":"A refund"},"assertions":["Refund me"]}`)
	testenv.SealAWS(t, testenv.Nowhere)
	t.Setenv("KEY", "sk-judge-key")
	plain := (&attempttest.Chat{Key: "sk-judge-key", Model: attempttest.Script(answer{Reasoning: "hm", Text: "No."})}).Start(t)
	actor := (&attempttest.Chat{Model: attempttest.Actor("Refund me")}).Start(t)
	judge := (&attempttest.Chat{Key: "sk-judge-key", Reasoning: true, Model: attempttest.Judge(func(claim, recording string) bool {
		return strings.Contains(recording, claim)
	})}).Start(t)
	r := d.eval(0,
		fmt.Sprintf("agent: {model: small, url: %q, secret: 'env:KEY', secret_header: api-key, system: Be brief., fields: {seed: 1}}", plain.URL),
		fmt.Sprintf("actor: {model: small, url: %q}", actor.URL),
		fmt.Sprintf("judge: {model: big, url: %q, secret: 'env:KEY', fields: {reasoning_effort: low}}", judge.URL),
		"prices: {small: {input: 0, output: 0}, big: {input: 500, output: 5000}}", "budget: 5")

	two := eval.Tokens{Input: 2000, Output: 200}
	equal(t, "spend", r.Spend, eval.Spend{Agent: two, Actor: two, Judge: eval.Tokens{Input: 1000, Output: 100}, Cost: 1})
	equal(t, "mode", r.JudgeMode, "response_format")
	contains(t, strings.Join(judge.Bodies(), ""), `"reasoning_effort":"low"`, `"enum":["pass","fail","unknown"]`)
	contains(t, strings.Join(plain.Bodies(), ""), `{"role":"system","content":"Be brief."}`, `"seed":1`)
	lacks(t, strings.Join(plain.Bodies(), ""), "response_format")
	lacks(t, r.said, "sk-judge-key")

	t.Setenv("KEY", "sk-expired")
	r = d.eval(3, urlAgent, fmt.Sprintf("actor: {model: small, url: %q}", actor.URL),
		fmt.Sprintf("judge: {model: big, url: %q, secret: 'env:KEY'}", judge.URL))
	contains(t, r.said, "the judge cannot be used", "check the key")
	lacks(t, r.said, "sk-expired")
	equal(t, "agent calls", len(d.agent.requests()), 0)
}

func TestModelSettingsThatCannotWorkAreRefused(t *testing.T) {
	for settings, want := range map[string]string{
		"secret: 'env:KEY'":                           "only with url",
		"url: localhost":                              "not a web address",
		"url: 'http://a:b@127.0.0.1/v1'":              "holds credentials",
		"url: 'http://127.0.0.1/v1?key=abc'":          "api-version",
		"url: 'http://127.0.0.1/v1/chat/completions'": "what comes before",
		"url: 'http://127.0.0.1/v1', secret: sk-abc":  "never the value",
		"fields: low":                                 "keys and values",
		"fields: {stream: true}":                      "set by evalgate",
	} {
		for _, suite := range []string{"agent: {model: m}\njudge: {model: m, %s}", "agent: {model: m, %s}"} {
			_, err := eval.ParseSuite(fmt.Appendf([]byte("dataset: d\n"), suite, settings), "suite")
			if fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sk-abc") {
				t.Errorf(suite+": %v", settings, err)
			}
		}
	}
}

func TestAStackBindsAListedModelServerToItsKey(t *testing.T) {
	const url = "https://models.example/v1"
	listed := attempt.New(attempt.Config{Deployed: true, Projects: map[string]deployment.Project{"shop": {
		Models: []string{"claude"}, Evaluators: []string{"Builtin.Helpfulness"},
		ModelServers: []deployment.ModelServer{{URL: url, Models: []string{"gpt"}, Secret: secretARN, SecretHeader: "api-key"}},
	}}})
	suite := parse(t, fmt.Sprintf("agent: &m {model: gpt, url: %q}\njudge: *m\nactor: {model: claude}\n"+
		"evaluators: [{type: agentcore, evaluator: Builtin.Helpfulness}]", url+"/"))
	admitted, err := listed.Admit("shop", suite)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "judge", *admitted.Judge, eval.Model{Model: "gpt", URL: url, Secret: secretARN, SecretHeader: "api-key"})
	equal(t, "agent's key", admitted.Agent.Secret+admitted.Agent.SecretHeader, secretARN+"api-key")
	equal(t, "the caller's judge", suite.Judge.Secret, "")
	if again, err := listed.Admit("shop", admitted); err != nil || !reflect.DeepEqual(again, admitted) {
		t.Errorf("admitted again: %+v, %v", again, err)
	}
	for settings, want := range map[string]string{
		"{model: gpt}":                                             "projects.shop.models",
		"{model: claude, url: '" + url + "'}":                      "projects.shop.modelServers",
		"{model: gpt, url: '" + url + "/other'}":                   "projects.shop.modelServers",
		"{model: gpt, url: '" + url + "', secret: 'env:HOME'}":     "remove the model's own secret",
		"{model: gpt, url: '" + url + "', secret_header: X-Other}": "remove the model's own secret",
	} {
		for _, party := range []string{"agent: ", "agent: {model: claude}\njudge: ", "agent: {model: claude}\nactor: "} {
			if _, err := listed.Admit("shop", parse(t, party+settings)); fault.CodeOf(err) != fault.Forbidden || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: %v", party+settings, err)
			}
		}
	}
	_, err = listed.Admit("shop", parse(t, "agent: {model: claude}\nevaluators: [{type: agentcore, evaluator: Builtin.Refusal}]"))
	equal(t, "an evaluator that is not listed", fault.CodeOf(err), fault.Forbidden)
}

func TestADailyQuotaStopsTheRunAtOnce(t *testing.T) {
	d := newDesk(t, asserted)
	d.AddModel("judge", func(attempttest.Prompt) answer { return attempttest.DailyQuotaSpent })
	contains(t, d.eval(3, urlAgent, withJudge).said, "daily quota", "tokens per day")
	equal(t, "agent calls", len(d.agent.requests()), 0)

	d.AddModel("judge", attempttest.Script(answer{Text: finding("pass", "r")}, attempttest.DailyQuotaSpent))
	r := d.eval(3, urlAgent, withJudge, "trials: 50", "concurrency: 1")
	contains(t, r.said, "daily quota")
	equal(t, "status", r.Status, eval.Stopped)
	equal(t, "judge calls", len(d.Prompts("judge")), 2)
}

func TestAgentCoreScoresARunWithoutAJudge(t *testing.T) {
	d := newDesk(t, hello, asserted)
	d.AddEvaluator("Builtin.Helpfulness", attempttest.Evaluator{Level: "TRACE", Score: func(span attempttest.Span, _ attempttest.Evaluation) []attempttest.Result {
		if strings.Contains(span.Attributes["gen_ai.task.output"], "rate") {
			return []attempttest.Result{{Value: new(0.333), Label: "Somewhat Unhelpful"}}
		}
		return []attempttest.Result{{Value: new(1.0)}}
	}})
	contains(t, d.eval(3, urlAgent, "evaluators: [{type: agentcore, evaluator: Builtin.Helpful}]").said, "Builtin.Helpful was not found")
	equal(t, "agent calls", len(d.agent.requests()), 0)
	r := d.eval(1, urlAgent, "evaluators: [{type: agentcore, evaluator: Builtin.Helpfulness}]")
	equal(t, "tally", r.Tally, eval.Tally{Passed: 1, Failed: 1})
	contains(t, r.attempts[1].Reason, "Somewhat Unhelpful")
}

func TestScoresThatWerePaidForOutlastAShortageOfCapacity(t *testing.T) {
	d := newDesk(t, hello)
	var refused atomic.Int32
	d.AddModel("judge", func(p attempttest.Prompt) answer {
		// More than one call's tries, so that the attempt is put off and taken up again.
		if strings.Contains(p.Text(), "the third") && refused.Add(1) <= 6 {
			return answer{Status: http.StatusServiceUnavailable}
		}
		return approving(p)
	})
	r := d.eval(0, urlAgent, withJudge,
		"evaluators: [{type: helpfulness}, {type: contains, value: you said}, {type: relevance}, {type: rubric, rubric: the third}]")

	var names []string
	for _, score := range r.attempts[0].Scores {
		names = append(names, score.Evaluator)
	}
	equal(t, "scores", strings.Join(names, " "), "helpfulness contains relevance rubric")
	equal(t, "tokens paid for", r.Spend.Judge.Input, 3*attempttest.InputTokens)
}

func TestAModelWithNoPriceIsNotPriced(t *testing.T) {
	d := newDesk(t, asserted)
	d.AddModel("judge", approving)
	d.AddModel("plain", attempttest.Script(answer{Text: "4.35"}))
	for prices, want := range map[string]string{
		"other: {input: 1, output: 1}":                               "not priced",
		"judge: {input: 500, output: 5000}":                          "$1.0000, agent not priced",
		"judge: &free {input: 0, output: 0}, plain: *free":           "$0 ",
		"judge: &cheap {input: 0.001, output: 0.001}, plain: *cheap": "under $0.0001",
	} {
		r := d.eval(0, "agent: {model: plain}", withJudge, "prices: {"+prices+"}")
		shown, compared := d.Must("run", "show", r.ID), d.Must("run", "compare", r.ID, r.ID)
		contains(t, shown, want)
		contains(t, compared, strings.TrimSpace(want))
		lacks(t, shown+compared, "$0.0000")
	}
}
