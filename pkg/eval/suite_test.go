package eval_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/tests/testenv"
)

const minimal = "dataset: d\nagent: {url: 'http://127.0.0.1:1/'}\n"

const full = `name: release
dataset: market_trends@3
agent:
  url: http://127.0.0.1:8080/invocations
  request: {z: 9007199254740993, a: 1.50, zip: 00420, day: 2026-01-02, on: True, prompt: "{{input}}"}
  headers: {X-Version: 2}
  traces:
  timeout: 1m30s
trials: 4
evaluators:
  - {type: trajectory, mode: exact, tools: []}
  - &common {type: contains, value: NVDA, when: {category: market_data}, turn: all}
  - {<<: *common, value: MSFT}
  - {type: number, name: contains_2, value: "{{metadata.price}}", extract: '\$([\d,.]+)', tolerance: 0.50}
  - {type: forbidden_tools, tools: transfer}
  - {type: rubric, rubric: "Is it polite?", scale: [1, 5], threshold: 4}
judge: {model: m, temperature: 0}
gate: {min_pass_rate: 0.9, must_pass: {priority: critical}, baseline: approved}
columns: {input: question, metadata: [category]}
`

func mustParse(t *testing.T, text string) eval.Suite {
	t.Helper()
	suite, err := eval.ParseSuite([]byte(text), "nightly.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return suite
}

func TestSuiteDefaults(t *testing.T) {
	want := eval.Suite{Name: "nightly", Dataset: "d", Trials: 1, Concurrency: 8, Agent: eval.Agent{
		URL: "http://127.0.0.1:1/", Request: eval.JSON(`{"prompt":"{{input}}"}`), Timeout: eval.Duration(time.Minute),
	}}
	if got := mustParse(t, minimal); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	for file, want := range map[string]string{"发布 v1.2.YML": "发布 v1.2", "a\nb": "a b", ".yaml": "suite", strings.Repeat("é", 300): strings.Repeat("é", 100)} {
		if suite, err := eval.ParseSuite([]byte(minimal), file); err != nil || suite.Name != want {
			t.Errorf("%q is named %q, %v", file, suite.Name, err)
		}
	}
}

func TestSuiteKeepsWhatWasWritten(t *testing.T) {
	suite := mustParse(t, full)
	if want := `{"z":9007199254740993,"a":1.50,"zip":"00420","day":"2026-01-02","on":true,"prompt":"{{input}}"}`; string(suite.Agent.Request) != want {
		t.Errorf("request is %s", suite.Agent.Request)
	}
	var names []string
	for _, e := range suite.Evaluators {
		names = append(names, e.Name)
	}
	if got := strings.Join(names, " "); got != "trajectory contains contains_3 contains_2 forbidden_tools rubric" {
		t.Errorf("names are %s", got)
	}
	if merged := suite.Evaluators[2]; string(merged.Value) != `"MSFT"` || merged.Turn != eval.AllTurns {
		t.Errorf("merged evaluator is %+v", merged)
	}
	if suite.Agent.Traces == nil || suite.Gate.Alpha != 0.05 || suite.Judge.Temperature == nil || suite.Judge.TopP != nil {
		t.Errorf("got %+v", suite)
	}
	if saved := mustParse(t, "\xef\xbb\xbf"+strings.ReplaceAll("---\n"+full+"---\n", "\n", "\r\n")); !reflect.DeepEqual(saved, suite) {
		t.Errorf("with a byte-order mark and CRLF: %+v", saved)
	}

	var stored eval.Suite
	text, err := json.Marshal(suite)
	if err == nil {
		err = json.Unmarshal(text, &stored)
	}
	if err != nil || !reflect.DeepEqual(stored, suite) || stored.Validate() != nil {
		t.Errorf("after JSON: %+v, %v", stored, err)
	}
}

func TestRequestPastedAsJSONTextIsThatJSON(t *testing.T) {
	for written, want := range map[string]string{
		"|\n    {\"q\": \"{{input}}\", \"n\": 1.50}": `{"q":"{{input}}","n":1.50}`,
		`"{{input}}"`: `"{{input}}"`,
	} {
		if got := mustParse(t, "dataset: d\nagent:\n  lambda: f\n  request: "+written).Agent.Request; string(got) != want {
			t.Errorf("%s became %s", written, got)
		}
	}
}

func TestSuiteMistakesAreLocated(t *testing.T) {
	bomb := "a0: &a0 [x,x,x,x,x,x,x,x,x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	for text, want := range map[string]string{
		"":                        "the suite is empty",
		"- a":                     "the file is a list",
		"dataset: d":              "agent: needs one of url",
		"a: [":                    "not valid YAML",
		bomb:                      "aliases",
		"agent: &a {request: *a}": "aliases",
		"dataset: d\nagent: {url: 'http://a', lambda: f}":                               "line 2, agent: has url and lambda",
		"dataset: d\nagent: {url: 'localhost:80'}":                                      "line 2, agent.url: is not a web address",
		"dataset: d\nagent: {url: 'http://u:p@a'}":                                      "holds credentials",
		"dataset: d\nagent: {lambda: f, system: s}":                                     "agent.system: applies only",
		"dataset: d\nagent: {lambda: f, timeout: 60}":                                   "agent.timeout: is \"60\"; write a duration",
		minimal + "trails: 3":                                                           `line 3, trails: is not a setting; did you mean "trials"?`,
		minimal + "trials: 0":                                                           "line 3, trials: is 0",
		minimal + "trials: 2.5":                                                         "write a whole number",
		minimal + "rate: .nan":                                                          "write a plain number",
		minimal + "trials: 2\ntrials: 3":                                                "line 4, trials: is also set on line 3",
		minimal + "---\n" + minimal:                                                     "a second document",
		minimal + "gate:":                                                               "line 3, gate: has no value",
		minimal + "gate: {max_error_rate: 1}":                                           "gate: has no rule",
		minimal + "gate: {must_pass: {}}":                                               "gate.must_pass: is empty",
		minimal + "gate:\n  min_pass_rate: 90":                                          "line 4, gate.min_pass_rate: must be from 0 to 1; 90% is 0.9",
		minimal + "gate: {baseline: approved, alpha: 0}":                                "gate.alpha",
		minimal + "gate: {baseline: latest}":                                            "write approved, or a run id",
		minimal + "budget: 5":                                                           "needs prices",
		minimal + "budget: 0":                                                           "line 3, budget: is 0",
		minimal + "prices: {a.b: {input: 3}}":                                           "line 3, prices.a.b: needs both",
		"dataset: d\nagent: {lambda: f, request: {q: '{input}'}}":                       "line 2, agent.request: has no placeholder",
		"dataset: d\nagent: {lambda: f, request: '{\"q\": {{input}}}'}":                 "every placeholder needs quotes",
		minimal + "evaluators: [pii]":                                                   "as in {type: contains}",
		minimal + "evaluators:\n- contains: fee":                                        "write type: contains",
		minimal + "evaluators:\n- {type: equals, value: Hi, Ann}":                       "text that has a comma",
		minimal + "evaluators:\n- type: equals\n  value: #1":                            "starts with #",
		minimal + "evaluators:\n- type: forbidden_tools\n  tools: a, b":                 "line 5, evaluators[0].tools: has \"a, b\"",
		minimal + "evaluators:\n- {type: forbidden_tools, tools: drop_*}":               "would match no call",
		minimal + `evaluators: [{type: regex, value: "\bfee\b"}]`:                       "value: has a backspace",
		minimal + `evaluators: [{type: equals, extract: "\bfee"}]`:                      "extract: has a backspace",
		minimal + "evaluators: [{type: trajectory, tools: a, arguments: exact}]":        "nothing to compare",
		minimal + "evaluators: []":                                                      "evaluators: is empty",
		minimal + "evaluators:\n- type: contain":                                        `line 4, evaluators[0].type: "contain" is not known; did you mean "contains"?`,
		minimal + "evaluators:\n- type: equals\n  max: 2s":                              "line 5, evaluators[0].max: does not apply to equals",
		minimal + "evaluators:\n- type: cel":                                            "line 4, evaluators[0].expression: is missing",
		minimal + "evaluators:\n- {type: equals, turn: 0}":                              "a turn's number, from 1",
		minimal + "evaluators:\n- {type: equals, extract: (}":                           "RE2",
		minimal + "evaluators:\n- type: equals\n  value: {{metadata.x}}":                "without quotes",
		minimal + "evaluators: [{type: pii, name: a}, {type: pii, name: a}]":            "is taken",
		minimal + "evaluators: [{type: rubric, rubric: r, scale: [1,5], threshold: 7}]": "outside the scale",
		minimal + strings.Repeat("#", eval.MaxSuiteBytes):                               "the limit is 100 KB",
	} {
		_, err := eval.ParseSuite([]byte(text), "s")
		if fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%.120q\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestAnyEditedSuiteIsRefusedOrValid(t *testing.T) {
	pieces := []string{"", "~", "[", "]", "{}", ": ", "\n", "- ", "*common", "&x ", "<<: ", "-1", "1e999", "!!binary ", "'", "\x00"}
	testenv.Check(t, 2000, func(t *rapid.T) {
		at := rapid.IntRange(0, len(full)).Draw(t, "at")
		end := min(len(full), at+rapid.IntRange(0, 12).Draw(t, "cut"))
		suite, err := eval.ParseSuite([]byte(full[:at]+rapid.SampledFrom(pieces).Draw(t, "piece")+full[end:]), "s")
		if err != nil {
			if fault.CodeOf(err) != fault.Invalid {
				t.Fatal(err)
			}
			return
		}
		if _, err := json.Marshal(suite); err != nil || suite.Validate() != nil {
			t.Fatalf("accepted %+v: %v", suite, err)
		}
	})
}

func TestMatch(t *testing.T) {
	metadata := json.RawMessage(`{"tier":3,"vip":true,"tags":["a","b"],"id":9007199254740993,"zip":"007"}`)
	for text, want := range map[string]bool{
		`{}`: true, `{"tier":"3"}`: true, `{"tier":3.0}`: true, `{"vip":"true"}`: true, `{"tags":"b"}`: true, `{"tier":[1,3],"tags":["z","a"]}`: true,
		`{"tier":3,"vip":false}`: false, `{"absent":""}`: false, `{"id":9007199254740992}`: false, `{"zip":7}`: false, `{"tags":[]}`: false,
	} {
		var match eval.Match
		if err := json.Unmarshal([]byte(text), &match); err != nil || match.Matches(metadata) != want {
			t.Errorf("%s should give %t (%v)", text, want, err)
		}
	}
	keeps := eval.Filter{IDs: []string{"a", "b"}, Metadata: eval.Match{"tier": eval.JSON("3")}}.Selector()
	if !keeps(dataset.Scenario{ID: "a", Metadata: metadata}) || keeps(dataset.Scenario{ID: "b"}) || keeps(dataset.Scenario{ID: "c", Metadata: metadata}) {
		t.Error("a filter must keep only what meets all of its parts")
	}
}
