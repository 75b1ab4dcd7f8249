package web

import (
	"bytes"
	"encoding/json"
	"slices"

	"evalgate/pkg/internal/kit/jsonval"
)

// place is the way to a value inside an item.
type place []step

// step is an object's key or, when inList, a list's index.
type step struct {
	key    string
	index  int
	inList bool
}

func at(key string) place { return place{{key: key}} }

func (p place) key(name string) place { return append(slices.Clone(p), step{key: name}) }

func (p place) index(i int) place { return append(slices.Clone(p), step{index: i, inList: true}) }

// in returns the value at p, or nil.
func (p place) in(document json.RawMessage) json.RawMessage {
	for _, s := range p {
		if !s.inList {
			members, _ := jsonval.Members(document)
			document = members.Get(s.key)
		} else if elements, _ := jsonval.Elements(document); s.index < len(elements) {
			document = elements[s.index]
		} else {
			return nil
		}
	}
	return document
}

// put returns the document with the value at p replaced, and every other byte as it was. A nil value removes it,
// and a list that is emptied goes too. An index past a list's end appends.
func (p place) put(document, value json.RawMessage) json.RawMessage {
	if len(p) == 0 {
		return value
	}
	value = p[1:].put(p[:1].in(document), value)
	if s := p[0]; s.inList {
		elements, _ := jsonval.Elements(document)
		from, to := min(s.index, len(elements)), min(s.index+1, len(elements))
		if elements = slices.Delete(elements, from, to); value != nil {
			elements = slices.Insert(elements, from, value)
		}
		if len(elements) == 0 {
			return nil
		}
		return jsonval.Array(elements)
	}
	members, _ := jsonval.Members(document)
	if jsonval.Kind(document) == '"' {
		// Only an expected call, written as its bare name, is ever given a key.
		members = members.Set("name", document)
	}
	if value == nil {
		return members.Without(p[0].key).JSON()
	}
	return members.Set(p[0].key, value).JSON()
}

// rebase applies to theirs the top-level keys in which mine differs from the original.
func rebase(original, mine, theirs json.RawMessage) json.RawMessage {
	before, _ := jsonval.Members(original)
	after, _ := jsonval.Members(mine)
	for _, m := range slices.Concat(before, after) {
		if value := after.Get(m.Name); !bytes.Equal(value, before.Get(m.Name)) {
			theirs = at(m.Name).put(theirs, value)
		}
	}
	return theirs
}
