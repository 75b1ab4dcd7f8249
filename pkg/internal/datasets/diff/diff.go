// Package diff compares lists of items in memory that depends on their number and not on their size.
package diff

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/text"
)

// What Compare lists. Its counts have no limit.
const (
	maxChanges = 10_000
	maxBytes   = 2 << 20
	// maxHeldBytes bounds the changed items that are held until their old content is read again.
	maxHeldBytes = 32 << 20
	// maxValueBytes is where a listed value is cut short, with an ellipsis.
	maxValueBytes = 8 << 10
)

// List counts every change, and lists those that fit its limits.
type List struct {
	dataset.Diff
	room, bytes int
}

// NewList returns a list with room for so many changes and so many bytes of them.
func NewList(changes, bytes int) *List {
	return &List{dataset.Diff{Changes: []dataset.ItemChange{}}, changes, bytes}
}

// Added notes a new item.
func (l *List) Added(id, summary string) {
	l.Counts.Added++
	l.list(dataset.ItemChange{ID: id, Kind: dataset.Added, Summary: summary})
}

// Removed notes an item that is gone.
func (l *List) Removed(id, summary string) {
	l.Counts.Removed++
	l.list(dataset.ItemChange{ID: id, Kind: dataset.Removed, Summary: summary})
}

// Changed notes an item's old and new data. It keeps no reference to either.
func (l *List) Changed(id, summary string, from, to json.RawMessage) {
	l.Counts.Changed++
	if l.Truncated {
		return
	}
	fields := dataset.DiffFields(from, to)
	for i, field := range fields {
		fields[i].From, fields[i].To = shortenBoth(field.From, field.To)
	}
	l.list(dataset.ItemChange{ID: id, Kind: dataset.Changed, Fields: fields, Summary: summary})
}

func (l *List) list(change dataset.ItemChange) {
	if l.Truncated {
		return
	}
	l.bytes -= len(jsonval.Encode(change))
	if l.Truncated = l.bytes < 0 || len(l.Changes) == l.room; !l.Truncated {
		l.Changes = append(l.Changes, change)
	}
}

// shortenBoth leaves out what two long texts share before it cuts them, so that a late change is still in what is left.
func shortenBoth(from, to json.RawMessage) (_, _ json.RawMessage) {
	const context = 300
	if from == nil || to == nil || max(len(from), len(to)) <= maxValueBytes {
		return shorten(from), shorten(to)
	}
	before, after := text.Changes(jsonval.Text(from), jsonval.Text(to), context)
	return shorten(joined(before)), shorten(joined(after))
}

func joined(spans []text.Span) json.RawMessage {
	var whole strings.Builder
	for _, span := range spans {
		whole.WriteString(text.Clip(span.Text, maxValueBytes/4))
	}
	return jsonval.Quote(whole.String())
}

// Summary returns the start of a row's values if its id is generated, and otherwise nothing.
func Summary(layout dataset.Layout, data json.RawMessage) string {
	const perValue, inAll = 80, 200
	if !generatesIDs(layout) {
		return ""
	}
	var values []string
	cells, _ := jsonval.Members(data)
	for _, cell := range cells {
		if value := jsonval.Text(cell.Value); value != "" && !jsonval.Absent(cell.Value) {
			values = append(values, text.Clip(value, perValue))
		}
	}
	return text.Clip(strings.Join(values, " · "), inAll)
}

func generatesIDs(layout dataset.Layout) bool {
	return layout.Schema == dataset.Table && layout.Key == ""
}

func shorten(value json.RawMessage) json.RawMessage {
	text := jsonval.Text(value)
	if len(text) <= maxValueBytes {
		return slices.Clone(value)
	}
	end := maxValueBytes
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return jsonval.Quote(text[:end] + "…")
}

// Side is a version, and its items less any that the other side is known to share. Items can be read twice.
type Side struct {
	Version dataset.Version
	Items   iter.Seq2[dataset.Item, error]
}

type hash = [sha256.Size]byte

type summary struct {
	id      string
	hash    hash
	matched bool
}

// Compare pairs items by id. In tables with generated ids, it pairs what is left over by content.
func Compare(from, to Side) (dataset.Diff, error) {
	var before, added []summary
	places := map[string]int{}
	for item, err := range from.Items {
		if err != nil {
			return dataset.Diff{}, err
		}
		places[item.ID] = len(before)
		before = append(before, summary{id: item.ID, hash: sha256.Sum256(item.Data)})
	}
	list := NewList(maxChanges, maxBytes)
	held, heldBytes, unlisted, last := map[string]json.RawMessage{}, 0, 0, 0
	for item, err := range to.Items {
		if err != nil {
			return dataset.Diff{}, err
		}
		h := sha256.Sum256(item.Data)
		place, ok := places[item.ID]
		if !ok {
			added = append(added, summary{id: item.ID, hash: h})
			continue
		}
		before[place].matched, list.Reordered, last = true, list.Reordered || place < last, place
		switch {
		case h == before[place].hash:
		case len(held) < maxChanges && heldBytes < maxHeldBytes:
			held[item.ID], heldBytes = slices.Clone(item.Data), heldBytes+len(item.Data)
		default:
			unlisted++
		}
	}
	if err := list.describe(from, held); err != nil {
		return dataset.Diff{}, err
	}
	if generatesIDs(from.Version.Layout) || generatesIDs(to.Version.Layout) {
		pairByContent(before, added)
	}
	if err := cmp.Or(to.unmatched(added, list.Added), from.unmatched(before, list.Removed)); err != nil {
		return dataset.Diff{}, err
	}

	d := list.Diff
	d.Changed, d.Truncated = d.Changed+unlisted, d.Truncated || unlisted > 0
	d.Unchanged = to.Version.Items - d.Added - d.Changed
	d.Columns = dataset.DiffColumns(from.Version.Layout, to.Version.Layout)
	// Shared items were not read, so when nothing else explains a new digest, they moved.
	d.Reordered = d.Reordered || d.Added+d.Removed+d.Changed+len(d.Columns) == 0 && from.Version.Digest != to.Version.Digest
	return d, nil
}

func (l *List) describe(old Side, changed map[string]json.RawMessage) error {
	if len(changed) == 0 {
		return nil
	}
	for item, err := range old.Items {
		if err != nil {
			return err
		}
		if data, ok := changed[item.ID]; ok {
			l.Changed(item.ID, Summary(old.Version.Layout, item.Data), item.Data, data)
		}
		if l.Counts.Changed == len(changed) {
			break
		}
	}
	return nil
}

func pairByContent(before, added []summary) {
	gone := map[hash][]int{}
	for i, s := range before {
		if !s.matched {
			gone[s.hash] = append(gone[s.hash], i)
		}
	}
	for i, s := range added {
		if same := gone[s.hash]; len(same) > 0 {
			before[same[0]].matched, added[i].matched, gone[s.hash] = true, true, same[1:]
		}
	}
}

// unmatched notes the side's items that found no partner. It reads them again only if they need a Summary.
func (s Side) unmatched(summaries []summary, note func(id, summary string)) error {
	summaries = slices.DeleteFunc(summaries, func(item summary) bool { return item.matched })
	noted := 0
	if generatesIDs(s.Version.Layout) && len(summaries) > 0 {
		for item, err := range s.Items {
			if err != nil {
				return err
			}
			if item.ID == summaries[noted].id {
				note(item.ID, Summary(s.Version.Layout, item.Data))
				noted++
			}
			if noted == min(len(summaries), maxChanges) {
				break
			}
		}
	}
	for _, item := range summaries[noted:] {
		note(item.id, "")
	}
	return nil
}
