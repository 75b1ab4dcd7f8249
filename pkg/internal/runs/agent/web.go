package agent

import (
	"bytes"
	"cmp"
	"context"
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
	"evalgate/pkg/internal/runs/agent/wire"
)

// SessionHeader carries the session id, as it does from AgentCore Runtime to its container.
const SessionHeader = "X-Amzn-Bedrock-AgentCore-Runtime-Session-Id"

const (
	jsonType     = "application/json"
	acceptedType = "application/json, text/event-stream"
)

// newHTTPClient returns a client that follows no redirect and keeps a connection for every conversation.
func newHTTPClient(transport *http.Transport) *http.Client {
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost, transport.MaxConnsPerHost = 0, 1024, 0
	// A turn that meets a connection as the server closes it is lost, so close first: servers wait 2 s or more.
	transport.IdleConnTimeout = time.Second
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// web carries requests to a URL.
type web struct {
	url          *url.URL
	secret       string
	secretHeader string
	client       *http.Client
}

func validateHTTP(spec eval.Agent) error {
	if spec.Secret != "" && !strings.HasPrefix(spec.Secret, EnvSecret) && !arn.IsARN(spec.Secret) {
		return fault.New(fault.Invalid, "agent.secret is a reference, never the value: write env:NAME or a Secrets Manager ARN")
	}
	reserved := []string{SessionHeader, "Host"}
	if spec.Secret != "" {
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
	secret, err := readSecret(ctx, spec.Secret, options)
	if err != nil {
		return nil, err
	}
	return &web{parsed, secret, spec.SecretHeader, newHTTPClient(http.DefaultTransport.(*http.Transport).Clone())}, nil
}

func (w *web) address() *url.URL { return new(*w.url) }

func (w *web) carry(ctx context.Context, call Call, sent wire.Request) (http.Header, io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, cmp.Or(sent.Method, http.MethodPost), cmp.Or(sent.URL, w.url).String(), bytes.NewReader(sent.Body))
	if err != nil {
		return nil, nil, err
	}
	maps.Copy(request.Header, sent.Header)
	request.Header.Set(SessionHeader, call.SessionID)
	if w.secretHeader != "" && w.secret != "" {
		request.Header.Set(w.secretHeader, w.secret)
	} else if w.secret != "" {
		request.Header.Set("Authorization", "Bearer "+w.secret)
	}
	if sent.Header["Idempotency-Key"] != nil || sent.Header["X-Idempotency-Key"] != nil {
		request.GetBody = nil // or net/http would send the turn again after a dropped connection
	}
	response, err := w.client.Do(request)
	if err != nil {
		return nil, nil, fmt.Errorf("call the agent: %w", err)
	}
	if response.StatusCode/100 == 2 {
		return response.Header, response.Body, nil
	}
	defer response.Body.Close()
	detail, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status is the news, with or without its body
	if w.secret != "" {
		detail = bytes.ReplaceAll(detail, []byte(w.secret), []byte("[secret]")) // before the excerpt can cut it in two
	}
	return nil, nil, &wire.StatusError{Status: response.StatusCode, Header: response.Header, Body: detail}
}
