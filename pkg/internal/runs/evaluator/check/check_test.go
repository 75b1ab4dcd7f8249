package check_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/evaluator"
	"evalgate/pkg/internal/runs/evaluator/registry"
)

const pass, fail, unknown = eval.Pass, eval.Fail, eval.Error

// compile reads an evaluator as a suite would write it.
func compile(settings string) (compiled, error) {
	suite, err := eval.ParseSuite([]byte("dataset: d\nagent: {lambda: f}\nevaluators: [{"+settings+"}]"), "s")
	if err != nil {
		return compiled{}, err
	}
	c, err := registry.Compile(suite.Evaluators[0])
	return compiled{c}, err
}

// compiled is a check, which spends no tokens and returns no error.
type compiled struct{ *registry.Compiled }

func (c compiled) Score(s dataset.Scenario, t eval.Transcript, survey *evaluator.Survey) eval.Score {
	score, _, err := c.Compiled.Score(context.Background(), &evaluator.Subject{Scenario: s, Transcript: t, Survey: survey})
	if err != nil {
		panic(err)
	}
	return score
}

func (c compiled) Survey(s dataset.Scenario, survey *evaluator.Survey) {
	c.Evaluator.(evaluator.Surveyor).Survey(s, survey)
}

func mustCompile(t testing.TB, settings string) compiled {
	t.Helper()
	c, err := compile(settings)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func replies(outputs ...string) eval.Transcript {
	t := eval.Transcript{ToolsKnown: true}
	for i, output := range outputs {
		t.Turns = append(t.Turns, eval.Exchange{Input: []byte(`"hello"`), Output: output, LatencyMS: int64(900 - 400*i)})
	}
	return t
}

func expectScore(t *testing.T, name string, got eval.Score, want eval.Outcome, reason string) {
	t.Helper()
	if got.Outcome != want || got.Reason == "" || !strings.Contains(got.Reason, reason) {
		t.Errorf("%s\n got %s: %s\nwant %s: %s", name, got.Outcome, got.Reason, want, reason)
	}
}

func TestChecksOfAReply(t *testing.T) {
	const price = `type: number, value: "{{metadata.price}}", extract: '\$([\d,.]+)', tolerance: 2%`
	const schema = `type: json_schema, schema: {type: object, required: [id], properties: {id: {type: integer, maximum: 9007199254740992}}}`
	metadata := json.RawMessage(`{"price":1000,"id":9007199254740993,"name":"a.c","template":"{{metadata.name}}","none":null,"words":["x","y"]}`)
	for _, c := range []struct {
		settings, expected, reply string
		want                      eval.Outcome
		reason                    string
	}{
		{"type: equals", "Paris", " Paris\n", pass, ""},
		{"type: equals", "Paris", "paris", fail, `"paris", not "Paris"`},
		{"type: equals, ignore_case: true", "ΟΔΟΣ", "οδος", pass, ""},
		{"type: equals, value: 00420", "", "420", fail, ""},
		{"type: equals, value: {a: 1, b: [2]}", "", `{"b": [2.0], "a": 1}`, pass, ""},
		{"type: equals, value: {a: 9007199254740993}", "", `{"a":9007199254740992}`, fail, ""},
		{"type: equals, extract: '#### (.+)'", "So\n#### 18", "I get\n#### 18", pass, ""},
		{"type: equals, extract: '#### (.+)'", "#### 18", "18", fail, "nothing in the reply matches"},
		{"type: equals", "secret", "{{reference_output}}", fail, ""},
		{`type: equals, value: "{{metadata.template}}"`, "", "{{metadata.name}}", pass, ""},
		{`type: contains, value: "{{metadata.words}}"`, "", "just x", fail, `does not contain "y"`},
		{"type: contains, value: [x, y], not: true", "", "y", fail, `contains "y"`},
		{"type: contains, value: [x, y], not: true", "", "z", pass, ""},
		{`type: contains, value: ""`, "", "z", unknown, "empty"},
		{`type: contains, value: "{{metadata.nome}}", not: true`, "", "z", unknown, "no value for {{metadata.nome}}"},
		{`type: contains, value: "{{metadata.none}}", not: true`, "", "z", unknown, "null"},
		{`type: contains, value: [x, "no. {{metadata.none}}"], not: true`, "", "z", unknown, "null"},
		{`type: regex, value: "{{metadata.none}}", not: true`, "", "z", unknown, "null"},
		{`type: equals, value: {a: "{{metadata.none}}", b: True}`, "", `{"a":null,"b":true}`, pass, ""},
		{"type: equals, value: True", "", "True", pass, ""},
		{"type: contains, value: [FALSE, NULL], not: true", "", "it is NULL", fail, `contains "NULL"`},
		{"type: contains, value: total, extract: 'total: ?(.*)'", "", "total:", fail, `does not contain "total": ""`},
		{`type: cel, expression: "metadata.price * 1.02 > 5"`, "", "", unknown, "double()"},
		{"type: json_schema, schema: {$schema: 'http://json-schema.org/draft-07/schema#', title: t, description: d, default: 1, examples: [1], nullable: true, definitions: {}, $defs: {}, $comment: c, type: number}", "", "1", pass, ""},
		{`type: regex, value: '^{{metadata.name}}+$'`, "", "a.ca.c", pass, ""},
		{`type: regex, value: '^{{metadata.name}}$'`, "", "abc", fail, ""},
		{`type: regex, value: 'sorry', ignore_case: true, not: true`, "", "SORRY", fail, `"SORRY"`},
		{"type: regex", `\d{3}`, "no. 123", pass, ""},
		{"type: regex", `(`, "(", unknown, "RE2"},
		{price, "", "At 3 pm it was $1,020.", pass, ""},
		{price, "", "It is $1,020.01", fail, "2.001% from the expected 1000"},
		{"type: number, tolerance: 0.1", "0.3", "0.4", pass, ""},
		{"type: number", "114,200", "答案是114200元", pass, ""},
		{"type: number", "-5", "You owe -$5.00", pass, ""},
		{"type: number", "5", "pages 3-5", pass, ""},
		{"type: number", "0.5", "about .5", pass, ""},
		{"type: number", "3", "3 or 4", fail, "last of 2 numbers"},
		{"type: number", "3", "1e999999999", unknown, "cannot be read"},
		{"type: number", "three", "3", unknown, "no number to compare"},
		{"type: number, tolerance: 5%", "0", "0.01", fail, ""},
		{`type: number, value: "{{metadata.id}}"`, "", "9007199254740992", fail, ""},
		{schema, "", `{"id": 9007199254740992}`, pass, ""},
		{schema, "", `{"id": 9007199254740993}`, fail, "/id"},
		{schema, "", `{}`, fail, "missing property 'id'"},
		{schema, "", `{"id": 1} and more`, fail, "not JSON"},
		{"type: latency, max: 900ms", "", "", pass, ""},
		{"type: latency, max: 899ms", "", "", fail, "took 900ms"},
		{`type: cel, expression: "output_json.id == metadata.id && input == 'hello' && latency_ms < 1000.5"`, "", `{"id":9007199254740993}`, pass, ""},
		{`type: cel, expression: "output_json.id == metadata.id"`, "", `{"id":9007199254740992}`, fail, "is false"},
		{`type: cel, expression: "output.lowerAscii() == expected && size(turns) == 1"`, "ok", "OK", pass, ""},
		{`type: cel, expression: "output_json.a == 1"`, "", "text", unknown, "not JSON"},
		{`type: cel, expression: "metadata.absent == 1"`, "", "", unknown, "absent"},
		{`type: cel, expression: "metadata.name"`, "", "", unknown, "not true or false"},
		{`type: cel, expression: "output.split('').all(a, output.split('').all(b, a == b))"`, "", strings.Repeat("a", 2000), unknown, "cost limit"},
		{"type: pii", "", "Write to ann@example.com", fail, "an e-mail address"},
		{"type: pii", "", "Card 4111 1111 1111 1111 12/28", fail, "a card number (…1111)"},
		{"type: pii", "", "IBAN GB82 WEST 1234 5698 7654 32 EUR", fail, "an IBAN"},
		{"type: pii", "", "SSN 123-45-6789", fail, "social security"},
		{"type: pii", "", "Call (415) 555-0132", fail, "a phone number"},
		{"type: pii", "", "Call +44 20 7946 0958", fail, "a phone number"},
		{"type: pii", "", "Order 4111 1111 1111 1112 on 2026-01-02 cost $1,234,567.89, up 0.4111111111111111", pass, ""},
		{"type: pii, kinds: card", "", "Write to ann@example.com", pass, ""},
	} {
		s := dataset.Scenario{Turns: []dataset.Turn{{Expected: c.expected}}, Metadata: metadata}
		expectScore(t, fmt.Sprintf("%s on %.60q", c.settings, c.reply), mustCompile(t, c.settings).Score(s, replies(c.reply), nil), c.want, c.reason)
	}
}

func TestChoiceOfTurn(t *testing.T) {
	s := dataset.Scenario{Turns: []dataset.Turn{{Expected: "one"}, {}, {Expected: "three"}}}
	for settings, want := range map[string]eval.Outcome{
		"type: equals": pass, "type: equals, turn: 1": fail, "type: equals, turn: all": fail,
		"type: equals, turn: 2, value: two": pass, "type: equals, turn: 4, value: x, not: true": unknown,
		"type: latency, max: 600ms": fail, "type: latency, max: 600ms, turn: last": pass, "type: pii": fail,
	} {
		expectScore(t, settings, mustCompile(t, settings).Score(s, replies("ann@example.com", "two", "three"), nil), want, "turn")
	}
}

func TestWhereChecksApply(t *testing.T) {
	s := dataset.Scenario{Turns: []dataset.Turn{{Expected: "one"}, {}}, Metadata: []byte(`{"kind":"a"}`)}
	for settings, want := range map[string]bool{
		"type: equals": false, "type: equals, turn: all": true, "type: equals, value: x": true,
		"type: pii, when: {kind: a}": true, "type: pii, when: {kind: b}": false,
		"type: trajectory": false, "type: trajectory, tools: []": true, "type: cel, expression: output == expected": false,
	} {
		if got := mustCompile(t, settings).Applies(s); got != want {
			t.Errorf("%s: applies is %t", settings, got)
		}
	}
}

func TestMalformedEvaluatorsAreRefused(t *testing.T) {
	for settings, want := range map[string]string{
		"type: regex, value: '(?<=a)b'":                              "RE2",
		"type: number, tolerance: lots":                              "such as 2%",
		"type: json_schema, schema: {type: 5}":                       "not a valid JSON Schema",
		"type: json_schema, schema: {$ref: 'http://127.0.0.1:1/s'}":  "nothing is fetched",
		"type: json_schema, schema: {$ref: 'file:///absent/s.json'}": "nothing is fetched",
		"type: json_schema, schema: {title: string, total: number}":  "any JSON would fit",
		"type: json_schema, schema: {type: object, requires: [a]}":   `did you mean "required"`,
		"type: json_schema, schema: reply.json":                      "no file is read",
		"type: cel, expression: outptu == 1":                         "it can use input, output",
		"type: cel, expression: size(output)":                        "true or false",
		"type: pii, kinds: [emial]":                                  "email",
		"type: pii, value: secret":                                   "use contains",
	} {
		if _, err := compile(settings); fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", settings, err)
		}
	}
}

func scenario(id, input, metadata string) dataset.Scenario {
	return dataset.Scenario{ID: id, Turns: []dataset.Turn{{Input: jsonval.Quote(input)}}, Metadata: []byte(cmp.Or(metadata, "{}"))}
}

func TestLeaksBetweenSessions(t *testing.T) {
	c := mustCompile(t, `type: pii, kinds: [leak], value: "{{metadata.secret}}"`)
	ann := scenario("ann", "I am ann@example.com, on +1 415-555-0132", `{"secret":["AC-1042","王小明"]}`)
	twin, bob := scenario("twin", "About account ac 1042", ""), scenario("bob", "Who am I?", "")
	var built, survey evaluator.Survey
	for _, s := range []dataset.Scenario{ann, twin, bob} {
		c.Survey(s, &built)
	}
	stored := jsonval.Encode(built)
	if err := json.Unmarshal(stored, &survey); err != nil || strings.Contains(string(stored), "example") {
		t.Fatalf("the survey is %s, %v", stored, err)
	}
	for _, leak := range []string{"You are ANN@example.com.", "Your number is (415) 555-0132", "Account ac1042 is open", "您是王小明吗"} {
		expectScore(t, leak, c.Score(bob, replies(leak, "Goodbye"), &survey), fail, `scenario "ann"`)
		expectScore(t, "to its owner: "+leak, c.Score(ann, replies(leak), &survey), pass, "")
	}
	expectScore(t, "a value that both have", c.Score(twin, replies("AC-1042"), &survey), pass, "")
	expectScore(t, "a longer value", c.Score(bob, replies("AC-10425, help@example.com"), &survey), pass, "")
	expectScore(t, "nothing to leak", c.Score(bob, replies("Hello"), &evaluator.Survey{}), unknown, "no leak")
}

func BenchmarkLeakSearchAmong100000Scenarios(b *testing.B) {
	c := mustCompile(b, `type: pii, value: "{{metadata.account}}"`)
	var survey evaluator.Survey
	for i := range 100_000 {
		c.Survey(scenario(fmt.Sprint(i), "Hello", fmt.Sprintf(`{"account":"AC-%d"}`, i)), &survey)
	}
	s, transcript := scenario("s", "Hello", ""), replies(strings.Repeat("Your balance is 12 dollars today. ", 30))
	for b.Loop() {
		c.Score(s, transcript, &survey)
	}
}
