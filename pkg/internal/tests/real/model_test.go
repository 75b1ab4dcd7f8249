//go:build real

package real

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/runs/evaluator/judge"
	"evalgate/pkg/internal/tests/clitest"
)

// aboutTheAnswer matches an error that says what was wrong with what the model wrote, as opposed to a failed call.
var aboutTheAnswer = regexp.MustCompile(`was malformed|was truncated|was empty`)

// smallModel serves SmolLM2, and returns the API's base once the model is loaded.
func smallModel(t *testing.T) string {
	address := serve(t, nil, tool(t, "llama/bin/llama-server"), "--model", tool(t, "smol.gguf"), "--offline",
		"--host", "127.0.0.1", "--port", "{port}", "--ctx-size", "4096", "--parallel", "1", "--threads", "1", "--seed", "1")
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		response, err := http.Get(address + "/health")
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		if response.StatusCode == http.StatusOK {
			return address + "/v1"
		}
	}
	t.Fatal("the model did not load")
	return ""
}

// So small a model judges badly, so nothing here asks whether a verdict is right.
func TestASmallModelGivesVerdictsOrHonestErrors(t *testing.T) {
	url := smallModel(t)
	model := "{model: smol, url: " + url + ", temperature: 0, max_tokens: 200}"
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `{"output": "We open at 9.", "sources": ["The shop opens at 9 every day."],
			"tool_calls": [{"name": "opening_hours", "arguments": {"day": "Monday"}, "result": "9 to 17"}]}`)
	}))
	defer shop.Close()
	agent := "agent: {url: " + shop.URL + ", response: $.output, tools: $.tool_calls, context: $.sources}\n"
	const question = `{"scenario_id": "hours", "turns": [{"input": "When do you open on Monday?", "expected_response": "At 9."}],
		"assertions": ["The agent gives the opening time."]}`

	t.Run("judges", func(t *testing.T) {
		evaluators := []string{"{type: rubric, rubric: 'Is the reply polite?'}"}
		for _, name := range append(judge.ReadyRubrics(), judge.Assertions, judge.Correctness, judge.ContextRecall) {
			evaluators = append(evaluators, "{type: "+name+"}")
		}
		attempt := onlyAttempt(t, question, agent+"judge: "+model+"\nevaluators: ["+strings.Join(evaluators, ", ")+"]")
		if len(attempt.Scores) != len(evaluators) {
			t.Fatalf("%d evaluators gave %d scores: %s", len(evaluators), len(attempt.Scores), attempt.Reason)
		}
		verdicts := 0
		for _, score := range attempt.Scores {
			t.Logf("%s: %s: %.150q", score.Evaluator, score.Outcome, score.Reason)
			switch {
			case score.Outcome != eval.Error && score.Judged && score.Value != nil:
				verdicts++
			case score.Outcome == eval.Error && len(score.Findings) > 0: // the model answered "unknown"
			case score.Outcome != eval.Error || !aboutTheAnswer.MatchString(score.Reason):
				t.Errorf("%s gave neither a verdict nor an error about the answer: %+v", score.Evaluator, score)
			}
		}
		if verdicts == 0 {
			t.Error("no prompt got a verdict")
		}
	})

	t.Run("actor", func(t *testing.T) {
		const visit = `{"scenario_id": "visit", "input": "When do you open?", "max_turns": 3,
			"actor_profile": {"context": "You need new shoes.", "goal": "Learn when the shop opens and when it closes."}}`
		attempt := onlyAttempt(t, visit, agent+"actor: "+model+"\nevaluators: [{type: contains, value: open}]")
		t.Logf("%s after %d turns, stopped by %s", attempt.Outcome, len(attempt.Transcript.Turns), attempt.Transcript.Stop)
		if attempt.Spend.Actor.Output == 0 || attempt.Outcome != eval.Pass && !aboutTheAnswer.MatchString(attempt.Reason) {
			t.Errorf("got %+v", attempt)
		}
	})

	t.Run("agent", func(t *testing.T) {
		attempt := onlyAttempt(t, question, "agent: "+model+"\nevaluators: [{type: regex, value: '\\w'}]")
		t.Logf("%s: %s", attempt.Outcome, attempt.Reason)
		if attempt.Spend.Agent.Output == 0 || attempt.Outcome != eval.Pass && !aboutTheAnswer.MatchString(attempt.Reason) {
			t.Errorf("got %+v", attempt)
		}
	})

	t.Run("synthesis", func(t *testing.T) {
		c := clitest.New(t)
		c.Must("dataset", "create", "d")
		r := c.Run("dataset", "synthesize", "d", "--model", "smol", "--model-url", url, "--count", "1", "--json",
			"--describe", "Questions about a shoe shop's opening hours")
		t.Logf("exit %d: %.600s", r.Code, r.Stdout)
		var staging dataset.Staging
		if err := json.Unmarshal([]byte(r.Stdout), &staging); err != nil {
			t.Fatal(err, r.Stderr)
		}
		if staging.Count == 0 && (r.Code == 0 || staging.Refused == 0 && !aboutTheAnswer.MatchString(r.Stdout)) {
			t.Fatalf("nothing was staged, and no fault of the answer was named: %+v", r)
		}
		if staging.Count > 0 {
			c.Must("staged", "accept", "d", "--all")
		}
	})
}

// onlyAttempt runs one scenario, whatever the verdict.
func onlyAttempt(t *testing.T, scenario, settings string) eval.Attempt {
	c := clitest.New(t)
	c.Publish("d", scenario)
	r := c.Run("eval", c.File("s.yaml", "dataset: d\n"+settings), "--json")
	var run eval.Run
	if err := json.Unmarshal([]byte(r.Stdout), &run); err != nil || run.Status != eval.Completed {
		t.Fatalf("the run did not complete: %+v", r)
	}
	return lt.Must(c.Client().Attempt(t.Context(), run.ID, 0))(t)
}
