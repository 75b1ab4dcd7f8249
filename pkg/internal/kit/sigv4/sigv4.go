// Package sigv4 signs requests to a deployed stack's API.
package sigv4

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"evalgate/pkg/fault"
)

// Needed reports whether an endpoint is a deployed stack. `evalgate serve` is on loopback and has no stage in its path.
func Needed(endpoint *url.URL) bool {
	host := endpoint.Hostname()
	loopback := host == "localhost" || net.ParseIP(host).IsLoopback()
	return !loopback || strings.Trim(endpoint.Path, "/") != ""
}

// Transport signs each request for API Gateway. It holds the body in memory, so files do not go through it.
type Transport struct {
	Config func(context.Context) (aws.Config, error)
	// Base defaults to http.DefaultTransport.
	Base http.RoundTripper
}

var gatewayHost = regexp.MustCompile(`\.execute-api\.([a-z0-9-]+)\.`)

// RoundTrip implements http.RoundTripper.
func (t Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx, signed := r.Context(), r.Clone(r.Context())
	var body []byte
	if r.Body != nil {
		defer r.Body.Close()
		var err error
		if body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
		if signed.Body, signed.ContentLength = http.NoBody, int64(len(body)); len(body) > 0 {
			signed.Body = io.NopCloser(bytes.NewReader(body))
		}
	}
	config, err := t.Config(ctx)
	var credentials aws.Credentials
	if err == nil && config.Credentials != nil {
		credentials, err = config.Credentials.Retrieve(ctx)
	}
	if err != nil || !credentials.HasKeys() {
		return nil, fault.New(fault.Forbidden, "found no AWS credentials to sign the request with; log in, or set AWS_PROFILE (%w)", err)
	}
	if match := gatewayHost.FindStringSubmatch(r.URL.Host); match != nil {
		config.Region = match[1]
	}
	if config.Region == "" {
		return nil, fault.New(fault.Invalid, "the endpoint does not show its region; set AWS_REGION")
	}
	sum := sha256.Sum256(body)
	if err := v4.NewSigner().SignHTTP(ctx, credentials, signed, hex.EncodeToString(sum[:]), "execute-api", config.Region, time.Now()); err != nil {
		return nil, err
	}
	return cmp.Or(t.Base, http.DefaultTransport).RoundTrip(signed)
}
