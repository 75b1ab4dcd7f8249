// Package judge scores conversations with a model, or with the user's own Lambda function.
// The model gives findings or a number; whether that passes is decided here.
package judge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/placeholder"
	"evalgate/pkg/internal/model/bedrock"
)

// The types that are not ready rubrics.
const (
	Assertions  = "assertions"
	Correctness = "correctness"
	Rubric      = "rubric"
	Lambda      = "lambda"
)

// Known reports whether this package has the evaluator type.
func Known(kind string) bool {
	_, ready := readyRubrics[kind]
	return ready || slices.Contains([]string{Assertions, Correctness, Rubric, Lambda}, kind)
}

// Panel is who does the judging. Client and Functions are needed only by the evaluators that use them.
type Panel struct {
	Client    *bedrock.Client
	Model     eval.Model
	Media     bedrock.Loader
	Functions *Functions
}

// Evaluator is safe for concurrent use.
type Evaluator struct {
	spec      eval.Evaluator
	rubric    rubric
	threshold float64
}

// Compile refuses, as Invalid, settings under which the evaluator could not both pass and fail.
func Compile(spec eval.Evaluator) (*Evaluator, error) {
	e := &Evaluator{spec: spec, rubric: readyRubrics[spec.Type], threshold: 1}
	low, high := 0.0, 1.0
	switch spec.Type {
	case Lambda:
		return e, nil
	case Assertions, Correctness:
		if spec.Not {
			return nil, fault.New(fault.Invalid, "evaluator %s cannot take not; word the scenario's ground truth as what should happen", spec.Name)
		}
	case Rubric:
		if len(spec.Scale) == 2 {
			low, high = spec.Scale[0], spec.Scale[1]
		}
		e.rubric = rubric{text: spec.Rubric, low: low, high: high}
		e.threshold = low + goodShare*(high-low)
	default:
		if e.rubric.high > 1 {
			e.threshold = goodShare
		}
	}
	if spec.Threshold != nil {
		e.threshold = *spec.Threshold
	}
	if e.threshold <= low || e.threshold > high {
		return nil, fault.New(fault.Invalid, "evaluator %s scores from %g to %g, so its threshold must be above %[2]g and at most %[3]g", spec.Name, low, high)
	}
	return e, nil
}

// Applies reports whether the scenario is one that the evaluator scores, and has the ground truth for it.
func (e *Evaluator) Applies(s dataset.Scenario) bool {
	switch {
	case !e.spec.When.Matches(s.Metadata):
		return false
	case e.spec.Type == Assertions:
		return len(s.Assertions) > 0
	case e.spec.Type == Correctness:
		return len(e.ExpectedTurns(s)) > 0
	}
	return true
}

// NeedsTools reports whether the evaluator is useless without tool calls.
func (e *Evaluator) NeedsTools() bool {
	return e.rubric.needsTools || e.spec.Type == Lambda && e.level() == toolCallLevel
}

// ExpectedTurns returns the turns, from 0, whose expected response the evaluator reads.
func (e *Evaluator) ExpectedTurns(s dataset.Scenario) []int {
	var turns []int
	if e.spec.Type == Correctness {
		turns, _ = chosenTurns(e.spec.Turn, len(s.Turns))
	} else if slices.Contains(placeholder.Names(e.spec.Rubric), "expected_response") {
		turns, _ = chosenTurns(e.spec.Turn, len(s.Turns))
		turns = turns[max(len(turns)-1, 0):]
	}
	return slices.DeleteFunc(turns, func(i int) bool { return s.Turns[i].Expected == "" })
}

// chosenTurns returns indexes from 0. Unlike a check on text, a judge reads every turn unless it is told one.
func chosenTurns(choice eval.TurnChoice, count int) ([]int, error) {
	switch {
	case count == 0 || int(choice) > count:
		return nil, fmt.Errorf("the conversation has %d turns, so there is no turn %d to judge", count, max(choice, 1))
	case choice == eval.LastTurn:
		return []int{count - 1}, nil
	case choice > 0:
		return []int{int(choice) - 1}, nil
	}
	turns := make([]int, count)
	for i := range turns {
		turns[i] = i
	}
	return turns, nil
}

// Score judges a conversation. The score has no outcome if there proved to be nothing to judge.
//
// Trouble with this conversation is a score whose outcome is Error. A returned error is ctx's,
// bedrock.ErrThrottled, or a Forbidden or NotFound fault. The tokens count even then.
func (e *Evaluator) Score(ctx context.Context, panel Panel, s dataset.Scenario, t eval.Transcript) (eval.Score, eval.Tokens, error) {
	score, tokens, err := e.judge(ctx, panel, s, t)
	if code := fault.CodeOf(err); code == fault.Forbidden || code == fault.NotFound || errors.Is(err, bedrock.ErrThrottled) {
		return eval.Score{}, tokens, err
	}
	if err != nil {
		if ctx.Err() != nil {
			return eval.Score{}, tokens, context.Cause(ctx)
		}
		score = eval.Score{Outcome: eval.Error, Reason: err.Error()}
		if unusable, ok := errors.AsType[*bedrock.Unusable](err); ok {
			score.Reason = "asked twice, the judge's answer " + unusable.Reason
			score.Raw, _ = shorten(unusable.Raw, maxRawBytes)
		}
	}
	score.Evaluator, score.Type = e.spec.Name, e.spec.Type
	return score, tokens, nil
}

func (e *Evaluator) judge(ctx context.Context, panel Panel, s dataset.Scenario, t eval.Transcript) (eval.Score, eval.Tokens, error) {
	turns, err := chosenTurns(e.spec.Turn, len(t.Turns))
	if err != nil {
		return eval.Score{}, eval.Tokens{}, err
	}
	if e.NeedsTools() && !t.ToolsKnown {
		return eval.Score{}, eval.Tokens{}, fmt.Errorf("the tool calls are not known: %s", t.ToolsNote)
	}
	if e.spec.Type == Lambda {
		score, err := e.callFunction(ctx, panel.Functions, s, t, turns)
		return score, eval.Tokens{}, err
	}
	shown, err := gather(ctx, panel.Media, s, t, turns)
	if err != nil {
		return eval.Score{}, eval.Tokens{}, err
	}
	ask := e.grade
	if e.spec.Type == Assertions || e.spec.Type == Correctness {
		ask = e.verify
	}
	score, tokens, err := ask(ctx, panel, s, shown)
	if fault.CodeOf(err) == fault.Invalid && len(shown.media) > 0 {
		err = fmt.Errorf("the judge may not take this conversation's media: %w", err)
	}
	if shown.shortened > 0 {
		score.Reason += fmt.Sprintf(" (tool results shortened for the judge: %d)", shown.shortened)
	}
	score.Judged = true
	return score, tokens, err
}

// Estimate guesses the tokens for judging a conversation of the given size.
func (e *Evaluator) Estimate(s dataset.Scenario, conversation int64) eval.Tokens {
	const answerPerFinding = 100
	if e.spec.Type == Lambda {
		return eval.Tokens{}
	}
	prompt, findings := len(instructions)+len(gradeFormat)+len(e.rubric.text), 1
	if e.spec.Type == Assertions || e.spec.Type == Correctness {
		claims := e.claims(s)
		findings = len(claims)
		for _, claim := range claims {
			prompt += len(claim.Assertion) + len(claim.Reference)
		}
	}
	return eval.Tokens{Input: conversation + bedrock.TokensIn(prompt), Output: int64(findings) * answerPerFinding}
}
