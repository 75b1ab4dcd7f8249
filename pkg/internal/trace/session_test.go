package trace_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/tests/testenv"
	"evalgate/pkg/internal/trace"
	"evalgate/pkg/internal/trace/tracetest"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func research(session string, start time.Time) tracetest.Turn {
	return tracetest.Turn{Session: session, Start: start, Input: "How is the euro?", Output: "It is at 1.10.", Steps: [][]tracetest.Call{
		{{Name: "identify", Arguments: `{"id":9007199254740993}`, Result: "ok"}},
		{{Name: "get_rate", Arguments: `{"pair":"EURUSD"}`, Result: `{"rate":1.10}`}, {Name: "get_news", Arguments: `{}`, Result: "down", Failed: true}},
	}}
}

const researchCalls = `identify({"id":9007199254740993})="ok" get_rate({"pair":"EURUSD"})={"rate":1.10} get_news({})="down"!`

func describe(calls []eval.ToolCall) string {
	var texts []string
	for _, c := range calls {
		texts = append(texts, fmt.Sprintf("%s(%s)=%s%s", c.Name, c.Arguments, c.Result, map[bool]string{true: "!"}[c.Failed]))
	}
	return strings.Join(texts, " ")
}

func sessionsOf(records ...json.RawMessage) []trace.Session {
	var set trace.Set
	for _, record := range records {
		set.Add(record)
	}
	return set.Sessions()
}

func eachLayout(t *testing.T, turn tracetest.Turn, test func(t *testing.T, records []json.RawMessage)) {
	for _, f := range tracetest.Frameworks {
		t.Run(string(f)+"/unified", func(t *testing.T) { test(t, turn.Unified(f)) })
		t.Run(string(f)+"/split", func(t *testing.T) { test(t, slices.Concat(turn.Split(f))) })
	}
}

func TestEveryConventionGivesTheSameTurnInAnyOrderOfDelivery(t *testing.T) {
	eachLayout(t, research("s1", noon), func(t *testing.T, records []json.RawMessage) {
		testenv.Check(t, 10, func(t *rapid.T) {
			repeats := rapid.SliceOfN(rapid.SampledFrom(records), 0, 3).Draw(t, "repeats")
			sessions := sessionsOf(rapid.Permutation(slices.Concat(records, repeats)).Draw(t, "order")...)
			if len(sessions) != 1 || sessions[0].ID != "s1" || len(sessions[0].Turns) != 1 {
				t.Fatalf("sessions: %+v", sessions)
			}
			turn := sessions[0].Turns[0]
			got := fmt.Sprintln(turn.Input, turn.Output, describe(turn.Tools), turn.Tokens, turn.Latency, turn.Failed, turn.Start.Equal(noon), turn.Gap())
			if want := "How is the euro? It is at 1.10. " + researchCalls + " {300 30} 1s true true \n"; got != want {
				t.Fatalf("got  %swant %s", got, want)
			}
		})
	})
}

func TestTextThatLooksLikeJSONStaysAsItWasSaid(t *testing.T) {
	turn := tracetest.Turn{Session: "s", Start: noon, Input: `{"message": "hi",  "n": 1.0}`, Output: `[{"sku": "a"}, {"text": "b"}]`}
	eachLayout(t, turn, func(t *testing.T, records []json.RawMessage) {
		if got := sessionsOf(records...)[0].Turns[0]; got.Input != turn.Input || got.Output != turn.Output {
			t.Errorf("read %q and %q", got.Input, got.Output)
		}
	})
}

func TestInvocationsThatShareTheCallersTraceStayApart(t *testing.T) {
	var records []json.RawMessage
	for i, session := range []string{"a", "b", "a"} {
		turn := research(session, noon.Add(time.Duration(i)*600*time.Millisecond))
		turn.Trace, turn.Input = "one-trace", fmt.Sprint("question ", i)
		records = append(records, turn.Unified(tracetest.Strands)...)
	}
	var got []string
	for _, session := range sessionsOf(records...) {
		for _, turn := range session.Turns {
			got = append(got, fmt.Sprintf("%s:%s:%d", session.ID, turn.Input, len(turn.Tools)))
		}
	}
	if want := []string{"a:question 0:3", "a:question 2:3", "b:question 1:3"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func span(id, parent string, start int, attributes string) json.RawMessage {
	return fmt.Appendf(nil, `{"traceId":"t","spanId":%q,"parentSpanId":%q,"name":"n","startTimeUnixNano":%d,"endTimeUnixNano":%d,"attributes":{"session.id":"s",%s}}`,
		id, parent, 1763425611858303360+start, 1763425611858303460-start, attributes)
}

func TestRoutingWrappersAndDoubleTracingAreNotCalls(t *testing.T) {
	turn := sessionsOf(
		span("a", "", 0, `"traceloop.span.kind":"workflow"`),
		span("b", "a", 1, `"traceloop.span.kind":"task","traceloop.entity.name":"tools_condition"`),
		span("c", "a", 2, `"traceloop.span.kind":"tool","traceloop.entity.name":"tools","traceloop.entity.input":"{\"inputs\":{\"__type\":\"tool_call_with_context\"}}"`),
		span("z", "c", 3, `"traceloop.span.kind":"tool","traceloop.entity.name":"first"`),
		span("e", "z", 4, `"gen_ai.operation.name":"execute_tool","gen_ai.tool.name":"first"`),
		span("d", "a", 4, `"gen_ai.operation.name":"execute_tool","gen_ai.tool.name":"a_nanosecond_later"`),
	)[0].Turns[0]
	if got := describe(turn.Tools); got != "first()= a_nanosecond_later()=" {
		t.Errorf("calls: %s", got)
	}
}

func TestSessionSpansReadBackAsTheTranscript(t *testing.T) {
	calls := sessionsOf(research("s", noon).Unified(tracetest.GenAI)...)[0].Turns[0].Tools
	transcript := eval.Transcript{SessionID: "s", Turns: []eval.Exchange{
		{Input: json.RawMessage(`"one"`), Output: "1", StartedAt: noon, Tools: calls},
		{Input: json.RawMessage(`"two"`), Output: "2", StartedAt: noon.Add(time.Second), LatencyMS: 40},
	}}
	turns := sessionsOf(trace.SessionSpans(transcript)...)[0].Turns
	if len(turns) != 2 || describe(turns[0].Tools) != researchCalls || turns[1].Input != "two" || turns[1].Output != "2" || turns[1].Latency != 40*time.Millisecond {
		t.Fatalf("turns: %+v", turns)
	}
	if id := trace.TraceID(transcript, 1); turns[1].TraceID != id || len(id) != 32 || turns[0].Spans[3].ID != trace.ToolSpanID(transcript, 0, 2) {
		t.Errorf("the spans do not have the ids that TraceID and ToolSpanID give")
	}
}

func TestPublicRecordings(t *testing.T) {
	for files, want := range map[string][]string{
		"cloudwatch/raw_otel_strands_openai_spans cloudwatch/raw_otel_strands_openai_runtime_logs": {
			`Hello > Hello! How can I ass`, `calculate currentv t > It looks like I'm cu | code_interpreter {"code_inter "Failed to i`,
		},
		"cloudwatch/raw_otel_strands_bedrock_spans cloudwatch/raw_otel_strands_bedrock_runtime_logs": {
			` > `, ` > `, `Hello > Hello! I'm here and `,
		},
		"cloudwatch/raw_otel_langchain_spans cloudwatch/raw_otel_langchain_runtime_logs": {
			`Hello > Hello! How can I hel`, `Hello, find everythi > I apologize, but I d`,
		},
		"cloudwatch/raw_otel_langchain_tool_runtime_logs": {
			`calculate currentv t > Here's a comprehensi | calculator {"expression "1" (partial)`,
		},
		"normalised/claude_adot_spans": {
			`What is 42 * 7, and  > Here are your result | Agent {"descriptio {"status":"c | Agent {"descriptio {"status":"c | Bash {"command":" {"stdout":"2 | Bash {"command":" {"stdout":"C`,
		},
		"normalised/openai_agents_genai_adot_spans": {
			`What is 42 * 7, and  > The product of 42 an | multiply_numbers {"a":42,"b": "294.0"`,
		},
		"normalised/openai_agents_openinference_adot_spans": {
			`What is 42 * 7, and  > The product of \(42  | multiply_numbers {"a":42,"b": "294.0"`,
		},
		"normalised/openinference_adot_spans": {
			`What is the weather  > The weather in Alask | get_weather "{'city': 'A "Weather in `, `Tell me a joke > Why did the chicken `,
		},
		"normalised/openinference_live_spans": {
			`What is the weather  > Taipei is warmer tha | finish {"answer":"T "Taipei is w (partial)`, // get_weather has no span
		},
		"normalised/otel_genai_convention_spans": {
			`What's the weather i > The weather in Paris | get_weather {"location": "rainy, 57°F | get_weather {"location": `,
		},
	} {
		t.Run(files, func(t *testing.T) {
			var read trace.Files
			for name := range strings.FieldsSeq(files) {
				content, err := os.ReadFile(testenv.PublicData(t, "agentcore/spans-"+name+".json"))
				if err == nil {
					err = read.Read(name, strings.NewReader(string(content)))
				}
				if err != nil {
					t.Fatal(err)
				}
			}
			var got []string
			for _, session := range read.Sessions() {
				for _, turn := range session.Turns {
					line := fmt.Sprintf("%.20s > %.20s", turn.Input, turn.Output)
					for _, call := range turn.Tools {
						line += fmt.Sprintf(" | %s %.12s %.12s", call.Name, call.Arguments, call.Result)
					}
					if turn.Gap() != "" {
						line += " (partial)"
					}
					got = append(got, line)
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("got %#q", got)
			}
		})
	}
}
