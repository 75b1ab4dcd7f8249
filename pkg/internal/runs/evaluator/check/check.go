// Package check holds the evaluators that need no model.
package check

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/placeholder"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/runs/evaluator"
)

// check is an evaluator that calls nothing.
type check struct {
	eval.Evaluator
	needs evaluator.Needs
	// applies is nil for a check that needs no ground truth.
	applies func(dataset.Scenario) bool
	// usesExpected limits the check to the turns that have an expected response.
	usesExpected bool
	// seeksAbsence marks a check that passes by finding nothing, as it would in no reply at all.
	seeksAbsence bool
	score        func(*evaluator.Subject) eval.Score
	extractor    extractor
	// unmatched amends the failure of a reply in which there is nothing to extract. It may be nil.
	unmatched func(reply, eval.Score) eval.Score
}

// Applies implements evaluator.Evaluator.
func (c *check) Applies(s dataset.Scenario) bool { return c.applies == nil || c.applies(s) }

// Needs implements evaluator.Evaluator.
func (c *check) Needs() evaluator.Needs { return c.needs }

// Score implements evaluator.Evaluator.
func (c *check) Score(_ context.Context, on *evaluator.Subject) (eval.Score, eval.Tokens, error) {
	return c.score(on), eval.Tokens{}, nil
}

// comparing returns a check that compares with its value, or else with the expected response.
func comparing(spec eval.Evaluator) *check {
	c := &check{Evaluator: spec, seeksAbsence: spec.Not}
	if c.Value == nil {
		c.useExpected()
	}
	// Passing over a list or a prohibition would also drop what does not depend on the placeholder.
	if len(c.When) == 0 && !c.Not && jsonval.Kind(json.RawMessage(c.Value)) == '"' {
		c.needs.Placeholders = placeholder.Names(string(c.Value))
	}
	return c
}

func (c *check) useExpected() {
	c.usesExpected = true
	c.applies = func(s dataset.Scenario) bool { return len(evaluator.ExpectedTurns(c.Turn, s)) > 0 }
	c.needs.Reads = func(s dataset.Scenario) evaluator.Truth {
		return evaluator.Truth{Responses: evaluator.ExpectedTurns(c.Turn, s)}
	}
}

func decided(pass bool, format string, args ...any) eval.Score {
	score := eval.Score{Outcome: eval.Fail, Reason: fmt.Sprintf(format, args...)}
	if pass {
		score.Outcome = eval.Pass
	}
	return score
}

func passed(format string, args ...any) eval.Score { return decided(true, format, args...) }
func failed(format string, args ...any) eval.Score { return decided(false, format, args...) }

func undecided(format string, args ...any) eval.Score {
	return eval.Score{Outcome: eval.Error, Reason: fmt.Sprintf(format, args...)}
}

// excerpt shortens text for a reason. The transcript has all of it.
func excerpt(whole string) string { return text.Clip(whole, 120) }

// listed joins names for a reason.
func listed(names []string) string {
	const most = 12
	shown := make([]string, min(len(names), most))
	for i := range shown {
		shown[i] = excerpt(names[i])
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(shown, ", ")
}
