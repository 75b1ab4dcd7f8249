package dataset

import "evalgate/pkg/fault"

// Format is a kind of file. An import tells it from the content, never from a name.
type Format string

// The formats. XLS and Parquet are only read.
const (
	FormatJSONL   Format = "jsonl"
	FormatJSON    Format = "json"
	FormatCSV     Format = "csv"
	FormatXLSX    Format = "xlsx"
	FormatXLS     Format = "xls"
	FormatZip     Format = "zip"
	FormatYAML    Format = "yaml"
	FormatParquet Format = "parquet"
)

// ImportOptions says how a file is read and how it meets the draft. The zero value appends a clean file.
type ImportOptions struct {
	Mode Mode `json:"mode,omitempty" enum:"append,upsert,replace"`
	// Create makes the dataset along with its items, or not at all. Without a Schema the file decides.
	Create *Spec `json:"create,omitempty"`
	// Key makes a column's values the ids of a table's items.
	Key    string `json:"key,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
	// SkipInvalid imports the good rows of a file that has bad ones.
	SkipInvalid bool `json:"skip_invalid,omitempty"`
	// OnConflict settles rows of an old export that would undo a later edit. Empty refuses the import.
	OnConflict string `json:"on_conflict,omitempty" enum:"keep,overwrite"`
	// Map sends a heading of the file to a column. An empty name leaves it out.
	Map map[string]string `json:"map,omitempty"`
	// Types declares columns' types, by name or heading, in place of inferring them.
	Types map[string]Type `json:"types,omitempty"`
	// Mirror makes the draft what the file alone would give, whatever it held: the same columns, ids and digest on every machine.
	Mirror *Mirror `json:"mirror,omitempty"`
	Reading
}

// Mirror is an import in which a row without an id takes the one under "id", or else a hash of its content.
type Mirror struct {
	// Table keeps rows that have a scenario's keys, but no scenario_id, as a table.
	Table bool `json:"table,omitempty"`
}

// Reading settles what is ambiguous about a file's form.
type Reading struct {
	// Sheet is a workbook's sheet. The default is the first visible one that is not empty.
	Sheet string `json:"sheet,omitempty"`
	// HeaderRow is the row or line that has the headings, from 1.
	HeaderRow int  `json:"header_row,omitempty" minimum:"0"`
	NoHeader  bool `json:"no_header,omitempty"`
	// Delimiter is one character, or "tab".
	Delimiter string `json:"delimiter,omitempty"`
	// Encoding is a name such as gbk or windows-1252. UTF-8, and UTF-16 with its mark, need none.
	Encoding string `json:"encoding,omitempty"`
}

// ImportResult is what an import did, or would do in a dry run.
type ImportResult struct {
	WriteResult
	Format Format `json:"format"`
	// Reading is how the file was read, and Sheets lists all of a workbook's.
	Reading Reading  `json:"reading"`
	Sheets  []string `json:"sheets,omitempty"`
	// Layout is the draft's after the import.
	Layout  Layout    `json:"layout"`
	Mapping []Mapping `json:"mapping,omitempty"`
	// Rows counts the file's rows, and Preview has the first few that were accepted.
	Rows    int    `json:"rows"`
	Preview []Item `json:"preview,omitempty"`
	// Refused rows were left out. RefusedFile names a CSV file that lists them all.
	Refused     RowProblems `json:"refused"`
	RefusedFile string      `json:"refused_file,omitempty"`
	// Conflicts would undo later edits. Superseded rows gave way to later ones with the same id.
	Conflicts  RowProblems `json:"conflicts"`
	Superseded RowProblems `json:"superseded"`
	// Notes tells of choices that were made for the caller.
	Notes []string `json:"notes,omitempty"`
	// Remedies has the notes that name a parameter, as values, by their place in Notes.
	Remedies map[int]*fault.Remedy `json:"remedies,omitempty"`
}

// RowProblems counts rows, and lists the first fault.MaxProblems problems that they have.
type RowProblems struct {
	Rows     int             `json:"rows"`
	Problems []fault.Problem `json:"problems,omitempty"`
}

// Mapping says where one of a file's columns went. Column is empty if it was left out.
type Mapping struct {
	Heading string `json:"heading"`
	Column  string `json:"column,omitempty"`
	Type    Type   `json:"type,omitempty"`
	// New reports that the import adds the column.
	New bool `json:"new,omitempty"`
}

// ExportOptions says what to write.
type ExportOptions struct {
	// Format is FormatJSONL by default.
	Format Format `json:"format,omitempty" enum:"jsonl,json,yaml,csv,xlsx,zip"`
	// Template writes a file to fill in: the headings and one example, in place of the items.
	Template bool `json:"template,omitempty"`
}

// ExportResult describes a file that was written.
type ExportResult struct {
	// File names it for download, for a day.
	File   string `json:"file"`
	Format Format `json:"format"`
	Rows   int    `json:"rows"`
	Bytes  int64  `json:"bytes"`
}
