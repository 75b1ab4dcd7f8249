// Package catalog keeps datasets: a draft that changes atomically, and immutable versions.
//
// Items live in immutable chunks, listed by a manifest. A dataset is one record that points to its draft's
// manifest; a write makes new chunks and a new manifest, then swaps that record conditionally.
package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/store"
)

// Catalog is the datasets of every project. Every method that takes a Target applies Rules to the context's caller.
type Catalog struct {
	Store store.Store
	Rules access.Rules
	// ARNPrefix is what precedes "/projects/P/datasets/D" in a dataset's ARN.
	ARNPrefix string
	// Events may be nil.
	Events Announcer
	Now    func() time.Time
}

// Announcer tells the world about new versions.
type Announcer interface {
	// VersionPublished returns the record of an undelivered event, which is committed with the version.
	VersionPublished(d dataset.Dataset, v dataset.Version) store.Write
	// Deliver sends the event once it is committed. It leaves one that it cannot send for a later try.
	Deliver(ctx context.Context, event store.Write)
}

// Target names a dataset and, for a write, its conditions.
type Target struct {
	Project string `json:"project"`
	Name    string `json:"name"`
	// IfMatch, unless zero, is the revision that the draft must be at.
	IfMatch int64 `json:"if_match,omitempty"`
	// Key, unless empty, makes a repeat of the write within a day return the first one's result.
	Key string `json:"key,omitempty"`
}

// Path returns "project/name".
func (t Target) Path() string { return t.Project + "/" + t.Name }

// head is a dataset's one mutable record. It outlives the dataset, so that numbers are never reused under a name.
type head struct {
	Dataset  dataset.Dataset `json:"dataset"`
	Exists   bool            `json:"exists"`
	Manifest store.Object    `json:"manifest"`
	// LastVersion is the highest number ever published.
	LastVersion  int    `json:"last_version"`
	LatestDigest string `json:"latest_digest,omitempty"`
	LogEntries   int64  `json:"log_entries"`
	// The last revisions that restored a version and that removed an item, for recognising old exports.
	RestoredAt int64 `json:"restored_at,omitempty"`
	RemovedAt  int64 `json:"removed_at,omitempty"`
	// Purges counts the times that an erasure deleted every unreferenced chunk, even those of writes under way.
	Purges int `json:"purges,omitempty"`
	// Backup is the checksum of the backup that the dataset was restored from.
	Backup string `json:"backup,omitempty"`
}

const (
	headPartition  = "datasets"
	gravePartition = "graves"
)

func headKey(t Target) store.Key {
	return store.Key{Table: store.Drafts, Partition: headPartition, Sort: t.Path()}
}

// read returns the dataset's record, whether or not the dataset exists.
func (c *Catalog) read(ctx context.Context, t Target) (store.Doc[head], error) {
	if err := dataset.CheckName("project", t.Project); err != nil {
		return store.Doc[head]{}, err
	}
	if err := dataset.CheckName("dataset", t.Name); err != nil {
		return store.Doc[head]{}, err
	}
	doc, err := store.GetOrZero[head](ctx, c.Store, headKey(t))
	if err == nil && doc.Value.Exists {
		err = c.admit(ctx, doc.Value.Dataset)
	}
	return doc, err
}

func (c *Catalog) admit(ctx context.Context, d dataset.Dataset) error {
	if rule, blocked := c.Rules.Blocking(ctx, d.Tags); blocked {
		return fault.New(fault.Forbidden, "datasets tagged %s=%s, such as %q, are kept for certain roles; use one of those, or add yours to the stack's tag rule", rule.Key, rule.Value, d.Name)
	}
	return nil
}

func (c *Catalog) existing(ctx context.Context, t Target) (head, error) {
	doc, err := c.read(ctx, t)
	if err == nil && !doc.Value.Exists {
		err = notFound(t)
	}
	return doc.Value, err
}

func notFound(t Target) error {
	return fault.New(fault.NotFound, "project %q has no dataset %q", t.Project, t.Name).
		Advise("%s shows those it has", fault.Action("dataset list"))
}

func (c *Catalog) describe(h head) dataset.Dataset {
	d := h.Dataset
	d.ARN = fmt.Sprintf("%s/projects/%s/datasets/%s", c.ARNPrefix, d.Project, d.Name)
	d.Modified = d.Digest != h.LatestDigest
	return d
}

// Find returns a dataset.
func (c *Catalog) Find(ctx context.Context, t Target) (dataset.Dataset, error) {
	h, err := c.existing(ctx, t)
	if err != nil {
		return dataset.Dataset{}, err
	}
	return c.describe(h), nil
}

// Admit refuses a caller whom the rules keep from the dataset. One that does not exist admits everyone.
func (c *Catalog) Admit(ctx context.Context, t Target) error {
	_, err := c.read(ctx, t)
	return err
}

// List returns a project's datasets by name, without those that the rules keep from the caller.
// Each of tags is "key" or "key=value", and all must match.
func (c *Catalog) List(ctx context.Context, project string, tags []string, p store.Paging) (dataset.Page[dataset.Dataset], error) {
	if err := dataset.CheckName("project", project); err != nil {
		return dataset.Page[dataset.Dataset]{}, err
	}
	q := store.Query{Table: store.Drafts, Partition: headPartition, Prefix: project + "/"}
	return store.List(ctx, c.Store, q, p, func(h head) (dataset.Dataset, bool) {
		lacks := func(tag string) bool {
			key, want, exact := strings.Cut(tag, "=")
			value, ok := h.Dataset.Tags[key]
			return !ok || exact && value != want
		}
		return c.describe(h), h.Exists && !slices.ContainsFunc(tags, lacks) && c.admit(ctx, h.Dataset) == nil
	})
}

// Projects returns the names of the projects that have a dataset, in order.
func (c *Catalog) Projects(ctx context.Context) ([]string, error) {
	names := []string{}
	for doc, err := range store.Scan[head](ctx, c.Store, store.Query{Table: store.Drafts, Partition: headPartition}) {
		if err != nil {
			return nil, err
		}
		if doc.Value.Exists {
			names = append(names, doc.Value.Dataset.Project)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Create makes an empty dataset.
func (c *Catalog) Create(ctx context.Context, t Target, spec dataset.Spec) (dataset.Dataset, error) {
	uid := store.NewID()
	return write(ctx, c, t, operation{action: "create", request: fingerprint(spec), creates: true}, func(d *draft) (dataset.Dataset, error) {
		if err := d.create(ctx, uid, spec); err != nil {
			return dataset.Dataset{}, err
		}
		empty, err := newBuilder(ctx, &Snapshot{store: d.store, Pin: Pin{UID: uid}}, d.next(), nil).finish(d.Dataset.Layout)
		if err != nil {
			return dataset.Dataset{}, err
		}
		d.point(empty)
		return c.describe(d.head), nil
	})
}

// create turns the record of a name that is free into that of a new dataset with no manifest yet.
func (d *draft) create(ctx context.Context, uid string, spec dataset.Spec) error {
	if d.Exists {
		return fault.New(fault.Conflict, "dataset %q already exists; import into it, or pick another name", d.target.Name)
	}
	if spec.Schema == "" {
		spec.Schema = dataset.Scenarios
		if len(spec.Columns) > 0 {
			spec.Schema = dataset.Table
		}
	}
	if err := spec.Validate(); err != nil {
		return err
	}
	d.head = head{Exists: true, LastVersion: d.LastVersion, Dataset: dataset.Dataset{
		Project: d.target.Project, Name: d.target.Name, UID: uid, Spec: spec, Revision: d.Dataset.Revision,
		CreatedBy: string(access.From(ctx)), CreatedAt: d.now, UpdatedAt: d.now,
	}}
	return d.catalog.admit(ctx, d.Dataset)
}

// Update changes a dataset's title, description or tags.
func (c *Catalog) Update(ctx context.Context, t Target, u dataset.Update) (dataset.Dataset, error) {
	return write(ctx, c, t, operation{action: "update", request: fingerprint(u)}, func(d *draft) (dataset.Dataset, error) {
		spec := &d.Dataset.Spec
		if seen := u.Seen; seen != nil && (seen.Title != spec.Title || seen.Description != spec.Description || !maps.Equal(seen.Tags, spec.Tags)) {
			return dataset.Dataset{}, fault.New(fault.Conflict, "someone changed the title, description or tags of %q; read them again and redo your change", t.Name)
		}
		var changed []string
		if u.Title != nil {
			spec.Title, changed = *u.Title, append(changed, "title")
		}
		if u.Description != nil {
			spec.Description, changed = *u.Description, append(changed, "description")
		}
		if spec.Tags == nil {
			spec.Tags = map[string]string{}
		}
		for _, key := range u.RemoveTags {
			if _, ok := spec.Tags[key]; ok {
				delete(spec.Tags, key)
				changed = append(changed, "removed tag "+key)
			}
		}
		for _, key := range slices.Sorted(maps.Keys(u.SetTags)) {
			spec.Tags[key] = u.SetTags[key]
			changed = append(changed, "tag "+key+"="+u.SetTags[key])
		}
		d.detail, d.unchanged = strings.Join(changed, ", "), len(changed) == 0
		return c.describe(d.head), spec.Validate()
	})
}

// Delete removes a dataset with its versions and runs. The sweep reclaims their storage.
func (c *Catalog) Delete(ctx context.Context, t Target) (dataset.Dataset, error) {
	return write(ctx, c, t, operation{action: "delete"}, func(d *draft) (dataset.Dataset, error) {
		deleted := c.describe(d.head)
		d.Exists = false
		d.Dataset = dataset.Dataset{UID: deleted.UID, Revision: deleted.Revision}
		d.writes = append(d.writes, store.Put(graveKey(deleted.UID), "", Grave{UID: deleted.UID, DeletedAt: d.now}))
		return deleted, nil
	})
}

// Log returns who wrote what, newest first.
func (c *Catalog) Log(ctx context.Context, t Target, p store.Paging) (dataset.Page[dataset.LogEntry], error) {
	h, err := c.existing(ctx, t)
	if err != nil {
		return dataset.Page[dataset.LogEntry]{}, err
	}
	q := store.Query{Table: store.Drafts, Partition: h.Dataset.UID, Prefix: "log#", Descending: true}
	return store.List(ctx, c.Store, q, p, func(e dataset.LogEntry) (dataset.LogEntry, bool) { return e, true })
}

// Record logs a write that changes neither draft nor versions, such as an approval, and commits it with the entry.
// writes is called again if the commit conflicts.
func (c *Catalog) Record(ctx context.Context, t Target, action, detail string, writes func(dataset.Dataset) ([]store.Write, error)) error {
	_, err := write(ctx, c, t, operation{action: action, request: detail}, func(d *draft) (_ struct{}, err error) {
		d.detail = detail
		d.writes, err = writes(c.describe(d.head))
		return struct{}{}, err
	})
	return err
}
