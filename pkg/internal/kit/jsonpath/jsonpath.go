// Package jsonpath selects from users' JSON by RFC 9535 paths, keeping the digits of what it selects.
package jsonpath

import (
	"encoding/json"
	"slices"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"

	"evalgate/pkg/internal/kit/jsonval"
)

// Path is a parsed JSONPath.
type Path struct {
	text  string
	query *jsonpath.Path
	// open is applied to each value before the path goes into it.
	open func(json.RawMessage) json.RawMessage
}

// Parse reads a path.
func Parse(text string) (*Path, error) {
	query, err := jsonpath.Parse(text)
	if err != nil {
		return nil, err
	}
	return &Path{text, query, func(value json.RawMessage) json.RawMessage { return value }}, nil
}

// Through returns a path that passes each value through open before going into it, to reach JSON inside a string.
func (p *Path) Through(open func(json.RawMessage) json.RawMessage) *Path {
	return &Path{p.text, p.query, open}
}

// String returns the path as it was written.
func (p *Path) String() string { return p.text }

// Singular reports a path of names and indexes alone, which selects one value at most.
func (p *Path) Singular() bool { return p.query.Query().Singular() != nil }

// FirstName returns the key that the path starts with, or "".
func (p *Path) FirstName() string {
	if segments := p.query.Query().Segments(); len(segments) > 0 && !segments[0].IsDescendant() {
		name, _ := segments[0].Selectors()[0].(spec.Name)
		return string(name)
	}
	return ""
}

// Select returns the matches in valid JSON. present is false when the path is wrong for the document:
// it found nothing, and not because a list was empty or a filter turned every entry down.
func (p *Path) Select(document json.RawMessage) (matches []json.RawMessage, present bool) {
	if !p.Singular() {
		return p.search(p.tree(document, 0))
	}
	// The library works on maps, which forget the order of keys, so a plain path is followed through the text.
	for _, segment := range p.query.Query().Segments() {
		if document = child(p.open(document), segment.Selectors()[0]); document == nil {
			return nil, false
		}
	}
	return []json.RawMessage{document}, true
}

func child(value json.RawMessage, selector spec.Selector) json.RawMessage {
	if name, ok := selector.(spec.Name); ok {
		members, _ := jsonval.Members(value)
		return members.Get(string(name))
	}
	elements, _ := jsonval.Elements(value)
	index, _ := selector.(spec.Index)
	if index < 0 {
		index += spec.Index(len(elements))
	}
	if index < 0 || int(index) >= len(elements) {
		return nil
	}
	return elements[index]
}

// tree decodes a value for the library.
func (p *Path) tree(value json.RawMessage, depth int) any {
	if depth > jsonval.MaxDepth {
		return nil
	}
	value = p.open(value)
	if members, ok := jsonval.Members(value); ok {
		object := map[string]any{}
		for _, m := range members {
			object[m.Name] = p.tree(m.Value, depth+1)
		}
		return object
	}
	if elements, ok := jsonval.Elements(value); ok {
		list := make([]any, len(elements))
		for i, element := range elements {
			list[i] = p.tree(element, depth+1)
		}
		return list
	}
	switch jsonval.Kind(value) {
	case '"':
		return jsonval.Text(value)
	case '0':
		return json.Number(value)
	case 't', 'f':
		return string(value) == "true"
	}
	return nil
}

func (p *Path) search(tree any) (matches []json.RawMessage, present bool) {
	nodes := p.query.SelectLocated(tree)
	nodes.Sort() // objects are otherwise visited in random order
	for _, node := range nodes {
		matches = append(matches, jsonval.Encode(node.Node))
	}
	return matches, len(matches) > 0 || p.endsInEmptyChoice(tree)
}

// endsInEmptyChoice reports whether the first segment to match nothing is a wildcard, slice or filter over a list,
// an object or null.
func (p *Path) endsInEmptyChoice(tree any) bool {
	nodes := []any{tree}
	for _, segment := range p.query.Query().Segments() {
		var next []any
		for _, node := range nodes {
			next = append(next, segment.Select(node, tree)...)
		}
		if len(next) == 0 {
			_, byName := segment.Selectors()[0].(spec.Name)
			return !byName && slices.ContainsFunc(nodes, isCollection)
		}
		nodes = next
	}
	return false
}

func isCollection(node any) bool {
	switch node.(type) {
	case nil, []any, map[string]any:
		return true
	}
	return false
}
