package judge

import (
	"cmp"
	"encoding/json"
	"iter"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/trace"
)

func (e *function) level() string { return strings.ToUpper(cmp.Or(e.spec.Level, sessionLevel)) }

// event is what a code-based evaluator receives.
type event struct {
	SchemaVersion string `json:"schemaVersion"`
	EvaluatorID   string `json:"evaluatorId"`
	EvaluatorName string `json:"evaluatorName"`
	Level         string `json:"evaluationLevel"`
	Input         struct {
		SessionSpans []json.RawMessage `json:"sessionSpans"`
	} `json:"evaluationInput"`
	References []reference `json:"evaluationReferenceInputs"`
	Target     *target     `json:"evaluationTarget"`
	// Metadata is the scenario's. AgentCore's own event has no such field.
	Metadata json.RawMessage `json:"metadata"`
}

type target struct {
	TraceIDs []string `json:"traceIds"`
	SpanIDs  []string `json:"spanIds,omitempty"`
}

type reference struct {
	Context struct {
		SpanContext spanContext `json:"spanContext"`
	} `json:"context"`
	ExpectedResponse   *text       `json:"expectedResponse,omitempty"`
	Assertions         []text      `json:"assertions,omitempty"`
	ExpectedTrajectory *trajectory `json:"expectedTrajectory,omitempty"`
}

type spanContext struct {
	SessionID string `json:"sessionId"`
	TraceID   string `json:"traceId,omitempty"`
}

type text struct {
	Text string `json:"text"`
}

type trajectory struct {
	ToolNames []string `json:"toolNames"`
}

// events yields each call's event, under the name of what it is about.
func (e *function) events(s dataset.Scenario, t eval.Transcript, turns []int) iter.Seq2[string, event] {
	return func(yield func(string, event) bool) {
		next := event{SchemaVersion: "1.0", EvaluatorID: e.spec.Name, EvaluatorName: e.spec.Name, Level: e.level()}
		if next.Metadata = s.Metadata; jsonval.Absent(s.Metadata) {
			next.Metadata = json.RawMessage("{}")
		}
		all := references(s, t, func(turn dataset.Turn) string { return turn.Expected })
		if next.Level == sessionLevel {
			t.Turns = t.Turns[:turns[len(turns)-1]+1]
		}
		next.Input.SessionSpans = trace.SessionSpans(t)
		for _, subject := range subjects(next.Level, t, turns) {
			next.References = referencesFor(all, subject)
			if subject.traceID != "" {
				next.Target = &target{TraceIDs: []string{subject.traceID}}
			}
			if subject.spanID != "" {
				next.Target.SpanIDs = []string{subject.spanID}
			}
			if !yield(subject.name, next) {
				return
			}
		}
	}
}

// references returns the scenario's ground truth: the session's, then each turn's, as expected words it.
func references(s dataset.Scenario, t eval.Transcript, expected func(dataset.Turn) string) []reference {
	all := []reference{}
	var session reference
	session.Context.SpanContext.SessionID = t.SessionID
	for _, assertion := range s.Assertions {
		session.Assertions = append(session.Assertions, text{assertion})
	}
	if s.Trajectory != nil {
		session.ExpectedTrajectory = &trajectory{ToolNames: []string{}}
		for _, call := range s.Trajectory {
			session.ExpectedTrajectory.ToolNames = append(session.ExpectedTrajectory.ToolNames, call.Name)
		}
	}
	if session.Assertions != nil || session.ExpectedTrajectory != nil {
		all = append(all, session)
	}
	for i, turn := range s.Turns[:min(len(s.Turns), len(t.Turns))] {
		if turn.Expected != "" {
			own := reference{ExpectedResponse: &text{expected(turn)}}
			own.Context.SpanContext = spanContext{t.SessionID, trace.TraceID(t, i)}
			all = append(all, own)
		}
	}
	return all
}
