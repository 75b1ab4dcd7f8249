// Package client is the Go client of evalgate's HTTP API, for a deployed stack or a running `evalgate serve`.
//
// Its errors are *fault.Error, or a context's. Passing failures are retried, and every write carries an
// idempotency key, so a retry never writes twice.
package client

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/sigv4"
)

// Client works on one project. It is safe for concurrent use.
type Client struct {
	endpoint string
	project  string
	token    string
	aws      func() (aws.Config, error)
	// api signs when the endpoint needs it. plain is for presigned addresses.
	api, plain *http.Client
	// minPoll is the least time between two looks at a job or a run.
	minPoll time.Duration
}

// Option configures a Client.
type Option func(*Client)

// WithProject picks the project. It is "default" otherwise.
func WithProject(project string) Option { return func(c *Client) { c.project = project } }

// WithHTTPClient sends requests through h.
func WithHTTPClient(h *http.Client) Option { return func(c *Client) { c.plain = h } }

// WithAWSConfig signs with these credentials, in place of the usual ones.
func WithAWSConfig(cfg aws.Config) Option {
	return func(c *Client) { c.aws = func() (aws.Config, error) { return cfg, nil } }
}

// WithToken presents the token that `evalgate serve` prints when it forwards to a stack.
func WithToken(token string) Option { return func(c *Client) { c.token = token } }

// New makes no call. Requests are signed unless the endpoint is on loopback and has no path.
func New(endpoint string, options ...Option) (*Client, error) {
	u, err := url.Parse(strings.TrimSpace(endpoint))
	if err != nil || u.Host == "" || u.RawQuery != "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fault.New(fault.Invalid, "endpoint %q is not an address; use the one that `make deploy` or `evalgate serve` printed", endpoint)
	}
	c := &Client{
		endpoint: strings.TrimRight(u.String(), "/"), project: "default", plain: &http.Client{}, minPoll: 4 * time.Millisecond,
		aws: sync.OnceValues(func() (aws.Config, error) { return config.LoadDefaultConfig(context.Background()) }),
	}
	for _, option := range options {
		option(c)
	}
	api := *c.plain
	api.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if sigv4.Needed(u) {
		api.Transport = sigv4.Transport{Base: api.Transport, Config: func(context.Context) (aws.Config, error) { return c.aws() }}
		c.minPoll = 250 * time.Millisecond
	}
	c.api = &api
	return c, nil
}

// Project returns the project's name.
func (c *Client) Project() string { return c.project }

// CallOption adjusts one call.
type CallOption func(*callOptions)

type callOptions struct {
	ifMatch  int64
	key      string
	progress func(dataset.Progress)
}

// IfMatch makes a write fail with fault.Stale unless the draft is at this revision. Zero sets no condition.
func IfMatch(revision int64) CallOption { return func(o *callOptions) { o.ifMatch = revision } }

// IdempotencyKey makes a later call with the same key return this one's result, even from another process.
func IdempotencyKey(key string) CallOption { return func(o *callOptions) { o.key = key } }

// OnProgress has f called as a transfer or a job advances.
func OnProgress(f func(dataset.Progress)) CallOption { return func(o *callOptions) { o.progress = f } }

func applyOptions(options []CallOption) callOptions {
	o := callOptions{}
	for _, option := range options {
		option(&o)
	}
	if o.key == "" {
		o.key = rand.Text()
	}
	if o.progress == nil {
		o.progress = func(dataset.Progress) {}
	}
	return o
}
