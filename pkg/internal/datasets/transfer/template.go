package transfer

import (
	"encoding/json"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/jsonval"
)

// example returns an item that shows how to fill in a template.
func example(layout dataset.Layout) json.RawMessage {
	switch layout.Schema {
	case dataset.Simulated:
		return json.RawMessage(`{"scenario_id":"example-1","input":"Where is my order?","actor_profile":{"context":"Ordered a lamp a week ago","goal":"Learn when it arrives"},"max_turns":5,"assertions":["Gives a delivery date"]}`)
	case dataset.Scenarios, dataset.Predefined:
		return json.RawMessage(`{"scenario_id":"example-1","turns":[{"input":"Where is order 1042?","expected_response":"It arrives on Friday."}],"expected_trajectory":["find_order"],"assertions":["Gives a delivery date"],"metadata":{"category":"orders"}}`)
	}
	values := map[dataset.Type]string{
		dataset.String: `"example"`, dataset.Int: "1", dataset.Float: "1.5", dataset.Boolean: "true",
		dataset.Object: `{"name":"value"}`, dataset.Array: `["first","second"]`, dataset.JSON: `"example"`,
		dataset.Multimodal: `[{"type":"text","text":"What is this?"},{"type":"image_url","image_url":{"url":"https://example.com/photo.png"}}]`,
		dataset.Trajectory: `{"root_step":{"output":"It arrives on Friday."},"agent_steps":[{"steps":[{"type":"tool","name":"find_order"}]}]}`,
	}
	var row jsonval.Object
	for _, column := range layout.Columns {
		row = row.Set(column.Name, json.RawMessage(values[column.Type]))
	}
	return row.JSON()
}
