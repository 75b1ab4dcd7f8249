// Package describe describes a dataset's items: their balance, their repeats, and how they have fared in runs.
package describe

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/jsonval"
)

// The keys, or a table's columns, that say where an item came from and what the agent did then.
const (
	ProvenanceKey = "provenance"
	ObservedKey   = "observed"
)

// Likeness is equal for items that say the same to the agent, case and spacing aside.
type Likeness [16]byte

// Reader reads the items of one layout.
type Reader struct {
	layout dataset.Layout
	// scenario is nil for a table in which no column is the input.
	scenario dataset.ScenarioReader
}

// NewReader refuses roles that do not fit the layout. Without roles, any layout is accepted.
func NewReader(layout dataset.Layout, roles dataset.Roles) (Reader, error) {
	scenario, err := dataset.NewScenarioReader(layout, roles)
	if err != nil && string(jsonval.Encode(roles)) != "{}" {
		return Reader{}, err
	}
	return Reader{layout, scenario}, nil
}

// Scenario reads an item as far as it can be read. ok is false if no column is the input.
func (r Reader) Scenario(item dataset.Item) (s dataset.Scenario, ok bool) {
	if r.scenario == nil {
		return s, false
	}
	s, _ = r.scenario(item) // a row that cannot be run is still described
	return s, true
}

// messages returns what the item says to the agent: for a table without an input, its cells but the key.
func (r Reader) messages(item dataset.Item) []json.RawMessage {
	var messages []json.RawMessage
	s, _ := r.Scenario(item)
	for _, turn := range s.Turns {
		if !jsonval.Absent(turn.Input) {
			messages = append(messages, turn.Input)
		}
	}
	if s.Actor != nil {
		messages = append(messages, jsonval.Quote(s.Actor.Goal), jsonval.Encode(s.Actor))
	}
	if messages != nil {
		return messages
	}
	cells, _ := jsonval.Members(item.Data)
	for _, column := range r.layout.Columns {
		if !slices.Contains([]string{r.layout.Key, ProvenanceKey, ObservedKey}, column.Name) && !jsonval.Absent(cells.Get(column.Name)) {
			messages = append(messages, cells.Get(column.Name))
		}
	}
	return messages
}

// Likeness returns the item's.
func (r Reader) Likeness(item dataset.Item) Likeness {
	var folded []string
	for _, message := range r.messages(item) {
		folded = append(folded, strings.Join(strings.Fields(strings.ToLower(jsonval.Text(jsonval.Sorted(message)))), " "))
	}
	sum := sha256.Sum256([]byte(strings.Join(folded, "\n")))
	return Likeness(sum[:16])
}

// Summary returns the start of the item's first message.
func (r Reader) Summary(item dataset.Item) string {
	first := ""
	for _, message := range r.messages(item) {
		first = cmp.Or(first, jsonval.Text(message))
	}
	if runes := []rune(first); len(runes) > 120 {
		return string(runes[:120]) + "…"
	}
	return first
}
