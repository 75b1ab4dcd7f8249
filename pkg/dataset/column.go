package dataset

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/text"
)

// Keys that exports add to a table's rows.
const (
	IDColumn       = "__system_internal_id__"
	RevisionColumn = "__system_revision__"
)

// Type is what a column's cells hold.
type Type string

// The column types.
const (
	String     Type = "string"
	Int        Type = "int"
	Float      Type = "float"
	Boolean    Type = "boolean"
	Object     Type = "object"
	Array      Type = "array"
	Multimodal Type = "multimodal"
	Trajectory Type = "trajectory"
	JSON       Type = "json" // any value, for a column whose rows differ in type
)

// MaxColumnName is how many characters a column's name can have.
const MaxColumnName = 64

// Validate checks that the type is known.
func (t Type) Validate() error {
	if !slices.Contains([]Type{String, Int, Float, Boolean, Object, Array, Multimodal, Trajectory, JSON}, t) {
		return fault.New(fault.Invalid, "type %q is not known: use string, int, float, boolean, object, array, multimodal, trajectory or json", t)
	}
	return nil
}

// Column describes one key of a table's items.
type Column struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
	// Header is the heading in files, when that is not a valid Name.
	Header      string `json:"header,omitempty"`
	Description string `json:"description,omitempty"`
	// Display is plain, markdown, json, yaml or code.
	Display  string `json:"display,omitempty"`
	Required bool   `json:"required,omitempty"`
	// JSONSchema constrains a cell further. It can refer only to itself.
	JSONSchema json.RawMessage `json:"json_schema,omitempty"`
}

// Heading returns what files call the column.
func (c Column) Heading() string { return cmp.Or(c.Header, c.Name) }

// ColumnChange adds, alters or drops one column of a draft. Nil fields stay as they are.
type ColumnChange struct {
	Action ColumnAction `json:"action" enum:"add,update,drop"`
	Name   string       `json:"name"`
	// Rename is the new name. The column then loses its Header.
	Rename string `json:"rename,omitempty"`
	// Type can change only if every value converts without loss. A new column is a String by default.
	Type        Type    `json:"type,omitempty"`
	Description *string `json:"description,omitempty"`
	Display     *string `json:"display,omitempty"`
	Required    *bool   `json:"required,omitempty"`
	// JSONSchema replaces the column's. The empty schema, {}, removes it.
	JSONSchema json.RawMessage `json:"json_schema,omitempty"`
	// Default is text to fill a new column with, read as a spreadsheet's cell would be.
	Default *string `json:"default,omitempty"`
}

// ColumnAction is what a ColumnChange does.
type ColumnAction string

// The actions.
const (
	AddColumn    ColumnAction = "add"
	UpdateColumn ColumnAction = "update"
	DropColumn   ColumnAction = "drop"
)

// Preset returns the columns of a common kind of table: ideal-output, workflow or trajectory.
func Preset(name string) ([]Column, error) {
	input := Column{Name: "input", Type: String, Required: true, Description: "What the agent is asked"}
	reference := Column{Name: "reference_output", Type: String, Description: "The answer that is expected"}
	switch text.Fold(name) {
	case "idealoutput":
		return []Column{input, reference}, nil
	case "workflow":
		input.Type, input.Display, input.Description = Object, "json", "The workflow's parameters"
		return []Column{input, reference}, nil
	case "trajectory":
		return []Column{input, reference,
			{Name: "expected_trajectory", Type: Array, Display: "json", Description: "The tools that should be called"},
			{Name: "actual_output", Type: Trajectory, Display: "json", Description: "The steps that the agent took"},
		}, nil
	}
	return nil, fault.New(fault.Invalid, "preset %q is not known: use ideal-output, workflow or trajectory", name)
}

// IsColumnName reports whether name is a letter followed by letters, digits or underscores, in any script.
func IsColumnName(name string) bool {
	first, _ := utf8.DecodeRuneInString(name)
	foreign := func(r rune) bool { return r != '_' && !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) }
	return unicode.IsLetter(first) && !strings.ContainsFunc(name, foreign) && utf8.RuneCountInString(name) <= MaxColumnName
}

// Column finds a column by name, else by heading, else by either in any case and with any separators.
func (l Layout) Column(name string) (Column, error) {
	folded := text.Fold(name)
	for _, matches := range []func(Column) bool{
		func(c Column) bool { return c.Name == name },
		func(c Column) bool { return c.Heading() == name },
		func(c Column) bool { return text.Fold(c.Name) == folded || text.Fold(c.Heading()) == folded },
	} {
		if i := slices.IndexFunc(l.Columns, matches); i >= 0 {
			return l.Columns[i], nil
		}
	}
	names := l.columnNames()
	return Column{}, fault.New(fault.Invalid, "the table has no column %q (it has: %s)%s", name, cmp.Or(strings.Join(names, ", "), "none"), text.Hint(name, names))
}

func (l Layout) columnNames() []string {
	names := make([]string, len(l.Columns))
	for i, c := range l.Columns {
		names[i] = c.Name
	}
	return names
}

func (l Layout) validateColumns() error {
	if len(l.Columns) > MaxColumns {
		return fault.New(fault.Invalid, "a table can have %d columns, not %d; drop some", MaxColumns, len(l.Columns))
	}
	names := l.columnNames()
	for i, c := range l.Columns {
		if slices.ContainsFunc(l.Columns[:i], func(d Column) bool { return d.Name == c.Name || d.Heading() == c.Heading() }) {
			return fault.New(fault.Invalid, "the table already has a column %q; pick another name", c.Heading())
		}
		if err := c.validate(); err != nil {
			return fault.New(fault.Invalid, "column %q: %w", c.Name, err)
		}
	}
	switch i := slices.Index(names, l.Key); {
	case l.Key == "":
	case i < 0:
		return fault.New(fault.Invalid, "the key %q is not one of the table's columns%s", l.Key, text.Hint(l.Key, names))
	case l.Columns[i].Type != String && l.Columns[i].Type != Int:
		return fault.New(fault.Invalid, "the key %q has the type %s; a key is a string or an int", l.Key, l.Columns[i].Type)
	}
	return nil
}

func (c Column) validate() error {
	switch {
	case !IsColumnName(c.Name):
		return fault.New(fault.Invalid, "the name is not valid: start with a letter, then use up to %d letters, digits or _", MaxColumnName-1)
	case c.Header == IDColumn || c.Header == RevisionColumn:
		return fault.New(fault.Invalid, "the header %s is kept for exports; pick another", c.Header)
	case !slices.Contains([]string{"", "plain", "markdown", "json", "yaml", "code"}, c.Display):
		return fault.New(fault.Invalid, "display format %q is not known: use plain, markdown, json, yaml or code", c.Display)
	}
	_, err := compileSchema(c.JSONSchema)
	return cmp.Or(c.Type.Validate(), checkLength("header", c.Header, 1024), checkLength("description", c.Description, 1024), err)
}
