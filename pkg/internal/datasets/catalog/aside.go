package catalog

import (
	"context"

	"evalgate/pkg/dataset"
)

// SetAside stores scenarios as a snapshot of a dataset that is neither its draft nor a version. Only a run's pin keeps it.
func (c *Catalog) SetAside(ctx context.Context, uid string, items []dataset.Item) (*Snapshot, error) {
	b := newBuilder(ctx, newSnapshot(c.Store, Pin{UID: uid}, manifest{}, nil), 0, nil)
	for _, item := range items {
		if err := b.add(entry{Item: item}); err != nil {
			_ = b.group.Wait() // err says more
			return nil, err
		}
	}
	return b.finish(dataset.Layout{Schema: dataset.Scenarios})
}
