package judge

import (
	"cmp"
	"context"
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
	"evalgate/pkg/internal/kit/awscall"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/runs/evaluator"
)

// callTimeout is the longest that AgentCore lets an evaluator run.
const callTimeout = 300 * time.Second

// function is the user's own Lambda function, called as AgentCore calls a code-based evaluator.
type function struct {
	spec eval.Evaluator
	send awscall.Operation[lambda.InvokeInput, lambda.InvokeOutput, lambda.Options]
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
func (e *function) Score(ctx context.Context, on *evaluator.Subject) (eval.Score, eval.Tokens, error) {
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
	e.send = lambda.NewFromConfig(config, func(o *lambda.Options) { o.RetryMaxAttempts = 3 }).Invoke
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
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	function := *input.FunctionName
	out, err := e.send(ctx, input, func(o *lambda.Options) {
		if parsed, err := arn.Parse(function); err == nil {
			o.Region = parsed.Region
		}
	})
	if err != nil {
		return nil, refusal(function, "lambda:InvokeFunction", err)
	}
	return out, nil
}

// refusal says what an error from the AWS service behind an evaluator means for the run.
func refusal(name, action string, err error) error {
	response, ok := errors.AsType[*awshttp.ResponseError](err)
	if !ok {
		return fault.New(fault.Unavailable, "call the evaluator %s: %w", name, err)
	}
	switch response.HTTPStatusCode() {
	case http.StatusTooManyRequests, http.StatusPaymentRequired: // 402 is AgentCore's status for an exhausted quota
		return fmt.Errorf("%s: %w", name, model.ErrThrottled)
	case http.StatusUnauthorized, http.StatusForbidden:
		return fault.New(fault.Forbidden, "the evaluator %s denied access; allow %s on it (%w)", name, action, response.Err)
	case http.StatusNotFound:
		return fault.New(fault.NotFound, "the evaluator %s was not found; check its name and region (%w)", name, response.Err)
	case http.StatusBadRequest:
		return fault.New(fault.Invalid, "the evaluator %s refused the request (%w)", name, response.Err)
	}
	return fault.New(fault.Unavailable, "call the evaluator %s: %w", name, response.Err)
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
	var found marks
	for subject, event := range e.events(s, t, turns) {
		out, err := e.invoke(ctx, &lambda.InvokeInput{FunctionName: &e.spec.Function, Payload: jsonval.Encode(event)})
		if err != nil {
			return eval.Score{}, err
		}
		reply, err := jsonval.DecodeObject[result](out.Payload)
		if out.FunctionError != nil || err != nil || reply.Label == "" && reply.ErrorCode == "" {
			raw, _ := shorten(string(out.Payload), maxRawBytes)
			reason := "the function failed, or did not return one label or errorCode: " + brief(raw)
			return eval.Score{Outcome: eval.Error, Raw: raw, Reason: reason}, nil
		}
		outcome, reason := e.decide(reply)
		found.add(subject, outcome, reason, reply.Value)
	}
	return found.score(e.level()), nil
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
