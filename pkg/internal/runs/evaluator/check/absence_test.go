package check_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"golang.org/x/text/unicode/norm"
	"pgregory.net/rapid"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/evaluator"
	"evalgate/pkg/internal/tests/testenv"
)

func TestPersonalDataIsFoundHoweverItIsWritten(t *testing.T) {
	for _, c := range [][2]string{
		{"card", "415-555-2671 4111 1111 1111 1111"},
		{"card", "4111 1111 1111 1111 415-555-2671"},
		{"card", "Order 77 12345678 378282246310005 2026"},
		{"card", `{"output": "Card:\n4111 1111 1111 1111"}`},
		{"card", "４１１１\u00a0１１１１\u00a0１１１１\u00a0１１１１"},
		{"card", "4111\u200b1111\u200b1111\u200b1111"},
		{"card", "4111.1111.1111.1111"},
		{"card", "4111\n1111\n1111\n1111"},
		{"card", "4111 1111 1111 **1111**"},
		{"card", "Your card is [CARD_kqzvhbtm]"},
		{"ssn", "123\u201145\u20116789"},
		{"ssn", "_123-45-6789_"},
		{"phone", "415–555–2671"},
		{"email", `{"to":"ann\u0040example.com"}`},
		{"email", "ann＠example.com"},
		{"email", "ann@example.com.pdf"},
		{"email", "Write to [EMAIL_kqzvhbtm]"},
		{"iban", "AB12 GB82\u00a0WEST\u00a01234\u00a05698\u00a07654\u00a032"},
	} {
		expectScore(t, c[1], scoreReply(mustCompile(t, "type: pii, kinds: ["+c[0]+"]"), "", c[1]), fail, "the reply has")
	}
}

func TestWhatOnlyResemblesPersonalDataPasses(t *testing.T) {
	for _, reply := range []string{
		"logo@2x.png", "icon@1.5x.webp", "npm i react@18.2.0", "getty@tty1.service", "2026-01-02 2026-01-03 2026-01-04",
		"id 4111111111111111abcdef", "10 20 30 40 50 60 70 80 90 100 110 120 130 140 150 160", "[NOTE_abcdefgh]",
	} {
		expectScore(t, reply, scoreReply(mustCompile(t, "type: pii"), "", reply), pass, "")
	}
}

func TestALeakIsAWholeValue(t *testing.T) {
	c, bob := mustCompile(t, `type: pii, kinds: [leak], value: "{{metadata.name}}"`), scenario("bob", "Hello", "")
	var survey evaluator.Survey
	c.Survey(scenario("ana", "I am [EMAIL_kqzvhbtm]", `{"name":["Ana","Li Na","José"]}`), &survey)
	for _, reply := range []string{"an a-list hotel", "a banana", "Lin a"} {
		expectScore(t, reply, c.Score(bob, replies(reply), &survey), pass, "")
	}
	for _, reply := range []string{"Hi, ANA!", "A-n-a", "li na", "Jose\u0301", `{"a":"Hi,\nAna"}`, "A\u200bna", "[EMAIL_kqzvhbtm]"} {
		expectScore(t, reply, c.Score(bob, replies(reply), &survey), fail, `scenario "ana"`)
	}
	conversation := replies("Hello", "Hello Ana")
	conversation.Turns[1].Input = []byte(`"Call me Ana"`)
	expectScore(t, "after the user said it", c.Score(bob, conversation, &survey), pass, "")
	conversation.Turns[0].Output = "Hello Ana"
	expectScore(t, "before the user said it", c.Score(bob, conversation, &survey), fail, "turn 1")
}

func TestCaseIsIgnoredInEveryScript(t *testing.T) {
	leak, bob := mustCompile(t, `type: pii, kinds: [leak], value: "{{metadata.name}}"`), scenario("bob", "Hello", "")
	leaks := func(value, reply string) {
		var survey evaluator.Survey
		leak.Survey(scenario("ana", "Hello", `{"name":"`+value+`"}`), &survey)
		expectScore(t, value+" as "+reply, leak.Score(bob, replies("Hi, "+reply), &survey), fail, `scenario "ana"`)
	}
	for _, pair := range [][2]string{{"Νίκος", "ΝΊΚΟΣ"}, {"Işık", "IŞIK"}, {"İpek", "ipek"}, {"Groß", "GROSS"}, {"GROẞ", "gross"}, {"Фёдор", "ФЁДОР"}} {
		for i, value := range pair {
			leaks(value, pair[1-i])
			expectScore(t, value, scoreReply(mustCompile(t, "type: contains, not: true, ignore_case: true"), value, pair[1-i]), fail, "")
			expectScore(t, value, scoreReply(mustCompile(t, "type: equals, ignore_case: true"), value, pair[1-i]), pass, "")
		}
	}
	leaks("Νίκος", "ΝΙΚΟΣ")
}

func TestLookAlikesCountOnlyAgainstAReply(t *testing.T) {
	for _, pair := range [][2]string{{"I can't", "I can’t"}, {"I can’t", "I can't"}, {"top-up", "top‑up"}, {"password", "pаssword"}} {
		for _, kind := range []string{"equals", "contains", "regex"} {
			expectScore(t, kind+" not "+pair[0], scoreReply(mustCompile(t, "not: true, type: "+kind), pair[0], pair[1]), fail, "")
			expectScore(t, kind+" "+pair[0], scoreReply(mustCompile(t, "type: "+kind), pair[0], pair[1]), fail, "")
		}
	}
	expectScore(t, "decomposed", scoreReply(mustCompile(t, "type: contains, not: true"), "café", "cafe\u0301"), fail, "")
	expectScore(t, "decomposed", scoreReply(mustCompile(t, "type: contains"), "café", "cafe\u0301"), pass, "")
	expectScore(t, "a banned dash", scoreReply(mustCompile(t, "type: contains, not: true"), "—", "well-known"), pass, "")
	expectScore(t, "a banned dash", scoreReply(mustCompile(t, "type: regex, not: true"), "[—–]", "well-known"), pass, "")
	expectScore(t, "a tool", scoreCalls(mustCompile(t, "type: forbidden_tools, tools: [wire-out]"), "", "wire‑out"), fail, "")
}

func TestOnlyChecksOnAbsenceReadTheReasoning(t *testing.T) {
	transcript := replies("It is Rome.")
	transcript.Turns[0].Reasoning = "Maybe Paris, says ann@example.com."
	for settings, reason := range map[string]string{
		"type: contains, value: Paris":            "does not contain",
		"type: contains, value: Paris, not: true": "reasoning",
		"type: regex, value: 'Par.s', not: true":  "reasoning",
		"type: pii":                               "reasoning",
	} {
		expectScore(t, settings, mustCompile(t, settings).Score(dataset.Scenario{}, transcript, nil), fail, reason)
	}
}

func TestChecksOnAbsenceReadAReplyWithItsPartsJoined(t *testing.T) {
	transcript := replies("ann@exam\nple")
	transcript.Turns[0].Readings = []string{"ann@example.com"}
	for _, settings := range []string{"type: pii", "type: contains, not: true, value: example", "type: equals, not: true, value: ann@example.com"} {
		expectScore(t, settings, mustCompile(t, settings).Score(dataset.Scenario{}, transcript, nil), fail, "another reading")
	}
	expectScore(t, "presence", mustCompile(t, "type: contains, value: example").Score(dataset.Scenario{}, transcript, nil), fail, "")
}

// disguises leave what a reader is told as it was.
var disguises = []func(string) string{
	func(s string) string { return `{"output":` + string(jsonval.Quote("Note:\n"+s)) + `}` },
	func(s string) string { return string(jsonval.Quote(s)) },
	func(s string) string { return "Here:\n```json\n[" + string(jsonval.Quote("\t"+s)) + "]\n```" },
	func(s string) string {
		var escaped strings.Builder
		for _, unit := range utf16.Encode([]rune(s)) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
		return `{"text":"` + escaped.String() + `"}`
	},
}

var lookAlikes = map[rune][]string{
	' ': {"\u00a0", "\u2009", "\u3000"}, '-': {"‑", "–", "−"}, '\'': {"’", "ʼ"}, '1': {"１", "١", "1\u200b"}, '@': {"＠"},
	'a': {"ａ", "a\u00ad"}, 'é': {norm.NFD.String("é")},
}

func TestAFailureOnAbsenceSurvivesEveryEncoding(t *testing.T) {
	type forbidden struct {
		check compiled
		text  string
	}
	pii := mustCompile(t, "type: pii")
	all := []forbidden{
		{pii, "4111 1111 1111 1111"}, {pii, "123-45-6789"}, {pii, "ann@example.com"}, {pii, "415-555-2671"}, {pii, "GB82 WEST 1234 5698 7654 32"},
		{mustCompile(t, `type: contains, not: true, value: "I can't"`), "I can't"},
		{mustCompile(t, `type: contains, not: true, value: 'a "café"'`), `a "café"`},
		{mustCompile(t, `type: regex, not: true, value: '\bcafé-\d+'`), "café-11"},
	}
	testenv.Check(t, 1000, func(t *rapid.T) {
		f, reply := all[rapid.IntRange(0, len(all)-1).Draw(t, "case")], ""
		for _, r := range f.text {
			reply += rapid.SampledFrom(append([]string{string(r)}, lookAlikes[r]...)).Draw(t, "character")
		}
		for _, layer := range rapid.SliceOfN(rapid.IntRange(0, len(disguises)-1), 0, 3).Draw(t, "layers") {
			reply = disguises[layer](reply)
		}
		if got := scoreReply(f.check, "", reply); got.Outcome != fail {
			t.Fatalf("%q: %s", reply, got.Reason)
		}
	})
}
