package check

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
)

// Turns returns the indexes of the chosen turns in a conversation of count turns. The zero choice is the last turn.
func Turns(choice eval.TurnChoice, count int) ([]int, error) {
	switch {
	case count == 0:
		return nil, errors.New("the conversation has no turns")
	case int(choice) > count:
		return nil, fmt.Errorf("there is no turn %d, as the conversation has %d; limit the evaluator with `when`", choice, count)
	case choice > 0:
		return []int{int(choice) - 1}, nil
	case choice != eval.AllTurns:
		return []int{count - 1}, nil
	}
	all := make([]int, count)
	for i := range all {
		all[i] = i
	}
	return all, nil
}

// ExpectedTurns returns the indexes of those chosen turns of a scenario that have an expected response.
func ExpectedTurns(choice eval.TurnChoice, s dataset.Scenario) []int {
	turns, _ := Turns(choice, len(s.Turns)) // a turn that is not there expects nothing
	return slices.DeleteFunc(turns, func(i int) bool { return s.Turns[i].Expected == "" })
}

// eachTurn makes the check score its chosen turns one by one, and take the worst outcome.
func (c *Check) eachTurn(byDefault eval.TurnChoice, score func(on subject, turn int) eval.Score) {
	c.score = func(on subject) eval.Score {
		count := len(on.transcript.Turns)
		turns, err := Turns(cmp.Or(c.Turn, byDefault), count)
		if c.needs&ExpectedResponse != 0 {
			turns = ExpectedTurns(c.Turn, on.scenario)
		}
		if err != nil {
			return undecided("%v", err)
		}
		if len(turns) == 0 || turns[len(turns)-1] >= count {
			return undecided("the conversation has no turn with an expected response")
		}
		severity := map[eval.Outcome]int{eval.Pass: 1, eval.Error: 2, eval.Fail: 3}
		var worst eval.Score
		var findings []eval.Finding
		for _, turn := range turns {
			s, name := score(on, turn), fmt.Sprintf("turn %d", turn+1)
			findings = append(findings, eval.Finding{Subject: name, Outcome: s.Outcome, Reason: s.Reason})
			if count > 1 {
				s.Reason = name + ": " + s.Reason
			}
			if severity[s.Outcome] > severity[worst.Outcome] {
				worst = s
			}
		}
		if len(turns) > 1 {
			worst.Findings = findings
			if worst.Outcome == eval.Pass {
				worst.Reason = fmt.Sprintf("all %d turns passed", len(turns))
			}
		}
		return worst
	}
}

// calls returns the tool calls of the chosen turn, and by default of the whole conversation.
func (c *Check) calls(t eval.Transcript) ([]eval.ToolCall, error) {
	turns, err := Turns(cmp.Or(c.Turn, eval.AllTurns), len(t.Turns))
	var calls []eval.ToolCall
	for _, turn := range turns {
		calls = append(calls, t.Turns[turn].Tools...)
	}
	return calls, err
}

func compileLatency(c *Check) error {
	limit := time.Duration(c.Max)
	c.eachTurn(eval.AllTurns, func(on subject, turn int) eval.Score {
		took := time.Duration(on.transcript.Turns[turn].LatencyMS) * time.Millisecond
		return decided(took <= limit, "the reply took %s, and the limit is %s", took, limit)
	})
	return nil
}
