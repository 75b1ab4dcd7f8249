package judge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/runs/evaluator"
)

// functionTimeout is the longest that AgentCore lets a code-based evaluator run.
const functionTimeout = 300 * time.Second

type invoker interface {
	Invoke(context.Context, *lambda.InvokeInput, ...func(*lambda.Options)) (*lambda.InvokeOutput, error)
}

// function is the user's own Lambda function, called as AgentCore calls a code-based evaluator.
type function struct {
	spec eval.Evaluator
	api  invoker
}

// Function compiles the lambda type.
func Function(spec eval.Evaluator) (evaluator.Evaluator, error) { return &function{spec: spec}, nil }

// Applies implements evaluator.Evaluator.
func (e *function) Applies(dataset.Scenario) bool { return true }

// Needs implements evaluator.Evaluator.
func (e *function) Needs() evaluator.Needs {
	return evaluator.Needs{Function: e.spec.Function, Tools: e.level() == toolCallLevel, ToolsIfAny: true, Final: e.spec.Turn > 0}
}

// Score implements evaluator.Evaluator.
func (e *function) Score(ctx context.Context, on evaluator.Subject) (eval.Score, eval.Tokens, error) {
	score, err := e.call(ctx, on.Scenario, on.Transcript)
	score, err = settle(ctx, score, err)
	return score, eval.Tokens{}, err
}

// Connect implements evaluator.Caller.
func (e *function) Connect(ctx context.Context, services evaluator.Services) error {
	config, err := services.AWS(ctx)
	if err != nil {
		return err
	}
	e.api = lambda.NewFromConfig(config, func(o *lambda.Options) { o.RetryMaxAttempts = 3 })
	return nil
}

// Probe implements evaluator.Caller.
func (e *function) Probe(ctx context.Context) error {
	_, err := e.invoke(ctx, &lambda.InvokeInput{FunctionName: &e.spec.Function, InvocationType: types.InvocationTypeDryRun})
	if errors.Is(err, model.ErrThrottled) {
		return nil
	}
	return err
}

func (e *function) invoke(ctx context.Context, input *lambda.InvokeInput) (*lambda.InvokeOutput, error) {
	ctx, cancel := context.WithTimeout(ctx, functionTimeout)
	defer cancel()
	function := *input.FunctionName
	out, err := e.api.Invoke(ctx, input, func(o *lambda.Options) {
		if parsed, err := arn.Parse(function); err == nil {
			o.Region = parsed.Region
		}
	})
	if err == nil {
		return out, nil
	}
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		switch response.HTTPStatusCode() {
		case http.StatusTooManyRequests:
			return nil, fmt.Errorf("%s: %w", function, model.ErrThrottled)
		case http.StatusForbidden:
			return nil, fault.New(fault.Forbidden, "the evaluator %s denied access; allow lambda:InvokeFunction on it (%w)", function, response.Err)
		case http.StatusNotFound:
			return nil, fault.New(fault.NotFound, "the evaluator %s was not found; check its name and region (%w)", function, response.Err)
		}
	}
	return nil, fault.New(fault.Unavailable, "call the evaluator %s: %w", function, err)
}

// result is a code-based evaluator's reply.
type result struct {
	Label, Explanation      string
	Value                   *float64
	ErrorCode, ErrorMessage string
}

// call calls the user's function for the session, for each turn or for each tool call. All must pass.
func (e *function) call(ctx context.Context, s dataset.Scenario, t eval.Transcript) (eval.Score, error) {
	turns, err := chosenTurns(e.spec.Turn, len(t.Turns))
	if err != nil {
		return eval.Score{}, err
	}
	var found []eval.Finding
	var sum float64
	var valued int
	for subject, event := range e.events(s, t, turns) {
		out, err := e.invoke(ctx, &lambda.InvokeInput{FunctionName: &e.spec.Function, Payload: jsonval.Encode(event)})
		if err != nil {
			return eval.Score{}, err
		}
		var reply result
		if out.FunctionError != nil || json.Unmarshal(out.Payload, &reply) != nil || reply.Label == "" && reply.ErrorCode == "" {
			raw, _ := shorten(string(out.Payload), maxRawBytes)
			return eval.Score{Outcome: eval.Error, Raw: raw, Reason: "the function failed, or returned neither a label nor an errorCode: " + brief(raw)}, nil
		}
		outcome, reason := e.decide(reply)
		found = append(found, eval.Finding{Subject: subject, Outcome: outcome, Reason: brief(reason)})
		if reply.Value != nil && outcome != eval.Error {
			sum, valued = sum+*reply.Value, valued+1
		}
	}
	if len(found) == 0 {
		return eval.Score{}, nil
	}
	score := tally(found, 1)
	if e.level() == sessionLevel {
		score = eval.Score{Outcome: found[0].Outcome, Reason: found[0].Reason}
	}
	if score.Value = nil; valued == len(found) {
		score.Value = new(sum / float64(valued))
	}
	return score, nil
}

// decide reads a result by the suite's threshold, or without one by a label of PASS or FAIL, or else by a value of 1.
func (e *function) decide(r result) (eval.Outcome, string) {
	reason := strings.TrimSuffix(r.Label+": "+r.Explanation, ": ")
	label := eval.Outcome(strings.ToLower(r.Label))
	switch {
	case r.ErrorCode != "":
		return eval.Error, "the function reported " + r.ErrorCode + ": " + r.ErrorMessage
	case e.spec.Threshold == nil && (label == eval.Pass || label == eval.Fail):
		return label, reason
	case r.Value == nil:
		return eval.Error, "the function returned no value to compare with the threshold; " + reason
	case *r.Value >= *cmp.Or(e.spec.Threshold, new(1.0)):
		return eval.Pass, reason
	}
	return eval.Fail, fmt.Sprintf("scored %g; %s", *r.Value, reason)
}
