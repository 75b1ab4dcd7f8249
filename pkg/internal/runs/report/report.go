// Package report writes runs for people and for CI. Scenario and agent text stays text in every format.
package report

import (
	"context"
	"fmt"
	"iter"
	"math"
	"strings"
	"time"
	"unicode"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/secret"
	"evalgate/pkg/internal/runs/verdict"
)

// Source is where a run's details are read from. The client is one.
type Source interface {
	Scenarios(ctx context.Context, id string) iter.Seq2[eval.ScenarioResult, error]
	Attempts(ctx context.Context, id string, q eval.AttemptQuery) iter.Seq2[eval.Attempt, error]
	Annotations(ctx context.Context, id string) ([]eval.Annotation, error)
	Agreement(ctx context.Context, id string) (eval.Agreement, error)
}

// overview is what the formats for people have in common.
type overview struct {
	eval.Run
	Headline string
	Facts    []Fact
	// Problems has the first attempt that did not pass from each of the first few such scenarios.
	Problems  []eval.Attempt
	Agreement eval.Agreement
}

// Fact is a named line of a report.
type Fact struct{ Name, Value string }

func newOverview(ctx context.Context, source Source, run eval.Run, problems int) (overview, error) {
	run.Notes = verdict.Notes(run)
	o := overview{Run: run, Headline: headline(run), Facts: Facts(run)}
	if run.Total() == 0 {
		return o, nil
	}
	annotations, err := source.Annotations(ctx, run.ID)
	if err != nil {
		return o, err
	}
	if c := verdict.Agreement(annotations); c.Reviewed > 0 {
		kappa := "undefined"
		if c.Kappa != nil {
			kappa = fmt.Sprintf("%.2f", *c.Kappa)
		}
		o.Facts = append(o.Facts, Fact{"Judge and people", fmt.Sprintf("agree on %d of %d reviewed scores (Cohen's kappa %s)", c.Agreed, c.Reviewed, kappa)})
	}
	if o.Agreement, err = source.Agreement(ctx, run.ID); err != nil {
		return o, err
	}
	if o.Agreement.Labels > 0 {
		o.Facts = append(o.Facts, Fact{"Labels", LabelCount(o.Agreement)})
	}
	o.Problems, err = firstProblems(ctx, source, run, problems)
	return o, err
}

// firstProblems keeps some of its room for errors, so that many failures cannot hide them.
func firstProblems(ctx context.Context, source Source, run eval.Run, most int) ([]eval.Attempt, error) {
	var problems []eval.Attempt
	for _, outcome := range []eval.Outcome{eval.Fail, eval.Error} {
		room := most
		if outcome == eval.Fail {
			room -= min(run.Errors, most/3)
		}
		if len(problems) >= room || countOf(run.Tally, outcome) == 0 {
			continue
		}
		previous := ""
		for a, err := range source.Attempts(ctx, run.ID, eval.AttemptQuery{Outcome: outcome}) {
			if err != nil {
				return nil, err
			}
			if a.Scenario != previous {
				problems, previous = append(problems, a), a.Scenario
			}
			if len(problems) == room {
				break
			}
		}
	}
	return problems, nil
}

func countOf(t eval.Tally, outcome eval.Outcome) int {
	return map[eval.Outcome]int{eval.Pass: t.Passed, eval.Fail: t.Failed, eval.Error: t.Errors}[outcome]
}

func headline(run eval.Run) string {
	state := strings.ToUpper(string(run.Verdict))
	if run.Status == eval.Running {
		state = "RUNNING"
	} else if run.Status != eval.Completed {
		state += " (" + string(run.Status) + ")"
	}
	return fmt.Sprintf("%s: %s on %s", state, run.Suite, datasetOf(run))
}

func datasetOf(run eval.Run) string {
	if run.Monitor != nil {
		return "real conversations for " + run.Dataset
	}
	if run.Version == 0 {
		return run.Dataset + "@draft"
	}
	return fmt.Sprintf("%s@%d", run.Dataset, run.Version)
}

// Facts returns a run's main figures.
func Facts(run eval.Run) []Fact {
	var all []Fact
	add := func(applies bool, name, format string, args ...any) {
		if applies {
			all = append(all, Fact{name, fmt.Sprintf(format, args...)})
		}
	}
	summed := run.Status != eval.Running && run.Total() > 0
	add(true, "Run", "%s", run.ID)
	add(run.Parent != "", "Child of", "%s", run.Parent)
	add(run.Agent != "", "Agent", "%s", secret.HideInAddress(run.Agent)) // a released run stored its key
	add(run.Attempts > 0, "Attempts", "%s of %d (%s, %s each)", counts(run.Tally), run.Attempts, verdict.Plural(run.Scenarios, "scenario"), verdict.Plural(run.Trials, "trial"))
	add(summed, "Pass rate", "%s (95%% interval %s)", percent(run.PassRate), interval(run.Interval))
	add(summed && len(run.PassHatK) > 1, "pass^k", "%s", passHatK(run.PassHatK))
	add(run.Flaky.Count > 0, "Flaky", "%s", names(run.Flaky, 10))
	add(run.Latency.Max > 0, "Latency", "median %s, 95th percentile %s, longest %s", millis(run.Latency.P50), millis(run.Latency.P95), millis(run.Latency.Max))
	add(run.Spend != eval.Spend{}, "Cost", "%s", cost(run))
	add(run.Restarts > 0, "Restarts", "%s abandoned when a worker stopped", verdict.Plural(run.Restarts, "session"))
	return all
}

// Rules returns the gate's rules, or for a run that never reached the gate, why not.
func Rules(run eval.Run) []eval.Rule {
	switch {
	case run.Status == eval.Running:
		return []eval.Rule{{Name: "run", Outcome: eval.Error, Detail: "the run has not finished"}}
	case run.Status != eval.Completed || len(run.Rules) == 0:
		return []eval.Rule{{Name: "run", Outcome: run.Verdict, Detail: strings.Join(run.Reasons, "; ")}}
	}
	return run.Rules
}

// Changes lists the scenarios that differ from the baseline, naming up to most of each kind.
func Changes(c *eval.Comparison, most int) []Fact {
	if c == nil {
		return nil
	}
	var all []Fact
	for i, l := range []eval.ScenarioList{c.NewlyFailing, c.Fixed, c.Flaky, c.Unpaired} {
		if l.Count > 0 {
			all = append(all, Fact{[]string{"Newly failing", "Fixed", "Flaky in either", "Unpaired"}[i], names(l, most)})
		}
	}
	return all
}

func names(l eval.ScenarioList, most int) string {
	shown := l.IDs[:min(len(l.IDs), most)]
	switch {
	case len(shown) == 0:
		return fmt.Sprint(l.Count)
	case len(shown) < l.Count:
		return fmt.Sprintf("%d (%s, …)", l.Count, strings.Join(shown, ", "))
	}
	return fmt.Sprintf("%d (%s)", l.Count, strings.Join(shown, ", "))
}

func counts(t eval.Tally) string {
	return fmt.Sprintf("%d passed, %d failed, %s", t.Passed, t.Failed, verdict.Plural(t.Errors, "error"))
}

// percent never rounds up to 100%, which would hide a failure.
func percent(rate float64) string {
	if rate < 1 {
		rate = math.Min(rate, 0.999)
	}
	return fmt.Sprintf("%.1f%%", 100*rate)
}

func interval(bounds [2]float64) string { return percent(bounds[0]) + " to " + percent(bounds[1]) }

func millis(ms int64) string { return (time.Duration(ms) * time.Millisecond).String() }

func passHatK(values []float64) string {
	const first = 5
	var shown []string
	for i, value := range values {
		if i < first || i == len(values)-1 {
			shown = append(shown, fmt.Sprintf("k=%d %.3f", i+1, value))
		}
	}
	return strings.Join(shown, ", ")
}

func cost(run eval.Run) string {
	tokens := run.Spend.Agent.Plus(run.Spend.Actor).Plus(run.Spend.Judge)
	return fmt.Sprintf("%s (%d tokens in, %d out)", run.CostText(), tokens.Input, tokens.Output)
}

// sliceCells returns a slice's row: its name, counts, pass rate, interval and mean score.
func sliceCells(s eval.Slice) []string {
	cells := []string{s.Name, fmt.Sprint(s.Passed), fmt.Sprint(s.Failed), fmt.Sprint(s.Errors), "-", "-", ""}
	if s.Advisory {
		cells[0] += " (advisory)"
	}
	if s.Total() > 0 {
		cells[4], cells[5] = percent(s.PassRate), interval(s.Interval)
	}
	if s.Mean != nil {
		cells[6] = fmt.Sprintf("%.3g over %d", *s.Mean, s.Valued)
	}
	return cells
}

// sliceTable returns a header and a row for each slice. It has the column of means only if some slice has one.
func sliceTable(title string, all []eval.Slice) [][]string {
	if len(all) == 0 {
		return nil
	}
	rows, width := [][]string{{title, "Passed", "Failed", "Errors", "Pass rate", "95% interval", "Mean score"}}, 6
	for _, s := range all {
		if rows = append(rows, sliceCells(s)); s.Mean != nil {
			width = 7
		}
	}
	for i := range rows {
		rows[i] = rows[i][:width]
	}
	return rows
}

// line makes text one line that cannot steer a terminal.
func line(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// clip shortens text to most characters, and says so.
func clip(most int, text string) string {
	if short := fmt.Sprintf("%.*s", most, text); len(short) < len(text) {
		return fmt.Sprintf("%s… (%d more bytes)", short, len(text)-len(short))
	}
	return text
}
