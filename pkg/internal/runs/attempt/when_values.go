package attempt

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/text"
)

// whenValues finds a value in a `when` that no scenario has, and that is nearly one which some do.
type whenValues struct {
	unseen []whenValue
	// named has the key and value of everything that a `when` names. An author who names both of two values knows both.
	named map[[2]string]bool
}

type whenValue struct {
	evaluator, key string
	value          json.RawMessage
	// near is a scenario's value that was probably meant.
	near string
}

func newWhenValues(evaluators []eval.Evaluator) *whenValues {
	w := &whenValues{named: map[[2]string]bool{}}
	for _, e := range evaluators {
		for _, key := range slices.Sorted(maps.Keys(e.When)) {
			for _, value := range oneOrMany(json.RawMessage(e.When[key])) {
				w.unseen = append(w.unseen, whenValue{evaluator: e.Name, key: key, value: value})
				w.named[[2]string{key, jsonval.Text(value)}] = true
			}
		}
	}
	return w
}

func oneOrMany(value json.RawMessage) []json.RawMessage {
	if elements, isList := jsonval.Elements(value); isList || value == nil {
		return elements
	}
	return []json.RawMessage{value}
}

func (w *whenValues) add(s dataset.Scenario) {
	w.unseen = slices.DeleteFunc(w.unseen, func(v whenValue) bool { return eval.Match{v.key: eval.JSON(v.value)}.Matches(s.Metadata) })
	if len(w.unseen) == 0 {
		return
	}
	metadata, _ := jsonval.Members(s.Metadata)
	for i, v := range w.unseen {
		for _, value := range oneOrMany(metadata.Get(v.key)) {
			has := jsonval.Text(value)
			if v.near == "" && !w.named[[2]string{v.key, has}] && nearMiss(jsonval.Text(v.value), has) {
				w.unseen[i].near = has
			}
		}
	}
}

func (w *whenValues) check() error {
	for _, v := range w.unseen {
		if v.near != "" {
			return fault.New(fault.Invalid, "evaluator %q would pass over scenarios: its `when` has %s: %.80q, which no scenario has; did you mean %.80q?",
				v.evaluator, v.key, jsonval.Text(v.value), v.near)
		}
	}
	return nil
}

// nearMiss reports that two values differ by case, separators, a plural or a slip. Codes such as "en" and "es", or
// "tier1" and "tier2", are as close as that and mean different things.
func nearMiss(a, b string) bool {
	const shortest, long, longest = 4, 10, 100
	if len(a) > longest || len(b) > longest {
		return false
	}
	figures := func(s string) []string {
		return strings.FieldsFunc(s, func(r rune) bool { return !unicode.IsDigit(r) })
	}
	if !slices.Equal(figures(a), figures(b)) || !strings.ContainsFunc(a, unicode.IsLetter) && strings.TrimSpace(a) != strings.TrimSpace(b) {
		return false
	}
	// The values of a series, as in "plan_a" and "plan_b" or "en-US" and "en-GB", differ in a short last word.
	stem := func(s string) string { return s[:strings.LastIndexAny(s, "_- ")+1] }
	series := stem(a) != "" && stem(a) == stem(b) && max(len(a), len(b))-len(stem(a)) <= 2
	a, b = text.Fold(text.Plain(a)), text.Fold(text.Plain(b))
	if len(a) > len(b) {
		a, b = b, a
	}
	x, y := []rune(a), []rune(b)
	plural := len(x) > 2 && (b == a+"s" || b == a+"es" || b == strings.TrimSuffix(a, "y")+"ies")
	if a == b || plural || series || len(x) < shortest {
		return a == b || plural
	}
	_, edits := text.Nearest(a, []string{b})
	slices.Sort(x)
	slices.Sort(y)
	return edits == 1 || edits == 2 && (slices.Equal(x, y) || len(x) >= long && !strings.HasSuffix(b, a))
}
