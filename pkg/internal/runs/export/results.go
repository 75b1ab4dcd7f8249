// Package export writes a run's results as a table.
package export

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/datasets/sheet"
	"evalgate/pkg/internal/datasets/transfer"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/runner"
	"evalgate/pkg/internal/store"
)

// Service has the handler of the job.
type Service struct {
	Runner   *runner.Runner
	Transfer *transfer.Service
}

// Request names a run of the job's dataset.
type Request struct {
	Run    string         `json:"run"`
	Format dataset.Format `json:"format"`
	// Labels asks for the sheet in which people give their verdicts, on Evaluators or else on the judges.
	Labels     bool     `json:"labels,omitempty"`
	Evaluators []string `json:"evaluators,omitempty"`
}

// Run writes a finished run's results, an attempt a row, and after them a table's own columns and the notes.
func (s *Service) Run(ctx context.Context, task *job.Task, in Request) (dataset.ExportResult, error) {
	run, err := s.Runner.Get(ctx, task.Target, in.Run)
	result := dataset.ExportResult{Format: cmp.Or(in.Format, dataset.FormatCSV)}
	format := sheet.Lookup(result.Format)
	switch {
	case err != nil:
		return result, err
	case !format.Tabular():
		return result, fault.New(fault.Invalid, "a run is exported as %s, not %q", sheet.OneOf(sheet.Names(sheet.Format.Tabular)), result.Format)
	case run.Status == eval.Running:
		return result, fault.New(fault.Conflict, "run %s has not finished", run.ID).Advise("%s waits for it", fault.Action("run wait", run.ID))
	case in.Labels:
		return s.labelSheet(ctx, task, run, result, in.Evaluators)
	case in.Evaluators != nil:
		return result, fault.New(fault.Invalid, "evaluators are named only for a sheet of labels").Advise("add %s", fault.Parameter("labels"))
	}
	header := transfer.TextCells(slices.Concat([]string{"scenario", "trial", "outcome", "reason"}, conversationHeadings, []string{"latency_ms"})...)
	for _, evaluator := range run.Evaluators {
		header = append(header, transfer.TextCells(evaluator.Name+": outcome", evaluator.Name+": value", evaluator.Name+": reason")...)
	}
	var items tested
	defer func() { items.rows.Discard() }()
	if err := items.load(ctx, s, task.Target, run.ID); err != nil {
		return result, err
	}
	header = append(header, items.header()...)
	notes := noteColumns(run)
	for _, column := range notes {
		header = append(header, transfer.TextCells(column.heading)...)
	}
	return s.write(ctx, task, run, result, header, func(a eval.Attempt) ([][]sheet.Cell, error) {
		own, err := items.cells(a.Scenario)
		row := append(attemptCells(a, run.Evaluators), own...)
		for _, column := range notes {
			row = append(row, column.cell(a))
		}
		return [][]sheet.Cell{row}, err
	})
}

// write produces a table with the rows that each of the run's attempts gives.
func (s *Service) write(ctx context.Context, task *job.Task, run eval.Run, result dataset.ExportResult, header []sheet.Cell,
	rowsOf func(eval.Attempt) ([][]sheet.Cell, error),
) (dataset.ExportResult, error) {
	written := 0
	result, err := s.Transfer.Produce(ctx, task, result, func(w io.Writer) error {
		out, err := sheet.Lookup(result.Format).NewTable(w)
		if err != nil {
			return err
		}
		if err := out.Write(header); err != nil {
			return err
		}
		for paging, more := (store.Paging{Limit: store.MaxPageEntries}), true; more; {
			page, err := s.Runner.Attempts(ctx, task.Target, run.ID, eval.AttemptQuery{Transcripts: true}, paging)
			if err != nil {
				return err
			}
			for _, attempt := range page.Items {
				task.Report("writing", int64(attempt.Number), int64(run.Attempts))
				rows, err := rowsOf(attempt)
				for i := 0; err == nil && i < len(rows); i++ {
					err = out.Write(rows[i])
				}
				if err != nil {
					return err
				}
				written += len(rows)
			}
			paging.Token, more = page.Next, page.Next != ""
		}
		return out.Close()
	})
	result.Rows = written
	return result, err
}

func number(n float64) sheet.Cell {
	return sheet.Cell{Text: strconv.FormatFloat(n, 'f', -1, 64), Kind: sheet.Number}
}

var conversationHeadings = []string{"input", "expected_response", "actual_output", "tools"}

func conversationCells(a eval.Attempt) []sheet.Cell {
	transcript := *cmp.Or(a.Transcript, &eval.Transcript{})
	// A conversation of several turns has each on a numbered line.
	byTurn := func(text func(eval.Exchange) string) string {
		var lines []string
		for i, turn := range transcript.Turns {
			if len(transcript.Turns) == 1 {
				return text(turn)
			} else if text(turn) != "" {
				lines = append(lines, fmt.Sprintf("%d. %s", i+1, text(turn)))
			}
		}
		return strings.Join(lines, "\n")
	}
	var tools []string
	for _, call := range transcript.Calls() {
		tools = append(tools, call.Name)
	}
	return transfer.TextCells(
		byTurn(func(turn eval.Exchange) string { return jsonval.Text(turn.Input) }),
		byTurn(func(turn eval.Exchange) string { return turn.Expected }),
		byTurn(func(turn eval.Exchange) string { return turn.Output }),
		strings.Join(tools, "\n"),
	)
}

func attemptCells(a eval.Attempt, evaluators []eval.Slice) []sheet.Cell {
	cells := slices.Concat(
		transfer.TextCells(a.Scenario), []sheet.Cell{number(float64(a.Trial))}, transfer.TextCells(string(a.Outcome), a.Reason),
		conversationCells(a), []sheet.Cell{number(float64(a.LatencyMS))},
	)
	for _, evaluator := range evaluators {
		found := transfer.TextCells("", "", "")
		if i := slices.IndexFunc(a.Scores, func(s eval.Score) bool { return s.Evaluator == evaluator.Name }); i >= 0 {
			score := a.Scores[i]
			if found = transfer.TextCells(string(score.Outcome), "", score.Reason); score.Value != nil {
				found[1] = number(*score.Value)
			}
		}
		cells = append(cells, found...)
	}
	return cells
}
