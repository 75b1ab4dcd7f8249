package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/store"
)

// Eraser takes some items out of a dataset's snapshots. Each of its steps can be repeated.
// In a dry run it stores nothing. It is for one goroutine.
type Eraser struct {
	dataset.ErasureRequest
	UID string

	catalog *Catalog
	target  Target
	ids     map[string]bool
	uploads *uploads
	// cuts is by the key of the former manifest, so that snapshots which were one stay one.
	cuts map[string]Cut
}

// Cut is a snapshot without the erased items.
type Cut struct {
	Pin      Pin
	Contents dataset.Contents
	// Removed has the positions that the items had, in order.
	Removed []int
}

// Position returns where the item from a former position is, or -1 if it is gone.
func (c Cut) Position(former int) int {
	before, removed := slices.BinarySearch(c.Removed, former)
	if removed || former < 0 {
		return -1
	}
	return former - before
}

// NewEraser makes no call.
func (c *Catalog) NewEraser(d dataset.Dataset, req dataset.ErasureRequest) *Eraser {
	ids := map[string]bool{}
	for _, id := range req.IDs {
		ids[id] = true
	}
	req.IDs = slices.Sorted(maps.Keys(ids))
	return &Eraser{
		ErasureRequest: req, UID: d.UID, catalog: c, target: Target{Project: d.Project, Name: d.Name},
		ids: ids, uploads: &uploads{discard: req.DryRun}, cuts: map[string]Cut{},
	}
}

// Erases reports whether an id is one of the erasure's.
func (e *Eraser) Erases(id string) bool { return e.ids[id] }

// Cut returns a snapshot without the items. That is the snapshot itself if it has none of them.
func (e *Eraser) Cut(ctx context.Context, pin Pin) (Cut, error) {
	if cut, ok := e.cuts[pin.Manifest.Key]; ok {
		return cut, nil
	}
	base, err := e.catalog.Open(ctx, pin)
	if err != nil {
		return Cut{}, err
	}
	var cut Cut
	// No item is new, so each carries its own revision and the builder needs none.
	out, suspect := newBuilder(ctx, base, 0, e.uploads), mayHold(e.IDs)
	for i, ref := range base.chunks {
		if suspect(ref) {
			err = e.cutChunk(out, ref, base.starts[i], &cut)
		} else {
			err = out.keep(ref)
		}
		if err != nil {
			_ = out.group.Wait() // the cut has failed already
			return Cut{}, err
		}
	}
	result, err := out.finish(base.Version.Layout)
	if err != nil {
		return Cut{}, err
	}
	cut.Pin, cut.Contents = result.Pin, result.Version.Contents
	e.cuts[pin.Manifest.Key] = cut
	return cut, nil
}

func (e *Eraser) cutChunk(out *builder, ref chunkRef, start int, cut *Cut) error {
	entries, err := out.base.load(out.ctx, ref)
	for i := 0; err == nil && i < len(entries); i++ {
		if e.ids[entries[i].ID] {
			cut.Removed = append(cut.Removed, start+i)
		} else {
			err = out.add(entries[i])
		}
	}
	return err
}

// write logs a step of the erasure. A dry run works out the step and drops it.
func (e *Eraser) write(ctx context.Context, action string, change func(*draft) error) error {
	_, err := write(ctx, e.catalog, e.target, operation{action: action}, func(d *draft) (struct{}, error) {
		if d.Dataset.UID != e.UID {
			return struct{}{}, fault.New(fault.Conflict, "dataset %q was deleted and created again meanwhile", e.target.Name)
		}
		err := change(d)
		d.unchanged = d.unchanged || e.DryRun
		return struct{}{}, err
	})
	return err
}

// FromDraft returns how many of the items the draft had.
func (e *Eraser) FromDraft(ctx context.Context) (removed int, err error) {
	err = e.write(ctx, "erase", func(d *draft) error {
		cut, err := e.Cut(ctx, Pin{e.UID, d.Manifest})
		if removed = len(cut.Removed); removed > 0 {
			d.point(&Snapshot{Pin: cut.Pin, Version: dataset.Version{Layout: d.Dataset.Layout, Contents: cut.Contents}})
			d.RemovedAt = d.Dataset.Revision
		}
		d.detail = fmt.Sprintf("%d named, %d in the draft: %s", len(e.IDs), removed, e.Reason)
		return err
	})
	return removed, err
}

// FromVersions returns the versions that had some of the items, newest first.
func (e *Eraser) FromVersions(ctx context.Context) ([]dataset.ErasedVersion, error) {
	changed := []dataset.ErasedVersion{}
	for doc, err := range store.Scan[versionRecord](ctx, e.catalog.Store, newestVersions(e.UID)) {
		var cut Cut
		if err == nil {
			cut, err = e.Cut(ctx, Pin{e.UID, doc.Value.Manifest})
		}
		if err == nil && cut.Removed != nil {
			v := doc.Value.Version
			changed = append(changed, dataset.ErasedVersion{Number: v.Number, Items: len(cut.Removed), FormerDigest: v.Digest, Digest: cut.Contents.Digest})
			err = e.replaceVersion(ctx, doc.Value, cut)
		}
		if err != nil {
			return nil, err
		}
	}
	return changed, nil
}

func (e *Eraser) replaceVersion(ctx context.Context, former versionRecord, cut Cut) error {
	return e.write(ctx, "erase from version", func(d *draft) error {
		doc, err := store.GetOrZero[versionRecord](ctx, e.catalog.Store, versionKey(e.UID, former.Version.Number))
		if d.unchanged = doc.Value.Manifest != former.Manifest; err != nil || d.unchanged {
			return err
		}
		v := &doc.Value.Version
		v.Erasures = append(v.Erasures, dataset.Erasure{
			Author: string(access.From(ctx)), Time: d.now, Reason: e.Reason, Items: len(cut.Removed), FormerDigest: v.Digest,
		})
		v.Contents, doc.Value.Manifest = cut.Contents, cut.Pin.Manifest
		if v.Number == d.Dataset.LatestVersion {
			d.LatestDigest = v.Digest
		}
		d.detail, d.writes = fmt.Sprintf("version %d: %d removed", v.Number, len(cut.Removed)), []store.Write{doc.Put()}
		return nil
	})
}

// Fence makes every write that has begun fail, so that what it has stored so far can be deleted.
// It returns the dataset's record as it then is.
func (e *Eraser) Fence(ctx context.Context) ([]byte, error) {
	err := e.write(ctx, "purge", func(d *draft) error {
		d.Purges++
		d.detail = "removing what the erasure replaced"
		return nil
	})
	if err != nil {
		return nil, err
	}
	record, err := e.catalog.Store.Records.Get(ctx, headKey(e.target))
	return record.Data, err
}

// CheckGone fails if the draft, a version or one of pins still has one of the items.
func (e *Eraser) CheckGone(ctx context.Context, pins []Pin) error {
	pins, err := e.withRoots(ctx, pins)
	for i := 0; err == nil && i < len(pins); i++ {
		var cut Cut
		if cut, err = e.Cut(ctx, pins[i]); cut.Removed != nil {
			err = fault.New(fault.Conflict, "a write or a run brought an item back meanwhile")
		}
	}
	return err
}

// withRoots adds the draft and the versions to pins.
func (e *Eraser) withRoots(ctx context.Context, pins []Pin) ([]Pin, error) {
	h, err := e.catalog.existing(ctx, e.target)
	if err != nil {
		return nil, err
	}
	roots, err := e.catalog.pins(ctx, h)
	return append(roots, pins...), err
}
