package catalog

import (
	"context"
	"errors"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/store"
)

// IsVersion reports whether a record is a version's.
func IsVersion(key store.Key) bool {
	q := newestVersions(key.Partition)
	return key.Table == q.Table && strings.HasPrefix(key.Sort, q.Prefix)
}

// Freeze has read look at a dataset's records while no write to it lands, and returns the dataset's own record.
// read runs again if a write that had begun gets in.
func (c *Catalog) Freeze(ctx context.Context, t Target, read func(dataset.Dataset) error) (record []byte, err error) {
	err = c.Alone(ctx, t, func(ctx context.Context) error {
		return store.UntilSettled(ctx, func() error {
			before, err := c.read(ctx, t)
			if err != nil {
				return err
			}
			if !before.Value.Exists {
				return notFound(t)
			}
			if err := read(before.Value.Dataset); err != nil {
				return err
			}
			after, err := c.Store.Records.Get(ctx, before.Key)
			if record = after.Data; err == nil && after.Tag != before.Tag {
				err = store.ErrConflict
			}
			return err
		})
	})
	return record, err
}

// SuccessorUID returns a new UID for a restored dataset. It begins alike, so that the exports which were made before
// the backup are still known as this dataset's.
func SuccessorUID(former string) string { return former[:markedUID] + store.NewID()[markedUID:] }

// CheckRestorable refuses a name that is taken, and tags that keep the caller out.
// already reports that the name is taken by what the same backup restored.
func (c *Catalog) CheckRestorable(ctx context.Context, t Target, tags map[string]string, backup string) (already bool, _ error) {
	doc, err := c.read(ctx, t)
	switch {
	case err != nil:
		return false, err
	case doc.Value.Exists && backup != "" && doc.Value.Backup == backup:
		return true, nil
	case doc.Value.Exists:
		return false, NameTaken(t)
	}
	return false, c.admit(ctx, dataset.Dataset{Name: t.Name, Spec: dataset.Spec{Tags: tags}})
}

// NameTaken refuses to restore over a dataset.
func NameTaken(t Target) error {
	return fault.New(fault.Conflict, "dataset %q already exists in project %q, and a restore never overwrites", t.Name, t.Project).
		Advise("restore into another %s, pick the others with %s, or delete it first", fault.Parameter("project"), fault.Parameter("dataset"))
}

func graveKey(uid string) store.Key {
	return store.Key{Table: store.Drafts, Partition: gravePartition, Sort: uid}
}

// Reserve has the sweep remove whatever is stored under a new UID, unless Install follows within a day.
func (c *Catalog) Reserve(ctx context.Context, uid string) error {
	return c.Store.Commit(ctx, store.Put(graveKey(uid), "", Grave{UID: uid, DeletedAt: c.Now().UTC()}))
}

// Install gives a free name to what a restore has stored under a UID, once every digest has been checked against the
// items. record is what Freeze returned.
func (c *Catalog) Install(ctx context.Context, t Target, uid string, record []byte, backup string) error {
	h, err := store.Decode[head](record)
	if err == nil {
		err = c.checkRestored(ctx, t, uid, h)
	}
	if damage, ok := errors.AsType[*fault.Error](err); ok && damage.Code == fault.Internal {
		return fault.New(fault.Invalid, "the backup's dataset %q does not verify: %s", t.Name, damage.Message)
	} else if err != nil {
		return err
	}
	t.IfMatch = 0
	_, err = write(ctx, c, t, operation{action: "restore backup", request: uid, creates: true}, func(d *draft) (struct{}, error) {
		if d.Exists {
			return struct{}{}, NameTaken(t)
		}
		// Numbers and revisions that the name has had are not used again.
		last, revision := max(h.LastVersion, d.LastVersion), max(h.Dataset.Revision, d.Dataset.Revision)
		d.head = h
		d.LastVersion, d.Dataset.Revision, d.Dataset.Project, d.Backup = last, revision, t.Project, backup
		d.detail = "sha256:" + backup
		d.writes = []store.Write{{Key: graveKey(uid), Expect: store.AnyTag, Delete: true}}
		return struct{}{}, c.admit(ctx, d.Dataset)
	})
	return err
}

func (c *Catalog) checkRestored(ctx context.Context, t Target, uid string, h head) error {
	logged, err := c.Store.Records.List(ctx, store.Query{Table: store.Drafts, Partition: uid, Prefix: "log#", Descending: true, Limit: 1})
	if err != nil {
		return err
	}
	if !h.Exists || h.Dataset.Name != t.Name || h.Dataset.UID != uid || len(logged) > 0 && logged[0].Key != logKey(uid, h.LogEntries) {
		return fault.New(fault.Internal, "its records do not belong together")
	}
	if err := h.Dataset.Validate(); err != nil {
		return err
	}
	roots, err := c.roots(ctx, h)
	sound := map[string]bool{}
	for i := 0; err == nil && i < len(roots); i++ {
		if !strings.HasPrefix(roots[i].Manifest.Key, Folder(uid)) {
			return fault.New(fault.Internal, "%s points outside the backup", roots[i].Version.Ref())
		}
		err = c.verify(ctx, Pin{uid, roots[i].Manifest}, roots[i].Version.Digest, sound, nil)
	}
	return err
}
