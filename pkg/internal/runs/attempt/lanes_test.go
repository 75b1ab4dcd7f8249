package attempt_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/trace/cloudwatch/cloudwatchtest"
	"evalgate/pkg/internal/trace/tracetest"
)

func TestSixtyFourLanesShareTheirQueriesAndEachGetsItsOwnSpans(t *testing.T) {
	const lanes = 64
	var scenarios []string
	for i := range lanes {
		scenarios = append(scenarios, fmt.Sprintf(`{"scenario_id":"s%d","turns":[{"input":"tool_%[1]d"}],"expected_trajectory":["tool_%[1]d"]}`, i))
	}
	d, logs := newDesk(t, scenarios...), &cloudwatchtest.Logs{Now: time.Now}
	d.Fallback = logs
	d.agent.answer = func(w http.ResponseWriter, r request) {
		turn := tracetest.Turn{Session: r.session(), Start: time.Now(), Input: r.prompt, Output: "done",
			Steps: [][]tracetest.Call{{{Name: r.prompt, Arguments: `{}`, Result: "done"}}}}
		logs.Put("aws/spans", time.Now(), turn.Unified(tracetest.Strands)...)
		say(w, "done")
	}
	r := d.eval(0, "agent: {url: '"+d.agent.url+"', traces: {log_groups: [aws/spans], wait: 15s}}", "concurrency: 4096")
	equal(t, "tally", r.Tally, eval.Tally{Passed: lanes})
	if used := logs.Usage(); used.Throttled > 0 || used.Queries >= lanes {
		t.Errorf("the lanes used %+v", used)
	}
}
