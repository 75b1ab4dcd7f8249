package cloud

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	lambdaapi "github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/kit/awscall"
	"evalgate/pkg/internal/kit/jsonval"
)

// taskEvent is what the api function and the stack's EventBridge rules send.
type taskEvent struct {
	Task string  `json:"task"`
	Job  job.Ref `json:"job,omitzero"`
}

// Jobs does what outlasts a request: a job, the sweep, or ending the runs whose execution died.
func Jobs(ctx context.Context) (lambda.Handler, error) {
	w, err := wire(ctx)
	if err != nil {
		return nil, err
	}
	return lambda.NewHandler(func(ctx context.Context, event taskEvent) error {
		switch event.Task {
		case "job":
			slog.InfoContext(ctx, "job", "project", event.Job.Project, "dataset", event.Job.Dataset, "job", event.Job.ID)
			return w.Jobs.Run(ctx, event.Job)
		case "sweep":
			report, err := w.Sweeper.Sweep(ctx)
			slog.InfoContext(ctx, "sweep", "report", report)
			return err
		case "reconcile":
			return errors.Join(w.Runner.Reconcile(ctx), w.tendAutomation(ctx))
		}
		return fmt.Errorf("there is no task %q", event.Task)
	}), nil
}

// jobStarter queues jobs with Lambda, which delivers each at least once.
func jobStarter(cfg aws.Config, function string) func(context.Context, job.Ref) error {
	invoke := lambdaapi.NewFromConfig(awscall.Persistent(cfg)).Invoke
	return func(ctx context.Context, ref job.Ref) error {
		_, err := invoke(ctx, &lambdaapi.InvokeInput{
			FunctionName: &function, InvocationType: types.InvocationTypeEvent, Payload: jsonval.Encode(taskEvent{"job", ref}),
		})
		if err != nil {
			return fmt.Errorf("start job %s: %w", ref.ID, awscall.Explain("Lambda", err))
		}
		return nil
	}
}
