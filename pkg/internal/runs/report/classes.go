package report

import (
	"cmp"
	"fmt"
	"strings"

	"evalgate/pkg/eval"
)

// Breakdown is what one evaluator measured besides its pass rate. Its tables have a header row, or are nil.
type Breakdown struct {
	Evaluator, Summary  string
	Classes, Confusions [][]string
	// More says what the table of classes leaves out, or is empty.
	More string
}

// Breakdowns describes a run's label and retrieval evaluators, with at most so many classes and confusions each.
func Breakdowns(run eval.Run, most int) []Breakdown {
	var all []Breakdown
	for _, e := range run.Evaluators {
		if e.Classes != nil {
			all = append(all, byClass(e, most))
		}
		if e.MRR != nil && e.Mean != nil {
			all = append(all, Breakdown{Evaluator: e.Name, Summary: fmt.Sprintf("mean recall %.3f, MRR %.3f", *e.Mean, *e.MRR)})
		}
	}
	return all
}

func byClass(e eval.Slice, most int) Breakdown {
	r := e.Classes
	b := Breakdown{Evaluator: e.Name}
	b.Summary = fmt.Sprintf("%d classes, accuracy %s, macro precision %.3f, recall %.3f, F1 %.3f",
		r.Count, percent(r.Accuracy), r.Macro.Precision, r.Macro.Recall, r.Macro.F1)
	if r.Unknown > 0 {
		b.Summary += fmt.Sprintf("; not a class: %d of %d replies", r.Unknown, r.Replies)
	}
	if e.Errors > 0 {
		b.Summary += fmt.Sprintf("; errors left out: %d", e.Errors)
	}
	shown := r.Classes[:min(len(r.Classes), most)]
	b.Classes = append([][]string{{"Class, lowest F1 first", "Precision", "Recall", "F1", "Expected", "Predicted"}}, rowsOf(shown, classRow)...)
	if more := r.Count - len(shown); more > 0 {
		b.More = fmt.Sprintf("and %d more with an F1 of at least %.3f", more, shown[len(shown)-1].F1)
		if len(r.Classes) > len(shown) {
			b.More += ", in --json and --html"
		}
	}
	if len(r.Confusions) > 0 {
		rows := rowsOf(r.Confusions[:min(len(r.Confusions), most)], func(c eval.Confusion) []string {
			return []string{c.Expected, cmp.Or(c.Predicted, "(no class)"), fmt.Sprint(c.Count)}
		})
		b.Confusions = append([][]string{{"Expected", "Mistaken for", "Times"}}, rows...)
	}
	return b
}

func classRow(c eval.Class) []string {
	share := func(value float64) string { return fmt.Sprintf("%.3f", value) }
	return []string{c.Name, share(c.Precision), share(c.Recall), share(c.F1), fmt.Sprint(c.Support), fmt.Sprint(c.Predicted)}
}

func (p *page) breakdown(b Breakdown) {
	p.table([][]string{{b.Evaluator + ": " + b.Summary}})
	p.table(b.Classes)
	if b.More != "" {
		p.WriteString(b.More + "\n")
	}
	p.table(b.Confusions)
}

func markdownBreakdown(out *strings.Builder, b Breakdown) {
	fmt.Fprintf(out, "\n**%s:** %s\n", escapeMarkdown(b.Evaluator), escapeMarkdown(b.Summary))
	markdownTable(out, b.Classes)
	if b.More != "" {
		fmt.Fprintf(out, "\n%s\n", b.More)
	}
	markdownTable(out, b.Confusions)
}
