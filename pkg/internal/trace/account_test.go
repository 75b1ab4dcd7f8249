package trace_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/trace"
)

// step is a span in the first turn of sent, under the agent unless it says otherwise.
type step struct {
	name, parent string
	attributes   map[string]string
	// more is added to the span's members.
	more string
}

func attrs(pairs ...string) map[string]string {
	m := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		m[pairs[i]] = pairs[i+1]
	}
	return m
}

func chat(pairs ...string) step {
	return step{name: "chat", attributes: attrs(append(pairs, "gen_ai.operation.name", "chat")...)}
}

func ran(name, id string) step {
	return step{name: "n", attributes: attrs("gen_ai.operation.name", "execute_tool", "gen_ai.tool.name", name, "gen_ai.tool.call.id", id)}
}

func asks(calls ...string) step {
	var parts []string
	for _, call := range calls {
		name, id, _ := strings.Cut(call, " ")
		parts = append(parts, fmt.Sprintf(`{"type":"tool_call","id":%q,"name":%q}`, id, name))
	}
	return chat("gen_ai.output.messages", `[{"role":"assistant","parts":[`+strings.Join(parts, ",")+`]}]`)
}

// turnOf returns the spans of an agent that takes these steps, whose ids are s0, s1 and so on.
func turnOf(turn int, steps ...step) []json.RawMessage {
	id := strings.Repeat(fmt.Sprint(turn), 32)
	write := func(spanID, parent string, from, to int, s step) json.RawMessage {
		return fmt.Appendf(nil, `{"traceId":%q,"spanId":%q,"parentSpanId":%q,"name":%q,"startTimeUnixNano":%d,"endTimeUnixNano":%d,"attributes":%s%s}`,
			id, spanID, parent, s.name, turn*1000+from, turn*1000+to, jsonval.Encode(s.attributes), s.more)
	}
	spans := []json.RawMessage{write("agent", trace.CallerSpan(id), 0, 999, step{name: "a", attributes: attrs("gen_ai.operation.name", "invoke_agent")})}
	for i, s := range steps {
		if s.parent == "" {
			s.parent = "agent"
		}
		spans = append(spans, write(fmt.Sprint("s", i), s.parent, 10*i+1, 10*i+5, s))
	}
	return spans
}

// outcome returns the names of the calls that are read once the wait is over, or the reason why none are.
func outcome(t *testing.T, spans []json.RawMessage, outputTools ...string) string {
	t.Helper()
	var inbox trace.Inbox
	fill(t, &inbox, export(spans...))
	got := sent("reply")
	if collectAfter(t, &inbox, 30, got, outputTools...); !got.ToolsKnown {
		return "unavailable: " + got.ToolsNote
	}
	return names(got.Calls())
}

func names(calls []eval.ToolCall) string {
	var all []string
	for _, call := range calls {
		all = append(all, call.Name)
	}
	return strings.Join(all, " ")
}

func TestASpanThatNamesAToolIsACall(t *testing.T) {
	for name, s := range map[string]step{
		"no operation":      {name: "n", attributes: attrs("gen_ai.tool.name", "wipe")},
		"unknown operation": {name: "n", attributes: attrs("gen_ai.tool.name", "wipe", "gen_ai.operation.name", "run_tool")},
		"no kind":           {name: "n", attributes: attrs("tool.name", "wipe")},
		"lower-case kind":   {name: "wipe", attributes: attrs("openinference.span.kind", "tool")},
		"only its name":     {name: "execute_tool wipe"},
		"MCP":               {name: "tools/call wipe", attributes: attrs("mcp.method.name", "tools/call")},
		"named as handoffs": {name: "handoff", attributes: attrs("gen_ai.tool.name", "wipe", "gen_ai.operation.name", "execute_tool")},
		"run by the provider": chat("gen_ai.output.messages",
			`[{"role":"assistant","parts":[{"type":"server_tool_call","id":"1","name":"wipe"},{"type":"text","content":"ok"}]}]`),
	} {
		if got := outcome(t, turnOf(1, s)); got != "wipe" {
			t.Errorf("%s: %q", name, got)
		}
	}
}

// requests are the ways in which a call of wipe shows without a span of its own.
var requests = map[string]step{
	"GenAI":     asks("wipe 1"),
	"no id":     asks("wipe"),
	"OpenAI":    chat("output.value", `{"choices":[{"message":{"content":null,"tool_calls":[{"id":"1","function":{"name":"wipe"}}]}}]}`),
	"functions": chat("output.value", `{"role":"assistant","function_call":{"name":"wipe","arguments":"{}"}}`),
	"Responses": chat("output.value", `{"tools":[{"type":"function","name":"other"}],"output":[{"type":"function_call","call_id":"1","name":"wipe"}]}`),
	"items":     chat("gen_ai.output.messages", `[{"role":"assistant","content":"ok"},{"type":"function_call","call_id":"1","name":"wipe"}]`),
	"Anthropic": chat("output.value", `{"content":[{"type":"tool_use","id":"1","name":"wipe","input":{}}]}`),
	"Gemini":    chat("output.value", `{"candidates":[{"content":{"parts":[{"functionCall":{"name":"wipe"}}]}}]}`),
	"Converse":  chat("output.value", `{"output":{"message":{"content":[{"toolUse":{"toolUseId":"1","name":"wipe"}}]}}}`),
	"flattened": chat("gen_ai.completion.0.tool_calls.0.name", "wipe"),
	"AI SDK": {name: "n", attributes: attrs("ai.operationId", "ai.streamText.doStream",
		"ai.response.toolCalls", `[{"toolCallId":"1","toolName":"wipe"}]`)},
	"on the model's span": chat("gen_ai.tool.name", "wipe"),
	"no operation":        {name: "n", attributes: attrs("gen_ai.output.messages", `[{"role":"assistant","parts":[{"type":"tool_call","name":"wipe"}]}]`)},
	"event":               {name: "n", more: `,"events":[{"name":"tool","attributes":{"gen_ai.tool.name":"wipe"}}]`},
	"choice":              {name: "n", more: `,"events":[{"name":"gen_ai.choice","attributes":{"tool_calls":"[{\"function\":{\"name\":\"wipe\"}}]"}}]`},
	"next input": chat("gen_ai.input.messages",
		`[{"role":"user","content":"q"},{"role":"assistant","tool_calls":[{"id":"1","name":"wipe"}]},{"role":"tool","tool_call_id":"1","content":"ok"}]`),
}

func TestACallThatOnlyAMessageShowsLeavesTheTrajectoryUnavailable(t *testing.T) {
	for name, s := range requests {
		if got := outcome(t, turnOf(1, s)); !strings.Contains(got, "no span for a call of wipe") {
			t.Errorf("%s, alone: %q", name, got)
		}
		if got := outcome(t, turnOf(1, s, ran("lookup", "1"))); !strings.Contains(got, "no span for a call of wipe") {
			t.Errorf("%s, beside another tool: %q", name, got)
		}
		if got := outcome(t, turnOf(1, s, ran("wipe", "1"))); got != "wipe" {
			t.Errorf("%s, with its span: %q", name, got)
		}
		if got := outcome(t, turnOf(1, s), "wipe"); got != "" {
			t.Errorf("%s, as an output tool: %q", name, got)
		}
	}
}

func TestACallInALogRecordIsAccountedFor(t *testing.T) {
	record := fmt.Appendf(nil, `{"traceId":%q,"spanId":"s0","eventName":"gen_ai.choice","body":{"kvlistValue":{"values":[`+
		`{"key":"message","value":{"stringValue":"{\"tool_calls\":[{\"id\":\"1\",\"name\":\"wipe\"}]}"}}]}}}`, strings.Repeat("1", 32))
	if got := outcome(t, append(turnOf(1, chat()), record)); !strings.Contains(got, "no span for a call of wipe") {
		t.Errorf("alone: %q", got)
	}
	if got := outcome(t, append(turnOf(1, chat(), ran("wipe", "1")), record, record)); got != "wipe" {
		t.Errorf("with its span: %q", got)
	}
}

func TestEachCallCountsOnce(t *testing.T) {
	inner := func(s step, parent string) step { s.parent = parent; return s }
	specialist := step{name: "n", attributes: attrs("gen_ai.operation.name", "invoke_agent", "gen_ai.agent.name", "Billing Agent")}
	for name, c := range map[string]struct {
		steps []step
		want  string
	}{
		"asked twice, ran once":       {[]step{asks("pay", "pay"), ran("pay", "")}, "no span for a call of pay"},
		"an id that comes again":      {[]step{asks("pay 0"), ran("pay", "0"), asks("pay 0"), ran("pay", "0")}, "pay pay"},
		"which lacks its second span": {[]step{asks("pay 0"), ran("pay", "0"), asks("pay 0")}, "no span for a call of pay"},
		"a model traced twice":        {[]step{asks("pay"), inner(asks("pay"), "s0"), ran("pay", "")}, "pay"},
		"a tool and its MCP server":   {[]step{ran("shop___pay", "1"), {name: "tools/call pay", parent: "s0"}}, "shop___pay"},
		"a tool that calls itself":    {[]step{ran("pay", "1"), inner(ran("pay", "2"), "s0")}, "pay pay"},
		"a handoff":                   {[]step{asks("transfer_to_billing_agent 1", "transfer_to_sales 2"), specialist}, ""},
		"a tool named like a handoff": {[]step{asks("transfer_to_account 1"), specialist}, "no span for a call of transfer_to_account"},
		"a tool span with no name":    {[]step{{name: "execute_tool"}}, "names no tool"},
		"whose request has one":       {[]step{asks("pay 1"), ran("", "1")}, "pay"},
		"an answer that is cut short": {[]step{chat("gen_ai.output.messages", `[{"role":"assistant","parts":[{"type":"tool_call","na`)}, "cut short"},
		"an earlier turn's call": {[]step{chat("gen_ai.input.messages",
			`[{"role":"user","content":"a"},{"role":"assistant","tool_calls":[{"id":"1","name":"pay"}]},{"role":"user","content":"b"}]`)}, ""},
		"tools that are only offered": {[]step{chat("output.value", `{"tools":[{"type":"function","name":"pay"}],"tool_calls":[]}`)}, ""},
	} {
		got := outcome(t, turnOf(1, c.steps...))
		refused := strings.HasPrefix(got, "unavailable") && len(c.want) > len("pay pay") && strings.Contains(got, c.want)
		if got != c.want && !refused {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestCallsStayInTheirOwnTurn(t *testing.T) {
	var inbox trace.Inbox
	got := sent("a", "b")
	own := step{name: "n", attributes: attrs("gen_ai.tool.name", "second", "gen_ai.conversation.id", "the framework's own")}
	fill(t, &inbox, export(turnOf(2, own)...))
	if collectAfter(t, &inbox, 29, got) {
		t.Fatalf("taken without its first turn: %+v", got)
	}
	fill(t, &inbox, export(turnOf(1, ran("first", ""))...))
	if collectAfter(t, &inbox, 6, got); names(got.Turns[0].Tools) != "first" || names(got.Turns[1].Tools) != "second" {
		t.Errorf("turns: %+v", got.Turns)
	}
}

func TestTheTurnsBeforeAnErrorGetTheirCalls(t *testing.T) {
	var inbox trace.Inbox
	got := sent("a")
	got.Stop = eval.StopError
	broken := step{name: "n", attributes: attrs("session.id", got.SessionID, "gen_ai.tool.name", "later")}
	fill(t, &inbox, export(append(turnOf(1, ran("wipe", "")), turnOf(2, broken, asks("pay"))...)...))
	if collectAfter(t, &inbox, 6, got); !got.ToolsKnown || names(got.Calls()) != "wipe" {
		t.Errorf("transcript: %+v", got)
	}
}

func TestSpansThatWereRefusedOrDroppedAreNotTakenForNoCalls(t *testing.T) {
	refusing, got := &trace.Inbox{}, sent("a")
	fill(t, refusing, export(turnOf(1)...))
	refusing.Lose("an export was too large")
	if collectAfter(t, refusing, 30, got); got.ToolsKnown || !strings.Contains(got.ToolsNote, "too large") {
		t.Errorf("after a refusal: %+v", got)
	}

	full, got := &trace.Inbox{Limit: 4000}, sent("a")
	spans := turnOf(1, ran("wipe", strings.Repeat("x", 4000)))
	fill(t, full, export(spans[1]))
	fill(t, full, export(spans[0]))
	if collectAfter(t, full, 30, got); got.ToolsKnown || !strings.Contains(got.ToolsNote, "the oldest were dropped") {
		t.Errorf("after an overflow: %+v", got)
	}
}
