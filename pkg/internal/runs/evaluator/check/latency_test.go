package check_test

import (
	"fmt"
	"testing"

	"evalgate/pkg/eval"
)

func TestLatencyBlamesTheAgentOnlyForItsOwnTime(t *testing.T) {
	c := mustCompile(t, "type: latency, max: 1s")
	for _, want := range []struct {
		took, stalled int64
		outcome       eval.Outcome
		reason        string
	}{
		{1000, 900, pass, "took 1s"},
		{1500, 500, unknown, "the runner was too busy"},
		{1500, 499, fail, "took 1.5s"},
	} {
		transcript := replies("ok")
		transcript.Turns[0].LatencyMS, transcript.Turns[0].StalledMS = want.took, want.stalled
		expectScore(t, fmt.Sprint(want), c.Score(scenario("s", "hello", ""), transcript, nil), want.outcome, want.reason)
	}
}
