// Package yamlval turns users' YAML into JSON and back, keeping digits and key order.
package yamlval

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"evalgate/pkg/internal/kit/jsonval"
)

// Resolve returns what an alias stands for, and any other node as it is.
func Resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// ExpandedSize measures a node as if its aliases were copies. It stops once past limit, or deeper than
// jsonval.MaxDepth, so that cycles and bombs cost little. Check it before anything else walks a node.
func ExpandedSize(node *yaml.Node, limit int) int { return expandedSize(node, 0, limit) }

func expandedSize(node *yaml.Node, depth, limit int) int {
	if depth > jsonval.MaxDepth {
		return limit + 1
	}
	node = Resolve(node)
	size := len(node.Value) + 1
	for _, child := range node.Content {
		if size > limit {
			break
		}
		size += expandedSize(child, depth+1, limit-size)
	}
	return size
}

// Entry is a key of a mapping, with its path and its value.
type Entry struct {
	Path       string
	Key, Value *yaml.Node
}

// Refuse is told of each mistake, and where it is.
type Refuse func(path string, node *yaml.Node, message string)

// Entries lists a mapping's keys, then those that it merges in with << and does not set itself.
func Entries(path string, mapping *yaml.Node, refuse Refuse) []Entry {
	var own, merged []Entry
	seen := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := Resolve(pair[0]), Resolve(pair[1])
		at := strings.TrimPrefix(path+"."+key.Value, ".")
		switch {
		case key.Kind != yaml.ScalarNode:
			refuse(path, key, `has a {{placeholder}} without quotes; write "{{name}}"`)
		case key.ShortTag() == "!!merge":
			merged = append(merged, mergedEntries(path, value, refuse)...)
		case seen[key.Value] > 0:
			refuse(at, key, fmt.Sprintf("is also set on line %d; keep one", seen[key.Value]))
		default:
			seen[key.Value] = key.Line
			own = append(own, Entry{at, key, value})
		}
	}
	for _, e := range merged {
		if seen[e.Key.Value] == 0 {
			seen[e.Key.Value] = e.Key.Line
			own = append(own, e)
		}
	}
	return own
}

func mergedEntries(path string, source *yaml.Node, refuse Refuse) (entries []Entry) {
	switch source.Kind {
	case yaml.MappingNode:
		return Entries(path, source, refuse)
	case yaml.SequenceNode:
		for _, element := range source.Content {
			entries = append(entries, mergedEntries(path, Resolve(element), refuse)...)
		}
	default:
		refuse(path, source, fmt.Sprintf("is %.40q; write settings, as key: value", source.Value))
	}
	return entries
}

// JSON converts a node. A value that JSON cannot write as it stands, such as 00420 or a date, is text.
func JSON(path string, node *yaml.Node, refuse Refuse) json.RawMessage {
	switch node = Resolve(node); node.Kind {
	case yaml.MappingNode:
		var object jsonval.Object
		for _, e := range Entries(path, node, refuse) {
			object = append(object, jsonval.Member{Name: e.Key.Value, Value: JSON(e.Path, e.Value, refuse)})
		}
		return object.JSON()
	case yaml.SequenceNode:
		elements := make([]json.RawMessage, len(node.Content))
		for i, element := range node.Content {
			elements[i] = JSON(path, element, refuse)
		}
		return jsonval.Array(elements)
	}
	const unquoted = yaml.Style(0)
	switch tag := node.ShortTag(); {
	case tag == "!!null":
		return json.RawMessage("null")
	case tag == "!!bool" && json.Valid([]byte(strings.ToLower(node.Value))):
		return json.RawMessage(strings.ToLower(node.Value))
	case (tag == "!!int" || tag == "!!float" || node.Style == unquoted) && number.MatchString(node.Value):
		return json.RawMessage(node.Value)
	}
	return jsonval.Quote(node.Value)
}

var (
	number = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)
	// words and lines match the text that every YAML reader gives back unchanged without quotes, and as a block.
	words = regexp.MustCompile(`^\pL[\pL\pM\pN\pP\pS ]*$`)
	lines = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN\pP\pS \n]*$`)
	// oldBooleans are text in YAML 1.2, but not to readers of 1.1, such as PyYAML.
	oldBooleans = []string{"y", "n", "yes", "no", "on", "off"}
)

// Node converts valid JSON to a node from whose text JSON gives the same value.
func Node(value json.RawMessage) *yaml.Node {
	if members, ok := jsonval.Members(value); ok {
		node := &yaml.Node{Kind: yaml.MappingNode}
		for _, member := range members {
			node.Content = append(node.Content, textNode(member.Name), Node(member.Value))
		}
		return node
	}
	if elements, ok := jsonval.Elements(value); ok {
		node := &yaml.Node{Kind: yaml.SequenceNode}
		for _, element := range elements {
			node.Content = append(node.Content, Node(element))
		}
		return node
	}
	if value[0] == '"' {
		return textNode(jsonval.Text(value))
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: string(value)}
}

func textNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	switch {
	case words.MatchString(text) && !slices.Contains(oldBooleans, strings.ToLower(text)):
	case strings.Contains(text, "\n") && !strings.HasSuffix(text, "\n\n") && lines.MatchString(text):
		node.Style = yaml.LiteralStyle
	default:
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
