package describe

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/text"
)

const (
	// A key is a category, unasked, if it has at most maxShares short values and one of them repeats.
	maxShares     = 50
	maxValueBytes = 80
	maxKeys       = 200
)

// tally counts the values of the keys asked for, or else of every key until it proves not to be a category.
type tally struct {
	asked []string
	keys  map[string]*counts
	seen  map[string]bool
	items int
}

type counts struct {
	byValue map[string]int
	items   int
	prose   bool
}

func newTally(asked []string) *tally {
	return &tally{asked: asked, keys: map[string]*counts{}, seen: map[string]bool{}}
}

func (t *tally) add(values jsonval.Object) {
	t.items++
	for _, member := range values {
		if len(t.seen) < maxKeys {
			t.seen[member.Name] = true
		}
		if len(t.asked) > 0 && !slices.Contains(t.asked, member.Name) || len(t.asked) == 0 && !t.seen[member.Name] {
			continue
		}
		c := t.keys[member.Name]
		if c == nil {
			c = &counts{byValue: map[string]int{}}
			t.keys[member.Name] = c
		}
		if !c.prose {
			c.add(member.Value, len(t.asked) > 0)
		}
	}
}

// add counts each element of a list, as for tags.
func (c *counts) add(value json.RawMessage, asked bool) {
	elements, isList := jsonval.Elements(value)
	if !isList {
		elements = []json.RawMessage{value}
	}
	counted := map[string]bool{}
	for _, element := range elements {
		text := jsonval.Text(element)
		if jsonval.Absent(element) || text == "" {
			continue
		}
		if len(text) > maxValueBytes {
			c.prose, text = !asked, strings.ToValidUTF8(text[:maxValueBytes], "")+"…"
		}
		if !counted[text] {
			counted[text] = true
			c.byValue[text]++
		}
		c.prose = c.prose || !asked && (len(c.byValue) > maxShares || jsonval.Kind(element) == '{')
	}
	if len(counted) > 0 {
		c.items++
	}
}

func (t *tally) result() ([]dataset.Balance, error) {
	keys := t.asked
	if len(keys) == 0 {
		keys = slices.Sorted(maps.Keys(t.keys))
	}
	balances := []dataset.Balance{}
	for _, key := range keys {
		c := t.keys[key]
		if c == nil {
			return nil, fault.New(fault.Invalid, "no item has a metadata key or column %q to count by%s", key, text.Hint(key, slices.Sorted(maps.Keys(t.seen))))
		}
		b := dataset.Balance{Key: key, Values: []dataset.Share{}, Missing: t.items - c.items}
		for value, n := range c.byValue {
			b.Values = append(b.Values, dataset.Share{Value: value, Items: n})
		}
		slices.SortFunc(b.Values, func(x, y dataset.Share) int { return cmp.Or(y.Items-x.Items, cmp.Compare(x.Value, y.Value)) })
		if len(t.asked) == 0 && (c.prose || len(b.Values) == 0 || b.Values[0].Items == 1 && key != "category") {
			continue
		}
		listed := min(len(b.Values), maxShares)
		for _, share := range b.Values[listed:] {
			b.Others += share.Items
		}
		b.Values = b.Values[:listed]
		balances = append(balances, b)
	}
	return balances, nil
}
