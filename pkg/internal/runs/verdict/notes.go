package verdict

import (
	"fmt"
	"strings"

	"evalgate/pkg/eval"
)

// maxNamed is how many things one sentence names.
const maxNamed = 5

type notes []string

func (n *notes) add(applies bool, format string, args ...any) {
	if applies {
		*n = append(*n, fmt.Sprintf(format, args...))
	}
}

// Notes returns what a reader of the verdict alone might wrongly assume: what was overruled, retried, filtered,
// not run or not checked. Every form of report and export carries these.
func Notes(run eval.Run) []string {
	var n notes
	n.add(run.Overruled.Scores > 0, "people overruled %s, and %s would not have passed otherwise",
		Plural(run.Overruled.Scores, "score"), Plural(run.Overruled.Attempts, "attempt"))
	n.add(run.Unfinished > 0, "%d of %d attempts never ran to their end, and count as errors", run.Unfinished, run.Attempts)
	n = append(n, savingNotes(run)...)
	n.add(len(run.Tries) > 1, "errors were retried: %s", tries(run.Tries))
	n.add(run.Timeouts > 0, "the agent timed out %s, which the latency figures include", Plural(run.Timeouts, "time"))
	n.add(runnerWasBottleneck(run), "the runner was the bottleneck: %d attempts waited for its cores or memory, "+
		"which makes the latency figures less sure; lower concurrency, or give it more", run.HeldUp)
	n.add(run.Filtered, "a filter chose the scenarios, so this is not the whole dataset")
	n.add(run.Erased > 0, "an erasure has since removed the text of %s, which the figures still count", Plural(run.Erased, "scenario"))
	n = append(n, run.Rescoring...)
	if run.Monitor != nil {
		n = append(n, run.Monitor.Notes...)
	}
	n.add(len(run.Unchecked) > 0, "no evaluator checks this ground truth: %s", strings.Join(run.Unchecked, ", "))
	for _, e := range run.Evaluators {
		n.add(e.Total() == 0 && run.Passed+run.Failed > 0, "evaluator %q scored no attempt", e.Name)
		n.add(e.Advisory && e.Failed+e.Errors > 0, "evaluator %q is advisory, so its %s and %s decide no attempt",
			e.Name, Plural(e.Failed, "failure"), Plural(e.Errors, "error"))
	}
	if run.Comparison != nil {
		n = append(n, Caveats(*run.Comparison)...)
	}
	return n
}

// tries words counts such as {17, 2, 1}.
func tries(attempts []int) string {
	var parts notes
	for i, count := range attempts {
		parts.add(i == 0 && count > 0, "%s needed 1 try", Plural(count, "attempt"))
		parts.add(i > 0 && count > 0, "%s needed %d tries", Plural(count, "attempt"), i+1)
	}
	return strings.Join(parts, ", ")
}

// Plural returns a count with its noun, which must be regular.
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func someOf(ids []string) string {
	if len(ids) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(ids[:maxNamed], ", "), len(ids)-maxNamed)
	}
	return strings.Join(ids, ", ")
}

func counts(t eval.Tally) string {
	text := fmt.Sprintf("%d of %d attempts passed", t.Passed, t.Total())
	if t.Errors > 0 {
		text += fmt.Sprintf(" and %d could not be measured", t.Errors)
	}
	return text
}

// percent has enough digits that one attempt in a million shows.
func percent(rate float64) string {
	if rate > 0.999 || rate < 0.001 {
		return fmt.Sprintf("%.6g%%", 100*rate)
	}
	return fmt.Sprintf("%.4g%%", 100*rate)
}

// points words a difference of two pass rates.
func points(difference float64) string {
	if number := fmt.Sprintf("%.3g", 100*difference); number != "1" {
		return number + " points"
	}
	return "1 point"
}
