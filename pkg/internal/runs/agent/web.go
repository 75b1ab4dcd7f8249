package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/secret"
	"evalgate/pkg/internal/runs/agent/wire"
)

// SessionHeader carries the session id, as it does from AgentCore Runtime to its container.
const SessionHeader = "X-Amzn-Bedrock-AgentCore-Runtime-Session-Id"

const (
	jsonType     = "application/json"
	acceptedType = "application/json, text/event-stream"
	// maxRefusalBytes is how much is read of the body that comes with a status other than 2xx.
	maxRefusalBytes = 64 << 10
)

// newHTTPClient returns a client that follows no redirect and keeps a connection for every conversation.
func newHTTPClient(transport *http.Transport) *http.Client {
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost, transport.MaxConnsPerHost = 0, 1024, 0
	// A turn that meets a connection as the server closes it is lost, so close first: servers wait 2 s or more.
	transport.IdleConnTimeout = time.Second
	// Each of thousands of connections keeps its buffer. This one holds the headers, and a longer body goes past it.
	transport.WriteBufferSize = 1 << 10
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// web carries requests to a URL.
type web struct {
	url          *url.URL
	credentials  *credentials
	secretHeader string
	// refusesToken has the statuses after which a new token is tried.
	refusesToken []int
	client       *http.Client
}

func validateHTTP(spec eval.Agent) error {
	setting, reference := "agent.secret", spec.Secret
	if spec.OAuth != nil {
		setting, reference = "agent.oauth.secret", spec.OAuth.Secret
	}
	if reference != "" && !strings.HasPrefix(reference, secret.Env) && !arn.IsARN(reference) {
		return fault.New(fault.Invalid, "%s is a reference, never the value: write env:NAME or a Secrets Manager ARN", setting)
	}
	reserved := []string{SessionHeader, "Host"}
	if reference != "" {
		reserved = append(reserved, cmp.Or(spec.SecretHeader, "Authorization"))
	}
	return cmp.Or(refuseHeaders(spec, reserved...), validateExchange(spec))
}

func refuseHeaders(spec eval.Agent, reserved ...string) error {
	for name := range spec.Headers {
		if slices.ContainsFunc(reserved, func(own string) bool { return strings.EqualFold(name, own) }) {
			return fault.New(fault.Invalid, "agent.headers cannot set %s, which evalgate sets itself; remove it", name)
		}
	}
	return nil
}

func newWeb(ctx context.Context, spec eval.Agent, options Options) (carrier, error) {
	return openWeb(ctx, spec, options, spec.URL)
}

func openWeb(ctx context.Context, spec eval.Agent, options Options, address string) (*web, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, fault.New(fault.Invalid, "agent.url is not a web address")
	}
	credentials, err := newCredentials(ctx, spec, options)
	if err != nil {
		return nil, err
	}
	client := newTimedClient(http.DefaultTransport.(*http.Transport).Clone())
	return &web{parsed, credentials, spec.SecretHeader, []int{http.StatusUnauthorized}, client}, nil
}

func (w *web) address() *url.URL { return new(*w.url) }

// carry offers a request once more if its token was refused, which keeps it from the agent, and there is a new one.
func (w *web) carry(ctx context.Context, call *Call, sent wire.Request) (http.Header, io.ReadCloser, error) {
	token, err := w.credentials.current(ctx)
	if err != nil {
		return nil, nil, err
	}
	header, body, failure := w.send(ctx, call, sent, token)
	refused, ok := errors.AsType[*wire.StatusError](failure)
	if !ok || token == "" || !slices.Contains(w.refusesToken, refused.Status) {
		return header, body, failure
	}
	fresh, err := w.credentials.after(ctx, token)
	if err != nil || fresh == token {
		return nil, nil, cmp.Or(err, failure)
	}
	return w.send(ctx, call, sent, fresh)
}

func (w *web) send(ctx context.Context, call *Call, sent wire.Request, token string) (http.Header, io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, cmp.Or(sent.Method, http.MethodPost), cmp.Or(sent.URL, w.url).String(), bytes.NewReader(sent.Body))
	if err != nil {
		return nil, nil, err
	}
	maps.Copy(request.Header, sent.Header)
	request.Header.Set(SessionHeader, call.SessionID)
	if w.secretHeader != "" && token != "" {
		request.Header.Set(w.secretHeader, token)
	} else if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if sent.Header["Idempotency-Key"] != nil || sent.Header["X-Idempotency-Key"] != nil {
		request.GetBody = nil // or net/http would send the turn again after a dropped connection
	}
	response, err := w.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		failed.URL = secret.HideInAddress(failed.URL)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("call the agent: %w", err)
	}
	if response.StatusCode/100 == 2 {
		return response.Header, response.Body, nil
	}
	defer response.Body.Close()
	detail, err := io.ReadAll(io.LimitReader(response.Body, maxRefusalBytes)) // the status is the news, with or without its body
	whole := err == nil && len(detail) < maxRefusalBytes && response.Header.Get("Content-Encoding") == ""
	return nil, nil, &wire.StatusError{Status: response.StatusCode, Header: response.Header, Body: detail, Partial: !whole}
}
