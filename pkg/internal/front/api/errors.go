package api

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/disk"
)

// failure is a fault.Error as a response.
type failure fault.Error

func (f *failure) Error() string  { return f.Message }
func (f *failure) GetStatus() int { return f.Code.Status() }

// huma's own refusals take the same shape. Setting this variable is its only way to say so.
func init() {
	huma.NewError = func(status int, message string, details ...error) huma.StatusError {
		f := &failure{Code: fault.CodeFor(status), Message: message}
		if status == http.StatusRequestEntityTooLarge {
			f.Message = "the request is over the limit of 4 MB; send less at once, or import a file"
		}
		for _, err := range details {
			if detail, ok := errors.AsType[*huma.ErrorDetail](err); ok {
				f.Problems = append(f.Problems, fault.Problem{Field: detail.Location, Message: detail.Message})
				if strings.HasPrefix(detail.Message, huma.ErrUnknownContentType.Error()) { // huma keeps only the text
					f.Message = "the body must be JSON; send it with Content-Type: application/json"
				}
			}
		}
		return f
	}
}

// public logs an internal error, and returns what the caller may see of any.
func public(ctx context.Context, operation string, err error) *failure {
	if err = disk.Explain(err); fault.CodeOf(err) == fault.Internal && ctx.Err() == nil {
		slog.ErrorContext(ctx, "request failed", "operation", operation, "error", err)
	}
	return (*failure)(fault.Public(err))
}

func writeError(w http.ResponseWriter, r *http.Request, err error) {
	f := public(r.Context(), r.Pattern, err)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(f.GetStatus())
	_ = marshal(w, f) // the caller has gone
}
