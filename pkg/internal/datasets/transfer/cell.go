package transfer

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/datasets/sheet"
	"evalgate/pkg/internal/kit/jsonval"
)

// hint says what a cell of an export holds, where its text alone would be read as something else.
// One that no longer fits its cell, because that was edited, is ignored.
type hint string

const (
	isNull  hint = "null"
	isEmpty hint = "empty" // "", as opposed to no value
	isText  hint = "text"  // however much it looks like a number or a list
	isCRLF  hint = "crlf"  // text whose line breaks are CRLF
	isJSON  hint = "json"
)

// rowNote follows the export mark in a row's dataset.RevisionColumn, if the row needs one.
// It keeps the cells themselves free of escapes. Its names are headings.
type rowNote struct {
	Hints map[string]hint `json:"cells,omitempty"`
	// Order is that of the item's keys, if it is not the columns'.
	Order []string `json:"order,omitempty"`
	// Was has the text of each sheet.Fragile cell, so that what a spreadsheet does to it unasked can be undone.
	Was map[string]string `json:"was,omitempty"`
	// Guarded is set if a CSV cell got an apostrophe, which stays when the file is saved as a workbook.
	Guarded bool `json:"guarded,omitempty"`
}

// protect notes what it takes to get a cell back after a spreadsheet has saved it.
func (n *rowNote) protect(heading string, cell sheet.Cell, in form) {
	n.Guarded = n.Guarded || in.csv && sheet.Guard(cell.Text) != cell.Text
	if sheet.Fragile(cell) {
		if n.Was == nil {
			n.Was = map[string]string{}
		}
		n.Was[heading] = cell.Text
	}
}

func (n rowNote) after(mark string) string {
	if n.Hints == nil && n.Order == nil && n.Was == nil && !n.Guarded {
		return mark
	}
	return mark + " " + string(jsonval.Encode(n))
}

func splitMark(cell string) (mark string, note rowNote, err error) {
	mark, rest, found := strings.Cut(strings.TrimSpace(cell), " ")
	if found && json.Unmarshal([]byte(rest), &note) != nil {
		err = errors.New("was changed; restore it, or clear the cell")
	}
	return mark, note, err
}

// form is what affects the reading of every cell in a file.
type form struct {
	csv bool
	// marked is true of an export, where an empty cell is no value unless a hint says otherwise.
	marked bool
	files  fileResolver
}

// field is a column of a file, and where its values go.
type field struct {
	heading string
	// name is the item's key, or "" for a column that is left out.
	name string
	typ  dataset.Type
	// declared is set if the caller gave the type, so that a JSON file's values convert too.
	declared bool
	// scenario is set if the field is a scenario's, whose name then says how to read it.
	scenario bool
}

// The keys of a scenario that are not read by guessing.
var (
	scenarioLists   = []string{"assertions", "expected_trajectory"}
	scenarioObjects = []string{"turns", "actor_profile", "metadata"}
	scenarioTexts   = []string{
		"scenario_id", "example_id", "exampleId", "scenario_description", "description", "input",
		"expected_response", "expectedResponse", "expected_output", "ground_truth_response",
	}
)

// read returns a cell's value, or nil for none.
func (f field) read(cell sheet.Cell, h hint, in form) (json.RawMessage, error) {
	if in.csv || h == isCRLF {
		cell.Text = strings.ReplaceAll(cell.Text, "\r\n", "\n")
	}
	if h == isCRLF {
		cell.Text, h = strings.ReplaceAll(cell.Text, "\n", "\r\n"), isText
	}
	takesText := f.typ == dataset.String || f.typ == dataset.JSON
	switch {
	case cell.Kind == sheet.Broken:
		return nil, errors.New(cell.Text)
	case cell.Text == "" && h == isNull:
		return json.RawMessage("null"), nil
	case cell.Text == "" && (h == isEmpty && takesText || f.typ == dataset.String && !in.marked):
		return json.RawMessage(`""`), nil
	case cell.Text == "":
		return nil, nil
	case h == isText && takesText:
		return jsonval.Quote(cell.Text), nil
	case h == isJSON:
		if value, err := jsonval.Compact([]byte(cell.Text)); err == nil && f.typ.Check(value) == nil {
			return value, nil
		}
	}
	if f.scenario && !f.declared {
		return f.readScenario(cell)
	}
	return parse(cell, f.typ, in.files)
}

func (f field) readScenario(cell sheet.Cell) (json.RawMessage, error) {
	text := strings.TrimSpace(cell.Text)
	isList := slices.Contains(scenarioLists, f.name)
	switch {
	case f.name == "max_turns":
		return parse(cell, dataset.Int, nil)
	case f.name == "input":
		return guess(sheet.Cell{Text: cell.Text, Kind: sheet.Text}), nil
	case slices.Contains(scenarioTexts, f.name):
		return jsonval.Quote(cell.Text), nil
	case !isList && !slices.Contains(scenarioObjects, f.name):
		return guess(cell), nil
	case !isList || text == "" || meantAsJSON(text):
		return parse(cell, dataset.Object, nil)
	}
	var entries []json.RawMessage
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			entries = append(entries, jsonval.Quote(line))
		}
	}
	return jsonval.Array(entries), nil
}

// meantAsJSON is false for a line that only starts with a label in brackets, such as "[critical] States the fee".
func meantAsJSON(text string) bool {
	inside, bracketed := strings.CutPrefix(text, "[")
	first, _ := utf8.DecodeRuneInString(inside)
	labelled := unicode.In(first, unicode.Letter, unicode.Digit) && strings.Contains(inside, "]") && !strings.HasSuffix(inside, "]")
	return text[0] == '{' || bracketed && !labelled
}

// observe adds what a cell says about its column's type.
func (e *evidence) observe(cell sheet.Cell, h hint) {
	switch {
	case cell.Text == "" && h != isEmpty || cell.Kind == sheet.Broken:
		return
	case h == isJSON:
		if value, err := jsonval.Compact([]byte(cell.Text)); err == nil {
			e.observeValue(value)
			return
		}
	case h == isText || h == isCRLF || cell.Text == "":
		e.add(dataset.String)
		return
	}
	if value := literal(cell); value != nil {
		if e.add(typeOf(value)); jsonval.Kind(value) == '0' {
			e.numbers++
		}
	} else if hasTag(cell.Text) {
		e.tagged = true
	} else {
		e.add(dataset.String)
		e.texts++
	}
}

func (e *evidence) observeValue(value json.RawMessage) {
	if !jsonval.Absent(value) {
		t := typeOf(value)
		e.add(t)
		e.firm = e.firm || t != dataset.String
	}
}

// CellOf returns a workbook's cell for a value. A number is one there only if Excel would keep its digits.
func CellOf(value json.RawMessage) sheet.Cell {
	cell := sheet.Cell{Text: jsonval.Text(value), Kind: sheet.Text}
	switch kind := jsonval.Kind(value); {
	case kind == 't' || kind == 'f':
		cell.Kind = sheet.Boolean
	case kind == '0' && isPlainNumber(cell.Text) && len(strings.Trim(cell.Text, "-0.")) <= exactDigits:
		cell.Kind = sheet.Number
	}
	return cell
}

// write returns the cell for a value, with the least hint under which it reads back the same,
// whether into its own column or into one whose type is inferred.
func (f field) write(value json.RawMessage, in form) (sheet.Cell, hint) {
	switch string(value) {
	case "":
		return sheet.Cell{}, ""
	case "null":
		return sheet.Cell{}, isNull
	case `""`:
		return sheet.Cell{}, isEmpty
	}
	cell, own := CellOf(value), typeOf(value)
	if in.csv {
		cell.Kind = sheet.Plain
	}
	// Text must read back even from a workbook that is saved as CSV, or by a program that turns CRLF into LF.
	saved := cell
	if own == dataset.String && !in.csv {
		saved, in.csv = sheet.Cell{Text: sheet.Unguard(cell.Text)}, true
	}
	readsBack := func(h hint) bool {
		back, err := f.read(saved, h, in)
		return err == nil && bytes.Equal(back, value)
	}
	var seen evidence
	seen.observe(saved, "")
	inferred := f.scenario || seen.conclude() == own && (own == dataset.String || f.typ != dataset.JSON)
	durable := strings.IndexByte(cell.Text, 0) < 0 && strings.Count(cell.Text, "\r") == strings.Count(cell.Text, "\r\n")
	switch {
	case !durable: // spreadsheets drop a NUL, and change a carriage return that stands alone
	case inferred && readsBack(""):
		return cell, ""
	case own != dataset.String:
		return cell, isJSON
	case readsBack(isText):
		return cell, isText
	case readsBack(isCRLF):
		return cell, isCRLF
	}
	cell.Text = string(value)
	return cell, isJSON
}
