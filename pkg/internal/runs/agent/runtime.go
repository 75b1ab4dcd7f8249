package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/bedrockagentcore"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/awscall"
	"evalgate/pkg/internal/runs/agent/wire"
)

const (
	// DefaultEndpoint is the endpoint that every runtime has.
	DefaultEndpoint = "DEFAULT"
	// NewSessionsPerSecond is AgentCore Runtime's quota for an account.
	NewSessionsPerSecond = 25
	// userHeader names the user for whom a runtime is called.
	userHeader = "X-Amzn-Bedrock-AgentCore-Runtime-User-Id"
)

// LogGroups returns the groups that the agent's spans arrive in: those that the suite names, or else a runtime's own.
func LogGroups(spec eval.Agent) []string {
	if spec.Traces != nil && len(spec.Traces.LogGroups) > 0 {
		return spec.Traces.LogGroups
	}
	if runtime, err := arn.Parse(spec.Runtime); err == nil {
		id := strings.TrimPrefix(runtime.Resource, "runtime/")
		return []string{"/aws/bedrock-agentcore/runtimes/" + id + "-" + cmp.Or(spec.Endpoint, DefaultEndpoint), "aws/spans"}
	}
	return []string{"aws/spans"}
}

type runtimeAPI struct {
	InvokeAgentRuntime awscall.Operation[bedrockagentcore.InvokeAgentRuntimeInput, bedrockagentcore.InvokeAgentRuntimeOutput, bedrockagentcore.Options]
	StopRuntimeSession awscall.Operation[bedrockagentcore.StopRuntimeSessionInput, bedrockagentcore.StopRuntimeSessionOutput, bedrockagentcore.Options]
}

func validateRuntime(spec eval.Agent) error {
	runtime, err := arn.Parse(spec.Runtime)
	if err != nil || !strings.HasPrefix(runtime.Resource, "runtime/") || strings.Count(runtime.Resource, "/") != 1 {
		return fault.New(fault.Invalid, "agent.runtime must be an ARN like arn:aws:bedrock-agentcore:REGION:ACCOUNT:runtime/ID; "+
			"an endpoint's name goes in agent.endpoint")
	}
	return cmp.Or(refuseHeaders(spec, "Authorization"), validateHTTP(spec))
}

// signedRuntime carries requests to an AgentCore runtime that authorises by IAM.
type signedRuntime struct {
	spec     eval.Agent
	api      runtimeAPI
	endpoint string
}

func newRuntime(ctx context.Context, spec eval.Agent, surroundings Options) (carrier, error) {
	config, err := sendOnce(ctx, spec, surroundings)
	if err != nil {
		return nil, err
	}
	client := bedrockagentcore.NewFromConfig(config)
	endpoint := cmp.Or(spec.Endpoint, DefaultEndpoint)
	if spec.Secret == "" && spec.OAuth == nil {
		return &signedRuntime{spec, runtimeAPI{client.InvokeAgentRuntime, client.StopRuntimeSession}, endpoint}, nil
	}
	options := client.Options()
	service, err := options.EndpointResolverV2.ResolveEndpoint(ctx, bedrockagentcore.EndpointParameters{Region: &options.Region, Endpoint: options.BaseEndpoint})
	if err != nil {
		return nil, fault.New(fault.Invalid, "find the address of %s: %w", spec.Runtime, err)
	}
	address := func(operation string) string {
		return strings.TrimSuffix(service.URI.String(), "/") + "/runtimes/" + url.QueryEscape(spec.Runtime) + "/" + operation + "?qualifier=" + url.QueryEscape(endpoint)
	}
	web, err := openWeb(ctx, spec, surroundings, address("invocations"))
	if err != nil {
		return nil, err
	}
	web.refusesToken = []int{http.StatusUnauthorized, http.StatusForbidden}
	stopURL, err := url.Parse(address("stopruntimesession"))
	return &bearerRuntime{web, spec, stopURL}, err
}

func (r *signedRuntime) address() *url.URL { return nil }

func (r *signedRuntime) carry(ctx context.Context, call *Call, request wire.Request) (http.Header, io.ReadCloser, error) {
	out, err := r.api.InvokeAgentRuntime(ctx, &bedrockagentcore.InvokeAgentRuntimeInput{
		AgentRuntimeArn:  &r.spec.Runtime,
		Qualifier:        &r.endpoint,
		RuntimeSessionId: &call.SessionID,
		Payload:          request.Body,
	}, bedrockagentcore.WithAPIOptions(setHeaders(request.Header)))
	if err != nil {
		actions := "bedrock-agentcore:InvokeAgentRuntime"
		if request.Header.Get(userHeader) != "" {
			actions += " and, for the user-id header, bedrock-agentcore:InvokeAgentRuntimeForUser (a stack's target has forUser for that)"
		}
		return nil, nil, refusal(err, r.spec.Runtime, "allow "+actions+" on it and on its runtime-endpoint/"+
			r.endpoint+", or set agent.secret if it takes a bearer token")
	}
	return http.Header{"Content-Type": {aws.ToString(out.ContentType)}}, out.Response, nil
}

func (r *signedRuntime) StopSession(ctx context.Context, sessionID string) error {
	_, err := r.api.StopRuntimeSession(ctx, &bedrockagentcore.StopRuntimeSessionInput{
		AgentRuntimeArn: &r.spec.Runtime, Qualifier: &r.endpoint, RuntimeSessionId: &sessionID,
	})
	if err != nil {
		return refusal(err, r.spec.Runtime, "allow bedrock-agentcore:StopRuntimeSession on it")
	}
	return nil
}

// bearerRuntime is an AgentCore runtime that authorises by token, which the SDK cannot call.
type bearerRuntime struct {
	*web
	spec    eval.Agent
	stopURL *url.URL
}

func (r *bearerRuntime) address() *url.URL { return nil }

func (r *bearerRuntime) carry(ctx context.Context, call *Call, request wire.Request) (http.Header, io.ReadCloser, error) {
	header, body, err := r.web.carry(ctx, call, request)
	// These statuses are the service's own: it reports any failure of the container as 424.
	if refused, ok := errors.AsType[*wire.StatusError](err); ok {
		switch refused.Status {
		case http.StatusTooManyRequests, http.StatusPaymentRequired, http.StatusConflict:
			err = fmt.Errorf("%w (status %d: %s)", ErrBusy, refused.Status, wire.Excerpt(refused.Body))
		case http.StatusUnauthorized, http.StatusForbidden:
			err = fault.New(fault.Forbidden, "%s refused the token in %s, which may have expired: %s; %s", r.spec.Runtime,
				cmp.Or(r.spec.Secret, "agent.oauth"), wire.Excerpt(refused.Body), r.tokenAdvice())
		case http.StatusNotFound:
			err = fault.New(fault.NotFound, "%s was not found; check the suite's agent: %s", r.spec.Runtime, wire.Excerpt(refused.Body))
		}
	}
	return header, body, err
}

func (r *bearerRuntime) tokenAdvice() string {
	if r.spec.OAuth != nil {
		return "check that the runtime's authorizer allows this client, audience and scope"
	}
	return "put a new token there, or set agent.oauth, which renews its own"
}

func (r *bearerRuntime) StopSession(ctx context.Context, sessionID string) error {
	_, body, err := r.web.carry(ctx, &Call{SessionID: sessionID}, wire.Request{
		URL: r.stopURL, Header: http.Header{"Content-Type": {jsonType}}, Body: fmt.Appendf(nil, `{"clientToken":"%s%s"}`, rand.Text(), rand.Text()),
	})
	if err != nil {
		return err
	}
	return body.Close()
}
