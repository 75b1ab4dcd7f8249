// Package verdict turns scores into outcomes, and a run's outcomes into its statistics and the gate's decision.
package verdict

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/placeholder"
)

// Metadata past these limits is prose or a payload, and not a way to group scenarios.
const (
	maxSliceBytes        = 100
	maxSlicesPerScenario = 20
)

// Describe returns what is known of a scenario before it runs.
func Describe(suite eval.Suite, s dataset.Scenario) eval.ScenarioResult {
	mustPass := suite.Gate != nil && len(suite.Gate.MustPass) > 0 && suite.Gate.MustPass.Matches(s.Metadata)
	return eval.ScenarioResult{ID: s.ID, Hash: hash(suite, s), Reads: reads(suite, s), MustPass: mustPass, Slices: slicesOf(suite, s.Metadata)}
}

// hash covers the conversation and its ground truth, in any key order. Stored baselines pair by it, so it must not change.
func hash(suite eval.Suite, s dataset.Scenario) string {
	tested := struct {
		Turns      []dataset.Turn             `json:"turns,omitempty"`
		Actor      *dataset.ActorProfile      `json:"actor,omitempty"`
		MaxTurns   int                        `json:"max_turns,omitempty"`
		Assertions []string                   `json:"assertions,omitempty"`
		Trajectory []dataset.ExpectedCall     `json:"trajectory"`
		Sent       map[string]json.RawMessage `json:"sent,omitempty"`
	}{s.Turns, s.Actor, s.MaxTurns, s.Assertions, s.Trajectory, sentFields(suite, s)}
	return digest(jsonval.Encode(tested), 12)
}

func digest(value json.RawMessage, size int) string {
	sum := sha256.Sum256(jsonval.Sorted(value))
	return hex.EncodeToString(sum[:size])
}

// sentFields returns the item's own values that the request template adds to the input.
func sentFields(suite eval.Suite, s dataset.Scenario) map[string]json.RawMessage {
	sent := map[string]json.RawMessage{}
	for _, name := range fieldsIn(suite, string(suite.Agent.Request)) {
		if value := (placeholder.Values{Scenario: s}).Lookup(name); value != nil {
			sent[name] = value
		}
	}
	return sent
}

// fieldsIn lists a template's placeholders, other than those for the id, the input and the recorded output.
func fieldsIn(suite eval.Suite, template string) []string {
	skipped := []string{"input", "scenario_id", "actual_output", suite.Columns.Input, suite.Columns.ActualOutput, suite.Agent.Recorded}
	return slices.DeleteFunc(placeholder.Names(template), func(name string) bool {
		root, _, _ := strings.Cut(name, ".")
		return slices.Contains(skipped, root)
	})
}

// expectedKeys returns the metadata keys that evaluators take values from. They hold answers or private data.
func expectedKeys(suite eval.Suite) []string {
	var keys []string
	for _, e := range suite.Evaluators {
		for _, name := range placeholder.Names(string(e.Value)) {
			if key, ok := strings.CutPrefix(name, "metadata."); ok {
				key, _, _ = strings.Cut(key, ".")
				keys = append(keys, key)
			}
		}
	}
	return keys
}

func slicesOf(suite eval.Suite, metadata json.RawMessage) []string {
	if metadata == nil {
		return nil
	}
	var names []string
	fields, _ := jsonval.Members(metadata)
	for _, key := range expectedKeys(suite) {
		fields = fields.Without(key)
	}
	for _, field := range fields {
		values := []json.RawMessage{field.Value}
		if jsonval.Kind(field.Value) == '[' {
			values, _ = jsonval.Elements(field.Value)
		}
		for _, value := range values {
			if kind := jsonval.Kind(value); kind == '{' || kind == '[' || kind == 'n' {
				continue
			}
			name := field.Name + "=" + jsonval.Text(value)
			if len(name) <= maxSliceBytes && len(names) < maxSlicesPerScenario && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
