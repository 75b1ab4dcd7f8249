package catalog

import (
	"context"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/datasets/diff"
	"evalgate/pkg/internal/store"
)

// Diff compares two versions of a dataset, reading only the pages and chunks that they do not share.
func (c *Catalog) Diff(ctx context.Context, t Target, from, to string) (_ dataset.Diff, err error) {
	var versions [2]dataset.Version
	var pins [2]Pin
	var manifests [2]manifest
	for i, name := range []string{from, to} {
		if versions[i], pins[i], err = c.Resolve(ctx, t, name); err != nil {
			return dataset.Diff{}, err
		}
		if manifests[i], err = store.GetObject[manifest](ctx, c.Store, pins[i].Manifest); err != nil {
			return dataset.Diff{}, err
		}
	}
	var own [2]*Snapshot
	for i, m := range manifests {
		m.Pages = without(m.Pages, manifests[1-i].Pages, func(page store.Object) string { return page.Key })
		if own[i], err = c.openPages(ctx, pins[i], m); err != nil {
			return dataset.Diff{}, err
		}
	}
	side := func(i int) diff.Side {
		return diff.Side{Version: versions[i], Items: own[i].itemsOf(ctx, without(own[i].chunks, own[1-i].chunks, chunkRef.identity), 0)}
	}
	return diff.Compare(side(0), side(1))
}

func without[T any](list, others []T, identity func(T) string) []T {
	shared := make(map[string]bool, len(others))
	for _, other := range others {
		shared[identity(other)] = true
	}
	return slices.DeleteFunc(slices.Clone(list), func(entry T) bool { return shared[identity(entry)] })
}
