package jsonval

import "encoding/json"

// Rewrite returns valid JSON with change applied to each value in it, from the outside in. path is the keys that lead
// to the value, without list indexes, as in ".parts.text". change returns a replacement, or nil to go on into the value.
func Rewrite(value json.RawMessage, change func(path string, value json.RawMessage) json.RawMessage) json.RawMessage {
	var walk func(path string, value json.RawMessage) json.RawMessage
	walk = func(path string, value json.RawMessage) json.RawMessage {
		if changed := change(path, value); changed != nil {
			return changed
		}
		switch Kind(value) {
		case '{':
			members, _ := Members(value)
			for i, m := range members {
				members[i].Value = walk(path+"."+m.Name, m.Value)
			}
			return members.JSON()
		case '[':
			elements, _ := Elements(value)
			for i, element := range elements {
				elements[i] = walk(path, element)
			}
			return Array(elements)
		}
		return value
	}
	return walk("", value)
}

// RewriteStrings is Rewrite for the strings alone. Keys stay as they are.
func RewriteStrings(value json.RawMessage, change func(path, text string) string) json.RawMessage {
	return Rewrite(value, func(path string, value json.RawMessage) json.RawMessage {
		if Kind(value) != '"' {
			return nil
		}
		return Quote(change(path, Text(value)))
	})
}
