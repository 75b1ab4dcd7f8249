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
	"strings"
	"time"

	"evalgate/pkg/eval"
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

// web is an agent behind a URL.
type web struct {
	*codec
	url    string
	secret string
	client *http.Client
}

func newWeb(ctx context.Context, c *codec, url string) (*web, error) {
	secret, err := readSecret(ctx, c.spec.Secret, c.Options)
	if err != nil {
		return nil, err
	}
	return &web{c, url, secret, newHTTPClient(http.DefaultTransport.(*http.Transport).Clone())}, nil
}

func secretHeader(spec eval.Agent) string { return cmp.Or(spec.SecretHeader, "Authorization") }

func (w *web) Send(ctx context.Context, call Call) (Reply, error) {
	body, header, err := w.request(ctx, call)
	if err != nil {
		return Reply{}, err
	}
	reply, err := w.exchange(ctx, call.SessionID, header, body)
	if err != nil && w.secret != "" && strings.Contains(err.Error(), w.secret) {
		err = errors.New(strings.ReplaceAll(err.Error(), w.secret, "[secret]"))
	}
	return reply, err
}

func (w *web) exchange(ctx context.Context, sessionID string, header http.Header, body []byte) (Reply, error) {
	response, err := w.post(ctx, w.url, sessionID, header, body)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	return w.reply(response.Header.Get("Content-Type"), response.Body)
}

// post returns a successful response, or an error that is a *statusError if there was a response.
func (w *web) post(ctx context.Context, url, sessionID string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", jsonType)
	request.Header.Set("Accept", acceptedType)
	maps.Copy(request.Header, header)
	request.Header.Set(SessionHeader, sessionID)
	if w.spec.SecretHeader != "" && w.secret != "" {
		request.Header.Set(w.spec.SecretHeader, w.secret)
	} else if w.secret != "" {
		request.Header.Set("Authorization", "Bearer "+w.secret)
	}
	if header["Idempotency-Key"] != nil || header["X-Idempotency-Key"] != nil {
		request.GetBody = nil // or net/http would send the turn again after a dropped connection
	}
	response, err := w.client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("call the agent: %w", err)
	}
	if response.StatusCode/100 == 2 {
		return response, nil
	}
	defer response.Body.Close()
	detail, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status is the news, with or without its body
	if w.secret != "" {
		detail = bytes.ReplaceAll(detail, []byte(w.secret), []byte("[secret]")) // before the excerpt can cut it in two
	}
	return nil, &statusError{response.StatusCode, excerpt(detail)}
}

type statusError struct {
	status int
	detail string
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("the agent answered %d %s", e.status, http.StatusText(e.status))
	switch {
	case e.status/100 == 3:
		return text + "; redirects are not followed, so give the final address"
	case e.status == http.StatusUnauthorized || e.status == http.StatusForbidden:
		text += " (check agent.secret)"
	case e.status == http.StatusTooManyRequests:
		text += " (lower the suite's rate or concurrency)"
	}
	return strings.TrimSuffix(text+": "+e.detail, ": ")
}
