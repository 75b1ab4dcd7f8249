package infra

import (
	"cmp"
	"maps"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awseventstargets"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsscheduler"
	"github.com/aws/constructs-go/constructs/v10"

	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
)

// Schedule runs a saved suite on a schedule that the stack owns.
type Schedule struct {
	Project string `json:"project"`
	Dataset string `json:"dataset"`
	eval.ScheduleSpec
	Paused bool `json:"paused,omitempty"`
}

// EventRule runs a saved suite once for each event that matches.
type EventRule struct {
	Project string `json:"project"`
	Dataset string `json:"dataset"`
	Name    string `json:"name"`
	Suite   string `json:"suite"`
	// Version and Agent override the suite's.
	Version string `json:"version,omitempty"`
	Agent   string `json:"agent,omitempty"`
	// Pattern is an EventBridge event pattern.
	Pattern map[string]any `json:"pattern"`
	// Bus is the ARN of the bus to listen on, in place of the default one.
	Bus string `json:"bus,omitempty"`
}

// Trigger returns the function that starts a project's saved suites, or nil for a project that Props does not list.
func (e *Evalgate) Trigger(project string) awslambda.IFunction {
	if f := e.automation.triggers[project]; f != nil {
		return f.lambda
	}
	return nil
}

// addTriggers gives each project a function of its own, so that the right to invoke one reaches no other project.
func (e *Evalgate) addTriggers() error {
	scope := constructs.NewConstruct(e.scope, new("Schedules"))
	name := "evalgate-" + *e.gateway.RestApiId()
	group := awsscheduler.NewCfnScheduleGroup(scope, new("Group"), &awsscheduler.CfnScheduleGroupProps{Name: &name})
	role := awsiam.NewRole(scope, new("Role"), &awsiam.RoleProps{
		AssumedBy: awsiam.NewServicePrincipal(new("scheduler.amazonaws.com"), &awsiam.ServicePrincipalOpts{Conditions: &map[string]any{
			"StringEquals": map[string]string{"aws:SourceAccount": *e.stack.Account(), "aws:SourceArn": e.arn("scheduler", "schedule-group/"+name)},
		}}),
	})
	grant := func(action string, resource *string) {
		role.AddToPolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{Actions: &[]*string{&action}, Resources: &[]*string{resource}}))
	}
	grant("sqs:SendMessage", e.deadLetters.QueueArn())

	scheduler := deployment.Scheduler{Group: name, Role: *role.RoleArn(), DeadLetters: *e.deadLetters.QueueArn(), Functions: e.arn("lambda", "function:")}
	e.api.settings.Scheduler = scheduler
	e.api.allow([]string{"scheduler:CreateSchedule", "scheduler:UpdateSchedule", "scheduler:DeleteSchedule"}, e.arn("scheduler", "schedule/"+name+"/*"))
	e.api.explainWildcard(`:schedule\/`, "Schedules are made at run time, all in the stack's own group.")
	e.api.allowIf(conditions{"StringEquals": {"iam:PassedToService": "scheduler.amazonaws.com"}}, []string{"iam:PassRole"}, scheduler.Role)

	for _, project := range slices.Sorted(maps.Keys(e.props.Projects)) {
		f, err := e.newFunction("Trigger-"+project, functionSpec{program: "trigger", timeoutSeconds: deployment.TriggerSeconds, async: true})
		if err != nil {
			return err
		}
		e.automation.triggers[project] = f
		f.lambda.Node().DefaultChild().(awslambda.CfnFunction).SetFunctionName(new(scheduler.TriggerName(project)))
		f.bind(project, e.props.TriggerClearances[project])
		f.startMonitors(project)
		f.putEvents()
		f.publishMessages()
		grant("lambda:InvokeFunction", f.lambda.FunctionArn())
		if err := f.applySettings(); err != nil {
			return err
		}
	}
	e.api.settings.Schedules = map[string][]eval.Schedule{}
	for _, s := range e.props.Schedules {
		listed := eval.Schedule{ScheduleSpec: s.ScheduleSpec, Dataset: s.Dataset, Paused: s.Paused, InStack: true}
		e.api.settings.Schedules[s.Project] = append(e.api.settings.Schedules[s.Project], listed)
		e.addSchedule(s, scheduler).Node().AddDependency(group, role)
	}
	for _, rule := range e.props.EventRules {
		e.addEventRule(rule)
	}
	return nil
}

func (e *Evalgate) addSchedule(s Schedule, scheduler deployment.Scheduler) awsscheduler.CfnSchedule {
	trigger, state := e.automation.triggers[s.Project], "ENABLED"
	if s.Paused {
		state = "DISABLED"
	}
	input := deployment.Firing{Dataset: s.Dataset, Suite: s.Suite, Version: s.Version, Agent: s.Agent, Schedule: s.Name}.ScheduleInput()
	return awsscheduler.NewCfnSchedule(trigger.scope, new("Schedule."+s.Dataset+"."+s.Name), &awsscheduler.CfnScheduleProps{
		GroupName: &scheduler.Group, State: &state, ScheduleExpression: new(s.Expression()), ScheduleExpressionTimezone: new(cmp.Or(s.TimeZone, "UTC")),
		FlexibleTimeWindow: &awsscheduler.CfnSchedule_FlexibleTimeWindowProperty{Mode: new("OFF")},
		Target: &awsscheduler.CfnSchedule_TargetProperty{
			Arn: trigger.lambda.FunctionArn(), RoleArn: &scheduler.Role, Input: &input,
			DeadLetterConfig: &awsscheduler.CfnSchedule_DeadLetterConfigProperty{Arn: &scheduler.DeadLetters},
			RetryPolicy: &awsscheduler.CfnSchedule_RetryPolicyProperty{
				MaximumEventAgeInSeconds: new(float64(deployment.DeliverySeconds)), MaximumRetryAttempts: new(float64(deployment.DeliveryRetries)),
			},
		},
	})
}

func (e *Evalgate) addEventRule(r EventRule) {
	trigger := e.automation.triggers[r.Project]
	// The construct insists on a pattern of its own type, which cannot hold every one. The resource's takes its place.
	rule := awsevents.NewRule(trigger.scope, new("Rule."+r.Dataset+"."+r.Name), &awsevents.RuleProps{
		EventPattern: &awsevents.EventPattern{Source: pointers([]string{eval.EventSource})},
	})
	resource := rule.Node().DefaultChild().(awsevents.CfnRule)
	resource.SetEventPattern(r.Pattern)
	if r.Bus != "" {
		resource.SetEventBusName(&r.Bus)
	}
	input := map[string]string{"dataset": r.Dataset, "suite": r.Suite, "version": r.Version, "agent": r.Agent, "rule": r.Name, "event": *awsevents.EventField_EventId()}
	rule.AddTarget(awseventstargets.NewLambdaFunction(trigger.lambda, &awseventstargets.LambdaFunctionProps{
		Event: awsevents.RuleTargetInput_FromObject(input), DeadLetterQueue: e.deadLetters,
	}))
}
