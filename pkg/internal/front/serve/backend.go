package serve

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/retry"
	"evalgate/pkg/internal/kit/sigv4"
)

// forwardedHeaders are all that the API reads. The rest, this server's token among them, stay here.
var forwardedHeaders = []string{"Accept", "Content-Type", "Idempotency-Key", "If-Match"}

// Forward returns a backend that signs requests and sends them to endpoint, and that needs a new token.
// upstreamToken is for an endpoint that is itself a forwarding server.
func Forward(endpoint, upstreamToken string, config func(context.Context) (aws.Config, error)) (Backend, error) {
	if _, err := client.New(endpoint); err != nil {
		return Backend{}, err
	}
	target, _ := url.Parse(strings.TrimSpace(endpoint)) // the client accepted it
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header = http.Header{}
			for _, name := range forwardedHeaders {
				if value := r.In.Header.Get(name); value != "" {
					r.Out.Header.Set(name, value)
				}
			}
			if upstreamToken != "" {
				r.Out.Header.Set("Authorization", "Bearer "+upstreamToken)
			}
			// API Gateway does not read + as a space.
			r.Out.URL.RawQuery = strings.ReplaceAll(r.Out.URL.RawQuery, "+", "%20")
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			failure, known := errors.AsType[*fault.Error](err)
			if !known {
				failure = fault.New(fault.Unavailable, "could not forward to %s: %w", target.Host, err)
			}
			refuse(w, failure)
		},
	}
	if sigv4.Needed(target) {
		proxy.Transport = sigv4.Transport{Config: config}
	}
	api := http.NewServeMux()
	api.Handle("/projects/", http.MaxBytesHandler(proxy, dataset.MaxFileBytes))
	api.Handle("GET /openapi.json", proxy)
	cfg, err := config(context.Background())
	if err != nil {
		return Backend{}, fault.New(fault.Invalid, "could not load the AWS configuration: %w", err)
	}
	return Backend{API: api, Token: rand.Text(), Clients: func(project string) *client.Client {
		c, _ := client.New(endpoint, client.WithProject(project), client.WithToken(upstreamToken), client.WithAWSConfig(cfg)) // accepted above
		return c
	}}, nil
}

// Daily calls sweep at once and then a day after each call, until ctx ends.
func Daily(ctx context.Context, sweep func(context.Context) error) {
	for {
		if err := sweep(ctx); err != nil && ctx.Err() == nil {
			slog.ErrorContext(ctx, "the sweep failed, and runs again in a day", "error", err)
		}
		if retry.Sleep(ctx, 24*time.Hour) != nil {
			return
		}
	}
}
