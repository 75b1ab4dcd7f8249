package web

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"evalgate/pkg/internal/kit/jsonval"
)

// place is the way to a value inside an item.
type place []step

// step is an object's key or, when InList, a list's index.
type step struct {
	Key    string `json:"key,omitempty"`
	Index  int    `json:"index,omitempty"`
	InList bool   `json:"in_list,omitempty"`
}

func at(key string) place { return place{{Key: key}} }

func (p place) key(name string) place { return append(slices.Clone(p), step{Key: name}) }

func (p place) index(i int) place { return append(slices.Clone(p), step{Index: i, InList: true}) }

// String returns the path as the API writes it, such as turns[1].input.
func (p place) String() string {
	var path strings.Builder
	for _, s := range p {
		if s.InList {
			fmt.Fprintf(&path, "[%d]", s.Index)
		} else {
			path.WriteString("." + s.Key)
		}
	}
	return strings.TrimPrefix(path.String(), ".")
}

// in returns the value at p, or nil.
func (p place) in(document json.RawMessage) json.RawMessage {
	for _, s := range p {
		if !s.InList {
			members, _ := jsonval.Members(document)
			document = members.Get(s.Key)
		} else if elements, _ := jsonval.Elements(document); s.Index < len(elements) {
			document = elements[s.Index]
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
	if s := p[0]; s.InList {
		elements, _ := jsonval.Elements(document)
		from, to := min(s.Index, len(elements)), min(s.Index+1, len(elements))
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
		return members.Without(p[0].Key).JSON()
	}
	return members.Set(p[0].Key, value).JSON()
}
