// Package tracetest writes the records that instrumented agents send to CloudWatch Logs.
package tracetest

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"evalgate/pkg/internal/kit/jsonval"
)

// Turn is one invocation of an agent. It lasts one second, and each of its model calls uses 100 and 10 tokens.
type Turn struct {
	Session string
	// Trace defaults to one that follows from Session and Start.
	Trace         string
	Start         time.Time
	Input, Output string
	// Steps are the model's messages that call tools. The calls of one step start in reverse order.
	Steps [][]Call
}

// Call is a tool call. Arguments is a JSON object.
type Call struct {
	Name, Arguments, Result string
	Failed                  bool
}

// Framework is a way of instrumenting an agent.
type Framework string

// The frameworks.
const (
	Strands       Framework = "strands.telemetry.tracer"
	Traceloop     Framework = "opentelemetry.instrumentation.langchain"
	OpenInference Framework = "openinference.instrumentation.langchain"
	GenAI         Framework = "an.application"
)

// Frameworks lists them all.
var Frameworks = []Framework{Strands, Traceloop, OpenInference, GenAI}

type object = map[string]any

// operation is a span before it is laid out. keys are the attributes that hold in and out in the unified layout.
type operation struct {
	id, parent, name string
	from, to         int // milliseconds into the turn
	attributes       object
	role, in, out    string
	keys             [2]string
	failed           bool
}

func encode(value any) string { return string(jsonval.Encode(value)) }

// Unified returns the turn's spans with their content: the request, the agent, then models and tools.
func (t Turn) Unified(f Framework) []json.RawMessage {
	spans, _ := t.records(f, false)
	return spans
}

// Split returns the turn's spans, and apart from them the event records with their content.
func (t Turn) Split(f Framework) (spans, events []json.RawMessage) { return t.records(f, true) }

func (t Turn) id(size int, name string) string {
	sum := sha256.Sum256(fmt.Append(nil, t.Session, t.Start.UnixNano(), name))
	return hex.EncodeToString(sum[:size])
}

func (t Turn) records(f Framework, split bool) (spans, events []json.RawMessage) {
	if t.Trace == "" {
		t.Trace = t.id(16, "trace")
	}
	at := func(ms int) int64 { return t.Start.Add(time.Duration(ms) * time.Millisecond).UnixNano() }
	for _, op := range t.operations(f) {
		attributes := object{"session.id": t.Session}
		maps.Copy(attributes, op.attributes)
		span := object{
			"scope": object{"name": f}, "traceId": t.Trace, "spanId": t.id(8, op.id), "parentSpanId": t.id(8, op.parent),
			"name": op.name, "kind": "INTERNAL", "startTimeUnixNano": at(op.from), "endTimeUnixNano": at(op.to),
			"attributes": attributes, "status": object{"code": map[bool]string{false: "OK", true: "ERROR"}[op.failed]},
		}
		var in, out any = op.in, op.out
		if f == Strands {
			in, out = object{"content": op.in}, object{"message": op.out}
		}
		switch {
		case op.id == "request":
			span["kind"] = "SERVER"
		case split:
			events = append(events, jsonval.Encode(object{
				"scope": span["scope"], "traceId": t.Trace, "spanId": span["spanId"], "timeUnixNano": at(op.to),
				"attributes": object{"event.name": f, "session.id": t.Session},
				"body": object{
					"input":  object{"messages": []object{{"role": op.role, "content": in}}},
					"output": object{"messages": []object{{"role": "assistant", "content": out}}},
				},
			}))
		case f == Strands:
			span["events"] = []object{{"name": "gen_ai." + op.role + ".message", "attributes": in}, {"name": "gen_ai.choice", "attributes": out}}
		default:
			attributes[op.keys[0]], attributes[op.keys[1]] = op.in, op.out
		}
		spans = append(spans, jsonval.Encode(span))
	}
	return spans, events
}

func (t Turn) operations(f Framework) []operation {
	history := []object{f.message("user", t.Input, nil)}
	var inner []operation
	clock := 10
	think := func(answer object) {
		op := f.model(history, answer)
		op.id, op.parent, op.from, op.to = fmt.Sprint("model", clock), "agent", clock, clock+5
		inner, history, clock = append(inner, op), append(history, answer), clock+10
	}
	for s, step := range t.Steps {
		var requests []request
		for c, call := range step {
			requests = append(requests, request{"call_" + t.id(4, fmt.Sprint(s, c)), call})
		}
		think(f.message("assistant", "", requests))
		for c, r := range requests {
			op := f.tool(r)
			op.id, op.parent, op.from, op.to, op.failed = r.id, "agent", clock+len(step)-c, clock+len(step)+1, r.Failed
			inner, history = append(inner, op), append(history, f.result(r))
		}
		clock += len(step) + 5
	}
	think(f.message("assistant", t.Output, nil))
	agent := f.agent(t, history)
	agent.id, agent.parent, agent.from, agent.to = "agent", "request", 1, 999
	return append([]operation{{id: "request", parent: "caller", name: "POST /invocations", to: 1000}, agent}, inner...)
}
