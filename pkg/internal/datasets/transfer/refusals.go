package transfer

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/datasets/sheet"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/spool"
	"evalgate/pkg/internal/store"
)

// refusals counts an import's refused rows, and lists all their problems in a CSV file.
type refusals struct {
	dataset.RowProblems
	file spool.File
	out  sheet.Writer
	err  error
}

// TextCells returns cells that stay text in every format.
func TextCells(texts ...string) []sheet.Cell {
	cells := make([]sheet.Cell, len(texts))
	for i, text := range texts {
		cells[i] = sheet.Cell{Text: text, Kind: sheet.Text}
	}
	return cells
}

// add notes the problems of one row. The first carries the row's content.
func (r *refusals) add(row sheet.Row, problems ...fault.Problem) {
	r.Rows++
	r.Problems = append(r.Problems, problems[:min(len(problems), fault.MaxProblems-len(r.Problems))]...)
	if r.out == nil && r.err == nil {
		if r.file, r.err = spool.New(); r.err == nil {
			r.out = sheet.NewCSV(r.file)
			r.err = r.out.Write(TextCells("sheet", "row", "item", "column", "reason", "content"))
		}
	}
	content := string(row.JSON)
	if row.Cells != nil {
		texts := make([]string, len(row.Cells))
		for i, cell := range row.Cells {
			texts[i] = cell.Text
		}
		content = string(jsonval.Encode(texts))
	}
	for _, p := range problems {
		if r.err == nil {
			r.err, content = r.out.Write(TextCells(p.Sheet, strconv.Itoa(p.Line), p.Item, p.Field, p.Message, content)), ""
		}
	}
}

func (r *refusals) failure(total int) error {
	failure := fault.New(fault.Invalid, "nothing was written, because %d of %d rows are refused", r.Rows, total).With(r.Problems...)
	if r.Rows == total {
		return failure.Advise("correct them and try again:")
	}
	return failure.Advise("correct them, or import the others with %s:", fault.Parameter("skip_invalid"))
}

// save returns the file's id, or "" if no row was refused.
func (r *refusals) save(ctx context.Context, jobs *job.Service, t catalog.Target) (string, error) {
	if r.out == nil {
		return "", r.err
	}
	if err := cmp.Or(r.err, r.out.Close()); err != nil {
		return "", err
	}
	id, _, err := saveFile(ctx, jobs, t, r.file)
	return id, err
}

// saveFile makes what was written to a temporary file one of the dataset's downloads.
func saveFile(ctx context.Context, jobs *job.Service, t catalog.Target, file spool.File) (id string, size int64, err error) {
	if size, err = file.Seek(0, io.SeekEnd); err != nil {
		return "", 0, err
	}
	id = store.NewID()
	return id, size, jobs.Put(ctx, t, id, io.NewSectionReader(file, 0, size))
}

// oversized names the largest value of an item that is over the limit.
func oversized(members jsonval.Object) []fault.Problem {
	if len(members) == 0 {
		return nil
	}
	largest := slices.MaxFunc(members, func(a, b jsonval.Member) int { return len(a.Value) - len(b.Value) })
	return []fault.Problem{{Field: largest.Name, Message: fmt.Sprintf("has %d bytes, which puts the row over the limit of 1 MB (%d bytes) an item; shorten or split it", len(largest.Value), dataset.MaxItemBytes)}}
}
