package transfer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/datasets/sheet"
	"evalgate/pkg/internal/kit/jsonval"
)

// rowEdit changes one row to suit a changed column.
type rowEdit func(jsonval.Object) (jsonval.Object, error)

// ChangeColumn changes the draft's layout and every row with it, or nothing.
func (s *Service) ChangeColumn(ctx context.Context, task *job.Task, change dataset.ColumnChange) (dataset.WriteResult, error) {
	task.Report("rewriting", 0, 0)
	detail := fmt.Sprintf("%s %.64s", change.Action, change.Name)
	if change.Rename != "" || change.Type != "" {
		detail += fmt.Sprintf(" as %.64s", cmp.Or(change.Rename, string(change.Type)))
	}
	return s.Catalog.Rewrite(ctx, task.Target, detail, func(layout dataset.Layout) (dataset.Layout, catalog.Converter, error) {
		layout.Columns = slices.Clone(layout.Columns)
		edit, err := planChange(&layout, change)
		if err != nil || edit == nil {
			return layout, nil, err
		}
		return layout, func(item dataset.Item) (json.RawMessage, []fault.Problem) {
			row, _ := jsonval.Members(item.Data)
			row, err := edit(row)
			if err != nil {
				return nil, []fault.Problem{fault.ProblemOf(change.Name, err)}
			}
			return row.JSON(), nil
		}, nil
	})
}

func planChange(layout *dataset.Layout, change dataset.ColumnChange) (rowEdit, error) {
	switch {
	case layout.Schema != dataset.Table:
		return nil, fault.New(fault.Invalid, "only a table has columns, and this dataset holds scenarios")
	case change.Action == dataset.AddColumn && change.Rename == "":
		return planAdd(layout, change)
	case change.Action != dataset.UpdateColumn && change.Action != dataset.DropColumn || change.Default != nil:
		return nil, fault.New(fault.Invalid, "the action is add, update or drop; only add takes a default, and only update a new name")
	}
	old, err := layout.Column(change.Name)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(layout.Columns, func(c dataset.Column) bool { return c.Name == old.Name })
	if change.Action == dataset.DropColumn {
		if layout.Key == old.Name {
			return nil, fault.New(fault.Invalid, "%q is the table's key, which gives the items their ids", old.Name).
				Advise("import with another %s first", fault.Parameter("key"))
		}
		layout.Columns = slices.Delete(layout.Columns, at, at+1)
		return func(row jsonval.Object) (jsonval.Object, error) { return row.Without(old.Name), nil }, nil
	}
	column := changed(old, change)
	if layout.Columns[at] = column; layout.Key == old.Name {
		layout.Key = column.Name
	}
	return func(row jsonval.Object) (_ jsonval.Object, err error) {
		if column.Type != old.Type && isBlank(row.Get(old.Name)) && column.Type.Check(row.Get(old.Name)) != nil {
			return row.Without(old.Name), nil // as an import reads an empty cell of that type
		}
		for i, cell := range row {
			if cell.Name == old.Name {
				row[i].Name = column.Name
				row[i].Value, err = convert(cell.Value, column.Type)
			}
		}
		return row, err
	}, nil
}

func planAdd(layout *dataset.Layout, change dataset.ColumnChange) (rowEdit, error) {
	column := changed(dataset.Column{Name: change.Name, Type: dataset.String}, change)
	layout.Columns = append(layout.Columns, column)
	if err := layout.Validate(); err != nil || change.Default == nil {
		return nil, err
	}
	value, err := parse(sheet.Cell{Text: *change.Default}, column.Type, nil)
	if err = cmp.Or(err, column.Type.Check(value)); err != nil || value == nil {
		return nil, fault.New(fault.Invalid, "the default %w", cmp.Or(err, errNoValue))
	}
	return func(row jsonval.Object) (jsonval.Object, error) { return row.Set(column.Name, value), nil }, nil
}

var errNoValue = errors.New("is empty, which only a string can be")

func changed(c dataset.Column, change dataset.ColumnChange) dataset.Column {
	if change.Rename != "" {
		c.Name, c.Header = change.Rename, ""
	}
	c.Type = cmp.Or(change.Type, c.Type)
	c.Description = *cmp.Or(change.Description, &c.Description)
	c.Display = *cmp.Or(change.Display, &c.Display)
	c.Required = *cmp.Or(change.Required, &c.Required)
	if schema, err := jsonval.Compact(change.JSONSchema); err == nil && string(schema) == "{}" {
		c.JSONSchema = nil
	} else if change.JSONSchema != nil {
		c.JSONSchema = change.JSONSchema
	}
	return c
}

func isBlank(value json.RawMessage) bool {
	return len(value) > 0 && strings.TrimSpace(jsonval.Text(value)) == ""
}

// convert gives a value another type, if that loses nothing: "7" becomes 7, but "007" does not.
func convert(value json.RawMessage, t dataset.Type) (json.RawMessage, error) {
	if t.Check(value) == nil {
		return value, nil
	}
	text := jsonval.Text(value)
	converted, err := parse(sheet.Cell{Text: text}, t, nil)
	scalar := t == dataset.Int || t == dataset.Float || t == dataset.Boolean
	switch {
	case err != nil:
		return nil, err
	case converted == nil:
		return nil, errNoValue
	case scalar && string(converted) != text || jsonval.Absent(converted):
		return nil, fmt.Errorf("is %.40q, which would change to %.40s as %s; edit the value first, or keep the type", text, converted, t)
	}
	return converted, nil
}
