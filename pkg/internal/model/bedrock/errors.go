package bedrock

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/model"
)

func classify(id string, err error) error {
	response, ok := errors.AsType[*awshttp.ResponseError](err)
	if !ok { // nothing was sent
		return fault.New(fault.Forbidden, "model %s could not be called; check the AWS credentials and region (%w)", id, err)
	}
	// Bedrock gives a daily quota the status and code of throttling, and a missing subscription those of a missing
	// permission. Only its message tells them apart.
	var said string
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		said = strings.ToLower(refusal.ErrorMessage())
	}
	if strings.Contains(said, "use case details") { // sent as a model that was not found
		return fault.New(fault.Forbidden, "the account has not sent Anthropic's use case form, which model %s needs; submit it "+
			"once, from the model's page in the Bedrock console, and try again in 15 minutes (%w)", id, response.Err)
	}
	switch response.HTTPStatusCode() {
	case http.StatusTooManyRequests:
		if strings.Contains(said, "per day") {
			return fault.New(fault.Forbidden, "the account's daily quota for model %s is spent, or is zero; in Service Quotas, under "+
				"Amazon Bedrock, raise the model's quota of tokens per day, or use another model or region (%w)", id, response.Err)
		}
		return fmt.Errorf("%s: %w (%w)", id, model.ErrThrottled, response.Err)
	case http.StatusServiceUnavailable: // a passing shortage of capacity
		return fmt.Errorf("%s: %w (%w)", id, model.ErrThrottled, response.Err)
	case http.StatusUnauthorized, http.StatusForbidden:
		if strings.Contains(said, "aws-marketplace:") || strings.Contains(said, "marketplace subscription") {
			return fault.New(fault.Forbidden, "the account has no AWS Marketplace subscription to model %s; to subscribe, have someone "+
				"with aws-marketplace:Subscribe and aws-marketplace:ViewSubscriptions call the model once, such as in the Bedrock "+
				"console's playground, and try again in a few minutes (%w)", id, response.Err)
		}
		return fault.New(fault.Forbidden, "model %s denied access; allow bedrock:InvokeModel on it and, for an inference "+
			"profile, on the foundation model in each of its regions (%w)", id, response.Err)
	case http.StatusNotFound:
		return fault.New(fault.NotFound, "model %s was not found; check its id and the region (%w)", id, response.Err)
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge:
		return fault.New(fault.Invalid, "model %s refused the request (%w)", id, response.Err)
	}
	return fault.New(fault.Unavailable, "call model %s: %w", id, response.Err)
}
