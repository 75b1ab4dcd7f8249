// Package custom scores with the user's own function: the code and http evaluators.
package custom

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/runs/evaluator"
	"evalgate/pkg/internal/runs/function"
)

const maxReason = 2000

type custom struct {
	spec     eval.Evaluator
	function *function.Function
}

// Compile is the evaluator.Compiler of both types.
func Compile(spec eval.Evaluator) (evaluator.Evaluator, error) {
	if t := spec.Threshold; t != nil && (*t < 0 || *t > 1) {
		return nil, errors.New("threshold must be from 0 to 1")
	}
	return &custom{spec: spec}, nil
}

func (c *custom) Applies(dataset.Scenario) bool { return true }

func (c *custom) Needs() evaluator.Needs {
	reads := func(s dataset.Scenario) evaluator.Truth {
		return evaluator.Truth{Responses: evaluator.ExpectedTurns(c.spec.Turn, s)}
	}
	return evaluator.Needs{ToolsIfAny: true, Reads: reads}
}

func (c *custom) Connect(ctx context.Context, services evaluator.Services) (err error) {
	c.function, err = services.Functions.Open(ctx, c.spec.Name, c.spec.OwnFunction())
	return err
}

func (c *custom) Probe(ctx context.Context) error { return c.function.Probe(ctx) }

// Score calls the function for each chosen turn. All must pass, and the value is the mean of theirs.
func (c *custom) Score(ctx context.Context, on *evaluator.Subject) (eval.Score, eval.Tokens, error) {
	count := len(on.Transcript.Turns)
	turns, err := evaluator.Turns(c.spec.Turn, count)
	if err != nil {
		return eval.Score{Outcome: eval.Error, Reason: err.Error()}, eval.Tokens{}, nil
	}
	var scores []eval.Score
	var values []float64
	for _, turn := range turns {
		result, err := c.function.Call(ctx, "", evaluator.Event(on, c.spec.Turn, turn))
		if err != nil && ctx.Err() != nil {
			return eval.Score{}, eval.Tokens{}, context.Cause(ctx)
		}
		var score eval.Score
		if err == nil {
			score, err = c.read(result)
		}
		if err != nil {
			score = eval.Score{Outcome: eval.Error, Reason: err.Error()}
		}
		if scores = append(scores, score); score.Value != nil {
			values = append(values, *score.Value)
		}
	}
	score := evaluator.Worst(turns, scores, count)
	if score.Value = nil; len(values) == len(turns) {
		sum := 0.0
		for _, value := range values {
			sum += value
		}
		score.Value = new(sum / float64(len(values)))
	}
	return score, eval.Tokens{}, nil
}

// verdict is the longest form of a result.
type verdict struct {
	Pass   *bool    `json:"pass"`
	Score  *float64 `json:"score"`
	Reason string   `json:"reason"`
}

// parse returns false for anything but true, false, a number from 0 to 1, or an object with one of those and no unknown key.
func parse(result json.RawMessage) (v verdict, ok bool) {
	switch members, isObject := jsonval.Members(result); {
	case isObject:
		unknown := func(m jsonval.Member) bool { return !slices.Contains([]string{"pass", "score", "reason"}, m.Name) }
		ok = !slices.ContainsFunc(members, unknown) && json.Unmarshal(result, &v) == nil
	case string(result) == "true" || string(result) == "false":
		v.Pass, ok = new(string(result) == "true"), true
	default:
		ok = json.Unmarshal(result, &v.Score) == nil
	}
	inRange := v.Score == nil || *v.Score >= 0 && *v.Score <= 1
	return v, ok && inRange && (v.Pass != nil || v.Score != nil)
}

// read decides by pass, and by the threshold if the suite has one or the result has only a score.
func (c *custom) read(result json.RawMessage) (eval.Score, error) {
	v, ok := parse(result)
	if !ok {
		return eval.Score{}, fmt.Errorf("the function returned %s; return true, false, a number from 0 to 1, or {pass, score, reason}",
			text.Clip(string(result), 200))
	}
	score := eval.Score{Outcome: eval.Pass, Value: v.Score}
	var finding string
	switch threshold := *cmp.Or(c.spec.Threshold, new(1.0)); {
	case v.Pass != nil && !*v.Pass:
		score.Outcome, finding = eval.Fail, "the function returned false"
	case v.Pass != nil && (c.spec.Threshold == nil || v.Score == nil):
		finding = "the function returned true"
	case *v.Score < threshold:
		score.Outcome, finding = eval.Fail, fmt.Sprintf("scored %g, below the threshold of %g", *v.Score, threshold)
		if v.Reason != "" {
			v.Reason = finding + "; " + v.Reason
		}
	default:
		finding = fmt.Sprintf("scored %g", *v.Score)
	}
	score.Reason = cmp.Or(text.Clip(v.Reason, maxReason), finding)
	return score, nil
}
