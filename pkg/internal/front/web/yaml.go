package web

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// yamlDocument is a suite's text as a tree, which keeps its comments and order through an edit.
type yamlDocument struct{ file, root *yaml.Node }

// readYAML fails for anything but a mapping.
func readYAML(text string) (yamlDocument, bool) {
	var file yaml.Node
	if yaml.Unmarshal([]byte(text), &file) != nil || len(file.Content) != 1 || file.Content[0].Kind != yaml.MappingNode {
		return yamlDocument{}, false
	}
	return yamlDocument{&file, file.Content[0]}, true
}

func (d yamlDocument) text() (string, error) {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(d.file); err != nil {
		return "", err
	}
	err := encoder.Close()
	return out.String(), err
}

// position returns where in a node's Content a step leads, or -1.
func position(n *yaml.Node, s step) int {
	if s.InList && n.Kind == yaml.SequenceNode && s.Index < len(n.Content) {
		return s.Index
	}
	for i := 0; !s.InList && n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		if n.Content[i].Value == s.Key {
			return i + 1
		}
	}
	return -1
}

// find returns the node at p, or nil. editable is false where an alias or a merge key may supply the value,
// since a change there would reach further than one field.
func (d yamlDocument) find(p place) (n *yaml.Node, editable bool) {
	n = d.root
	for _, s := range p {
		if n.Kind == yaml.AliasNode || position(n, step{Key: "<<"}) >= 0 {
			return nil, false
		}
		i := position(n, s)
		if i < 0 {
			return nil, true
		}
		n = n.Content[i]
	}
	return n, n.Kind != yaml.AliasNode && n.Anchor == ""
}

// put sets the value at p, making what leads to it. A nil value removes it, and any list or mapping that this empties.
func (d yamlDocument) put(p place, value *yaml.Node) { putYAML(d.root, p, value) }

func putYAML(n *yaml.Node, p place, value *yaml.Node) {
	s, kind := p[0], yaml.MappingNode
	if s.InList {
		kind = yaml.SequenceNode
	}
	i := position(n, s)
	if i < 0 && value == nil {
		return
	}
	if n.Kind != kind {
		*n = yaml.Node{Kind: kind}
	}
	if i < 0 {
		if !s.InList {
			n.Content = append(n.Content, textNode(s.Key))
		}
		i, n.Content = len(n.Content), append(n.Content, &yaml.Node{})
	}
	old := n.Content[i]
	switch {
	case len(p) > 1:
		if putYAML(old, p[1:], value); len(old.Content) > 0 {
			return
		}
	case value != nil:
		value.HeadComment, value.LineComment, value.FootComment = old.HeadComment, old.LineComment, old.FootComment
		n.Content[i] = value
		return
	}
	first := i
	if !s.InList {
		first-- // the key goes too
	}
	n.Content = slices.Delete(n.Content, first, i+1)
}

func textNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}
