package report

import (
	"cmp"
	"fmt"

	"evalgate/pkg/eval"
)

// breakdown is what a label or retrieval evaluator measured besides its pass rate. Each table starts with its header, or is nil.
type breakdown struct {
	Evaluator                    string
	Figures, Classes, Confusions [][]string
}

// breakdowns describes a run's label and retrieval evaluators, with at most so many classes and confusions each.
func breakdowns(run eval.Run, most int) []breakdown {
	var all []breakdown
	for _, e := range run.Evaluators {
		if e.Classes != nil {
			all = append(all, breakdown{e.Name, classFigures(e), classTable(e, most), confusionTable(e, most)})
		}
		if e.MRR != nil && e.Mean != nil {
			figures := [][]string{{"Evaluator", "Mean recall", "MRR"}, {e.Name, threePlaces(*e.Mean), threePlaces(*e.MRR)}}
			all = append(all, breakdown{Evaluator: e.Name, Figures: figures})
		}
	}
	return all
}

func threePlaces(share float64) string { return fmt.Sprintf("%.3f", share) }

func scoreCells(s eval.ClassScores) []string {
	return []string{threePlaces(s.Precision), threePlaces(s.Recall), threePlaces(s.F1)}
}

func classFigures(e eval.Slice) [][]string {
	r := e.Classes
	counts := []string{e.Name, fmt.Sprint(r.Count), fmt.Sprint(r.Replies), fmt.Sprint(r.Unknown), percent(r.Accuracy)}
	return [][]string{
		{"Evaluator", "Classes", "Replies", "Not a class", "Accuracy", "Macro precision", "Macro recall", "Macro F1"},
		append(counts, scoreCells(r.Macro)...),
	}
}

func classTable(e eval.Slice, most int) [][]string {
	shown := e.Classes.Classes[:min(len(e.Classes.Classes), most)]
	title := "Class, lowest F1 first"
	if len(shown) < e.Classes.Count {
		title = fmt.Sprintf("Class, the weakest %d of %d", len(shown), e.Classes.Count)
	}
	rows := rowsOf(shown, func(c eval.Class) []string {
		return append([]string{c.Name, fmt.Sprint(c.Support), fmt.Sprint(c.Predicted)}, scoreCells(c.ClassScores)...)
	})
	return append([][]string{{title, "Expected", "Predicted", "Precision", "Recall", "F1"}}, rows...)
}

func confusionTable(e eval.Slice, most int) [][]string {
	shown := e.Classes.Confusions[:min(len(e.Classes.Confusions), most)]
	if len(shown) == 0 {
		return nil
	}
	rows := rowsOf(shown, func(c eval.Confusion) []string {
		return []string{c.Expected, cmp.Or(c.Predicted, "(no class)"), fmt.Sprint(c.Count)}
	})
	return append([][]string{{"Class", "Mistaken for", "Times"}}, rows...)
}
