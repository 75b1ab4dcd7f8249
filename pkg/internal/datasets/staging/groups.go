package staging

import (
	"context"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/datasets/catalog"
)

// A listing of groups has at most this many, each with at most dataset.MaxStaged ids.
const maxGroups = 100

// Groups returns the waiting items that a monitor staged, by evaluator and tool, with the largest group first.
func (s *Service) Groups(ctx context.Context, t catalog.Target) ([]dataset.FailureGroup, error) {
	d, err := s.Catalog.Find(ctx, t)
	if err != nil {
		return nil, err
	}
	var found dataset.FailureGroups
	for item, err := range s.waiting(ctx, d.UID, func(string) bool { return true }) {
		if err != nil {
			return nil, err
		}
		found.Add(item.ID, item.Provenance.Failures)
	}
	groups := found.Sorted()
	groups = groups[:min(len(groups), maxGroups)]
	for i, group := range groups {
		groups[i].IDs = group.IDs[:min(len(group.IDs), dataset.MaxStaged)]
	}
	return groups, nil
}
