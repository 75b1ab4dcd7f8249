package report

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/verdict"
)

// Several is finished runs on one version, and how each after the first compares with the first.
type Several struct {
	Source      Source
	Runs        []eval.Run
	Comparisons []eval.Comparison
}

// SideBySide returns a table with a column for each run.
func (s Several) SideBySide() [][]string {
	var rows [][]string
	add := func(name string, cell func(eval.Run) string) {
		row := []string{name}
		for _, run := range s.Runs {
			row = append(row, cell(run))
		}
		rows = append(rows, row)
	}
	add("Suite", func(r eval.Run) string { return r.Suite })
	add("Verdict", func(r eval.Run) string { return strings.ToUpper(string(r.Verdict)) })
	add("Pass rate", func(r eval.Run) string { return fmt.Sprintf("%s (%s)", percent(r.PassRate), interval(r.Interval)) })
	add("Errors", func(r eval.Run) string { return fmt.Sprint(r.Errors) })
	var evaluators []string
	for _, run := range s.Runs {
		for _, e := range run.Evaluators {
			if !slices.Contains(evaluators, e.Name) {
				evaluators = append(evaluators, e.Name)
				add("  "+e.Name, func(r eval.Run) string { return scoreOf(r, e.Name) })
			}
		}
	}
	add("Median latency", func(r eval.Run) string { return millis(r.Latency.P50) })
	add("95th percentile", func(r eval.Run) string { return millis(r.Latency.P95) })
	add("Cost", eval.Run.CostText)
	return rows
}

func scoreOf(run eval.Run, evaluator string) string {
	i := slices.IndexFunc(run.Evaluators, func(e eval.Slice) bool { return e.Name == evaluator })
	switch {
	case i < 0 || run.Evaluators[i].Total() == 0:
		return "-"
	case run.Evaluators[i].Mean != nil:
		return fmt.Sprintf("%s, mean %.3g", percent(run.Evaluators[i].PassRate), *run.Evaluators[i].Mean)
	}
	return percent(run.Evaluators[i].PassRate)
}

// Differences says how each later run differs from the first.
func (s Several) Differences() (facts []Fact) {
	for i, c := range s.Comparisons {
		facts = append(facts, Fact{s.Runs[i+1].Suite, verdict.Explain(c)})
		facts = append(facts, Changes(&c, 20)...)
		for _, note := range verdict.Caveats(c) {
			facts = append(facts, Fact{"Note", note})
		}
	}
	return facts
}

// Terminal writes each run as plain text, and ends with them side by side.
func (s Several) Terminal(ctx context.Context, w io.Writer) error {
	for _, run := range s.Runs {
		if err := Terminal(ctx, w, s.Source, run); err != nil {
			return err
		}
		fmt.Fprintln(w)
	}
	var p page
	p.table(rowsOf(s.Differences(), factRow))
	p.table(s.SideBySide())
	_, err := p.WriteTo(w)
	return err
}

// Markdown writes the runs side by side, and then each.
func (s Several) Markdown(ctx context.Context, w io.Writer) error {
	var out strings.Builder
	fmt.Fprintf(&out, "## %s\n", escapeMarkdown(s.Headline()))
	markdownTable(&out, s.SideBySide())
	out.WriteByte('\n')
	for _, f := range s.Differences() {
		fmt.Fprintf(&out, "- **%s:** %s\n", escapeMarkdown(f.Name), escapeMarkdown(f.Value))
	}
	for _, run := range s.Runs {
		out.WriteByte('\n')
		if err := Markdown(ctx, &out, s.Source, run); err != nil {
			return err
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// HTML writes one page with the runs side by side, and then each.
func (s Several) HTML(ctx context.Context, w io.Writer) error {
	return htmlPage(w, s.Headline(), func() error {
		err := pageTemplate().ExecuteTemplate(w, "several", s)
		for i := 0; err == nil && i < len(s.Runs); i++ {
			err = htmlRun(ctx, w, s.Source, s.Runs[i])
		}
		return err
	})
}

// JUnit writes one file with the suites of every run.
func (s Several) JUnit(ctx context.Context, w io.Writer) error {
	return junitOf(ctx, w, s.Source, s.Runs)
}

// Headline names what was compared.
func (s Several) Headline() string {
	return fmt.Sprintf("%d suites on %s", len(s.Runs), datasetOf(s.Runs[0]))
}
