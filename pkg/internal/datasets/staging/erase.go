package staging

import (
	"context"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/store"
)

// Folder is where a dataset's staged items are stored.
func Folder(uid string) string { return "staged/" + uid + "/" }

// WithoutReviews runs work while nobody accepts or discards.
func (s *Service) WithoutReviews(ctx context.Context, t catalog.Target, work func() error) error {
	return s.Catalog.InTurn(ctx, t, "review", work)
}

// Survey shows an erasure all that is stored, reviewed or not, and returns how many of its items are waiting.
func (s *Service) Survey(ctx context.Context, e *catalog.Eraser, survey *catalog.Survey) (count int, _ error) {
	for item, err := range s.waiting(ctx, e.UID, func(string) bool { return true }) {
		if err != nil {
			return 0, err
		}
		if survey.Add(item.Item, true); e.Erases(item.ID) {
			count++
		}
	}
	return count, s.eachObject(ctx, e.UID, func(_ string, items []dataset.Staged) error {
		for _, item := range items {
			survey.Add(item.Item, false)
		}
		return nil
	})
}

// eachObject visits the stored lists of items, whether or not a batch points to them.
func (s *Service) eachObject(ctx context.Context, uid string, visit func(key string, items []dataset.Staged) error) error {
	keys, err := s.Store.Keys(ctx, Folder(uid))
	for i := 0; err == nil && i < len(keys); i++ {
		var content []byte
		var items []dataset.Staged
		if content, err = s.Store.Salvage(ctx, keys[i]); content != nil {
			items, err = store.Decode[[]dataset.Staged](content)
		}
		if err == nil {
			err = visit(keys[i], items)
		}
	}
	return err
}

// Erase removes the items from every batch, even where they have been reviewed. Call it within WithoutReviews.
func (s *Service) Erase(ctx context.Context, e *catalog.Eraser) error {
	erased := func(item dataset.Staged) bool { return e.Erases(item.ID) }
	for doc, err := range store.Scan[batch](ctx, s.Store, store.Query{Table: store.Drafts, Partition: e.UID, Prefix: batchPrefix}) {
		var items []dataset.Staged
		if err == nil {
			items, err = store.GetObject[[]dataset.Staged](ctx, s.Store, doc.Value.Items)
		}
		if err == nil && slices.ContainsFunc(items, erased) {
			err = s.rewrite(ctx, e, doc, items)
		}
		if err != nil {
			return err
		}
	}
	err := s.eachObject(ctx, e.UID, func(key string, items []dataset.Staged) error {
		if halfWritten := items == nil; !halfWritten && !slices.ContainsFunc(items, erased) {
			return nil
		}
		return s.Store.Blobs.Delete(ctx, key)
	})
	if err != nil {
		return err
	}
	return s.Store.DeletePartition(ctx, store.Drafts, e.UID, "reviewed#") // receipts, which list ids
}

// rewrite stores a batch with only the items that are still waiting.
func (s *Service) rewrite(ctx context.Context, e *catalog.Eraser, doc store.Doc[batch], items []dataset.Staged) (err error) {
	b := &doc.Value
	var left []dataset.Staged
	for place, item := range items {
		if !e.Erases(item.ID) && !slices.Contains(b.Reviewed, place) {
			left = append(left, item)
		}
	}
	if left == nil {
		return s.Store.Commit(ctx, doc.Delete())
	}
	b.Count, b.Reviewed = len(left), nil
	if b.Items, err = store.PutObject(ctx, s.Store, Folder(e.UID), left); err != nil {
		return err
	}
	return s.Store.Commit(ctx, doc.Put())
}
