package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/wire"
)

// RecordedRole, as the recorded setting, means whichever column has that role.
const RecordedRole = "actual_output"

// recorded answers from the item's own columns.
type recorded struct{ spec eval.Agent }

func newRecorded(_ context.Context, spec eval.Agent, _ Options) (Agent, error) {
	return recorded{spec}, nil
}

func (r recorded) Send(_ context.Context, call *Call) (Reply, error) {
	cells, _ := jsonval.Members(call.Scenario.Data)
	output := cells.Get(r.spec.Recorded)
	if output == nil && r.spec.Recorded == RecordedRole {
		output = call.Scenario.Recorded
	}
	turn, turns := len(call.Earlier), len(call.Scenario.Turns)
	if turns > 1 && !jsonval.Absent(output) {
		outputs, _ := jsonval.Elements(wire.Expand(output))
		if len(outputs) != turns {
			return Reply{}, fmt.Errorf("%s must list one reply for each of the %d turns", r.spec.Recorded, turns)
		}
		output = outputs[turn]
	}
	if jsonval.Absent(output) || jsonval.Text(output) == "" { // a sheet's blank cell is imported as ""
		return Reply{}, fmt.Errorf("nothing is recorded in %s", r.spec.Recorded)
	}
	reply := Reply{Text: jsonval.Text(output)}
	if recording, err := dataset.ReadTrajectory(wire.Expand(output)); err == nil {
		reply.Text = recording.Output
	}
	switch cell := cells.Get(r.spec.Tools); {
	case r.spec.Tools == "":
		reply.ToolsNote = "the suite names no column of tool calls; set agent.tools"
	case jsonval.Absent(cell) || jsonval.Text(cell) == "":
		reply.ToolsNote = "nothing is recorded in " + r.spec.Tools
	case turn >= turns-1: // a recording does not say which turn made a call
		var err error
		if reply.Tools, err = recordedCalls(cell); err != nil {
			return Reply{}, fmt.Errorf("read the tool calls in %s: %w", r.spec.Tools, err)
		}
	}
	return reply, nil
}

func recordedCalls(cell json.RawMessage) ([]eval.ToolCall, error) {
	cell = wire.Expand(cell)
	switch jsonval.Kind(cell) {
	case '[':
		return wire.ToolCalls([]json.RawMessage{cell})
	case '{':
		recording, err := dataset.ReadTrajectory(cell)
		var calls []eval.ToolCall
		for _, step := range recording.Tools {
			calls = append(calls, eval.ToolCall{Name: step.Name, Arguments: step.Input, Result: step.Output, Failed: step.Failed})
		}
		return calls, err
	}
	return nil, errors.New(`write a trajectory, or a list such as ["search", "reply"]`)
}
