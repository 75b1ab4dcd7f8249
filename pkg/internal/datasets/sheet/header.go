package sheet

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
)

const (
	// sampleRows is how many rows are looked at to find the header and the delimiter.
	sampleRows = 50
	// maxTitleRows is how many may stand above a header that is found without being named.
	maxTitleRows = 10
)

func filled(row Row) (count int) {
	for _, cell := range row.Cells {
		if !cell.blank() {
			count++
		}
	}
	return count
}

// extent returns how many cells a row has up to its last that is filled.
func extent(row Row) int {
	n := len(row.Cells)
	for n > 0 && row.Cells[n-1].blank() {
		n--
	}
	return n
}

func isValue(c Cell) bool {
	_, err := strconv.ParseFloat(c.Text, 64)
	return c.Kind == Number || c.Kind == Date || c.Kind == Plain && err == nil && strings.ContainsAny(c.Text, "0123456789")
}

// isName reports whether text is written as programmers write a column's name, which a title hardly ever is.
func isName(text string) bool {
	return text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}

// sample returns the first rows that are not blank, from a line on, and the error that cut them short.
func sample(all rows, from int) (found []Row, _ error) {
	size := 0
	for row, err := range all {
		if err != nil {
			return found, err
		}
		if row.Line < from || filled(row) == 0 {
			continue
		}
		for _, cell := range row.Cells {
			size += len(cell.Text)
		}
		if found = append(found, row); len(found) == sampleRows || len(found) > 1 && size > maxRowBytes/4 {
			break
		}
	}
	return found, nil
}

// findHeader returns the index of the header: the first row, unless that is a title or a note above a wider table.
func findHeader(top []Row, reading dataset.Reading) int {
	if reading.HeaderRow > 0 || reading.NoHeader {
		return 0
	}
	for i := 1; i < min(len(top), maxTitleRows+1); i++ {
		c := candidate{above: top[:i], header: top[i], below: top[i+1:], gap: top[i].Line > top[i-1].Line+1}
		if c.fits() && !slices.ContainsFunc(c.above, func(row Row) bool { return !c.isTitle(row) }) {
			return i
		}
	}
	return 0
}

// candidate is a row that may be the header though others come before it. gap reports a blank row just above it.
type candidate struct {
	above, below []Row
	header       Row
	gap          bool
}

func hasValue(row Row) bool { return slices.ContainsFunc(row.Cells, isValue) }

// fits reports whether the candidate is all text, and as wide as most rows below it.
func (c candidate) fits() bool {
	misfits := 0
	for _, row := range c.below {
		if extent(row) > extent(c.header) || row.Cells[0].Kind == Plain && len(row.Cells) < extent(c.header) {
			misfits++
		}
	}
	return 2*misfits <= len(c.below) && (c.gap || len(c.below) > 0) && !hasValue(c.header)
}

// isTitle reports whether a row above the candidate is too slight to be the header itself.
func (c candidate) isTitle(row Row) bool {
	first := row.Cells[slices.IndexFunc(row.Cells, func(cell Cell) bool { return !cell.blank() })].Text
	width := extent(c.header)
	named := !slices.ContainsFunc(c.header.Cells[:width], func(cell Cell) bool { return !isName(cell.Text) })
	switch {
	case filled(c.header) == 1:
		return c.gap && named && filled(row) == 1 && strings.Contains(first, " ")
	case filled(row) == 1:
		return c.gap || !isName(first) || width > 2 && extent(row) == 1
	case c.gap:
		return extent(row) < width || named && !isName(first) && slices.ContainsFunc(c.above, func(r Row) bool { return len(r.Cells) == 1 })
	}
	// Headings that each span several columns may stand above those columns' names.
	spans := 2*filled(row) <= width+1 && named && !isName(first) && slices.ContainsFunc(c.below, hasValue)
	return spans || 2*extent(row) <= width
}

// detect returns the delimiter under which most rows have as many cells as the header.
func (d dialect) detect(reading dataset.Reading) (string, error) {
	best, bestScore, rival := ",", [2]int{}, ""
	for _, d.delimiter = range []string{"\t", ",", ";", "|"} {
		top, _ := sample(d.rows(), reading.HeaderRow) // a wrong delimiter may well meet an error
		if len(top) == 0 {
			continue
		}
		top = top[findHeader(top, reading):]
		if len(top[0].Cells) < 2 {
			continue
		}
		score := [2]int{0, len(top[0].Cells)}
		for _, row := range top {
			if len(row.Cells) >= extent(top[0]) && extent(row) <= len(top[0].Cells) {
				score[0]++
			}
		}
		switch order := slices.Compare(score[:], bestScore[:]); {
		case order > 0:
			best, bestScore, rival = d.delimiter, score, ""
		case order == 0 && best != "\t":
			rival = d.delimiter
		}
	}
	if rival != "" {
		return "", fault.New(fault.Invalid, "the cells could be separated by %q or by %q", best, rival).
			Advise("say which with %s", delimiterParameter)
	}
	return best, nil
}

// frame sets the header and the rows below it.
func (f *File) frame(all rows) error {
	unit := "line"
	if f.Sheets != nil {
		unit = "row"
	}
	top, err := sample(all, f.Reading.HeaderRow)
	switch {
	case err != nil:
		return err
	case f.Reading.HeaderRow > 0 && (len(top) == 0 || top[0].Line != f.Reading.HeaderRow):
		return fault.New(fault.Invalid, "%s %d is empty, so it cannot be the header", unit, f.Reading.HeaderRow).
			Advise("correct %s", headerRow)
	case len(top) == 0:
		f.Rows = func(func(Row, error) bool) {}
		return nil
	}
	titles := findHeader(top, f.Reading)
	header, below := top[titles], top[titles+1:]
	width := len(header.Cells)
	for _, row := range below {
		if f.Sheets != nil || f.Reading.NoHeader {
			width = max(width, extent(row))
		}
	}
	f.Header = make([]string, width)
	if f.Reading.NoHeader {
		f.Rows = f.body(all, 0)
		return nil
	}
	for i, cell := range header.Cells {
		f.Header[i] = strings.ReplaceAll(cell.Text, "\r\n", "\n")
		valueBelow := func(row Row) bool { return i < len(row.Cells) && isValue(row.Cells[i]) }
		exported := header.Cells[len(header.Cells)-1].Text == dataset.RevisionColumn
		if f.Reading.HeaderRow == 0 && !exported && isValue(cell) && (len(below) == 0 || slices.ContainsFunc(below, valueBelow)) {
			return fault.New(fault.Invalid, "%s %d looks like data, not headings, as it holds the value %.40s", unit, header.Line, cell.Text).
				Advise("use %s if the file has none, or %s to name the %s that has them", noHeader, fault.Set("header_row", "N"), fault.Words(unit))
		}
	}
	if titles > 0 {
		f.Advise(fmt.Sprintf("took %s %d as the header and left out what is above it", unit, header.Line), "%s names another", fault.Parameter("header_row"))
	}
	f.Reading.HeaderRow, f.Rows = header.Line, f.body(all, header.Line)
	return nil
}

// body yields the rows below the header, each with a cell for every heading.
func (f *File) body(all rows, headerLine int) rows {
	width, isCSV := len(f.Header), f.Sheets == nil
	// needed leaves out what a person who types a row would: cells under no heading, and an export's last column.
	needed := width
	for needed > 0 && !f.Reading.NoHeader && slices.Contains([]string{"", dataset.RevisionColumn}, strings.TrimSpace(f.Header[needed-1])) {
		needed--
	}
	return func(yield func(Row, error) bool) {
		for row, err := range all {
			if err != nil {
				yield(row, err)
				return
			}
			last := extent(row)
			// In a single column, a cell of spaces is a value if the file marks it as text.
			kept := width == 1 && len(row.Cells) == 1 && row.Cells[0].Kind == Text
			switch {
			case row.Line <= headerLine || last == 0 && !kept:
				continue
			case last > width && isCSV:
				wide := fault.New(fault.Invalid, "has %d cells where the header has %d", len(row.Cells), width).
					Advise("put quotes around a cell that holds %s, or check %s and %s",
						fault.Words(strconv.Quote(f.Reading.Delimiter)), delimiterParameter, headerRow)
				row.Problem, row.Remedy = wide.Message, wide.Remedy
			case last > width:
				row.Problem = fmt.Sprintf("has a value in column %s, which has no heading; add one, or clear the cell", ColumnLetters(last-1))
			case len(row.Cells) < needed && isCSV:
				row.Problem = fmt.Sprintf("has %d of the header's %d cells; add the missing ones, even if empty, and put quotes around a cell with a line break", len(row.Cells), needed)
			default:
				row.Cells = append(row.Cells, make([]Cell, max(width-len(row.Cells), 0))...)[:width]
			}
			if !yield(row, nil) {
				return
			}
		}
	}
}
