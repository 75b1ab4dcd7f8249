package transfer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/text"
)

// lookup finds an option's entry for the first of names that has one, exactly or else in any case.
func lookup[V any](entries map[string]V, names ...string) (key string, value V, found bool) {
	for _, name := range names {
		if value, found = entries[name]; found {
			return name, value, true
		}
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if slices.ContainsFunc(names, func(name string) bool { return text.Fold(name) == text.Fold(key) }) {
			return key, entries[key], true
		}
	}
	return "", value, false
}

// target returns the name that a heading asks for, after Map. It is "" for a column to leave out.
func (im *importer) target(heading string) string {
	key, name, mapped := lookup(im.Map, heading)
	if _, isOther := im.source.place[key]; mapped && (key == heading || !isOther) {
		return name
	}
	return cmp.Or(heading, "column")
}

// scenarioKey is target, with a scenario's own spelling for a typed heading such as "Scenario ID".
func (im *importer) scenarioKey(heading string) string {
	name := im.target(heading)
	keys := slices.Concat(scenarioTexts, scenarioLists, scenarioObjects, []string{"max_turns"})
	if key, edits := text.Nearest(name, keys); edits == 0 && im.source.isSheet() && !im.source.marked && !slices.Contains(keys, name) {
		return key
	}
	return name
}

// columnName makes a valid name of a heading: "Best Answer" becomes best_answer.
func columnName(heading string) string {
	if dataset.IsColumnName(heading) {
		return heading
	}
	words := strings.FieldsFunc(strings.ToLower(heading), func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) })
	name := strings.Join(words, "_")
	if !dataset.IsColumnName(fmt.Sprintf("%.1s", name)) {
		name = strings.TrimSuffix("column_"+name, "_")
	}
	return fmt.Sprintf("%.*s", dataset.MaxColumnName-len("_100"), name)
}

// mapFields decides where each of the file's columns goes, and adds the new ones to the layout.
func (im *importer) mapFields() error {
	s := im.source
	var headings []string
	for i := range s.fields {
		f := &s.fields[i]
		headings = append(headings, f.heading)
		empty := s.unnamed[i] && s.evidence[i].types == nil && !s.evidence[i].tagged
		switch {
		case f.heading == dataset.RevisionColumn || empty:
		case im.layout.Schema != dataset.Table:
			f.name, f.typ, f.scenario = im.scenarioKey(f.heading), dataset.JSON, true
			if _, t, ok := lookup(im.Types, f.name, f.heading); ok {
				f.typ, f.declared = t, true
			}
		case im.NoHeader && im.target(f.heading) == f.heading && i < len(im.layout.Columns):
			f.name = im.layout.Columns[i].Name
		default:
			f.name = im.target(f.heading)
		}
	}
	for _, from := range slices.Sorted(maps.Keys(im.Map)) {
		if _, _, ok := lookup(s.place, from); !ok && (s.isSheet() || im.layout.Schema == dataset.Table) {
			return refuseParameter("map", fmt.Sprintf(" names %q, which the file does not have (it has: %.500s)%s", from, strings.Join(headings, ", "), text.Hint(from, headings)))
		}
	}
	if im.layout.Schema == dataset.Table {
		return im.mapColumns()
	}
	if im.Key != "" && !slices.Contains(scenarioTexts[:3], im.Key) {
		return fault.New(fault.Invalid, "scenarios are identified by scenario_id").
			Advise("leave out %s, or use %s", fault.Parameter("key"), fault.Set("schema", "table"))
	}
	return nil
}

// mapColumns turns each field's name from what it asks for into a column's. Exact matches are served first.
func (im *importer) mapColumns() error {
	s, layout := im.source, &im.layout
	owner := map[string]int{}
	matched := make([]bool, len(s.fields))
	for _, matches := range []func(c dataset.Column, name string) bool{
		func(c dataset.Column, name string) bool { return c.Heading() == name },
		func(c dataset.Column, name string) bool { return c.Name == name },
		func(c dataset.Column, name string) bool {
			return text.Fold(c.Heading()) == text.Fold(name) || text.Fold(c.Name) == text.Fold(columnName(name))
		},
	} {
		for i, f := range s.fields {
			if matched[i] || f.name == "" || f.name == dataset.IDColumn {
				continue
			}
			free := func(c dataset.Column) bool { _, taken := owner[c.Name]; return !taken && matches(c, f.name) }
			if at := slices.IndexFunc(layout.Columns, free); at >= 0 {
				name := layout.Columns[at].Name
				s.fields[i].name, matched[i], owner[name] = name, true, i
			}
		}
	}
	if len(layout.Columns) == 0 {
		layout.Key = cmp.Or(layout.Key, s.packed.Key)
	}
	for i, f := range s.fields {
		if matched[i] || f.name == "" || f.name == dataset.IDColumn {
			continue
		}
		if len(layout.Columns) == dataset.MaxColumns {
			return fault.New(fault.Invalid, "with %q the table would have more than the limit of %d columns", f.heading, dataset.MaxColumns).
				Advise("leave some out, each with %s", fault.Set("map", "HEADING="))
		}
		if at := slices.IndexFunc(layout.Columns, func(c dataset.Column) bool { return c.Heading() == f.name }); at >= 0 {
			other := s.fields[owner[layout.Columns[at].Name]]
			return fault.New(fault.Invalid, "both %q and %q would go to the column %q", other.heading, f.heading, f.name).
				Advise("send one elsewhere with %s", fault.Parameter("map"))
		}
		column := im.newColumn(f.name, s.evidence[i])
		s.fields[i].name, owner[column.Name] = column.Name, i
		layout.Columns = append(layout.Columns, column)
	}
	if err := im.declare(); err != nil {
		return err
	}
	for _, column := range layout.Columns {
		if i, ok := owner[column.Name]; ok {
			s.fields[i].typ = column.Type
			_, _, s.fields[i].declared = lookup(im.Types, column.Name, s.fields[i].heading)
			im.explain(column, i)
		}
	}
	return nil
}

// explain notes what may surprise about a new column.
func (im *importer) explain(column dataset.Column, place int) {
	s := im.source
	seen := s.evidence[place]
	if !im.isNew(column.Name) {
		return
	}
	if s.unnamed[place] && !im.NoHeader && column.Name == s.fields[place].heading {
		s.Advise(column.Name+" has values but no heading", "%s renames it, and %s names another header",
			fault.Parameter("map"), fault.Parameter("header_row"))
	}
	if column.Type == dataset.String && !s.fields[place].declared && seen.texts > 0 && seen.numbers >= seen.texts {
		s.Advise(fmt.Sprintf("%s is mostly numbers but was kept as text, because of %s", column.Name, seen.firstText),
			"%s converts it, and names each cell that it cannot", fault.Set("type", column.Name+"=float"))
	}
}

func (im *importer) newColumn(heading string, seen evidence) dataset.Column {
	packed := im.source.packed.Columns
	column := dataset.Column{Name: columnName(heading), Type: seen.conclude()}
	if at := slices.IndexFunc(packed, func(c dataset.Column) bool { return c.Heading() == heading }); at >= 0 {
		column = packed[at]
	}
	column.Name = unused(column.Name, func(name string) bool {
		_, isAnother := im.source.place[name]
		return isAnother && name != heading && packed == nil || slices.ContainsFunc(im.layout.Columns, func(c dataset.Column) bool { return c.Name == name })
	})
	if column.Header = ""; column.Name != heading {
		column.Header = heading
	}
	return column
}

// column finds a column by its own name or by the file's heading for it.
func (im *importer) column(name string) (*dataset.Column, error) {
	found, err := im.layout.Column(name)
	if _, i, ok := lookup(im.source.place, name); err != nil && ok {
		found, err = im.layout.Column(cmp.Or(im.source.fields[i].name, name))
	}
	if err != nil {
		return nil, err
	}
	return &im.layout.Columns[slices.IndexFunc(im.layout.Columns, func(c dataset.Column) bool { return c.Name == found.Name })], nil
}

// declare applies Types and Key.
func (im *importer) declare() error {
	for _, name := range slices.Sorted(maps.Keys(im.Types)) {
		column, err := im.column(name)
		if err != nil {
			return refuseParameter("type", ": "+err.Error())
		}
		if t := im.Types[name]; t != column.Type && !im.isNew(column.Name) && im.draft.Items > 0 && im.Mode != dataset.Replace {
			return fault.New(fault.Invalid, "the column %q has the type %s", column.Name, column.Type).
				Advise("change that first, with %s", fault.Action("column retype", im.draft.Name, column.Name, string(t)))
		}
		column.Type = im.Types[name]
	}
	if im.Key == "" {
		return nil
	}
	column, err := im.column(im.Key)
	if err != nil {
		return refuseParameter("key", ": "+err.Error())
	}
	if im.isNew(column.Name) && im.source.isSheet() && column.Type != dataset.Int {
		column.Type = dataset.String // so that 1.1 and 1.2 can be ids
	}
	im.layout.Key = column.Name
	return nil
}

func (im *importer) isNew(name string) bool {
	return !slices.ContainsFunc(im.draft.Columns, func(c dataset.Column) bool { return c.Name == name })
}

// order lists the fields that are read: a table's in the order of its columns, so that moving one in the file changes no item.
func (im *importer) order() (order []int) {
	fields := im.source.fields
	for i, f := range fields {
		if f.name != "" {
			order = append(order, i)
		}
	}
	rank := func(i int) int {
		return slices.IndexFunc(im.layout.Columns, func(c dataset.Column) bool { return c.Name == fields[i].name })
	}
	slices.SortStableFunc(order, func(a, b int) int { return rank(a) - rank(b) })
	return order
}

func (im *importer) mapping() (mapping []dataset.Mapping) {
	for i, f := range im.source.fields {
		if f.heading == dataset.RevisionColumn || f.heading == dataset.IDColumn || f.name == "" && im.source.unnamed[i] {
			continue
		}
		m := dataset.Mapping{Heading: f.heading, Column: f.name}
		if !f.scenario && f.typ != "" {
			m.Type, m.New = f.typ, im.isNew(f.name)
		}
		mapping = append(mapping, m)
	}
	return mapping
}

// refuseParameter returns an error that opens with a parameter's name, in each front's wording.
func refuseParameter(name, rest string) error {
	return fault.New(fault.Invalid, "").Advise("%s%s", fault.Parameter(name), fault.Words(rest))
}
