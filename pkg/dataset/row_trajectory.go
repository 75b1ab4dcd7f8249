package dataset

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

// Recording is what a trajectory cell says that the agent did.
type Recording struct {
	// Output is the root step's.
	Output string
	Tools  []ToolStep
}

// ToolStep is one tool call of a trajectory. Input and Output are the JSON that the step's texts hold,
// or else those texts as JSON strings, or nil.
type ToolStep struct {
	Name          string
	Input, Output json.RawMessage
	Failed        bool
}

// trajectoryStep is any level of a Coze Loop trajectory, whose agent steps stand beside the root step or in it.
type trajectoryStep struct {
	Type      string          `json:"type"`
	Name      string          `json:"name"`
	Input     json.RawMessage `json:"input"`
	Output    json.RawMessage `json:"output"`
	BasicInfo struct {
		StartedAt json.RawMessage `json:"started_at"`
		Error     *struct {
			Code int64  `json:"code"`
			Msg  string `json:"msg"`
		} `json:"error"`
	} `json:"basic_info"`
	Root       *trajectoryStep  `json:"root_step"`
	AgentSteps []trajectoryStep `json:"agent_steps"`
	Steps      []trajectoryStep `json:"steps"`
}

// ReadTrajectory reads a trajectory cell, and refuses any other value. The tools are in order of their start
// if every one has a time, and otherwise as written.
func ReadTrajectory(value json.RawMessage) (Recording, error) {
	var top trajectoryStep
	err := json.Unmarshal(value, &top)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return Recording{}, fault.New(fault.Invalid, "is not a trajectory: %s cannot be a JSON %s; correct it", wrong.Field, wrong.Value)
	}
	if err != nil || top.Root == nil && top.AgentSteps == nil {
		return Recording{}, fault.New(fault.Invalid, `is not a trajectory; write an object with "root_step" or "agent_steps"`)
	}
	var recording Recording
	if root := top.Root; root != nil {
		if !jsonval.Absent(root.Output) {
			recording.Output = jsonval.Text(root.Output)
		}
		if len(top.AgentSteps) == 0 {
			top = *root
		}
	}
	tools := top.tools(nil)
	if !slices.ContainsFunc(tools, func(s trajectoryStep) bool { return blank(s.BasicInfo.StartedAt) }) {
		slices.SortStableFunc(tools, func(a, b trajectoryStep) int {
			x, y := jsonval.Text(a.BasicInfo.StartedAt), jsonval.Text(b.BasicInfo.StartedAt)
			return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
		})
	}
	for _, step := range tools {
		if step.Name == "" {
			return Recording{}, fault.New(fault.Invalid, `has a tool step without a "name"; add it`)
		}
		failure := step.BasicInfo.Error
		failed := failure != nil && (failure.Code != 0 || failure.Msg != "")
		recording.Tools = append(recording.Tools, ToolStep{step.Name, unwrapped(step.Input), unwrapped(step.Output), failed})
	}
	return recording, nil
}

func (s trajectoryStep) tools(found []trajectoryStep) []trajectoryStep {
	if s.Type == "tool" {
		found = append(found, s)
	}
	for _, child := range slices.Concat(s.Steps, s.AgentSteps) {
		found = child.tools(found)
	}
	return found
}

// unwrapped returns the object or list that a string holds as JSON text, any other value as it is, and nil for a blank.
func unwrapped(value json.RawMessage) json.RawMessage {
	if blank(value) {
		return nil
	}
	if inner, err := jsonval.Compact([]byte(jsonval.Text(value))); err == nil && (inner[0] == '{' || inner[0] == '[') {
		return inner
	}
	return value
}
