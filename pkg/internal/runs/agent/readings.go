package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/wire"
)

// pieces gathers the strings of JSON values by where they stand. Text that an agent sends in parts has them all in
// one place, such as .parts.text, so joining each place's strings shows the text as its reader would see it.
type pieces struct {
	// paths are in the order in which they were first seen.
	paths  []string
	byPath map[string][]string
	// inOrder has all the strings but the labels, wherever they stand.
	inOrder strings.Builder
}

func (p *pieces) add(value json.RawMessage) {
	if p.byPath == nil {
		p.byPath = map[string][]string{}
	}
	jsonval.RewriteStrings(value, func(path, text string) string {
		if inner := wire.Expand(jsonval.Quote(text)); jsonval.Kind(inner) != '"' {
			p.add(inner)
			return ""
		}
		if p.byPath[path] == nil {
			p.paths = append(p.paths, path)
		}
		p.byPath[path] = append(p.byPath[path], text)
		if !isLabel(path) {
			p.inOrder.WriteString(text)
		}
		return ""
	})
}

// joined returns the text of each place that has at least so many strings. It leaves out one that only repeats a label.
func (p *pieces) joined(least int) []string {
	var texts []string
	for _, path := range p.paths {
		parts := p.byPath[path]
		if isLabel(path) {
			parts = slices.Compact(slices.Clone(parts))
		}
		if text := strings.Join(parts, ""); len(parts) >= least && text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// textIn joins all the strings of a value, but the labels.
func textIn(value json.RawMessage) string {
	var found pieces
	found.add(value)
	return found.inOrder.String()
}

func isLabel(path string) bool {
	return slices.Contains([]string{"type", "kind", "role", "id", "object", "model", "event", "status"}, path[strings.LastIndexByte(path, '.')+1:])
}

// jsonSequence splits text that is nothing but JSON objects or lists, with or without lines between them. cut reports
// that the last one is unfinished.
func jsonSequence(text []byte) (values []json.RawMessage, cut bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		rest := bytes.TrimSpace(text[decoder.InputOffset():])
		if len(rest) == 0 {
			return values, false
		}
		if rest[0] != '{' && rest[0] != '[' {
			return nil, false
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil, errors.Is(err, io.ErrUnexpectedEOF)
		}
		compact, err := jsonval.Compact(value)
		if err != nil {
			return nil, false
		}
		values = append(values, compact)
	}
}

// addReadings gives a reply whose text is JSON the readings in which that JSON's parts are joined.
func addReadings(reply *Reply) {
	var found pieces
	var values []json.RawMessage
	if start := strings.TrimSpace(reply.Text); strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[") {
		values, _ = jsonSequence([]byte(reply.Text))
	}
	for _, value := range values {
		found.add(value)
	}
	reply.Readings = append(reply.Readings, found.joined(2)...)
	if len(values) > 1 { // events may change their shape on the way
		reply.Readings = append(reply.Readings, found.inOrder.String())
	}
	seen := map[string]bool{"": true, reply.Text: true}
	reply.Readings = slices.DeleteFunc(reply.Readings, func(reading string) bool {
		repeated := seen[reading]
		seen[reading] = true
		return repeated
	})
}
