// Package judge scores conversations with a model, with the user's own Lambda function, or with AgentCore's evaluators.
// Each gives findings or a number; whether that passes is decided here.
package judge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/placeholder"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/runs/evaluator"
)

// The types that are not ready rubrics.
const (
	Assertions    = "assertions"
	Correctness   = "correctness"
	ContextRecall = "context_recall"
	Rubric        = "rubric"
	AgentCore     = "agentcore"
	Lambda        = "lambda"
)

// ReadyRubrics lists the types whose rubric is built in.
func ReadyRubrics() []string { return slices.Sorted(maps.Keys(readyRubrics)) }

// Evaluator is safe for concurrent use.
type Evaluator struct {
	spec      eval.Evaluator
	rubric    rubric
	threshold float64
}

// Compile refuses, as Invalid, settings under which the evaluator could not both pass and fail.
func Compile(spec eval.Evaluator) (evaluator.Evaluator, error) {
	e := &Evaluator{spec: spec, rubric: readyRubrics[spec.Type], threshold: 1}
	low, high := 0.0, 1.0
	switch spec.Type {
	case Assertions, Correctness, ContextRecall:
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

// Applies implements evaluator.Evaluator.
func (e *Evaluator) Applies(s dataset.Scenario) bool {
	switch e.spec.Type {
	case Assertions:
		return len(s.Assertions) > 0
	case Correctness, ContextRecall:
		return len(e.ExpectedTurns(s)) > 0
	}
	return true
}

// Needs implements evaluator.Evaluator.
func (e *Evaluator) Needs() evaluator.Needs {
	reads := func(s dataset.Scenario) evaluator.Truth {
		if e.spec.Type == ContextRecall { // it reads the expected response, and does not hold the reply to it
			return evaluator.Truth{}
		}
		return evaluator.Truth{Responses: e.ExpectedTurns(s), Assertions: e.spec.Type == Assertions}
	}
	// Later turns could have changed a judgement of the whole conversation, but not one of a numbered turn.
	final := e.spec.Turn > 0
	return evaluator.Needs{
		Judge: true, Reads: reads, Final: final, Tools: e.rubric.needsTools, Passages: e.view() == passagesOnly,
		ToolsOrPassages: e.rubric.needsSources, ToolsIfAny: e.rubric.needsSources,
	}
}

// verifies reports that the judge settles claims one by one, where the others give a number.
func (e *Evaluator) verifies() bool { return verifyTasks[e.spec.Type] != "" }

func (e *Evaluator) view() view {
	switch e.spec.Type {
	case Correctness: // a reference that is only in a passage is not in the reply
		return withoutPassages
	case ContextRecall, contextRelevance: // nor is one that is only in the reply in a passage
		return passagesOnly
	}
	return everything
}

// ExpectedTurns returns the turns, from 0, whose expected response the evaluator reads.
func (e *Evaluator) ExpectedTurns(s dataset.Scenario) []int {
	var turns []int
	if e.spec.Type == Correctness || e.spec.Type == ContextRecall {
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

// Score implements evaluator.Evaluator.
func (e *Evaluator) Score(ctx context.Context, on *evaluator.Subject) (eval.Score, eval.Tokens, error) {
	score, tokens, err := e.judge(ctx, on.Panel, on.Scenario, on.Transcript)
	score, err = settle(ctx, score, err)
	return score, tokens, err
}

// settle turns trouble with this conversation into a score, and returns the errors that concern the whole run.
func settle(ctx context.Context, score eval.Score, err error) (eval.Score, error) {
	switch {
	case err == nil:
		return score, nil
	case model.Hopeless(err) || errors.Is(err, model.ErrThrottled):
		return eval.Score{}, err
	case ctx.Err() != nil:
		return eval.Score{}, context.Cause(ctx)
	}
	score = eval.Score{Outcome: eval.Error, Reason: err.Error()}
	if unusable, ok := errors.AsType[*model.Unusable](err); ok {
		score.Reason = "asked twice, the judge's answer " + unusable.Reason
		score.Raw, _ = shorten(unusable.Raw, maxRawBytes)
	}
	return score, nil
}

func (e *Evaluator) judge(ctx context.Context, panel evaluator.Panel, s dataset.Scenario, t eval.Transcript) (eval.Score, eval.Tokens, error) {
	turns, err := chosenTurns(e.spec.Turn, len(t.Turns))
	if err != nil {
		return eval.Score{}, eval.Tokens{}, err
	}
	soFar := t.Turns[:turns[len(turns)-1]+1]
	restsOnPassages := e.view() == passagesOnly || e.rubric.needsSources && !t.ToolsKnown
	if restsOnPassages && !passagesHaveText(soFar) {
		return eval.Score{}, eval.Tokens{}, errors.New("the passages' text is not known; point agent.context at texts, or at objects with text")
	}
	if e.view() == passagesOnly && !slices.ContainsFunc(soFar, retrieved) {
		return e.conclude(0, "no passage was retrieved"), eval.Tokens{}, nil
	}
	shown, err := gather(ctx, panel.Media, s, t, turns, e.view())
	if err != nil {
		return eval.Score{}, eval.Tokens{}, err
	}
	ask := e.grade
	if e.verifies() {
		ask = e.verify
	}
	score, tokens, err := ask(ctx, panel, s, shown)
	if fault.CodeOf(err) == fault.Invalid && len(shown.media) > 0 {
		err = fmt.Errorf("the judge may not take this conversation's media: %w", err)
	}
	if shown.shortened > 0 {
		score.Reason += fmt.Sprintf(" (tool results or passages shortened for the judge: %d)", shown.shortened)
	}
	score.Judged = true
	return score, tokens, err
}

// Estimate implements evaluator.Estimator.
func (e *Evaluator) Estimate(s dataset.Scenario, conversation int64) eval.Tokens {
	const answerPerFinding = 100
	prompt, findings := len(instructions)+len(gradeFormat)+len(e.rubric.text), 1
	if e.verifies() {
		claims := e.claims(s)
		findings = len(claims)
		for _, claim := range claims {
			prompt += len(claim.Assertion) + len(claim.Reference)
		}
	}
	return eval.Tokens{Input: conversation + model.TokensIn(prompt), Output: int64(findings) * answerPerFinding}
}
