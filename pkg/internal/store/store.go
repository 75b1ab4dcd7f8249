// Package store declares the two kinds of storage that every service uses: small records with
// conditional writes, and immutable blobs.
package store

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"
)

var (
	// ErrNotFound means that no record or blob has the key.
	ErrNotFound = errors.New("not in the store")
	// ErrConflict means that a commit's condition did not hold, so none of it was applied.
	ErrConflict = errors.New("record changed since it was read")
)

// Table names a set of records. On AWS each is a DynamoDB table.
type Table string

// The tables.
const (
	Drafts   Table = "drafts"   // datasets, their log, jobs and idempotency keys
	Versions Table = "versions" // versions, labels and saved suites
	Runs     Table = "runs"     // runs, lanes, results, baselines and undelivered events
)

// Tables lists every table.
var Tables = []Table{Drafts, Versions, Runs}

// Key addresses a record. No part is empty. Records in a partition are ordered by the bytes of Sort.
type Key struct {
	Table     Table
	Partition string
	Sort      string
}

// Record is a stored value. Tag is different after every write.
type Record struct {
	Key  Key
	Tag  string
	Data []byte
	// Expiring reports that it was written with an expiry. Only List sets it.
	Expiring bool
}

// AnyTag as a Write's Expect makes the write unconditional.
const AnyTag = "*"

// Write puts or deletes one record.
type Write struct {
	Key Key
	// Expect is the tag that the record must have: "" if it must not exist, or AnyTag.
	Expect string
	// Tag is the record's tag after a put. It is random, so finding it later proves that this write landed.
	Tag    string
	Data   []byte
	Delete bool
	// Expires, unless zero, is when the record stops being visible, to reads and to conditions alike.
	Expires time.Time
}

// Query selects records of one partition whose Sort starts with Prefix.
type Query struct {
	Table      Table
	Partition  string
	Prefix     string
	After      string // if set, start past this Sort in the direction of travel
	Descending bool
	Limit      int // required; fewer are returned only at the end
}

// Records is a strongly consistent record store.
type Records interface {
	// Get returns ErrNotFound for a missing or expired record.
	Get(ctx context.Context, key Key) (Record, error)
	List(ctx context.Context, q Query) ([]Record, error)
	// Commit applies all the writes or none, durably. It returns ErrConflict if a condition fails.
	// After a lost response the writes may have been applied whatever it returns, ErrConflict included.
	Commit(ctx context.Context, writes ...Write) error
}

// BlobInfo describes a stored blob.
type BlobInfo struct {
	Key  string
	Size int64
}

// Blobs holds byte strings under slash-separated keys. A key is only ever given one content.
type Blobs interface {
	// Put stores body durably, wholly or not at all.
	Put(ctx context.Context, key string, body io.ReadSeeker) error
	// Open returns ErrNotFound for a missing blob.
	Open(ctx context.Context, key string) (io.ReadCloser, int64, error)
	// List yields the blobs under a prefix that ends in a slash, in no promised order.
	List(ctx context.Context, prefix string) iter.Seq2[BlobInfo, error]
	// Delete ignores keys that are missing.
	Delete(ctx context.Context, keys ...string) error
}

// Shredder removes what a store keeps of deleted data.
type Shredder interface {
	// Shred leaves no copy of the blobs that were deleted under these prefixes, which end in a slash.
	// It does the same for deleted and replaced records, as far as the store can.
	Shred(ctx context.Context, folders ...string) error
}

// Linker is met by a Blobs that clients can reach directly, so that files bypass the API.
type Linker interface {
	// UploadURL accepts one PUT of exactly size bytes.
	UploadURL(ctx context.Context, key string, size int64) (string, error)
	DownloadURL(ctx context.Context, key string) (string, error)
	// AttachmentURL is DownloadURL for a browser, which saves the blob under filename.
	AttachmentURL(ctx context.Context, key, filename string) (string, error)
}
