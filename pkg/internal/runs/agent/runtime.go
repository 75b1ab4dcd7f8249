package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/bedrockagentcore"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
)

const (
	// DefaultEndpoint is the endpoint that every runtime has.
	DefaultEndpoint = "DEFAULT"
	// NewSessionsPerSecond is AgentCore Runtime's quota for an account.
	NewSessionsPerSecond = 25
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

type runtimeAPI interface {
	InvokeAgentRuntime(context.Context, *bedrockagentcore.InvokeAgentRuntimeInput, ...func(*bedrockagentcore.Options)) (*bedrockagentcore.InvokeAgentRuntimeOutput, error)
	StopRuntimeSession(context.Context, *bedrockagentcore.StopRuntimeSessionInput, ...func(*bedrockagentcore.Options)) (*bedrockagentcore.StopRuntimeSessionOutput, error)
}

// signedRuntime is an AgentCore runtime that authorises by IAM.
type signedRuntime struct {
	*codec
	api      runtimeAPI
	endpoint string
}

func newRuntime(ctx context.Context, c *codec) (Agent, error) {
	config, err := sendOnce(ctx, c)
	if err != nil {
		return nil, err
	}
	client := bedrockagentcore.NewFromConfig(config)
	endpoint := cmp.Or(c.spec.Endpoint, DefaultEndpoint)
	if c.spec.Secret == "" {
		return &signedRuntime{c, client, endpoint}, nil
	}
	options := client.Options()
	service, err := options.EndpointResolverV2.ResolveEndpoint(ctx, bedrockagentcore.EndpointParameters{Region: &options.Region, Endpoint: options.BaseEndpoint})
	if err != nil {
		return nil, fault.New(fault.Invalid, "find the address of %s: %w", c.spec.Runtime, err)
	}
	address := func(operation string) string {
		return strings.TrimSuffix(service.URI.String(), "/") + "/runtimes/" + url.QueryEscape(c.spec.Runtime) + "/" + operation + "?qualifier=" + url.QueryEscape(endpoint)
	}
	web, err := newWeb(ctx, c, address("invocations"))
	if err != nil {
		return nil, err
	}
	return &bearerRuntime{web, address("stopruntimesession")}, nil
}

func (r *signedRuntime) Send(ctx context.Context, call Call) (Reply, error) {
	body, header, err := r.request(ctx, call)
	if err != nil {
		return Reply{}, err
	}
	out, err := r.api.InvokeAgentRuntime(ctx, &bedrockagentcore.InvokeAgentRuntimeInput{
		AgentRuntimeArn:  &r.spec.Runtime,
		Qualifier:        &r.endpoint,
		RuntimeSessionId: &call.SessionID,
		ContentType:      aws.String(jsonType),
		Accept:           aws.String(acceptedType),
		Payload:          body,
	}, func(o *bedrockagentcore.Options) {
		for name := range header {
			o.APIOptions = append(o.APIOptions, smithyhttp.SetHeaderValue(name, header.Get(name)))
		}
	})
	if err != nil {
		return Reply{}, refusal(err, r.spec.Runtime, "allow bedrock-agentcore:InvokeAgentRuntime on it and on its runtime-endpoint/"+
			r.endpoint+", or set agent.secret if it takes a bearer token")
	}
	defer out.Response.Close()
	return r.reply(aws.ToString(out.ContentType), out.Response)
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
	stopURL string
}

func (r *bearerRuntime) Send(ctx context.Context, call Call) (Reply, error) {
	reply, err := r.web.Send(ctx, call)
	// These statuses are the service's own: it reports any failure of the container as 424.
	if refused, ok := errors.AsType[*statusError](err); ok {
		switch refused.status {
		case http.StatusTooManyRequests, http.StatusPaymentRequired:
			err = ErrBusy
		case http.StatusUnauthorized, http.StatusForbidden:
			err = fault.New(fault.Forbidden, "%s refused the token in %s, which may have expired: %s", r.spec.Runtime, r.spec.Secret, refused.detail)
		case http.StatusNotFound:
			err = fault.New(fault.NotFound, "%s was not found; check the suite's agent: %s", r.spec.Runtime, refused.detail)
		}
	}
	return reply, err
}

func (r *bearerRuntime) StopSession(ctx context.Context, sessionID string) error {
	response, err := r.post(ctx, r.stopURL, sessionID, nil, fmt.Appendf(nil, `{"clientToken":"%s%s"}`, rand.Text(), rand.Text()))
	if err != nil {
		return err
	}
	return response.Body.Close()
}
