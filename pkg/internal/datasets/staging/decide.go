package staging

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/describe"
	"evalgate/pkg/internal/datasets/media"
	"evalgate/pkg/internal/kit/disk"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/store"
)

// Accept appends staged items to the draft, wholly or not at all.
func (s *Service) Accept(ctx context.Context, t catalog.Target, selection dataset.Selection) (dataset.Review, error) {
	return s.decide(ctx, t, selection, true)
}

// Discard drops staged items.
func (s *Service) Discard(ctx context.Context, t catalog.Target, selection dataset.Selection) (dataset.Review, error) {
	return s.decide(ctx, t, selection, false)
}

// decide takes turns with other reviewers, so that of two decisions about one item the second is refused.
func (s *Service) decide(ctx context.Context, t catalog.Target, selection dataset.Selection, accept bool) (result dataset.Review, _ error) {
	d, err := s.Catalog.Find(ctx, t)
	if err != nil {
		return result, err
	}
	err = s.Catalog.InTurn(ctx, t, "review", func() error {
		result, err = s.carryOut(ctx, t, d, selection, accept)
		return err
	})
	return result, err
}

// carryOut changes the draft before the batches, so that an interruption between the two loses nothing.
func (s *Service) carryOut(ctx context.Context, t catalog.Target, d dataset.Dataset, selection dataset.Selection, accept bool) (dataset.Review, error) {
	request := jsonval.Encode([]any{access.From(ctx).Principal(), t.Key, selection, accept})
	receipt, err := store.GetOrZero[dataset.Review](ctx, s.Store, key(d.UID, "reviewed#"+store.Sum(request)))
	if err != nil || receipt.Tag != "" {
		return receipt.Value, err
	}
	items, err := s.selected(ctx, d, selection)
	if err != nil {
		return dataset.Review{}, err
	}
	result := dataset.Review{IDs: []string{}, Revision: d.Revision}
	if accept && len(items) > 0 {
		if result.Revision, err = s.append(ctx, t, items); err != nil {
			return result, err
		}
	}
	places := map[string][]int{}
	for _, item := range items {
		result.IDs, places[item.Batch] = append(result.IDs, item.ID), append(places[item.Batch], item.place)
	}
	for id, reviewed := range places {
		if err := s.strike(ctx, key(d.UID, batchPrefix+id), reviewed); errors.Is(err, disk.ErrFull) && accept {
			return result, disk.Reword(err, "the items are in the draft, but are still listed as staged")
		} else if err != nil {
			return result, err
		}
	}
	if t.Key != "" && len(items) <= dataset.MaxStaged { // more would not fit a record
		err = s.Store.Commit(ctx, store.Put(receipt.Key, store.AnyTag, result).Until(time.Now().Add(24*time.Hour)))
	}
	if errors.Is(err, disk.ErrFull) { // the decision stands without its receipt
		err = nil
	}
	return result, err
}

// append passes over an item that the draft already has exactly, as after an interrupted Accept.
func (s *Service) append(ctx context.Context, t catalog.Target, items []waiting) (revision int64, err error) {
	draft, err := s.Catalog.Snapshot(ctx, t, dataset.Draft)
	if err != nil {
		return 0, err
	}
	observed := slices.ContainsFunc(items, func(item waiting) bool { return item.Provenance.Origin == dataset.Captured })
	stage, err := catalog.NewStage(widen(draft.Version.Layout, observed))
	if err != nil {
		return 0, err
	}
	defer stage.Close()
	var problems []fault.Problem
	held := media.NewChecker(media.Library{Blobs: s.Store.Blobs, UID: draft.UID})
	for _, item := range items {
		present, found, err := draft.Find(ctx, item.ID)
		if err != nil {
			return 0, err
		}
		if found && bytes.Equal(present.Data, item.Data) {
			continue
		}
		refused, err := stage.AddChecked(ctx, catalog.Row{Item: item.Item, LastWins: true}, held)
		if err != nil {
			return 0, err
		}
		for _, problem := range refused {
			problem.Item = item.ID
			problems = append(problems, problem)
		}
	}
	if len(problems) > 0 {
		return 0, fault.New(fault.Conflict, "nothing was accepted, as these items do not suit the dataset as it is now; discard them, or give it the columns or media that they need:").With(problems...)
	}
	t.Key = ""
	applied, err := s.Catalog.Apply(ctx, t, stage, catalog.Merge{Base: draft.Version.Layout, Action: "accept staged items"})
	return applied.Revision, err
}

// widen gives a table the columns that staged rows bring with them.
func widen(layout dataset.Layout, observed bool) dataset.Layout {
	add := func(column dataset.Column) {
		if layout.Schema == dataset.Table && !slices.ContainsFunc(layout.Columns, func(c dataset.Column) bool { return c.Name == column.Name }) {
			layout.Columns = append(slices.Clip(layout.Columns), column)
		}
	}
	if observed {
		add(dataset.Column{Name: describe.ObservedKey, Type: dataset.Array, Display: "json", Description: "What the agent did when the row was captured"})
	}
	add(dataset.Column{Name: describe.ProvenanceKey, Type: dataset.Object, Display: "json", Description: "Where the row came from"})
	return layout
}

// strike marks places of a batch as reviewed, and removes the batch with its items when none is left.
func (s *Service) strike(ctx context.Context, key store.Key, places []int) error {
	return store.UntilSettled(ctx, func() error {
		doc, err := store.GetOrZero[batch](ctx, s.Store, key)
		if err != nil || doc.Tag == "" {
			return err
		}
		b := &doc.Value
		b.Reviewed = slices.Compact(slices.Sorted(slices.Values(append(b.Reviewed, places...))))
		if len(b.Reviewed) < b.Count {
			return s.Store.Commit(ctx, doc.Put())
		}
		if err := s.Store.Commit(ctx, doc.Delete()); err != nil {
			return err
		}
		return s.Store.Blobs.Delete(ctx, b.Items.Key)
	})
}
