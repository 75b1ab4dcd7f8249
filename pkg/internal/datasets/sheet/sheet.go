// Package sheet streams rows out of files and into them, in each of the Formats.
// It knows the forms in which people save them, and nothing of datasets' columns.
package sheet

import (
	"errors"
	"io"
	"iter"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
)

const (
	// MaxWidth bounds the cells of a row. It is Excel's limit.
	MaxWidth = 16384
	// maxRowBytes bounds what is held to read one row. A row may be read and still be too large for an item.
	maxRowBytes = 16 << 20
)

// The parameters of dataset.Reading, as advice names them.
var (
	headerRow          = fault.Parameter("header_row")
	noHeader           = fault.Parameter("no_header")
	delimiterParameter = fault.Parameter("delimiter")
	encodingParameter  = fault.Parameter("encoding")
	sheetParameter     = fault.Parameter("sheet")
)

// Kind is what a file says that a cell holds.
type Kind uint8

// The kinds.
const (
	Plain   Kind = iota // CSV does not say
	Text                // stored as text, whatever it looks like
	Number              // in its shortest decimal form
	Boolean             // true or false
	Date                // in ISO 8601 form
	Broken              // there is no value, and Text says why
)

// Cell is one value of a sheet.
type Cell struct {
	Text string
	Kind Kind
}

func (c Cell) blank() bool { return strings.TrimSpace(c.Text) == "" }

// Row is a row of a sheet, with a cell for each heading, or an item of a JSON file.
type Row struct {
	// Line is the line on which the row starts, or its row number in a workbook.
	Line  int
	Cells []Cell
	// JSON is as it was written, and may be malformed.
	JSON []byte
	// Problem, unless empty, says why the row cannot be used.
	Problem string
	// Remedy is set if the advice in Problem names a parameter.
	Remedy *fault.Remedy
}

// rows yields from the start each time. A row's memory is its own, and an error is the last thing yielded.
type rows = iter.Seq2[Row, error]

// File is an open file of rows.
type File struct {
	Format dataset.Format
	// Reading is how the file is read, with what was detected filled in.
	Reading dataset.Reading
	// Sheets names a workbook's sheets.
	Sheets []string
	// Header has a sheet's headings as written, empty where there is none. It is nil for JSON, and for an empty sheet.
	Header []string
	// Notes tells of choices that the user may want to overrule.
	Notes []string
	// Remedies has the notes that name a parameter, by their place in Notes.
	Remedies map[int]*fault.Remedy
	// Archive is set for a zip.
	Archive *Archive
	// Rows yields all but blank rows, and can be ranged over more than once.
	Rows iter.Seq2[Row, error]

	cleanup []func()
}

// Open tells a file's format from its content, and finds its header. Close the File when done.
func Open(content *io.SectionReader, reading dataset.Reading) (*File, error) {
	if reading.HeaderRow < 0 || reading.HeaderRow > 0 && reading.NoHeader {
		return nil, fault.New(fault.Invalid, "").Advise("give either %s, counting from 1, or %s", headerRow, noHeader)
	}
	in, err := newInput(content, reading)
	if err != nil {
		return nil, err
	}
	f := &File{Reading: reading}
	if err := f.read(in); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *File) read(in *input) error {
	format, err := recognise(in)
	if err != nil {
		return err
	}
	f.Format = format.Name
	return format.read(f, in)
}

// Close frees the file's scratch space.
func (f *File) Close() {
	for _, release := range f.cleanup {
		release()
	}
}

// ColumnLetters returns a spreadsheet's name for a column, counting from 0.
func ColumnLetters(column int) string {
	letter := string(rune('A' + column%26))
	if column < 26 {
		return letter
	}
	return ColumnLetters(column/26-1) + letter
}

var errTooLong = errors.New("too much was read for one row")

// meter fails once more than maxRowBytes have been read since the last reset.
type meter struct {
	io.Reader
	used int
}

func (m *meter) reset() { m.used = 0 }

func (m *meter) Read(p []byte) (int, error) {
	if m.used > maxRowBytes {
		return 0, errTooLong
	}
	n, err := m.Reader.Read(p[:min(len(p), 64<<10)])
	m.used += n
	return n, err
}

// produce makes rows of a function that returns its error. emit reports whether more rows are wanted.
func produce(read func(emit func(Row) bool) error) rows {
	return func(yield func(Row, error) bool) {
		wanted := true
		err := read(func(row Row) bool {
			wanted = wanted && yield(row, nil)
			return wanted
		})
		if err != nil && wanted {
			yield(Row{}, err)
		}
	}
}

// Advise adds a note that ends with what to do. Each %s in advice stands for one of terms.
func (f *File) Advise(finding, advice string, terms ...fault.Term) {
	note := fault.Problem{Message: finding}.Advise(advice, terms...)
	if f.Remedies == nil {
		f.Remedies = map[int]*fault.Remedy{}
	}
	f.Remedies[len(f.Notes)] = note.Remedy
	f.Notes = append(f.Notes, note.Message)
}
