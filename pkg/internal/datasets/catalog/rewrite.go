package catalog

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/diff"
	"evalgate/pkg/internal/datasets/media"
)

// Converter returns an item's data for a new layout, or why it has none.
type Converter func(dataset.Item) (json.RawMessage, []fault.Problem)

// Rewrite gives the draft another layout, wholly or not at all. plan receives the present one, and may run
// more than once. Every item goes through its Converter, unless that is nil, and must then suit the new layout.
// detail is for the log.
func (c *Catalog) Rewrite(ctx context.Context, t Target, detail string, plan func(dataset.Layout) (dataset.Layout, Converter, error)) (dataset.WriteResult, error) {
	stored := &uploads{}
	return write(ctx, c, t, operation{action: "change columns", request: detail}, func(d *draft) (dataset.WriteResult, error) {
		base, err := d.open(ctx)
		if err != nil {
			return dataset.WriteResult{}, err
		}
		// Not the snapshot's layout, which plan could change in place.
		layout, convert, err := plan(d.Dataset.Layout)
		if err != nil {
			return dataset.WriteResult{}, err
		}
		result, changes, err := rewrite(ctx, base, d.next(), stored, layout, convert)
		if err != nil {
			return dataset.WriteResult{}, err
		}
		if d.detail, d.unchanged = detail, result == base; !d.unchanged {
			d.point(result)
		}
		changes.Columns = dataset.DiffColumns(base.Version.Layout, layout)
		return dataset.WriteResult{Diff: changes, Contents: result.Version.Contents, Revision: d.Dataset.Revision}, nil
	})
}

func rewrite(ctx context.Context, base *Snapshot, revision int64, stored *uploads, layout dataset.Layout, convert Converter) (*Snapshot, dataset.Diff, error) {
	validator, err := dataset.NewValidator(layout)
	if err != nil {
		return nil, dataset.Diff{}, err
	}
	out, changes := newBuilder(ctx, base, revision, stored), diff.NewList(previewChanges, previewBytes)
	var problems []fault.Problem
	owners, held := map[string]string{}, media.NewChecker(media.Library{Blobs: base.store.Blobs, UID: base.UID})
	for entries, err := range base.loadAll(ctx, base.chunks) {
		for i := 0; err == nil && i < len(entries); i++ {
			old := entries[i]
			item, refused := convertItem(validator, layout, convert, old.Item)
			if owner, taken := owners[item.ID]; taken && refused == nil {
				refused = []fault.Problem{{Item: old.ID, Field: layout.Key, Message: fmt.Sprintf("has the same key as item %q; make them differ", owner)}}
			}
			owners[item.ID] = old.ID
			if refused == nil && !bytes.Equal(item.Data, old.Data) {
				if refused, err = held.Missing(ctx, media.Stored(item.Data)...); err != nil {
					break
				} else if refused != nil {
					refused[0].Item = old.ID
				}
			}
			if problems = append(problems, refused...); len(problems) > 0 {
				continue
			}
			if bytes.Equal(item.Data, old.Data) {
				changes.Unchanged++
			} else {
				changes.Changed(item.ID, "", old.Data, item.Data)
				old = old.edited(item.Data)
			}
			old.ID = item.ID
			err = out.add(old)
		}
		if err != nil {
			return nil, dataset.Diff{}, err
		}
	}
	if len(problems) > 0 {
		return nil, dataset.Diff{}, refusal(fault.Invalid, problems)
	}
	result, err := out.finish(layout)
	return result, changes.Diff, err
}

func convertItem(validator *dataset.Validator, layout dataset.Layout, convert Converter, old dataset.Item) (dataset.Item, []fault.Problem) {
	item := old
	var problems []fault.Problem
	if convert != nil {
		item.Data, problems = convert(old)
	}
	if layout.Key != "" {
		item.ID = ""
	}
	if len(problems) == 0 {
		item, problems = validator.Check(item)
	}
	for i := range problems {
		problems[i].Item = old.ID
	}
	return item, problems
}
