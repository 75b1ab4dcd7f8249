package dataset_test

import (
	"encoding/json"
	"strings"
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/jsonval"
)

const recordedSteps = `{"root_step":{"output":"Done","agent_steps":[{"steps":[` +
	`{"type":"tool","name":"book","input":"{\"seat\": 9007199254740993}","basic_info":{"started_at":"1000","error":{"code":5}}},` +
	`{"type":"model","name":"think"},{"type":"tool","name":"search","output":"none","basic_info":{"started_at":"999"}}]}]}}`

// tableOf takes columns as "name:type".
func tableOf(columns string) dataset.Layout {
	layout := dataset.Layout{Schema: dataset.Table}
	for _, column := range strings.Fields(columns) {
		name, typ, _ := strings.Cut(column, ":")
		layout.Columns = append(layout.Columns, dataset.Column{Name: name, Type: dataset.Type(typ)})
	}
	return layout
}

func TestCellsMustHaveTheirColumnsType(t *testing.T) {
	for _, c := range []struct{ typ, value, problem string }{
		{"string", `"90210"`, ""}, {"string", `90210`, "in quotes"}, {"int", `null`, ""},
		{"int", `-9223372036854775808`, ""}, {"int", `9223372036854775808`, "out of range"}, {"int", `1.0`, "whole number"},
		{"float", `1.50`, ""}, {"float", `1e999`, "out of range"}, {"boolean", `"true"`, "without quotes"},
		{"object", `[]`, "an object"}, {"array", `{}`, "a list"}, {"json", `1`, ""},
		{"multimodal", `[{"type":"text","text":"a"},{"type":"audio_url","audio_url":{"url":"https://example.com/a"}}]`, ""},
		{"multimodal", `[]`, "0 parts"}, {"multimodal", `[{"type":"image"}]`, "part 1 is not a part"},
		{"multimodal", `[{"type":"image_url"}]`, "no address"}, {"multimodal", `[{"type":"image_url","video_url":{"url":"https://a"}}]`, "another kind"},
		{"multimodal", `[{"type":"image_url","image_url":{"url":"evalgate-media:../x"}}]`, "has the address"},
		{"trajectory", recordedSteps, ""}, {"trajectory", `{"steps":[]}`, "root_step"}, {"trajectory", `{"agent_steps":{}}`, "agent_steps cannot be"},
	} {
		validator, err := dataset.NewValidator(tableOf("c:" + c.typ))
		if err != nil {
			t.Fatal(err)
		}
		_, problems := validator.Check(dataset.Item{Data: json.RawMessage(`{"c":` + c.value + `}`)})
		if got := string(jsonval.Encode(problems)); (c.problem == "") != (len(problems) == 0) || !strings.Contains(got, c.problem) {
			t.Errorf("%s as %s gave %s, want %q", c.value, c.typ, got, c.problem)
		}
	}
}

func TestATrajectorysToolsComeInOrderOfTime(t *testing.T) {
	got, err := dataset.ReadTrajectory(json.RawMessage(recordedSteps))
	const want = `{"Output":"Done","Tools":[{"Name":"search","Input":null,"Output":"none","Failed":false},{"Name":"book","Input":{"seat":9007199254740993},"Output":null,"Failed":true}]}`
	if err != nil || string(jsonval.Encode(got)) != want {
		t.Errorf("got %s, %v", jsonval.Encode(got), err)
	}
}

func TestRowsAreReadAsScenariosThroughRoles(t *testing.T) {
	for _, c := range []struct {
		columns string
		roles   dataset.Roles
		row     string
		want    string
	}{
		{"Input:int reference_output:float", dataset.Roles{}, `{"Input":7,"reference_output":1.50}`, `"turns":[{"input":"7","expected_response":"1.50"}],"trajectory":null}`},
		{"turns:array ref:array", dataset.Roles{ReferenceOutput: "ref"}, `{"turns":["a",{"input":"b","expected_response":"y"}],"ref":["x",""]}`,
			`[{"input":"a","expected_response":"x"},{"input":"b","expected_response":"y"}]`},
		{"turns:string reference_output:string", dataset.Roles{}, `{"turns":"[\"a\", \"b\"]","reference_output":"z"}`, `[{"input":"a"},{"input":"b","expected_response":"z"}]`},
		{"input:string assertions:string expected_trajectory:string", dataset.Roles{}, `{"input":"a","assertions":"One, two\nThree","expected_trajectory":"[]"}`, `"assertions":["One, two","Three"],"trajectory":[]`},
		{"input:string expected_trajectory:trajectory", dataset.Roles{}, `{"input":"a","expected_trajectory":` + recordedSteps + `}`, `[{"name":"search"},{"name":"book","arguments":{"seat":9007199254740993}}]`},
		{"input:string metadata:object Topic:string actual_output:string", dataset.Roles{Metadata: []string{"topic"}}, `{"input":"a","metadata":{"vip":false},"Topic":"t","actual_output":"b"}`, `"metadata":{"vip":false,"topic":"t"},"recorded":"b"`},
		{"input:multimodal", dataset.Roles{}, `{"input":[{"type":"text","text":"a"}]}`, `"multimodal":true`},
		{"input:string", dataset.Roles{}, `{"input":""}`, "input: is empty"},
		{"turns:array reference_output:array", dataset.Roles{}, `{"turns":["a"],"reference_output":["x","y"]}`, "2 answers for 1 turns"},
		{"question:string", dataset.Roles{}, `{}`, "columns: {input: NAME}"},
		{"question:string", dataset.Roles{Input: "qestion"}, `{}`, `did you mean "question"`},
	} {
		read, err := dataset.NewScenarioReader(tableOf(c.columns), c.roles)
		var scenario dataset.Scenario
		if err == nil {
			scenario, err = read(dataset.Item{ID: "r", Data: json.RawMessage(c.row)})
		}
		got := string(jsonval.Encode(scenario))
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s gave %s, want %s", c.row, got, c.want)
		}
	}
}
