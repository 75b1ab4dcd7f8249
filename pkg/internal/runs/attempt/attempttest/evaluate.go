package attempttest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
)

// maxResults is the most targets that Evaluate takes, and the most that it picks when it is given none.
const maxResults = 10

// Evaluator is one of AgentCore's.
type Evaluator struct {
	// Level is SESSION, TRACE or TOOL_CALL.
	Level string
	// Score gives the results for one span: a tool's, a turn's, or for a session the last turn's.
	// It may be called from several goroutines.
	Score func(Span, Evaluation) []Result
}

// Evaluation is a request to Evaluate.
type Evaluation struct {
	EvaluationInput           struct{ SessionSpans []Span }
	EvaluationTarget          struct{ TraceIDs, SpanIDs []string }
	EvaluationReferenceInputs json.RawMessage
}

// Span is one of a session's spans.
type Span struct {
	TraceID, SpanID, ParentSpanID string
	StartTimeUnixNano             int64
	Attributes                    map[string]string
}

// Result is one finding of an Evaluator.
type Result struct {
	Value        *float64 `json:"value,omitempty"`
	Label        string   `json:"label,omitempty"`
	Explanation  string   `json:"explanation,omitempty"`
	Dimension    string   `json:"evaluationDimensionName,omitempty"`
	ErrorCode    string   `json:"errorCode,omitempty"`
	ErrorMessage string   `json:"errorMessage,omitempty"`
}

type spanContext struct {
	SessionID string `json:"sessionId"`
	TraceID   string `json:"traceId,omitempty"`
	SpanID    string `json:"spanId,omitempty"`
}

// AddEvaluator makes an evaluator answer under an id.
func (a *AWS) AddEvaluator(id string, evaluator Evaluator) { put(a, a.evaluators, id, evaluator) }

// scored returns the spans that a request has an evaluator of this level score, or why it is refused.
func (e Evaluation) scored(level string) (spans []Span, refusal string) {
	traces, tools := e.EvaluationTarget.TraceIDs, e.EvaluationTarget.SpanIDs
	switch {
	case len(traces)+len(tools) > maxResults:
		return nil, "a target has at most 10 ids"
	case len(traces) > 0 && level != "TRACE" || len(tools) > 0 && level != "TOOL_CALL":
		return nil, "the target does not fit the evaluator's level"
	}
	for _, span := range e.EvaluationInput.SessionSpans {
		isTool := span.ParentSpanID != ""
		named := len(traces)+len(tools) == 0 || slices.Contains(traces, span.TraceID) || slices.Contains(tools, span.SpanID)
		if named && isTool == (level == "TOOL_CALL") {
			spans = append(spans, span)
		}
	}
	switch {
	case len(spans) == 0:
		return nil, "there is no span to evaluate"
	case level == "SESSION":
		return spans[len(spans)-1:], ""
	}
	return spans[max(0, len(spans)-maxResults):], ""
}

func (a *AWS) evaluate(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("id")
	if !a.allowed(w, r, "bedrock-agentcore", id) {
		return
	}
	evaluator, known := get(a, a.evaluators, id)
	if !known {
		refuse(w, http.StatusNotFound, "ResourceNotFoundException", "there is no evaluator "+id)
		return
	}
	var request Evaluation
	err := json.NewDecoder(r.Body).Decode(&request)
	spans, refusal := request.scored(evaluator.Level)
	if err != nil || refusal != "" {
		refuse(w, http.StatusBadRequest, "ValidationException", cmp.Or(refusal, "the request is malformed"))
		return
	}
	type located struct {
		Result
		EvaluatorID string                 `json:"evaluatorId"`
		Context     map[string]spanContext `json:"context"`
	}
	results := []located{}
	for _, span := range spans {
		where := spanContext{SessionID: span.Attributes["session.id"]}
		if evaluator.Level != "SESSION" {
			where.TraceID = span.TraceID
		}
		if evaluator.Level == "TOOL_CALL" {
			where.SpanID = span.SpanID
		}
		for _, result := range evaluator.Score(span, request) {
			results = append(results, located{result, id, map[string]spanContext{"spanContext": where}})
		}
	}
	respond(w, http.StatusOK, map[string][]located{"evaluationResults": results})
}
