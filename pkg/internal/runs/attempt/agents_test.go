package attempt_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/attempt/attempttest"
)

func TestScenarioTextReachesAgentAndJudgeExactly(t *testing.T) {
	d := newDesk(t,
		`{"scenario_id":"braces","turns":[{"input":"Why \"Dear {{name}}\" and {#ref} 100%s?","expected_response":"a merge field"}]}`,
		`{"scenario_id":"digits","turns":[{"input":{"ledger":9007199254740993},"expected_response":"balanced"}]}`)
	d.agent.always(`"see {{reference_output}} and {{expected_response}}"`)
	d.AddModel("judge", approving)
	d.eval(0, `agent: {url: AGENT, request: {prompt: "{{input}}", case: "id {{scenario_id}}"}}`, withJudge, "concurrency: 1")

	sent, judged := d.agent.requests(), d.Prompts("judge")
	equal(t, "text", sent[0].body, `{"prompt":"Why \"Dear {{name}}\" and {#ref} 100%s?","case":"id braces"}`)
	equal(t, "object", sent[1].body, `{"prompt":{"ledger":9007199254740993},"case":"id digits"}`)
	contains(t, judged[0].Text(), `"agent":"see {{reference_output}} and {{expected_response}}"`)
	contains(t, judged[1].Text(), "9007199254740993")
}

func TestEveryAttemptHasItsOwnSessionAndUser(t *testing.T) {
	var scenarios []string
	for _, id := range []string{"a", "开户 1", strings.Repeat("x", 120)} {
		scenarios = append(scenarios, `{"scenario_id":"`+id+`","turns":[{"input":"one"},{"input":"two"}]}`)
	}
	d := newDesk(t, scenarios...)
	for range 2 {
		d.eval(0, `agent: {url: AGENT, request: {prompt: "{{input}}"}, headers: {X-User: "{{user_id}}"}}`, saysBack, "trials: 2")
	}
	turns, users := map[string]string{}, map[string]bool{}
	for _, r := range d.agent.requests() {
		turns[r.session()] += r.prompt
		users[r.header.Get("X-User")] = true
	}
	equal(t, "sessions", len(turns), 12)
	equal(t, "users", len(users), 12)
	for session, said := range turns {
		if said != "onetwo" || !regexp.MustCompile(`^[a-z0-9-]{35}$`).MatchString(session) {
			t.Errorf("session %q heard %q", session, said)
		}
	}
}

func TestStatelessAgentIsSentTheConversation(t *testing.T) {
	d := newDesk(t, `{"scenario_id":"a","turns":[{"input":"one"},{"input":"two"}]}`)
	d.agent.always(`"you said so"`)
	d.eval(0, `agent: {url: AGENT, request: {messages: "{{messages}}", n: "{{turn}}"}}`, saysBack)
	equal(t, "second request", d.agent.requests()[1].body,
		`{"messages":[{"role":"user","content":"one"},{"role":"assistant","content":"you said so"},{"role":"user","content":"two"}],"n":2}`)
}

func TestTurnIsNotRepeatedAfterTheAgentDropsTheConnection(t *testing.T) {
	for _, agent := range []string{urlAgent, "agent: {url: AGENT, headers: {Idempotency-Key: k}}", "agent: {runtime: '" + runtimeARN + "'}"} {
		d := newDesk(t, `{"scenario_id":"a","turns":[{"input":"hello"},{"input":"Transfer 50 to savings"},{"input":"thanks"}]}`)
		d.AddRuntime(runtimeARN, attempttest.Runtime{Container: d.agent})
		d.agent.answer = func(w http.ResponseWriter, r request) {
			if r.prompt != "hello" {
				panic(http.ErrAbortHandler)
			}
			say(w, "hi")
		}
		r := d.eval(3, agent, saysBack)
		equal(t, agent, len(d.agent.requests()), 2)
		equal(t, "status", r.Status, eval.Completed)
		contains(t, r.attempts[0].Reason, "turn 2")
	}
}

func TestAgentTroubleIsAnErrorOfThatAttemptOnly(t *testing.T) {
	var scenarios []string
	for _, input := range []string{"endless", "redirect", "crash", "huge", "fine"} {
		scenarios = append(scenarios, fmt.Sprintf(`{"scenario_id":%q,"turns":[{"input":%[1]q}]}`, input))
	}
	d := newDesk(t, scenarios...)
	elsewhere := newAgent(t)
	d.agent.answer = func(w http.ResponseWriter, r request) {
		switch r.prompt {
		case "endless":
			w.Header().Set("Content-Type", "text/event-stream")
			for err := error(nil); err == nil; time.Sleep(20 * time.Millisecond) {
				_, _ = io.WriteString(w, ": alive\n\n")
				err = http.NewResponseController(w).Flush()
			}
		case "redirect":
			w.Header().Set("Location", elsewhere.url)
			w.WriteHeader(http.StatusTemporaryRedirect)
		case "crash":
			http.Error(w, "bad token "+r.header.Get("X-Api-Key"), http.StatusInternalServerError)
		case "huge":
			say(w, "you said"+strings.Repeat("x", eval.MaxTranscriptBytes))
		default:
			say(w, "you said")
		}
	}
	t.Setenv("SHOP_KEY", "hunter2\n")
	r := d.eval(3, `agent: {url: AGENT, timeout: 2s, secret: "env:SHOP_KEY", secret_header: X-Api-Key}`, saysBack)
	equal(t, "tally", r.Tally, eval.Tally{Passed: 1, Errors: 4})
	for i, want := range []string{"agent.timeout", "redirects are not followed", "500 Internal Server Error: bad token [secret]", "limit of 3 MB"} {
		contains(t, r.attempts[i].Reason, want)
	}
	equal(t, "key", d.agent.requests()[0].header.Get("X-Api-Key"), "hunter2")
	equal(t, "requests at the redirect's address", len(elsewhere.requests()), 0)
	lacks(t, r.said, "hunter2")
}

func TestLambdaAgent(t *testing.T) {
	d := newDesk(t, hello, `{"scenario_id":"b","turns":[{"input":"raise"}]}`, `{"scenario_id":"c","turns":[{"input":"proxy"}]}`)
	var calls atomic.Int32
	d.AddFunction(functionARN, func(event json.RawMessage) (string, error) {
		calls.Add(1)
		switch string(event) {
		case `{"prompt":"raise"}`:
			return "", errors.New("you said something that broke me")
		case `{"prompt":"proxy"}`:
			return `{"statusCode":502,"body":"you said"}`, nil
		}
		return `"you said hello"`, nil
	})
	r := d.eval(3, "agent: {lambda: '"+functionARN+"'}", saysBack)
	equal(t, "tally", r.Tally, eval.Tally{Passed: 1, Errors: 2})
	equal(t, "calls", calls.Load(), 3)
	contains(t, r.attempts[1].Reason, "broke me")
}

func TestPlainModelAgentIsPriced(t *testing.T) {
	d := newDesk(t, `{"scenario_id":"a","turns":[{"input":"one"},{"input":"two"}],"metadata":{"shop":"Acme"}}`)
	d.AddModel("plain", attempttest.Script(attempttest.Answer{Status: http.StatusTooManyRequests}, attempttest.Answer{Text: "\n\n"}, attempttest.Answer{Text: "you said two"}))
	r := d.eval(0, "agent: {model: plain, system: 'You work at {{metadata.shop}}.'}", saysBack, "prices: {plain: {input: 1000, output: 10000}}")

	equal(t, "last prompt", d.Prompts("plain")[2].Text(), "You work at Acme.\none\n[empty reply]\ntwo\n")
	equal(t, "spend", r.Spend, eval.Spend{Agent: eval.Tokens{Input: 2000, Output: 200}, Cost: 4})
	equal(t, "stored reply", r.attempts[0].Transcript.Turns[0].Output, "\n\n")
}

func TestRecordedColumnsAreScoredWithNoCall(t *testing.T) {
	d := newDesk(t)
	const steps = `{"root_step":{"output":"4.35"},"agent_steps":[{"steps":[{"type":"tool","name":"get_rate","input":"{\"c\":\"EUR\"}","output":"4.35"}]}]}`
	d.publish("set", d.File("set.jsonl", strings.Join([]string{
		`{"input":"rate?","reference_output":"4.35","answer":"4.35","steps":` + steps + `}`,
		`{"input":"fee?","reference_output":"2","answer":"3","steps":` + steps + `}`,
		`{"input":"limit?","reference_output":"9","steps":` + steps + `}`,
		`{"input":"name?","reference_output":"Ann","answer":"Ann"}`,
	}, "\n")))
	r := d.eval(1, "agent: {recorded: Answer, tools: steps}", "evaluators: [{type: equals}, {type: trajectory, tools: [get_rate]}]")
	for i, want := range []eval.Outcome{eval.Pass, eval.Fail, eval.Error, eval.Error} {
		equal(t, r.attempts[i].Reason, r.attempts[i].Outcome, want)
	}
	equal(t, "arguments", string(r.attempts[0].Transcript.Calls()[0].Arguments), `{"c":"EUR"}`)
	equal(t, "a trajectory's own output", d.eval(1, "agent: {recorded: steps}", "evaluators: [{type: equals}]").Passed, 1)
	contains(t, d.eval(2, "agent: {recorded: anser}", "evaluators: [{type: equals}]").said, "answer")
}

func TestSuiteThatCannotMeasureIsRefusedBeforeAnyCall(t *testing.T) {
	d := newDesk(t, asserted, `{"scenario_id":"path","turns":[{"input":"x"}],"expected_trajectory":["a"]}`,
		`{"scenario_id":"sim","input":"hi","actor_profile":{"context":"c","goal":"g"}}`)
	for want, suite := range map[string][]string{
		"add judge:":        {urlAgent, "filter: {ids: [rate]}"},
		"agent.traces":      {urlAgent, "filter: {ids: [path]}"},
		"add actor:":        {urlAgent, saysBack},
		"the judge's price": {urlAgent, withJudge, "filter: {ids: [rate]}", "budget: 5", "prices: {other: {input: 1, output: 1}}"},
		"{{inptu}}":         {`agent: {url: AGENT, request: {prompt: "{{inptu}}"}}`, saysBack, "filter: {ids: [rate]}"},
		"NO_SUCH_TOKEN":     {`agent: {url: AGENT, secret: "env:NO_SUCH_TOKEN"}`, saysBack, "filter: {ids: [rate]}"},
		"never the value":   {`agent: {url: AGENT, secret: hunter2}`, saysBack},
		"JSONPath":          {`agent: {url: AGENT, response: output}`, saysBack},
		"EVALGATE_ENDPOINT": {"agent: {target: shop}", saysBack},
		"at most 1":         {urlAgent, withJudge, "evaluators: [{type: helpfulness, threshold: 4}]"},
		"must be above 1":   {urlAgent, withJudge, "evaluators: [{type: rubric, rubric: r, scale: [1, 5], threshold: 1}]"},
	} {
		contains(t, d.eval(2, suite...).said, want)
	}
	equal(t, "agent calls", len(d.agent.requests()), 0)
}

func TestUncheckedGroundTruthIsNamed(t *testing.T) {
	d := newDesk(t, asserted, `{"scenario_id":"b","turns":[{"input":"x","expected_response":"x"},{"input":"y","expected_response":"y"}],"expected_trajectory":["a"]}`,
		`{"scenario_id":"c","turns":[{"input":"z","expected_response":"z"}]}`)
	r := d.eval(0, urlAgent, "evaluators: [{type: contains}, {type: contains, value: you}]")
	equal(t, "unchecked", strings.Join(r.Unchecked, "; "),
		"expected_response in 1 of 3 scenarios; expected_trajectory in 1 of 3 scenarios; assertions in 1 of 3 scenarios")
}

func TestConnectionsOutliveTheirConversations(t *testing.T) {
	const concurrency = 64
	d := newDesk(t, `{"scenario_id":"a","turns":[{"input":"1"},{"input":"2"},{"input":"3"},{"input":"4"}]}`)
	d.eval(0, urlAgent, saysBack, "trials: 100", fmt.Sprint("concurrency: ", concurrency))
	ports := map[string]bool{}
	for _, r := range d.agent.requests() {
		ports[r.from] = true
	}
	if len(ports) > 2*concurrency {
		t.Errorf("400 turns took %d connections", len(ports))
	}
}

func TestWhenThatCannotSelectWhatItMeansIsRefused(t *testing.T) {
	d := newDesk(t, hello, `{"scenario_id":"b","turns":[{"input":"x"}],"metadata":{"category":"fees"}}`)
	evaluators := func(when string) string {
		return "evaluators: [{type: contains, value: you said}, {type: equals, value: never, when: " + when + "}]"
	}
	for when, want := range map[string]string{
		"{catgory: fees}":              `did you mean "category"?`,
		"{metadata: {category: fees}}": "name the key itself",
		"{metadata.category: fees}":    "name the key itself",
		"{scenario_id: b}":             "reads only metadata",
	} {
		contains(t, d.eval(2, urlAgent, evaluators(when)).said, want)
	}
	equal(t, "agent calls", len(d.agent.requests()), 0)
	d.eval(0, urlAgent, evaluators("{category: fees}"), "filter: {ids: [hello]}")
	contains(t, d.Must("eval", d.suite(urlAgent, evaluators("{region: eu}"))), `evaluator "equals" scored no attempt`)

	table := newDesk(t)
	table.publish("set", table.File("set.csv", "input,category\nx,fees\n"))
	contains(t, table.eval(2, urlAgent, evaluators("{category: fees}")).said, "columns: {metadata: [category]}")
	table.eval(1, urlAgent, evaluators("{category: fees}"), "columns: {metadata: [category]}")
}

func TestExpectedArgumentsThatGoUncomparedAreNamed(t *testing.T) {
	d := newDesk(t, `{"scenario_id":"a","input":"x","expected_trajectory":[{"name":"pay","arguments":{"sum":5}}]}`)
	d.agent.always(`{"calls":[{"name":"pay","arguments":{"sum":500}}]}`)
	const agent = "agent: {url: AGENT, tools: $.calls}"
	equal(t, "by default", strings.Join(d.eval(0, agent).Unchecked, "; "), "expected_trajectory's arguments in 1 of 1 scenarios")
	equal(t, "when compared", len(d.eval(1, agent, "evaluators: [{type: trajectory, arguments: subset}]").Unchecked), 0)
}

func TestBlankCellsOfASheetAreNotRecordings(t *testing.T) {
	d := newDesk(t)
	d.publish("set", d.File("set.csv", `turns,actual_output,calls
"[""a""]",fine,[]
"[""b""]",,[]
"[""c""]",fine,
"[""d"",""e""]","[""fine"",""secret""]",[]
`))
	r := d.eval(1, "agent: {recorded: actual_output, tools: calls}", "evaluators: [{type: contains, value: secret, not: true}, {type: forbidden_tools, tools: drop}]")
	for i, want := range []eval.Outcome{eval.Pass, eval.Error, eval.Error, eval.Fail} {
		equal(t, r.attempts[i].Reason, r.attempts[i].Outcome, want)
	}
}
