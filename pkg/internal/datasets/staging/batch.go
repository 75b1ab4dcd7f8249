// Package staging keeps captured and model-written items apart from the draft until a person accepts them.
package staging

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/store"
)

// Service holds every dataset's staged items.
type Service struct {
	Store   store.Store
	Catalog *catalog.Catalog
}

// batch is the record of one capture or synthesis. It goes when the last of its items is reviewed.
type batch struct {
	ID    string       `json:"id"`
	Items store.Object `json:"items"`
	Count int          `json:"count"`
	// Reviewed has the places of the items that were accepted or discarded.
	Reviewed []int `json:"reviewed,omitempty"`
}

const batchPrefix = "staged#"

func key(uid, sort string) store.Key {
	return store.Key{Table: store.Drafts, Partition: uid, Sort: sort}
}

// waiting is a staged item and its place in its batch.
type waiting struct {
	dataset.Staged
	place int
}

// waiting yields the items that are not yet reviewed, oldest first, of the batches that keep accepts.
func (s *Service) waiting(ctx context.Context, uid string, keep func(batch string) bool) iter.Seq2[waiting, error] {
	return func(yield func(waiting, error) bool) {
		for doc, err := range store.Scan[batch](ctx, s.Store, store.Query{Table: store.Drafts, Partition: uid, Prefix: batchPrefix}) {
			var items []dataset.Staged
			if err == nil && keep(doc.Value.ID) {
				items, err = store.GetObject[[]dataset.Staged](ctx, s.Store, doc.Value.Items)
			}
			if err != nil {
				yield(waiting{}, err)
				return
			}
			for i, item := range items {
				if !slices.Contains(doc.Value.Reviewed, i) && !yield(waiting{item, i}, nil) {
					return
				}
			}
		}
	}
}

// List returns a page of staged items, oldest first. only, unless empty, is the batch to list.
func (s *Service) List(ctx context.Context, t catalog.Target, only string, p store.Paging) (dataset.Page[dataset.Staged], error) {
	page := dataset.Page[dataset.Staged]{Items: []dataset.Staged{}}
	fromBatch, place, _ := strings.Cut(p.Token, ".")
	from, err := strconv.Atoi(place)
	if p.Token != "" && err != nil {
		return page, store.ErrBadToken
	}
	d, err := s.Catalog.Find(ctx, t)
	if err != nil {
		return page, err
	}
	size := 0
	for item, err := range s.waiting(ctx, d.UID, func(id string) bool { return id >= fromBatch && (only == "" || id == only) }) {
		if err != nil {
			return page, err
		}
		if item.Batch == fromBatch && item.place < from {
			continue
		}
		size += len(jsonval.Encode(item.Staged))
		if len(page.Items) == p.Size() || len(page.Items) > 0 && size > store.MaxPageBytes {
			page.Next = fmt.Sprintf("%s.%d", item.Batch, item.place)
			break
		}
		page.Items = append(page.Items, item.Staged)
	}
	return page, nil
}

// Get returns one staged item.
func (s *Service) Get(ctx context.Context, t catalog.Target, id string) (dataset.Staged, error) {
	d, err := s.Catalog.Find(ctx, t)
	if err != nil {
		return dataset.Staged{}, err
	}
	items, err := s.selected(ctx, d, dataset.Selection{IDs: []string{id}})
	if err != nil {
		return dataset.Staged{}, err
	}
	return items[0].Staged, nil
}

// selected refuses a selection that names anything which is not staged.
func (s *Service) selected(ctx context.Context, d dataset.Dataset, selection dataset.Selection) ([]waiting, error) {
	if named := len(selection.IDs) > 0 || selection.Batch != ""; named == selection.All {
		return nil, fault.New(fault.Invalid, "pick staged items by id, by batch, or else all of them")
	}
	found := map[string]bool{}
	for _, id := range selection.IDs {
		found[id] = false
	}
	var items []waiting
	for item, err := range s.waiting(ctx, d.UID, func(id string) bool { return selection.Batch == "" || id == selection.Batch }) {
		if err != nil {
			return nil, err
		}
		if _, named := found[item.ID]; named || len(selection.IDs) == 0 {
			items, found[item.ID] = append(items, item), true
		}
	}
	missing := func(what, name string) error {
		return fault.New(fault.NotFound, "dataset %q has no staged %s %q", d.Name, what, name).
			Advise("%s shows what is waiting", fault.Action("staged list", d.Name))
	}
	for _, id := range selection.IDs {
		if !found[id] {
			return nil, missing("item", id)
		}
	}
	if len(items) == 0 && selection.Batch != "" {
		return nil, missing("batch", selection.Batch)
	}
	return items, nil
}
