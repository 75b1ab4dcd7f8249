package report_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/report"
)

func TestBriefFitsItsLimitAndDropsNamesBeforeFacts(t *testing.T) {
	long := strings.Repeat("退款", 40)
	run := eval.Run{ID: "d-1", Dataset: "d", Version: 2, Suite: "release", Status: eval.Completed, Summary: eval.Summary{
		Verdict: eval.Fail, Reasons: []string{"a regression"}, Tally: eval.Tally{Passed: 5, Failed: 4},
		Flaky:      eval.ScenarioList{Count: 1, IDs: []string{"two\nlines"}},
		Comparison: &eval.Comparison{NewlyFailing: eval.ScenarioList{Count: 30, IDs: []string{long, long}}},
		Spend:      eval.Spend{Judge: eval.Tokens{Input: 10, Output: 2}, Cost: 0.25},
	}}
	want := "FAIL: release on d@2: 5 passed, 4 failed, 0 errors\nRun d-1\na regression\nNewly failing: 30\nOnly flaky: 1\nCost: $0.2500 (10 tokens in, 2 out)"
	if got := report.Brief(run, 200); got != want {
		t.Errorf("got:\n%s", got)
	}
	if got := report.Brief(run, 2000); !strings.Contains(got, long+", …)\nOnly flaky: 1 (two lines)") {
		t.Errorf("got:\n%s", got)
	}
	run.Suite = long
	for limit := range 1000 {
		if got := report.Brief(run, limit); len(got) > limit || !utf8.ValidString(got) {
			t.Fatalf("limit %d: %q", limit, got)
		}
	}
}
