package verdict

import (
	"slices"
	"strings"

	"evalgate/pkg/eval"
)

// erasedName stands for an erased scenario in lists of ids.
const erasedName = "(erased)"

// remaining returns the side without its erased scenarios, which count neither as paired nor as unpaired.
func (s Side) remaining() Side {
	erased := func(r eval.ScenarioResult) bool { return r.Erased }
	if slices.ContainsFunc(s.Scenarios, erased) {
		s.Scenarios = slices.DeleteFunc(slices.Clone(s.Scenarios), erased)
	}
	return s
}

// Unname returns a run's summary without some scenarios' ids, which are in order, and without the metadata values
// that only they had. Its figures stay. scenarios are the run's own. It reuses the run's lists.
func Unname(run eval.Run, ids []string, scenarios []eval.ScenarioResult) eval.Run {
	erased := func(id string) bool {
		_, found := slices.BinarySearch(ids, id)
		return found
	}
	lists, texts := []eval.ScenarioList{run.Flaky, run.Failing}, [][]string{run.Reasons}
	if c := run.Comparison; c != nil {
		lists, texts = append(lists, c.NewlyFailing, c.Fixed, c.Flaky, c.Unpaired), append(texts, c.Notes)
	}
	for _, list := range lists {
		for i, id := range list.IDs {
			if erased(id) {
				list.IDs[i] = erasedName
			}
		}
	}
	for _, sentences := range texts {
		for i, text := range sentences {
			sentences[i] = Unlist(text, ids)
		}
	}
	for i, rule := range run.Rules {
		run.Rules[i].Detail = Unlist(rule.Detail, ids)
	}
	inUse := map[string]bool{}
	for _, s := range scenarios {
		for _, name := range s.Slices {
			inUse[name] = inUse[name] || !erased(s.ID)
		}
	}
	run.Slices = slices.DeleteFunc(run.Slices, func(s eval.Slice) bool {
		used, known := inUse[s.Name]
		return known && !used
	})
	return run
}

// Unlist takes ids out of the lists that a sentence has from someOf. It looks at what surrounds them, so that
// erasing the id 3 leaves "3 of 4 attempts passed" as it is.
func Unlist(text string, ids []string) string {
	for _, id := range ids {
		if !strings.Contains(text, id) {
			continue
		}
		text += "\x00" // so that the end can be matched
		for _, before := range []string{": ", ", ", "("} {
			for _, after := range []string{", ", " and ", ")", ";", "\x00"} {
				text = strings.ReplaceAll(text, before+id+after, before+erasedName+after)
			}
		}
		text = strings.TrimSuffix(text, "\x00")
	}
	return text
}

// UnnameClasses takes out of the evaluators' reports by class each name that is not among those that remain.
// An erased item may have been the only one to expect it, or to get it as a reply.
func UnnameClasses(evaluators []eval.Slice, remaining map[string]bool) {
	unname := func(name *string) {
		if *name != "" && !remaining[*name] {
			*name = erasedName
		}
	}
	for _, e := range evaluators {
		if e.Classes == nil {
			continue
		}
		for i := range e.Classes.Classes {
			unname(&e.Classes.Classes[i].Name)
		}
		for i := range e.Classes.Confusions {
			unname(&e.Classes.Confusions[i].Expected)
			unname(&e.Classes.Confusions[i].Predicted)
		}
	}
}
