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

// grid is items as a table shows them.
type grid struct {
	Headings []string
	Rows     []row
}

func (v *visit) grid(layout dataset.Layout, items []dataset.Item) grid {
	var g grid
	for _, c := range v.cells(layout, dataset.Item{Data: []byte("{}")}, brief) {
		g.Headings = append(g.Headings, c.Label)
	}
	for _, item := range items {
		g.Rows = append(g.Rows, row{item.ID, v.cells(layout, item, brief)})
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

// listItems pages by number, so a link stays good. A search pages by token, and goes forward only.
func listItems(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	query := dataset.ItemQuery{Search: v.word("q"), Token: v.word("token"), Limit: pageSize}
	if query.Search == "" {
		query.Offset = v.offset()
	}
	page, err := fillPage(v, query)
	if err != nil {
		return err
	}
	pages := v.pager(v.Base(), len(page.Items), page.Version.Items, page.Next != "")
	if query.Search != "" {
		if pages = (pager{}); page.Next != "" {
			pages.Next = link(v.Base(), "version", v.word("version"), "q", query.Search, "token", page.Next)
		}
	}
	layout := page.Version.Layout
	layout.Columns = slices.DeleteFunc(slices.Clone(layout.Columns), func(c dataset.Column) bool { return c.Name == layout.Key }) // shown as the id
	return v.render("items", "items", "Items", struct {
		grid
		Version dataset.Version
		Pager   pager
		Pages   int
	}{v.grid(layout, page.Items), page.Version, pages, (page.Version.Items + pageSize - 1) / pageSize})
}

// fillPage asks again while the API cuts a page short, which it does for large items and long searches.
func fillPage(v *visit, query dataset.ItemQuery) (dataset.ItemPage, error) {
	var items []dataset.Item
	for {
		page, err := v.client.ItemPage(v.ctx, v.ref(), query)
		items = append(items, page.Items...)
		if query.Token, query.Limit = page.Next, pageSize-len(items); err != nil || query.Token == "" || query.Limit == 0 {
			page.Items = items
			return page, err
		}
	}
}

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
		_, err = v.client.WriteItems(v.ctx, v.Name, dataset.Batch{Delete: ids}, v.unchanged())
	}
	return v.finish(err, link(v.Base(), "q", v.word("q"), "page", v.word("page"), "done", "deleted"), listItems)
}
