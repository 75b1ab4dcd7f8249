package codepipeline

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codepipeline"
	"github.com/aws/aws-sdk-go-v2/service/codepipeline/types"

	"evalgate/pkg/internal/automation/gate"
	"evalgate/pkg/internal/kit/awscall"
)

// Executions implements gate.Pipelines.
type Executions struct{ api *codepipeline.Client }

// NewExecutions makes no call.
func NewExecutions(cfg aws.Config) Executions {
	return Executions{codepipeline.NewFromConfig(awscall.Persistent(cfg))}
}

// Stopped counts Stopping, which is how an execution waits for its actions after "stop and wait".
// It does not count Failed: a failed action beside the gate can be retried while the gate's run goes on.
func (e Executions) Stopped(ctx context.Context, execution gate.Execution) (bool, error) {
	out, err := e.api.GetPipelineExecution(ctx, &codepipeline.GetPipelineExecutionInput{
		PipelineName: &execution.Pipeline, PipelineExecutionId: &execution.ID,
	})
	if err != nil || out.PipelineExecution == nil {
		return false, err
	}
	switch out.PipelineExecution.Status {
	case types.PipelineExecutionStatusStopping, types.PipelineExecutionStatusStopped,
		types.PipelineExecutionStatusCancelled, types.PipelineExecutionStatusSuperseded:
		return true, nil
	}
	return false, nil
}
