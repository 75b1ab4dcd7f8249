package capture

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/trace"
)

// document is a turn as JSONPaths see it.
type document struct {
	SessionID string          `json:"session_id"`
	TraceID   string          `json:"trace_id"`
	Turn      int             `json:"turn"`
	StartedAt time.Time       `json:"started_at,omitzero"`
	Input     json.RawMessage `json:"input"`
	// Turns has the user's messages up to this one.
	Turns  []json.RawMessage `json:"turns"`
	Output string            `json:"output"`
	Tools  []eval.ToolCall   `json:"tools"`
	// ToolNames are of this turn, and AllToolNames of the turns so far.
	ToolNames    []string        `json:"tool_names"`
	AllToolNames []string        `json:"all_tool_names"`
	LatencyMS    int64           `json:"latency_ms"`
	Tokens       eval.Tokens     `json:"tokens"`
	Failed       bool            `json:"failed"`
	Trajectory   json.RawMessage `json:"trajectory"`
	Attributes   json.RawMessage `json:"attributes,omitempty"`
	Spans        []spanDocument  `json:"spans"`
	// Item is the one that a run's attempt was a trial of.
	Item json.RawMessage `json:"item,omitempty"`
}

type spanDocument struct {
	ID         string          `json:"span_id"`
	Name       string          `json:"name"`
	Kind       trace.Kind      `json:"kind"`
	Attributes json.RawMessage `json:"attributes"`
	Input      json.RawMessage `json:"input,omitempty"`
	Output     json.RawMessage `json:"output,omitempty"`
}

var documentKeys = strings.Fields("session_id trace_id turn started_at input turns output tools tool_names all_tool_names " +
	"latency_ms tokens failed trajectory attributes spans item")

// planColumns refuses options that do not suit the dataset. A table's columns are filled by name unless they are mapped.
func planColumns(d dataset.Dataset, options dataset.Capture) ([]mapping, error) {
	switch {
	case d.Schema == dataset.Simulated:
		return nil, fault.New(fault.Invalid, "%q holds simulated scenarios only, and a captured one is predefined; capture into a dataset with the schema scenarios", d.Name)
	case d.Schema != dataset.Table && len(options.Map) > 0:
		return nil, fault.New(fault.Invalid, "%q holds scenarios, which have no columns to map; leave the mappings out", d.Name)
	case d.Schema != dataset.Table:
		return nil, nil
	}
	paths := map[string]string{}
	for _, name := range []string{"session_id", "trace_id", "input", "turns", "actual_output"} {
		if column, err := d.Column(name); err == nil {
			paths[column.Name] = "$." + name
			if name == "actual_output" {
				paths[column.Name] = map[bool]string{false: "$.output", true: "$.trajectory"}[column.Type == dataset.Trajectory]
			}
		}
	}
	toolNames := "$.tool_names"
	if _, err := d.Column("turns"); err == nil {
		toolNames = "$.all_tool_names"
	}
	for _, need := range []struct {
		asked        bool
		column, path string
	}{{options.ExpectResponse, "reference_output", "$.output"}, {options.ExpectTools, "expected_trajectory", toolNames}, {options.Propose != "", "assertions", ""}} {
		if column, err := d.Column(need.column); need.asked && err != nil {
			return nil, fault.New(fault.Invalid, "%w", err).Advise("add it with %s", fault.Action("column add"))
		} else if need.asked && need.path != "" {
			paths[column.Name] = need.path
		}
	}
	for _, name := range slices.Sorted(maps.Keys(options.Map)) {
		column, err := d.Column(name)
		if err != nil {
			return nil, err
		}
		paths[column.Name] = options.Map[name]
	}
	var mappings []mapping
	for _, column := range d.Columns {
		if text, ok := paths[column.Name]; ok {
			path, err := parsePath(column.Name, text)
			if err != nil {
				return nil, err
			}
			mappings = append(mappings, mapping{column, path})
		}
	}
	if mappings == nil {
		return nil, fault.New(fault.Invalid, "no column of %q is named input or turns", d.Name).
			Advise("say what fills each, as in %s", fault.Set("map", "'question=$.input'"))
	}
	return mappings, nil
}

// usesHistory reports whether a row replays the turns before its own.
func (c *capture) usesHistory() bool {
	return slices.ContainsFunc(c.columns, func(m mapping) bool { return m.path.FirstName() == "turns" })
}

// row fills the mapped columns from the conversation's last turn.
func (c *capture) row(talk conversation) jsonval.Object {
	whole := jsonval.Encode(newDocument(talk))
	var cells jsonval.Object
	for _, m := range c.columns {
		if value := m.selectFrom(whole); !jsonval.Absent(value) {
			cells = append(cells, jsonval.Member{Name: m.column.Name, Value: fit(value, m.column.Type)})
		}
	}
	return cells
}

func newDocument(talk conversation) document {
	last := len(talk.Turns) - 1
	turn := talk.Turns[last]
	d := document{
		SessionID: talk.ID, TraceID: turn.TraceID, Turn: last + 1, StartedAt: turn.Start, Input: talk.input(last), Output: turn.Output,
		Tools: append([]eval.ToolCall{}, turn.Tools...), ToolNames: talk.toolNames(last), AllToolNames: talk.toolNames(0),
		LatencyMS: turn.Latency.Milliseconds(), Tokens: turn.Tokens, Failed: turn.Failed, Trajectory: trajectory(turn),
	}
	for i := range talk.Turns {
		d.Turns = append(d.Turns, talk.input(i))
	}
	if talk.attempt != nil {
		d.Item = talk.attempt.Item
		return d
	}
	d.Attributes = turn.Lead().Attributes.JSON()
	for _, s := range turn.Spans {
		d.Spans = append(d.Spans, spanDocument{s.ID, s.Name, s.Kind, s.Attributes.JSON(), s.Input(), s.Output()})
	}
	return d
}

type step struct {
	Type   string    `json:"type,omitempty"`
	Name   string    `json:"name,omitempty"`
	Input  string    `json:"input,omitempty"`
	Output string    `json:"output,omitempty"`
	Info   *stepInfo `json:"basic_info,omitempty"`
	Steps  []step    `json:"steps,omitempty"`
}

type stepInfo struct {
	Duration string            `json:"duration,omitempty"`
	Error    map[string]string `json:"error,omitempty"`
}

// trajectory writes a turn as a Coze Loop trajectory of its tool calls.
func trajectory(turn trace.Turn) json.RawMessage {
	if turn.Trajectory != nil {
		return turn.Trajectory
	}
	agent := step{Name: "agent"}
	for _, call := range turn.Tools {
		tool := step{Type: "tool", Name: call.Name, Input: jsonval.Text(call.Arguments), Output: jsonval.Text(call.Result)}
		if call.Failed {
			tool.Info = &stepInfo{Error: map[string]string{"msg": "the call failed"}}
		}
		agent.Steps = append(agent.Steps, tool)
	}
	root := step{Input: turn.Input, Output: turn.Output, Info: &stepInfo{Duration: strconv.FormatInt(turn.Latency.Milliseconds(), 10)}}
	return jsonval.Object{
		{Name: "id", Value: jsonval.Quote(turn.TraceID)},
		{Name: "root_step", Value: jsonval.Encode(root)},
		{Name: "agent_steps", Value: jsonval.Encode([]step{agent})},
	}.JSON()
}
