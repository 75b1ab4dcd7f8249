package judge

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/trace"
)

// The levels of AgentCore's code-evaluator contract.
const (
	sessionLevel  = "SESSION"
	traceLevel    = "TRACE"
	toolCallLevel = "TOOL_CALL"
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
		all := references(s, t)
		if next.Level == sessionLevel {
			t.Turns = t.Turns[:turns[len(turns)-1]+1]
		}
		next.Input.SessionSpans, next.References = trace.SessionSpans(t), all
		if next.Level == sessionLevel {
			yield("session", next)
			return
		}
		for _, turn := range turns {
			id := trace.TraceID(t, turn)
			next.Target = &target{TraceIDs: []string{id}}
			next.References = slices.DeleteFunc(slices.Clone(all), func(r reference) bool { return cmp.Or(r.Context.SpanContext.TraceID, id) != id })
			if next.Level == traceLevel {
				if !yield(fmt.Sprintf("turn %d", turn+1), next) {
					return
				}
				continue
			}
			for i, call := range t.Turns[turn].Tools {
				next.Target.SpanIDs = []string{trace.ToolSpanID(t, turn, i)}
				if !yield(fmt.Sprintf("turn %d, %s", turn+1, call.Name), next) {
					return
				}
			}
		}
	}
}

// references returns the scenario's ground truth: the session's, then each turn's.
func references(s dataset.Scenario, t eval.Transcript) []reference {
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
			expected := reference{ExpectedResponse: &text{turn.Expected}}
			expected.Context.SpanContext = spanContext{t.SessionID, trace.TraceID(t, i)}
			all = append(all, expected)
		}
	}
	return all
}
