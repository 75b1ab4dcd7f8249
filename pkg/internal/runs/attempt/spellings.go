package attempt

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

// spellings finds a scenario that escapes a `when` or must_pass only by how its metadata is written: "Critical" among
// many that say "critical". Nothing in the report would show that it was passed over.
type spellings struct {
	selectors []selector
	// named has the key and value of everything that a selector names. An author who names both spellings knows both.
	named map[[2]string]bool
	found error
}

// selector is a metadata match, and what a message calls it.
type selector struct {
	name  string
	match eval.Match
}

func newSpellings(suite eval.Suite) *spellings {
	s := &spellings{named: map[[2]string]bool{}}
	if suite.Gate != nil {
		s.watch("gate.must_pass", suite.Gate.MustPass)
	}
	for _, e := range suite.Evaluators {
		s.watch(fmt.Sprintf("evaluator %q", e.Name), e.When)
	}
	return s
}

func (s *spellings) watch(name string, match eval.Match) {
	if len(match) > 0 {
		s.selectors = append(s.selectors, selector{name, match})
	}
	for key, values := range match {
		for _, value := range oneOrMany(json.RawMessage(values)) {
			s.named[[2]string{key, jsonval.Text(value)}] = true
		}
	}
}

func (s *spellings) add(scenario dataset.Scenario) {
	for _, selector := range s.selectors {
		if s.found != nil || selector.match.Matches(scenario.Metadata) {
			continue
		}
		if has, wanted := s.stray(selector.match, scenario.Metadata); has != "" {
			s.found = fault.New(fault.Invalid, "%s would pass over scenario %q, whose metadata has %s; did you mean %s? "+
				"Correct the scenario, or name both spellings in the suite", selector.name, scenario.ID, has, wanted)
		}
	}
}

// stray returns an entry of the metadata and the match's spelling of it, if spelling is all that keeps the two apart.
func (s *spellings) stray(match eval.Match, metadata json.RawMessage) (has, wanted string) {
	members, _ := jsonval.Members(metadata)
	for _, key := range slices.Sorted(maps.Keys(match)) {
		if (eval.Match{key: match[key]}).Matches(metadata) {
			continue
		}
		if has, wanted = s.strayOf(key, oneOrMany(json.RawMessage(match[key])), members); has == "" {
			break
		}
	}
	return has, wanted
}

func (s *spellings) strayOf(key string, values []json.RawMessage, metadata jsonval.Object) (has, wanted string) {
	for _, member := range metadata {
		if member.Name != key && (metadata.Get(key) != nil || !sameWord(member.Name, key)) {
			continue
		}
		for _, value := range oneOrMany(member.Value) {
			text := jsonval.Text(value)
			i := slices.IndexFunc(values, func(want json.RawMessage) bool { return sameWord(jsonval.Text(want), text) })
			if i >= 0 && !s.named[[2]string{member.Name, text}] {
				return fmt.Sprintf("%q: %.80q", member.Name, text), fmt.Sprintf("%q: %.80q", key, jsonval.Text(values[i]))
			}
		}
	}
	return "", ""
}

// sameWord ignores space at the ends, and case in all but a single letter, which may be a grade or a unit.
func sameWord(a, b string) bool {
	a, b = strings.TrimSpace(a), strings.TrimSpace(b)
	return a == b || len(a) > 1 && strings.EqualFold(a, b)
}
