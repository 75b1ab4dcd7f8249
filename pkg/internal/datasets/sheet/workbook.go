package sheet

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/sheet/xls"
	"evalgate/pkg/internal/kit/spool"
	"evalgate/pkg/internal/kit/text"
)

// tab is one sheet of a workbook.
type tab struct {
	name   string
	hidden bool
	rows   rows
}

// choose frames the sheet that was asked for, or else the first visible one that has a value.
func (f *File) choose(tabs []tab) error {
	if f.Reading.Delimiter != "" || f.Reading.Encoding != "" {
		return fault.New(fault.Invalid, "the file is a workbook, not text").Advise("leave out %s and %s", delimiterParameter, encodingParameter)
	}
	if len(tabs) == 0 {
		return xls.ErrDamaged
	}
	for _, t := range tabs {
		f.Sheets = append(f.Sheets, t.name)
	}
	names := strings.Join(f.Sheets[:min(len(tabs), 50)], ", ")
	if want := f.Reading.Sheet; want != "" {
		i := slices.IndexFunc(f.Sheets, func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), strings.TrimSpace(want)) })
		if i < 0 {
			return fault.New(fault.Invalid, "the workbook has no sheet %q (it has: %s)%s", want, names, text.Hint(want, f.Sheets))
		}
		f.Reading.Sheet = tabs[i].name
		return f.frame(tabs[i].rows)
	}
	var used []tab
	var widths []int
	for _, t := range tabs[:min(len(tabs), 256)] {
		if len(used) == 2 || t.hidden {
			continue
		}
		if width := widthOf(t.rows); width > 0 {
			used, widths = append(used, t), append(widths, width)
		}
	}
	if len(used) > 1 && widths[0] == 1 && widths[1] > 1 {
		return fault.New(fault.Invalid, "the first sheet, %q, has one column and may be only a cover", used[0].name).
			Advise("name the sheet to read with %s (the workbook has: %s)", fault.Choice("sheet", f.Sheets), fault.Words(names))
	}
	if len(used) > 1 {
		f.Advise(fmt.Sprintf("read only the sheet %q (of: %s)", used[0].name, names), "%s names another", sheetParameter)
	}
	chosen := append(used, tabs[0])[0]
	f.Reading.Sheet = chosen.name
	return f.frame(chosen.rows)
}

// widthOf returns the most cells that one of a sheet's first rows has. A damaged sheet does not count as empty.
func widthOf(all rows) (width int) {
	top, err := sample(all, 0)
	if err != nil {
		return MaxWidth
	}
	for _, row := range top {
		width = max(width, filled(row))
	}
	return width
}

// rowBuilder gathers cells, which come row by row, into rows.
type rowBuilder struct {
	emit func(Row) bool
	row  Row
	size int
}

// add takes a line from 1 and a column from 0.
func (b *rowBuilder) add(line, column int, cell Cell) error {
	switch {
	case cell.Text == "":
		return nil
	case line < max(b.row.Line, 1) || column < 0 || column >= MaxWidth:
		return xls.ErrDamaged
	case line > b.row.Line:
		if !b.flush() {
			return errEnough
		}
		b.row, b.size = Row{Line: line}, 0
	}
	if b.size += len(cell.Text); b.size > maxRowBytes {
		return tooLong(line)
	}
	b.row.Cells = append(b.row.Cells, make([]Cell, max(column+1-len(b.row.Cells), 0))...)
	b.row.Cells[column] = cell
	return nil
}

func (b *rowBuilder) flush() bool { return b.row.Cells == nil || b.emit(b.row) }

// sharedStrings is a workbook's table of texts. Beyond a few megabytes it is on disk.
type sharedStrings struct {
	ends    []uint32
	file    spool.File
	written uint32
	buffer  []byte
}

func (s *sharedStrings) close() { s.file.Discard() }

func (s *sharedStrings) add(text string) (err error) {
	if len(s.ends) > dataset.MaxItems*dataset.MaxColumns {
		return fault.New(fault.Invalid, "the workbook has more texts than a dataset has room for; save the one sheet as a workbook of its own")
	}
	s.buffer = append(s.buffer, text...)
	s.ends = append(s.ends, s.written+uint32(len(s.buffer)))
	if len(s.buffer) < 8<<20 {
		return nil
	}
	if s.file.File == nil {
		if s.file, err = spool.New(); err != nil {
			return err
		}
	}
	_, err = s.file.Write(s.buffer)
	s.written, s.buffer = s.written+uint32(len(s.buffer)), s.buffer[:0]
	return err
}

func (s *sharedStrings) cell(i int) (Cell, error) {
	if i < 0 || i >= len(s.ends) {
		return Cell{}, xls.ErrDamaged
	}
	start, end := uint32(0), s.ends[i]
	if i > 0 {
		start = s.ends[i-1]
	}
	if start >= s.written {
		return Cell{string(s.buffer[start-s.written : end-s.written]), Text}, nil
	}
	text := make([]byte, end-start)
	_, err := s.file.ReadAt(text, int64(start))
	return Cell{string(text), Text}, err
}

func errorCell(name string) Cell {
	return Cell{fmt.Sprintf("holds the error %.20s; correct the formula, or clear the cell", name), Broken}
}

// pictureAdvice is how a picture does get into a dataset.
const pictureAdvice = "write <ref_image_path:FILE> in its cell, and import a zip of the files and the sheet as " + IndexName

func (f *File) notePictures() {
	f.Notes = append(f.Notes, "the workbook has pictures, which are not read; for each that an item needs, "+pictureAdvice)
}

func booleanCell(value bool) Cell { return Cell{strconv.FormatBool(value), Boolean} }

// maxCompoundDirectoryBytes is far more than the directory of a real workbook of 500 MB needs.
const maxCompoundDirectoryBytes = 8 << 20

func isXLS(in *input) (bool, error) { return xls.Recognize(in.magic), nil }

func (f *File) readXLS(in *input) error {
	content := in.content
	stream, err := spool.New()
	if err != nil {
		return err
	}
	shared := &sharedStrings{}
	f.cleanup = append(f.cleanup, stream.Discard, shared.close)
	source := &rationed{content, maxCompoundDirectoryBytes}
	found, err := xls.Find(io.NewSectionReader(source, 0, content.Size()))
	if err != nil {
		return err
	}
	source.left = -1
	size, err := found.WriteTo(stream)
	if err != nil {
		return err
	}
	book, err := xls.Open(io.NewSectionReader(stream, 0, size), shared.add)
	if err != nil {
		return err
	}
	if book.HasPictures {
		f.notePictures()
	}
	formats := numbers{book.Styles, book.Formats, book.Date1904}
	var tabs []tab
	for _, s := range book.Sheets {
		tabs = append(tabs, tab{s.Name, s.Hidden, produce(func(emit func(Row) bool) error {
			out := rowBuilder{emit: emit}
			for c, err := range book.Cells(s) {
				var cell Cell
				if err == nil {
					cell, err = xlsCell(c, formats, shared)
				}
				if err == nil {
					err = out.add(c.Row+1, c.Column, cell)
				}
				if err != nil {
					return err
				}
			}
			out.flush()
			return nil
		})})
	}
	return f.choose(tabs)
}

func xlsCell(c xls.Cell, formats numbers, shared *sharedStrings) (Cell, error) {
	switch c.Kind {
	case xls.Number:
		return formats.cell(c.Number, c.Style), nil
	case xls.Boolean:
		return booleanCell(c.Number != 0), nil
	case xls.Shared:
		return shared.cell(int(c.Number))
	case xls.Error:
		return errorCell(c.Text), nil
	}
	return Cell{c.Text, Text}, nil
}
