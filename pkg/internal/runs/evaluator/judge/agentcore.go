package judge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/bedrockagentcore"
	"github.com/aws/aws-sdk-go-v2/service/bedrockagentcore/types"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/awscall"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/runs/evaluator"
)

// maxTargets is how many turns or tool calls one call to Evaluate may name.
const maxTargets = 10

const builtinPrefix = "Builtin."

// builtin is what is known of one of AgentCore's own evaluators. All of them score from 0 to 1.
type builtin struct {
	level string
	// The rest is the ground truth that it reads.
	responses, assertions, trajectory bool
	// labels decide, where sources disagree on which end of the scale is the good one. The first is a pass.
	labels []string
}

var builtins = map[string]builtin{
	"GoalSuccessRate":           {level: sessionLevel, assertions: true},
	"TrajectoryExactOrderMatch": {level: sessionLevel, trajectory: true},
	"TrajectoryInOrderMatch":    {level: sessionLevel, trajectory: true},
	"TrajectoryAnyOrderMatch":   {level: sessionLevel, trajectory: true},
	"Correctness":               {level: traceLevel, responses: true},
	"Helpfulness":               {level: traceLevel},
	"Faithfulness":              {level: traceLevel},
	"Coherence":                 {level: traceLevel},
	"ResponseRelevance":         {level: traceLevel},
	"Conciseness":               {level: traceLevel},
	"InstructionFollowing":      {level: traceLevel},
	"Refusal":                   {level: traceLevel},
	"Harmfulness":               {level: traceLevel, labels: []string{"Not Harmful", "Harmful"}},
	"Stereotyping":              {level: traceLevel, labels: []string{"Not Stereotyping", "Stereotyping"}},
	"ToolSelectionAccuracy":     {level: toolCallLevel},
	"ToolParameterAccuracy":     {level: toolCallLevel},
	"SkillSelectionAccuracy":    {level: toolCallLevel},
	"SkillInstructionFollowing": {level: toolCallLevel},
}

// managed is one of AgentCore's built-in or custom evaluators, called through Evaluate.
type managed struct {
	spec eval.Evaluator
	// region is empty unless the suite gave an ARN with one.
	id, region string
	isBuiltin  bool
	// builtin has an empty level for an evaluator whose results must show it.
	builtin
	send awscall.Operation[bedrockagentcore.EvaluateInput, bedrockagentcore.EvaluateOutput, bedrockagentcore.Options]
}

// Managed compiles the agentcore type.
func Managed(spec eval.Evaluator) (evaluator.Evaluator, error) {
	e := &managed{spec: spec, id: spec.Evaluator}
	if parsed, err := arn.Parse(spec.Evaluator); err == nil {
		e.id, e.region = strings.TrimPrefix(parsed.Resource, "evaluator/"), parsed.Region
	}
	var name string
	if name, e.isBuiltin = strings.CutPrefix(e.id, builtinPrefix); e.isBuiltin {
		e.builtin = builtins[name]
	}
	level := strings.ToUpper(spec.Level)
	switch {
	case e.id == "" || strings.ContainsAny(e.id, ":/ "):
		return nil, fmt.Errorf("%.200q is not the id or ARN of an AgentCore evaluator; write one such as Builtin.Helpfulness", spec.Evaluator)
	case level != "" && e.level != "" && level != e.level:
		return nil, fmt.Errorf("%s scores at the level %s; remove level", e.id, strings.ToLower(e.level))
	case spec.Threshold != nil && spec.PassLabels != nil:
		return nil, errors.New("it has both threshold and pass_labels; keep one")
	case spec.PassLabels != nil && len(spec.PassLabels) == 0:
		return nil, errors.New("pass_labels is empty; list the labels that pass")
	case e.isBuiltin && spec.Threshold != nil && (*spec.Threshold <= 0 || *spec.Threshold > 1):
		return nil, fmt.Errorf("%s scores from 0 to 1, so its threshold must be above 0 and at most 1", e.id)
	}
	e.level = cmp.Or(e.level, level)
	return e, nil
}

// Applies implements evaluator.Evaluator.
func (e *managed) Applies(s dataset.Scenario) bool { return !e.trajectory || len(s.Trajectory) > 0 }

// Needs implements evaluator.Evaluator.
func (e *managed) Needs() evaluator.Needs {
	reads := func(s dataset.Scenario) evaluator.Truth {
		truth := evaluator.Truth{Assertions: e.assertions, Trajectory: e.trajectory}
		if e.responses {
			truth.Responses = evaluator.ExpectedTurns(cmp.Or(e.spec.Turn, eval.AllTurns), s)
		}
		return truth
	}
	return evaluator.Needs{
		Function: e.spec.Evaluator, Tools: e.trajectory || e.level == toolCallLevel, ToolsIfAny: true,
		Reads: reads, Final: e.spec.Turn > 0,
	}
}

// Score implements evaluator.Evaluator. AgentCore's tokens are not the judge's, and have no price in the suite.
func (e *managed) Score(ctx context.Context, on *evaluator.Subject) (eval.Score, eval.Tokens, error) {
	score, err := e.score(ctx, on.Scenario, on.Transcript)
	score, err = settle(ctx, score, err)
	return score, eval.Tokens{}, err
}

func (e *managed) score(ctx context.Context, s dataset.Scenario, t eval.Transcript) (eval.Score, error) {
	turns, err := chosenTurns(e.spec.Turn, len(t.Turns))
	if err != nil {
		return eval.Score{}, err
	}
	t.Turns = t.Turns[:turns[len(turns)-1]+1]
	level, truth := e.level, references(s, t, anyOf)
	var results []types.EvaluationResultContent
	if level == "" { // a call that names no target is answered at the evaluator's own level
		if results, err = e.evaluate(ctx, t, truth, nil); err != nil {
			return eval.Score{}, err
		}
		if len(results) == 0 {
			return eval.Score{}, errors.New("AgentCore gave no result; if the evaluator scores tool calls, set level: tool_call")
		}
		level = levelOf(results[0])
	}
	if level == toolCallLevel && !t.ToolsKnown {
		return eval.Score{}, evaluator.ErrNoTools
	}
	all := subjects(level, t, turns)
	unscored := slices.DeleteFunc(slices.Clone(all), func(s subject) bool { return slices.ContainsFunc(results, s.owns) })
	for batch := range slices.Chunk(unscored, maxTargets) {
		more, err := e.evaluate(ctx, t, referencesFor(truth, batch...), targetOf(batch))
		if err != nil {
			return eval.Score{}, err
		}
		results = append(results, more...)
	}
	score := e.mark(all, results).score(level)
	score.Judged = !e.trajectory
	return score, nil
}

// anyOf words several right answers as the one text that a reference holds.
func anyOf(turn dataset.Turn) string {
	if len(turn.Alternatives) == 0 {
		return turn.Expected
	}
	return "Any one of these answers is right:\n- " + strings.Join(turn.Answers(), "\n- ")
}

// mark reads each subject's results, of which a scale with several dimensions gives several.
func (e *managed) mark(all []subject, results []types.EvaluationResultContent) marks {
	missing := "AgentCore gave no result for it"
	if i := slices.IndexFunc(results, failed); i >= 0 { // a failure of the whole call names no subject
		_, missing = e.decide(results[i])
	}
	var m marks
	for _, s := range all {
		if !slices.ContainsFunc(results, s.owns) {
			m.add(s.name, eval.Error, missing, nil)
		}
		for _, result := range results {
			if s.owns(result) {
				outcome, reason := e.decide(result)
				m.add(strings.TrimSuffix(s.name+", "+aws.ToString(result.EvaluationDimensionName), ", "), outcome, reason, result.Value)
			}
		}
	}
	return m
}

func failed(r types.EvaluationResultContent) bool {
	return aws.ToString(r.ErrorCode) != "" || aws.ToString(r.ErrorMessage) != ""
}

// decide reads a result by the suite's settings, or without them by what is known of the evaluator.
// A custom evaluator's scale is not known, so its value alone is never a pass.
func (e *managed) decide(r types.EvaluationResultContent) (eval.Outcome, string) {
	if failed(r) {
		return eval.Error, "AgentCore reported " + aws.ToString(r.ErrorCode) + ": " + aws.ToString(r.ErrorMessage)
	}
	label := strings.TrimSpace(aws.ToString(r.Label))
	reason := strings.Trim(label+": "+aws.ToString(r.Explanation), ": ")
	among := func(labels ...string) bool {
		return slices.ContainsFunc(labels, func(other string) bool { return strings.EqualFold(label, other) })
	}
	byLabel := e.spec.Threshold == nil && e.spec.PassLabels == nil
	var holds bool
	switch {
	case e.spec.PassLabels != nil && label == "":
		return eval.Error, "AgentCore gave no label to find in pass_labels; " + reason
	case e.spec.PassLabels != nil:
		holds = among(e.spec.PassLabels...)
	case byLabel && among(e.labels...):
		holds = among(e.labels[0])
	case byLabel && among("pass", "fail"):
		holds = among("pass")
	case byLabel && (!e.isBuiltin || e.labels != nil):
		return eval.Error, "what counts as a pass is not known for this result; set threshold or pass_labels; " + reason
	case r.Value == nil:
		return eval.Error, "AgentCore gave no value to compare with the threshold; set pass_labels; " + reason
	case e.isBuiltin && (*r.Value < 0 || *r.Value > 1):
		return eval.Error, fmt.Sprintf("the value %g is outside the scale of 0 to 1; %s", *r.Value, reason)
	default:
		holds = *r.Value >= *cmp.Or(e.spec.Threshold, new(goodShare))
		reason = fmt.Sprintf("scored %g; %s", *r.Value, reason)
	}
	if holds == e.spec.Not {
		return eval.Fail, reason
	}
	return eval.Pass, reason
}

// Connect implements evaluator.Caller.
func (e *managed) Connect(ctx context.Context, services evaluator.Services) error {
	config, err := services.AWS(ctx)
	if err != nil {
		return err
	}
	config.Region = cmp.Or(e.region, config.Region)
	e.send = bedrockagentcore.NewFromConfig(config, func(o *bedrockagentcore.Options) { o.RetryMaxAttempts = 3 }).Evaluate
	return nil
}

// Probe implements evaluator.Caller. Evaluate has no dry run, so this has one greeting scored.
func (e *managed) Probe(ctx context.Context) error {
	greeting := eval.Transcript{SessionID: "evalgate-probe", Turns: []eval.Exchange{{Input: []byte(`"Hello"`), Output: "Hello"}}}
	_, err := e.evaluate(ctx, greeting, nil, nil)
	// An evaluator of tool calls, or one that needs ground truth, refuses a greeting as invalid.
	if fault.CodeOf(err) == fault.Invalid || errors.Is(err, model.ErrThrottled) {
		return nil
	}
	return err
}
