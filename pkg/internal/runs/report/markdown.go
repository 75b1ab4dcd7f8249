package report

import (
	"context"
	"fmt"
	"io"
	"strings"
	"unicode"

	"evalgate/pkg/eval"
)

// Markdown writes a run for a pull request comment or a job summary. Its size does not grow with the run's.
func Markdown(ctx context.Context, w io.Writer, source Source, run eval.Run) error {
	const mostProblems = 30
	o, err := newOverview(ctx, source, run, mostProblems)
	if err != nil {
		return err
	}
	var out strings.Builder
	fmt.Fprintf(&out, "## %s\n", escapeMarkdown(o.Headline))
	markdownTable(&out, append([][]string{{"Outcome", "Rule", "Detail"}}, rowsOf(Rules(run), ruleRow)...))
	out.WriteByte('\n')
	for _, f := range append(o.Facts, Changes(run.Comparison, 20)...) {
		fmt.Fprintf(&out, "- **%s:** %s\n", f.Name, escapeMarkdown(f.Value))
	}
	for _, note := range o.Notes {
		fmt.Fprintf(&out, "- **Note:** %s\n", escapeMarkdown(note))
	}
	markdownTable(&out, append([][]string{{"Scenario", "Attempt", "Outcome", "Reason"}}, rowsOf(o.Problems, func(a eval.Attempt) []string {
		return []string{a.Scenario, fmt.Sprint(a.Number), string(a.Outcome), clip(500, a.Reason)}
	})...))
	if unpassed := run.Failed + run.Errors; unpassed > len(o.Problems) {
		fmt.Fprintf(&out, "\nThese are %d of the %d attempts that did not pass; `evalgate run attempts %s` lists all.\n", len(o.Problems), unpassed, run.ID)
	}
	for _, rows := range o.tables(mostProblems) {
		markdownTable(&out, rows)
	}
	markdownTable(&out, sliceTable("Metadata", run.Slices))
	_, err = io.WriteString(w, out.String())
	return err
}

// markdownTable writes nothing for a header alone.
func markdownTable(out *strings.Builder, rows [][]string) {
	if len(rows) < 2 {
		return
	}
	out.WriteByte('\n')
	for i, row := range rows {
		for _, cell := range row {
			out.WriteString("| " + escapeMarkdown(cell) + " ")
		}
		out.WriteString("|\n")
		if i == 0 {
			out.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
}

// escapeMarkdown keeps text from becoming markup, a link, a mention, a formula or a new table cell.
func escapeMarkdown(text string) string {
	var out strings.Builder
	previous := ' '
	for _, r := range line(text) {
		if strings.ContainsRune("\\`*_[]<>|~&$", r) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
		if r == '@' && (previous > unicode.MaxASCII || !unicode.In(previous, unicode.Letter, unicode.Digit)) {
			out.WriteString("&#8203;") // a backslash does not stop a mention, and a space of no width does
		}
		previous = r
	}
	return strings.NewReplacer("://", `\://`, "www.", `www\.`).Replace(out.String())
}
