package sheet

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
)

func isParquet(in *input) (bool, error) {
	// Text may start with the same four letters, but does not go on with a control character.
	return in.startsWith("PAR1") && len(in.magic) > 4 && in.magic[4] < ' ' && !strings.ContainsRune("\t\r\n", rune(in.magic[4])), nil
}

// readParquet reads each row as a JSON object. Its line is its number.
func (f *File) readParquet(in *input) error {
	if in.reading != (dataset.Reading{}) {
		return fault.New(fault.Invalid, "the file is Parquet, which names its own columns").
			Advise("leave out %s, %s, %s, %s and %s", sheetParameter, headerRow, noHeader, delimiterParameter, encodingParameter)
	}
	var file *parquet.File
	if err := guardParquet(func() (err error) {
		file, err = parquet.OpenFile(in.content, in.content.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
		return err
	}); err != nil {
		return err
	}
	var unpacked int64
	for _, group := range file.Metadata().RowGroups {
		unpacked += min(max(group.TotalByteSize, 0), dataset.MaxUnpackedBytes+1)
	}
	if unpacked > dataset.MaxUnpackedBytes {
		return fault.New(fault.Invalid, "the file unpacks to more than the limit of 2 GB; split it and import the parts")
	}
	f.Rows = produce(func(emit func(Row) bool) error {
		records := parquetRecords{file: file, note: f.noteOnce}
		for _, group := range file.RowGroups() {
			if more, err := records.emit(group, emit); !more || err != nil {
				return err
			}
		}
		return nil
	})
	return nil
}

func (f *File) noteOnce(note string) {
	if !slices.Contains(f.Notes, note) {
		f.Notes = append(f.Notes, note)
	}
}

// guardParquet words the library's errors, and its panics, which a damaged file can cause.
func guardParquet(read func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			err = fault.New(fault.Invalid, "the Parquet file is damaged, cut short or encrypted (%.200v); download or write it again", err)
		}
	}()
	return read()
}

// parquetRecords builds JSON from columns. The library's own maps would lose the order of keys and the logical types.
type parquetRecords struct {
	file *parquet.File
	note func(string)
	line int
}

func (r *parquetRecords) emit(group parquet.RowGroup, emit func(Row) bool) (more bool, _ error) {
	rows := group.Rows()
	defer func() { _ = rows.Close() }() // it was only read
	buffer := make([]parquet.Row, 1)
	for {
		var row Row
		if err := guardParquet(func() error {
			n, err := rows.ReadRows(buffer)
			if n > 0 {
				row = r.row(buffer[0])
			}
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}); err != nil || row.Line == 0 {
			return true, err
		}
		if !emit(row) {
			return false, nil
		}
	}
}

func (r *parquetRecords) row(values parquet.Row) Row {
	r.line++
	var leaves leafValues
	size := 0
	for _, column := range values.Range {
		leaves = append(leaves, column)
	}
	for _, value := range values {
		if size++; value.Kind() == parquet.ByteArray {
			size += len(value.ByteArray())
		}
	}
	if size > maxRowBytes {
		return Row{Line: r.line, Problem: "has more than 16 MB, far over the limit of 1 MB an item; shorten or split it"}
	}
	return Row{Line: r.line, JSON: r.object(r.file.Root(), leaves)}
}
