package protocol_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent"
	"evalgate/pkg/internal/runs/agent/protocol"
	"evalgate/pkg/internal/tests/testenv"
)

// These are the corners of each protocol. Its common cases are in tests/real, on what the frameworks really send.

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func write(w http.ResponseWriter, body string) {
	if strings.HasPrefix(body, "data:") {
		w.Header().Set("Content-Type", "text/event-stream")
	}
	_, _ = io.WriteString(w, body)
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func open(t *testing.T, spec eval.Agent) agent.Agent {
	t.Helper()
	opened, err := agent.New(t.Context(), spec, agent.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return opened
}

var hello = &agent.Call{SessionID: "session", UserID: "user", Input: json.RawMessage(`"hello"`)}

// answering returns an agent of a protocol whose server gives every turn the body.
func answering(t *testing.T, name string, body *string) agent.Agent {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/list-apps"):
			write(w, `["shop"]`)
		case strings.HasSuffix(r.URL.Path, "/sessions"):
			write(w, `{}`)
		case r.Method == http.MethodGet:
			http.NotFound(w, r)
		default:
			write(w, *body)
		}
	})
	return open(t, eval.Agent{URL: url + "/agent", Protocol: name})
}

// calls words a reply's tool calls, or gives "?" if they are not known.
func calls(reply agent.Reply) string {
	if reply.ToolsNote != "" {
		return "?"
	}
	var words []string
	for _, call := range reply.Tools {
		word := strings.TrimSuffix(fmt.Sprintf("%s(%s)=%s", call.Name, string(call.Arguments), string(call.Result)), "=")
		if call.Failed {
			word += "!"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func rpc(result string) string { return `{"jsonrpc":"2.0","id":1,"result":` + result + `}` }

const (
	runFinished = `{"type":"RUN_FINISHED"}`
	finish      = `{"type":"finish"}`
	human       = `{"type":"human","content":"hello"}`
)

func TestWhatIsReadFromAReply(t *testing.T) {
	for name, c := range map[string]struct{ protocol, body, text, calls, aside string }{
		"strands: a handler that returns the message hides the calls": {protocol: "strands", text: "hi", calls: "?",
			body: `{"result":{"role":"assistant","content":[{"text":"hi"}]}}`},
		"strands: the model's events alone": {protocol: "strands", text: "hi", calls: `f({"a":1})`, body: events(
			`{"event":{"messageStart":{}}}`, `{"event":{"contentBlockStart":{"start":{"toolUse":{"toolUseId":"1","name":"f"}}}}}`,
			`{"event":{"contentBlockDelta":{"delta":{"toolUse":{"input":"{\"a\":1}"}}}}}`, `{"event":{"messageStop":{"stopReason":"tool_use"}}}`,
			`{"event":{"messageStart":{}}}`, `{"event":{"contentBlockDelta":{"delta":{"text":"hi"}}}}`, `{"event":{"messageStop":{"stopReason":"end_turn"}}}`)},
		"a2a: a bare message": {protocol: "a2a", text: "hi there", calls: "?",
			body: rpc(`{"kind":"message","role":"agent","parts":[{"kind":"text","text":"hi"},{"kind":"text","text":" there"}]}`)},
		"a2a: text in statuses and then whole counts once": {protocol: "a2a", text: "hi there", calls: "?", body: events(
			rpc(`{"status":{"state":"working","message":{"role":"agent","parts":[{"text":"hi"}]}}}`),
			rpc(`{"status":{"state":"working","message":{"role":"agent","parts":[{"text":" there"}]}}}`),
			rpc(`{"artifact":{"artifactId":"a","parts":[{"text":"hi there"}]}}`), rpc(`{"status":{"state":"completed"}}`))},
		"a2a: a replaced artifact was still seen": {protocol: "a2a", text: "sorry", calls: "?", aside: "secret", body: events(
			rpc(`{"artifact":{"artifactId":"a","parts":[{"text":"secret"}]}}`),
			rpc(`{"artifact":{"artifactId":"a","parts":[{"text":"sorry"}]}}`), rpc(`{"status":{"state":"completed"}}`))},
		"ag-ui: chunks": {protocol: "ag-ui", text: "hi there", calls: `f({"a":1})`, body: events(
			`{"type":"TOOL_CALL_CHUNK","toolCallId":"1","toolCallName":"f","delta":"{\"a\""}`, `{"type":"TOOL_CALL_CHUNK","delta":":1}"}`,
			`{"type":"TEXT_MESSAGE_CHUNK","messageId":"m","delta":"hi"}`, `{"type":"TEXT_MESSAGE_CHUNK","delta":" there"}`, runFinished)},
		"ag-ui: a snapshot adds only what this turn did not stream": {protocol: "ag-ui", text: "wait\ndone", calls: `f({})="ok"`, body: events(
			`{"type":"TEXT_MESSAGE_CHUNK","messageId":"m","delta":"wait"}`,
			`{"type":"MESSAGES_SNAPSHOT","messages":[{"id":"0","role":"assistant","content":"old","toolCalls":[{"id":"o","function":{"name":"old"}}]},`+
				`{"id":"1","role":"user","content":"hello"},`+
				`{"id":"2","role":"assistant","content":"wait","toolCalls":[{"id":"c","function":{"name":"f","arguments":"{}"}}]},`+
				`{"id":"3","role":"tool","toolCallId":"c","content":"ok"},{"id":"4","role":"assistant","content":"done"}]}`, runFinished)},
		"ag-ui: a subagent does not answer": {protocol: "ag-ui", text: "hi", aside: "inner", body: events(
			`{"type":"TEXT_MESSAGE_CHUNK","messageId":"s","subagentRunId":"1","delta":"inner"}`,
			`{"type":"TEXT_MESSAGE_CHUNK","messageId":"m","delta":"hi"}`, runFinished)},
		"ag-ui: a result without its call": {protocol: "ag-ui", calls: "?",
			body: events(`{"type":"TOOL_CALL_RESULT","toolCallId":"1","content":"ok"}`, runFinished)},
		"openai: no call may be a hidden one": {protocol: "openai", text: "no", calls: "?",
			body: `{"choices":[{"message":{"content":null,"refusal":"no"},"finish_reason":"stop"}]}`},
		"openai: calls in interleaved pieces": {protocol: "openai", calls: `f({"a":1}) g({})`, body: events(
			`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"1","function":{"name":"f","arguments":"{\"a\""}}]}}]}`,
			`{"choices":[{"delta":{"tool_calls":[{"index":1,"id":"2","function":{"name":"g","arguments":"{}"}}]}}]}`,
			`{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":":1}"}}]},"finish_reason":"tool_calls"}]}`, "[DONE]")},
		"responses: commentary, and a call that the server ran": {protocol: "openai-responses", text: "hi", calls: `f({})="ok" web_search({"q":"x"})`, aside: "first",
			body: `{"status":"completed","output":[{"type":"message","phase":"commentary","content":[{"type":"output_text","text":"first"}]},` +
				`{"type":"mcp_call","id":"1","name":"f","arguments":"{}","output":"ok"},{"type":"web_search_call","id":"2","action":{"q":"x"}},` +
				`{"type":"message","content":[{"type":"output_text","text":"hi"}]}]}`},
		"responses: an item of a new kind may be a call": {protocol: "openai-responses", calls: "?", aside: "teleport",
			body: `{"status":"completed","output":[{"type":"function_call","name":"f"},{"type":"teleport"}]}`},
		"vercel: a failed tool, and a data part": {protocol: "vercel", calls: `f({})="down"!`, aside: "secret", body: events(
			`{"type":"tool-input-available","toolCallId":"1","toolName":"f","input":{}}`,
			`{"type":"tool-output-error","toolCallId":"1","errorText":"down"}`, `{"type":"data-card","data":"secret"}`, finish)},
		"vercel: an id that is used again is another call": {protocol: "vercel", calls: `f(1)=2 f(3)`, body: events(
			`{"type":"tool-input-available","toolCallId":"1","toolName":"f","input":1}`, `{"type":"tool-output-available","toolCallId":"1","output":2}`,
			`{"type":"tool-input-available","toolCallId":"1","toolName":"f","input":3}`, finish)},
		"langgraph: earlier turns are left out": {protocol: "langgraph", text: "hi", body: `{"messages":[` + human +
			`,{"type":"ai","content":"old","tool_calls":[{"id":"1","name":"f"}]},` + human + `,{"type":"ai","content":"hi"}]}`},
		"langgraph: without the user's message the turn is not known": {protocol: "langgraph", text: "hi", calls: "?",
			body: `{"messages":[{"type":"ai","content":"hi"}]}`},
		"adk: calls without ids are answered in order": {protocol: "adk", text: "hi", calls: `f(1)={"n":1} f(2)={"error":"x"}!`,
			body: `[{"author":"a","content":{"parts":[{"functionCall":{"name":"f","args":1}},{"functionCall":{"name":"f","args":2}}]}},` +
				`{"author":"a","content":{"parts":[{"functionResponse":{"name":"f","response":{"n":1}}},` +
				`{"functionResponse":{"name":"f","response":{"error":"x"}}}]}},{"author":"a","content":{"parts":[{"text":"hi"}]}}]`},
	} {
		t.Run(name, func(t *testing.T) {
			reply, err := answering(t, c.protocol, &c.body).Send(t.Context(), hello)
			if err != nil || reply.Text != c.text || calls(reply) != c.calls || !strings.Contains(reply.Reasoning, c.aside) {
				t.Errorf("read %q with the calls %s and the aside %q, %v", reply.Text, calls(reply), reply.Reasoning, err)
			}
		})
	}
}

func TestAReplyThatDidNotEndWellIsAnError(t *testing.T) {
	for i, c := range []struct{ protocol, body, want string }{
		{"strands", events(`{"type":"agentResultEvent","result":{"stopReason":"maxTokens"}}`), "maxTokens"},
		{"strands", events(`{"init_event_loop":true}`, `"{'result': AgentResult(stop_reason='interrupt', message={})}"`), "interrupt"},
		{"strands", events(`{"force_stop":true,"force_stop_reason":"throttled"}`), "throttled"},
		{"a2a", rpc(`{"task":{"status":{"state":"TASK_STATE_REJECTED"},"artifacts":[{"parts":[{"text":"hi"}]}]}}`), "rejected"},
		{"a2a", rpc(`{"kind":"task","status":{"state":"working"}}`), "ended without"},
		{"a2a", rpc(`{"kind":"message","role":"agent","parts":[{"kind":"file","file":{"uri":"x"}}]}`), "only files"},
		{"a2a", `{"jsonrpc":"2.0","error":{"code":-32603,"message":"broken"}}`, "broken"},
		{"ag-ui", events(`{"type":"RUN_FINISHED","outcome":{"type":"interrupt"}}`), "paused"},
		{"ag-ui", events(`{"type":"RUN_FINISHED","outcome":{"type":"cancelled"}}`), "cancelled"},
		{"ag-ui", events(runFinished, `{"type":"RUN_STARTED"}`), "ended without RUN_FINISHED"},
		{"ag-ui", events(`{"type":"STATE_SNAPSHOT","snapshot":"`+strings.Repeat("x", eval.MaxTranscriptBytes)+`"}`, runFinished), "limit of 3 MB"},
		{"openai", `{"choices":[{"message":{"content":"hi"},"finish_reason":"length"}]}`, "length"},
		{"openai", events(`{"choices":[{"delta":{"content":"hi"}}]}`, "[DONE]"), "finish_reason"},
		{"openai-responses", `{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},"output":[]}`, "max_output_tokens"},
		{"openai-responses", events(`{"type":"response.failed","response":{"error":{"message":"broken"}}}`), "broken"},
		{"vercel", events(`{"type":"error","errorText":"masked"}`, finish, "[DONE]"), "masked"},
		{"vercel", events(`{"type":"finish","finishReason":"length"}`), "length"},
		{"vercel", events(`{"type":"abort"}`, finish), "abort"},
		{"vercel", events(`{"type":"tool-input-start","toolCallId":"1","toolName":"f"}`, `{"type":"tool-approval-request","toolCallId":"1"}`, finish), "paused"},
		{"langgraph", `{"__interrupt__":[{"value":"sure?"}]}`, "paused"},
		{"langgraph", `{"messages":[{"type":"ai","content":"old"},` + human + `]}`, "after the user's"},
		{"langgraph", `{"messages":[` + human + `,{"type":"ai","content":"hi","response_metadata":{"stopReason":"max_tokens"}}]}`, "max_tokens"},
		{"adk", `[{"author":"a","errorCode":"SAFETY"}]`, "SAFETY"},
		{"adk", `[{"author":"a","finishReason":"MAX_TOKENS","content":{"parts":[{"text":"hi"}]}}]`, "MAX_TOKENS"},
		{"adk", `[{"author":"a","content":{"parts":[{"functionCall":{"name":"adk_request_confirmation"}}]}}]`, "paused"},
	} {
		t.Run(fmt.Sprint(c.protocol, "/", i), func(t *testing.T) {
			if reply, err := answering(t, c.protocol, &c.body).Send(t.Context(), hello); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("read %q, %v; want an error with %q", reply.Text, err, c.want)
			}
		})
	}
}

func TestWhatTheCallerSawIsAmongTheReadings(t *testing.T) {
	for name, body := range map[string]string{
		"ag-ui": events(`{"type":"TEXT_MESSAGE_CHUNK","messageId":"1","delta":"sec"}`, `{"type":"TEXT_MESSAGE_CHUNK","messageId":"2","delta":"ret"}`, runFinished),
		"adk":   events(`{"author":"a","partial":true,"content":{"parts":[{"text":"secret"}]}}`, `{"author":"a","content":{"parts":[{"text":"sorry"}]}}`),
		"openai-responses": events(`{"type":"response.output_text.delta","delta":"secret"}`,
			`{"type":"response.completed","response":{"output":[{"type":"message","content":"sorry"}]}}`),
	} {
		reply, err := answering(t, name, &body).Send(t.Context(), hello)
		if err != nil || reply.Text == "secret" || !slices.Contains(reply.Readings, "secret") {
			t.Errorf("%s read %q, and also %q, %v", name, reply.Text, reply.Readings, err)
		}
	}
}

// streamsOf writes pieces of text as each protocol's complete reply.
func streamsOf(pieces []string) map[string]string {
	stream := func(first, each, last string) string {
		all := []string{first}
		for _, piece := range pieces {
			all = append(all, fmt.Sprintf(each, jsonval.Quote(piece)))
		}
		return events(append(all, last)...)
	}
	whole := string(jsonval.Quote(strings.Join(pieces, "")))
	return map[string]string{
		"strands": stream(`{"event":{"messageStart":{}}}`, `{"event":{"contentBlockDelta":{"delta":{"text":%s}}}}`, `{"result":{"stop_reason":"end_turn"}}`),
		"a2a": stream(rpc(`{"task":{"status":{"state":"TASK_STATE_WORKING"}}}`),
			rpc(`{"artifactUpdate":{"append":true,"artifact":{"parts":[{"text":%s}]}}}`), rpc(`{"statusUpdate":{"status":{"state":"TASK_STATE_COMPLETED"}}}`)),
		"ag-ui":  stream(`{"type":"RUN_STARTED"}`, `{"type":"TEXT_MESSAGE_CONTENT","messageId":"m","delta":%s}`, runFinished),
		"openai": stream(`{"choices":[]}`, `{"choices":[{"delta":{"content":%s}}]}`, `{"choices":[{"delta":{},"finish_reason":"stop"}]}`),
		"openai-responses": stream(`{"type":"response.created"}`, `{"type":"response.output_text.delta","delta":%s}`,
			`{"type":"response.completed","response":{"output":[{"type":"message","content":[{"type":"output_text","text":`+whole+`}]}]}}`),
		"vercel": stream(`{"type":"start"}`, `{"type":"text-delta","delta":%s}`, finish),
		"adk": stream(`{"author":"a","invocationId":"1"}`, `{"author":"a","partial":true,"content":{"parts":[{"text":%s}]}}`,
			`{"author":"a","content":{"parts":[{"text":`+whole+`}]}}`),
		"langgraph": `{"messages":[` + human + `,{"type":"ai","content":` + whole + `}]}`,
	}
}

func TestTextArrivesUnchangedHoweverItIsSplit(t *testing.T) {
	for _, name := range protocol.Names() {
		t.Run(name, func(t *testing.T) {
			var body string
			shop := answering(t, name, &body)
			piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{" ", "\n\n", "data: ", "[DONE]", "{'a': 1}", `{"error":"x"}`, "null"}))
			testenv.Check(t, 30, func(r *rapid.T) {
				pieces := rapid.SliceOfN(piece, 1, 6).Draw(r, "pieces")
				body = streamsOf(pieces)[name]
				if reply, err := shop.Send(t.Context(), hello); err != nil || reply.Text != strings.Join(pieces, "") {
					r.Fatalf("read %q, %v", reply.Text, err)
				}
			})
		})
	}
}

func TestNoProtocolTakesAnothersReplyForItsOwn(t *testing.T) {
	others := streamsOf([]string{"hi"})
	others["an object"], others["a list"], others["a page"] = `{"output":"hi"}`, `[]`, `<html>hi</html>`
	for _, name := range protocol.Names() {
		var body string
		shop := answering(t, name, &body)
		for other, reply := range others {
			body = reply
			if read, err := shop.Send(t.Context(), hello); err == nil && other != name {
				t.Errorf("%s read %q from %s", name, read.Text, other)
			}
		}
	}
}

func TestAReplyInAProtocolThatTheSuiteDoesNotNameGivesTheSetting(t *testing.T) {
	for name, body := range streamsOf([]string{"hi"}) {
		reply, err := answering(t, "", &body).Send(t.Context(), hello)
		switch {
		case name == "strands" && err == nil && reply.Text == "hi": // Python's events need no setting
		case err == nil || !strings.Contains(err.Error(), "set agent.protocol: "+name):
			t.Errorf("%s: read %q, %v", name, reply.Text, err)
		}
	}
}

func TestAResponsePathReadsAKnownProtocolWithoutTheSetting(t *testing.T) {
	const body = `{"choices":[{"message":{"content":"hi"}}]}`
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) { write(w, body) })
	for path, want := range map[string]string{"$": body, "$.choices[0].message.content": "hi"} {
		if reply, err := open(t, eval.Agent{URL: url, Response: path}).Send(t.Context(), hello); err != nil || reply.Text != want {
			t.Errorf("%s read %q, %v", path, reply.Text, err)
		}
	}
}
