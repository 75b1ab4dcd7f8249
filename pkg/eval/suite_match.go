package eval

import (
	"bytes"
	"encoding/json"
	"math/big"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/jsonval"
)

// Matches reports whether a scenario's metadata meets m. An empty Match meets everything.
// Text matches the number or boolean that it spells, since a flag can only give text.
func (m Match) Matches(metadata json.RawMessage) bool {
	if len(m) == 0 {
		return true
	}
	fields, _ := jsonval.Members(metadata)
	for key, wanted := range m {
		actual := alternatives(fields.Get(key))
		found := slices.ContainsFunc(alternatives(json.RawMessage(wanted)), func(want json.RawMessage) bool {
			return slices.ContainsFunc(actual, func(got json.RawMessage) bool { return alike(want, got) })
		})
		if !found {
			return false
		}
	}
	return true
}

func alternatives(value json.RawMessage) []json.RawMessage {
	if jsonval.Kind(value) == '[' || value == nil {
		elements, _ := jsonval.Elements(value)
		return elements
	}
	return []json.RawMessage{value}
}

func alike(a, b json.RawMessage) bool {
	switch {
	case jsonval.Kind(a) == '{':
		return bytes.Equal(jsonval.Sorted(a), jsonval.Sorted(b))
	case jsonval.Text(a) == jsonval.Text(b):
		return true
	case jsonval.Kind(a) != '0' || jsonval.Kind(b) != '0':
		return false
	}
	const bits = 512 // tells apart numbers of 150 digits
	x, _, errX := big.ParseFloat(string(a), 10, bits, big.ToNearestEven)
	y, _, errY := big.ParseFloat(string(b), 10, bits, big.ToNearestEven)
	return errX == nil && errY == nil && x.Cmp(y) == 0
}

// Selector returns a test of whether the filter keeps a scenario. Its cost does not grow with the number of ids.
func (f Filter) Selector() func(dataset.Scenario) bool {
	ids := make(map[string]bool, len(f.IDs))
	for _, id := range f.IDs {
		ids[id] = true
	}
	return func(s dataset.Scenario) bool {
		return (len(ids) == 0 || ids[s.ID]) && f.Metadata.Matches(s.Metadata)
	}
}
