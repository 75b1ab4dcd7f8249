package capture

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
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
	if name := firstName(path); name != "" && !slices.Contains(documentKeys, name) {
		return nil, fault.New(fault.Invalid, "column %s: a turn has no field %q (it has: %s)%s", column, name, strings.Join(documentKeys, ", "), text.Hint(name, documentKeys))
	}
	return path, nil
}

func firstName(path *jsonpath.Path) string {
	if segments := path.Query().Segments(); len(segments) > 0 && !segments[0].IsDescendant() {
		name, _ := segments[0].Selectors()[0].(spec.Name)
		return string(name)
	}
	return ""
}

// selectFrom returns what a path to one value finds, or the list of what any other finds. The path may go on
// into JSON that a string holds.
func (m mapping) selectFrom(whole json.RawMessage) json.RawMessage {
	if m.path.Query().Singular() != nil {
		for _, segment := range m.path.Query().Segments() {
			whole = child(whole, segment.Selectors()[0])
		}
		return whole
	}
	nodes := m.path.SelectLocated(tree(whole, 0))
	nodes.Sort()
	var values []json.RawMessage
	for _, node := range nodes {
		values = append(values, jsonval.Encode(node.Node))
	}
	if len(values) == 1 && m.column.Type != dataset.Array {
		return values[0]
	}
	if values == nil && m.column.Type != dataset.Array {
		return nil
	}
	return jsonval.Array(values)
}

func child(value json.RawMessage, selector spec.Selector) json.RawMessage {
	value = trace.Expand(value)
	if name, ok := selector.(spec.Name); ok {
		members, _ := jsonval.Members(value)
		return members.Get(string(name))
	}
	elements, _ := jsonval.Elements(value)
	index, _ := selector.(spec.Index)
	if index < 0 {
		index += spec.Index(len(elements))
	}
	if index < 0 || int(index) >= len(elements) {
		return nil
	}
	return elements[index]
}

// tree decodes a value for the JSONPath library, with its numbers' digits and with JSON in strings expanded.
func tree(value json.RawMessage, depth int) any {
	if depth > jsonval.MaxDepth {
		return nil
	}
	switch value = trace.Expand(value); jsonval.Kind(value) {
	case '{':
		members, _ := jsonval.Members(value)
		object := map[string]any{}
		for _, m := range members {
			object[m.Name] = tree(m.Value, depth+1)
		}
		return object
	case '[':
		elements, _ := jsonval.Elements(value)
		list := make([]any, len(elements))
		for i, element := range elements {
			list[i] = tree(element, depth+1)
		}
		return list
	case '"':
		return jsonval.Text(value)
	case '0':
		return json.Number(value)
	case 'n':
		return nil
	}
	return bytes.Equal(value, []byte("true"))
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
