package agentcore

import (
	"context"
	"encoding/json"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

// fieldSet has a bit for each of the fields that tell the kinds of example apart.
type fieldSet uint8

const (
	hasTurns fieldSet = 1 << iota
	hasInput
	hasActor
)

var (
	fieldsByKey  = map[string]fieldSet{"turns": hasTurns, "input": hasInput, "actor_profile": hasActor}
	fieldsByName = map[string]fieldSet{"TURNS": hasTurns, "INPUT": hasInput, "ACTOR_PROFILE": hasActor}
)

func fieldsOf(data json.RawMessage) (set fieldSet) {
	members, _ := jsonval.Members(data)
	for _, m := range members {
		if !jsonval.Absent(m.Value) {
			set |= fieldsByKey[m.Name]
		}
	}
	return set
}

type condition struct {
	AnyOf []string `json:"anyOf"`
	Min   int      `json:"min"`
	Max   *int     `json:"max"`
}

func (c condition) fields() (set fieldSet) {
	for _, name := range c.AnyOf {
		set |= fieldsByName[name]
	}
	return set
}

// filter is that of any list. Each of its lists is met if any one condition is, or if it has none.
type filter struct {
	Counts      []condition `json:"exampleCountByField"`
	Fields      []condition `json:"exampleFields"`
	Generations []string    `json:"generationIds"`
}

func (f filter) check() error {
	for _, c := range slices.Concat(f.Counts, f.Fields) {
		if len(c.AnyOf) == 0 || slices.ContainsFunc(c.AnyOf, func(name string) bool { return fieldsByName[name] == 0 }) {
			return invalid("filter", "needs an anyOf in each condition, from TURNS, INPUT and ACTOR_PROFILE")
		}
		if c.Min < 0 || c.Max != nil && *c.Max < c.Min {
			return invalid("filter", "needs 0 <= min <= max")
		}
	}
	return nil
}

func (f filter) admitsCounts(counts *census) bool {
	return len(f.Counts) == 0 || slices.ContainsFunc(f.Counts, func(c condition) bool {
		n := counts.withAny(c.fields())
		return n >= c.Min && (c.Max == nil || n <= *c.Max)
	})
}

// admitsExample refuses every example when asked for a dataset generation's, since none runs here.
func (f filter) admitsExample(data json.RawMessage) bool {
	return len(f.Generations) == 0 &&
		(len(f.Fields) == 0 || slices.ContainsFunc(f.Fields, func(c condition) bool { return c.fields()&fieldsOf(data) != 0 }))
}

// census counts a version's examples by their fieldSet.
type census [8]int

type fieldCounts struct {
	Turns        int `json:"turns"`
	Input        int `json:"input"`
	ActorProfile int `json:"actorProfile"`
}

func (c *census) withAny(fields fieldSet) (n int) {
	for set, count := range c {
		if fieldSet(set)&fields != 0 {
			n += count
		}
	}
	return n
}

func (c *census) byField() *fieldCounts {
	if c == nil {
		return nil
	}
	return &fieldCounts{c.withAny(hasTurns), c.withAny(hasInput), c.withAny(hasActor)}
}

// census reads a version to count it, once for each digest. Unless a filter needs the counts, it returns nil
// for a version that is larger than the service allows, or that the caller may list but not read.
func (s *server) census(ctx context.Context, v dataset.Version, needed bool) (*census, error) {
	if known, ok := s.censuses.Load(v.Digest); ok {
		return known.(*census), nil
	}
	if v.Items > MaxExamples && !needed {
		return nil, nil
	}
	counts := &census{}
	for query := (dataset.ItemQuery{Limit: MaxExamples}); ; {
		page, err := s.Client.ItemPage(ctx, v.Ref(), query)
		if code := fault.CodeOf(err); !needed && (code == fault.Forbidden || code == fault.NotFound) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		for _, item := range page.Items {
			counts[fieldsOf(item.Data)]++
		}
		if query.Token = page.Next; page.Next == "" {
			s.censuses.Store(page.Version.Digest, counts)
			return counts, nil
		}
	}
}
