package catalog

import (
	"context"
	"crypto/sha256"
	"errors"
	"iter"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/store"
)

// Grave marks a deleted dataset whose records are still to be removed.
type Grave struct {
	UID       string    `json:"uid"`
	DeletedAt time.Time `json:"deleted_at"`
}

// Graves yields every one, with the key to delete when it has been cleared.
func (c *Catalog) Graves(ctx context.Context) iter.Seq2[store.Doc[Grave], error] {
	return store.Scan[Grave](ctx, c.Store, store.Query{Table: store.Drafts, Partition: gravePartition})
}

// roots returns the draft and every version.
func (c *Catalog) roots(ctx context.Context, h head) ([]versionRecord, error) {
	roots := []versionRecord{h.draftVersion()}
	for doc, err := range store.Scan[versionRecord](ctx, c.Store, newestVersions(h.Dataset.UID)) {
		if err != nil {
			return nil, err
		}
		roots = append(roots, doc.Value)
	}
	return roots, nil
}

// Holding is the snapshots of one dataset's draft and versions, or why they cannot be told.
type Holding struct {
	// Path is "project/name". UID is empty if even the dataset's own record is damaged.
	Path, UID string
	Pins      []Pin
	Err       error
}

// Holdings returns those of every dataset in every project.
func (c *Catalog) Holdings(ctx context.Context) (all []Holding, _ error) {
	for record, err := range c.Store.Raw(ctx, store.Query{Table: store.Drafts, Partition: headPartition}) {
		if err != nil {
			return nil, err
		}
		h, err := store.Decode[head](record.Data)
		if err != nil {
			all = append(all, Holding{Path: record.Key.Sort, Err: err})
		} else if h.Exists {
			pins, err := c.pins(ctx, h)
			all = append(all, Holding{record.Key.Sort, h.Dataset.UID, pins, err})
		}
	}
	return all, nil
}

func (c *Catalog) pins(ctx context.Context, h head) (pins []Pin, _ error) {
	roots, err := c.roots(ctx, h)
	for _, root := range roots {
		pins = append(pins, Pin{h.Dataset.UID, root.Manifest})
	}
	return pins, err
}

// Mark adds to keys every blob that the pin needs. It skips the manifests and pages that keys already has.
func (c *Catalog) Mark(ctx context.Context, pin Pin, keys map[string]bool) error {
	if keys[pin.Manifest.Key] {
		return nil
	}
	m, err := store.GetObject[manifest](ctx, c.Store, pin.Manifest)
	if err != nil {
		return err
	}
	keys[pin.Manifest.Key] = true
	for _, object := range m.Pages {
		if keys[object.Key] {
			continue
		}
		chunks, err := store.GetObject[[]chunkRef](ctx, c.Store, object)
		if err != nil {
			return err
		}
		keys[object.Key] = true
		for _, ref := range chunks {
			keys[ref.Key] = true
		}
	}
	return nil
}

// Verify recomputes the digest of the draft and of every version from the stored items.
// inspect, which may be nil, sees each item of each chunk once, and can report more damage.
func (c *Catalog) Verify(ctx context.Context, t Target, inspect func(*Snapshot, dataset.Item) error) (dataset.Verification, error) {
	report := dataset.Verification{Damaged: []fault.Problem{}}
	h, err := c.existing(ctx, t)
	if err != nil {
		return report, err
	}
	roots, err := c.roots(ctx, h)
	if err != nil {
		return report, err
	}
	sound := map[string]bool{}
	for _, root := range roots {
		ref := root.Version.Ref().String()
		report.Checked = append(report.Checked, ref)
		err := c.verify(ctx, Pin{h.Dataset.UID, root.Manifest}, root.Version.Digest, sound, inspect)
		if damage, ok := errors.AsType[*fault.Error](err); ok && damage.Code != fault.Unavailable {
			report.Damaged = append(report.Damaged, fault.Problem{Field: ref, Message: damage.Message})
		} else if err != nil {
			return report, err
		}
	}
	return report, nil
}

func (c *Catalog) verify(ctx context.Context, pin Pin, want string, sound map[string]bool, inspect func(*Snapshot, dataset.Item) error) error {
	s, err := c.Open(ctx, pin)
	if err != nil {
		return err
	}
	unread := s.chunksWhere(func(ref chunkRef) bool { return !sound[ref.Key+ref.Content] })
	for entries, err := range s.loadAll(ctx, unread) {
		var hashes []byte
		for i := 0; err == nil && i < len(entries); i++ {
			h := sha256.Sum256(entries[i].Data)
			if hashes = append(hashes, h[:]...); inspect != nil {
				err = inspect(s, entries[i].Item)
			}
		}
		if err != nil {
			return err
		}
		if store.Sum(hashes) != unread[0].Content {
			return fault.New(fault.Internal, "the items in %s are not those that its manifest lists; restore it from a backup", unread[0].Key)
		}
		sound[unread[0].Key+unread[0].Content], unread = true, unread[1:]
	}
	if got := digest(s.Version.Layout, s.chunks); got != want {
		return fault.New(fault.Internal, "its items have the digest %s, but it was recorded as %s; restore it from a backup", got, want)
	}
	return nil
}
