// Package awscall says how the adapters of the stack's own resources retry, and what their failures mean.
package awscall

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"

	"evalgate/pkg/fault"
)

// Persistent returns cfg set to retry for a few seconds, which fits an API request. Unlike the SDK's default,
// it keeps retrying however many other calls have failed, and gives up on a connection that falls silent.
func Persistent(cfg aws.Config) aws.Config {
	cfg.Retryer = func() aws.Retryer {
		return retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts, o.RateLimiter = 9, ratelimit.None
			// The SDK's own pauses start at up to two seconds, which an API request does not have.
			o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
				return rand.N(10 * time.Millisecond << attempt), nil
			})
		})
	}
	cfg.HTTPClient = awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.ResponseHeaderTimeout, t.MaxIdleConnsPerHost = 10*time.Second, 64
	})
	return cfg
}

// Explain marks an error that outlasted the retries as one that may yet pass. It returns any other as it is.
func Explain(service string, err error) error {
	if _, exhausted := errors.AsType[*retry.MaxAttemptsError](err); exhausted {
		return fault.New(fault.Unavailable, "%s is busy or out of reach; try again (%w)", service, err)
	}
	return err
}
