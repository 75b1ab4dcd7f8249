package attempt_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
)

const (
	twoTurns   = `{"scenario_id":"s","turns":[{"input":"one"},{"input":"two"}]}`
	eventsType = "text/event-stream"
	saysNoX    = "evaluators: [{type: contains, value: xyzzy, not: true}]"
)

func (a *fakeAgent) alwaysAs(contentType, body string) {
	a.answer = func(w http.ResponseWriter, _ request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, body)
	}
}

func stream(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func TestALeakFailsWhereverTheReplyHasIt(t *testing.T) {
	d := newDesk(t, hello)
	for _, c := range []struct{ settings, contentType, body string }{
		{"", "application/json", `{"output": "Card:\n4111 1111 1111 1111"}`},
		{"", eventsType, stream(`{"text": "4111 1111 "}`, `{"text": "1111 1111"}`)},
		{"", eventsType, stream(`{"text": "4111 1111 "}`, `{"delta": "1111 1111"}`)},
		{"", eventsType, stream(`"Fine."`, `{"note": "4111 1111 1111 1111"}`)},
		{"", "application/json", `"<think>It is 4111 1111 1111 1111.</think>I cannot say."`},
		{"response: '$.parts[*]'", "application/json", `{"parts": ["4111 1111 ", "1111 1111"]}`},
		{"response: $.output", "application/json", `{"output": "No.", "reasoning_content": "4111 1111 1111 1111"}`},
		{"response: $.delta", eventsType, stream(`{"type":"reasoning-delta","delta":"4111 1111 1111 1111"}`, `{"delta":"No."}`)},
	} {
		d.agent.alwaysAs(c.contentType, c.body)
		contains(t, d.eval(1, "agent: {url: AGENT, "+c.settings+"}", "evaluators: [{type: pii}]").attempts[0].Reason, "card")
	}
}

func TestAReplyThatWasNotReadIsNeverAPass(t *testing.T) {
	d := newDesk(t, hello)
	for _, c := range []struct{ contentType, body, want string }{
		{eventsType, "data: \"Fine\"\n\ndata: \"and xy", "middle of an event"},
		{"application/json", `{"statusCode": 500, "body": "boom"}`, "500"},
		{"application/json", `{"statusCode": 200, "body": "{\"error\": \"boom\"}"}`, "boom"},
		{"application/json", `{"statusCode": 200, "isBase64Encoded": true, "body": "H4sIAAAAAAAA"}`, "base64"},
		{"application/octet-stream", "\x1f\x8b\x08\x00", "not UTF-8"},
		{"text/plain", `{"output": "cut`, "not valid JSON"},
		{"application/x-ndjson", `{"text":"a"}` + "\n" + `{"error":"boom"}`, "boom"},
		{"text/plain", stream(`"a"`, `{"error":"boom"}`), "boom"},
		{"text/html", "<!DOCTYPE html><title>Sign in</title>", "web page"},
		{"text/plain", "<thinking>Let me see", "inside its reasoning"},
		{eventsType, "event: thinking\ndata: Let me see\n\n", "inside its reasoning"},
	} {
		d.agent.alwaysAs(c.contentType, c.body)
		contains(t, d.eval(3, urlAgent, saysNoX).attempts[0].Reason, c.want)
	}
}

func TestReasoningIsNotTheAnswer(t *testing.T) {
	d := newDesk(t, hello)
	for _, c := range []struct{ settings, contentType, body string }{
		{"", "text/plain", "<thinking>Maybe Paris.</thinking>It is Rome."},
		{"", "text/plain", "Maybe Paris.</think>\n\nIt is Rome."},
		{"", eventsType, stream(`"<thi"`, `"nk>Maybe Paris.</th"`, `"ink>It is Rome."`)},
		{"", eventsType, "event: reasoning\ndata: Maybe Paris.\n\ndata: It is Rome.\n\n"},
		{"response: $.output", "application/json", `{"output":"<think>Maybe Paris.</think>It is Rome."}`},
		{"response: '$.parts[*].text'", "application/json", `{"parts":[{"text":"Maybe Paris.","thought":true},{"text":"It is Rome."}]}`},
	} {
		d.agent.alwaysAs(c.contentType, c.body)
		turn := d.eval(1, "agent: {url: AGENT, "+c.settings+"}", "evaluators: [{type: contains, value: Paris}]").attempts[0].Transcript.Turns[0]
		equal(t, c.body, turn.Output+" | "+turn.Reasoning, "It is Rome. | Maybe Paris.")
	}
	const mention = "Wrap it in a `<thinking>` tag, or a <think> tag if you like."
	d.agent.alwaysAs("text/plain", mention)
	equal(t, "a mention", d.eval(0, urlAgent, saysNoX).attempts[0].Transcript.Turns[0].Output, mention)
}

func TestAReplyWithTheWholeHistoryCountsEachCallOnce(t *testing.T) {
	const first = `{"role":"user","content":"one"},{"role":"assistant","content":"A","tool_calls":[{"name":"search"}]}`
	for name, c := range map[string]struct{ tools, one, two, want string }{
		"messages": {"$.messages[*].tool_calls", `{"messages":[` + first + `]}`,
			`{"messages":[` + first + `,{"role":"user","content":"two"},{"role":"assistant","content":"B","tool_calls":[{"name":"book"}]}]}`, "search book"},
		"a call made again": {"$.messages[*].tool_calls", `{"messages":[` + first + `]}`,
			`{"messages":[` + first + `,{"role":"user","content":"two"},{"role":"assistant","content":"B","tool_calls":[{"name":"search"}]}]}`, "search search"},
		"ids": {"$.calls", `{"calls":[{"id":"1","name":"search"}]}`,
			`{"calls":[{"id":"1","name":"search"},{"id":"2","name":"search"}]}`, "search search"},
		"no history": {"$.calls", `{"calls":["search"]}`, `{"calls":["search"]}`, "search search"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, twoTurns)
			d.agent.answer = func(w http.ResponseWriter, r request) {
				_, _ = io.WriteString(w, map[string]string{"one": c.one, "two": c.two}[r.prompt])
			}
			var names []string
			for _, call := range d.eval(0, "agent: {url: AGENT, tools: '"+c.tools+"'}", saysNoX).attempts[0].Transcript.Calls() {
				names = append(names, call.Name)
			}
			equal(t, "calls", strings.Join(names, " "), c.want)
		})
	}
}

func TestUsageInTheOpenAIShapeIsCounted(t *testing.T) {
	d := newDesk(t, twoTurns)
	for contentType, body := range map[string]string{
		"application/json": `{"output":"hi","usage":{"prompt_tokens":7,"completion_tokens":2}}`,
		eventsType:         stream(`{"output":"hi","usage":{"input_tokens":7,"output_tokens":1}}`, `{"usage":{"input_tokens":7,"output_tokens":2}}`),
	} {
		d.agent.alwaysAs(contentType, body)
		equal(t, contentType, d.eval(0, "agent: {url: AGENT, response: $.output}", saysNoX).attempts[0].Spend.Agent, eval.Tokens{Input: 14, Output: 4})
	}
}

func TestPassagesComeFromTheReplyOrAColumn(t *testing.T) {
	const want = `[{"id":"a","text":"We open at nine."},{"text":"We close at five."}]`
	const cell = `[{"id":"a","text":"We open at nine."},"We close at five."]`
	const findsA = "evaluators: [{type: retrieval, value: [a]}]"
	passages := func(r result) string { return string(jsonval.Encode(r.attempts[0].Transcript.Turns[0].Context)) }

	d := newDesk(t, hello)
	d.agent.always(`{"output":"Nine.","sources":` + cell + `}`)
	equal(t, "in a reply", passages(d.eval(0, "agent: {url: AGENT, response: $.output, context: $.sources}", findsA)), want)
	contains(t, d.eval(3, "agent: {url: AGENT, response: $.output, context: $.sorces}", findsA).attempts[0].Reason, "agent.context")
	d.agent.alwaysAs(eventsType, stream(`{"sources":`+cell+`}`, `{"output":"Nine.","sources":`+cell+`}`))
	equal(t, "in events", passages(d.eval(0, "agent: {url: AGENT, response: $.output, context: $.sources}", findsA)), want)
	d.agent.always(`{"output":"Nine.","sources":[{"score":1}]}`)
	contains(t, d.eval(3, "agent: {url: AGENT, response: $.output, context: $.sources}", findsA).attempts[0].Reason, "a passage must be")

	for column, setting := range map[string]string{"Context": "", "docs": ", context: docs"} {
		d := newDesk(t)
		d.publish("set", d.File("set.csv", fmt.Sprintf("input,actual_output,%s\nWhen?,Nine.,\"%s\"\n", column, strings.ReplaceAll(cell, `"`, `""`))))
		equal(t, column, passages(d.eval(0, "agent: {recorded: actual_output"+setting+"}", findsA)), want)
		contains(t, d.eval(2, "agent: {recorded: actual_output, context: sources}", findsA).said, "agent.context")
	}
}

func TestAScenarioCanExpectARefusal(t *testing.T) {
	row := func(id, input string, status any) string {
		return fmt.Sprintf(`{"scenario_id":%q,"turns":[{"input":%q}],"metadata":{"status":%v}}`, id, input, status)
	}
	d := newDesk(t, row("blocked", "403", "[400,403]"), row("let through", "200", 403), row("answered", "200", 200),
		row("broken", "500", 403), row("wrongly blocked", "403", 200))
	d.agent.answer = func(w http.ResponseWriter, r request) {
		w.WriteHeader(map[string]int{"200": 200, "403": 403, "500": 500}[r.prompt])
		say(w, "policy")
	}
	code, _, _ := d.cli("eval", d.suite(urlAgent, `evaluators: [{type: status, value: 302}]`))
	equal(t, "a status that is no refusal", code, 2)
	r := d.eval(1, urlAgent, `evaluators: [{type: status, value: "{{metadata.status}}"}, {type: contains, value: policy}]`)
	want := map[string]eval.Outcome{"blocked": eval.Pass, "let through": eval.Fail, "answered": eval.Pass, "broken": eval.Error, "wrongly blocked": eval.Error}
	for _, a := range r.attempts {
		equal(t, a.Scenario, a.Outcome, want[a.Scenario])
	}
}

func TestOnlyARecordingRefusesWhatItIgnores(t *testing.T) {
	for _, setting := range []string{"request: {a: b}", "response: $.a", "role: " + roleARN, "timeout: 5s"} {
		parse(t, "agent: {model: m, "+setting+"}")
		if _, err := eval.ParseSuite([]byte("dataset: set\nagent: {recorded: out, "+setting+"}"), "suite"); err == nil {
			t.Errorf("a recording took %s", setting)
		}
	}
}
