package check_test

import (
	"fmt"
	"testing"

	"evalgate/pkg/eval"
)

func TestLatencyBlamesTheAgentOnlyForItsOwnTime(t *testing.T) {
	c := mustCompile(t, "type: latency, max: 1s")
	for _, want := range []struct {
		took, stalled, unread int64
		outcome               eval.Outcome
		reason                string
	}{
		{1000, 900, 0, pass, "took 1s"},
		{1500, 500, 0, unknown, "the runner was too busy"},
		{1500, 499, 0, fail, "took 1.5s"},
		{100, 0, 900, pass, "took 100ms"},
		{100, 0, 901, unknown, "no memory to read it"},
		{1001, 0, 5000, fail, "took 1.001s"},
	} {
		transcript := replies("ok")
		turn := &transcript.Turns[0]
		turn.LatencyMS, turn.StalledMS, turn.UnreadMS = want.took, want.stalled, want.unread
		expectScore(t, fmt.Sprint(want), c.Score(scenario("s", "hello", ""), transcript, nil), want.outcome, want.reason)
	}
}
