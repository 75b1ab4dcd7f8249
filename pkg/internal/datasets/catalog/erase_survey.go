package catalog

import (
	"bytes"
	"context"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/media"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/store"
)

// Survey is what is known of the items to erase, and of those that stay. It is safe for concurrent use.
type Survey struct {
	eraser *Eraser
	mutex  sync.Mutex
	// found has an entry for each id that was met, with the media that its item has had.
	found map[string][]string
	used  map[string]bool
	// erased and kept have the items' contents, and captured the items that name an erased one as their source.
	erased   map[hash]bool
	kept     map[hash][]string
	captured []string
}

// Survey reads every chunk that the dataset has stored, even those of earlier drafts.
// pins are the snapshots that are in use besides the draft and the versions.
func (e *Eraser) Survey(ctx context.Context, pins []Pin) (*Survey, error) {
	pins, err := e.withRoots(ctx, pins)
	if err != nil {
		return nil, err
	}
	live := map[string]bool{}
	for _, pin := range pins {
		if err := e.catalog.Mark(ctx, pin, live); err != nil {
			return nil, err
		}
	}
	keys, err := e.catalog.Store.Keys(ctx, Folder(e.UID))
	if err != nil {
		return nil, err
	}
	s := &Survey{eraser: e, found: map[string][]string{}, used: map[string]bool{}, erased: map[hash]bool{}, kept: map[hash][]string{}}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(6)
	for _, key := range keys {
		group.Go(func() error {
			content, err := e.catalog.Store.Salvage(ctx, key)
			if err == nil && content == nil && live[key] {
				return fault.New(fault.Internal, "stored object %s is damaged, so what it holds cannot be told; restore it from a backup", key)
			}
			s.addChunk(content, live[key])
			return err
		})
	}
	return s, group.Wait()
}

func (s *Survey) addChunk(content []byte, live bool) {
	body, isChunk := bytes.CutPrefix(content, []byte(chunkHeader))
	if !isChunk {
		return
	}
	for line := range bytes.Lines(body) {
		if f := bytes.SplitN(line[:len(line)-1], []byte{'\t'}, 4); len(f) == 4 {
			s.Add(dataset.Item{ID: jsonval.Text(f[0]), Data: f[3]}, live)
		}
	}
}

// Add takes note of a stored item. live is false for one that only waits to be swept.
func (s *Survey) Add(item dataset.Item, live bool) {
	erased := s.eraser.Erases(item.ID)
	if !erased && !live {
		return
	}
	content, files, source := sha256.Sum256(item.Data), media.Stored(item.Data), capturedFrom(item.Data)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if erased {
		urls := s.found[item.ID]
		for _, file := range files {
			urls = append(urls, file.URL)
		}
		s.found[item.ID], s.erased[content] = urls, true
		return
	}
	for _, file := range files {
		s.used[file.URL] = true
	}
	if ids := s.kept[content]; len(ids) < maxCopies && !slices.Contains(ids, item.ID) {
		s.kept[content] = append(ids, strings.Clone(item.ID))
	}
	if s.eraser.Erases(source) {
		s.captured = append(s.captured, strings.Clone(item.ID))
	}
}

// capturedFrom returns the scenario of the run that an item was captured from, or "".
func capturedFrom(data []byte) string {
	if !bytes.Contains(data, []byte(`"scenario":`)) {
		return ""
	}
	members, _ := jsonval.Members(data)
	for _, member := range members {
		if fields, ok := jsonval.Members(member.Value); ok && fields.Get("origin") != nil && fields.Get("scenario") != nil {
			return jsonval.Text(fields.Get("scenario"))
		}
	}
	return ""
}

// Met takes note of an id that a run has.
func (s *Survey) Met(id string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.found[id] = slices.Clip(s.found[id])
}

// maxCopies is how many Copies names.
const maxCopies = 100

// Copies returns the ids of items that stay, and have an erased item's content or were captured from one.
func (s *Survey) Copies() []string {
	ids := slices.Clone(s.captured)
	for content := range s.erased {
		ids = append(ids, s.kept[content]...)
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	return ids[:min(len(ids), maxCopies)]
}

// tombstone tells an id that was erased from one that was mistyped. Its key has only the id's hash.
type tombstone struct {
	ErasedAt time.Time `json:"erased_at"`
	// Media is what the item used, until the erasure has removed it.
	Media []string `json:"media,omitempty"`
}

func (e *Eraser) tombstoneKey(id string) store.Key {
	return store.Key{Table: store.Drafts, Partition: e.UID, Sort: "erased#" + store.Sum([]byte(id))}
}

// Complete adds what earlier erasures left to do, and refuses the ids that the dataset has never had.
func (s *Survey) Complete(ctx context.Context) error {
	var unknown []fault.Problem
	for _, id := range s.eraser.IDs {
		doc, err := store.GetOrZero[tombstone](ctx, s.eraser.catalog.Store, s.eraser.tombstoneKey(id))
		if err != nil {
			return err
		}
		urls, met := s.found[id]
		if !met && doc.Tag == "" {
			unknown = append(unknown, fault.Problem{Item: id, Message: "is not in the draft, a version, staging or a run"})
		}
		s.found[id] = slices.Compact(slices.Sorted(slices.Values(append(urls, doc.Value.Media...))))
	}
	if unknown != nil {
		name := s.eraser.target.Name
		return fault.New(fault.NotFound, "nothing was erased, as dataset %q does not have %d of the ids", name, len(unknown)).
			Advise("%s finds an item by its text:", fault.Action("item list", name, "--search", "TEXT")).With(unknown...)
	}
	return nil
}

// Media returns the URLs of the files that only the erased items use.
func (s *Survey) Media() []string {
	urls := slices.Concat(slices.Collect(maps.Values(s.found))...)
	slices.Sort(urls)
	return slices.DeleteFunc(slices.Compact(urls), func(url string) bool { return s.used[url] })
}

// Begin stores what a repeat of the erasure could no longer find out.
func (s *Survey) Begin(ctx context.Context) error { return s.putTombstones(ctx, s.found) }

// End notes that the media has been removed.
func (s *Survey) End(ctx context.Context) error { return s.putTombstones(ctx, nil) }

func (s *Survey) putTombstones(ctx context.Context, pending map[string][]string) error {
	c := s.eraser.catalog
	for ids := range slices.Chunk(s.eraser.IDs, store.MaxWrites/4) {
		writes := make([]store.Write, len(ids))
		for i, id := range ids {
			writes[i] = store.Put(s.eraser.tombstoneKey(id), store.AnyTag, tombstone{c.Now().UTC(), pending[id]})
		}
		if err := c.Store.Commit(ctx, writes...); err != nil {
			return err
		}
	}
	return nil
}

// VoidReceipts drops what idempotency keys remember of changed items, which quotes them.
// A repeat with such a key is then refused, and so still never writes twice.
func (e *Eraser) VoidReceipts(ctx context.Context) error {
	s := e.catalog.Store
	for record, err := range s.Raw(ctx, store.Query{Table: store.Drafts, Partition: receiptPartition(e.target)}) {
		var kept receipt[dataset.WriteResult]
		if err == nil {
			kept, _ = store.Decode[receipt[dataset.WriteResult]](record.Data) // another kind of result quotes nothing
		}
		if err == nil && len(kept.Result.Changes)+len(kept.Result.IDs) > 0 {
			err = s.Commit(ctx, store.Put(record.Key, store.AnyTag, receipt[*struct{}]{Request: "void"}).Until(time.Now().Add(receiptLife)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
