package catalog

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sort"
	"sync"

	"golang.org/x/sync/errgroup"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/store"
)

// manifest is the root of a snapshot. Its chunks are listed in pages, so an edit rewrites one page and not all.
type manifest struct {
	Layout   dataset.Layout   `json:"layout"`
	Contents dataset.Contents `json:"contents"`
	Pages    []store.Object   `json:"pages"`
}

type page struct {
	object store.Object
	chunks []chunkRef
}

// Pin addresses a snapshot. The sweep must be told of pins that are kept longer than a day.
type Pin struct {
	UID      string       `json:"uid"`
	Manifest store.Object `json:"manifest"`
}

// Folder is where the chunks, pages and manifests of the dataset with a UID are stored.
func Folder(uid string) string { return "data/" + uid + "/" }

func (p Pin) folder() string { return Folder(p.UID) }

// Snapshot is the items of one version or draft revision. It never changes.
type Snapshot struct {
	Pin
	Version dataset.Version

	store  store.Store
	pages  []page
	chunks []chunkRef
	// starts has the position of each chunk's first item.
	starts []int
	// inUse has a *sharedChunk for each chunk that a cursor has read, by index.
	inUse sync.Map
}

// Open reads the snapshot that a pin addresses. Of its Version only the layout and contents are set.
func (c *Catalog) Open(ctx context.Context, pin Pin) (*Snapshot, error) {
	m, err := store.GetObject[manifest](ctx, c.Store, pin.Manifest)
	if err != nil {
		return nil, err
	}
	return c.openPages(ctx, pin, m)
}

func (c *Catalog) openPages(ctx context.Context, pin Pin, m manifest) (*Snapshot, error) {
	pages := make([]page, len(m.Pages))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i, object := range m.Pages {
		group.Go(func() error {
			chunks, err := store.GetObject[[]chunkRef](ctx, c.Store, object)
			pages[i] = page{object, chunks}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return newSnapshot(c.Store, pin, m, pages), nil
}

func newSnapshot(s store.Store, pin Pin, m manifest, pages []page) *Snapshot {
	snapshot := &Snapshot{Pin: pin, Version: dataset.Version{Layout: m.Layout, Contents: m.Contents}, store: s, pages: pages}
	position := 0
	for _, p := range pages {
		for _, chunk := range p.chunks {
			snapshot.chunks = append(snapshot.chunks, chunk)
			snapshot.starts = append(snapshot.starts, position)
			position += chunk.Items
		}
	}
	return snapshot
}

// Snapshot reads a version, given as in a dataset.Ref.
func (c *Catalog) Snapshot(ctx context.Context, t Target, version string) (*Snapshot, error) {
	v, pin, err := c.Resolve(ctx, t, version)
	if err != nil {
		return nil, err
	}
	s, err := c.Open(ctx, pin)
	if err == nil {
		s.Version = v
	}
	return s, err
}

// ExportMark is the value of dataset.RevisionColumn in an export of this snapshot.
func (s *Snapshot) ExportMark() string {
	return fmt.Sprintf("%s%d", exportMarkPrefix(s.UID), s.Version.Revision)
}

// markedUID is how much of a UID an export's mark has.
const markedUID = 6

func exportMarkPrefix(uid string) string { return "rev-" + uid[:markedUID] + "-" }

func (s *Snapshot) load(ctx context.Context, ref chunkRef) ([]entry, error) {
	content, err := s.store.GetBytes(ctx, ref.Object)
	if err != nil {
		return nil, err
	}
	return decodeChunk(ref, content)
}

// loadAll yields the chunks' entries in order, reading a few chunks ahead.
func (s *Snapshot) loadAll(ctx context.Context, refs []chunkRef) iter.Seq2[[]entry, error] {
	type loaded struct {
		entries []entry
		err     error
	}
	return func(yield func([]entry, error) bool) {
		var ahead []chan loaded
		for next, window := 0, 1; next < len(refs) || len(ahead) > 0; window = min(window+1, 6) {
			for ; next < len(refs) && len(ahead) < window; next++ {
				result, ref := make(chan loaded, 1), refs[next]
				ahead = append(ahead, result)
				go func() {
					entries, err := s.load(ctx, ref)
					result <- loaded{entries, err}
				}()
			}
			first := <-ahead[0]
			ahead = slices.Delete(ahead, 0, 1)
			if !yield(first.entries, first.err) || first.err != nil {
				return
			}
		}
	}
}

func (s *Snapshot) itemsOf(ctx context.Context, refs []chunkRef, skip int) iter.Seq2[dataset.Item, error] {
	return func(yield func(dataset.Item, error) bool) {
		skip := skip
		for entries, err := range s.loadAll(ctx, refs) {
			if err != nil {
				yield(dataset.Item{}, err)
				return
			}
			for _, e := range entries[skip:] {
				if !yield(e.Item, nil) {
					return
				}
			}
			skip = 0
		}
	}
}

// chunkAt returns the index of the chunk that holds a position.
func (s *Snapshot) chunkAt(position int) int { return sort.SearchInts(s.starts, position+1) - 1 }

// Items yields the items in order, from a position. An item's Data shares its chunk's memory: clone it to keep it.
func (s *Snapshot) Items(ctx context.Context, from int) iter.Seq2[dataset.Item, error] {
	if from >= s.Version.Items {
		return s.itemsOf(ctx, nil, 0)
	}
	first := s.chunkAt(from)
	return s.itemsOf(ctx, s.chunks[first:], from-s.starts[first])
}

// Cursor reads items by position, keeping the last chunk that it read. It is not safe for concurrent use.
type Cursor struct {
	snapshot *Snapshot
	start    int
	// entries is nil at first.
	entries *[]entry
}

// Cursor returns a new one.
func (s *Snapshot) Cursor() *Cursor { return &Cursor{snapshot: s} }

// At returns the item at a position that the snapshot has.
func (c *Cursor) At(ctx context.Context, position int) (dataset.Item, error) {
	if c.entries == nil || position < c.start || position >= c.start+len(*c.entries) {
		i := c.snapshot.chunkAt(position)
		entries, err := c.snapshot.loadShared(ctx, i)
		if err != nil {
			return dataset.Item{}, err
		}
		c.start, c.entries = c.snapshot.starts[i], entries
	}
	item := (*c.entries)[position-c.start].Item
	item.Data = slices.Clone(item.Data)
	return item, nil
}

// mayHold returns a test for chunks that might hold one of the ids.
func mayHold(ids []string) func(chunkRef) bool {
	// Past this many, nearly every filter says yes to some id, and asking them all would be quadratic.
	if len(ids) > 2000 {
		return func(chunkRef) bool { return true }
	}
	probes := make([]probe, len(ids))
	for i, id := range ids {
		probes[i] = probeOf(id)
	}
	return func(ref chunkRef) bool { return slices.ContainsFunc(probes, ref.Filter.mayHold) }
}

func (s *Snapshot) chunksWhere(keep func(chunkRef) bool) []chunkRef {
	return slices.DeleteFunc(slices.Clone(s.chunks), func(ref chunkRef) bool { return !keep(ref) })
}

// Find returns the item with an id, reading only the chunks that might hold it.
func (s *Snapshot) Find(ctx context.Context, id string) (item dataset.Item, found bool, err error) {
	for item, err := range s.itemsOf(ctx, s.chunksWhere(mayHold([]string{id})), 0) {
		if err != nil || item.ID == id {
			return item, err == nil, err
		}
	}
	return dataset.Item{}, false, nil
}
