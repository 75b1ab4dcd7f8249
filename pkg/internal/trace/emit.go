package trace

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
)

const strandsScope = "strands.telemetry.tracer"

// TraceID returns the trace id that SessionSpans gives a turn, counted from 0.
func TraceID(t eval.Transcript, turn int) string { return stableID(16, t.SessionID, "trace", turn, 0) }

// ToolSpanID returns the span id that SessionSpans gives one of a turn's calls, both counted from 0.
func ToolSpanID(t eval.Transcript, turn, call int) string {
	return stableID(8, t.SessionID, "tool", turn, call)
}

func stableID(size int, session, kind string, turn, call int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%d/%d/%s", kind, turn, call, session))
	return hex.EncodeToString(sum[:size])
}

type emitted struct {
	Scope      map[string]string `json:"scope"`
	TraceID    string            `json:"traceId"`
	SpanID     string            `json:"spanId"`
	ParentID   string            `json:"parentSpanId,omitempty"`
	Name       string            `json:"name"`
	Kind       string            `json:"kind"`
	Start      int64             `json:"startTimeUnixNano"`
	End        int64             `json:"endTimeUnixNano"`
	Duration   int64             `json:"durationNano"`
	Attributes map[string]string `json:"attributes"`
	Events     []emittedEvent    `json:"events"`
	Status     map[string]string `json:"status"`
}

type emittedEvent struct {
	Name       string            `json:"name"`
	Time       int64             `json:"timeUnixNano"`
	Attributes map[string]string `json:"attributes"`
}

// SessionSpans writes a transcript as the spans that a code-based AgentCore evaluator reads: for each turn a
// trace with an agent span, then a span for each tool call. Content is in Strands' events and in the GenAI
// attributes, since evaluators look in either. Tool spans are in order, but their times are not measured.
func SessionSpans(t eval.Transcript) []json.RawMessage {
	spans := []json.RawMessage{}
	for i, turn := range t.Turns {
		start := int64(0)
		if !turn.StartedAt.IsZero() {
			start = turn.StartedAt.UnixNano()
		}
		input := jsonval.Text(turn.Input)
		agent := emitted{
			TraceID: TraceID(t, i), SpanID: stableID(8, t.SessionID, "agent", i, 0), Name: "invoke_agent",
			Start: start, End: start + max(turn.LatencyMS*int64(time.Millisecond), int64(len(turn.Tools)+1)),
			Attributes: map[string]string{
				"gen_ai.operation.name": "invoke_agent", "gen_ai.task.input": input, "gen_ai.task.output": turn.Output,
			},
		}
		spans = append(spans, agent.finish(t.SessionID, "gen_ai.user.message", textBlocks(input), textBlocks(turn.Output), false))
		for j, call := range turn.Tools {
			arguments, result := jsonval.Text(call.Arguments), jsonval.Text(call.Result)
			span := emitted{
				TraceID: agent.TraceID, SpanID: ToolSpanID(t, i, j), ParentID: agent.SpanID, Name: "execute_tool " + call.Name,
				Start: start + int64(j) + 1, End: start + int64(j) + 1,
				Attributes: map[string]string{
					"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": call.Name, "gen_ai.tool.call.id": ToolSpanID(t, i, j),
					"gen_ai.tool.call.arguments": arguments, "gen_ai.tool.call.result": result, "gen_ai.tool.status": "success",
				},
			}
			if call.Failed {
				span.Attributes["gen_ai.tool.status"] = "error"
			}
			spans = append(spans, span.finish(t.SessionID, "gen_ai.tool.message", arguments, textBlocks(result), call.Failed))
		}
	}
	return spans
}

func (e emitted) finish(session, inputEvent, input, output string, failed bool) json.RawMessage {
	e.Scope, e.Kind, e.Duration = map[string]string{"name": strandsScope}, "INTERNAL", e.End-e.Start
	e.Attributes[sessionKey] = session
	e.Events = []emittedEvent{
		{inputEvent, e.Start, map[string]string{"content": input}},
		{"gen_ai.choice", e.End, map[string]string{"message": output}},
	}
	e.Status = map[string]string{"code": "OK"}
	if failed {
		e.Status["code"] = "ERROR"
	}
	return jsonval.Encode(e)
}

func textBlocks(text string) string { return `[{"text":` + string(jsonval.Quote(text)) + `}]` }
