// Package stepfn drives runs with Step Functions: one execution a run.
package stepfn

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"

	"evalgate/pkg/internal/kit/awscall"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/runner"
)

const maxNameLength = 80

type api struct {
	StartExecution    awscall.Operation[sfn.StartExecutionInput, sfn.StartExecutionOutput, sfn.Options]
	DescribeExecution awscall.Operation[sfn.DescribeExecutionInput, sfn.DescribeExecutionOutput, sfn.Options]
}

// Driver implements runner.Driver.
type Driver struct {
	api     api
	machine string
}

// New takes the state machine's ARN.
func New(cfg aws.Config, machine string) *Driver {
	client := sfn.NewFromConfig(awscall.Persistent(cfg))
	return &Driver{api{client.StartExecution, client.DescribeExecution}, machine}
}

// executionName keeps the end of a long run id, which is the part that differs between runs.
func executionName(ref runner.Ref) string {
	name := ref.Run + "-" + ref.UID
	return name[max(0, len(name)-maxNameLength):]
}

// Start implements runner.Driver.
func (d *Driver) Start(ctx context.Context, ref runner.Ref) error {
	_, err := d.api.StartExecution(ctx, &sfn.StartExecutionInput{
		StateMachineArn: &d.machine, Name: new(executionName(ref)), Input: new(string(jsonval.Encode(ref))),
	})
	if _, started := errors.AsType[*types.ExecutionAlreadyExists](err); started || err == nil {
		return nil
	}
	return fmt.Errorf("start the execution of run %s: %w", ref.Run, awscall.Explain("Step Functions", err))
}

// Gone implements runner.Driver.
func (d *Driver) Gone(ctx context.Context, ref runner.Ref) (reason string, gone bool, err error) {
	arn := strings.Replace(d.machine, ":stateMachine:", ":execution:", 1) + ":" + executionName(ref)
	out, err := d.api.DescribeExecution(ctx, &sfn.DescribeExecutionInput{ExecutionArn: &arn})
	if _, missing := errors.AsType[*types.ExecutionDoesNotExist](err); missing {
		return "the run's execution never started; run it again", true, nil
	}
	if err != nil {
		return "", false, fmt.Errorf("look at the execution of run %s: %w", ref.Run, awscall.Explain("Step Functions", err))
	}
	if out.Status == types.ExecutionStatusRunning || out.Status == types.ExecutionStatusPendingRedrive {
		return "", false, nil
	}
	return fmt.Sprintf("the run's execution ended as %s before the run had finished (%s); `evalgate run retry %s` does the rest", out.Status, arn, ref.Run), true, nil
}
