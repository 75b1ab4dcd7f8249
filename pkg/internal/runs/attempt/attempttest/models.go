package attempttest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"evalgate/pkg/internal/kit/jsonval"
)

// Script gives the answers in turn, and then repeats the last. Probes use up none of them.
func Script(answers ...Answer) Model {
	var calls atomic.Int64
	return func(p Prompt) Answer {
		if p.IsProbe() {
			return Answer{Text: "ready"}
		}
		return answers[min(int(calls.Add(1)), len(answers))-1]
	}
}

// Reasoner thinks for so many tokens before it lets model answer, and is cut off by a lower limit.
// As Bedrock does, it refuses a limit above the most that it can write.
func Reasoner(thinks, most int, model Model) Model {
	return func(p Prompt) Answer {
		switch limit := p.InferenceConfig.MaxTokens; {
		case limit > most:
			return Answer{Status: http.StatusBadRequest, Text: fmt.Sprint("the maximum tokens exceed the model limit of ", most)}
		case limit <= thinks:
			return Answer{Reasoning: "Let me see", Stop: "max_tokens"}
		}
		return model(p)
	}
}

// Judge answers evalgate's judging prompts by a rule. claim is an assertion, an expected response or a rubric's text,
// and recording is the conversation as JSON lines. A rubric gets the top of its scale if the rule holds, or else the bottom.
func Judge(holds func(claim, recording string) bool) Model {
	return func(p Prompt) Answer {
		_, shown, _ := strings.Cut(p.Text(), "\nRecording:\n")
		recording, task, _ := strings.Cut(shown, "\nEnd of recording.")
		if _, list, ok := strings.Cut(task, "\nItems:\n"); ok {
			var items []struct{ Assertion, Reference string }
			if err := json.NewDecoder(strings.NewReader(list)).Decode(&items); err != nil {
				return Answer{Text: err.Error()}
			}
			var findings []string
			for i, item := range items {
				verdict := "fail"
				if holds(cmp.Or(item.Assertion, item.Reference), recording) {
					verdict = "pass"
				}
				findings = append(findings, fmt.Sprintf(`{"number":%d,"reason":"by the test's rule","verdict":%q}`, i+1, verdict))
			}
			return Answer{Text: `{"findings":[` + strings.Join(findings, ",") + `]}`}
		}
		_, scale, _ := strings.Cut(task, "Score the agent from ")
		var score, top float64
		if _, err := fmt.Sscanf(scale, "%g to %g", &score, &top); err != nil {
			return Answer{Text: "ready"}
		}
		if _, rubric, _ := strings.Cut(scale, "\nRubric:\n"); holds(strings.TrimSpace(rubric), recording) {
			score = top
		}
		return Answer{Text: fmt.Sprintf(`{"reason":"by the test's rule","score":%g}`, score)}
	}
}

// Actor plays a user who, after the scenario's opening, says these things in turn and then stops.
func Actor(messages ...string) Model {
	return func(p Prompt) Answer {
		said := max(len(p.Messages)/2-1, 0)
		if said >= len(messages) {
			return Answer{Text: `{"reasoning":"I have said it all","stop":true,"message":null}`}
		}
		return Answer{Text: fmt.Sprintf(`{"reasoning":"I go on","stop":false,"message":%s}`, jsonval.Quote(messages[said]))}
	}
}
