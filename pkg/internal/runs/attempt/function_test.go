package attempt_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
)

func TestLambdaEvaluatorsReplyDecidesTheScore(t *testing.T) {
	d := newDesk(t, hello)
	for _, c := range []struct {
		reply, settings string
		code            int
	}{
		{`{"label":"PASS","value":null,"explanation":null,"errorCode":null,"errorMessage":null}`, "", 0},
		{`{"label":"FAIL","value":1}`, "", 1},
		{`{"label":"CLEAN","value":1}`, "", 0},
		{`{"label":"PARTIAL","value":0.5}`, "", 1},
		{`{"label":"PARTIAL","value":0.5}`, "threshold: 0.5", 0},
		{`{"label":"PASS","value":0.4}`, "threshold: 0.5", 1},
		{`{"label":"SKIPPED"}`, "", 3},
		{`{"value":1}`, "", 3},
		{`{"label":"PASS","errorCode":"NO_QUOTE","errorMessage":"down"}`, "", 3},
		{"", "", 3},
	} {
		d.AddFunction(functionARN, func(json.RawMessage) (string, error) {
			if c.reply == "" {
				return "", errors.New("crashed")
			}
			return c.reply, nil
		})
		d.eval(c.code, urlAgent, "evaluators: [{type: lambda, function: '"+functionARN+"', "+c.settings+"}]")
	}
	calls := len(d.agent.requests())
	d.Deny(functionARN)
	contains(t, d.eval(3, urlAgent, "evaluators: [{type: lambda, function: '"+functionARN+"'}]").said, "lambda:InvokeFunction")
	equal(t, "agent calls", len(d.agent.requests()), calls)
}

func TestLambdaEvaluatorGetsAgentCoresEventAtEachLevel(t *testing.T) {
	d := newDesk(t, `{"scenario_id":"a","turns":[{"input":"one","expected_response":"first"},{"input":"two","expected_response":"second"}],"assertions":["is kind"],"expected_trajectory":["a"]}`)
	d.agent.always(`{"output":"done","calls":["a","b"]}`)
	type event struct {
		SchemaVersion, EvaluatorName, EvaluationLevel string
		EvaluationInput                               struct {
			SessionSpans []struct{ TraceID, SpanID string }
		}
		EvaluationReferenceInputs json.RawMessage
		EvaluationTarget          *struct{ TraceIDs, SpanIDs []string }
	}
	for level, calls := range map[string]int{"session": 1, "trace": 2, "tool_call": 4} {
		received := make(chan event, 10)
		d.AddFunction("scorer", func(raw json.RawMessage) (string, error) {
			var e event
			err := json.Unmarshal(raw, &e)
			received <- e
			return `{"label":"PASS","value":1}`, err
		})
		d.eval(0, "agent: {url: AGENT, response: $.output, tools: $.calls}", "evaluators: [{type: lambda, name: mine, function: scorer, level: "+level+"}]")
		equal(t, level+" calls", len(received), calls)
		e := <-received
		equal(t, "heading", e.SchemaVersion+e.EvaluatorName+e.EvaluationLevel, "1.0mine"+strings.ToUpper(level))
		references := string(e.EvaluationReferenceInputs)
		contains(t, references, `"assertions":[{"text":"is kind"}]`, `"expectedTrajectory":{"toolNames":["a"]}`, `"expectedResponse":{"text":"first"}`)
		equal(t, "has the other turn's reference", strings.Contains(references, "second"), level == "session")
		equal(t, "has no target", e.EvaluationTarget == nil, level == "session")
		if target := e.EvaluationTarget; target != nil {
			equal(t, "has a span", len(target.SpanIDs) == 1, level == "tool_call")
			contains(t, string(jsonval.Encode(e.EvaluationInput.SessionSpans)), append(target.SpanIDs, target.TraceIDs[0])...)
		}
	}
}

func TestLambdaEvaluatorIsNotAskedWhenToolCallsWereLost(t *testing.T) {
	d := newDesk(t, hello)
	d.AddFunction("scorer", func(json.RawMessage) (string, error) { return `{"label":"PASS"}`, nil })
	r := d.eval(3, "agent: {url: AGENT, tools: $.calls}", "evaluators: [{type: lambda, function: scorer}]")
	equal(t, "outcome", r.attempts[0].Scores[0].Outcome, eval.Error)
}
