package openai

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/model"
)

const (
	maxMessage = 500
	// statusOverloaded is what some gateways send in place of 503.
	statusOverloaded = 529
)

// refusal is a server's error.
type refusal struct {
	Status               int
	Code, Param, Message string
}

func (r *refusal) Error() string {
	return fmt.Sprintf("HTTP %d: %s", r.Status, text.Clip(strings.Join(strings.Fields(r.Message), " "), maxMessage))
}

// refusalIn returns nil for a success. OpenAI nests an error under "error", older vLLM does not, Ollama may give only
// a text, and gateways send one inside a 200 with the status as its code.
func refusalIn(status int, body []byte) *refusal {
	outer, _ := jsonval.Members(body)
	detail := outer.Get("error")
	if status == http.StatusOK && jsonval.Absent(detail) {
		return nil
	}
	fields, nested := jsonval.Members(detail)
	if !nested {
		fields = outer
	}
	field := func(name string) string {
		if value := fields.Get(name); !jsonval.Absent(value) {
			return jsonval.Text(value)
		}
		return ""
	}
	r := &refusal{status, field("code"), field("param"), cmp.Or(field("message"), field("error"), string(body))}
	if inner, err := strconv.Atoi(r.Code); status == http.StatusOK && err == nil {
		r.Status = inner
	}
	return r
}

// without hides the key, which a server may quote when it refuses it.
func (r *refusal) without(key string) *refusal {
	if key != "" {
		r.Message = strings.ReplaceAll(r.Message, key, "[secret]")
	}
	return r
}

func (r *refusal) isOfRequest() bool {
	return r.Status == http.StatusBadRequest || r.Status == http.StatusUnprocessableEntity
}

// mayBeOfStructure is true of most bad requests, since few servers say in a field which parameter they refuse.
func (r *refusal) mayBeOfStructure() bool {
	blamesOther := r.Code == "content_filter" || r.Param != "" && !strings.HasPrefix(r.Param, "response_format")
	return r.isOfRequest() && !blamesOther || r.Status == http.StatusNotImplemented
}

func (r *refusal) classify(id string, address *url.URL) error {
	tooMany := r.Status == http.StatusTooManyRequests
	switch {
	case r.Status == http.StatusPaymentRequired || r.Code == "insufficient_quota":
		return fault.New(fault.Forbidden, "the credit or quota for model %s at %s is spent; add to it (%w)", id, address.Host, r)
	case tooMany && strings.Contains(strings.ToLower(r.Message), "per day"):
		return fault.New(fault.Forbidden, "the daily quota for model %s at %s is spent; raise it, or use another model (%w)", id, address.Host, r)
	case tooMany || r.Status == http.StatusServiceUnavailable || r.Status == statusOverloaded:
		return fmt.Errorf("%s: %w", id, model.ErrThrottled)
	case r.Status == http.StatusUnauthorized || r.Status == http.StatusForbidden:
		return fault.New(fault.Forbidden, "model %s at %s denied access; check the key that its secret names (%w)", id, address.Host, r)
	case r.Status == http.StatusNotFound || r.Status == http.StatusMethodNotAllowed:
		return fault.New(fault.NotFound, "model %s was not found at %s; check its name, and that its url is the API's base, "+
			"which usually ends in /v1 (%w)", id, address, r)
	case r.Status >= http.StatusMultipleChoices && r.Status < http.StatusBadRequest:
		return fault.New(fault.NotFound, "%s redirects, and no redirect is followed; give model %s the final address", address, id)
	case r.Code == "content_filter": // Azure refuses the prompt itself
		return &model.Unusable{Reason: "was filtered (content_filter)"}
	case r.isOfRequest() || r.Status == http.StatusRequestEntityTooLarge:
		return fault.New(fault.Invalid, "model %s refused the request (%w)", id, r)
	}
	return fault.New(fault.Unavailable, "call model %s at %s: %w", id, address, r)
}
