package trace_test

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/tests/testenv"
	"evalgate/pkg/internal/trace"
	"evalgate/pkg/internal/trace/cloudwatch"
	"evalgate/pkg/internal/trace/cloudwatch/cloudwatchtest"
	"evalgate/pkg/internal/trace/tracetest"
)

const runtimeGroup, spansGroup = "/aws/bedrock-agentcore/runtimes/a-DEFAULT", "aws/spans"

type rig struct {
	*testing.T
	*cloudwatchtest.Logs
	client *cloudwatch.Logs
}

func newRig(t *testing.T) rig {
	logs := &cloudwatchtest.Logs{}
	server := httptest.NewServer(logs)
	t.Cleanup(server.Close)
	testenv.SealAWS(t, server.URL)
	settings, err := config.LoadDefaultConfig(t.Context(), config.WithRetryMaxAttempts(1))
	if err != nil {
		t.Fatal(err)
	}
	return rig{t, logs, cloudwatch.New(settings)}
}

func finished(session string, turns int) *eval.Transcript {
	t := &eval.Transcript{SessionID: session, StartedAt: noon, EndedAt: noon, Stop: eval.StopScript}
	for i := range turns {
		t.Turns = append(t.Turns, eval.Exchange{Input: json.RawMessage(`"q"`), StartedAt: noon.Add(time.Duration(i) * 5 * time.Second)})
	}
	return t
}

// try collects some seconds after noon, as a new process would: with a new collector, on stored transcripts.
func (r rig) try(seconds int, ts ...*eval.Transcript) ([]bool, error) {
	for _, t := range ts {
		stored := jsonval.Encode(t)
		*t = eval.Transcript{}
		if err := json.Unmarshal(stored, t); err != nil {
			r.Fatal(err)
		}
	}
	c := trace.NewCollector(r.client, []string{runtimeGroup, spansGroup}, 0)
	c.Now = func() time.Time { return noon.Add(time.Duration(seconds) * time.Second) }
	return c.Collect(r.Context(), ts)
}

func (r rig) want(ready bool, seconds int, ts ...*eval.Transcript) {
	r.Helper()
	got, err := r.try(seconds, ts...)
	if err != nil || slices.Contains(got, !ready) {
		r.Fatalf("after %d s: ready %v, error %v; want %v", seconds, got, err, ready)
	}
}

func (r rig) wantUnavailable(t *eval.Transcript, cause string) {
	r.Helper()
	if t.ToolsKnown || t.Calls() != nil || t.ToolsNote == "" || !strings.Contains(t.ToolsNote, cause) {
		r.Fatalf("known %v, calls %s, note %q; want unavailable for %q", t.ToolsKnown, describe(t.Calls()), t.ToolsNote, cause)
	}
}

func TestOneQueryServesManySessionsLongBeforeTheDeadline(t *testing.T) {
	r := newRig(t)
	r.PageSize = 100
	var ts []*eval.Transcript
	for i := range 20 {
		id := fmt.Sprint("session-", i)
		spans, events := research(id, noon).Split(tracetest.Frameworks[i%4])
		r.Put(spansGroup, noon, spans...)
		r.Put(runtimeGroup, noon, events...)
		r.Put(runtimeGroup, noon, tracetest.Turn{Session: id, Start: noon.Add(5 * time.Second), Input: "Bye", Output: "Bye"}.Unified(tracetest.Frameworks[i%4])...)
		ts = append(ts, finished(id, 2))
	}
	r.want(false, 10, ts...)
	r.want(true, 20, ts...)
	for _, got := range ts {
		if !got.ToolsKnown || describe(got.Turns[0].Tools) != researchCalls || got.Turns[1].Tools != nil || got.Spend.Agent.Input != 400 {
			t.Fatalf("transcript: %+v", got)
		}
	}
	if n := len(r.Queries()); n != 2 {
		t.Errorf("%d queries for two looks", n)
	}
}

func TestNoOneLateRecordChangesTheCalls(t *testing.T) {
	eachLayout(t, research("s", noon), func(t *testing.T, _ []json.RawMessage) {
		r := newRig(t)
		r.Put(spansGroup, noon)
		framework, layout, _ := strings.Cut(strings.SplitN(t.Name(), "/", 2)[1], "/")
		var ts []*eval.Transcript
		var late []json.RawMessage
		for i := 0; ; i++ {
			turn := research(fmt.Sprint("s", i), noon)
			records := turn.Unified(tracetest.Framework(framework))
			if layout == "split" {
				records = slices.Concat(turn.Split(tracetest.Framework(framework)))
			}
			if i == len(records) {
				break
			}
			late, ts = append(late, records[i]), append(ts, finished(turn.Session, 1))
			r.Put(runtimeGroup, noon, slices.Delete(records, i, i+1)...)
		}
		for _, seconds := range []int{0, 99, 100, 115} {
			if seconds == 100 {
				r.Put(runtimeGroup, noon, slices.Concat(late, late)...)
			}
			if _, err := r.try(seconds, ts...); err != nil {
				t.Fatal(err)
			}
		}
		for i, got := range ts {
			if describe(got.Calls()) != researchCalls {
				t.Errorf("with record %d late: %s", i, describe(got.Calls()))
			}
		}
	})
}

func TestALateBatchWithAllTheCallsIsWaitedFor(t *testing.T) {
	for _, framework := range tracetest.Frameworks {
		r, got := newRig(t), finished("s", 1)
		records := research("s", noon).Unified(framework)
		r.Put(runtimeGroup, noon, records[0], records[1], records[len(records)-1])
		r.want(false, 0, got)
		r.want(false, 99, got)
		r.Put(runtimeGroup, noon, records...)
		r.want(false, 100, got)
		if r.want(true, 110, got); describe(got.Calls()) != researchCalls {
			t.Errorf("%s: %s", framework, describe(got.Calls()))
		}
	}
}

func TestATurnThatTheAgentTracedTwiceGetsBothTracesCalls(t *testing.T) {
	r, got := newRig(t), finished("s", 2)
	for _, second := range []time.Duration{0, 2, 5} {
		r.Put(runtimeGroup, noon, research("s", noon.Add(second*time.Second)).Unified(tracetest.Strands)...)
	}
	if r.want(true, 300, got); len(got.Turns[0].Tools) != 6 || len(got.Turns[1].Tools) != 3 {
		t.Errorf("turns: %+v", got.Turns)
	}
}

func TestATraceWithoutContentMustStayQuietForLonger(t *testing.T) {
	r, got := newRig(t), finished("s", 1)
	r.Put(runtimeGroup, noon, span("a", "", 0, `"gen_ai.operation.name":"invoke_agent"`), span("c", "a", 2, `"openinference.span.kind":"TOOL","tool.name":"second"`))
	r.want(false, 0, got)
	r.want(false, 99, got)
	r.Put(runtimeGroup, noon, span("b", "a", 1, `"openinference.span.kind":"TOOL","tool.name":"first"`))
	r.want(false, 125, got)
	r.want(true, 245, got)
	if calls := describe(got.Calls()); calls != "first()= second()=" {
		t.Errorf("calls: %s", calls)
	}
}

func TestSpansWithoutTheSessionIDAreFoundByTheirTrace(t *testing.T) {
	r, got := newRig(t), finished("s", 1)
	for i, record := range research("s", noon).Unified(tracetest.GenAI) {
		key := map[bool]string{true: `"gen_ai.conversation.id":"s"`, false: `"x":"y"`}[i == 1]
		r.Put(runtimeGroup, noon, json.RawMessage(strings.Replace(string(record), `"session.id":"s"`, key, 1)))
	}
	r.want(true, 300, got)
	if calls := describe(got.Calls()); calls != researchCalls {
		t.Errorf("calls: %s", calls)
	}
}

func TestWhatNeverArrivesIsUnavailableAndNotNoCalls(t *testing.T) {
	whole := research("s", noon).Unified(tracetest.Strands)
	for cause, c := range map[string]struct {
		turns   int
		records []json.RawMessage
	}{
		"Transaction Search":             {1, research("other", noon).Unified(tracetest.Strands)},
		"none of an agent":               {1, whole[:1]},
		"no agent span":                  {1, whole[2:]},
		"no span for a call of identify": {1, slices.Delete(slices.Clone(whole), 3, 4)},
		"one or more of its 2 turns":     {2, whole},
		"no log group":                   {1, nil},
	} {
		t.Run(cause, func(t *testing.T) {
			r, got := newRig(t), finished("s", c.turns)
			if c.records != nil {
				r.Put(runtimeGroup, noon, c.records...)
			}
			r.want(false, 0, got)
			r.want(false, 299, got)
			r.want(true, 300, got)
			r.wantUnavailable(got, cause)
		})
	}
}

func TestThrottlingDelaysAndDenialStops(t *testing.T) {
	r, got := newRig(t), finished("s", 1)
	r.Put(runtimeGroup, noon, research("s", noon).Unified(tracetest.Strands)...)
	r.Refuse("GetQueryResults", "AccessDeniedException")
	if _, err := r.try(0, got); fault.CodeOf(err) != fault.Forbidden || !strings.Contains(err.Error(), "allow logs:GetQueryResults") {
		t.Fatalf("denied: %v", err)
	}
	r.Refuse("GetQueryResults", "")
	r.Refuse("StartQuery", "ThrottlingException")
	r.want(false, 400, got)
	abandoned := finished("s", 1)
	r.want(true, 900, abandoned)
	r.wantUnavailable(abandoned, "ThrottlingException")
	r.Refuse("StartQuery", "")
	r.want(true, 410, got)
	if describe(got.Calls()) != researchCalls {
		t.Errorf("calls: %s", describe(got.Calls()))
	}
}

func TestTranscriptsThatNeedNoTraceCostNoQuery(t *testing.T) {
	r, known, broken := newRig(t), finished("a", 1), finished("b", 1)
	known.ToolsKnown, broken.Stop = true, eval.StopError
	r.Refuse("StartQuery", "AccessDeniedException")
	r.want(true, 0, known, broken)
}

func TestRecordedSessionsSettleAfterTheShortQuietTime(t *testing.T) {
	for name, c := range map[string]struct {
		session string
		calls   int
	}{"strands_openai": {"cfd84bec-fec8-47a5-8a28-73b9aa5ee6c6", 1}, "langchain": {"383c4a9d-5682-4186-a125-e226f9f6c141", 0}} {
		r, got := newRig(t), finished(c.session, 2)
		for group, part := range map[string]string{spansGroup: "_spans.json", runtimeGroup: "_runtime_logs.json"} {
			content, err := os.ReadFile(testenv.PublicData(t, "agentcore/spans-cloudwatch/raw_otel_"+name+part))
			if err != nil {
				t.Fatal(err)
			}
			rows, _ := jsonval.Elements(content)
			for _, row := range rows {
				fields, _ := jsonval.Members(row)
				r.Put(group, noon, fields.Get("raw_otel_json"))
			}
		}
		r.want(false, 0, got)
		if r.want(true, 10, got); !got.ToolsKnown || len(got.Turns[1].Tools) != c.calls {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
