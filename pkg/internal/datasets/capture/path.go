package capture

import (
	"encoding/json"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonpath"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/trace"
)

// mapping fills one column.
type mapping struct {
	column dataset.Column
	path   *jsonpath.Path
}

func parsePath(column, source string) (*jsonpath.Path, error) {
	path, err := jsonpath.Parse(source)
	if err != nil {
		return nil, fault.New(fault.Invalid, "column %s: %q is not a JSONPath such as $.input: %w", column, source, err)
	}
	if name := path.FirstName(); name != "" && !slices.Contains(documentKeys, name) {
		return nil, fault.New(fault.Invalid, "column %s: a turn has no field %q (it has: %s)%s", column, name, strings.Join(documentKeys, ", "), text.Hint(name, documentKeys))
	}
	return path.Through(trace.Expand), nil
}

// selectFrom returns what a path to one value finds, or the list of what any other finds. The path may go on
// into JSON that a string holds.
func (m mapping) selectFrom(whole json.RawMessage) json.RawMessage {
	values, _ := m.path.Select(whole)
	switch asList := !m.path.Singular() && m.column.Type == dataset.Array; {
	case asList || len(values) > 1:
		return jsonval.Array(values)
	case len(values) == 1:
		return values[0]
	}
	return nil
}

// fit converts a value to a column's type where nothing is lost. Validation refuses what still does not fit.
func fit(value json.RawMessage, t dataset.Type) json.RawMessage {
	switch {
	case t.Check(value) == nil:
		return value
	case t == dataset.String:
		return jsonval.Quote(string(value))
	case t == dataset.Multimodal && jsonval.Kind(value) == '"':
		return jsonval.Encode([]dataset.Part{{Type: "text", Text: jsonval.Text(value)}})
	}
	if inner, err := jsonval.Compact([]byte(jsonval.Text(value))); err == nil && t.Check(inner) == nil {
		return inner
	}
	return value
}
