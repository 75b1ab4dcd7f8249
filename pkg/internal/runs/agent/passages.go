package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonpath"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/placeholder"
	"evalgate/pkg/internal/runs/agent/wire"
)

// contextColumn gives the passages of an agent that has no context setting.
const contextColumn = "context"

// ContextIsPath reports that agent.context points into the reply. Otherwise it names a column, if it is set.
func ContextIsPath(spec eval.Agent) bool { return isPath(spec.Context) }

func isPath(setting string) bool { return strings.HasPrefix(setting, "$") }

// contextPath returns nil unless agent.context points into the reply.
func contextPath(spec eval.Agent) (*jsonpath.Path, error) {
	if !ContextIsPath(spec) {
		return nil, nil
	}
	path, err := jsonpath.Parse(spec.Context)
	if err != nil {
		return nil, fault.New(fault.Invalid, "agent.context must be a JSONPath such as $.sources, or a column's name (%w)", err)
	}
	return path, nil
}

// passageReader gathers passages from a reply or its events, whatever the protocol.
type passageReader struct {
	path *jsonpath.Path
	// passages is nil until the path has fitted.
	passages []eval.Passage
	// seen has the passages of earlier events, which a later one may repeat.
	seen map[eval.Passage]bool
	size int
	err  error
}

func (r *passageReader) read(data []byte) {
	documents, _ := jsonSequence(data)
	for _, document := range documents {
		if r.err == nil {
			r.add(document)
		}
	}
}

func (r *passageReader) add(document json.RawMessage) {
	matches, present := r.path.Select(document)
	if !present {
		return
	}
	found, err := readPassages(matches)
	if err != nil {
		r.err = fmt.Errorf("read the passages at %s: %w", r.path, err)
	}
	if r.passages == nil {
		r.passages, r.seen = []eval.Passage{}, map[eval.Passage]bool{}
	}
	for _, passage := range found {
		if !r.seen[passage] {
			r.passages, r.size = append(r.passages, passage), r.size+len(passage.ID)+len(passage.Text)
		}
	}
	for _, passage := range found {
		r.seen[passage] = true
	}
	if r.size > wire.MaxReplyBytes {
		r.err = wire.ErrTooLong
	}
}

// columnPassages returns the passages in a scenario's own cell, or nil if it has none. A column that the suite did not
// name may be about something else, so only a named one is an error when it cannot be read.
func columnPassages(setting string, s *dataset.Scenario) ([]eval.Passage, error) {
	if isPath(setting) {
		return nil, nil
	}
	named, column := setting != "", cmp.Or(setting, contextColumn)
	cells, _ := jsonval.Members(s.Data)
	cell := cells.Get(column)
	if named {
		cell = placeholder.Values{Scenario: *s}.Lookup(column)
	}
	for _, other := range cells {
		if cell == nil && strings.EqualFold(other.Name, column) {
			cell = other.Value
		}
	}
	if jsonval.Absent(cell) || jsonval.Text(cell) == "" {
		return nil, nil
	}
	passages, err := readPassages([]json.RawMessage{cell})
	if err != nil && named {
		return nil, fmt.Errorf("read the passages in %s: %w", setting, err)
	}
	return passages, nil
}

// readPassages reads passages, or lists of them, which may be JSON inside a string.
func readPassages(values []json.RawMessage) ([]eval.Passage, error) {
	passages := []eval.Passage{}
	for _, value := range values {
		entries, isList := jsonval.Elements(wire.Expand(value))
		if !isList && !jsonval.Absent(value) {
			entries = []json.RawMessage{value}
		}
		for _, entry := range entries {
			passage := readPassage(entry)
			if passage == (eval.Passage{}) && string(entry) != `""` {
				return nil, fmt.Errorf("a passage must be text or {id, text}, not %s", wire.Excerpt(entry))
			}
			passages = append(passages, passage)
		}
	}
	return passages, nil
}

// readPassage reads evalgate's spelling, or that of LangChain's documents or of a Bedrock knowledge base's results.
func readPassage(entry json.RawMessage) eval.Passage {
	switch jsonval.Kind(entry) {
	case '"':
		return eval.Passage{Text: jsonval.Text(entry)}
	case '0':
		return eval.Passage{ID: string(entry)}
	}
	members, _ := jsonval.Members(entry)
	metadata, _ := jsonval.Members(members.Get("metadata"))
	location, _ := jsonval.Members(members.Get("location"))
	inS3, _ := jsonval.Members(location.Get("s3Location"))
	text := wire.First(members, "text", "content", "page_content", "pageContent")
	if inner, ok := jsonval.Members(text); ok {
		text = wire.First(inner, "text")
	}
	id := wire.First(append(append(members, metadata...), inS3...), "id", "doc_id", "document_id", "source", "uri", "url")
	return eval.Passage{ID: jsonval.Text(id), Text: jsonval.Text(text)}
}
