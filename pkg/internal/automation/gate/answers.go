package gate

import (
	"fmt"
	"strconv"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/runs/report"
)

// The openings of a failure's message.
const (
	worse      = "The agent did not pass the gate."
	unmeasured = "Could not measure the agent."
	refused    = "The gate was not set up to run."
)

// The bytes of a run's summary. They leave room for a few more lines within CodePipeline's limits.
const (
	passBytes    = 1800
	failureBytes = 4500
)

func mention(run string) string {
	if run == "" {
		return ""
	}
	return " Run " + run + "."
}

// Refusal answers a job that the gate cannot be asked about.
func Refusal(err error) Answer { return refusal(token{}, err) }

func refusal(t token, err error) Answer {
	answer := Answer{State: Misconfigured, Run: t.Run, Text: refused + mention(t.Run) + "\n" + err.Error()}
	if fault.CodeOf(err) == fault.Forbidden {
		answer.State = Denied
	}
	return answer
}

func waiting(run eval.Run) Answer {
	return Answer{
		State: Waiting, Run: run.ID, Percent: min(100*run.Total()/max(run.Attempts, 1), 99),
		Text: fmt.Sprintf("Run %s: %d of %d attempts done, %d failed, %d errors", run.ID, run.Total(), run.Attempts, run.Failed, run.Errors),
	}
}

func verdictOf(run eval.Run) Answer {
	state, opening := Unmeasured, unmeasured
	switch {
	case run.Status == eval.Completed && run.Verdict == eval.Pass:
		return Answer{State: Passed, Run: run.ID, Text: report.Brief(run, passBytes), Variables: variables(run)}
	case run.Status == eval.Refused:
		state, opening = Misconfigured, refused
	case run.Verdict == eval.Fail && run.Comparison != nil && run.Comparison.Outcome == eval.Fail:
		state, opening = Worse, "The agent got worse."
	case run.Verdict == eval.Fail:
		state, opening = Worse, worse
	}
	text := fmt.Sprintf("%s\n%s\nDetails: evalgate run show %s --project %s", opening, report.Brief(run, failureBytes), run.ID, run.Project)
	return Answer{State: state, Run: run.ID, Text: text}
}

// variables are always all there, since an action that names a missing one fails.
func variables(run eval.Run) map[string]string {
	number := func(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }
	baseline := "none"
	if run.Comparison != nil {
		baseline = run.Comparison.Baseline
	}
	return map[string]string{
		"RunId": run.ID, "Verdict": string(run.Verdict), "PassRate": number(run.PassRate), "Cost": number(run.Spend.Cost),
		"Passed": strconv.Itoa(run.Passed), "Failed": strconv.Itoa(run.Failed), "Errors": strconv.Itoa(run.Errors),
		"Dataset": run.Dataset, "DatasetVersion": strconv.Itoa(run.Version), "Baseline": baseline,
	}
}
