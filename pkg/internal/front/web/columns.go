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
	Column  string
	Stored  dataset.Column
	Refused bool
}

func listColumns(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	var forms []columnForm
	for _, column := range append(slices.Clone(v.Dataset.Columns), dataset.Column{Type: dataset.String}) {
		form := columnForm{Column: column.Name, Stored: column, Refused: v.Error != nil && v.Form.Get("column") == column.Name}
		if form.Refused {
			form.Stored = typedColumn(v)
		}
		forms = append(forms, form)
	}
	return v.render("columns", "columns", "Columns", forms)
}

func typedColumn(v *visit) dataset.Column {
	return dataset.Column{
		Name: v.word("name"), Type: dataset.Type(v.word("type")), Description: v.text("description"),
		Display: v.word("display"), Required: v.Form.Has("required"), JSONSchema: []byte(strings.TrimSpace(v.text("schema"))),
	}
}

func changeColumn(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	change, err := columnChange(v)
	if err == nil {
		_, err = v.client.ChangeColumn(v.ctx, v.Name, change, v.unchanged(), v.progress())
	}
	return v.finish(err, link(v.Base()+"/columns", "done", "saved"), listColumns)
}

func columnChange(v *visit) (dataset.ColumnChange, error) {
	name, typed := v.Form.Get("column"), typedColumn(v)
	if v.Form.Has("drop") {
		return dataset.ColumnChange{Action: dataset.DropColumn, Name: name}, nil
	}
	change := dataset.ColumnChange{Action: dataset.AddColumn, Name: typed.Name, Type: typed.Type, Display: &typed.Display, Required: &typed.Required}
	var stored dataset.Column
	var err error
	if name == "" {
		change.Default = v.edited("default", "")
	} else if stored, err = v.Dataset.Column(name); err != nil {
		return change, err
	} else if change.Action, change.Name = dataset.UpdateColumn, name; typed.Name != name {
		change.Rename = typed.Name
	}
	change.Description = v.edited("description", stored.Description)
	if v.edited("schema", indented(stored.JSONSchema)) != nil {
		if change.JSONSchema, err = jsonval.Compact([]byte(cmp.Or(string(typed.JSONSchema), "{}"))); err != nil {
			return change, fault.New(fault.Invalid, "the JSON Schema is not valid JSON: %w", err)
		}
	}
	return change, nil
}
