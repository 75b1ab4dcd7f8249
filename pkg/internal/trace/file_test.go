package trace_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/trace"
	"evalgate/pkg/internal/trace/tracetest"
)

func wrapEach(format, separator string, quoted bool) string {
	var parts []string
	for _, record := range research("s", noon).Unified(tracetest.Strands) {
		if quoted {
			record = jsonval.Quote(string(record))
		}
		parts = append(parts, fmt.Sprintf(format, record))
	}
	return strings.Join(parts, separator)
}

func read(t testing.TB, content string) []trace.Session {
	t.Helper()
	var files trace.Files
	if err := files.Read("spans.json", strings.NewReader(content)); err != nil {
		t.Fatal(err)
	}
	return files.Sessions()
}

func TestEveryExportOfTheSameRecordsReadsAlike(t *testing.T) {
	lines := wrapEach("%s", "\n", false)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lines)
	for name, content := range map[string]string{
		"lines":                     lines,
		"as Windows saves lines":    "\ufeff" + wrapEach("%s", "\r\n\r\n", false),
		"as PowerShell redirects":   utf16,
		"a list":                    "[" + wrapEach("%s", ",", false) + "]",
		"filter-log-events":         `{"events":[{"message":"plain text"},` + wrapEach(`{"timestamp":1,"message":%s}`, ",", true) + "]}",
		"get-query-results":         `{"results":[` + wrapEach(`[{"field":"@ptr","value":"x"},{"field":"@message","value":%s}]`, ",", true) + "]}",
		"the console's JSON export": "[" + wrapEach(`{"@timestamp":"x","@message":%s}`, ",", false) + "]",
	} {
		if sessions := read(t, content); len(sessions) != 1 || describe(sessions[0].Turns[0].Tools) != researchCalls {
			t.Errorf("%s: %+v", name, sessions)
		}
	}
}

const otlp = `{"resourceSpans":[{"scopeSpans":[{"scope":{"name":"app"},"spans":[
{"traceId":"ab","spanId":"01","name":"invoke_agent","kind":1,"startTimeUnixNano":"1000000000","endTimeUnixNano":"3000000000","attributes":[
 {"key":"gen_ai.operation.name","value":{"stringValue":"invoke_agent"}},{"key":"session.id","value":{"stringValue":"s"}},
 {"key":"gen_ai.usage.input_tokens","value":{"intValue":"42"}},
 {"key":"gen_ai.input.messages","value":{"arrayValue":{"values":[{"kvlistValue":{"values":[{"key":"role","value":{"stringValue":"user"}},{"key":"content","value":{"stringValue":"Hi"}}]}}]}}}]},
{"traceId":"ab","spanId":"02","parentSpanId":"01","name":"execute_tool find","startTimeUnixNano":"2000000000","status":{"code":2},"attributes":[
 {"key":"gen_ai.operation.name","value":{"stringValue":"execute_tool"}},{"key":"gen_ai.tool.call.arguments","value":{"stringValue":"{\"q\": 1}"}}]}]}]}]}`

const coze = `{"id":"s","root_step":{"input":"Hi","output":"Hello","basic_info":{"started_at":"1000","duration":"2000"},"metrics_info":{"input_tokens":42}},
"agent_steps":[{"steps":[{"type":"tool","name":"find","input":"{\"q\": 1}","basic_info":{"error":{"code":1}}}]}]}`

func TestOTLPAndCozeTrajectories(t *testing.T) {
	for _, content := range []string{otlp, coze} {
		session := read(t, content)[0]
		turn := session.Turns[0]
		got := fmt.Sprintln(session.ID, turn.Input, describe(turn.Tools), turn.Tokens.Input, turn.Start.Unix(), turn.Latency, turn.Failed)
		if got != `s Hi find({"q":1})=! 42 1 2s true`+"\n" {
			t.Errorf("%.20s: %s", content, got)
		}
	}
}

func TestAFileThatCannotBeReadSaysWhere(t *testing.T) {
	for content, want := range map[string]string{
		"":                        "spans.json has no spans",
		`{"question":"Hi"}`:       "spans.json has no spans",
		"{}\n{}\n{\"traceId\":":   "spans.json, line 3: not valid JSON",
		"{}\n{\"a\":\"caf\xe9\"}": "line 2: not valid JSON: invalid UTF-8",
		"\n" + `{"root_step":[]}`: "line 2: this value is not a trajectory",
	} {
		err := new(trace.Files).Read("spans.json", strings.NewReader(content))
		if fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", content, err)
		}
	}
}

func BenchmarkReadSessions(b *testing.B) {
	var records []json.RawMessage
	for i := range 500 {
		records = append(records, research(fmt.Sprint("s", i), noon).Unified(tracetest.Frameworks[i%4])...)
	}
	content := string(jsonval.Array(records))
	b.SetBytes(int64(len(content)))
	for b.Loop() {
		read(b, content)
	}
}

func FuzzRead(f *testing.F) {
	for _, framework := range tracetest.Frameworks {
		spans, events := tracetest.Turn{Session: "s", Input: "a", Output: "b", Steps: [][]tracetest.Call{{{Name: "c", Arguments: "{}"}}}}.Split(framework)
		f.Add([]byte(jsonval.Array(append(spans, events...))))
	}
	f.Add([]byte(otlp))
	f.Add([]byte(coze))
	f.Add([]byte(jsonval.Array([]json.RawMessage{span("a", "b", 0, `"openinference.span.kind":"TOOL"`), span("b", "a", 1, `"llm.request.type":"chat"`)})))
	f.Fuzz(func(t *testing.T, content []byte) {
		var files trace.Files
		if err := files.Read("f", bytes.NewReader(content)); err != nil && fault.CodeOf(err) != fault.Invalid {
			t.Fatalf("not a refusal: %v", err)
		}
		for _, session := range files.Sessions() {
			for _, turn := range session.Turns {
				if _, err := json.Marshal(turn.Tools); err != nil {
					t.Fatalf("calls that cannot be stored (%s): %v", turn.Gap(), err)
				}
			}
		}
	})
}
