package judge

import (
	"fmt"
	"slices"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/trace"
)

// The levels at which AgentCore's evaluators, and functions written for it, score.
const (
	sessionLevel  = "SESSION"
	traceLevel    = "TRACE"
	toolCallLevel = "TOOL_CALL"
)

// subject is one thing that such an evaluator scores: the session, a turn or a tool call.
type subject struct {
	name            string
	traceID, spanID string
}

// subjects lists what there is to score at a level, in these turns.
func subjects(level string, t eval.Transcript, turns []int) []subject {
	if level == sessionLevel {
		return []subject{{name: "session"}}
	}
	var all []subject
	for _, turn := range turns {
		name, id := fmt.Sprintf("turn %d", turn+1), trace.TraceID(t, turn)
		if level == traceLevel {
			all = append(all, subject{name: name, traceID: id})
			continue
		}
		for i, call := range t.Turns[turn].Tools {
			all = append(all, subject{name + ", " + call.Name, id, trace.ToolSpanID(t, turn, i)})
		}
	}
	return all
}

// marks collects the results for a conversation's subjects. All must pass.
type marks struct {
	findings []eval.Finding
	values   []float64
}

// add takes a result, whose value may be nil.
func (m *marks) add(subject string, outcome eval.Outcome, reason string, value *float64) {
	m.findings = append(m.findings, eval.Finding{Subject: subject, Outcome: outcome, Reason: brief(reason)})
	if value != nil && outcome != eval.Error {
		m.values = append(m.values, *value)
	}
}

// score has the mean of the values if every result had one, and no outcome if there was no result.
func (m marks) score(level string) eval.Score {
	if len(m.findings) == 0 {
		return eval.Score{}
	}
	score := tally(m.findings, 1)
	if level == sessionLevel && len(m.findings) == 1 {
		score = eval.Score{Outcome: m.findings[0].Outcome, Reason: m.findings[0].Reason}
	}
	score.Value = nil
	if len(m.values) == len(m.findings) {
		var mean float64
		for _, value := range m.values {
			mean += value
		}
		score.Value = new(mean / float64(len(m.values)))
	}
	return score
}

// referencesFor keeps the session's ground truth and that of the subjects' turns. The session's subject gets all of it.
func referencesFor(all []reference, chosen ...subject) []reference {
	return slices.DeleteFunc(slices.Clone(all), func(r reference) bool {
		id := r.Context.SpanContext.TraceID
		return id != "" && !slices.ContainsFunc(chosen, func(s subject) bool { return s.traceID == "" || s.traceID == id })
	})
}
