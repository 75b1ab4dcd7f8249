package web

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

// row is an item in a list.
type row struct {
	ID    string
	Cells []cell
}

// heading is a column's. Width is short, medium or long, by how much text the column has.
type heading struct{ Label, Width string }

// grid is items as a table shows them.
type grid struct {
	Headings []heading
	Rows     []row
}

func (v *visit) grid(layout dataset.Layout, items []dataset.Item) grid {
	var g grid
	for _, item := range items {
		g.Rows = append(g.Rows, row{item.ID, v.cells(layout, item, brief)})
	}
	for i, c := range v.cells(layout, dataset.Item{Data: []byte("{}")}, brief) {
		longest := 0
		for _, r := range g.Rows {
			longest = max(longest, r.Cells[i].length())
		}
		width := "short"
		if longest > 60 {
			width = "long"
		} else if longest > 20 {
			width = "medium"
		}
		g.Headings = append(g.Headings, heading{c.Label, width})
	}
	return g
}

// cells returns an item's values: a table's by column, and a scenario's by part.
func (v *visit) cells(layout dataset.Layout, item dataset.Item, most int) []cell {
	if layout.Schema != dataset.Table {
		read, _ := dataset.NewScenarioReader(layout, dataset.Roles{}) // only a table's roles can be refused
		scenario, _ := read(item)
		return scenarioCells(scenario, most)
	}
	values, _ := jsonval.Members(item.Data)
	cells := make([]cell, len(layout.Columns))
	for i, column := range layout.Columns {
		cells[i] = v.cell(column, values.Get(column.Name), most)
	}
	return cells
}

func scenarioCells(s dataset.Scenario, most int) []cell {
	said, expected, tools, metadata := cell{Label: "Conversation"}, cell{Label: "Expected"}, cell{Label: "Tools"}, cell{Label: "Metadata"}
	add := func(list *[]string, text string) {
		if text != "" && (most != brief || len(*list) < 8) {
			*list = append(*list, shorten(most, text))
		}
	}
	if s.Actor != nil {
		add(&said.List, "Simulated user: "+s.Actor.Goal)
		if most != brief {
			add(&said.List, "Context: "+s.Actor.Context)
		}
	}
	for i, turn := range s.Turns {
		add(&said.List, jsonval.Text(turn.Input))
		if turn.Expected != "" && len(s.Turns) > 1 {
			turn.Expected = fmt.Sprintf("Turn %d: %s", i+1, turn.Expected)
		}
		add(&expected.List, turn.Expected)
	}
	for _, assertion := range s.Assertions {
		add(&expected.List, assertion)
	}
	for _, call := range s.Trajectory {
		if most != brief && call.Arguments != nil {
			call.Name += " " + string(call.Arguments)
		}
		add(&tools.Tags, call.Name)
	}
	if s.Trajectory != nil && len(s.Trajectory) == 0 {
		tools.Text = "No calls"
	}
	members, _ := jsonval.Members(s.Metadata)
	for _, m := range members {
		add(&metadata.Tags, m.Name+"="+jsonval.Text(m.Value))
	}
	return []cell{said, expected, tools, metadata}
}

// listItems pages by number, so a link stays good.
func listItems(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	chosen := v.selection()
	found, err := v.selectItems(chosen)
	if err != nil {
		return err
	}
	total := found.Matches
	if found.More {
		total = 0
	}
	layout := found.Version.Layout
	fields := chosen.fields(layout, found.items)
	layout.Columns = slices.DeleteFunc(slices.Clone(layout.Columns), func(c dataset.Column) bool { return c.Name == layout.Key }) // shown as the id
	return v.render("items", "items", "Items", struct {
		grid
		selection
		selected
		Fields []string
		Pager  pager
		Pages  int
	}{
		v.grid(layout, found.items), chosen, found, fields,
		v.pager(v.Base(), len(found.items), total, v.offset()+len(found.items) < found.Matches), (total + pageSize - 1) / pageSize,
	})
}

// Listing returns path with what chooses the present list of items, so that an action leads back to that list.
func (v *visit) Listing(path string, more ...string) string {
	for _, name := range []string{"version", "q", "field", "test", "value", "sort", "order", "page"} {
		more = append(more, name, v.Form.Get(name))
	}
	return link(path, more...)
}

// Ticked reports whether a form that was refused had an item ticked.
func (v *visit) Ticked(id string) bool { return slices.Contains(v.Form["pick"], strconv.Quote(id)) }

func showItem(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	version, err := v.client.Version(v.ctx, v.ref())
	if err != nil {
		return err
	}
	item, err := v.client.Item(v.ctx, version.Ref(), v.itemID())
	if err != nil {
		return err
	}
	return v.render("item", "items", item.ID, struct {
		ID      string
		Data    json.RawMessage
		Cells   []cell
		Version dataset.Version
	}{item.ID, item.Data, v.cells(version.Layout, item, whole), version})
}

func (v *visit) itemID() string { return v.r.URL.Query().Get("id") }

// pickedIDs returns the ids that are ticked. Forms carry them quoted, since a browser would alter a line break in one.
func (v *visit) pickedIDs() ([]string, error) {
	var ids []string
	for _, quoted := range v.Form["pick"] {
		id, err := strconv.Unquote(quoted)
		if err != nil {
			return nil, fault.New(fault.Invalid, "%.100s is not an item's id; open the page again", quoted)
		}
		ids = append(ids, id)
	}
	if len(ids) == 0 {
		return nil, fault.New(fault.Invalid, "no item is selected; tick at least one")
	}
	return ids, nil
}

func deleteItems(v *visit) error {
	ids, err := v.pickedIDs()
	if err == nil {
		_, err = v.client.WriteItems(v.ctx, v.Name, dataset.Batch{Delete: ids}, v.unchanged(), v.once("delete"))
	}
	return v.finish(err, v.Listing(v.Base(), "done", "deleted"), listItems)
}
