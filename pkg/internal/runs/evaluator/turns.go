package evaluator

import (
	"errors"
	"fmt"
	"slices"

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

// Settled reports whether a choice, once it has a turn, keeps it however the conversation goes on. The last turn does not.
func Settled(choice eval.TurnChoice) bool { return choice > 0 || choice == eval.AllTurns }

// Worst joins the scores of some turns, in a conversation of count turns. A failure outranks an error, and that a pass.
func Worst(turns []int, scores []eval.Score, count int) eval.Score {
	severity := map[eval.Outcome]int{eval.Pass: 1, eval.Error: 2, eval.Fail: 3}
	var worst eval.Score
	var findings []eval.Finding
	var classes []eval.Classification
	for i, score := range scores {
		name := fmt.Sprintf("turn %d", turns[i]+1)
		findings = append(findings, eval.Finding{Subject: name, Outcome: score.Outcome, Reason: score.Reason})
		classes = append(classes, score.Classes...)
		if count > 1 {
			score.Reason = name + ": " + score.Reason
		}
		if severity[score.Outcome] > severity[worst.Outcome] {
			worst = score
		}
	}
	if len(turns) > 1 {
		worst.Findings, worst.Classes = findings, classes
		if worst.Outcome == eval.Pass {
			worst.Reason = fmt.Sprintf("all %d turns passed", len(turns))
		}
	}
	return worst
}
