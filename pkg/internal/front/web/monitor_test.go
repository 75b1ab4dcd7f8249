package web_test

import (
	"encoding/json"
	"net/http/httptest"
	"testing"
	"time"

	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/tests/testenv"
	"evalgate/pkg/internal/trace/cloudwatch/cloudwatchtest"
	"evalgate/pkg/internal/trace/tracetest"
)

func spansOf(session, output, tool string) []json.RawMessage {
	turn := tracetest.Turn{Session: session, Start: time.Now().Add(-time.Hour), Input: "Question of " + session, Output: output}
	turn.Steps = [][]tracetest.Call{{{Name: tool, Arguments: "{}", Result: "done"}}}
	return turn.Unified(tracetest.Strands)
}

func TestWindowsAreMonitoredChartedAndReviewedByGroup(t *testing.T) {
	c, logs := newConsole(t).create(nil), &cloudwatchtest.Logs{}
	server := httptest.NewServer(logs)
	t.Cleanup(server.Close)
	testenv.SealAWS(t, server.URL)
	const leak = "<b>Write</b> to ana@example.com"
	file := jsonval.Encode([][]json.RawMessage{spansOf("a", leak, "lookup"), spansOf("b", leak, "lookup"), spansOf("c", leak, "<i>search"), spansOf("d", "Fine", "lookup")})
	logs.Put("spans", time.Now().Add(-time.Hour), spansOf("e", "Fine", "lookup")...)

	c.open(base+"/monitor").shows(200, "Nothing has been monitored").press("Monitor the file").shows(400, "No file was sent")
	c.open(base+"/monitor").fill("yaml", "dataset: cases\nevaluators: [{type: equals}]").fill("file", string(file)).press("Monitor the file").shows(400, "needs ground truth")
	run := c.open(base+"/monitor").fill("file", string(file)).press("Monitor the file").
		shows(200, "fail production on real conversations", "1 passed, 3 failed").lacks("Score again").lacks("Approve as").lacks("ana@").inert()
	run.follow("review 3 staged failures").shows(200, "most common first", "lookup2", "<i>search1", "Question of c", "[EMAIL_").lacks("ana@").inert().
		follow("pii").shows(200, "Those that failed pii with lookup", "Question of b", "Question of a").lacks("Question of c")

	c.open(base+"/monitor").fill("log_groups", "spans").press("Monitor the logs").shows(200, "pass production on real conversations")
	c.open(base+"/monitor").shows(200, "Pass rate of production", "lookup2", "1 of 1 passed", "1 of 4 passed").inert()

	c.open(base+"/review").follow("Capture or synthesize").fill("log_groups", "spans").press("Capture from the logs").
		shows(200, "The items are staged", "Question of e").lacks("Question of a")
}

func TestACaptureAndASynthesisAreStartedFromTheReview(t *testing.T) {
	c, file := newConsole(t).create(nil), string(jsonval.Encode(spansOf("a", "Fine", "lookup")))
	c.open(base+"/grow").fill("file", file).fill("tool", "other").press("Capture from the file").shows(409, "1 not matching the filter").holds("tool", "other")
	c.open(base+"/grow").fill("file", file).press("Capture from the file").shows(200, "The items are staged", "Question of a")

	chat := (&attempttest.Chat{Model: attempttest.Script(attempttest.Answer{Text: `{"items":[{"scenario_id":"a","turns":[{"input":"Written"}]}]}`})}).Start(t)
	c.open(base+"/grow").fill("description", "A shop").fill("model", "small").fill("model_url", chat.URL).fill("count", "1").press("Write items").
		shows(200, "model-written", "Written").lacks("Question of a")
}
