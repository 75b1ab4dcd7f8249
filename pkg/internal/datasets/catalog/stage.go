package catalog

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/media"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/spool"
	"evalgate/pkg/internal/store"
)

// Row is an item on its way in, and where it came from.
type Row struct {
	dataset.Item
	Sheet string
	Line  int
	// Exported reports that the row carried dataset.IDColumn, and Mark is its dataset.RevisionColumn.
	Exported bool
	Mark     string
	// LastWins lets the row replace an earlier one with its id. Otherwise it is refused.
	LastWins bool
	// MayBeCopy makes the row a new item if an earlier one has its id, as after copying a row of an export.
	MayBeCopy bool
}

// staged is a Row without its data, which is in the spool.
type staged struct {
	Row
	generated bool
	hash      hash
	offset    int64
	size      int
}

func (r Row) problem(format string, args ...any) fault.Problem {
	return fault.Problem{Sheet: r.Sheet, Line: r.Line, Item: r.ID, Message: fmt.Sprintf(format, args...)}
}

// Stage holds validated rows until Apply merges them into a draft. Beyond a few megabytes their data is on disk.
type Stage struct {
	layout     dataset.Layout
	validator  *dataset.Validator
	rows       []staged
	byID       map[string]int
	superseded []fault.Problem
	// copies has the places of the rows that repeated an id, by that id.
	copies map[string][]int
	bytes  int64

	file    spool.File
	written int64
	buffer  []byte
}

// NewStage returns a stage for rows of the layout that the draft will have. Close it when done.
func NewStage(layout dataset.Layout) (*Stage, error) {
	validator, err := dataset.NewValidator(layout)
	return &Stage{layout: layout, validator: validator, byID: map[string]int{}, copies: map[string][]int{}}, err
}

// Close frees the stage's disk space.
func (s *Stage) Close() { s.file.Discard() }

// Len returns how many rows are staged.
func (s *Stage) Len() int { return len(s.rows) }

// Superseded names the rows that later ones replaced.
func (s *Stage) Superseded() []fault.Problem { return s.superseded }

// Add validates and stages a row, or returns why it is refused. An error, such as a limit, ends the whole import.
func (s *Stage) Add(row Row) ([]fault.Problem, error) {
	item, problems := s.validator.Check(row.Item)
	for i := range problems {
		problems[i].Sheet, problems[i].Line = row.Sheet, row.Line
	}
	if len(problems) > 0 {
		return problems, nil
	}
	if _, repeated := s.byID[item.ID]; repeated && row.MayBeCopy {
		s.copies[item.ID] = append(s.copies[item.ID], len(s.rows))
		item.ID, row.Mark, row.Exported = "", "", false
	}
	// Cloned, so that a short id does not keep the whole line that it was cut from in memory.
	row.Item, row.Mark = dataset.Item{ID: strings.Clone(item.ID)}, strings.Clone(row.Mark)
	next := staged{Row: row, generated: row.ID == "", hash: sha256.Sum256(item.Data), offset: s.written + int64(len(s.buffer)), size: len(item.Data)}
	if next.generated {
		// The letter keeps a spreadsheet from ever reading an id as a number.
		next.ID = "r" + store.NewID()[:15]
	}
	i, repeated := s.byID[next.ID]
	switch {
	case !repeated:
		s.byID[next.ID] = len(s.rows)
		s.rows = append(s.rows, next)
	case !row.LastWins:
		return []fault.Problem{row.problem("has the same id as line %d; give each item its own", s.rows[i].Line)}, nil
	default:
		s.superseded = append(s.superseded, s.rows[i].problem("is superseded by line %d, which has the same id", row.Line))
		s.bytes -= int64(s.rows[i].size)
		s.rows[i] = next
	}
	s.bytes += int64(next.size)
	if err := checkSize(len(s.rows), s.bytes); err != nil {
		return nil, err
	}
	return nil, s.spool(item.Data)
}

// Copies counts the rows that became new items because they repeated an id.
func (s *Stage) Copies() (count int) {
	for _, places := range s.copies {
		count += len(places)
	}
	return count
}

// answering returns the place of the row with an item's id. If a copy of that row is the one that still has the
// item's content, as when the changed row was pasted above it, the two trade ids first.
func (s *Stage) answering(old dataset.Item) (place int, found bool) {
	place, found = s.byID[old.ID]
	copies := s.copies[old.ID]
	if len(copies) == 0 {
		return place, found
	}
	stored := sha256.Sum256(old.Data)
	same := slices.IndexFunc(copies, func(i int) bool { return s.rows[i].hash == stored })
	if same < 0 || s.rows[place].hash == stored {
		return place, true
	}
	other := copies[same]
	a, b := &s.rows[place], &s.rows[other]
	a.Row, b.Row = b.Row, a.Row
	a.Line, b.Line = b.Line, a.Line
	a.generated, b.generated = true, false
	s.byID[a.ID], s.byID[b.ID], copies[same] = place, other, place
	return other, true
}

// AddChecked is Add for a row that brings no media with it, so the dataset must hold what it refers to.
// After a refusal the stage must not be applied.
func (s *Stage) AddChecked(ctx context.Context, row Row, held media.Checker) ([]fault.Problem, error) {
	problems, err := s.Add(row)
	if err != nil || len(problems) > 0 {
		return problems, err
	}
	data, _ := jsonval.Compact(row.Data) // escapes could hide a reference
	problems, err = held.Missing(ctx, media.Stored(data)...)
	for i, p := range problems {
		problems[i] = row.problem("%s", p.Message)
		problems[i].Remedy = p.Remedy
	}
	return problems, err
}

func (s *Stage) spool(data []byte) (err error) {
	if s.buffer = append(s.buffer, data...); len(s.buffer) <= dataset.MaxBatchBytes {
		return nil
	}
	if s.file.File == nil {
		if s.file, err = spool.New(); err != nil {
			return err
		}
	}
	_, err = s.file.Write(s.buffer)
	s.written, s.buffer = s.written+int64(len(s.buffer)), s.buffer[:0]
	return err
}

func (s *Stage) data(row staged) ([]byte, error) {
	if start := row.offset - s.written; start >= 0 {
		return slices.Clip(s.buffer[start : start+int64(row.size)]), nil
	}
	data := make([]byte, row.size)
	_, err := s.file.ReadAt(data, row.offset)
	return data, err
}
