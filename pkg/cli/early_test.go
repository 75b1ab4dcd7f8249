package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/tests/clitest"
)

func TestEveryReportSaysThatARunStoppedEarly(t *testing.T) {
	r := newGateRig(t)
	var items []string
	for i := range 300 {
		items = append(items, fmt.Sprintf(`{"scenario_id":"s%d","turns":[{"input":"q%[1]d"}]}`, i))
	}
	r.Publish("d", items...)
	url := r.agent(func(string, int) (string, []string) { return "ok", nil })
	suite := r.File("suite.yaml", "dataset: d\nagent: {url: "+url+", response: $.output}\nevaluators: [{type: contains, value: ok}]\ngate: {min_pass_rate: 0.8}")

	early := clitest.JSON[eval.Run](r.CLI, 0, "eval", suite, "--stop", "early")
	r.everyFormSays(early, fmt.Sprintf("stopped early: %d of 300 attempts were not run", 300-early.Passed), "at most 1%")
	if rows := r.table("run", "export", early.ID); len(rows) != early.Passed {
		t.Errorf("the export has %d rows for %d attempts", len(rows), early.Passed)
	}
	r.Exits(2, []string{"run", "approve", early.ID, "--to", r.path("baseline.json")}, "stopped early", "run resume")

	whole := r.run(0, "resume", early.ID)
	if whole.Passed != 300 || whole.NotRun != 0 || strings.Contains(strings.Join(whole.Notes, " "), "early") {
		t.Errorf("resumed, it has %+v, %d not run, and the notes %q", whole.Tally, whole.NotRun, whole.Notes)
	}
	for _, pair := range [][2]string{{whole.ID, early.ID}, {early.ID, whole.ID}} {
		if result := r.Run("run", "compare", pair[0], pair[1]); !strings.Contains(result.Stdout, "cannot compare") {
			t.Errorf("comparing with a sample says %q", result.Stdout+result.Stderr)
		}
	}
}
