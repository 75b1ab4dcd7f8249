package agentcore

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/kit/jsonval"
)

// exception is an error as AgentCore writes it.
type exception struct {
	status  int
	Type    string         `json:"__type"`
	Message string         `json:"message"`
	Reason  string         `json:"reason,omitempty"`
	Fields  []fieldProblem `json:"fieldList,omitempty"`
}

type fieldProblem struct {
	Name    string `json:"name"`
	Message string `json:"message"`
}

func (e *exception) Error() string { return e.Message }

func validation(reason, message string, fields ...fieldProblem) *exception {
	return &exception{http.StatusBadRequest, "ValidationException", message, reason, fields}
}

// invalid refuses one field of a request.
func invalid(field, format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	return validation("FieldValidationFailed", field+" "+message, fieldProblem{field, message})
}

func overQuota(format string, args ...any) error {
	return &exception{status: http.StatusPaymentRequired, Type: "ServiceQuotaExceededException", Message: fmt.Sprintf(format, args...)}
}

// operationFor words advice with AgentCore's own operation, where it has one.
func operationFor(term fault.Term) string {
	if term.Parameter == "mode" && term.Value == string(dataset.Upsert) {
		return "UpdateDatasetExamples"
	}
	return fault.CommandLine(term)
}

func exceptionFor(err error) *exception {
	if e, ok := errors.AsType[*exception](err); ok {
		return e
	}
	if errors.Is(err, catalog.ErrKeyReused) {
		return validation("IdempotentParameterMismatchException", "this clientToken came with a different request before; use a new one for each")
	}
	f := fault.Public(err).Worded(operationFor)
	message, fields := f.Message, []fieldProblem(nil)
	for _, p := range f.Problems {
		name := p.Field
		if p.Line > 0 {
			name = strings.TrimSuffix(fmt.Sprintf("examples[%d].%s", p.Line-1, p.Field), ".")
		}
		fields = append(fields, fieldProblem{name, p.Message})
		p.Line, p.Field = 0, name
		message += "\n  " + p.String()
	}
	switch f.Code {
	case fault.Invalid, fault.Unsupported:
		return validation("FieldValidationFailed", message, fields...)
	case fault.NotFound:
		return &exception{status: http.StatusNotFound, Type: "ResourceNotFoundException", Message: message}
	case fault.Conflict, fault.Stale:
		return &exception{status: http.StatusConflict, Type: "ConflictException", Message: message}
	case fault.Forbidden:
		return &exception{status: http.StatusForbidden, Type: "AccessDeniedException", Message: message}
	}
	return &exception{status: http.StatusInternalServerError, Type: "InternalServerException", Message: message}
}

func writeError(w http.ResponseWriter, r *http.Request, err error) {
	e := exceptionFor(err)
	if e.status == http.StatusInternalServerError && r.Context().Err() == nil {
		slog.ErrorContext(r.Context(), "request failed", "operation", r.Pattern, "error", err)
	}
	w.Header().Set("X-Amzn-Errortype", e.Type)
	writeJSON(w, e.status, jsonval.Encode(e))
}
