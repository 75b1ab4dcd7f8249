// Package infra is the CDK construct that deploys evalgate.
package infra

import (
	"errors"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigateway"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsstepfunctions"
	"github.com/aws/constructs-go/constructs/v10"

	"evalgate/pkg/deployment"
)

// Evalgate is one deployment.
type Evalgate struct {
	scope constructs.Construct
	stack awscdk.Stack
	props Props
	// settings is what every function starts from.
	settings deployment.Settings

	key                    awskms.IKey // nil without a customer key
	drafts, versions, runs awsdynamodb.Table
	bucket                 awss3.Bucket
	deadLetters            awssqs.Queue
	machine                awsstepfunctions.StateMachine
	gateway                awsapigateway.RestApi
	api, worker, jobs      *function

	automation automation
	console    *console // nil without Props.Console
}

// New adds a deployment to a stack. The stateful resources' logical ids derive from id, so never change it.
func New(scope constructs.Construct, id string, props Props) (*Evalgate, error) {
	if err := props.validate(awscdk.Stack_Of(scope)); err != nil {
		return nil, err
	}
	e := &Evalgate{scope: constructs.NewConstruct(scope, &id), stack: awscdk.Stack_Of(scope), props: props, settings: props.settings()}
	if props.PermissionsBoundary != "" {
		boundary := awsiam.ManagedPolicy_FromManagedPolicyArn(e.scope, new("Boundary"), &props.PermissionsBoundary)
		awsiam.PermissionsBoundary_Of(e.scope).Apply(boundary)
	}
	for key, value := range props.Tags {
		awscdk.Tags_Of(e.scope).Add(&key, &value, nil)
	}
	e.addStorage()
	e.addGateway()
	for _, add := range []func() error{e.addWorker, e.addJobs, e.addAPI, e.addMonitoring, e.addAutomation, e.addConsole} {
		if err := add(); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(e.api.applySettings(), e.worker.applySettings(), e.jobs.applySettings()); err != nil {
		return nil, err
	}
	return e, nil
}

// Endpoint is the value for EVALGATE_ENDPOINT.
func (e *Evalgate) Endpoint() *string {
	return new(e.originOf(e.gateway) + "/" + deployment.Stage)
}

// APIARN is what the ARNs of datasets, and those in callers' policies, start with.
func (e *Evalgate) APIARN() *string { return &e.settings.API }

// WorkerRole calls agents and models. A target's role must trust it.
func (e *Evalgate) WorkerRole() awsiam.IRole { return e.worker.role }

// JobsRole reads production logs. A target's role must trust it for datasets to grow from them.
func (e *Evalgate) JobsRole() awsiam.IRole { return e.jobs.role }

// arn returns the ARN of a resource in the stack's own account and Region.
func (e *Evalgate) arn(service, resource string) string {
	return "arn:" + *e.stack.Partition() + ":" + service + ":" + *e.stack.Region() + ":" + *e.stack.Account() + ":" + resource
}

func seconds(n float64) awscdk.Duration { return awscdk.Duration_Seconds(&n) }
func days(n float64) awscdk.Duration    { return awscdk.Duration_Days(&n) }
