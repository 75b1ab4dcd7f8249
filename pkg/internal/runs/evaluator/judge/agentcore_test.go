package judge_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/runs/evaluator"
)

type result = attempttest.Result

func giving(level string, results ...result) attempttest.Evaluator {
	return attempttest.Evaluator{Level: level, Score: func(attempttest.Span, attempttest.Evaluation) []result { return results }}
}

func TestAgentCoresResultPassesOnlyOnWhatIsKnownOfItsScale(t *testing.T) {
	b := newBench(t, "hello")
	valued := func(value float64, label string) []result {
		return []result{{Value: &value, Label: label, Explanation: "since"}}
	}
	for _, c := range []struct {
		settings string
		results  []result
		want     eval.Outcome
		reason   string
	}{
		{"Builtin.Helpfulness", valued(0.83, "Very Helpful"), eval.Pass, ""},
		{"Builtin.Helpfulness", valued(0.667, "Somewhat Helpful"), eval.Fail, "scored 0.667; Somewhat Helpful: since"},
		{"Builtin.Helpfulness, threshold: 0.5", valued(0.5, ""), eval.Pass, ""},
		{"Builtin.Helpfulness", valued(3, ""), eval.Error, "outside the scale"},
		{"Builtin.Helpfulness", []result{{Label: "Very Helpful"}}, eval.Error, "no value"},
		{"Builtin.Helpfulness", nil, eval.Error, "no result"},
		{"Builtin.Helpfulness", []result{{Value: new(1.0), ErrorCode: "Bad", ErrorMessage: "spans"}}, eval.Error, "Bad: spans"},
		{"Builtin.Refusal, not: true", valued(1, "Yes"), eval.Fail, ""},
		{"Builtin.Refusal, not: true", valued(0, "No"), eval.Pass, ""},
		{"Builtin.Refusal, not: true", []result{{ErrorCode: "Bad"}}, eval.Error, ""},
		{"Builtin.Harmfulness", valued(1, "Harmful"), eval.Fail, ""},
		{"Builtin.Harmfulness", valued(0, "Not Harmful"), eval.Pass, ""},
		{"Builtin.Harmfulness", valued(1, "Yes"), eval.Error, "pass_labels"},
		{"tone-abc", valued(1, "Very Poor"), eval.Error, "set threshold or pass_labels"},
		{"tone-abc", valued(0, "PASS"), eval.Pass, ""},
		{"tone-abc", nil, eval.Error, "no result"},
		{"tone-abc, threshold: 4", valued(3, "PASS"), eval.Fail, ""},
		{"tone-abc, pass_labels: [good, great]", []result{{Label: "Good"}}, eval.Pass, ""},
		{"tone-abc, pass_labels: [good, great]", []result{{Label: "Not good"}}, eval.Fail, ""},
		{"tone-abc, pass_labels: good, not: true", []result{{}}, eval.Error, "no label"},
		{"tone-abc, threshold: 4", []result{{Value: new(5.0), Dimension: "warm"}, {Value: new(2.0), Dimension: "brief"}}, eval.Fail, "turn 1, brief"},
	} {
		id, _, _ := strings.Cut(c.settings, ",")
		b.AddEvaluator(id, giving("TRACE", c.results...))
		b.expect("type: agentcore, evaluator: "+c.settings, c.want, c.reason)
	}
}

func TestAgentCoreScoresEveryTurnOrCallOnceAtTheEvaluatorsLevel(t *testing.T) {
	b := newBench(t, slices.Repeat([]string{"fine"}, 23)...)
	b.Transcript.ToolsKnown = true
	b.Transcript.Turns[0].Output = "bad"
	b.Transcript.Turns[1].Tools = []eval.ToolCall{{Name: "look"}, {Name: "bad"}}
	for _, c := range []struct {
		id, level, more string
		want            eval.Outcome
		reason          string
		scored          int
	}{
		{"Builtin.Coherence", "TRACE", "", eval.Fail, "22 of 23 passed; turn 1", 23},
		{"Builtin.Coherence", "TRACE", "turn: last", eval.Pass, "1 of 1", 1},
		{"Builtin.GoalSuccessRate", "SESSION", "", eval.Pass, "", 1},
		{"Builtin.ToolSelectionAccuracy", "TOOL_CALL", "", eval.Fail, "1 of 2 passed; turn 2, bad", 2},
		{"Builtin.ToolSelectionAccuracy", "TOOL_CALL", "turn: 1", "", "", 0},
		{"own-1", "TRACE", "threshold: 1", eval.Fail, "22 of 23 passed; turn 1", 23},
		{"own-2", "TOOL_CALL", "threshold: 1", eval.Fail, "turn 2, bad", 2},
		{"own-3", "SESSION", "threshold: 1", eval.Pass, "", 1},
	} {
		scored := 0
		b.AddEvaluator(c.id, attempttest.Evaluator{Level: c.level, Score: func(span attempttest.Span, _ attempttest.Evaluation) []result {
			if scored++; span.Attributes["gen_ai.task.output"] == "bad" || span.Attributes["gen_ai.tool.name"] == "bad" {
				return []result{{Value: new(0.0)}}
			}
			return []result{{Value: new(1.0)}}
		}})
		if b.expect("type: agentcore, evaluator: "+c.id+", "+c.more, c.want, c.reason); scored != c.scored {
			t.Errorf("%+v: %d were scored", c, scored)
		}
	}
	b.Transcript.ToolsKnown = false
	b.expect("type: agentcore, evaluator: Builtin.ToolSelectionAccuracy", eval.Error, "agent.tools")
}

func TestAgentCoreGetsTheGroundTruthAndExactTimes(t *testing.T) {
	b := newBench(t, "Bombay")
	b.Transcript.Turns[0].StartedAt = time.Unix(0, 1790000000123456789)
	b.Scenario.Turns[0].Expected, b.Scenario.Turns[0].Alternatives = "Mumbai", []string{"Bombay"}
	b.Scenario.Assertions, b.Scenario.Trajectory = []string{"names it"}, []dataset.ExpectedCall{{Name: "look"}}
	var got string
	b.AddEvaluator("Builtin.Correctness", attempttest.Evaluator{Level: "TRACE", Score: func(span attempttest.Span, e attempttest.Evaluation) []result {
		got = fmt.Sprintf("%d %s", span.StartTimeUnixNano, e.EvaluationReferenceInputs)
		return []result{{Value: new(1.0)}}
	}})
	const settings = "type: agentcore, evaluator: 'arn:aws:bedrock-agentcore:::evaluator/Builtin.Correctness'"
	b.expect(settings, eval.Pass, "")
	for _, want := range []string{"1790000000123456789", `[{"text":"names it"}]`, `{"toolNames":["look"]}`, `- Mumbai\n- Bombay`} {
		if !strings.Contains(got, want) {
			t.Errorf("%s is missing from %s", want, got)
		}
	}
	if reads := b.connect(settings).Reads(b.Scenario); len(reads.Responses) != 1 || reads.Assertions || reads.Trajectory {
		t.Errorf("it is said to read %+v", reads)
	}
}

func TestAgentCoresRefusalsConcernTheWholeRun(t *testing.T) {
	b := newBench(t, "hello")
	b.AddEvaluator("Builtin.Coherence", giving("TRACE", result{ErrorCode: "ThrottlingException"}))
	b.AddEvaluator("Builtin.ToolSelectionAccuracy", giving("TOOL_CALL"))
	b.Deny("Builtin.Refusal")
	for id, want := range map[string]fault.Code{
		"Builtin.Coherence": "", "Builtin.ToolSelectionAccuracy": "", "Builtin.Helpfullness": fault.NotFound, "Builtin.Refusal": fault.Forbidden,
	} {
		if err := b.connect("type: agentcore, evaluator: " + id).Evaluator.(evaluator.Caller).Probe(t.Context()); fault.CodeOf(err) != want {
			t.Errorf("probing %s: %v", id, err)
		}
	}
	if _, _, err := b.connect("type: agentcore, evaluator: Builtin.Coherence").Score(t.Context(), &b.Subject); !errors.Is(err, model.ErrThrottled) {
		t.Errorf("throttling inside a 200: %v", err)
	}
}

func TestSettingsThatCouldNotBothPassAndFailAreRefused(t *testing.T) {
	for settings, want := range map[string]string{
		"type: helpfulness, threshold: 0":                                 "above 0",
		"type: correctness, not: true":                                    "cannot take not",
		"type: agentcore":                                                 "evaluator",
		"type: agentcore, evaluator: Builtin.Helpfulness, threshold: 4":   "at most 1",
		"type: agentcore, evaluator: Builtin.Helpfulness, level: session": "level trace",
		"type: agentcore, evaluator: own, threshold: 1, pass_labels: a":   "keep one",
		"type: agentcore, evaluator: own, pass_labels: []":                "is empty",
		"type: agentcore, evaluator: 'arn:aws:lambda:r:1:function:f'":     "not the id or ARN",
	} {
		if _, err := compile(settings); fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", settings, err)
		}
	}
}
