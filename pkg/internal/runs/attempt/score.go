package attempt

import (
	"context"
	"errors"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/model/bedrock"
	"evalgate/pkg/internal/runs/agent"
	"evalgate/pkg/internal/runs/evaluator/check"
	"evalgate/pkg/internal/runs/evaluator/judge"
	"evalgate/pkg/internal/runs/runner"
)

// evaluator is one of a suite's evaluators. Either check or judge is set.
type evaluator struct {
	eval.Evaluator
	check *check.Check
	judge *judge.Evaluator
}

// evaluatorsOf returns the suite's evaluators, or else those that check all the ground truth a scenario can carry.
func evaluatorsOf(suite eval.Suite) []eval.Evaluator {
	if len(suite.Evaluators) > 0 {
		return suite.Evaluators
	}
	return []eval.Evaluator{
		{Type: "trajectory", Name: "trajectory", Mode: "in_order"},
		{Type: judge.Assertions, Name: judge.Assertions},
		{Type: judge.Correctness, Name: judge.Correctness},
	}
}

func compile(suite eval.Suite) ([]evaluator, error) {
	var evaluators []evaluator
	for _, spec := range evaluatorsOf(suite) {
		e := evaluator{Evaluator: spec}
		var err error
		if judge.Known(spec.Type) {
			e.judge, err = judge.Compile(spec)
		} else {
			e.check, err = check.Compile(spec)
		}
		if err != nil {
			return nil, err
		}
		evaluators = append(evaluators, e)
	}
	return evaluators, nil
}

func functionsOf(suite eval.Suite) []string {
	var functions []string
	for _, e := range suite.Evaluators {
		if e.Type == judge.Lambda {
			functions = append(functions, e.Function)
		}
	}
	return functions
}

func (e evaluator) applies(s dataset.Scenario) bool {
	if e.check != nil {
		return e.check.Applies(s)
	}
	return e.judge.Applies(s)
}

func (e evaluator) needsTools() bool {
	if e.check != nil {
		return e.check.NeedsTools()
	}
	return e.judge.NeedsTools()
}

func (e evaluator) needsJudge() bool { return e.judge != nil && e.Type != judge.Lambda }

// Score implements runner.Harness.
func (h *harness) Score(ctx context.Context, s dataset.Scenario, t eval.Transcript, until time.Time) ([]eval.Score, eval.Spend, error) {
	var scores []eval.Score
	var spend eval.Spend
	for _, e := range h.evaluators {
		if !e.applies(s) {
			continue
		}
		if e.check != nil {
			scores = append(scores, e.check.Score(s, t, &h.survey))
			continue
		}
		score, tokens, err := h.judge(ctx, e, s, t, until)
		spend = spend.Plus(eval.Spend{Judge: tokens, Cost: h.cost(h.panel.Model.Model, tokens)})
		switch {
		case errors.Is(err, bedrock.ErrThrottled):
			return nil, spend, runner.ErrLater
		case err != nil && ctx.Err() != nil:
			return nil, spend, ctx.Err()
		case err != nil:
			return nil, spend, err
		case score.Outcome != "":
			scores = append(scores, score)
		}
	}
	return scores, spend, nil
}

func (h *harness) judge(ctx context.Context, e evaluator, s dataset.Scenario, t eval.Transcript, until time.Time) (eval.Score, eval.Tokens, error) {
	// A function cannot tell spans that were lost from tools that were not called.
	if e.Type == judge.Lambda && agent.HasTools(h.suite.Agent) && !t.ToolsKnown {
		return eval.Score{Evaluator: e.Name, Type: e.Type, Outcome: eval.Error, Reason: "the tool calls are not known: " + t.ToolsNote}, eval.Tokens{}, nil
	}
	ctx, cancel := within(ctx, until)
	defer cancel()
	return e.judge.Score(ctx, h.panel, s, t)
}
