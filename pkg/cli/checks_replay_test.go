package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/tests/testenv"
)

// These tests measure the price of strict checks in false reds, on public recordings.

func publicLines[T any](t *testing.T, name string) []T {
	var all []T
	for line := range bytes.Lines(lt.Must(os.ReadFile(testenv.PublicData(t, name)))(t)) {
		var value T
		if err := json.Unmarshal(line, &value); err != nil {
			t.Fatal(err)
		}
		all = append(all, value)
	}
	return all
}

func TestNumberAgreesWithEveryLabelOfTheGSM8KSolutions(t *testing.T) {
	var rows strings.Builder
	var want []eval.Outcome
	for _, problem := range publicLines[map[string]json.RawMessage](t, "jsonl/gsm8k_model_solutions_head200.jsonl") {
		for _, model := range []string{"6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification"} {
			var answer struct {
				Correct  bool `json:"is_correct"`
				Solution string
			}
			if err := json.Unmarshal(problem[model], &answer); err != nil {
				t.Fatal(err)
			}
			fmt.Fprintf(&rows, `{"input":"%d","reference_output":%s,"got":%s}`+"\n", len(want), problem["ground_truth"], jsonval.Quote(answer.Solution))
			want = append(want, map[bool]eval.Outcome{true: eval.Pass, false: eval.Fail}[answer.Correct])
		}
	}
	r := newGateRig(t)
	run, _ := r.evalTable(1, r.File("t.jsonl", rows.String()),
		"agent: {recorded: got}\nevaluators: [{type: number}, {type: number, extract: 'A: (.+)'}, {type: equals, extract: 'A: (.+)'}]")
	scores := 0
	for attempt, err := range r.Client().Attempts(t.Context(), run.ID, eval.AttemptQuery{}) {
		if err != nil {
			t.Fatal(err)
		}
		for _, score := range attempt.Scores {
			if scores++; score.Outcome != want[attempt.Number] {
				t.Errorf("solution %d, %s: %s, %s", attempt.Number, score.Evaluator, score.Outcome, score.Reason)
			}
		}
	}
	if scores != 3*800 {
		t.Errorf("there are %d scores", scores)
	}
}

type airlineTranscript struct {
	Expected []struct {
		Name   string
		Kwargs json.RawMessage
	} `json:"expected_actions"`
	Messages []struct {
		Role, Content string
		Calls         []struct {
			Function struct{ Name, Arguments string }
		} `json:"tool_calls"`
	}
}

// row leaves out the user's last words if nothing answered them.
func (a airlineTranscript) row() json.RawMessage {
	var inputs, outputs []string
	calls, expected := []eval.ToolCall{}, []eval.ToolCall{}
	for _, message := range a.Messages {
		switch message.Role {
		case "user":
			inputs, outputs = append(inputs, message.Content), append(outputs, "")
		case "assistant":
			outputs[len(outputs)-1] += message.Content
		}
		for _, call := range message.Calls {
			calls = append(calls, eval.ToolCall{Name: call.Function.Name, Arguments: []byte(call.Function.Arguments)})
		}
	}
	for outputs[len(outputs)-1] == "" {
		outputs = outputs[:len(outputs)-1]
	}
	for _, action := range a.Expected {
		expected = append(expected, eval.ToolCall{Name: action.Name, Arguments: action.Kwargs})
	}
	return jsonval.Encode(map[string]any{"turns": inputs[:len(outputs)], "got": outputs, "steps": calls, "expected_trajectory": expected})
}

// The counts are those that the first release gives.
func TestTauBenchTranscriptsKeepTheirResults(t *testing.T) {
	var rows strings.Builder
	for _, transcript := range publicLines[airlineTranscript](t, "runs/tau_airline_gpt4o_transcripts_tasks0-9.jsonl") {
		fmt.Fprintf(&rows, "%s\n", transcript.row())
	}
	r := newGateRig(t)
	run, _ := r.evalTable(1, r.File("t.jsonl", rows.String()), `agent: {recorded: got, tools: steps}
evaluators:
  - {type: trajectory, arguments: exact, mode: any_order}
  - {type: trajectory, arguments: subset}
  - {type: pii}
  - {type: forbidden_tools, tools: [transfer_to_human_agents]}
  - {type: contains, value: as an AI, not: true, turn: all}
  - {type: regex, value: unable to, not: true, turn: all}
`)
	for i, passed := range []int{5, 5, 40, 37, 40, 27} {
		if got := run.Evaluators[i]; got.Tally != (eval.Tally{Passed: passed, Failed: 40 - passed}) {
			t.Errorf("%s: %+v, want %d passes", got.Name, got.Tally, passed)
		}
	}
}
