package transfer

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/kit/jsonval"
)

// idMaker gives rows ids that are the same on every machine. It counts each, so that repeated rows stay apart.
type idMaker map[string]int

// identify gives a row that has no id its own: what it has under "id", or else a hash of its content.
func (seen idMaker) identify(row *catalog.Row, members jsonval.Object, schema dataset.Schema) jsonval.Object {
	switch {
	case members == nil:
	case schema == dataset.Table && row.ID == "":
		row.ID = seen.next(members)
	case schema != dataset.Table && !hasScenarioID(members):
		id := jsonval.Member{Name: "scenario_id", Value: jsonval.Quote(seen.next(members))}
		return slices.Insert(members.Without(id.Name), 0, id)
	}
	return members
}

func hasScenarioID(members jsonval.Object) bool {
	return slices.ContainsFunc(scenarioTexts[:3], func(key string) bool { return !hasNoText(members.Get(key)) })
}

func hasNoText(value []byte) bool { return jsonval.Absent(value) || jsonval.Text(value) == "" }

func (seen idMaker) next(members jsonval.Object) string {
	id := contentHash(members)
	for _, member := range members {
		if strings.EqualFold(member.Name, "id") && !hasNoText(member.Value) {
			id = dataset.KeyID(jsonval.Text(member.Value))
		}
	}
	if seen[id]++; seen[id] > 1 {
		return dataset.KeyID(fmt.Sprintf("%s~%d", id, seen[id]))
	}
	return id
}

// contentHash goes by what the cells say, so that it survives a new empty column, another order of columns,
// and a row elsewhere that changes a column's inferred type.
func contentHash(members jsonval.Object) string {
	cells := map[string]string{}
	for _, member := range members {
		if !hasNoText(member.Value) {
			cells[member.Name] = jsonval.Text(jsonval.Sorted(member.Value))
		}
	}
	sum := sha256.Sum256(jsonval.Encode(cells))
	return fmt.Sprintf("%x", sum[:8])
}

// lacksOnlyAnID reports whether keys are a scenario's but for its id. A table would leave their ground truth unread.
func lacksOnlyAnID(keys jsonval.Object) bool {
	has := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return keys.Get(name) != nil })
	}
	return has("actor_profile") || has("input") && has("expected_output", "expected_response", "expectedResponse")
}
