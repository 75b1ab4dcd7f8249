package report

import (
	"fmt"
	"io"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/verdict"
)

// Agreement writes how far a run's evaluators agree with people as plain text, with every disagreement that it lists.
func Agreement(w io.Writer, a eval.Agreement) error {
	var p page
	p.table(Disagreements(a, eval.MaxDisagreements))
	p.table(Agreements(a))
	p.table([][]string{{LabelCount(a)}})
	_, err := p.WriteTo(w)
	return err
}

// LabelCount says how many labels a run's transcripts have, and how many of them no evaluator was held against.
func LabelCount(a eval.Agreement) string {
	text := fmt.Sprintf("%s on the transcripts of %s", verdict.Plural(a.Labels, "label"), a.Run)
	if a.Unused > 0 {
		text += fmt.Sprintf(", of which %d name an evaluator that this run does not have", a.Unused)
	}
	return text
}

// Agreements returns a header and a row for each evaluator that has labels, or nothing. Given several runs, it names them.
func Agreements(runs ...eval.Agreement) [][]string {
	rows := [][]string{{"Against people (95% intervals)", "Agreement", "Kappa", "False passes", "False fails", "Not scored"}}
	for _, a := range runs {
		for _, e := range a.Evaluators {
			name := e.Name
			if e.LabelsOf != "" {
				name += " (on the labels of " + e.LabelsOf + ")"
			}
			if len(runs) > 1 {
				name = a.Run + ": " + name
			}
			rows = append(rows, []string{name, proportion(e.Agreement), kappa(e), proportion(e.FalsePasses), proportion(e.FalseFails), fmt.Sprint(e.Unscored)})
		}
	}
	if len(rows) == 1 {
		return nil
	}
	return rows
}

func proportion(p eval.Proportion) string {
	if p.Of == 0 {
		return "-"
	}
	return fmt.Sprintf("%d of %d, %s (%s)", p.Count, p.Of, percent(p.Rate), interval(p.Interval))
}

func kappa(e eval.EvaluatorAgreement) string {
	switch {
	case e.Kappa == nil:
		return "undefined"
	case e.KappaInterval == nil:
		return fmt.Sprintf("%.3f", *e.Kappa)
	}
	return fmt.Sprintf("%.3f (%.3f to %.3f)", *e.Kappa, e.KappaInterval[0], e.KappaInterval[1])
}

// Disagreements returns a header and up to most rows, shared among the evaluators, or nothing.
func Disagreements(a eval.Agreement, most int) [][]string {
	rows := [][]string{{"Disagreement", "Scenario", "Attempt", "Evaluator", "Its reason, and the person's note"}}
	total := 0
	for _, e := range a.Evaluators {
		total += e.FalsePasses.Count + e.FalseFails.Count
		for _, d := range e.Disagreements[:min(len(e.Disagreements), max(1, most/len(a.Evaluators)))] {
			why := d.Reason
			if d.Note != "" {
				why += " [note: " + d.Note + "]"
			}
			rows = append(rows, []string{"false " + string(d.Outcome), d.Scenario, fmt.Sprint(d.Attempt), e.Name, why})
		}
	}
	if total == 0 {
		return nil
	}
	if more := total - (len(rows) - 1); more > 0 {
		rows = append(rows, []string{fmt.Sprintf("and %d more", more), "", "", "", ""})
	}
	return rows
}
