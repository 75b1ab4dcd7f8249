package report

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/verdict"
)

// page gathers blocks of plain text, with a blank line between them.
type page struct{ bytes.Buffer }

func (p *page) table(rows [][]string) {
	if len(rows) == 0 {
		return
	}
	if p.Len() > 0 {
		p.WriteByte('\n')
	}
	columns := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = line(cell)
		}
		fmt.Fprintln(columns, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	_ = columns.Flush() // a buffer takes every write
}

func rowsOf[T any](entries []T, row func(T) []string) [][]string {
	rows := make([][]string, len(entries))
	for i, entry := range entries {
		rows[i] = row(entry)
	}
	return rows
}

func factRow(f Fact) []string      { return []string{f.Name, f.Value} }
func noteRow(text string) []string { return []string{"Note: " + text} }

func ruleRow(r eval.Rule) []string {
	return []string{strings.ToUpper(string(r.Outcome)), r.Name, r.Detail}
}

// Terminal writes a run as plain text. It ends with the verdict, which is what a log's last lines should show.
func Terminal(ctx context.Context, w io.Writer, source Source, run eval.Run) error {
	const mostProblems, mostSlices = 10, 20
	o, err := newOverview(ctx, source, run, mostProblems)
	if err != nil {
		return err
	}
	var p page
	p.table(rowsOf(append(o.Facts, Changes(run.Comparison, 10)...), factRow))
	for _, rows := range o.tables(mostProblems) {
		p.table(rows)
	}
	slices := sliceTable("Metadata", run.Slices[:min(len(run.Slices), mostSlices)])
	if more := len(run.Slices) - mostSlices; more > 0 {
		slices = append(slices, []string{fmt.Sprintf("and %d more, in --json and --html", more)})
	}
	p.table(slices)
	var problems [][]string
	for _, a := range o.Problems {
		problems = append(problems, []string{fmt.Sprintf("%s %s (attempt %d)", a.Outcome, a.Scenario, a.Number)}, []string{"  " + clip(500, a.Reason)})
	}
	if run.Failed+run.Errors > len(o.Problems) {
		problems = append(problems, []string{"For every attempt: evalgate run attempts " + run.ID})
	}
	p.table(problems)
	p.table(rowsOf(o.Notes, noteRow))
	p.table(rowsOf(Rules(run), ruleRow))
	p.table([][]string{{o.Headline}})
	_, err = p.WriteTo(w)
	return err
}

// Comparison writes runs side by side as plain text, and how each later one compares with the first.
func Comparison(w io.Writer, runs []eval.Run, comparisons []eval.Comparison, agreements []eval.Agreement) error {
	var p page
	header := [][]string{{"Run", "Dataset", "Verdict", "Pass rate", "95% interval", "Flaky", "Errors", "Median latency", "Cost"}}
	p.table(append(header, rowsOf(runs, func(r eval.Run) []string {
		return []string{
			r.ID, datasetOf(r), string(r.Verdict), percent(r.PassRate), interval(r.Interval),
			fmt.Sprint(r.Flaky.Count), fmt.Sprint(r.Errors), millis(r.Latency.P50), r.CostText(),
		}
	})...))
	p.table(Agreements(agreements...))
	for _, run := range runs {
		run.Comparison = nil // that with its own baseline is beside the point here
		p.table(rowsOf(verdict.Notes(run), func(note string) []string { return noteRow(run.ID + ": " + note) }))
	}
	for _, c := range comparisons {
		p.table([][]string{{c.Candidate + ": " + verdict.Explain(c)}})
		p.table(rowsOf(Changes(&c, 50), factRow))
		p.table(EvaluatorChanges(&c))
		p.table(rowsOf(verdict.Caveats(c), noteRow))
	}
	_, err := p.WriteTo(w)
	return err
}

// Brief returns a few lines of plain text, of at most limit bytes, for a notification: the verdict, why, its notes, what newly
// fails, what is only flaky and what it cost. To fit, it names fewer scenarios and shortens reasons before it cuts.
func Brief(run eval.Run, limit int) string {
	var text string
	for _, detail := range []int{20, 10, 5, 3, 1, 0} {
		if text = brief(run, detail); len(text) <= limit {
			return text
		}
	}
	const mark = "..."
	if limit < len(mark) {
		return ""
	}
	return strings.ToValidUTF8(text[:limit-len(mark)], "") + mark
}

func brief(run eval.Run, detail int) string {
	lines := []string{fmt.Sprintf("%s: %s", headline(run), counts(run.Tally)), "Run " + run.ID}
	for _, reason := range run.Reasons {
		lines = append(lines, clip(160+40*detail, reason))
	}
	for _, note := range verdict.Notes(run) {
		lines = append(lines, "Note: "+clip(160+40*detail, note))
	}
	add := func(label string, l eval.ScenarioList) {
		if l.Count > 0 {
			lines = append(lines, label+": "+names(l, detail))
		}
	}
	if run.Comparison != nil {
		add("Newly failing", run.Comparison.NewlyFailing)
		add("Fixed", run.Comparison.Fixed)
	}
	add("Failing", run.Failing)
	add("Only flaky", run.Flaky)
	if run.Spend != (eval.Spend{}) {
		lines = append(lines, "Cost: "+cost(run))
	}
	for i := range lines {
		lines[i] = line(lines[i])
	}
	return strings.Join(lines, "\n")
}
