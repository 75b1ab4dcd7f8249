package agent

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"

	"evalgate/pkg/internal/kit/jsonval"
)

// path is a JSONPath that keeps the digits of what it selects.
type path struct {
	text  string
	query *jsonpath.Path
}

// parsePath returns nil for no text.
func parsePath(text string) (*path, error) {
	if text == "" {
		return nil, nil
	}
	query, err := jsonpath.Parse(text)
	return &path{text, query}, err
}

// selectFrom returns the matches in valid JSON. present is false when the path is wrong for the document:
// it found nothing, and not because a list was empty or a filter turned every entry down.
func (p *path) selectFrom(document json.RawMessage) (matches []json.RawMessage, present bool) {
	value := document
	for _, segment := range p.query.Query().Segments() {
		child, plain := step(value, segment)
		if !plain {
			return p.search(document)
		}
		if child == nil {
			return nil, false
		}
		value = child
	}
	return []json.RawMessage{value}, true
}

// step follows a segment that is one name or index; plain is false for any other.
func step(value json.RawMessage, segment *spec.Segment) (child json.RawMessage, plain bool) {
	if segment.IsDescendant() || len(segment.Selectors()) != 1 {
		return nil, false
	}
	switch selector := segment.Selectors()[0].(type) {
	case spec.Name:
		members, _ := jsonval.Members(value)
		return members.Get(string(selector)), true
	case spec.Index:
		elements, _ := jsonval.Elements(value)
		i := int(selector)
		if i < 0 {
			i += len(elements)
		}
		if i >= 0 && i < len(elements) {
			child = elements[i]
		}
		return child, true
	}
	return nil, false
}

func (p *path) search(document json.RawMessage) (matches []json.RawMessage, present bool) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	var tree any
	if decoder.Decode(&tree) != nil {
		return nil, false
	}
	nodes := p.query.SelectLocated(tree)
	nodes.Sort() // objects are otherwise visited in random order
	matches = make([]json.RawMessage, len(nodes))
	for i, node := range nodes {
		matches[i] = jsonval.Encode(node.Node)
	}
	return matches, len(matches) > 0 || p.endsInEmptyChoice(tree)
}

// endsInEmptyChoice reports whether the first segment to match nothing is a wildcard, slice or filter over a list,
// an object or null.
func (p *path) endsInEmptyChoice(tree any) bool {
	nodes := []any{tree}
	for _, segment := range p.query.Query().Segments() {
		var next []any
		for _, node := range nodes {
			next = append(next, segment.Select(node, tree)...)
		}
		if len(next) > 0 {
			nodes = next
			continue
		}
		_, byName := segment.Selectors()[0].(spec.Name)
		return !byName && slices.ContainsFunc(nodes, func(node any) bool { return strings.ContainsRune("[{n", rune(jsonval.Kind(jsonval.Encode(node)))) })
	}
	return false
}
