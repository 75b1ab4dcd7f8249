// Package jsonval handles users' JSON without changing it: digits, key order and unknown keys survive.
package jsonval

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is how deeply users' JSON may nest.
const MaxDepth = 64

// ErrTooDeep is Compact's refusal of nesting past MaxDepth.
var ErrTooDeep = fmt.Errorf("nested deeper than the limit of %d levels", MaxDepth)

// Member is one key of an object and its value.
type Member struct {
	Name  string
	Value json.RawMessage
}

// Object is a JSON object in its written order.
type Object []Member

// Encode marshals one of the project's own values, leaving <, > and & as they are.
// It panics on a value that JSON cannot hold, which is a programming error.
func Encode[T any](value T) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(fmt.Sprintf("encode %T: %v", value, err))
	}
	return out.Bytes()[:out.Len()-1]
}

// Quote returns text as a JSON string in the form that Compact gives.
func Quote(text string) json.RawMessage {
	quoted, _ := jsontext.AppendQuote(make([]byte, 0, len(text)+2), text) // invalid UTF-8 becomes U+FFFD
	return quoted
}

// Compact returns a copy of raw without spaces or needless escapes, so that equal values have equal bytes.
// It refuses malformed JSON, repeated keys, invalid Unicode and nesting past MaxDepth.
func Compact(raw []byte) (json.RawMessage, error) {
	if tooDeep(raw) {
		return nil, ErrTooDeep
	}
	value := jsontext.Value(slices.Clone(raw))
	err := value.Format()
	return json.RawMessage(value), err
}

func tooDeep(raw []byte) bool {
	if bytes.Count(raw, []byte("{"))+bytes.Count(raw, []byte("[")) <= MaxDepth {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(raw))
	for decoder.StackDepth() <= MaxDepth {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// Sorted returns valid JSON with its keys in order, for comparing values whatever their key order.
func Sorted(raw json.RawMessage) json.RawMessage {
	value := jsontext.Value(slices.Clone(raw))
	if value.Format(jsontext.ReorderRawObjects(true)) != nil {
		return raw
	}
	return json.RawMessage(value)
}

// Kind returns the first byte of the JSON type: one of { [ " 0 t f n, or zero for nothing.
func Kind(raw json.RawMessage) byte { return byte(jsontext.Value(raw).Kind()) }

// Describe names raw's type for a message, with its article.
func Describe(raw json.RawMessage) string {
	switch Kind(raw) {
	case '{':
		return "an object"
	case '[':
		return "a list"
	case '"':
		return "text"
	case '0':
		return "a number"
	case 't', 'f':
		return "true or false"
	}
	return "null"
}

// Absent reports whether raw is empty or null.
func Absent(raw json.RawMessage) bool { return len(raw) == 0 || Kind(raw) == 'n' }

// Or returns raw, or the JSON in otherwise if raw is empty.
func Or(raw json.RawMessage, otherwise string) json.RawMessage {
	if len(raw) == 0 {
		return json.RawMessage(otherwise)
	}
	return raw
}

// Text returns a JSON string's content, and any other value as it is written.
func Text(raw json.RawMessage) string {
	if Kind(raw) != '"' {
		return string(raw)
	}
	var short [64]byte                                                 // spares most keys and labels a second allocation
	text, _ := jsontext.AppendUnquote(short[:0], bytes.TrimSpace(raw)) // invalid UTF-8 becomes U+FFFD
	return string(text)
}

// Array joins values into a JSON array.
func Array(values []json.RawMessage) json.RawMessage {
	out := []byte{'['}
	for i, value := range values {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, value...)
	}
	return append(out, ']')
}

// Get returns the value of a key, or nil.
func (o Object) Get(name string) json.RawMessage {
	if i := o.index(name); i >= 0 {
		return o[i].Value
	}
	return nil
}

// Set replaces a key's value in place, or adds the key at the end.
func (o Object) Set(name string, value json.RawMessage) Object {
	if i := o.index(name); i >= 0 {
		o[i].Value = value
		return o
	}
	return append(o, Member{name, value})
}

// Without removes a key.
func (o Object) Without(name string) Object {
	return slices.DeleteFunc(o, func(m Member) bool { return m.Name == name })
}

// JSON writes the object compactly.
func (o Object) JSON() json.RawMessage {
	size := 2
	for _, m := range o {
		size += len(m.Name) + len(m.Value) + 4
	}
	out := append(make([]byte, 0, size), '{')
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out, _ = jsontext.AppendQuote(out, m.Name)
		out = append(append(out, ':'), m.Value...)
	}
	return append(out, '}')
}

func (o Object) index(name string) int {
	return slices.IndexFunc(o, func(m Member) bool { return m.Name == name })
}
