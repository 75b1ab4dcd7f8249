package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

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
	// Clashes are the values that someone else changed too. Each must be settled before the edit goes on.
	Clashes []clash `json:"clashes,omitempty"`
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

// question asks which side of a clash stays. Name is its control's.
type question struct {
	clash
	Name, Label string
}

func (e editing) questions() []question {
	questions := make([]question, len(e.Clashes))
	for i, c := range e.Clashes {
		path := c.Place.String()
		questions[i] = question{c, "keep" + strconv.Itoa(i), cmp.Or(pathLabel(path), path)}
	}
	return questions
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
		Questions     []question
	}{f, link(v.Base()+"/edit", "id", v.itemID()), string(jsonval.Encode(e)), e.AsJSON, theirs, e.questions()})
}

// saveItem applies what was typed, and then either changes the form's shape or writes the item.
func saveItem(v *visit) error {
	var e editing
	if err := cmp.Or(v.hidden("state", &e), v.load()); err != nil {
		return err
	}
	sent := e.form()
	var refused []*field
	e.Document, refused = sent.read(v)
	if len(refused) > 0 {
		// What could be read is in the document, a stored file included. The rest is shown as it was typed.
		f := e.form()
		v.Error = fault.New(fault.Invalid, "the item was not saved").With(f.keep(refused)...)
		return drawEditor(v, e, f, nil)
	}
	asked := len(e.Clashes) > 0
	if v.Error = e.settle(v); v.Error != nil {
		return drawEditor(v, e, e.form(), nil)
	}
	switch pressed := v.number("shape"); {
	case v.Form.Has("shape"):
		// Settling can move a list's entries, and with them what a button stood for.
		if !asked && pressed < len(sent.buttons) {
			e.Document = sent.buttons[pressed].place.put(e.Document, sent.buttons[pressed].value)
		}
	case v.Form.Has("switch"):
		e.AsJSON = !e.AsJSON
	case !v.Form.Has("refresh"):
		return e.save(v)
	}
	return drawEditor(v, e, e.form(), nil)
}

// settle applies the answers to the clashes, if there is one for each.
func (e *editing) settle(v *visit) *fault.Error {
	questions := e.questions()
	for _, q := range questions {
		if answer := v.word(q.Name); answer != "mine" && answer != "theirs" {
			v.Wrong[q.Name] = "Choose which one stays."
		}
	}
	if len(v.Wrong) > 0 {
		return fault.New(fault.Conflict, "the item was not saved; where you both changed the same value, choose which one stays")
	}
	for _, q := range slices.Backward(questions) { // so that removing an entry moves none that is still to come
		if v.word(q.Name) == "theirs" {
			e.Document = q.Place.put(e.Document, q.Theirs)
		} else if q.Mine == nil {
			e.Document = q.Place.put(e.Document, nil)
		}
	}
	e.Clashes = nil
	return nil
}

func (e *editing) save(v *visit) error {
	id, theirs, err := e.write(v)
	if err == nil {
		return v.redirect(link(v.Base()+"/item", "id", id, "done", "saved"))
	}
	for _, q := range e.questions() {
		v.Form.Del(q.Name) // an answer to an earlier question is none to this one
	}
	e.Layout = v.Dataset.Layout
	f := e.form()
	if v.Error = fault.Public(err).Worded(labelOf); len(v.Error.Problems) > 0 {
		v.Error = fault.New(v.Error.Code, "the item was not saved").With(f.locate(v.Error.Problems)...)
	}
	return drawEditor(v, *e, f, theirs)
}

// write stores the item, unless someone changed that same item since the edit began. It then merges the edit with
// theirs and returns what they changed, so that saving again is a choice.
func (e *editing) write(v *visit) (id string, theirs []dataset.FieldChange, err error) {
	const tries = 5
	batch := dataset.Batch{Items: []dataset.Item{{Data: e.Document}}}
	var result dataset.WriteResult
	for range tries {
		guard := v.once("add")
		if e.Original != nil {
			batch.Mode, batch.Items[0].ID, guard = dataset.Edit, v.itemID(), client.IfMatch(v.Dataset.Revision)
			if theirs, err = e.catchUp(v); err != nil {
				return "", theirs, err
			}
		}
		if result, err = v.client.WriteItems(v.ctx, v.Name, batch, guard); err == nil {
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
	// It equals the document when this same form was sent a moment ago.
	if err != nil || bytes.Equal(now.Data, e.Original) || bytes.Equal(now.Data, e.Document) {
		return nil, err
	}
	theirs := dataset.DiffFields(e.Original, now.Data)
	e.Document, e.Clashes = merge(e.Original, e.Document, now.Data)
	e.Original = now.Data
	next := "the form now has their changes and yours, so check it and save again"
	if len(e.Clashes) > 0 {
		next = "where you both changed the same value, choose which one stays, and save again"
	}
	return theirs, fault.New(fault.Conflict, "someone changed this item while you were editing it, so yours was not saved; %s", next)
}
