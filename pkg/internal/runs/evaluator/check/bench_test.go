package check_test

import (
	"fmt"
	"strings"
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/evaluator"
)

// longConversation has a call with arguments and a reply of 340 bytes in each turn.
func longConversation(turns int) (dataset.Scenario, eval.Transcript) {
	reply := strings.Repeat("Your balance is 12 dollars today. ", 10)
	s, transcript := dataset.Scenario{ID: "long", Metadata: []byte(`{"account":"AC-1","word":"balance"}`)}, eval.Transcript{ToolsKnown: true}
	for i := range turns {
		input := jsonval.Quote(fmt.Sprintf("I am user%d@example.com. %s", i, reply))
		arguments := fmt.Appendf(nil, `{"page":%d,"at":"noon"}`, i)
		s.Turns = append(s.Turns, dataset.Turn{Input: input, Expected: reply})
		s.Trajectory = append(s.Trajectory, dataset.ExpectedCall{Name: "look", Arguments: fmt.Appendf(nil, `{"page":%d}`, turns-1-i)})
		transcript.Turns = append(transcript.Turns, eval.Exchange{Input: input, Output: reply, Tools: []eval.ToolCall{{Name: "look", Arguments: arguments}}})
	}
	s.Data = jsonval.Encode(map[string]any{"turns": s.Turns, "topic": "balance"})
	return s, transcript
}

// A check is linear in the turns if its time per turn is the same at both lengths.
func BenchmarkChecksByTurns(b *testing.B) {
	for _, check := range [][2]string{
		{"pii", `type: pii, value: "{{metadata.account}}"`},
		{"equals", "type: equals"},
		{"label", "type: label"},
		{"contains", `type: contains, value: "{{metadata.word}}"`},
		{"contains_field", `type: contains, value: "{{topic}}"`},
		{"regex_not", "type: regex, value: 'as an AI', not: true"},
		{"number", "type: number"},
		{"json_schema", `type: json_schema, extract: '\d+', schema: {type: number}`},
		{"latency", "type: latency, max: 1s"},
		{"cel", "type: cel, expression: size(turns) > 0 && output.contains(scenario.topic)"},
		{"forbidden_tools", "type: forbidden_tools, tools: [transfer]"},
		{"trajectory", "type: trajectory"},
		{"trajectory_any_order", "type: trajectory, mode: any_order, arguments: subset"},
	} {
		for _, turns := range []int{10, 100} {
			b.Run(fmt.Sprintf("%s/%d", check[0], turns), func(b *testing.B) {
				c := mustCompile(b, "turn: all, "+check[1])
				s, transcript := longConversation(turns)
				var survey evaluator.Survey
				if surveyor, ok := c.Evaluator.(evaluator.Surveyor); ok {
					surveyor.Survey(s, &survey)
				}
				if got := c.Score(s, transcript, &survey); got.Outcome != pass {
					b.Fatal(got.Reason)
				}
				for b.Loop() {
					c.Score(s, transcript, &survey)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/1e3/float64(b.N*turns), "µs/turn")
			})
		}
	}
}
