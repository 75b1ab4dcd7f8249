package verdict

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/placeholder"
)

// What ScenarioResult.Reads has in place of a hash.
const (
	absent = "-"
	met    = "yes"
	unmet  = "no"
)

// maxWholeKeys bounds the metadata keys that are hashed for code that is given all of them.
const maxWholeKeys = 50

// Alike reports whether two runs tested a scenario alike. A value that only one suite reads does not count,
// so a new evaluator leaves the pairs as they are.
func Alike(a, b eval.ScenarioResult) bool {
	for name, sum := range a.Reads {
		if other, both := b.Reads[name]; both && other != sum {
			return false
		}
	}
	return a.ID == b.ID && a.Hash == b.Hash
}

// Asked returns a hash of all that the agent and a simulated user are told of a scenario, and of its recorded reply.
// While that stays the same, a transcript can be scored against other ground truth.
func Asked(suite eval.Suite, s dataset.Scenario) string {
	var inputs []json.RawMessage
	for _, turn := range s.Turns {
		inputs = append(inputs, turn.Input)
	}
	values := readValues{s, map[string]string{}}
	values.add(fieldsIn(suite, string(suite.Agent.Request))...)
	values.ofAgent(suite)
	if suite.Agent.Recorded != "" {
		values.add(suite.Agent.Recorded, suite.Agent.Tools)
	}
	return digest(jsonval.Encode([]any{s.ID, inputs, s.Actor, s.MaxTurns, s.Recorded, values.sums}), 12)
}

// reads hashes each value that the suite takes from a scenario, beyond what its hash covers.
func reads(suite eval.Suite, s dataset.Scenario) map[string]string {
	values := readValues{s, map[string]string{}}
	values.ofAgent(suite)
	for _, e := range suite.Evaluators {
		applies := e.When.Matches(s.Metadata)
		if len(e.When) > 0 {
			values.sums[whenKey(e.When)] = unmet
			if applies {
				values.sums[whenKey(e.When)] = met
			}
		}
		if applies {
			values.ofEvaluator(suite, e)
		}
	}
	if len(values.sums) == 0 {
		return nil
	}
	return values.sums
}

// whenKey names a `when` by its content, so that editing it in the suite does not look like editing the scenarios.
func whenKey(when eval.Match) string { return "when " + digest(jsonval.Encode(when), 4) }

type readValues struct {
	scenario dataset.Scenario
	sums     map[string]string
}

func (r readValues) add(names ...string) {
	for _, name := range names {
		r.put(name, placeholder.Values{Scenario: r.scenario}.Lookup(name))
	}
}

func (r readValues) put(name string, value json.RawMessage) {
	if r.sums[name] = absent; !jsonval.Absent(value) {
		r.sums[name] = digest(bytes.TrimSpace(value), 6)
	}
}

// addMembers adds up to most of an object's members that are wanted, one by one, so that a new key changes nothing.
func (r readValues) addMembers(prefix string, object json.RawMessage, wanted func(key string) bool) {
	members, _ := jsonval.Members(object)
	members = slices.DeleteFunc(members, func(m jsonval.Member) bool { return !wanted(m.Name) })
	for _, member := range members[:min(len(members), maxWholeKeys)] {
		r.put(prefix+member.Name, member.Value)
	}
}

func (r readValues) addMetadata() {
	r.addMembers("metadata.", r.scenario.Metadata, func(string) bool { return true })
}

func (r readValues) ofAgent(suite eval.Suite) {
	if suite.Agent.Code != "" || suite.Setup != nil || suite.Teardown != nil {
		r.addMetadata()
	}
	for _, template := range append(slices.Collect(maps.Values(suite.Agent.Headers)), suite.Agent.System, suite.Agent.URL) {
		r.add(fieldsIn(suite, template)...)
	}
}

func (r readValues) ofEvaluator(suite eval.Suite, e eval.Evaluator) {
	r.add(fieldsIn(suite, string(e.Value)+e.Rubric)...)
	switch e.Type {
	case "cel":
		named := func(key string) bool { return strings.Contains(e.Expression, key) }
		if named("metadata") {
			r.addMembers("metadata.", r.scenario.Metadata, named)
		}
		if named("scenario") {
			r.addMembers("", r.scenario.Data, func(key string) bool {
				return key != "metadata" && named(key) && len(fieldsIn(suite, "{{"+key+"}}")) > 0
			})
		}
	case "code", "http", "lambda":
		r.addMetadata()
	}
}
