package dataset

import (
	"bytes"
	"encoding/json"
	"fmt"

	"evalgate/pkg/internal/kit/jsonval"
)

// DiffFields lists the innermost values that differ between two compact JSON values.
// Values that differ only in key order give one change, of the object whose keys moved.
func DiffFields(from, to json.RawMessage) []FieldChange { return diffValue(nil, "", from, to) }

func diffValue(changes []FieldChange, path string, from, to json.RawMessage) []FieldChange {
	if bytes.Equal(from, to) {
		return changes
	}
	found := len(changes)
	switch kind := jsonval.Kind(from); {
	case kind != jsonval.Kind(to):
	case kind == '{':
		changes = diffObjects(changes, path, from, to)
	case kind == '[':
		before, _ := jsonval.Elements(from)
		after, _ := jsonval.Elements(to)
		n := max(len(before), len(after))
		before = append(before, make([]json.RawMessage, n-len(before))...)
		after = append(after, make([]json.RawMessage, n-len(after))...)
		for i := range n {
			changes = diffValue(changes, fmt.Sprintf("%s[%d]", path, i), before[i], after[i])
		}
	}
	if len(changes) == found {
		changes = append(changes, FieldChange{Path: path, From: from, To: to})
	}
	return changes
}

func diffObjects(changes []FieldChange, path string, from, to json.RawMessage) []FieldChange {
	if path != "" {
		path += "."
	}
	before, _ := jsonval.Members(from)
	after, _ := jsonval.Members(to)
	unmatched := make(map[string]json.RawMessage, len(after))
	for _, m := range after {
		unmatched[m.Name] = m.Value
	}
	for _, m := range before {
		changes = diffValue(changes, path+m.Name, m.Value, unmatched[m.Name])
		delete(unmatched, m.Name)
	}
	for _, m := range after {
		changes = diffValue(changes, path+m.Name, nil, unmatched[m.Name])
	}
	return changes
}

// DiffColumns lists how two layouts' columns differ, by column name.
func DiffColumns(from, to Layout) []FieldChange {
	byName := func(l Layout) json.RawMessage {
		var columns jsonval.Object
		for _, c := range l.Columns {
			columns = append(columns, jsonval.Member{Name: c.Name, Value: jsonval.Encode(c)})
		}
		if l.Key != "" {
			columns = append(columns, jsonval.Member{Name: "(key)", Value: jsonval.Quote(l.Key)})
		}
		return columns.JSON()
	}
	return DiffFields(byName(from), byName(to))
}
