package catalog

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/store"
)

// entry is a stored item, with what is needed to tell that an import would undo an edit.
type entry struct {
	dataset.Item
	// changed is the draft revision that last wrote the item. Zero means the one being written.
	changed int64
	// former holds the marks of the item's last few contents.
	former string
}

type hash = [sha256.Size]byte

const (
	markLength  = 12
	formerMarks = 8
)

func mark(h hash) string { return hex.EncodeToString(h[:markLength/2]) }

// edited returns e with new content.
func (e entry) edited(data []byte) entry {
	former := mark(sha256.Sum256(e.Data)) + e.former
	return entry{Item: dataset.Item{ID: e.ID, Data: data}, former: former[:min(len(former), formerMarks*markLength)]}
}

func (e entry) onceWas(h hash) bool { return strings.Contains(e.former, mark(h)) }

// chunkRef is a manifest's description of one chunk.
type chunkRef struct {
	store.Object
	Items int   `json:"items"`
	Bytes int64 `json:"bytes"`
	// Content hashes the items' data and IDs their ids, both in order.
	Content string   `json:"content"`
	IDs     string   `json:"ids"`
	Filter  idFilter `json:"filter"`
	// Closed is false for a last chunk that ended only because the items did.
	Closed bool `json:"closed,omitempty"`
	// Revision stands in for the zeros in the chunk, so a write that starts over can keep the chunks it made.
	Revision int64 `json:"revision"`
}

func (r chunkRef) identity() string { return r.Content + r.IDs }

// endsChunk decides where chunks are cut, from content alone, so that an edit leaves the other chunks as they
// are. Chunks average about 140 items or 512 KB. Digests depend on this rule: it can never change.
func endsChunk(h hash, itemBytes, items, chunkBytes int) bool {
	if items < 16 && chunkBytes < 64<<10 {
		return false
	}
	return items >= 512 || chunkBytes >= 4<<20 || h[0]%128 == 0 || int(binary.BigEndian.Uint32(h[4:])%(512<<10)) < itemBytes
}

// A chunk is this line, then for each item: id, changed, former and data, separated by tabs.
// Compact JSON holds no tab or line break.
const chunkHeader = "evalgate chunk 1\n"

func encodeChunk(entries []entry, dataBytes int) []byte {
	out := append(make([]byte, 0, dataBytes+64*len(entries)), chunkHeader...)
	for _, e := range entries {
		out = fmt.Appendf(out, "%s\t%d\t%s\t", []byte(jsonval.Quote(e.ID)), e.changed, e.former)
		out = append(append(out, e.Data...), '\n')
	}
	return out
}

func decodeChunk(ref chunkRef, content []byte) ([]entry, error) {
	body, ok := bytes.CutPrefix(content, []byte(chunkHeader))
	if !ok {
		return nil, fault.New(fault.Unsupported, "chunk %s has a format that this evalgate does not read; upgrade evalgate", ref.Key)
	}
	revision := func(field []byte) int64 {
		if n, _ := strconv.ParseInt(string(field), 10, 64); n != 0 {
			return n
		}
		return ref.Revision
	}
	entries := make([]entry, 0, ref.Items)
	for line := range bytes.Lines(body) {
		if f := bytes.SplitN(line[:len(line)-1], []byte{'\t'}, 4); len(f) == 4 {
			item := dataset.Item{ID: jsonval.Text(f[0]), Data: slices.Clip(f[3])}
			entries = append(entries, entry{item, revision(f[1]), string(f[2])})
		}
	}
	if len(entries) != ref.Items {
		return nil, fault.New(fault.Internal, "chunk %s holds %d items where its manifest says %d; restore it from a backup", ref.Key, len(entries), ref.Items)
	}
	return entries, nil
}

// idFilter is a Bloom filter of a chunk's ids: 16 bits an id, wrong about once in 1,700 questions.
type idFilter []byte

// probe is an id's hash, whose eight words pick its bits.
type probe hash

func probeOf(id string) probe { return sha256.Sum256([]byte(id)) }

func (f idFilter) bit(p probe, i int) (index uint32, mask byte) {
	n := binary.BigEndian.Uint32(p[4*i:]) % uint32(8*len(f))
	return n / 8, 1 << (n % 8)
}

func (f idFilter) add(p probe) {
	for i := range len(p) / 4 {
		index, mask := f.bit(p, i)
		f[index] |= mask
	}
}

func (f idFilter) mayHold(p probe) bool {
	for i := range len(p) / 4 {
		if index, mask := f.bit(p, i); f[index]&mask == 0 {
			return false
		}
	}
	return true
}
