package dataset

import (
	"cmp"
	"slices"
)

// StagedFailure is one evaluator's finding against a monitored conversation.
type StagedFailure struct {
	Evaluator string `json:"evaluator"`
	// Tool is the forbidden tool that was called, or else the first whose call failed, or else the last that was called.
	Tool   string `json:"tool,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// FailureGroup is the conversations that failed one evaluator, with one tool or with none.
type FailureGroup struct {
	Evaluator string `json:"evaluator"`
	Tool      string `json:"tool,omitempty"`
	Count     int    `json:"count"`
	// IDs are those of the staged items. A run's groups have none.
	IDs []string `json:"ids,omitempty"`
}

// FailureGroups gathers failures, with the most common first. The zero value is empty.
type FailureGroups struct {
	groups []FailureGroup
	places map[StagedFailure]int
}

// Add counts a conversation in the group of each of its failures. id may be empty.
func (g *FailureGroups) Add(id string, failures []StagedFailure) {
	for _, failure := range failures {
		failure.Reason = ""
		place, known := g.places[failure]
		if !known {
			if g.places == nil {
				g.places = map[StagedFailure]int{}
			}
			place = len(g.groups)
			g.places[failure] = place
			g.groups = append(g.groups, FailureGroup{Evaluator: failure.Evaluator, Tool: failure.Tool})
		}
		group := &g.groups[place]
		if group.Count++; id != "" {
			group.IDs = append(group.IDs, id)
		}
	}
}

// Sorted returns the groups, the largest first.
func (g *FailureGroups) Sorted() []FailureGroup {
	sorted := append([]FailureGroup{}, g.groups...)
	slices.SortFunc(sorted, func(a, b FailureGroup) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Evaluator, b.Evaluator), cmp.Compare(a.Tool, b.Tool))
	})
	return sorted
}

// Name is the evaluator's, with the tool's if there is one.
func (g FailureGroup) Name() string {
	if g.Tool == "" {
		return g.Evaluator
	}
	return g.Evaluator + " with " + g.Tool
}
