// Package scheduler keeps schedules in EventBridge Scheduler.
package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/scheduler"
	"github.com/aws/aws-sdk-go-v2/service/scheduler/types"

	"evalgate/pkg/deployment"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/automation/schedule"
	"evalgate/pkg/internal/kit/awscall"
)

type api struct {
	CreateSchedule awscall.Operation[scheduler.CreateScheduleInput, scheduler.CreateScheduleOutput, scheduler.Options]
	UpdateSchedule awscall.Operation[scheduler.UpdateScheduleInput, scheduler.UpdateScheduleOutput, scheduler.Options]
	DeleteSchedule awscall.Operation[scheduler.DeleteScheduleInput, scheduler.DeleteScheduleOutput, scheduler.Options]
}

// Clock implements schedule.Clock.
type Clock struct {
	api      api
	settings deployment.Scheduler
}

// New makes no call.
func New(cfg aws.Config, settings deployment.Scheduler) *Clock {
	client := scheduler.NewFromConfig(awscall.Persistent(cfg))
	return &Clock{api{client.CreateSchedule, client.UpdateSchedule, client.DeleteSchedule}, settings}
}

// Set sends every field each time, because an update resets those that are left out.
func (c *Clock) Set(ctx context.Context, e schedule.Entry) error {
	in := scheduler.CreateScheduleInput{
		Name: new(e.ClockName()), GroupName: &c.settings.Group, State: types.ScheduleStateEnabled,
		Description:        new(fmt.Sprintf("evalgate: suite %s of %s/%s. Change it with `evalgate schedule`.", e.Suite, e.Project, e.Dataset)),
		ScheduleExpression: new(e.Expression()), ScheduleExpressionTimezone: new(cmp.Or(e.TimeZone, "UTC")),
		FlexibleTimeWindow: &types.FlexibleTimeWindow{Mode: types.FlexibleTimeWindowModeOff},
		Target: &types.Target{
			Arn: new(c.settings.Functions + c.settings.TriggerName(e.Project)), RoleArn: &c.settings.Role,
			Input:            new(deployment.Firing{Dataset: e.Dataset, Schedule: e.Name, Key: e.Key}.ScheduleInput()),
			DeadLetterConfig: &types.DeadLetterConfig{Arn: &c.settings.DeadLetters},
			RetryPolicy:      &types.RetryPolicy{MaximumEventAgeInSeconds: new(int32(deployment.DeliverySeconds)), MaximumRetryAttempts: new(int32(deployment.DeliveryRetries))},
		},
	}
	if e.Paused {
		in.State = types.ScheduleStateDisabled
	}
	_, err := c.api.CreateSchedule(ctx, &in)
	if _, exists := errors.AsType[*types.ConflictException](err); exists {
		_, err = c.api.UpdateSchedule(ctx, &scheduler.UpdateScheduleInput{
			Name: in.Name, GroupName: in.GroupName, State: in.State, Description: in.Description, ScheduleExpression: in.ScheduleExpression,
			ScheduleExpressionTimezone: in.ScheduleExpressionTimezone, FlexibleTimeWindow: in.FlexibleTimeWindow, Target: in.Target,
		})
	}
	if refusal, ok := errors.AsType[*types.ValidationException](err); ok {
		return fault.New(fault.Invalid, "EventBridge Scheduler refused %s in the time zone %s: %s", e.Expression(), *in.ScheduleExpressionTimezone, refusal.ErrorMessage())
	}
	if err != nil {
		return fmt.Errorf("set schedule %s: %w", *in.Name, awscall.Explain("EventBridge Scheduler", err))
	}
	return nil
}

// Remove ignores a schedule that is gone already.
func (c *Clock) Remove(ctx context.Context, e schedule.Entry) error {
	_, err := c.api.DeleteSchedule(ctx, &scheduler.DeleteScheduleInput{Name: new(e.ClockName()), GroupName: &c.settings.Group})
	if _, gone := errors.AsType[*types.ResourceNotFoundException](err); gone || err == nil {
		return nil
	}
	return fmt.Errorf("delete schedule %s: %w", e.ClockName(), awscall.Explain("EventBridge Scheduler", err))
}
