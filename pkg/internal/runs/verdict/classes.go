package verdict

import (
	"cmp"
	"slices"

	"evalgate/pkg/eval"
)

// A run's label evaluators share these, which keeps its summary small enough for one record.
const maxClasses, maxConfusions = 300, 50

// measures sums up what an evaluator's scores hold besides their outcome and value.
type measures struct {
	classified map[eval.Classification]int
	// ranks is the sum of ranked reciprocal ranks.
	ranks  float64
	ranked int
}

func (m *measures) add(score eval.Score) {
	for _, c := range score.Classes {
		if m.classified == nil {
			m.classified = map[eval.Classification]int{}
		}
		m.classified[c]++
	}
	if score.ReciprocalRank != nil {
		m.ranks += *score.ReciprocalRank
		m.ranked++
	}
}

// withMeasures adds the mean reciprocal rank and the report by class to the evaluators that have them.
func (t *Tally) withMeasures(evaluators []eval.Slice) []eval.Slice {
	labellers := 0
	for _, sheet := range t.sheets {
		labellers += min(1, len(sheet.measures.classified))
	}
	for i, e := range evaluators {
		m := t.sheets[e.Name].measures
		if m.ranked > 0 {
			evaluators[i].MRR = new(m.ranks / float64(m.ranked))
		}
		if m.classified != nil {
			report := classReport(m.classified)
			report.Classes = report.Classes[:min(len(report.Classes), maxClasses/labellers)]
			report.Confusions = report.Confusions[:min(len(report.Confusions), max(1, maxConfusions/labellers))]
			evaluators[i].Classes = &report
		}
	}
	return evaluators
}

func classReport(classified map[eval.Classification]int) eval.ClassReport {
	report := eval.ClassReport{Confusions: []eval.Confusion{}}
	support, predicted := map[string]int{}, map[string]int{}
	right := 0
	for c, count := range classified {
		report.Replies += count
		support[c.Expected] += count
		predicted[c.Predicted] += count
		if c.Expected == c.Predicted {
			right += count
		} else {
			report.Confusions = append(report.Confusions, eval.Confusion{Classification: c, Count: count})
		}
	}
	report.Accuracy, report.Count, report.Unknown = ratio(right, report.Replies), len(support), report.Replies
	for name, expected := range support {
		hits, given := classified[eval.Classification{Expected: name, Predicted: name}], predicted[name]
		scores := eval.ClassScores{Precision: ratio(hits, given), Recall: ratio(hits, expected), F1: ratio(2*hits, expected+given)}
		report.Classes = append(report.Classes, eval.Class{Name: name, ClassScores: scores, Support: expected, Predicted: given})
		report.Unknown -= given
	}
	slices.SortFunc(report.Classes, func(a, b eval.Class) int {
		return cmp.Or(cmp.Compare(a.F1, b.F1), b.Support-a.Support, cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(report.Confusions, func(a, b eval.Confusion) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Expected, b.Expected), cmp.Compare(a.Predicted, b.Predicted))
	})
	report.Macro = meanScores(report.Classes, func(eval.Class) int { return 1 })
	report.Weighted = meanScores(report.Classes, func(c eval.Class) int { return c.Support })
	return report
}

func meanScores(classes []eval.Class, weight func(eval.Class) int) eval.ClassScores {
	var precision, recall, f1, total float64
	for _, c := range classes {
		w := float64(weight(c))
		precision += w * c.Precision
		recall += w * c.Recall
		f1 += w * c.F1
		total += w
	}
	return eval.ClassScores{Precision: precision / total, Recall: recall / total, F1: f1 / total}
}

func ratio(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }
