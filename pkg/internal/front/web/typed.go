package web

import (
	"encoding/json"
	"slices"
	"strings"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

// read returns the document with the fields that were changed, and no other byte touched.
// The fields that it refuses have what was typed, and what is wrong with that.
func (f *form) read(v *visit) (document json.RawMessage, refused []*field) {
	document = f.document
	for _, c := range f.fields {
		typed, p := v.text(c.Name), c.place
		var value json.RawMessage
		var err error
		switch c.Key = v.word(c.Name + "-key"); {
		case c.Kind == fileField && v.hasFile(c.Name):
			value, err = storeMedia(v, c.Name)
		case c.Locked || !v.Form.Has(c.Name) && c.Kind != emptyField || typed == asTyped(c.Text) && c.Key == "":
			continue
		case c.Kind == pairField:
			c.Text, p = typed, p.key(c.Key)
			if value, err = c.parse(); c.Key == "" || value == nil || p.in(document) != nil {
				err = fault.New(fault.Invalid, "needs a name that is not yet used, and a value")
			}
		default:
			if c.Text = typed; c.Word {
				c.Text = strings.TrimSpace(typed)
			}
			value, err = c.parse()
		}
		if err != nil {
			c.Wrong, refused = fault.Public(err).Worded(labelOf).Message, append(refused, c)
			continue
		}
		document = p.put(document, value)
	}
	return document, refused
}

// keep puts back what was typed into an earlier drawing's refused fields, and returns their problems.
func (f *form) keep(refused []*field) (problems []fault.Problem) {
	for _, old := range refused {
		if i := slices.IndexFunc(f.fields, func(c *field) bool { return c.Name == old.Name }); i >= 0 {
			f.fields[i].Text, f.fields[i].Key, f.fields[i].Wrong = old.Text, old.Key, old.Wrong
		}
		problems = append(problems, fault.Problem{Field: old.Label, Message: old.Wrong})
	}
	return problems
}

// locate puts each of the API's problems beside the control that it is about, and returns them in that one's words.
func (f *form) locate(problems []fault.Problem) []fault.Problem {
	located := make([]fault.Problem, len(problems))
	for i, p := range problems {
		located[i] = fault.Problem{Field: p.Field, Message: p.Message}
		if f.document == nil { // a suite, whose lines are on the page
			located[i].Line = p.Line
		}
		if p.Field == "" && f.id != nil {
			located[i].Field, f.id.Wrong = f.id.Label, p.Message
		}
		for _, s := range f.Sections {
			if p.Field != "" && s.path == p.Field {
				located[i], s.Wrong = fault.Problem{Field: s.Title, Message: p.Message}, p.Message
			}
		}
		if c := f.fieldAt(p.Field); c != nil && located[i].Field == p.Field {
			if c.Text == "" && c.Kind == textField && c.path == p.Field { // the API's advice is for someone who writes JSON
				p.Message = "is missing; fill it in"
			}
			located[i], c.Wrong = fault.Problem{Field: c.Label, Message: p.Message}, p.Message
		}
	}
	return located
}

// fieldAt returns the field at a path, or else the first one that holds it or lies within it.
func (f *form) fieldAt(path string) *field {
	within := func(inner, outer string) bool {
		return strings.HasPrefix(inner, outer+".") || strings.HasPrefix(inner, outer+"[")
	}
	var near *field
	for _, c := range f.fields {
		switch {
		case path == "" || c.Kind == pairField || c.Kind == fileField:
		case c.path == path:
			return c
		case near == nil && (within(path, c.path) || within(c.path, path)):
			near = c
		}
	}
	return near
}

// parse returns the JSON for a field's text, or nil if the value is to be removed.
func (c *field) parse() (json.RawMessage, error) {
	value, err := jsonval.Compact([]byte(c.Text))
	switch {
	case len(c.place) == 0 && err == nil && jsonval.Kind(value) != '{':
		return nil, fault.New(fault.Invalid, "is %s; write an object, {…}", jsonval.Describe(value))
	case c.Text == "" && len(c.place) > 0:
		if c.place[len(c.place)-1].InList {
			return jsonval.Quote(""), nil // the entries after it must keep their places
		}
		return nil, nil
	case c.Kind == emptyField:
		return []byte("[]"), nil
	case c.Kind == textField:
		return jsonval.Quote(withLineEnds(c.Text, jsonval.Text(c.stored))), nil
	case c.Kind == numberField && (err != nil || jsonval.Kind(value) != '0'):
		return nil, fault.New(fault.Invalid, "is not a number; write one such as 12 or -0.5, with no separators")
	case err == nil:
		return value, nil
	case c.Kind == looseField || c.Kind == pairField:
		return jsonval.Quote(c.Text), nil
	}
	return nil, fault.New(fault.Invalid, "is not valid JSON: %w", err)
}

// withLineEnds gives typed text the line ends of the stored text that it replaces.
func withLineEnds(typed, stored string) string {
	switch breaks := strings.Count(stored, "\r\n"); {
	case typed == asTyped(stored):
		return stored
	case breaks > 0 && breaks == strings.Count(stored, "\n"):
		return strings.ReplaceAll(typed, "\n", "\r\n")
	}
	return typed
}
