package web

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/store"
)

// fieldKind says how a field is drawn, and how what is typed in it becomes JSON.
type fieldKind string

const (
	textField    fieldKind = "text"
	numberField  fieldKind = "number"
	booleanField fieldKind = "boolean"
	jsonField    fieldKind = "json"
	looseField   fieldKind = "loose"  // JSON if it reads as that, and otherwise text
	pairField    fieldKind = "pair"   // a new key of an object, and its loose value
	emptyField   fieldKind = "empty"  // ticked for an empty list
	fileField    fieldKind = "file"   // media to add to a list of parts
	choiceField  fieldKind = "choice" // one of Choices
	listField    fieldKind = "list"   // names, one to a line
	tickField    fieldKind = "tick"   // ticked or not
)

// field is one control of a form.
type field struct {
	Name, Label, Help string
	Kind              fieldKind
	// Text is the stored value as it is shown, or what was typed. Key is what was typed as a pair's key.
	Text, Key string
	// Word marks a name or a number, which has one line and no spaces around it. Locked marks a stored item's id.
	Word, Locked bool
	Choices      []string
	// Wrong says what is wrong with the value.
	Wrong string
	// path is how the API names the value in a problem.
	path   string
	place  place
	stored json.RawMessage
}

// entry is fields that belong together, such as a turn's. Remove names the button that drops them, if they can go.
type entry struct {
	Title  string
	Fields []*field
	Remove string
}

// section is a titled part of the form.
type section struct {
	Title, Help string
	// Wrong says what is wrong with the value at path as a whole.
	Wrong, path string
	Entries     []entry
	Buttons     []button
}

// button changes the item's shape and draws the form again: it puts value at place.
type button struct {
	Name, Label string
	place       place
	value       json.RawMessage
}

// form is the controls for one item. The same layout and document always give the same form, with the same names.
type form struct {
	Sections []*section
	document json.RawMessage
	fields   []*field
	buttons  []button
	// id is the field that gives the item its id, if one does.
	id *field
}

func newForm(layout dataset.Layout, document json.RawMessage, stored, asJSON bool) *form {
	f := &form{document: document}
	switch {
	case asJSON:
		f.section("", "").add(f.field("Item", jsonField, nil))
	case layout.Schema == dataset.Table:
		f.row(layout, stored)
	default:
		f.scenario(layout.Schema, stored)
	}
	return f
}

func (f *form) section(title, help string) *section {
	f.Sections = append(f.Sections, &section{Title: title, Help: help})
	return f.Sections[len(f.Sections)-1]
}

func (s *section) add(fields ...*field) { s.Entries = append(s.Entries, entry{Fields: fields}) }

// field adds a control. A value that is not text is never turned into text, nor text into anything else.
func (f *form) field(label string, kind fieldKind, p place) *field {
	c := &field{Label: label, Kind: kind, Word: kind == numberField, place: p, path: p.String(), stored: p.in(f.document)}
	c.Name = c.name()
	switch isText := jsonval.Kind(c.stored) == '"'; {
	case jsonval.Absent(c.stored) || kind == pairField || kind == fileField:
	case kind == emptyField:
		c.Text = "on"
	case isText && (kind == textField || kind == looseField && string(c.stored) != `""`):
		c.Kind, c.Text = textField, jsonval.Text(c.stored)
	case isText && kind == looseField:
	case kind == textField || kind == looseField && slices.Contains([]byte("{["), jsonval.Kind(c.stored)):
		c.Kind, c.Text = jsonField, indented(c.stored)
	default:
		c.Text = indented(c.stored)
	}
	f.fields = append(f.fields, c)
	return c
}

// name depends on where the value is and on what is stored there. Text that is put back into a page by name, as
// after Back, can then never land in another field, nor on top of a value that its writer has not seen.
func (c *field) name() string {
	identity := fmt.Appendf(jsonval.Encode(c.place), "%s", c.Kind)
	if c.Kind != pairField && c.Kind != fileField {
		identity = append(identity, c.stored...)
	}
	return "f" + store.Sum(identity)[:16]
}

// OneLine reports whether the field can be an input, which would drop any line break that it was given.
func (c *field) OneLine() bool { return c.Word && !strings.ContainsAny(c.Text, "\r\n") }

func (f *form) button(label string, p place, value json.RawMessage) button {
	f.buttons = append(f.buttons, button{strconv.Itoa(len(f.buttons)), label, p, value})
	return f.buttons[len(f.buttons)-1]
}

// list adds an entry for each element of the list at p, and returns its end, however long it grows.
func (f *form) list(s *section, p place, fields func(number int, element place) []*field) place {
	s.path = p.String()
	elements, _ := jsonval.Elements(p.in(f.document))
	for i := range elements {
		s.Entries = append(s.Entries, entry{Fields: fields(i+1, p.index(i)), Remove: f.button("Remove", p.index(i), nil).Name})
	}
	return p.index(math.MaxInt32)
}

func (f *form) offer(s *section, label string, p place, value string) {
	s.Buttons = append(s.Buttons, f.button(label, p, json.RawMessage(value)))
}

// pairs returns a field for each key of the object at p, and one for a new key.
func (f *form) pairs(p place, noun string) []*field {
	var fields []*field
	members, _ := jsonval.Members(p.in(f.document))
	for _, m := range members {
		fields = append(fields, f.field(m.Name, looseField, p.key(m.Name)))
	}
	return append(fields, f.field("New "+noun, pairField, p))
}

// spelling returns the first of a key's spellings that the object at p has, or else the first.
func (f *form) spelling(p place, names ...string) place {
	i := slices.IndexFunc(names, func(name string) bool { return !jsonval.Absent(p.key(name).in(f.document)) })
	return p.key(names[max(i, 0)])
}

func (f *form) has(p place) bool { return !jsonval.Absent(p.in(f.document)) }

func (f *form) isObject(p place) bool { return jsonval.Kind(p.in(f.document)) == '{' }

func (f *form) row(layout dataset.Layout, stored bool) {
	kinds := map[dataset.Type]fieldKind{
		dataset.String: textField, dataset.Int: numberField, dataset.Float: numberField, dataset.Boolean: booleanField,
		dataset.JSON: looseField, dataset.Trajectory: jsonField,
	}
	for _, column := range layout.Columns {
		p, title := at(column.Name), column.Heading()
		if column.Required || column.Name == layout.Key {
			title += " (required)"
		}
		switch column.Type {
		case dataset.Object:
			s := f.section(title, column.Description)
			s.path = column.Name
			s.add(f.pairs(p, "key")...)
		case dataset.Array:
			s := f.section(title, column.Description)
			f.offer(s, "Add an entry", f.list(s, p, func(n int, element place) []*field {
				return []*field{f.field(fmt.Sprintf("Entry %d", n), looseField, element)}
			}), `""`)
		case dataset.Multimodal:
			f.parts(f.section(title, column.Description), p)
		default:
			c := f.field(title, kinds[column.Type], p)
			c.Help, c.Word, c.Locked = column.Description, c.Word || column.Name == layout.Key, stored && column.Name == layout.Key
			f.section("", "").add(c)
			if column.Name == layout.Key {
				f.id = c
			}
		}
	}
	members, _ := jsonval.Members(f.document)
	for _, m := range members {
		if !slices.ContainsFunc(layout.Columns, func(c dataset.Column) bool { return c.Name == m.Name }) {
			c := f.field(m.Name, looseField, at(m.Name))
			c.Help = "This is no longer a column. Move the value, and leave this empty."
			f.section("", "").add(c)
		}
	}
}

func (f *form) parts(s *section, p place) {
	end := f.list(s, p, func(_ int, element place) []*field {
		kind := jsonval.Text(element.key("type").in(f.document))
		if kind == "text" {
			return []*field{f.field("Text", textField, element.key("text"))}
		}
		address := f.field("Address of the "+strings.TrimSuffix(kind, "_url"), textField, element.key(kind).key("url"))
		address.Help, address.Word = jsonval.Text(element.key(kind).key("name").in(f.document)), true
		return []*field{address}
	})
	s.add(f.field("Add an image, audio or video file", fileField, end))
	f.offer(s, "Add text", end, `{"type":"text"}`)
	for _, kind := range []string{"image", "audio", "video"} {
		f.offer(s, "Link "+kind, end, fmt.Sprintf(`{"type":"%s_url"}`, kind))
	}
}

func (f *form) scenario(schema dataset.Schema, stored bool) {
	id := f.field("Scenario id", textField, f.spelling(nil, "scenario_id", "example_id", "exampleId"))
	id.Word, id.Locked, f.id = true, stored, id
	f.section("", "").add(id, f.field("Description", textField, f.spelling(nil, "scenario_description", "description")))
	switch {
	case f.has(at("turns")) || !f.has(at("actor_profile")) && !f.has(at("input")):
		s := f.section("Turns", "What the user says, in order.")
		f.offer(s, "Add a turn", f.list(s, at("turns"), func(n int, turn place) []*field {
			return []*field{
				f.field(fmt.Sprintf("Message %d", n), textField, turn.key("input")),
				f.field("Expected response", textField, f.spelling(turn, "expected_response", "expectedResponse")),
			}
		}), "{}")
	case f.has(at("actor_profile")):
		f.actor(at("actor_profile"))
	default:
		f.section("", "").add(f.field("Message", textField, at("input")),
			f.field("Expected response", textField, f.spelling(nil, "expected_output", "ground_truth_response", "expected_response", "expectedResponse")))
	}
	s := f.section("Assertions", "Statements that a judge checks against the conversation.")
	f.offer(s, "Add an assertion", f.list(s, at("assertions"), func(n int, assertion place) []*field {
		if f.isObject(assertion) {
			assertion = assertion.key("text")
		}
		return []*field{f.field(fmt.Sprintf("Assertion %d", n), textField, assertion)}
	}), `""`)
	if schema != dataset.Simulated {
		f.trajectory(at("expected_trajectory"))
	}
	f.section("Metadata", "Groups results, and selects scenarios in a suite. Empty a value to remove it.").add(f.pairs(at("metadata"), "key")...)
}

func (f *form) actor(p place) {
	f.section("Simulated user", "A model plays this person.").add(
		f.field("Context", textField, p.key("context")), f.field("Goal", textField, p.key("goal")),
		f.field("What they know", textField, p.key("known_info")), f.field("What they do not know", textField, p.key("unknown_info")),
		f.field("Opening message", textField, at("input")), f.field("Most turns", numberField, at("max_turns")),
	)
	f.section("Traits", "Such as patience: low.").add(f.pairs(p.key("traits"), "trait")...)
}

func (f *form) trajectory(p place) {
	s, namesOnly := f.section("Expected tools", "The calls that the agent should make."), f.isObject(p)
	if namesOnly {
		p = p.key("toolNames")
	}
	end := f.list(s, p, func(n int, call place) []*field {
		name := call
		if f.isObject(call) {
			name = call.key("name")
		}
		fields := []*field{f.field(fmt.Sprintf("Tool %d", n), textField, name)}
		fields[0].Word = true
		if namesOnly {
			return fields
		}
		return append(fields, f.pairs(call.key("arguments"), "argument")...)
	})
	if len(s.Entries) == 0 {
		s.add(f.field("The agent should call no tool", emptyField, p))
	}
	f.offer(s, "Add a tool", end, `""`)
}
