package sheet

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/yamlval"
)

// maxYAMLBytes is far under the other formats' limit, since an alias may refer to any earlier part, so all is held in memory.
const maxYAMLBytes = 16 << 20

var (
	yamlEntry = regexp.MustCompile(`^ *(-( |$)|("[^"]*"|'[^']*'|[^\s,;|"'][^\t,;|:]*):( |$))`)
	yamlAside = regexp.MustCompile(`^( *#|%YAML |---( |$)|\s*$)`)
)

// isYAML wants two lines of it, since a table's title may look like one: "Exported: today".
func isYAML(in *input) (bool, error) {
	t, err := in.text()
	if err != nil || in.reading.Delimiter != "" || in.reading.HeaderRow > 0 || in.reading.NoHeader {
		return false, err
	}
	first := ""
	for line := range strings.FieldsFuncSeq(string(t.head), func(r rune) bool { return r == '\n' || r == '\r' }) {
		switch {
		case yamlAside.MatchString(line):
		case first != "":
			return yamlEntry.MatchString(line) || line[0] == ' ' || line[0] == '\t', nil
		case !yamlEntry.MatchString(line):
			return false, nil
		default:
			first = line
		}
	}
	return strings.HasPrefix(strings.TrimSpace(first), "-"), nil
}

func (f *File) readYAML(in *input) error {
	documents, err := parseYAML(in)
	if err != nil {
		return err
	}
	var items []Row
	for _, document := range documents {
		nodes, err := yamlItems(document, len(documents) > 1)
		if err != nil {
			return err
		}
		for _, node := range nodes {
			items = append(items, yamlRow(node))
		}
	}
	f.Rows = func(yield func(Row, error) bool) {
		for _, row := range items {
			if row.JSON = bytes.Clone(row.JSON); !yield(row, nil) {
				return
			}
		}
	}
	return nil
}

// parseYAML returns the documents that are not empty.
func parseYAML(in *input) (documents []*yaml.Node, _ error) {
	t, err := in.text()
	if err != nil {
		return nil, err
	}
	var content []byte
	if err := t.read(func(in *bufio.Reader) (err error) {
		content, err = io.ReadAll(io.LimitReader(in, maxYAMLBytes+1))
		return err
	}); err != nil {
		return nil, err
	}
	if len(content) > maxYAMLBytes {
		return nil, fault.New(fault.Invalid, "the file is over the limit of 16 MB for YAML; split it, or write it as jsonl")
	}
	for i, line := range bytes.Split(content, []byte("\n")) {
		if err := t.check(i+1, line); err != nil {
			return nil, err
		}
	}
	room := 4 * maxYAMLBytes
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, fault.New(fault.Invalid, "the file starts as YAML, but is not valid (%v); "+
				"indent with spaces, and put 'single quotes' around text that has a colon, a # or {{braces}}", err)
		}
		root := document.Content[0]
		if room -= yamlval.ExpandedSize(root, room); room < 0 {
			return nil, fault.New(fault.Invalid, "with its aliases written out, the file is over 64 MB or %d levels deep; use fewer aliases", jsonval.MaxDepth)
		}
		if root.ShortTag() != "!!null" {
			documents = append(documents, root)
		}
	}
}

// yamlItems returns a list's elements, or those under wrapperKey. Otherwise the document is an item, if it is a scenario or one of several.
func yamlItems(root *yaml.Node, several bool) ([]*yaml.Node, error) {
	if root.Kind == yaml.SequenceNode && len(root.Content) > 0 && yamlval.Resolve(root.Content[0]).Kind != yaml.MappingNode {
		return nil, notItems("a list of plain values")
	}
	if root.Kind == yaml.SequenceNode {
		return root.Content, nil
	}
	if dataset.IsScenario(yamlRow(root).JSON) {
		return []*yaml.Node{root}, nil
	}
	var failure error
	entries := yamlval.Entries("", root, func(path string, at *yaml.Node, message string) {
		failure = fault.New(fault.Invalid, "%s", fault.Problem{Line: at.Line, Field: path, Message: message})
	})
	for _, e := range entries {
		if e.Key.Value == wrapperKey && e.Value.Kind == yaml.SequenceNode {
			return e.Value.Content, failure
		}
	}
	if several {
		return []*yaml.Node{root}, nil
	}
	return nil, notItems("YAML settings")
}

func notItems(what string) error {
	return fault.New(fault.Invalid, "the file holds %s, not a list of items such as `- input: Hello`; the formats that are read are %s",
		what, OneOf(Endings()))
}

func yamlRow(node *yaml.Node) Row {
	row := Row{Line: node.Line}
	row.JSON = yamlval.JSON("", node, func(path string, at *yaml.Node, message string) {
		if row.Problem == "" {
			row.Problem = fault.Problem{Line: at.Line, Field: path, Message: message}.String()
		}
	})
	return row
}

// yamlWriter writes a list, an item at a time.
type yamlWriter struct {
	out     io.Writer
	written int
}

func newYAMLList(w io.Writer) ItemWriter { return &yamlWriter{out: w} }

func (w *yamlWriter) Write(item json.RawMessage) error {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(yamlval.Node(jsonval.Array([]json.RawMessage{item}))), encoder.Close()); err != nil {
		return err
	}
	if w.written += text.Len(); w.written > maxYAMLBytes {
		return fault.New(fault.Invalid, "the file would be over the limit of 16 MB for YAML, and could not be imported; export as jsonl")
	}
	_, err := w.out.Write(text.Bytes())
	return err
}

func (w *yamlWriter) Close() (err error) {
	if w.written == 0 {
		_, err = io.WriteString(w.out, "[]\n")
	}
	return err
}
