package xls

import (
	"iter"
	"math"
)

// Kind says which of a Cell's fields has its value.
type Kind int

// The kinds. A formula has the kind of its last result.
const (
	Number  Kind = iota // Number
	Boolean             // Number is 0 or 1
	Text                // Text
	Shared              // Number is the index of a shared string
	Error               // Text, such as #N/A
)

// Cell is a cell that has a value. Row and Column count from 0.
type Cell struct {
	Row, Column, Style int
	Kind               Kind
	Number             float64
	Text               string
}

var errorNames = map[int]string{0x00: "#NULL!", 0x07: "#DIV/0!", 0x0F: "#VALUE!", 0x17: "#REF!", 0x1D: "#NAME?", 0x24: "#NUM!", 0x2A: "#N/A"}

// Cells yields a sheet's cells as they are stored, which is row by row.
func (w *Workbook) Cells(sheet Sheet) iter.Seq2[Cell, error] {
	return func(yield func(Cell, error) bool) {
		r := newRecords(w.stream, sheet.offset)
		if r.next() != recordBOF {
			r.failed = true
		}
		// A chart on the sheet nests records of its own, some of which look like cells.
		for depth := 1; !r.failed; {
			switch kind := r.next(); {
			case kind == recordBOF:
				depth++
			case kind == recordEOF && depth == 1:
				return
			case kind == recordEOF:
				depth--
			case depth == 1:
				for _, cell := range r.cells(kind) {
					if !r.failed && !yield(cell, nil) {
						return
					}
				}
			}
		}
		yield(Cell{}, ErrDamaged)
	}
}

func (r *records) cells(kind int) []Cell {
	switch kind {
	case recordNumber, recordRK, recordMulRK, recordLabelSST, recordLabel, recordRString, recordBoolErr, recordFormula:
	default:
		return nil
	}
	c := Cell{Row: r.uint16(), Column: r.uint16(), Style: r.uint16()}
	switch kind {
	case recordNumber:
		c.Number = math.Float64frombits(r.uint64())
	case recordRK, recordMulRK:
		c.Number = unpackRK(r.uint32())
		cells := []Cell{c}
		for kind == recordMulRK && len(r.data) >= 6 {
			c.Column, c.Style, c.Number = c.Column+1, r.uint16(), unpackRK(r.uint32())
			cells = append(cells, c)
		}
		return cells
	case recordLabelSST:
		c.Kind, c.Number = Shared, float64(r.uint32())
	case recordLabel, recordRString:
		c.Kind, c.Text = Text, r.text(r.uint16())
	case recordBoolErr:
		c.setFlag(r.uint8(), r.uint8() != 0)
	case recordFormula:
		r.formulaResult(&c)
	}
	return []Cell{c}
}

func (c *Cell) setFlag(value int, isError bool) {
	c.Kind, c.Number = Boolean, float64(value)
	if isError {
		c.Kind, c.Text = Error, errorNames[value]
	}
}

// formulaResult reads a number, unless the top two bytes are set. Then the lowest says what the result is.
func (r *records) formulaResult(c *Cell) {
	const text, boolean, failure = 0, 1, 2
	bits := r.uint64()
	switch kind := bits & 0xFF; {
	case bits>>48 != 0xFFFF:
		c.Number = math.Float64frombits(bits)
	case kind == boolean || kind == failure:
		c.setFlag(int(bits>>16&0xFF), kind == failure)
	case kind == text:
		// The definition of a shared, array or table formula may come between the cell and its text.
		const shared, array, table = 0x04BC, 0x0221, 0x0236
		next := r.next()
		for next == shared || next == array || next == table || next == recordContinue {
			next = r.next()
		}
		r.failed = r.failed || next != recordString
		c.Kind, c.Text = Text, r.text(r.uint16())
	default:
		c.Kind = Text
	}
}

// unpackRK reads a 30-bit integer or the top of a double, either of which may be in hundredths.
func unpackRK(rk uint32) float64 {
	n := math.Float64frombits(uint64(rk&^3) << 32)
	if rk&2 != 0 {
		n = float64(int32(rk) >> 2)
	}
	if rk&1 != 0 {
		n /= 100
	}
	return n
}
