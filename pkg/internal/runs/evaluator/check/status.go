package check

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/placeholder"
	"evalgate/pkg/internal/runs/evaluator"
)

// StatusCheck passes when the agent answered with one of the HTTP statuses in its value. 200 stands for any answer.
type StatusCheck struct{ *check }

// Status prepares a StatusCheck.
func Status(spec eval.Evaluator) (evaluator.Evaluator, error) {
	c := &StatusCheck{comparing(spec)}
	if placeholder.Names(string(spec.Value)) == nil {
		if _, err := c.wanted(dataset.Scenario{}); err != nil {
			return nil, err
		}
	}
	c.applies = func(s dataset.Scenario) bool {
		wanted, err := c.wanted(s)
		return err != nil || len(wanted) > 0
	}
	c.needs.Vet = func(s dataset.Scenario) error {
		_, err := c.wanted(s)
		return err
	}
	c.eachTurn(eval.LastTurn, func(on *evaluator.Subject, turn int) eval.Score {
		wanted, err := c.wanted(on.Scenario)
		if err != nil {
			return undecided("%v", err)
		}
		if status := on.Transcript.Turns[turn].Status; status != 0 {
			return decided(slices.Contains(wanted, status), "the agent refused with %d; expected %v", status, wanted)
		}
		return decided(slices.Contains(wanted, http.StatusOK), "the agent answered; expected the status %v", wanted)
	})
	return c, nil
}

// Expects reports whether a status is right for a turn, counted from 0. Any other refusal ends the conversation in an error.
func (c *StatusCheck) Expects(s dataset.Scenario, turn, status int) bool {
	wanted, _ := c.wanted(s) // Vet has refused what cannot be read
	chosen := turn >= len(s.Turns)-1
	if evaluator.Settled(c.Turn) {
		chosen = c.Turn == eval.AllTurns || int(c.Turn) == turn+1
	}
	return chosen && slices.Contains(wanted, status)
}

// wanted is empty for a scenario whose cell is blank.
func (c *StatusCheck) wanted(s dataset.Scenario) ([]int, error) {
	value, err := placeholder.Values{Scenario: s}.JSON(json.RawMessage(c.Value))
	if err != nil || string(value) == `""` && string(c.Value) != `""` {
		return nil, err
	}
	entries, _ := jsonval.Elements(value)
	if len(entries) == 0 {
		entries = []json.RawMessage{value}
	}
	var statuses []int
	for _, entry := range entries {
		status, _ := strconv.Atoi(jsonval.Text(entry))
		if status != http.StatusOK && (status < 400 || status > 599) {
			return nil, fmt.Errorf("the status %s is not 200 or from 400 to 599; write one such as 403, or a list", excerpt(string(entry)))
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}
