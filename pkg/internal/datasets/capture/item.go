package capture

import (
	"encoding/json"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/datasets/describe"
	"evalgate/pkg/internal/kit/jsonval"
)

// draft is an item before it has its id and provenance. All of it is masked.
type draft struct {
	id         string
	fields     jsonval.Object
	provenance dataset.Provenance
	// exchanges is the conversation, for a model to read.
	exchanges json.RawMessage
}

// exchange is what happened in one turn. An item's "observed" lists these without their inputs.
type exchange struct {
	Input  json.RawMessage `json:"input,omitempty"`
	Output string          `json:"output"`
	Tools  []eval.ToolCall `json:"tools,omitempty"`
}

func (t conversation) input(turn int) json.RawMessage {
	if t.attempt != nil {
		return t.attempt.Attempt.Transcript.Turns[turn].Input
	}
	return jsonval.Quote(t.Turns[turn].Input)
}

// toolNames lists the calls of the turns from one on.
func (t conversation) toolNames(from int) []string {
	names := []string{}
	for _, turn := range t.Turns[from:] {
		for _, call := range turn.Tools {
			names = append(names, call.Name)
		}
	}
	return names
}

func (c *capture) draft(id string, talk conversation) draft {
	d := draft{id: id, provenance: talk.provenance}
	first := 0
	if c.intake.Dataset.Schema != dataset.Table {
		d.fields = c.scenario(talk)
	} else if d.fields = c.row(talk); !c.usesHistory() {
		first = len(talk.Turns) - 1
	}
	p := &d.provenance
	p.Origin, p.Session, p.Time, p.Masked = dataset.Captured, c.masker.name(talk.ID), talk.Turns[first].Start, !c.Unmasked
	p.Reason, p.Source = c.masker.text(p.Reason), c.masker.name(p.Source)
	if c.ExpectResponse {
		p.Expected = append(p.Expected, "response")
	}
	if c.ExpectTools {
		p.Expected = append(p.Expected, "tools")
	}
	var observed, exchanges []exchange
	for i, turn := range talk.Turns[first:] {
		observed = append(observed, exchange{Output: turn.Output, Tools: turn.Tools})
		exchanges = append(exchanges, exchange{talk.input(first + i), turn.Output, turn.Tools})
		if turn.TraceID != "" && !slices.Contains(p.Traces, turn.TraceID) {
			p.Traces = append(p.Traces, turn.TraceID)
		}
	}
	d.fields = d.fields.Set(describe.ObservedKey, jsonval.Encode(observed))
	for i := range d.fields {
		d.fields[i].Value = c.masker.value(d.fields[i].Value, 0)
	}
	if c.Propose != "" {
		d.exchanges = c.masker.value(jsonval.Encode(exchanges), 0)
	}
	return d
}

// scenario scripts the user's messages. An attempt's keeps the ground truth of the scenario that it failed.
func (c *capture) scenario(talk conversation) jsonval.Object {
	turns := make([]dataset.Turn, len(talk.Turns))
	for i, turn := range talk.Turns {
		turns[i].Input = talk.input(i)
		if c.ExpectResponse {
			turns[i].Expected = turn.Output
		} else if talk.attempt != nil {
			turns[i].Expected = talk.attempt.Attempt.Transcript.Turns[i].Expected
		}
	}
	fields := jsonval.Object{{Name: "turns", Value: jsonval.Encode(turns)}}
	if talk.attempt != nil && dataset.IsScenario(talk.attempt.Item) {
		original, _ := jsonval.Members(talk.attempt.Item)
		for _, name := range []string{"scenario_description", "description", "assertions", "expected_trajectory", "metadata"} {
			if value := original.Get(name); value != nil {
				fields = fields.Set(name, value)
			}
		}
	}
	if c.ExpectTools {
		fields = fields.Set("expected_trajectory", jsonval.Encode(talk.toolNames(0)))
	}
	return fields
}
