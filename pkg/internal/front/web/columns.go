package web

import (
	"cmp"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

// columnForm is the form for one column, or for a new one when Column is empty.
type columnForm struct {
	Column string
	// Seen is the column that the form was first drawn from. Only what differs from it is written.
	Seen    string
	Stored  dataset.Column
	Refused bool
}

func listColumns(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	var forms []columnForm
	for _, column := range append(slices.Clone(v.Dataset.Columns), dataset.Column{Type: dataset.String}) {
		form := columnForm{Column: column.Name, Seen: string(jsonval.Encode(column)), Stored: column}
		if form.Refused = v.Error != nil && v.Form.Get("column") == column.Name; form.Refused {
			form.Stored = v.mergedColumn(column)
		}
		forms = append(forms, form)
	}
	return v.render("columns", "columns", "Columns", forms)
}

// mergedColumn returns the column as it now is, with what was typed on top, and says where that hides another's change.
func (v *visit) mergedColumn(now dataset.Column) dataset.Column {
	var seen dataset.Column
	if v.hidden("seen", &seen) != nil {
		return typedColumn(v)
	}
	typed := typedColumn(v)
	pick := func(control, was, mine, theirs string) string {
		if mine == asTyped(was) {
			return theirs
		}
		if theirs != was && theirs != mine {
			v.Wrong[control] = "Someone made this " + cmp.Or(theirs, "empty") + " meanwhile. Saving replaces that."
		}
		return mine
	}
	typed.Type = dataset.Type(pick("type", string(seen.Type), string(typed.Type), string(now.Type)))
	typed.Display = pick("display", seen.Display, typed.Display, now.Display)
	typed.Description = pick("description", seen.Description, typed.Description, now.Description)
	typed.JSONSchema = []byte(pick("schema", indented(seen.JSONSchema), string(typed.JSONSchema), indented(now.JSONSchema)))
	if typed.Required == seen.Required {
		typed.Required = now.Required
	}
	return typed
}

func typedColumn(v *visit) dataset.Column {
	return dataset.Column{
		Name: v.word("name"), Type: dataset.Type(v.word("type")), Description: v.text("description"),
		Display: v.word("display"), Required: v.Form.Has("required"), JSONSchema: []byte(strings.TrimSpace(v.text("schema"))),
	}
}

func changeColumn(v *visit) error {
	change, err := columnChange(v)
	if err == nil {
		_, err = v.client.ChangeColumn(v.ctx, v.Name, change, v.unchanged(), v.once("change"), v.progress())
	}
	return v.finish(err, link(v.Base()+"/columns", "done", "saved"), listColumns)
}

// columnChange goes by the form alone, so that the same form sent twice asks for the same change.
func columnChange(v *visit) (change dataset.ColumnChange, err error) {
	var seen dataset.Column
	if err := v.hidden("seen", &seen); err != nil {
		return change, err
	}
	if v.Form.Has("drop") {
		return dataset.ColumnChange{Action: dataset.DropColumn, Name: seen.Name}, nil
	}
	typed := typedColumn(v)
	if !dataset.IsColumnName(typed.Name) {
		return change, v.blame("name", fault.New(fault.Invalid, "%q cannot name a column; start with a letter, then use letters, digits or _", typed.Name))
	}
	change = dataset.ColumnChange{Action: dataset.AddColumn, Name: typed.Name, Type: typed.Type, Display: &typed.Display, Required: &typed.Required}
	if seen.Name == "" {
		change.Default = v.edited("default", "")
	} else if change.Action, change.Name = dataset.UpdateColumn, seen.Name; typed.Name != seen.Name {
		change.Rename = typed.Name
	}
	change.Description = v.edited("description", seen.Description)
	if v.edited("schema", indented(seen.JSONSchema)) != nil {
		if change.JSONSchema, err = jsonval.Compact([]byte(cmp.Or(string(typed.JSONSchema), "{}"))); err != nil {
			return change, v.blame("schema", fault.New(fault.Invalid, "the JSON Schema is not valid JSON: %w", err))
		}
	}
	return change, nil
}
