package dataset

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"evalgate/pkg/internal/kit/jsonval"
)

// source is where a row has a role's value: in a column, or along a path into one. The zero source has no value.
type source struct {
	Column
	path []string
	// written is the name or path as the suite gives it.
	written string
}

var brackets = strings.NewReplacer("[", ".", "]", "")

// source finds a column, or else a path such as task.steps.0.name or task.steps[*].name that starts with one.
func (l Layout) source(written string) (source, error) {
	column, err := l.Column(written)
	steps := strings.Split(brackets.Replace(strings.TrimPrefix(written, "$.")), ".")
	if err == nil || steps[0] == written {
		return source{Column: column, written: written}, err
	}
	column, err = l.Column(steps[0])
	return source{column, steps[1:], written}, err
}

func (s source) exists() bool { return s.Name != "" }

// field names the source in a problem.
func (s source) field() string { return strings.Join(append([]string{s.Name}, s.path...), ".") }

// key names the source in metadata: a column as it is written, and a path by its last step that is a name.
func (s source) key() string {
	for _, step := range slices.Backward(s.path) {
		if strings.Trim(step, "*0123456789") != "" {
			return step
		}
	}
	if s.path != nil {
		return s.Name
	}
	return s.written
}

// in returns the value in a row, or nil if the row lacks it.
func (s source) in(cells jsonval.Object) json.RawMessage { return follow(cells.Get(s.Name), s.path) }

// follow also goes into JSON that is written as text. The step * lists the rest of the path for each element.
func follow(value json.RawMessage, path []string) json.RawMessage {
	if len(path) == 0 || value == nil {
		return value
	}
	step, rest := path[0], path[1:]
	elements, isList := jsonval.Elements(unwrapped(value))
	if !isList {
		members, _ := jsonval.Members(unwrapped(value))
		return follow(members.Get(step), rest)
	}
	if step != "*" {
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(elements) {
			return follow(elements[i], rest)
		}
		return nil
	}
	for i, element := range elements {
		if elements[i] = follow(element, rest); elements[i] == nil {
			return nil
		}
	}
	return jsonval.Array(elements)
}
