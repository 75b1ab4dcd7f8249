package eval

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/kit/yamlval"
)

// decoder fills a Suite from YAML nodes. Unlike the library's own, it keeps digits, remembers each setting's line,
// and words mistakes in the suite's terms.
type decoder struct {
	lines    map[string]int
	problems []fault.Problem
}

func (d *decoder) refuse(path string, node *yaml.Node, format string, args ...any) {
	d.problems = append(d.problems, fault.Problem{Line: node.Line, Field: path, Message: fmt.Sprintf(format, args...)})
}

// lineOf returns the line of a setting, or of the nearest one around it that was written.
func (d *decoder) lineOf(path string) int {
	for path != "" && d.lines[path] == 0 {
		path = path[:max(0, strings.LastIndexAny(path, ".["))]
	}
	return d.lines[path]
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func (d *decoder) decode(path string, node *yaml.Node, into reflect.Value) {
	node = yamlval.Resolve(node)
	if traces, ok := into.Addr().Interface().(**Traces); ok && node.Kind == yaml.ScalarNode {
		if on := true; isNull(node) || d.scalar(path, node, &on, "true, false, or log_groups and wait") && on {
			*traces = &Traces{}
		}
		return
	}
	if isNull(node) {
		d.refuse(path, node, "has no value; give it one or remove it, and put quotes around the word null or text that starts with #")
		return
	}
	switch target := into.Addr().Interface().(type) {
	case *JSON:
		if strings.HasSuffix(path, "].value") {
			node = asSpelled(node)
		}
		*target = JSON(yamlval.JSON(path, node, d.note))
	case *Duration:
		if target.UnmarshalText([]byte(node.Value)) != nil {
			d.mismatch(path, node, "a duration with its unit, such as 500ms, 90s or 5m")
		}
	case *TurnChoice:
		d.turn(path, node, target)
	case *Stopping:
		d.decode(path, node, reflect.ValueOf((*string)(target)).Elem())
	case *string:
		if *target = node.Value; node.Kind != yaml.ScalarNode {
			d.mismatch(path, node, "text, in quotes if it starts with { or [")
		}
	case *bool:
		d.scalar(path, node, target, "true or false")
	default:
		d.decodeByKind(path, node, into)
	}
}

func (d *decoder) decodeByKind(path string, node *yaml.Node, into reflect.Value) {
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.decode(path, node, into.Elem())
	case reflect.Int, reflect.Int32:
		if n, err := strconv.ParseInt(node.Value, 10, 32); err == nil {
			into.SetInt(n)
		} else {
			d.mismatch(path, node, "a whole number")
		}
	case reflect.Float32, reflect.Float64:
		if n, err := strconv.ParseFloat(node.Value, into.Type().Bits()); err == nil && !math.IsNaN(n) && !math.IsInf(n, 0) {
			into.SetFloat(n)
		} else {
			d.mismatch(path, node, "a plain number, such as 0.9")
		}
	case reflect.Slice:
		elements := node.Content
		if node.Kind != yaml.SequenceNode { // one element needs no brackets
			elements = []*yaml.Node{node}
		}
		into.Set(reflect.MakeSlice(into.Type(), len(elements), len(elements)))
		for i, element := range elements {
			at := fmt.Sprintf("%s[%d]", path, i)
			d.lines[at] = element.Line
			d.decode(at, element, into.Index(i))
		}
	case reflect.Map:
		into.Set(reflect.MakeMap(into.Type()))
		for _, e := range d.entries(path, node) {
			value := reflect.New(into.Type().Elem()).Elem()
			d.decode(e.Path, e.Value, value)
			into.SetMapIndex(reflect.ValueOf(e.Key.Value), value)
		}
	default:
		d.settings(path, node, into)
	}
}

func (d *decoder) settings(path string, node *yaml.Node, into reflect.Value) {
	if node.Kind == yaml.ScalarNode && into.Type() == reflect.TypeFor[Evaluator]() {
		d.mismatch(path, node, "its settings, as in {type: contains}")
		return
	}
	fields := settingsOf(into)
	for _, e := range d.entries(path, node) {
		field, known := fields[e.Key.Value]
		_, isType := evaluatorTypes[e.Key.Value]
		switch {
		case known:
			d.decode(e.Path, e.Value, field)
		case node.Style&yaml.FlowStyle != 0 && isNull(e.Value) && e.Value.Value == "":
			d.refuse(e.Path, e.Key, "is not a setting; inside {…}, put quotes around text that has a comma, and a space after each colon")
		case isType && into.Type() == reflect.TypeFor[Evaluator]():
			d.refuse(e.Path, e.Key, "is not a setting; write type: %s, with its settings beside it", e.Key.Value)
		default:
			d.refuse(e.Path, e.Key, "is not a setting%s", advise(e.Key.Value, slices.Sorted(maps.Keys(fields))))
		}
	}
}

// advise offers the name that was probably meant, or else all of them.
func advise(word string, names []string) string {
	if hint := text.Hint(word, names); hint != "" {
		return hint
	}
	nearest, _ := text.Nearest(word, names)
	return fmt.Sprintf("; the nearest is %q, out of %s", nearest, strings.Join(names, ", "))
}

// settingsOf returns a struct's fields by their YAML names.
func settingsOf(value reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for _, field := range reflect.VisibleFields(value.Type()) {
		if !field.Anonymous && field.Tag.Get("yaml") != "-" {
			fields[field.Tag.Get("yaml")] = value.FieldByIndex(field.Index)
		}
	}
	return fields
}

// entries lists a mapping's keys, and remembers their lines.
func (d *decoder) entries(path string, node *yaml.Node) []yamlval.Entry {
	if node.Kind != yaml.MappingNode {
		d.mismatch(path, node, "settings, as key: value")
		return nil
	}
	entries := yamlval.Entries(path, node, d.note)
	for _, e := range entries {
		d.lines[e.Path] = e.Key.Line
	}
	return entries
}

func (d *decoder) note(path string, node *yaml.Node, message string) {
	d.refuse(path, node, "%s", message)
}

// asSpelled keeps words such as True and NULL as text in a value to look for, or in a list of them.
func asSpelled(node *yaml.Node) *yaml.Node {
	spelled := *yamlval.Resolve(node)
	switch tag := spelled.ShortTag(); {
	case spelled.Kind == yaml.SequenceNode:
		spelled.Content = slices.Clone(spelled.Content)
		for i, element := range spelled.Content {
			spelled.Content[i] = asSpelled(element)
		}
	case (tag == "!!bool" || tag == "!!null") && !json.Valid([]byte(spelled.Value)):
		spelled.Tag = "!!str"
	}
	return &spelled
}

func (d *decoder) turn(path string, node *yaml.Node, into *TurnChoice) {
	switch n, _ := strconv.Atoi(node.Value); {
	case node.Value == "last":
		*into = LastTurn
	case node.Value == "all":
		*into = AllTurns
	case n > 0:
		*into = TurnChoice(n)
	default:
		d.mismatch(path, node, "a turn's number, from 1, or last or all")
	}
}

func (d *decoder) scalar(path string, node *yaml.Node, into *bool, want string) bool {
	err := node.Decode(into)
	if err != nil {
		d.mismatch(path, node, want)
	}
	return err == nil
}

func (d *decoder) mismatch(path string, node *yaml.Node, want string) {
	got := fmt.Sprintf("is %.40q", node.Value)
	switch node.Kind {
	case yaml.SequenceNode:
		got = "is a list"
	case yaml.MappingNode:
		got = "is a mapping"
	}
	if path == "" {
		got = "the file " + got
	}
	d.refuse(path, node, "%s; write %s", got, want)
}
