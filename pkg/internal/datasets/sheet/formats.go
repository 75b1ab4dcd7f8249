package sheet

import (
	"io"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
)

// Format is a kind of file: how it is recognised, read and written. One with no writer is only read.
type Format struct {
	Name dataset.Format
	// Aliases are other endings of its files' names.
	Aliases []string
	// Label is its name for people.
	Label  string
	Binary bool

	// recognise looks at the content, never at a name.
	recognise func(*input) (bool, error)
	// read sets the file's Rows, and a table's Header. It may make the file's Format more exact.
	read func(*File, *input) error

	// NewTable writes rows of cells, which keep their kinds if TypedCells is set.
	NewTable   func(io.Writer) (Writer, error)
	TypedCells bool
	// NewItems writes each item as the JSON value that it is.
	NewItems func(io.Writer) ItemWriter
	// Packed formats are written as an archive of a CSV file and its media.
	Packed bool
}

// Formats is the one list of them, in the order in which messages name them.
func Formats() []Format {
	return []Format{
		CSV(),
		{Name: dataset.FormatXLSX, Label: "Excel", Binary: true, recognise: isXLSX, read: (*File).readXLSX, NewTable: NewXLSX, TypedCells: true},
		{Name: dataset.FormatXLS, Label: "Excel 97-2003", Binary: true, recognise: isXLS, read: (*File).readXLS},
		{Name: dataset.FormatJSONL, Label: "JSONL", recognise: isJSON, read: (*File).readJSON, NewItems: newJSONLines},
		{Name: dataset.FormatJSON, Label: "JSON", recognise: isJSON, read: (*File).readJSON, NewItems: newJSONList},
		{Name: dataset.FormatYAML, Aliases: []string{"yml"}, Label: "YAML", recognise: isYAML, read: (*File).readYAML, NewItems: newYAMLList},
		{Name: dataset.FormatParquet, Label: "Parquet", Binary: true, recognise: isParquet, read: (*File).readParquet},
		{Name: dataset.FormatZip, Label: "Zip with media", Binary: true, recognise: isZip, read: (*File).readZip, Packed: true},
	}
}

// CSV is the format of any text that no other recognises.
func CSV() Format {
	return Format{
		Name: dataset.FormatCSV, Aliases: []string{"tsv"}, Label: "CSV", read: (*File).readCSV,
		NewTable: func(w io.Writer) (Writer, error) { return NewCSV(w), nil },
	}
}

// recognise tries the binary formats first, since looking at a binary file as text refuses it.
func recognise(in *input) (Format, error) {
	for _, binary := range []bool{true, false} {
		for _, format := range Formats() {
			if format.Binary != binary || format.recognise == nil {
				continue
			}
			if found, err := format.recognise(in); found || err != nil {
				return format, err
			}
		}
	}
	return CSV(), nil
}

// Lookup returns the format with this name, or else one that is neither read nor written.
func Lookup(name dataset.Format) Format {
	for _, format := range Formats() {
		if format.Name == name {
			return format
		}
	}
	return Format{Name: name}
}

// Writable reports whether a dataset can be exported in the format.
func (f Format) Writable() bool { return f.Tabular() || f.NewItems != nil || f.Packed }

// Tabular reports whether any table, such as a run's results, can be written in the format.
func (f Format) Tabular() bool { return f.NewTable != nil }

// Names returns the names of the formats that wanted accepts.
func Names(wanted func(Format) bool) []string {
	var names []string
	for _, format := range Formats() {
		if wanted(format) {
			names = append(names, string(format.Name))
		}
	}
	return names
}

// ExportNames names the writable formats. Those that keep items as JSON come first, and the very first is the default.
func ExportNames() []string {
	return slices.Concat(
		Names(func(f Format) bool { return f.NewItems != nil }),
		Names(func(f Format) bool { return f.Writable() && f.NewItems == nil }),
	)
}

// Endings returns the name and the aliases of every format.
func Endings() []string { return endings(func(Format) bool { return true }) }

func endings(wanted func(Format) bool) []string {
	var all []string
	for _, format := range Formats() {
		if wanted(format) {
			all = append(append(all, string(format.Name)), format.Aliases...)
		}
	}
	return all
}

// OneOf words names as a choice: "csv, xlsx or zip".
func OneOf(names []string) string {
	last := len(names) - 1
	if last < 1 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:last], ", ") + " or " + names[last]
}
