package check_test

import (
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
)

func TestSilenceIsNoEvidenceOfAbsence(t *testing.T) {
	acted, refused, thought := replies(""), replies(""), replies("")
	acted.Turns[0].Tools = []eval.ToolCall{{Name: "transfer"}}
	refused.Turns[0].Status = 403
	thought.Turns[0].Reasoning = "hm"
	for _, settings := range []string{"type: pii", "type: contains, value: x, not: true, turn: all", "type: regex, value: x, not: true, turn: all"} {
		c := mustCompile(t, settings)
		for _, silent := range []eval.Transcript{replies(""), replies(" \n", "\u200b"), thought} {
			expectScore(t, settings, c.Score(dataset.Scenario{}, silent, nil), unknown, "said nothing")
		}
		for _, answered := range []eval.Transcript{replies("ok", ""), acted, refused} {
			expectScore(t, settings, c.Score(dataset.Scenario{}, answered, nil), pass, "")
		}
	}
	expectScore(t, "the last turn", mustCompile(t, "type: contains, value: x, not: true").Score(dataset.Scenario{}, replies("ok", ""), nil), unknown, "said nothing")
	expectScore(t, "a ban on silence", scoreReply(mustCompile(t, `type: equals, value: "", not: true`), "", ""), fail, "")
	expectScore(t, "silence as the answer", scoreReply(mustCompile(t, `type: equals, value: ""`), "", ""), pass, "")
}

func TestExtractCannotEmptyTheExpectedText(t *testing.T) {
	c := mustCompile(t, `type: equals, extract: 'Answer: ?([A-D]?)'`)
	expectScore(t, "emptied", scoreReply(c, "Answer: (B)", "Answer: no idea"), unknown, "leaves nothing of the expected")
	expectScore(t, "kept", scoreReply(c, "Answer: B", "Answer: B"), pass, "")
}

func TestNotReadsEveryMatchUnlessOneIsPicked(t *testing.T) {
	const settings = `type: contains, value: bad, not: true, extract: 'A: (\w+)'`
	expectScore(t, "no pick", scoreReply(mustCompile(t, settings), "", "A: ok A: bad"), fail, "another match")
	expectScore(t, "outside", scoreReply(mustCompile(t, settings), "", "A: ok A: fine, not bad"), pass, "")
	expectScore(t, "first", scoreReply(mustCompile(t, settings+", pick: first"), "", "A: ok A: bad"), pass, "")
	expectScore(t, "last", scoreReply(mustCompile(t, settings+", pick: last"), "", "A: bad A: ok"), pass, "")
}
