package bedrock

import (
	"errors"
	"fmt"
	"net/http"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"

	"evalgate/pkg/fault"
)

// ErrThrottled means that the model refused the call for now, and the same call will work later.
var ErrThrottled = errors.New("the model is throttling")

// Unusable is an answer that was truncated, filtered, empty or not what was asked for.
type Unusable struct {
	// Reason completes "the model's answer ...".
	Reason string
	Raw    string
}

func (u *Unusable) Error() string { return "the model's answer " + u.Reason }

func classify(model string, err error) error {
	response, ok := errors.AsType[*awshttp.ResponseError](err)
	if !ok { // nothing was sent
		return fault.New(fault.Forbidden, "model %s could not be called; check the AWS credentials and region (%w)", model, err)
	}
	switch response.HTTPStatusCode() {
	case http.StatusTooManyRequests:
		return fmt.Errorf("%s: %w", model, ErrThrottled)
	case http.StatusUnauthorized, http.StatusForbidden:
		return fault.New(fault.Forbidden, "model %s denied access; allow bedrock:InvokeModel on it and, for an inference "+
			"profile, on the foundation model in each of its regions (%w)", model, response.Err)
	case http.StatusNotFound:
		return fault.New(fault.NotFound, "model %s was not found; check its id and the region (%w)", model, response.Err)
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge:
		return fault.New(fault.Invalid, "model %s refused the request (%w)", model, response.Err)
	}
	return fault.New(fault.Unavailable, "call model %s: %w", model, response.Err)
}
