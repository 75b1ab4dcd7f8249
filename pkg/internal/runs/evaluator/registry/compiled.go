package registry

import (
	"cmp"
	"context"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/placeholder"
	"evalgate/pkg/internal/runs/evaluator"
)

// Compiled is one of a suite's evaluators, ready to score.
type Compiled struct {
	Spec  eval.Evaluator
	Needs evaluator.Needs
	// Evaluator is for finding out whether it is also a Surveyor, an Estimator or a Caller.
	Evaluator evaluator.Evaluator
}

// Compile prepares an evaluator of a valid suite. Settings that cannot work, such as a malformed pattern, are fault.Invalid.
func Compile(spec eval.Evaluator) (*Compiled, error) {
	spec.Name = cmp.Or(spec.Name, spec.Type)
	compile := types[spec.Type]
	if compile == nil {
		return nil, fault.New(fault.Invalid, "evaluator %q: %q is not a type", spec.Name, spec.Type)
	}
	e, err := compile(spec)
	if fault.CodeOf(err) == fault.Invalid {
		return nil, err
	} else if err != nil {
		return nil, fault.New(fault.Invalid, "evaluator %q: %w", spec.Name, err)
	}
	return &Compiled{Spec: spec, Needs: e.Needs(), Evaluator: e}, nil
}

// Applies reports whether a scenario meets the evaluator's `when`, and has the values and ground truth that it needs.
func (c *Compiled) Applies(s dataset.Scenario) bool {
	return c.Spec.When.Matches(s.Metadata) && c.Lacks(s) == "" && c.Evaluator.Applies(s)
}

// Lacks returns the placeholder for want of whose value the evaluator passes over a scenario, or "".
func (c *Compiled) Lacks(s dataset.Scenario) string {
	for _, name := range c.Needs.Placeholders {
		if jsonval.Absent(placeholder.Values{Scenario: s}.Lookup(name)) {
			return name
		}
	}
	return ""
}

// Calls reports whether the evaluator calls the judge, or anything else.
func (c *Compiled) Calls() bool {
	_, calls := c.Evaluator.(evaluator.Caller)
	return calls || c.Needs.Judge
}

// Reads returns the ground truth that the evaluator compares with, in a scenario that it applies to.
func (c *Compiled) Reads(s dataset.Scenario) evaluator.Truth {
	if c.Needs.Reads == nil {
		return evaluator.Truth{}
	}
	return c.Needs.Reads(s)
}

// Score is evaluator.Evaluator's, for a scenario that the evaluator applies to.
// Of a conversation that broke off, it gives a failure that is final, or else an error.
func (c *Compiled) Score(ctx context.Context, on *evaluator.Subject) (eval.Score, eval.Tokens, error) {
	var score eval.Score
	var tokens eval.Tokens
	gap := c.missing(on)
	whole := gap == "" && !on.BrokeOff()
	if whole || c.canFail(on, gap) {
		var err error
		if score, tokens, err = c.Evaluator.Score(ctx, on); err != nil {
			return eval.Score{}, tokens, err
		}
	}
	if !whole && score.Outcome != eval.Fail {
		score = eval.Score{Outcome: eval.Error, Reason: cmp.Or(gap, "the conversation broke off")}
	}
	score.Evaluator, score.Type, score.Advisory = c.Spec.Name, c.Spec.Type, c.Spec.Advisory
	return score, tokens, nil
}

// canFail reports whether a part of the evidence may be enough for a failure, though it is never enough for a pass.
func (c *Compiled) canFail(on *evaluator.Subject, gap string) bool {
	if c.Needs.Timeouts && on.Transcript.TimedOutMS > 0 {
		return true
	}
	return len(on.Transcript.Turns) > 0 && (c.Needs.Final || !on.BrokeOff()) && (gap == "" || c.Needs.Prohibits)
}

// missing says what the evaluator needs and the conversation lacks, or is empty.
func (c *Compiled) missing(on *evaluator.Subject) string {
	t := &on.Transcript
	needsTools := c.Needs.Tools || c.Needs.ToolsIfAny && on.HasTools
	hasPassages := func(turn eval.Exchange) bool { return turn.Context != nil }
	switch {
	case len(t.Turns) == 0:
		return "the conversation has no turns"
	case needsTools && !t.ToolsKnown:
		return "trajectory unavailable: " + cmp.Or(t.ToolsNote, "set agent.tools or agent.traces")
	case c.Needs.Passages && !slices.ContainsFunc(t.Turns, hasPassages):
		return evaluator.ErrNoPassages.Error()
	case c.Needs.ToolsOrPassages && !t.ToolsKnown && !slices.ContainsFunc(t.Turns, hasPassages):
		return "neither the tool calls nor the retrieved passages are known; set agent.tools, agent.traces or agent.context"
	case c.Needs.Setup && len(t.Setup) == 0:
		return evaluator.ErrNoSetup.Error()
	case c.Needs.State && len(t.State) == 0:
		return evaluator.ErrNoState.Error()
	}
	return ""
}
