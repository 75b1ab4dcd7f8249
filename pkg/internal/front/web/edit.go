package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

// editing is an edit under way. It travels in the form, so the server keeps nothing between requests.
type editing struct {
	Layout dataset.Layout `json:"layout"`
	// Original is the stored item that the edit began from, and is nil for a new one.
	Original json.RawMessage `json:"original,omitempty"`
	// Document is what the form's fields were drawn from.
	Document json.RawMessage `json:"document"`
	AsJSON   bool            `json:"as_json,omitempty"`
}

func (e editing) form() *form { return newForm(e.Layout, e.Document, e.Original != nil, e.AsJSON) }

func editItem(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	e := editing{Layout: v.Dataset.Layout, Document: []byte(`{"scenario_id":"","turns":[{}]}`)}
	switch {
	case v.itemID() != "":
		item, err := v.client.Item(v.ctx, dataset.Ref{Name: v.Name}, v.itemID())
		if err != nil {
			return err
		}
		e.Original, e.Document = item.Data, item.Data
	case e.Layout.Schema == dataset.Table:
		e.Document = []byte("{}")
	case e.Layout.Schema == dataset.Simulated || v.word("kind") == "simulated":
		e.Document = []byte(`{"scenario_id":"","actor_profile":{}}`)
	}
	return drawEditor(v, e, e.form(), nil)
}

// drawEditor shows the form. theirs is what someone else changed meanwhile, if anything.
func drawEditor(v *visit, e editing, f *form, theirs []dataset.FieldChange) error {
	title := "New item"
	if e.Original != nil {
		title = "Edit " + v.itemID()
	}
	return v.render("edit", "items", title, struct {
		*form
		Action, State string
		AsJSON        bool
		Theirs        []dataset.FieldChange
	}{f, link(v.Base()+"/edit", "id", v.itemID()), string(jsonval.Encode(e)), e.AsJSON, theirs})
}

// saveItem applies what was typed, and then either changes the form's shape or writes the item.
func saveItem(v *visit) error {
	var e editing
	if err := cmp.Or(v.hidden("state", &e), v.load()); err != nil {
		return err
	}
	f := e.form()
	document, problems := f.read(v)
	if len(problems) > 0 {
		v.Error = fault.New(fault.Invalid, "the item was not saved").With(problems...)
		return drawEditor(v, e, f, nil)
	}
	e.Document = document
	var theirs []dataset.FieldChange
	switch pressed := v.number("shape"); {
	case v.Form.Has("shape") && pressed < len(f.buttons):
		e.Document = f.buttons[pressed].place.put(document, f.buttons[pressed].value)
	case v.Form.Has("switch"):
		e.AsJSON = !e.AsJSON
	case v.Form.Has("refresh"):
	default:
		var id string
		var err error
		if id, theirs, err = e.write(v); err == nil {
			return v.redirect(link(v.Base()+"/item", "id", id, "done", "saved"))
		}
		v.Error, e.Layout = fault.Public(err), v.Dataset.Layout
		for i := range v.Error.Problems {
			v.Error.Problems[i].Line, v.Error.Problems[i].Item = 0, ""
		}
	}
	return drawEditor(v, e, e.form(), theirs)
}

// write stores the item, unless someone changed that same item since the edit began. It then moves the edit on top of
// their version and returns what they changed, so that saving again is a choice.
func (e *editing) write(v *visit) (id string, theirs []dataset.FieldChange, err error) {
	const tries = 5
	batch := dataset.Batch{Items: []dataset.Item{{Data: e.Document}}}
	var result dataset.WriteResult
	for range tries {
		revision := int64(0)
		if e.Original != nil {
			batch.Mode, batch.Items[0].ID, revision = dataset.Edit, v.itemID(), v.Dataset.Revision
			if theirs, err = e.catchUp(v); err != nil {
				return "", theirs, err
			}
		}
		if result, err = v.client.WriteItems(v.ctx, v.Name, batch, client.IfMatch(revision)); err == nil {
			return result.IDs[0], nil, nil
		}
		if fault.CodeOf(err) != fault.Stale || v.load() != nil {
			break
		}
	}
	return "", nil, err
}

func (e *editing) catchUp(v *visit) ([]dataset.FieldChange, error) {
	now, err := v.client.Item(v.ctx, dataset.Ref{Name: v.Name}, v.itemID())
	if fault.CodeOf(err) == fault.NotFound {
		e.Original = nil
		return nil, fault.New(fault.Conflict, "someone deleted this item while you were editing it; save again to add yours as a new item")
	}
	if err != nil || bytes.Equal(now.Data, e.Original) {
		return nil, err
	}
	theirs := dataset.DiffFields(e.Original, now.Data)
	e.Original, e.Document = now.Data, rebase(e.Original, e.Document, now.Data)
	return theirs, fault.New(fault.Conflict, "someone changed this item while you were editing it, so yours was not saved; the form has your changes on top of theirs, so check it and save again")
}

// read returns the document with the fields that were changed, and no other byte touched. The fields keep what was typed.
func (f *form) read(v *visit) (json.RawMessage, []fault.Problem) {
	document := f.document
	var problems []fault.Problem
	for _, c := range f.fields {
		typed, p := v.text(c.Name), c.place
		var value json.RawMessage
		var err error
		switch c.Key = v.word(c.Name + "-key"); {
		case c.Kind == fileField && hasFile(v, c.Name):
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
			problems = append(problems, fault.Problem{Field: c.Label, Message: err.Error()})
			continue
		}
		document = p.put(document, value)
	}
	return document, problems
}

// parse returns the JSON for a field's text, or nil if the value is to be removed.
func (c *field) parse() (json.RawMessage, error) {
	value, err := jsonval.Compact([]byte(c.Text))
	switch {
	case len(c.place) == 0 && err == nil && jsonval.Kind(value) != '{':
		return nil, fault.New(fault.Invalid, "is %s; write an object, {…}", jsonval.Describe(value))
	case c.Text == "" && len(c.place) > 0:
		if c.place[len(c.place)-1].inList {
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

// storeMedia stores an uploaded file with the dataset, and returns the part that refers to it.
func storeMedia(v *visit, name string) (json.RawMessage, error) {
	file, header, err := v.r.FormFile(name)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	start, _ := io.ReadAll(io.NewSectionReader(file, 0, 512))
	kind := cmp.Or(mediaKind(http.DetectContentType(start)), mediaKind(header.Header.Get("Content-Type")))
	switch {
	case kind == "":
		return nil, fault.New(fault.Invalid, "%s is not an image, audio or video; pick another file", header.Filename)
	case kind == "image" && header.Size > dataset.MaxImageBytes:
		return nil, fault.New(fault.Invalid, "%s is over the limit of 20 MB for an image; make it smaller", header.Filename)
	}
	address, err := v.client.AddMedia(v.ctx, v.Name, file, header.Size)
	return fmt.Appendf(nil, `{"type":"%s_url","%[1]s_url":%s}`, kind, jsonval.Encode(dataset.Media{URL: address, Name: header.Filename})), err
}
