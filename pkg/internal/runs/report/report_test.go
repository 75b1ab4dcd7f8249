package report_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"testing"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/report"
)

// failedRun is a source whose every scenario failed its one trial.
type failedRun struct {
	scenarios   int
	annotations []eval.Annotation
	// broken, unless nil, follows the first attempt.
	broken error
}

func (f failedRun) run() eval.Run {
	return eval.Run{ID: "r", Status: eval.Completed, Trials: 1, Summary: eval.Summary{Verdict: eval.Fail, Tally: eval.Tally{Failed: f.scenarios}}}
}

func (f failedRun) Annotations(context.Context, string) ([]eval.Annotation, error) {
	return f.annotations, nil
}

func (f failedRun) Agreement(context.Context, string) (eval.Agreement, error) {
	return eval.Agreement{}, nil
}

func (f failedRun) Scenarios(context.Context, string) iter.Seq2[eval.ScenarioResult, error] {
	return func(yield func(eval.ScenarioResult, error) bool) {
		for i := 0; i < f.scenarios && yield(eval.ScenarioResult{ID: fmt.Sprint(i), Tally: eval.Tally{Failed: 1}}, nil); i++ {
		}
	}
}

func (f failedRun) Attempts(context.Context, string, eval.AttemptQuery) iter.Seq2[eval.Attempt, error] {
	return func(yield func(eval.Attempt, error) bool) {
		var err error
		for i := 0; i < f.scenarios && yield(eval.Attempt{Number: i, Scenario: fmt.Sprint(i), Outcome: eval.Fail, Reason: "wrong"}, err); i++ {
			err = f.broken
		}
	}
}

var formats = map[string]func(context.Context, io.Writer, report.Source, eval.Run) error{
	"terminal": report.Terminal, "markdown": report.Markdown, "html": report.HTML, "junit": report.JUnit,
}

func TestReportsForPeopleShowAgreementAndWhatWentUnchecked(t *testing.T) {
	source := failedRun{scenarios: 100_000, annotations: []eval.Annotation{
		{Attempt: 0, Judged: true, Original: eval.Pass, Outcome: eval.Pass},
		{Attempt: 1, Judged: true, Original: eval.Fail, Outcome: eval.Fail},
		{Attempt: 2, Judged: true, Original: eval.Fail, Outcome: eval.Pass},
	}}
	run := source.run()
	run.Unchecked, run.Evaluators, run.PassRate = []string{"assertions"}, []eval.Slice{{Name: "idle"}}, 0.99999
	for _, format := range []string{"terminal", "markdown", "html"} {
		var out strings.Builder
		if err := formats[format](t.Context(), &out, source, run); err != nil || out.Len() > 200<<10 {
			t.Fatalf("%s: %d bytes, %v", format, out.Len(), err)
		}
		for _, want := range []string{"2 of 3 reviewed", "kappa 0.40", "ground truth: assertions", "scored no attempt", "99.9%"} {
			if !strings.Contains(out.String(), want) {
				t.Errorf("%s lacks %q", format, want)
			}
		}
	}
}

func TestAReportIsNeverSilentlyPartial(t *testing.T) {
	source := failedRun{scenarios: 5, broken: errors.New("connection lost")}
	for format, write := range formats {
		if err := write(t.Context(), io.Discard, source, source.run()); !errors.Is(err, source.broken) {
			t.Errorf("%s: %v", format, err)
		}
	}
}

func TestJUnitOfARunThatDidNotCompleteHasAnError(t *testing.T) {
	for _, status := range []eval.Status{eval.Running, eval.Cancelled, eval.Stopped, eval.Refused} {
		run := eval.Run{Status: status, Summary: eval.Summary{Verdict: eval.Error, Rules: []eval.Rule{{Outcome: eval.Pass}}}}
		var out strings.Builder
		if err := report.JUnit(t.Context(), &out, failedRun{}, run); err != nil || !strings.Contains(out.String(), "<error ") {
			t.Errorf("%s: %v\n%s", status, err, &out)
		}
	}
}

func BenchmarkReportsOf100000Scenarios(b *testing.B) {
	source := failedRun{scenarios: 100_000}
	for format, write := range formats {
		b.Run(format, func(b *testing.B) {
			for b.Loop() {
				if err := write(b.Context(), io.Discard, source, source.run()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
