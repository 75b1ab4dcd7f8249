package attempt

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/text"
)

// maxKeysKept bounds the metadata keys that are remembered in order to suggest one.
const maxKeysKept = 1000

// whenKeys finds a `when` that was meant to select scenarios and cannot, which would drop its evaluator from a passing
// run. A key that merely is not in the dataset is allowed, since one list of evaluators may serve several datasets.
type whenKeys struct {
	// unseen maps each key that no scenario's metadata has had so far to an evaluator that uses it.
	unseen map[string]string
	// metadata has keys that scenarios' metadata has, and fields those of the unseen keys that are fields of an item.
	metadata, fields map[string]bool
	values           *whenValues
	spellings        *spellings
}

func newWhenKeys(suite eval.Suite) whenKeys {
	w := whenKeys{map[string]string{}, map[string]bool{}, map[string]bool{}, newWhenValues(suite.Evaluators), newSpellings(suite)}
	for _, e := range suite.Evaluators {
		for key := range e.When {
			w.unseen[key] = e.Name
		}
	}
	return w
}

func (w whenKeys) add(s dataset.Scenario) {
	w.values.add(s)
	w.spellings.add(s)
	if len(w.unseen) == 0 {
		return
	}
	metadata, _ := jsonval.Members(s.Metadata)
	for _, member := range metadata {
		if delete(w.unseen, member.Name); len(w.metadata) < maxKeysKept {
			w.metadata[member.Name] = true
		}
	}
	fields, _ := jsonval.Members(s.Data)
	for key := range w.unseen {
		w.fields[key] = w.fields[key] || fields.Get(key) != nil
	}
}

func (w whenKeys) check(layout dataset.Layout) error {
	for _, key := range slices.Sorted(maps.Keys(w.unseen)) {
		advice := text.Hint(key, slices.Sorted(maps.Keys(w.metadata)))
		_, noColumn := layout.Column(key)
		switch {
		case key == "metadata" || strings.HasPrefix(key, "metadata."):
			advice = "; name the key itself, as in when: {category: refunds}"
		case noColumn == nil:
			advice = "; it is a column, so add columns: {metadata: [" + key + "]}"
		case w.fields[key]:
			advice = "; `when` reads only metadata, so tag the scenarios there"
		}
		if advice != "" {
			return fault.New(fault.Invalid, "evaluator %q would score nothing: its `when` has %q, which is in no scenario's metadata%s", w.unseen[key], key, advice)
		}
	}
	return cmp.Or(w.values.check(), w.spellings.found)
}
