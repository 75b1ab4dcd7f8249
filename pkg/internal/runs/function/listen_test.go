package function_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"evalgate/pkg/eval"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/tests/testenv"
)

func freePort(t *testing.T) string {
	listener := lt.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer func() { _ = listener.Close() }()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

var (
	traceIDs  = regexp.MustCompile(`"traceId": ?"(\w+)"`)
	spanIDs   = regexp.MustCompile(`"spanId": ?"(\w+)"`)
	parentIDs = regexp.MustCompile(`"parentSpanId": ?"(\w+)"`)
)

// underCaller moves a recorded export into the trace of a traceparent.
func underCaller(export, traceparent string) string {
	fields := strings.Split(traceparent, "-")
	exported := strings.Join(spanIDs.FindAllString(export, -1), "")
	for _, parent := range parentIDs.FindAllStringSubmatch(export, -1) {
		if !strings.Contains(exported, parent[1]) {
			export = strings.ReplaceAll(export, parent[1], fields[2])
		}
	}
	return traceIDs.ReplaceAllString(export, `"traceId":"`+fields[1]+`"`)
}

func recordingPath(name string) string {
	return filepath.Join(testenv.Root(), "pkg", "internal", "trace", "testdata", name+".jsonl")
}

// replayingAgent answers each turn of a recording, after sending its spans to a port. It sends none for "silent".
func replayingAgent(t *testing.T, recording, port string) string {
	exports := bytes.Split(lt.Must(os.ReadFile(recordingPath(recording)))(t), []byte("\n"))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var turn struct {
			Prompt string
			Turn   int
		}
		if json.NewDecoder(r.Body).Decode(&turn) == nil && turn.Prompt != "silent" {
			export := underCaller(string(exports[turn.Turn-1]), r.Header.Get("Traceparent"))
			response, err := http.Post("http://127.0.0.1:"+port+"/v1/traces", "application/json", strings.NewReader(export))
			if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
				t.Errorf("the export got %v, %v", response, err)
			}
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"output": "ok"}`)
	}))
	t.Cleanup(server.Close)
	return "agent: {url: " + server.URL + ", request: {prompt: '{{input}}', turn: '{{turn}}'}, traces: {wait: 3s, listen: '" + port + "'}}"
}

func TestARunReceivesTheRecordedSpansOfRealFrameworks(t *testing.T) {
	for recording, calls := range map[string]string{
		"pydantic-ai": "get_weather, get_weather",
		"ai-sdk-7":    "get_weather, get_weather",
		"adk":         "get_weather, get_weather, get_weather",
		"smolagents":  "get_weather, final_answer, get_weather, final_answer",
	} {
		t.Run(recording, func(t *testing.T) {
			d := newDesk(t, "Paris|again")
			d.eval(0, replayingAgent(t, recording, freePort(t)), "trials: 3", "evaluators: [{type: trajectory, mode: exact, tools: ["+calls+"]}]")
		})
	}
}

func TestSpansThatNeverComeAreNotNoCallsAndThePortIsGivenBack(t *testing.T) {
	d, port := newDesk(t, "Paris", "silent"), freePort(t)
	suite := d.suite(replayingAgent(t, "pydantic-ai", port), "evaluators: [{type: forbidden_tools, tools: [get_weather]}]")
	r := d.run(1, "eval", suite)
	d.expect(r, "Paris", eval.Fail, "get_weather")
	d.expect(r, "silent", eval.Error, "trajectory unavailable", "http://127.0.0.1:"+port)
	d.Exits(0, []string{"doctor", suite}, `get_weather {"city":"Paris"}`)

	taken := lt.Must(net.Listen("tcp", "127.0.0.1:"+port))(t)
	defer func() { _ = taken.Close() }()
	d.Exits(3, []string{"eval", suite}, "another port")
}

func TestCaptureReadsTheSameRecordings(t *testing.T) {
	for _, recording := range []string{"pydantic-ai", "ai-sdk-6", "ai-sdk-7", "adk", "smolagents"} {
		d := newDesk(t, "a")
		d.Must("capture", "d", recordingPath(recording))
		d.Exits(0, []string{"staged", "list", "d", "--json"}, "What is the weather in Paris?", "get_weather")
	}
}
