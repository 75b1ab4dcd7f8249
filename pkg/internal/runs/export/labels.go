package export

import (
	"context"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/datasets/sheet"
	"evalgate/pkg/internal/datasets/transfer"
)

// labelSheet writes a row for each score of the evaluators, with any label that it has. It leaves out what the
// evaluators found, and the run's notes on that, which would sway the people who fill it in.
func (s *Service) labelSheet(ctx context.Context, task *job.Task, run eval.Run, result dataset.ExportResult, named []string) (dataset.ExportResult, error) {
	evaluators, err := evaluatorsToLabel(run, named)
	if err != nil {
		return result, err
	}
	labels, err := s.Runner.AllLabels(ctx, task.Target, run.ID)
	if err != nil {
		return result, err
	}
	type score struct {
		attempt   int
		evaluator string
	}
	given := map[score]eval.Label{}
	for _, label := range labels {
		given[score{label.Attempt, label.Evaluator}] = label
	}
	header := transfer.TextCells(slices.Concat([]string{"id", "trial", "evaluator", "verdict", "note"}, conversationHeadings)...)
	return s.write(ctx, task, run, result, header, func(a eval.Attempt) (rows [][]sheet.Cell, _ error) {
		for _, found := range a.Scores {
			if !slices.Contains(evaluators, found.Evaluator) {
				continue
			}
			label := given[score{a.Number, found.Evaluator}]
			rows = append(rows, slices.Concat(
				transfer.TextCells(a.Scenario), []sheet.Cell{number(float64(a.Trial))},
				transfer.TextCells(found.Evaluator, string(label.Verdict), label.Note), conversationCells(a),
			))
		}
		return rows, nil
	})
}

// evaluatorsToLabel returns those named, or else the judges, or else all.
func evaluatorsToLabel(run eval.Run, named []string) ([]string, error) {
	var all, judges []string
	for _, e := range run.Evaluators {
		if all = append(all, e.Name); e.Judged {
			judges = append(judges, e.Name)
		}
	}
	for _, name := range named {
		if !slices.Contains(all, name) {
			return nil, fault.New(fault.Invalid, "run %s has no evaluator %.100q; name one of %q", run.ID, name, all)
		}
	}
	switch {
	case len(named) > 0:
		return named, nil
	case len(judges) > 0:
		return judges, nil
	}
	return all, nil
}
