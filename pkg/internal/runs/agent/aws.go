package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
)

// InRegionOf moves config to the region of a resource that is given by ARN.
func InRegionOf(config aws.Config, resource string) aws.Config {
	if parsed, err := arn.Parse(resource); err == nil && parsed.Region != "" {
		config.Region = parsed.Region
	}
	return config
}

// Account returns the configuration that reaches the agent and its logs: in its region, and under its role if it has one.
func Account(ctx context.Context, spec eval.Agent, load func(context.Context) (aws.Config, error)) (aws.Config, error) {
	config, err := load(ctx)
	if err != nil {
		return config, err
	}
	config = InRegionOf(InRegionOf(config, spec.Runtime), spec.Lambda)
	if spec.Role == "" {
		return config, nil
	}
	config.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(config), spec.Role,
		func(o *stscreds.AssumeRoleOptions) { o.RoleSessionName = "evalgate" }))
	if _, err := config.Credentials.Retrieve(ctx); err != nil {
		return config, fault.New(fault.Unavailable, "assume the role %s, which needs sts:AssumeRole and the role's trust: %w", spec.Role, err)
	}
	return config, nil
}

// sendOnce returns the agent's account with everything off that could deliver a turn twice: retries and redirects.
func sendOnce(ctx context.Context, spec eval.Agent, options Options) (aws.Config, error) {
	config, err := Account(ctx, spec, options.AWS)
	if err != nil {
		return config, err
	}
	base, ok := config.HTTPClient.(*awshttp.BuildableClient)
	if !ok {
		base = awshttp.NewBuildableClient()
	}
	config.HTTPClient = newTimedClient(base.GetTransport())
	config.Retryer, config.RetryMaxAttempts = func() aws.Retryer { return aws.NopRetryer{} }, 0
	return config, nil
}

// setHeaders adds headers to an SDK call, over any that the SDK has set, before it is signed.
func setHeaders(header http.Header) func(*middleware.Stack) error {
	return func(stack *middleware.Stack) error {
		for name := range header {
			if value := header.Get(name); value != "" {
				if err := smithyhttp.SetHeaderValue(name, value)(stack); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// refusal says what an AWS service's error means for the run. advice names the permission that the call needs.
func refusal(err error, resource, advice string) error {
	response, ok := errors.AsType[*awshttp.ResponseError](err)
	if !ok { // the request could not even be signed or addressed
		return fault.New(fault.Forbidden, "%s could not be called; check the AWS credentials and region (%w)", resource, err)
	}
	// A runtime answers so while it sets the session up or tears it down, and has not passed the turn on.
	if cause, ok := errors.AsType[smithy.APIError](err); ok && cause.ErrorCode() == "RetryableConflictException" {
		return fmt.Errorf("%w (%w)", ErrBusy, response.Err)
	}
	switch response.HTTPStatusCode() {
	case http.StatusTooManyRequests, http.StatusPaymentRequired: // 402 is AgentCore's status for an exhausted quota
		return fmt.Errorf("%w (%w)", ErrBusy, response.Err)
	case http.StatusUnauthorized, http.StatusForbidden:
		return fault.New(fault.Forbidden, "%s denied access; %s (%w)", resource, advice, response.Err)
	case http.StatusNotFound:
		return fault.New(fault.NotFound, "%s was not found; check the suite's agent (%w)", resource, response.Err)
	}
	return fmt.Errorf("call %s: %w", resource, response.Err)
}
