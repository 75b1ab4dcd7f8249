package trace_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/trace"
)

const (
	paris    = `What is the weather in Paris? > It is 18 degrees in Paris. | get_weather({"city":"Paris"})="18 degrees in Paris"`
	rome     = `And in Rome? > It is 18 degrees in Rome. | get_weather({"city":"Rome"})="18 degrees in Rome"`
	adkParis = `What is the weather in Paris? > It is 18 degrees in Paris. | get_weather({"city":"Paris"})={"result":"18 degrees in Paris"}`
	adkLima  = `And in Lima? > It is 18 degrees in Lima. | get_weather({"city":"Lima"})={"result":"18 degrees in Lima"} ` +
		`get_weather({"city":"Cusco"})={"result":"18 degrees in Cusco"}`
	finalAnswer = ` final_answer({"answer":"It is 18 degrees in %[1]s."})="It is 18 degrees in %[1]s."`
)

// recordings has the two turns of each file in testdata. vouched means that the models' answers account for the calls.
var recordings = map[string]struct {
	turns   [2]string
	vouched bool
}{
	"pydantic-ai": {[2]string{paris, rome}, true},
	"pydantic-ai-structured": {[2]string{
		strings.Replace(paris, "It is 18 degrees in Paris.", `{"summary":"It is 18 degrees in Paris."}`, 1),
		strings.Replace(rome, "It is 18 degrees in Rome.", `{"summary":"It is 18 degrees in Rome."}`, 1),
	}, true},
	"ai-sdk-6":        {[2]string{paris, rome}, true},
	"ai-sdk-7":        {[2]string{paris, rome}, true},
	"adk":             {[2]string{adkParis, adkLima}, true},
	"adk-schema-1":    {[2]string{adkParis, adkLima}, true},
	"adk-no-content":  {[2]string{" >  | get_weather()=", " >  | get_weather()= get_weather()="}, false},
	"smolagents":      {[2]string{paris + fmt.Sprintf(finalAnswer, "Paris"), rome + fmt.Sprintf(finalAnswer, "Rome")}, true},
	"smolagents-code": {[2]string{paris + fmt.Sprintf(finalAnswer, "Paris"), rome + fmt.Sprintf(finalAnswer, "Rome")}, false},
}

func recording(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name + ".jsonl")
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestRealFrameworksSpansAreReadFromFiles(t *testing.T) {
	for name, want := range recordings {
		t.Run(name, func(t *testing.T) {
			var files trace.Files
			if err := files.Read(name, bytes.NewReader(recording(t, name))); err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, session := range files.Sessions() {
				for _, turn := range session.Turns {
					got = append(got, turn.Input+" > "+turn.Output+" | "+describe(turn.Tools)+turn.Gap())
					if turn.Tokens.Input == 0 || !strings.HasPrefix(name, "pydantic") && turn.Tokens != (eval.Tokens{Input: 200, Output: 20}) {
						t.Errorf("tokens: %+v", turn.Tokens)
					}
				}
			}
			if len(got) != 2 || [2]string(got) != want.turns {
				t.Errorf("got  %#q\nwant %#q", got, want.turns)
			}
		})
	}
}

// sent returns a conversation that has just ended, whose turns had these replies and the trace ids 111…, 222… and so on.
func sent(replies ...string) *eval.Transcript {
	now := time.Now()
	t := &eval.Transcript{SessionID: "evalgate-session", StartedAt: now, EndedAt: now, Stop: eval.StopScript}
	for i, reply := range replies {
		t.Turns = append(t.Turns, eval.Exchange{Input: json.RawMessage(`"q"`), Output: reply, TraceID: strings.Repeat(fmt.Sprint(i+1), 32)})
	}
	return t
}

// collectAfter looks in the inbox as if some seconds had passed.
func collectAfter(t *testing.T, inbox *trace.Inbox, seconds time.Duration, transcript *eval.Transcript, outputTools ...string) bool {
	t.Helper()
	c := trace.NewInboxCollector(inbox, "127.0.0.1:4318", 0)
	c.OutputTools = outputTools
	transcript.EndedAt = time.Now() // after every arrival, however slow the machine is
	c.Now = func() time.Time { return transcript.EndedAt.Add(seconds * time.Second) }
	ready, err := c.Collect(t.Context(), []*eval.Transcript{transcript})
	if err != nil {
		t.Fatal(err)
	}
	return ready[0]
}

func fill(t *testing.T, inbox *trace.Inbox, exports []byte) {
	t.Helper()
	for export := range bytes.Lines(exports) {
		if err := inbox.Add(export); err != nil {
			t.Fatal(err)
		}
	}
}

func replyOf(turn string) string {
	_, rest, _ := strings.Cut(turn, " > ")
	reply, _, _ := strings.Cut(rest, " | ")
	return reply
}

func TestRealFrameworksSpansMatchByTraceIDWithinSeconds(t *testing.T) {
	for name, want := range recordings {
		t.Run(name, func(t *testing.T) {
			var inbox trace.Inbox
			fill(t, &inbox, recording(t, name))
			got := sent(replyOf(want.turns[0]), replyOf(want.turns[1]))
			if collectAfter(t, &inbox, 0, got) || collectAfter(t, &inbox, 1, got) != want.vouched || !collectAfter(t, &inbox, 6, got) {
				t.Fatalf("taken too early or too late: %+v", got)
			}
			for i, turn := range got.Turns {
				if _, calls, _ := strings.Cut(want.turns[i], " | "); !got.ToolsKnown || describe(turn.Tools) != calls {
					t.Errorf("turn %d: %s; note %q", i+1, describe(turn.Tools), got.ToolsNote)
				}
			}
		})
	}
}

func TestNoLostSpanOfARealFrameworkHidesACall(t *testing.T) {
	for name, want := range recordings {
		if !want.vouched {
			continue
		}
		var spans []json.RawMessage
		var inbox trace.Inbox
		fill(t, &inbox, recording(t, name))
		ids := []string{sent("").Turns[0].TraceID}
		if err := inbox.Records(t.Context(), trace.Window{}, ids, func(s json.RawMessage) { spans = append(spans, s) }); err != nil {
			t.Fatal(err)
		}
		for lost := range spans {
			var partial trace.Inbox
			fill(t, &partial, export(append(spans[:lost:lost], spans[lost+1:]...)...))
			got := sent(replyOf(want.turns[0]))
			collectAfter(t, &partial, 30, got)
			if _, calls, _ := strings.Cut(want.turns[0], " | "); got.ToolsKnown && describe(got.Calls()) != calls {
				t.Errorf("%s without span %d: %s", name, lost, describe(got.Calls()))
			}
		}
	}
}

func export(spans ...json.RawMessage) json.RawMessage {
	return fmt.Appendf(nil, `{"resourceSpans":[{"scopeSpans":[{"spans":%s}]}]}`, jsonval.Array(spans))
}
