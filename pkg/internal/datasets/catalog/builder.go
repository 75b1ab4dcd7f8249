package catalog

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/store"
)

// maxLayoutBytes keeps a dataset's record within the store's limit.
const maxLayoutBytes = 100 << 10

// uploads remembers the chunks that earlier tries of a write stored, by their identity.
type uploads struct {
	// discard makes a dry run: everything is computed and nothing is stored.
	discard bool
	stored  sync.Map
}

// builder makes a snapshot from entries and whole chunks, sharing with its base whatever is unchanged.
type builder struct {
	ctx      context.Context
	base     *Snapshot
	revision int64
	uploads  *uploads
	known    map[string]chunkRef
	group    *errgroup.Group

	chunks   []*chunkRef
	contents dataset.Contents
	// The chunk being filled: its entries, their hashes end to end, and their size.
	pending []entry
	hashes  []byte
	size    int
}

func newBuilder(ctx context.Context, base *Snapshot, revision int64, u *uploads) *builder {
	if u == nil {
		u = &uploads{}
	}
	b := &builder{ctx: ctx, base: base, revision: revision, uploads: u, known: map[string]chunkRef{}, group: &errgroup.Group{}}
	b.group.SetLimit(6)
	for _, ref := range base.chunks {
		b.known[ref.identity()] = ref
	}
	return b
}

// keep appends one of the base's chunks, without reading it if it can stay as it is.
func (b *builder) keep(ref chunkRef) error {
	if len(b.pending) > 0 {
		return b.addChunk(ref)
	}
	b.chunks = append(b.chunks, &ref)
	return b.count(ref.Items, ref.Bytes)
}

func (b *builder) addChunk(ref chunkRef) error {
	entries, err := b.base.load(b.ctx, ref)
	for _, e := range entries {
		if err = b.add(e); err != nil {
			break
		}
	}
	return err
}

func (b *builder) add(e entry) error { return b.addHashed(e, sha256.Sum256(e.Data)) }

func (b *builder) addHashed(e entry, h hash) error {
	if n := len(b.chunks); n > 0 && !b.chunks[n-1].Closed {
		open := *b.chunks[n-1]
		b.chunks = b.chunks[:n-1]
		b.contents.Items -= open.Items
		b.contents.Bytes -= open.Bytes
		if err := b.addChunk(open); err != nil {
			return err
		}
	}
	b.pending, b.hashes, b.size = append(b.pending, e), append(b.hashes, h[:]...), b.size+len(e.Data)
	if endsChunk(h, len(e.Data), len(b.pending), b.size) {
		b.cut(true)
	}
	return b.count(1, int64(len(e.Data)))
}

func (b *builder) count(items int, bytes int64) error {
	b.contents.Items += items
	b.contents.Bytes += bytes
	if err := checkSize(b.contents.Items, b.contents.Bytes); err != nil {
		return err
	}
	return context.Cause(b.ctx)
}

func checkSize(items int, bytes int64) error {
	if items > dataset.MaxItems {
		return fault.New(fault.Invalid, "this would pass the limit of 100,000 items a dataset; split it into several datasets")
	}
	if bytes > dataset.MaxBytes {
		return fault.New(fault.Invalid, "this would pass the limit of 2 GB a dataset; split it into several datasets")
	}
	return nil
}

func (b *builder) cut(closed bool) {
	entries, size := b.pending, b.size
	ref := &chunkRef{
		Items: len(entries), Bytes: int64(size), Content: store.Sum(b.hashes),
		Filter: make(idFilter, 2*len(entries)), Closed: closed, Revision: b.revision,
	}
	ids := sha256.New()
	for _, e := range entries {
		p := probeOf(e.ID)
		ref.Filter.add(p)
		ids.Write(p[:])
	}
	ref.IDs = hex.EncodeToString(ids.Sum(nil)[:16])
	b.chunks, b.pending, b.hashes, b.size = append(b.chunks, ref), nil, b.hashes[:0], 0
	if same, ok := b.known[ref.identity()]; ok {
		*ref = same
		return
	}
	if b.uploads.discard {
		return
	}
	b.group.Go(func() (err error) {
		if earlier, ok := b.uploads.stored.Load(ref.identity()); ok {
			ref.Object = earlier.(store.Object)
		} else if ref.Object, err = b.base.store.PutBytes(b.ctx, b.base.folder(), encodeChunk(entries, size)); err == nil {
			b.uploads.stored.Store(ref.identity(), ref.Object)
		}
		return err
	})
}

// finish stores the last chunk and the manifest. If nothing differs from the base, it returns the base.
func (b *builder) finish(layout dataset.Layout) (*Snapshot, error) {
	if len(b.pending) > 0 {
		b.cut(false)
	}
	if err := b.group.Wait(); err != nil {
		return nil, err
	}
	if size := len(jsonval.Encode(layout)); size > maxLayoutBytes {
		return nil, fault.New(fault.Invalid, "the columns' descriptions and schemas take %d bytes; shorten them to %d", size, maxLayoutBytes)
	}
	chunks := make([]chunkRef, len(b.chunks))
	for i, ref := range b.chunks {
		chunks[i] = *ref
	}
	m := manifest{Layout: layout, Contents: b.contents}
	m.Contents.Digest = digest(layout, chunks)
	sameChunk := func(a, b chunkRef) bool { return a.identity() == b.identity() }
	if m.Contents.Digest == b.base.Version.Digest && fingerprint(layout) == fingerprint(b.base.Version.Layout) && slices.EqualFunc(chunks, b.base.chunks, sameChunk) {
		return b.base, nil
	}
	pin, pages := Pin{UID: b.base.UID}, paginate(chunks)
	if b.uploads.discard {
		return newSnapshot(b.base.store, pin, m, pages), nil
	}
	err := b.storePages(pages)
	if err != nil {
		return nil, err
	}
	for _, p := range pages {
		m.Pages = append(m.Pages, p.object)
	}
	pin.Manifest, err = store.PutObject(b.ctx, b.base.store, pin.folder(), m)
	return newSnapshot(b.base.store, pin, m, pages), err
}

// digest covers the items' data in order and the columns' names and types. Ids are left out: one that
// is not generated is part of its item's data.
func digest(layout dataset.Layout, chunks []chunkRef) string {
	var text strings.Builder
	for _, column := range layout.Columns {
		text.WriteString(column.Name + "\t" + string(column.Type) + "\n")
	}
	for _, ref := range chunks {
		text.WriteString(ref.Content + "\n")
	}
	return "sha256:" + store.Sum([]byte(text.String()))
}

// paginate cuts by content too, after one chunk in 16 on average.
func paginate(chunks []chunkRef) []page {
	var pages []page
	start := 0
	for i, ref := range chunks {
		if n := i + 1 - start; n >= 8 && ref.Content[0] == '0' || n == 48 || i == len(chunks)-1 {
			pages, start = append(pages, page{chunks: chunks[start : i+1]}), i+1
		}
	}
	return pages
}

func (b *builder) storePages(pages []page) error {
	existing := map[string]page{}
	for _, p := range b.base.pages {
		existing[p.chunks[0].Key] = p
	}
	for i, p := range pages {
		old := existing[p.chunks[0].Key]
		if slices.EqualFunc(old.chunks, p.chunks, func(a, b chunkRef) bool { return a.Key == b.Key }) {
			pages[i].object = old.object
			continue
		}
		b.group.Go(func() (err error) {
			pages[i].object, err = store.PutObject(b.ctx, b.base.store, b.base.folder(), p.chunks)
			return err
		})
	}
	return b.group.Wait()
}
