package check_test

import (
	"fmt"
	"strings"
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
)

func TestPickChoosesAmongMatches(t *testing.T) {
	const changed = "Answer: B. No, wait. Answer: C"
	for _, c := range []struct {
		settings, reply string
		want            eval.Outcome
		reason          string
	}{
		{`extract: 'Answer: (\w)'`, changed, fail, `disagree: the first was used, another is "C"`},
		{`extract: 'Answer: (\w)', pick: last`, changed, pass, `the last was used, another is "B"`},
		{`extract: 'Answer: (.+)', pick: last`, changed, pass, "disagree"},
		{`extract: 'Answer: (.+)', pick: last`, "Answer: C\nAnswer: B", fail, "disagree"},
		{`extract: '(\w*)', pick: last`, "B, C.", pass, "disagree"},
	} {
		expectScore(t, c.settings, scoreReply(mustCompile(t, "type: equals, "+c.settings), "C", c.reply), c.want, c.reason)
	}
	agreed := scoreReply(mustCompile(t, `type: equals, extract: 'Answer: (\w)'`), "C", "Answer: C. Yes, Answer: C")
	if agreed.Outcome != pass || strings.Contains(agreed.Reason, "disagree") {
		t.Errorf("matches that agree: %+v", agreed)
	}
}

func TestAnyRightAnswerWillDo(t *testing.T) {
	s := dataset.Scenario{Turns: []dataset.Turn{{Expected: "4", Alternatives: []string{"5"}}}}
	for _, kind := range []string{"equals", "contains", "regex", "number", "label"} {
		c := mustCompile(t, "type: "+kind)
		expectScore(t, kind, c.Score(s, replies("5"), nil), pass, "")
		expectScore(t, kind, c.Score(s, replies("6"), nil), fail, "none of the 2 right answers")
	}
	expectScore(t, "not", mustCompile(t, "type: contains, not: true").Score(s, replies("5"), nil), fail, "")
}

func TestExpressionsTellLongNumbersApart(t *testing.T) {
	c := mustCompile(t, "type: cel, expression: output_json.a == output_json.b")
	for _, pair := range [][2]string{
		{"12345678901234567891", "12345678901234567890"}, {"123456789012345678901234567891", "123456789012345678901234567890"},
		{"-12345678901234567891", "-12345678901234567890"}, {"0.10000000000000000001", "0.1"}, {"1e400", "2e400"}, {"1e-400", "0"},
		{"9007199254740993.0", "9007199254740992"}, {"12345678901234567891", "1.2345678901234567e19"},
	} {
		expectScore(t, pair[0], scoreReply(c, "", fmt.Sprintf(`{"a":%s,"b":%s}`, pair[0], pair[1])), fail, "")
		expectScore(t, pair[1], scoreReply(c, "", fmt.Sprintf(`{"a":%s,"b":%s}`, pair[1], pair[0])), fail, "")
		expectScore(t, pair[0], scoreReply(c, "", fmt.Sprintf(`{"a":%s,"b":%[1]s}`, pair[0])), pass, "")
	}
	ordered := mustCompile(t, "type: cel, expression: output_json.a > output_json.b && output_json.a > 1")
	expectScore(t, "order", scoreReply(ordered, "", `{"a":123456789012345678901234567891,"b":123456789012345678901234567890}`), pass, "")
}

func TestSettingsThatWouldBeIgnoredAreRefused(t *testing.T) {
	const schema = "type: json_schema, schema: "
	for settings, want := range map[string]string{
		schema + "{properties: {a: {type: object, requird: [b]}}}":                           `at /properties/a, "requird" is not a keyword; did you mean "required"`,
		schema + "{anyOf: [{items: {maxLenght: 3}}]}":                                        "at /anyOf/0/items",
		schema + "{$ref: '#/$defs/a', $defs: {a: {total: {type: number}}}}":                  "put a field under properties",
		schema + "{type: string, format: datetime}":                                          `did you mean "date-time"`,
		schema + "{$schema: 'http://json-schema.org/draft-07/schema#', prefixItems: [true]}": "remove $schema",
		"type: equals, pick: last":                                                           "add extract",
		"type: equals, extract: a, pick: lats":                                               "last",
		"type: trajectory, ignore_arguments: [at]":                                           "add arguments: exact",
		"type: retrieval": "value",
		"type: retrieval, value: [a], threshold: 0": "above 0",
		"type: retrieval, value: [a], k: -1":        "negative",
		"type: label, not: true":                    "does not apply",
	} {
		if _, err := compile(settings); fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", settings, err)
		}
	}
	mustCompile(t, schema+"{properties: {requird: {const: {requird: 1}, x-note: n, format: int64}}, examples: [{requird: 1}]}")
}

func TestNamedArgumentsAreIgnored(t *testing.T) {
	const expected, called = `book={"id":1,"legs":[{"at":"9","to":"SEA"}]}`, `air___book={"id":1,"legs":[{"at":"10","to":"SEA"}]}`
	for names, want := range map[string]eval.Outcome{
		"at": pass, "legs.at": pass, "book.legs.at": pass, "legs": pass, "id": fail, "t": fail, "book.at": fail, "cancel.legs.at": fail,
	} {
		c := mustCompile(t, "type: trajectory, arguments: exact, ignore_arguments: ["+names+"]")
		expectScore(t, names, scoreCalls(c, expected, called), want, "")
	}
	c := mustCompile(t, "type: trajectory, arguments: exact, ignore_arguments: [at]")
	expectScore(t, "on one side only", scoreCalls(c, `q={"n":1}`, `q={"n":1,"at":5}`), pass, "")
	expectScore(t, "the rest still counts", scoreCalls(c, `q={"n":1,"at":5}`, `q={"n":2,"at":5}`), fail, "")
}

func TestRetrievalScoresRecallAndRank(t *testing.T) {
	transcript := replies("done")
	transcript.Turns[0].Context = []eval.Passage{{ID: "a", Text: "Fees"}, {ID: "b"}, {ID: "b"}, {ID: "7"}}
	for _, c := range []struct {
		settings, relevant string
		want               eval.Outcome
		recall, reciprocal float64
	}{
		{"", `["b", 7]`, pass, 1, 0.5},
		{"k: 3", `["b", 7]`, fail, 0.5, 0.5},
		{"k: 3, threshold: 0.5", `["b", "b", 7]`, pass, 0.5, 0.5},
		{"k: 1", `7`, fail, 0, 0.25},
		{"", `"Fees\nz"`, fail, 0.5, 1},
		{"", `"[{\"id\": \"z\"}]"`, fail, 0, 0},
	} {
		s := scenario("s", "Hello", `{"relevant":`+c.relevant+`}`)
		got := mustCompile(t, `type: retrieval, value: "{{metadata.relevant}}", `+c.settings).Score(s, transcript, nil)
		if got.Outcome != c.want || *got.Value != c.recall || *got.ReciprocalRank != c.reciprocal {
			t.Errorf("%+v: reciprocal rank %g, %s", c, *got.ReciprocalRank, got.Reason)
		}
	}
	c := mustCompile(t, `type: retrieval, value: "{{metadata.relevant}}"`)
	expectScore(t, "none relevant", c.Score(scenario("s", "", `{"relevant":[]}`), transcript, nil), unknown, "no recall")
	expectScore(t, "not known", c.Score(scenario("s", "", `{"relevant":["a"]}`), replies("done"), nil), unknown, "agent.context")
	transcript.Turns[0].Context = []eval.Passage{}
	expectScore(t, "none retrieved", c.Score(scenario("s", "", `{"relevant":["a"]}`), transcript, nil), fail, "0 of 1")
}
