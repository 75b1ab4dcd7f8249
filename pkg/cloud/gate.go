package cloud

import (
	"context"
	"errors"
	"os"

	"github.com/aws/aws-lambda-go/lambda"

	"evalgate/pkg/deployment"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/automation/gate"
	"evalgate/pkg/internal/automation/gate/codepipeline"
	"evalgate/pkg/internal/automation/notify"
	"evalgate/pkg/internal/automation/notify/eventbridge"
	"evalgate/pkg/internal/automation/notify/sns"
	"evalgate/pkg/internal/automation/schedule/scheduler"
)

// Gate answers the jobs of CodePipeline actions, within the project that it was deployed for.
func Gate(ctx context.Context) (lambda.Handler, error) {
	w, err := wire(ctx)
	if err != nil {
		return nil, err
	}
	return lambda.NewHandler(codepipeline.New(w.aws, os.Getenv("AWS_LAMBDA_FUNCTION_NAME"), &gate.Gate{Binding: w.settings.Binding, Runner: w.Runner}).Handle), nil
}

// Trigger starts the runs of one project's schedules and EventBridge rules.
func Trigger(ctx context.Context) (lambda.Handler, error) {
	w, err := wire(ctx)
	if err != nil {
		return nil, err
	}
	// A misspelt override must not be passed over.
	return lambda.NewHandlerWithOptions(func(ctx context.Context, firing deployment.Firing) error {
		return w.Schedules.Fire(ctx, w.settings.Binding, firing)
	}, lambda.WithDisallowUnknownFields(true)), nil
}

// configureAutomation adds the adapters for schedules and events. It runs in every function, before the services exist.
func (w *wiring) configureAutomation(c *app.Config) {
	s := w.settings
	c.Clock, c.StackSchedules = scheduler.New(w.aws, s.Scheduler), s.Schedules
	c.Notify = &notify.Config{Deployment: s.Deployment, Bus: eventbridge.New(w.aws, s.Bus), Metrics: os.Stdout}
	if s.Topic != "" {
		c.Notify.Topic = sns.New(w.aws, s.Topic)
	}
}

// tendAutomation runs in the jobs function every few minutes and when a pipeline is stopped, after runs are reconciled.
func (w *wiring) tendAutomation(ctx context.Context) error {
	watch := gate.Watch{Runner: w.Runner, Pipelines: codepipeline.NewExecutions(w.aws)}
	return errors.Join(watch.Tend(ctx), w.Outbox.Redeliver(ctx))
}
