package jsonval

import (
	"bytes"
	"encoding/json"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// Members splits an object. The values share raw's memory. ok is false for anything but a valid object.
func Members(raw json.RawMessage) (object Object, ok bool) {
	object = Object{}
	ok = split(raw, '{', func(values []json.RawMessage) {
		object = make(Object, len(values)/2)
		for i := range object {
			object[i] = Member{Text(values[2*i]), values[2*i+1]}
		}
	})
	return object, ok
}

// Elements splits an array. The values share raw's memory. ok is false for anything but a valid array.
func Elements(raw json.RawMessage) (elements []json.RawMessage, ok bool) {
	ok = split(raw, '[', func(values []json.RawMessage) { elements = append([]json.RawMessage{}, values...) })
	return elements, ok
}

// splitter is reused, since a new one is larger than most of the values that it would split.
type splitter struct {
	decoder jsontext.Decoder
	input   bytes.Buffer
	values  []json.RawMessage
}

var (
	splitters      = sync.Pool{New: func() any { return new(splitter) }}
	allowDuplicate = []jsontext.Options{jsontext.AllowDuplicateNames(true)}
)

// split lends use the keys and values of a valid object, or the elements of a valid array.
func split(raw json.RawMessage, open jsontext.Kind, use func([]json.RawMessage)) bool {
	if Kind(raw) != byte(open) {
		return false
	}
	s := splitters.Get().(*splitter)
	defer s.release()
	s.input = *bytes.NewBuffer(raw)
	s.decoder.Reset(&s.input, allowDuplicate...)
	if _, err := s.decoder.ReadToken(); err != nil {
		return false
	}
	for kind := s.decoder.PeekKind(); kind != '}' && kind != ']'; kind = s.decoder.PeekKind() {
		value, err := s.decoder.ReadValue()
		if err != nil {
			return false
		}
		end := int(s.decoder.InputOffset())
		s.values = append(s.values, raw[end-len(value):end:end])
	}
	use(s.values)
	return true
}

// release lets go of the input, which the pool would otherwise keep in memory.
func (s *splitter) release() {
	clear(s.values)
	s.input, s.values = bytes.Buffer{}, s.values[:0]
	s.decoder.Reset(&s.input)
	splitters.Put(s)
}
