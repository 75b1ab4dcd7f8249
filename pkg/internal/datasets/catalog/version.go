package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/store"
)

type versionRecord struct {
	Version  dataset.Version `json:"version"`
	Manifest store.Object    `json:"manifest"`
}

func versionKey(uid string, number int) store.Key {
	return store.Key{Table: store.Versions, Partition: uid, Sort: fmt.Sprintf("version#%010d", number)}
}

// labelKey holds a version's number. It outlives the version, so a label never comes to mean something else.
func labelKey(uid, label string) store.Key {
	return store.Key{Table: store.Versions, Partition: uid, Sort: "label#" + label}
}

func newestVersions(uid string) store.Query {
	return store.Query{Table: store.Versions, Partition: uid, Prefix: "version#", Descending: true}
}

func (h head) draftVersion() versionRecord {
	d := h.Dataset
	return versionRecord{dataset.Version{Dataset: d.Name, Layout: d.Layout, Contents: d.Contents, Revision: d.Revision, CreatedAt: d.UpdatedAt}, h.Manifest}
}

// Resolve finds a version, given as in a dataset.Ref, without reading its items.
func (c *Catalog) Resolve(ctx context.Context, t Target, version string) (dataset.Version, Pin, error) {
	h, err := c.existing(ctx, t)
	if err != nil {
		return dataset.Version{}, Pin{}, err
	}
	record, err := c.resolve(ctx, h, version)
	return record.Version, Pin{h.Dataset.UID, record.Manifest}, err
}

func (c *Catalog) resolve(ctx context.Context, h head, version string) (versionRecord, error) {
	d := h.Dataset
	if version == "" || version == dataset.Draft {
		return h.draftVersion(), nil
	}
	if _, err := dataset.ParseRef(d.Name+"@"+version, ""); err != nil {
		return versionRecord{}, err
	}
	number, err := strconv.Atoi(version)
	switch {
	case version == dataset.Latest && d.LatestVersion == 0:
		return versionRecord{}, fault.New(fault.NotFound, "dataset %q has no version yet", d.Name).
			Advise("run %s, or use %s@draft", fault.Action("dataset publish", d.Name), fault.Words(d.Name))
	case version == dataset.Latest:
		number = d.LatestVersion
	case err != nil:
		label, err := store.GetOrZero[int](ctx, c.Store, labelKey(d.UID, version))
		if err != nil {
			return versionRecord{}, err
		}
		number = label.Value
	}
	doc, err := store.Get[versionRecord](ctx, c.Store, versionKey(d.UID, number))
	if errors.Is(err, store.ErrNotFound) {
		err = fault.New(fault.NotFound, "dataset %q has no version %s", d.Name, version).
			Advise("%s shows those it has", fault.Action("dataset versions", d.Name))
	}
	return doc.Value, err
}

// Versions lists a dataset's versions, newest first.
func (c *Catalog) Versions(ctx context.Context, t Target, p store.Paging) (dataset.Page[dataset.Version], error) {
	h, err := c.existing(ctx, t)
	if err != nil {
		return dataset.Page[dataset.Version]{}, err
	}
	return store.List(ctx, c.Store, newestVersions(h.Dataset.UID), p, func(r versionRecord) (dataset.Version, bool) { return r.Version, true })
}

// Publish makes the draft the next version. It reads no item, so its cost does not depend on their number.
func (c *Catalog) Publish(ctx context.Context, t Target, p dataset.Publication) (dataset.Version, error) {
	if err := p.Validate(); err != nil {
		return dataset.Version{}, err
	}
	return write(ctx, c, t, operation{action: "publish", request: fingerprint(p)}, func(d *draft) (dataset.Version, error) {
		record := d.draftVersion()
		v := &record.Version
		v.Number, v.Publication, v.Author = d.LastVersion+1, p, string(access.From(ctx))
		if p.Label != "" {
			label, err := store.GetOrZero[int](ctx, c.Store, labelKey(d.Dataset.UID, p.Label))
			if err != nil {
				return *v, err
			}
			if label.Tag != "" {
				return *v, fault.New(fault.Conflict, "label %q was given to version %d; pick another", p.Label, label.Value)
			}
			label.Value = v.Number
			d.writes = append(d.writes, label.Put())
		}
		d.addVersion(record, "")
		if c.Events != nil {
			d.event = new(c.Events.VersionPublished(c.describe(d.head), *v))
		}
		return *v, nil
	})
}

// addVersion takes the tag of the record that it replaces, or "".
func (d *draft) addVersion(record versionRecord, replaces string) {
	number := record.Version.Number
	d.LastVersion = max(d.LastVersion, number)
	if number >= d.Dataset.LatestVersion {
		d.Dataset.LatestVersion, d.LatestDigest = number, record.Version.Digest
	}
	d.detail = fmt.Sprintf("version %d", number)
	d.writes = append(d.writes, store.Put(versionKey(d.Dataset.UID, number), replaces, record))
}

// Adopt publishes the draft as a copy of another catalog's version, under the same number.
// It replaces a copy that was made before an erasure.
func (c *Catalog) Adopt(ctx context.Context, t Target, original dataset.Version) error {
	_, err := write(ctx, c, t, operation{action: "copy"}, func(d *draft) (struct{}, error) {
		if d.Dataset.Digest != original.Digest {
			return struct{}{}, fault.New(fault.Conflict, "the copy of %s does not have the original's digest; try again", original.Ref())
		}
		doc, err := store.GetOrZero[versionRecord](ctx, c.Store, versionKey(d.Dataset.UID, original.Number))
		outdated := func(e dataset.Erasure) bool { return e.FormerDigest == doc.Value.Version.Digest }
		if d.unchanged = doc.Tag != "" && !slices.ContainsFunc(original.Erasures, outdated); !d.unchanged {
			d.addVersion(versionRecord{original, d.Manifest}, doc.Tag)
		}
		return struct{}{}, err
	})
	return err
}

// Restore makes the draft equal to a version.
func (c *Catalog) Restore(ctx context.Context, t Target, version string) (dataset.Dataset, error) {
	return write(ctx, c, t, operation{action: "restore", request: version}, func(d *draft) (dataset.Dataset, error) {
		record, err := c.published(ctx, d.head, version)
		if err != nil {
			return dataset.Dataset{}, err
		}
		if d.unchanged = record.Manifest == d.Manifest; !d.unchanged {
			d.point(&Snapshot{Pin: Pin{Manifest: record.Manifest}, Version: record.Version})
			d.RestoredAt, d.detail = d.Dataset.Revision, fmt.Sprintf("version %d", record.Version.Number)
		}
		return c.describe(d.head), nil
	})
}

func (c *Catalog) published(ctx context.Context, h head, version string) (versionRecord, error) {
	record, err := c.resolve(ctx, h, version)
	if err == nil && record.Version.Number == 0 {
		err = fault.New(fault.Invalid, "name a published version, such as %s@1", h.Dataset.Name)
	}
	return record, err
}

// DeleteVersion removes a version. Its number and label are never used again, and its runs keep their items.
func (c *Catalog) DeleteVersion(ctx context.Context, t Target, version string) (dataset.Version, error) {
	return write(ctx, c, t, operation{action: "delete version", request: version}, func(d *draft) (dataset.Version, error) {
		record, err := c.published(ctx, d.head, version)
		if err != nil {
			return dataset.Version{}, err
		}
		number := record.Version.Number
		d.detail, d.Dataset.LatestVersion, d.LatestDigest = fmt.Sprintf("version %d", number), 0, ""
		d.writes = append(d.writes, store.Write{Key: versionKey(d.Dataset.UID, number), Expect: store.AnyTag, Delete: true})
		q := newestVersions(d.Dataset.UID)
		q.Limit = 2
		for doc, err := range store.Scan[versionRecord](ctx, c.Store, q) {
			if other := doc.Value.Version; err != nil || other.Number != number {
				d.Dataset.LatestVersion, d.LatestDigest = other.Number, other.Digest
				return record.Version, err
			}
		}
		return record.Version, nil
	})
}
