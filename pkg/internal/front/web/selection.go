package web

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/store"
)

const (
	// maxScanBytes is the largest version that is filtered or sorted, which reads all of it for each page.
	maxScanBytes = 256 << 20
	// A plain search counts all its matches in a version of up to maxCountBytes. In a larger one it counts
	// countAhead from the page's first, so that a common word answers at once.
	maxCountBytes = 4 << 20
	countAhead    = 4 * pageSize
	// idField stands for an item's id among the fields to sort by. No column can have this name.
	idField = "(id)"
)

// selection is the search, filter and order of a list of items. A field is a column, or a key in one: metadata.topic.
type selection struct {
	Search             string
	Field, Test, Value string
	Sort               string
	Descending         bool
}

func (v *visit) selection() selection {
	s := selection{v.word("q"), v.Form.Get("field"), v.word("test"), v.word("value"), v.Form.Get("sort"), v.word("order") == "down"}
	if s.Value == "" && s.Test != "empty" {
		s.Field = ""
	}
	return s
}

// Narrows reports whether some items may be left out.
func (s selection) Narrows() bool { return s.Search != "" || s.Field != "" }

func (s selection) scansAll() bool { return s.Field != "" || s.Sort != "" }

func valueOf(item dataset.Item, field string) json.RawMessage {
	if field == idField {
		return jsonval.Quote(item.ID)
	}
	column, key, nested := strings.Cut(field, ".")
	if nested {
		return at(column).key(key).in(item.Data)
	}
	return at(column).in(item.Data)
}

// keeps compares in any case. A list matches by any of its entries.
func (s selection) keeps(item dataset.Item) bool {
	if s.Field == "" {
		return true
	}
	value := valueOf(item, s.Field)
	entries, isList := jsonval.Elements(value)
	if !isList && !jsonval.Absent(value) && string(value) != `""` {
		entries = []json.RawMessage{value}
	}
	if s.Test == "empty" {
		return len(entries) == 0
	}
	found := slices.ContainsFunc(entries, func(entry json.RawMessage) bool {
		if s.Test == "contains" {
			return strings.Contains(strings.ToLower(jsonval.Text(entry)), strings.ToLower(s.Value))
		}
		return strings.EqualFold(strings.TrimSpace(jsonval.Text(entry)), s.Value)
	})
	return found != (s.Test == "not")
}

// ranked is an item with what it sorts by: numbers come before texts, and empty values last in either direction.
type ranked struct {
	dataset.Item
	isEmpty, isText bool
	number          float64
	text            string
}

func (s selection) rank(item dataset.Item) ranked {
	if s.Sort == "" {
		return ranked{Item: item}
	}
	value := valueOf(item, s.Sort)
	text := strings.ToLower(jsonval.Text(value))
	number, err := strconv.ParseFloat(text, 64)
	return ranked{item, jsonval.Absent(value) || text == "", err != nil, number, text}
}

func (s selection) compare(a, b ranked) int {
	last := func(a, b bool) int { return cmp.Compare(strconv.FormatBool(a), strconv.FormatBool(b)) }
	order := cmp.Or(last(a.isText, b.isText), cmp.Compare(a.number, b.number), cmp.Compare(a.text, b.text))
	if s.Descending {
		order = -order
	}
	return cmp.Or(last(a.isEmpty, b.isEmpty), order)
}

// selected is a page of items. Matches counts those of all pages, or with More only those that were looked at.
type selected struct {
	items   []dataset.Item
	Version dataset.Version
	Matches int
	More    bool
}

// selectItems reads the page that was asked for. With neither search, filter nor order, it reads no other item.
func (v *visit) selectItems(s selection) (found selected, _ error) {
	query, skip := dataset.ItemQuery{Search: s.Search}, v.offset()
	enough := skip + countAhead
	plain := !s.Narrows() && !s.scansAll()
	if plain {
		query.Offset, skip, enough = skip, 0, pageSize
	} else if s.scansAll() {
		enough = math.MaxInt
	}
	var best []ranked
	trim := func() {
		slices.SortStableFunc(best, s.compare)
		best = best[:min(len(best), skip+pageSize)]
	}
	for found.More = true; found.More && found.Matches < enough; {
		query.Limit = min(enough-found.Matches, store.MaxPageEntries)
		page, err := v.client.ItemPage(v.ctx, v.ref(), query)
		if err != nil {
			return found, err
		}
		if s.scansAll() && page.Version.Bytes > maxScanBytes {
			return found, fault.New(fault.Invalid, "these items are over the limit of 256 MB for filtering and sorting; search them instead")
		}
		if !plain && page.Version.Bytes <= maxCountBytes {
			enough = math.MaxInt
		}
		for _, item := range page.Items {
			if s.keeps(item) {
				found.Matches++
				best = append(best, s.rank(item))
			}
		}
		if len(best) > 2*(skip+pageSize) {
			trim()
		}
		found.Version, found.More, query.Token = page.Version, page.Next != "", page.Next
	}
	trim()
	for _, r := range best[min(skip, len(best)):] {
		found.items = append(found.items, r.Item)
	}
	if plain {
		found.Matches, found.More = found.Version.Items, false
	}
	return found, nil
}

// fields lists what can be filtered and sorted by: a table's columns, and the keys that the items on show have in
// their metadata or in a column of objects.
func (s selection) fields(layout dataset.Layout, items []dataset.Item) []string {
	var names []string
	holders, keys := []string{"metadata"}, map[string]bool{}
	for _, column := range layout.Columns {
		if names = append(names, column.Name); column.Type == dataset.Object {
			holders = append(holders, column.Name)
		}
	}
	for _, item := range items {
		for _, holder := range holders {
			members, _ := jsonval.Members(at(holder).in(item.Data))
			for _, m := range members[:min(len(members), mostChoices)] {
				keys[holder+"."+m.Name] = true
			}
		}
	}
	for _, chosen := range []string{s.Field, s.Sort} {
		if strings.Contains(chosen, ".") {
			keys[chosen] = true
		}
	}
	return append(names, slices.Sorted(maps.Keys(keys))...)
}
