package export

import (
	"fmt"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/datasets/sheet"
	"evalgate/pkg/internal/datasets/transfer"
)

// noteColumn is a column that only a run with something to say in it has.
type noteColumn struct {
	heading string
	cell    func(eval.Attempt) sheet.Cell
}

// noteColumns say which attempts were overruled or retried, and give the run's notes on the first row.
func noteColumns(run eval.Run) []noteColumn {
	var columns []noteColumn
	if run.Overruled.Scores > 0 {
		columns = append(columns, noteColumn{"overruled", overrules})
	}
	if len(run.Tries) > 1 {
		columns = append(columns, noteColumn{"tries", func(a eval.Attempt) sheet.Cell {
			return number(float64(a.Retries + 1))
		}})
	}
	if len(run.Notes) > 0 {
		first := -1 // in a run that stopped early, it need not be attempt 0
		columns = append(columns, noteColumn{"run_notes", func(a eval.Attempt) sheet.Cell {
			if first >= 0 && a.Number != first {
				return lines(nil)
			}
			first = a.Number
			return lines(run.Notes)
		}})
	}
	return columns
}

func overrules(a eval.Attempt) sheet.Cell {
	var all []string
	for _, score := range a.Scores {
		if by := score.Overruled; by != nil {
			all = append(all, fmt.Sprintf("%s: %s overruled as %s by %s: %s", score.Evaluator, by.Original, by.Outcome, by.Author, by.Note))
		}
	}
	return lines(all)
}

func lines(texts []string) sheet.Cell { return transfer.TextCells(strings.Join(texts, "\n"))[0] }
