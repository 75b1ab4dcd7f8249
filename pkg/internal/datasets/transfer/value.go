package transfer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/datasets/sheet"
	"evalgate/pkg/internal/kit/jsonval"
)

// exactDigits is how many digits survive any program that holds numbers as doubles.
const exactDigits = 15

// guess reads a cell of no declared type. It gives anything but text only where that is written
// exactly as the cell is, so 00420, 1.50, TRUE and a number of 19 digits stay text.
func guess(cell sheet.Cell) json.RawMessage {
	if value := literal(cell); value != nil {
		return value
	}
	return jsonval.Quote(cell.Text)
}

// literal is guess, with nil for text.
func literal(cell sheet.Cell) json.RawMessage {
	switch text := cell.Text; {
	case text == "":
	case text[0] == '{' || text[0] == '[':
		if value, err := jsonval.Compact([]byte(text)); err == nil && string(value) == text {
			return value
		}
	case cell.Kind == sheet.Text:
	case text == "true" || text == "false" || isPlainNumber(text):
		return json.RawMessage(text)
	}
	return nil
}

func isPlainNumber(text string) bool {
	if len(text) > 40 || strings.Trim(text, "-.0123456789") != "" || text == "-0" {
		return false
	}
	n, err := strconv.ParseFloat(text, 64)
	whole, _, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	return err == nil && len(whole) <= exactDigits && strconv.FormatFloat(n, 'f', -1, 64) == text
}

// typeOf returns the narrowest type of a compact value that is not null.
func typeOf(value json.RawMessage) dataset.Type {
	var candidates []dataset.Type
	switch jsonval.Kind(value) {
	case '"':
		return dataset.String
	case 't', 'f':
		return dataset.Boolean
	case '0':
		candidates = []dataset.Type{dataset.Int, dataset.Float}
	case '[':
		if candidates = []dataset.Type{dataset.Array}; bytes.Contains(value, []byte(`"type":"`)) {
			candidates = []dataset.Type{dataset.Multimodal, dataset.Array}
		}
	case '{':
		if candidates = []dataset.Type{dataset.Object}; bytes.Contains(value, []byte(`_step`)) {
			candidates = []dataset.Type{dataset.Trajectory, dataset.Object}
		}
	}
	for _, t := range candidates {
		if t.Check(value) == nil {
			return t
		}
	}
	return dataset.JSON
}

// evidence is what a column's values say about its type.
type evidence struct {
	types []dataset.Type
	// firm is set by a value that the file itself says is not text, and tagged by a media tag.
	firm, tagged bool
	// numbers and texts count a sheet's cells, and firstText is where the first of the texts is.
	numbers, texts int
	firstText      string
}

func (e *evidence) add(t dataset.Type) {
	if !slices.Contains(e.types, t) {
		e.types = append(e.types, t)
	}
}

// conclude returns the narrowest type that changes none of the values.
func (e evidence) conclude() dataset.Type {
	only := func(a, b dataset.Type) bool {
		return len(e.types) == 2 && slices.Contains(e.types, a) && slices.Contains(e.types, b)
	}
	switch {
	case e.tagged:
		return dataset.Multimodal
	case len(e.types) == 1:
		return e.types[0]
	case only(dataset.Int, dataset.Float):
		return dataset.Float
	case only(dataset.Multimodal, dataset.Array):
		return dataset.Array
	case only(dataset.Trajectory, dataset.Object):
		return dataset.Object
	case e.firm:
		return dataset.JSON
	}
	return dataset.String
}

// decimal captures a number's sign, its whole part without leading zeros, its fraction and its exponent.
var decimal = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:\+|(-))?0*([0-9]*)(?:\.([0-9]*))?([eE][+-]?[0-9]+)?$`)
})

// parse converts a cell that is not empty to a declared type. Spaces alone are no value, except as text.
func parse(cell sheet.Cell, t dataset.Type, files fileResolver) (json.RawMessage, error) {
	text := strings.TrimSpace(cell.Text)
	switch {
	case t == dataset.String:
		return jsonval.Quote(cell.Text), nil
	case t == dataset.JSON:
		return guess(cell), nil
	case text == "":
		return nil, nil
	case t == dataset.Int || t == dataset.Float:
		return parseNumber(text, t)
	case t == dataset.Boolean:
		switch strings.ToLower(text) {
		case "true", "yes", "1":
			return json.RawMessage("true"), nil
		case "false", "no", "0":
			return json.RawMessage("false"), nil
		}
		return nil, fmt.Errorf("is %.40q, but the column's type is boolean; write true or false", text)
	}
	value, err := jsonval.Compact([]byte(text))
	switch {
	case t == dataset.Multimodal && (!strings.HasPrefix(text, "[") || err != nil && !strings.Contains(text, `"type"`) || err == nil && !isObjectList(value)):
		return parseTags(cell.Text, files)
	case err != nil:
		return nil, fmt.Errorf("is not valid JSON (%s); correct it, with double quotes around names and texts", syntaxCause(err))
	}
	return value, nil
}

func isObjectList(compact json.RawMessage) bool { return strings.HasPrefix(string(compact), "[{") }

func syntaxCause(err error) string {
	if cause := errors.Unwrap(err); cause != nil {
		return cause.Error()
	}
	return err.Error()
}

// parseNumber keeps every digit, and leaves the range to the column's own check.
func parseNumber(text string, t dataset.Type) (json.RawMessage, error) {
	match := decimal().FindStringSubmatch(text)
	if match == nil || !strings.ContainsAny(strings.TrimSuffix(text, match[4]), "0123456789") {
		return nil, fmt.Errorf("is %.40q, but the column's type is %s; write a plain number, with no unit or thousands separator, and a point before any fraction", text, t)
	}
	number, fraction := match[1]+match[2], match[3]
	if match[2] == "" {
		number += "0"
	}
	if fraction != "" && (t == dataset.Float || strings.Trim(fraction, "0") != "") {
		number += "." + fraction
	}
	return json.RawMessage(number + match[4]), nil
}
