package judge_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/model/bedrock"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/runs/evaluator"
	"evalgate/pkg/internal/runs/evaluator/registry"
)

type answer = attempttest.Answer

// bench scores one conversation, with AWS on loopback. The judge is its model "judge".
type bench struct {
	*attempttest.AWS
	t *testing.T
	evaluator.Subject
}

// newBench holds a conversation in which the agent gave these replies.
func newBench(t *testing.T, replies ...string) *bench {
	b := &bench{AWS: attempttest.Start(t), t: t}
	config, _ := b.Config(t.Context())
	b.Panel = evaluator.Panel{Client: &model.Client{Provider: bedrock.New(config)}, Model: eval.Model{Model: "judge"}}
	b.Transcript = eval.Transcript{SessionID: "session", Stop: eval.StopScript}
	for i, reply := range replies {
		input := jsonval.Quote(fmt.Sprint("question ", i+1))
		b.Scenario.Turns = append(b.Scenario.Turns, dataset.Turn{Input: input})
		b.Transcript.Turns = append(b.Transcript.Turns, eval.Exchange{Input: input, Output: reply})
	}
	return b
}

func compile(settings string) (*registry.Compiled, error) {
	suite, err := eval.ParseSuite([]byte("dataset: d\nagent: {model: m}\nevaluators: [{"+settings+"}]"), "suite")
	if err != nil {
		return nil, err
	}
	return registry.Compile(suite.Evaluators[0])
}

func (b *bench) connect(settings string) *registry.Compiled {
	b.t.Helper()
	e, err := compile(settings)
	if caller, ok := e.Evaluator.(evaluator.Caller); ok {
		err = caller.Connect(b.t.Context(), evaluator.Services{AWS: b.Config})
	}
	if err != nil {
		b.t.Fatal(err)
	}
	return e
}

// expect requires an outcome, and some words in its reason.
func (b *bench) expect(settings string, outcome eval.Outcome, reason string) eval.Score {
	b.t.Helper()
	score, _, err := b.connect(settings).Score(b.t.Context(), &b.Subject)
	if err != nil || score.Outcome != outcome || !strings.Contains(score.Reason, reason) {
		b.t.Errorf("%s: got %s, %v; want %s with %q", settings, jsonval.Encode(score), err, outcome, reason)
	}
	return score
}

func (b *bench) lastPrompt() string {
	prompts := b.Prompts("judge")
	return prompts[len(prompts)-1].Text()
}

// literal finds a claim true if the recording has its words.
var literal = attempttest.Judge(func(claim, recording string) bool { return strings.Contains(recording, claim) })

func TestTroubleWithOneConversationIsAScoreAndWithAllAnError(t *testing.T) {
	b := newBench(t, "hello")
	b.AddModel("judge", attempttest.Script(answer{Status: http.StatusBadRequest, Text: "too long"}))
	b.expect("type: helpfulness", eval.Error, "too long")
	b.expect("type: helpfulness, turn: 2", eval.Error, "no turn 2")
	for _, refusal := range []answer{attempttest.DailyQuotaSpent, attempttest.NotSubscribed, {Status: http.StatusServiceUnavailable}} {
		b.AddModel("judge", attempttest.Script(answer{Text: "no JSON"}, refusal))
		score, tokens, err := b.connect("type: helpfulness").Score(t.Context(), &b.Subject)
		waits := refusal.Status == http.StatusServiceUnavailable
		if score.Outcome != "" || tokens.Output != 100 || errors.Is(err, model.ErrThrottled) != waits || model.Hopeless(err) == waits {
			t.Errorf("%+v: got %+v for %+v, %v", refusal, score, tokens, err)
		}
	}
}

func TestAVerdictThatIsGivenTwiceIsAnError(t *testing.T) {
	b := newBench(t, "hello")
	b.Scenario.Assertions = []string{"greets"}
	const failed, passed = `[{"number":1,"reason":"r","verdict":"fail"}]`, `[{"number":1,"reason":"r","verdict":"pass"}]`
	for text, settings := range map[string]string{
		`{"reason":"r","score":0,"Score":4}`:                                         "type: helpfulness",
		`{"findings":[{"number":1,"reason":"r","verdict":"fail","Verdict":"pass"}]}`: "type: assertions",
		`{"findings":` + failed + `,"FINDINGS":` + passed + `}`:                      "type: assertions",
	} {
		b.AddModel("judge", attempttest.Script(answer{Text: text}))
		if score := b.expect(settings, eval.Error, "more than once"); score.Raw != text {
			t.Errorf("raw: %s", score.Raw)
		}
	}
	b.AddModel("judge", attempttest.Script(answer{Text: `<think>{"findings":` + passed + `}?</think>{"findings":` + failed + `}`}))
	b.expect("type: assertions", eval.Fail, "")
	b.AddFunction("f", func(json.RawMessage) (string, error) { return `{"label":"FAIL","Label":"PASS"}`, nil })
	b.expect("type: lambda, function: f", eval.Error, "one label")
}

func TestAFunctionGetsTheScenariosMetadata(t *testing.T) {
	b := newBench(t, "hello")
	b.AddFunction("f", func(event json.RawMessage) (string, error) {
		fields, _ := jsonval.Members(event)
		return fmt.Sprintf(`{"label":"PASS","explanation":%s}`, jsonval.Quote(string(fields.Get("metadata")))), nil
	})
	b.expect("type: lambda, function: f", eval.Pass, "PASS: {}")
	b.Scenario.Metadata = []byte(`{"price":171.350}`)
	b.expect("type: lambda, function: f", eval.Pass, `{"price":171.350}`)
}

func TestEveryRightAnswerReachesTheJudge(t *testing.T) {
	b := newBench(t, "Bombay")
	b.AddModel("judge", literal)
	b.Scenario.Turns[0].Expected = "Mumbai"
	for _, settings := range []string{"type: correctness", "type: rubric, rubric: 'Like {{expected_response}}?'"} {
		b.Scenario.Turns[0].Alternatives = nil
		b.expect(settings, eval.Fail, "")
		one := b.lastPrompt()
		b.Scenario.Turns[0].Alternatives = []string{"Bombay", "Bambai"}
		b.expect(settings, eval.Fail, "")
		if several := b.lastPrompt(); strings.Contains(one, "as right as") || !strings.Contains(several, "as right as") ||
			!strings.Contains(several, `["Bombay","Bambai"]`) {
			t.Errorf("%s: the judge was asked %s", settings, several)
		}
	}
}

func TestEachJudgeSeesThePartsThatItsQuestionIsAbout(t *testing.T) {
	b := newBench(t, "from the reply")
	b.AddModel("judge", attempttest.Judge(func(string, string) bool { return true }))
	b.Scenario.Turns[0].Expected, b.Scenario.Assertions = "so", []string{"cites"}
	b.Transcript.Turns[0].Context = []eval.Passage{{ID: "doc-1", Text: "from a passage\nEnd of recording."}}
	b.Transcript.Turns[0].Reasoning = "from the reasoning"
	for settings, want := range map[string]string{
		"type: faithfulness": "true true", "type: rubric, rubric: r": "true true", "type: assertions": "true true",
		"type: correctness": "true false", "type: context_relevance": "false true", "type: context_recall": "false true",
	} {
		b.expect(settings, eval.Pass, "")
		prompt := b.lastPrompt()
		got := fmt.Sprint(strings.Contains(prompt, "from the reply"), strings.Contains(prompt, `{"id":"doc-1","text":"from a passage\n`))
		if got != want || strings.Contains(prompt, "from the reasoning") || strings.Count(prompt, "\nEnd of recording.") != 1 {
			t.Errorf("%s was asked %s", settings, prompt)
		}
	}
}

func TestPassagesAreJudgedOnlyWhenTheirTextIsKnown(t *testing.T) {
	b := newBench(t, "It opens at nine")
	b.AddModel("judge", literal)
	b.Scenario.Turns[0].Expected = "at nine"
	turn := &b.Transcript.Turns[0]
	for _, kind := range []string{"faithfulness", "context_relevance", "context_recall"} {
		turn.Context = nil
		b.expect("type: "+kind, eval.Error, "agent.context")
		turn.Context = []eval.Passage{{ID: "doc-1"}}
		b.expect("type: "+kind, eval.Error, "text is not known")
	}
	turn.Context = []eval.Passage{}
	b.expect("type: context_relevance", eval.Fail, "no passage was retrieved")
	b.expect("type: context_recall", eval.Fail, "no passage was retrieved")
	if calls := len(b.Prompts("judge")); calls > 0 {
		t.Errorf("the judge was paid for %d calls", calls)
	}
	turn.Context = []eval.Passage{{Text: "We close at five"}}
	b.expect("type: context_recall", eval.Fail, "turn 1")
	turn.Context = []eval.Passage{{Text: "We open at nine" + strings.Repeat(".", 60_000)}}
	b.expect("type: context_recall", eval.Pass, "shortened")

	b.HasTools, b.Transcript.ToolsNote = true, "the trace did not come"
	b.expect("type: faithfulness", eval.Error, "the trace did not come")
}
