package agent_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent"
	"evalgate/pkg/internal/tests/testenv"
)

const (
	asJSON   = "application/json"
	asStream = "text/event-stream; charset=utf-8"
)

// send gives one turn to an agent that answers with body, in writes of the given size.
func send(t *testing.T, spec eval.Agent, contentType, body string, writeSize int) (agent.Reply, error) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		for rest := body; rest != ""; rest = rest[min(writeSize, len(rest)):] {
			_, _ = io.WriteString(w, rest[:min(writeSize, len(rest))])
			w.(http.Flusher).Flush()
		}
	}))
	defer server.Close()
	spec.URL = server.URL
	a, err := agent.New(t.Context(), spec, agent.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return a.Send(t.Context(), &agent.Call{SessionID: "session", Input: json.RawMessage(`"hello"`)})
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func TestReplyText(t *testing.T) {
	long := strings.Repeat("x", 200<<10)
	for name, c := range map[string]struct{ path, contentType, body, want string }{
		"a JSON string loses its quotes":    {"", asJSON, `"It is \"4\""`, `It is "4"`},
		"an empty string is a reply":        {"", asJSON, `""`, ""},
		"an object is taken whole":          {"", asJSON, `{"b": 9007199254740993, "a": 1.50}`, `{"b":9007199254740993,"a":1.50}`},
		"plain text":                        {"", "text/plain", "just words\n", "just words\n"},
		"a path":                            {"$.result.content[-1].text", asJSON, `{"result":{"content":[{},{"text":"hi"}]}}`, "hi"},
		"a filter keeps digits":             {"$.parts[?@.kind=='a'].v", asJSON, `{"parts":[{"kind":"a","v":9007199254740993},{"kind":"b","v":1},{"kind":"a","v":"z"}]}`, "9007199254740993\nz"},
		"a null error is none":              {"$.output", asJSON, `{"output":"ok","error":null}`, "ok"},
		"quoted chunks keep their spaces":   {"", asStream, events(`"Your "`, `"balance"`, `" is 5"`), "Your balance is 5"},
		"bare chunks keep their spaces":     {"", asStream, "data:It\r\n\r\n: ping\r\n\r\ndata:  is\r\n\r\ndata:  1.50\r\n\r\ndata: [DONE]\r\n\r\n", "It is 1.50"},
		"two data lines are one event":      {"", asStream, "data: one\ndata: two\n\n", "one\ntwo"},
		"a last [DONE] needs no blank line": {"", asStream, "data: \"a\"\n\ndata: [DONE]", "a"},
		"JSON after a byte-order mark":      {"$.a", asJSON, "\uFEFF" + `{"a":"hi"}`, "hi"},
		"events after a byte-order mark":    {"", asStream, "\uFEFF" + events("a", "b"), "ab"},
		"a ping is not text":                {"", asStream, "data: a\n\nevent: ping\ndata: 12:00\n\ndata: b\n\n", "ab"},
		"empty exception fields are none":   {"$.a", asJSON, `{"a":"hi","errorType":null,"errorMessage":null}`, "hi"},
		"a long event":                      {"", asStream, events(`"` + long + `"`), long},
		"emoji cut between chunks":          {"", asStream, events(`"a\ud83d"`, `"\ude00\uD83D"`, `"\uDE01"`), "a😀😁"},
		"an emoji cut around another event": {"$.d", asStream, events(`{"d":"\ud83d"}`, `{"n":1}`, `{"d": "\ude00!"}`), "😀!"},
		"an escape in bare text":            {"", asStream, events(`say "\ud83d"`), `say "\ud83d"`},
		"an escape that is only spelt out":  {"", asStream, events(`"\\ud83d"`, `"\\ude00"`), `\ud83d\ude00`},
		"a path is applied to every event":  {"$.choices[0].delta.content", asStream, events(`{"choices":[{"delta":{}}]}`, `{"choices":[{"delta":{"content":"a "}}]}`, `{"choices":[{"delta":{"content":"b"}}]}`), "a b"},
		"Strands data chunks":               {"", asStream, events(`{"data":"a "}`, `{"data":"b"}`), "a b"},
		"a status event does not hide text": {"", asStream, events(`{"status":"thinking"}`, `"done"`), "done"},
		"unknown events are taken whole":    {"", asStream, events(`{"x":1}`, `{"x":2}`), "{\"x\":1}\n{\"x\":2}"},
	} {
		t.Run(name, func(t *testing.T) {
			reply, err := send(t, eval.Agent{Response: c.path}, c.contentType, c.body, 1<<16)
			if err != nil || reply.Text != c.want {
				t.Errorf("got %.80q, %v; want %.80q", reply.Text, err, c.want)
			}
		})
	}
}

func TestBadRepliesAreErrors(t *testing.T) {
	for name, c := range map[string]struct{ path, contentType, body, want string }{
		"no such path":            {"$.output", asJSON, `{"result":"hi"}`, `nothing at $.output`},
		"null at the path":        {"$.output", asJSON, `{"output":null}`, `nothing at $.output`},
		"no event has the path":   {"$.output", asStream, events(`{"text":"hi"}`), "agent.response"},
		"an error in a 200":       {"", asJSON, `{"error":"model not enabled"}`, "model not enabled"},
		"an error mid-stream":     {"", asStream, events(`"Your balance "`, `{"error":"boom","error_type":"KeyError","message":"failed"}`), "KeyError"},
		"an error status":         {"", asJSON, `{"status":"error","message":"no quota"}`, "no quota"},
		"a null reply":            {"", asJSON, "null", "returns nothing"},
		"a status in capitals":    {"", asJSON, `{"status":"ERROR","message":"no quota"}`, "no quota"},
		"a Lambda exception":      {"", asJSON, `{"errorMessage":"'prompt'","errorType":"KeyError"}`, "KeyError"},
		"an AG-UI error":          {"$.delta", asStream, events(`{"delta":"a"}`, `{"type":"RUN_ERROR","message":"no quota"}`), "no quota"},
		"an error type":           {"", asStream, events(`"a"`, `{"type":"error","message":"no quota"}`), "no quota"},
		"no text in any event":    {"", asStream, events(`{"event":{"token":"hi"}}`), "set agent.response"},
		"an error event":          {"", asStream, "data: a\n\nevent: error\ndata: overloaded\n\n", "overloaded"},
		"a forced stop":           {"", asStream, events(`{"data":"a"}`, `{"force_stop":true,"force_stop_reason":"throttled"}`), "throttled"},
		"cut JSON":                {"", asJSON, `{"output":"hi`, "not valid JSON"},
		"half an emoji":           {"", asStream, events(`"a\ud83d"`, `"b"`), "half of a character"},
		"two first halves":        {"", asStream, events(`"\ud83d"`, `"\ud83d"`, `"\ude00"`), "half of a character"},
		"a cut event":             {"", asStream, "data: \"a\"\n\ndata: {\"error\":\"bo", "middle of an event"},
		"a page in place of JSON": {"$.output", "text/html", "<html>sign in</html>", "sign in"},
		"no body":                 {"", asJSON, "", "no body"},
		"only keep-alives":        {"", asStream, ": ping\n\n", "without an event"},
		"an endless line":         {"", asStream, "data: " + strings.Repeat("x", 17<<20), "limit of 16 MB"},
		"a huge reply":            {"", "text/plain", strings.Repeat("x", 17<<20), "limit of 16 MB"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := send(t, eval.Agent{Response: c.path}, c.contentType, c.body, 1<<20); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want an error with %q", err, c.want)
			}
		})
	}
}

func TestStreamGivesTheTextHoweverItIsCut(t *testing.T) {
	testenv.Check(t, 40, func(rt *rapid.T) {
		chunks := append(rapid.SliceOfN(rapid.String(), 0, 5).Draw(rt, "chunks"), "余额 ✅")
		end := rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(rt, "line end")
		var body strings.Builder
		for _, chunk := range chunks {
			fmt.Fprintf(&body, "data:%s%s%s%[3]s", rapid.SampledFrom([]string{"", " "}).Draw(rt, "space"), jsonval.Quote(chunk), end)
		}
		reply, err := send(t, eval.Agent{}, asStream, body.String(), rapid.IntRange(1, 4).Draw(rt, "write size"))
		if want := strings.Join(chunks, ""); err != nil || reply.Text != want {
			rt.Fatalf("got %q, %v; want %q", reply.Text, err, want)
		}
	})
}

func TestToolCalls(t *testing.T) {
	const unknown = "unknown"
	modelEvents := []string{
		`{"event":{"messageStart":{"role":"assistant"}}}`,
		`{"event":{"contentBlockStart":{"start":{"toolUse":{"toolUseId":"1","name":"get_rate"}}}}}`,
		`{"event":{"contentBlockDelta":{"delta":{"toolUse":{"input":"{\"id\": 90071992"}}}}}`,
		`{"event":{"contentBlockDelta":{"delta":{"toolUse":{"input":"54740993}"}}}}}`,
	}
	for name, c := range map[string]struct{ path, contentType, body, want string }{
		"names":                           {"$.tools", asJSON, `{"tools":["a","a","b"]}`, `[{"name":"a"},{"name":"a"},{"name":"b"}]`},
		"objects":                         {"$.tools", asJSON, `{"tools":[{"name":"a","arguments":{"z":1.50,"a":2},"result":"ok"}]}`, `[{"name":"a","arguments":{"z":1.50,"a":2},"result":"ok"}]`},
		"arguments as text":               {"$.tools", asJSON, `{"tools":[{"function":{"name":"a","arguments":"{\"q\": 1}"}}]}`, `[{"name":"a","arguments":{"q":1}}]`},
		"a list as text":                  {"$.tools", asJSON, `{"tools":"[\"a\", \"b\"]"}`, `[{"name":"a"},{"name":"b"}]`},
		"a call as text":                  {"$.tools", asJSON, `{"tools":["{\"name\": \"a\"}"]}`, `[{"name":"a"}]`},
		"null under a wildcard is none":   {"$.tools[*].name", asJSON, `{"tools":null}`, `null`},
		"a filter finds an optional list": {"$.message[?@[0].function]", asJSON, `{"message":{"content":"hi","tool_calls":[{"function":{"name":"a"}}]}}`, `[{"name":"a"}]`},
		"and takes its absence as none":   {"$.message[?@[0].function]", asJSON, `{"message":{"content":"hi"}}`, `null`},
		"an empty list is no calls":       {"$.tools", asJSON, `{"tools":[]}`, `null`},
		"a filter with no match is none":  {"$.content[?@.type=='tool_use']", asJSON, `{"content":[{"type":"text"}]}`, `null`},
		"nor one wrong after a wildcard":  {"$.tools[*].function.name", asJSON, `{"tools":[{"name":"delete"}]}`, unknown},
		"nor a wrong descendant":          {"$..toolCalls", asJSON, `{"tools":["delete"]}`, unknown},
		"a wrong path is not no calls":    {"$.tols[*]", asJSON, `{"tools":["delete"]}`, unknown},
		"no source":                       {"", asJSON, `{"tools":["a"]}`, unknown},
		"events":                          {"$.tool", asStream, events(`{"tool":"a"}`, `"text"`, `{"tool":{"name":"b"}}`), `[{"name":"a"},{"name":"b"}]`},
		"text chunks hide calls":          {"stream", asStream, events(`{"data":"hi"}`), unknown},
		"another framework's messages":    {"stream", asStream, events(`{"message":{"role":"assistant","content":[{"type":"tool_use","name":"delete"}]}}`), unknown},
		"a last message proves nothing":   {"", asStream, events(`{"message":{"role":"assistant","content":[{"text":"done"}]}}`), unknown},
		"unless the suite says so":        {"stream", asStream, events(`{"message":{"role":"assistant","content":[{"text":"done"}]}}`), `null`},
		"model events alone":              {"stream", asStream, events(modelEvents...), `[{"name":"get_rate","arguments":{"id":9007199254740993}}]`},
	} {
		t.Run(name, func(t *testing.T) {
			reply, err := send(t, eval.Agent{Tools: c.path}, c.contentType, c.body, 1<<16)
			got := string(jsonval.Encode(reply.Tools))
			if reply.ToolsNote != "" {
				got = unknown
			}
			if err != nil || got != c.want {
				t.Errorf("got %s, %v; want %s", got, err, c.want)
			}
		})
	}
	for _, calls := range []string{`[{"tool":"a"}]`, `"a, delete"`, `"['delete']"`, `["delete(id=1)"]`} {
		if _, err := send(t, eval.Agent{Tools: "$.tools"}, asJSON, `{"tools":`+calls+`}`, 64); err == nil || !strings.Contains(err.Error(), "a call must be") {
			t.Errorf("%s: got %v", calls, err)
		}
	}
}

func TestStrandsStreamGivesParallelCallsTheirOwnResults(t *testing.T) {
	reply, err := send(t, eval.Agent{Tools: "stream"}, asStream, events(
		`{"init_event_loop":true}`,
		`{"event":{"messageStart":{"role":"assistant"}}}`,
		`{"event":{"contentBlockDelta":{"delta":{"text":"One moment."}}}}`,
		`"{'data': 'One moment.', 'agent': <strands.agent.agent.Agent object>}"`,
		`{"event":{"contentBlockStart":{"start":{"toolUse":{"toolUseId":"1","name":"identify"}}}}}`,
		`{"event":{"metadata":{"usage":{"inputTokens":10,"outputTokens":2}}}}`,
		`{"message":{"role":"assistant","content":[{"text":"One moment."},{"toolUse":{"toolUseId":"1","name":"identify","input":{}}}]}}`,
		`{"message":{"role":"user","content":[{"toolResult":{"toolUseId":"1","status":"success","content":[{"text":"known"}]}}]}}`,
		`{"message":{"role":"assistant","content":[{"toolUse":{"toolUseId":"2","name":"get_rate","input":{"c":"EUR"}}},{"toolUse":{"toolUseId":"3","name":"get_news","input":{}}}]}}`,
		`{"message":{"role":"user","content":[{"toolResult":{"toolUseId":"3","status":"error","content":[{"text":"down"}]}},{"toolResult":{"toolUseId":"2","status":"success","content":[{"text":"EUR"},{"text":"rate 4.35"}]}}]}}`,
		`{"event":{"messageStart":{"role":"assistant"}}}`,
		`{"event":{"contentBlockDelta":{"delta":{"text":"It is "}}}}`,
		`{"event":{"contentBlockDelta":{"delta":{"text":"4.35."}}}}`,
		`{"event":{"metadata":{"usage":{"inputTokens":30,"outputTokens":5}}}}`,
		`{"message":{"role":"assistant","content":[{"text":"It is 4.35."}]}}`,
	), 1<<16)
	want := `[{"name":"identify","arguments":{},"result":[{"text":"known"}]},` +
		`{"name":"get_rate","arguments":{"c":"EUR"},"result":[{"text":"EUR"},{"text":"rate 4.35"}]},` +
		`{"name":"get_news","arguments":{},"result":[{"text":"down"}],"failed":true}]`
	if got := string(jsonval.Encode(reply.Tools)); err != nil || got != want {
		t.Errorf("calls %s, %v", got, err)
	}
	if reply.Text != "One moment.\nIt is 4.35." || reply.Tokens != (eval.Tokens{Input: 40, Output: 7}) {
		t.Errorf("text %q, tokens %v", reply.Text, reply.Tokens)
	}
}

func TestAnyStreamGivesAnErrorOrAReplyThatCanBeStored(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		`{"event":{"messageStart":{}}}`, `{"event":{"contentBlockStart":{"start":{"toolUse":{"toolUseId":"1","name":"a"}}}}}`,
		`{"event":{"contentBlockDelta":{"delta":{"toolUse":{"input":"{\"cut\": "}}}}}`, `{"event":null}`,
		`{"message":{"role":"assistant","content":[{"toolUse":{"toolUseId":"1","name":"b"}},{}]}}`,
		`{"message":{"role":"user","content":[{"toolResult":{"toolUseId":"1"}},{"toolResult":{"toolUseId":"9","content":[]}}]}}`,
		`{"tool":{"name":"c","arguments":"[1,"}}`, `"text"`, "\xff\xfe", "", "null", "[1]", `{"`,
	})
	testenv.Check(t, 150, func(rt *rapid.T) {
		spec := eval.Agent{Tools: rapid.SampledFrom([]string{"", "stream", "$.tool", "$..toolUse"}).Draw(rt, "tools")}
		reply, err := send(t, spec, asStream, events(rapid.SliceOfN(pieces, 1, 8).Draw(rt, "events")...), 1<<16)
		if _, unstorable := json.Marshal(reply.Tools); err == nil && (unstorable != nil || !utf8.ValidString(reply.Text)) {
			rt.Fatalf("%q, %v", reply.Text, unstorable)
		}
	})
}
