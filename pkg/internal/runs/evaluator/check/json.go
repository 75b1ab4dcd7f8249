package check

import (
	"encoding/json"

	"evalgate/pkg/internal/kit/jsonval"
)

// sameJSON compares values whatever their key order or the spelling of their numbers.
// With subset, got's objects may have more keys, at any depth.
func sameJSON(want, got json.RawMessage, subset bool) bool {
	if jsonval.Kind(want) != jsonval.Kind(got) {
		return false
	}
	switch jsonval.Kind(want) {
	case '{':
		wanted, _ := jsonval.Members(want)
		members, _ := jsonval.Members(got)
		byName := make(map[string]json.RawMessage, len(members))
		for _, m := range members {
			byName[m.Name] = m.Value
		}
		for _, m := range wanted {
			if !sameJSON(m.Value, byName[m.Name], subset) {
				return false
			}
		}
		return subset || len(members) == len(wanted)
	case '[':
		wanted, _ := jsonval.Elements(want)
		elements, _ := jsonval.Elements(got)
		same := len(wanted) == len(elements)
		for i := 0; same && i < len(wanted); i++ {
			same = sameJSON(wanted[i], elements[i], subset)
		}
		return same
	case '0':
		if a, b := exactNumber(string(want)), exactNumber(string(got)); a != nil && b != nil {
			return a.Cmp(b) == 0
		}
	}
	return jsonval.Text(want) == jsonval.Text(got)
}

// textsOf returns the strings and numbers in a value, at any depth.
func textsOf(value json.RawMessage) []string {
	var texts []string
	switch jsonval.Kind(value) {
	case '{':
		members, _ := jsonval.Members(value)
		for _, m := range members {
			texts = append(texts, textsOf(m.Value)...)
		}
	case '[':
		elements, _ := jsonval.Elements(value)
		for _, element := range elements {
			texts = append(texts, textsOf(element)...)
		}
	case '"', '0':
		texts = []string{jsonval.Text(value)}
	}
	return texts
}
