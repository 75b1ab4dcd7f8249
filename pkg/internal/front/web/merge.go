package web

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/aymanbagabas/go-udiff/lcs"

	"evalgate/pkg/internal/kit/jsonval"
)

// clash is a value that two people changed differently. Mine or Theirs is nil where that person removed it.
type clash struct {
	// Place is where the value is in the merged document.
	Place  place           `json:"place"`
	Mine   json.RawMessage `json:"mine,omitempty"`
	Theirs json.RawMessage `json:"theirs,omitempty"`
}

// merge joins two edits of one original, leaf by leaf. Where they clash it has my value, or theirs if I removed mine.
// The clashes come in the document's order.
func merge(original, mine, theirs json.RawMessage) (json.RawMessage, []clash) {
	var m merger
	merged := m.value(nil, original, mine, theirs)
	return merged, m.clashes
}

type merger struct{ clashes []clash }

func (m *merger) value(p place, original, mine, theirs json.RawMessage) json.RawMessage {
	switch {
	case bytes.Equal(mine, original), bytes.Equal(mine, theirs):
		return theirs
	case bytes.Equal(theirs, original):
		return mine
	case mine != nil && theirs != nil && allOfKind('{', original, mine, theirs):
		return m.object(p, original, mine, theirs)
	case allOfKind('[', original, mine, theirs): // a form removes a list with its last entry
		return m.list(p, original, mine, theirs)
	}
	m.clashes = append(m.clashes, clash{p, mine, theirs})
	if mine == nil {
		return theirs
	}
	return mine
}

// allOfKind passes over values that are missing.
func allOfKind(kind byte, values ...json.RawMessage) bool {
	return !slices.ContainsFunc(values, func(value json.RawMessage) bool { return value != nil && jsonval.Kind(value) != kind })
}

func (m *merger) object(p place, original, mine, theirs json.RawMessage) json.RawMessage {
	var names []string
	sides := [3]map[string]json.RawMessage{{}, {}, {}}
	for i, side := range []json.RawMessage{theirs, mine, original} {
		members, _ := jsonval.Members(side)
		for _, member := range members {
			if sides[0][member.Name] == nil && sides[1][member.Name] == nil {
				names = append(names, member.Name)
			}
			sides[i][member.Name] = member.Value
		}
	}
	var merged jsonval.Object
	for _, name := range names {
		if value := m.value(p.key(name), sides[2][name], sides[1][name], sides[0][name]); value != nil {
			merged = append(merged, jsonval.Member{Name: name, Value: value})
		}
	}
	return merged.JSON()
}

// list follows each entry to where it went, so that removing one does not pass for editing all that come after it.
func (m *merger) list(p place, original, mine, theirs json.RawMessage) json.RawMessage {
	before, _ := jsonval.Elements(original)
	my, their := align(before, mine), align(before, theirs)
	var merged []json.RawMessage
	for i := 0; ; i++ {
		merged = append(merged, their.inserted[i]...)
		both := map[string]int{}
		for _, entry := range their.inserted[i] {
			both[string(entry)]++
		}
		for _, entry := range my.inserted[i] {
			if both[string(entry)]--; both[string(entry)] < 0 {
				merged = append(merged, entry)
			}
		}
		if i == len(before) {
			break
		}
		if entry := m.value(p.index(len(merged)), before[i], my.became[i], their.became[i]); entry != nil {
			merged = append(merged, entry)
		}
	}
	if len(merged) == 0 && (mine == nil || theirs == nil) {
		return nil
	}
	return jsonval.Array(merged)
}

// alignment is how a list was edited: what each entry became, or nil, and what was inserted before each and at the end.
type alignment struct {
	became   []json.RawMessage
	inserted map[int][]json.RawMessage
}

func align(before []json.RawMessage, edited json.RawMessage) alignment {
	after, _ := jsonval.Elements(edited)
	a := alignment{slices.Clone(before), map[int][]json.RawMessage{}}
	for _, d := range lcs.DiffLines(asStrings(before), asStrings(after)) {
		old, fresh := before[d.Start:d.End], after[d.ReplStart:d.ReplEnd]
		clear(a.became[d.Start:d.End])
		if len(fresh) <= len(old) {
			for i, partner := range partners(fresh, old) {
				a.became[d.Start+partner] = fresh[i]
			}
			continue
		}
		next := 0
		for i, partner := range partners(old, fresh) {
			a.inserted[d.Start+i] = append(a.inserted[d.Start+i], fresh[next:partner]...)
			a.became[d.Start+i], next = fresh[partner], partner+1
		}
		a.inserted[d.End] = append(a.inserted[d.End], fresh[next:]...)
	}
	return a
}

func asStrings(values []json.RawMessage) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
	}
	return texts
}

// partners pairs each of few, in order, with the entry of many that it is most like, and returns their places.
func partners(few, many []json.RawMessage) []int {
	const reach = 100 // bounds the work on very long lists
	places, next := make([]int, len(few)), 0
	for i, entry := range few {
		best := next
		for j := next + 1; j <= min(len(many)-len(few)+i, next+reach); j++ {
			if likeness(entry, many[j]) > likeness(entry, many[best]) {
				best = j
			}
		}
		places[i], next = best, best+1
	}
	return places
}

// likeness counts the bytes that two values share at their starts and at their ends.
func likeness(a, b json.RawMessage) int {
	shorter, start, end := min(len(a), len(b)), 0, 0
	for start < shorter && a[start] == b[start] {
		start++
	}
	for start+end < shorter && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	return start + end
}
