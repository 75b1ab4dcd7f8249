package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

// Format is the version written into every record and object.
const Format = 1

// DynamoDB's limits, less room for keys. They are enforced here so that both stores refuse the same things.
const (
	MaxRecordBytes = 380 << 10
	MaxCommitBytes = 3800 << 10
	MaxWrites      = 100
)

// Store is what services hold: records and blobs, read and written as versioned JSON.
type Store struct {
	Records Records
	Blobs   Blobs
	// Shredder is needed only by erasures.
	Shredder Shredder
}

// Doc is a decoded record. One with an empty Tag is not stored yet.
type Doc[T any] struct {
	Key   Key
	Tag   string
	Value T
}

type envelope[T any] struct {
	Format int `json:"format"`
	Value  T   `json:"value"`
}

// NewID returns 20 random lower-case letters and digits.
func NewID() string { return strings.ToLower(rand.Text()[:20]) }

// IsID reports whether NewID could have returned text, which makes it safe in a key.
func IsID(text string) bool {
	return len(text) == 20 && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz234567") == ""
}

// Put returns the write that stores d.Value if the record is still as it was read.
func (d Doc[T]) Put() Write { return Put(d.Key, d.Tag, d.Value) }

// Delete returns the write that removes the record if it is still as it was read.
func (d Doc[T]) Delete() Write { return Write{Key: d.Key, Expect: d.Tag, Delete: true} }

// Put returns a write of value, on the condition that expect describes (see Write).
func Put[T any](key Key, expect string, value T) Write {
	return Write{Key: key, Expect: expect, Tag: NewID(), Data: jsonval.Encode(envelope[T]{Format, value})}
}

// Until returns w with an expiry.
func (w Write) Until(t time.Time) Write {
	w.Expires = t
	return w
}

// Get reads a record. With ErrNotFound it still returns a Doc whose Put creates the record.
func Get[T any](ctx context.Context, s Store, key Key) (Doc[T], error) {
	record, err := s.Records.Get(ctx, key)
	if err != nil {
		return Doc[T]{Key: key}, fmt.Errorf("read record %s %s: %w", key.Partition, key.Sort, err)
	}
	return decodeRecord[T](record)
}

// GetOrZero is Get for records whose absence is normal: the Doc then has an empty Tag.
func GetOrZero[T any](ctx context.Context, s Store, key Key) (Doc[T], error) {
	doc, err := Get[T](ctx, s, key)
	if errors.Is(err, ErrNotFound) {
		return doc, nil
	}
	return doc, err
}

// Scan yields every record that q selects, fetching q.Limit (default 500) at a time.
func Scan[T any](ctx context.Context, s Store, q Query) iter.Seq2[Doc[T], error] {
	if q.Limit == 0 {
		q.Limit = 500
	}
	return func(yield func(Doc[T], error) bool) {
		for q := q; ; {
			records, err := s.Records.List(ctx, q)
			if err != nil {
				yield(Doc[T]{}, fmt.Errorf("list records %s %s: %w", q.Partition, q.Prefix, err))
				return
			}
			for _, record := range records {
				doc, err := decodeRecord[T](record)
				if !yield(doc, err) || err != nil {
					return
				}
				q.After = record.Key.Sort
			}
			if len(records) < q.Limit {
				return
			}
		}
	}
}

// Commit applies the writes atomically. When the store reports a failure but the first put's tag is
// there, only the answer was lost, and Commit succeeds. So put first a record that others rarely rewrite.
func (s Store) Commit(ctx context.Context, writes ...Write) error {
	if err := checkLimits(writes); err != nil {
		return err
	}
	err := s.Records.Commit(ctx, writes...)
	if err == nil {
		return nil
	}
	for _, w := range writes {
		if w.Delete {
			continue
		}
		record, readErr := s.Records.Get(ctx, w.Key)
		if readErr == nil && record.Tag == w.Tag {
			return nil
		}
		if readErr != nil && !errors.Is(readErr, ErrNotFound) {
			err = readErr // not ErrConflict: nobody may repeat a write that might have landed
		}
		break
	}
	return fmt.Errorf("write record %s %s: %w", writes[0].Key.Partition, writes[0].Key.Sort, err)
}

// Update applies change to a record, starting over whenever another writer gets in first.
// change may run several times, and must cope with finding its own change already made.
func Update[T any](ctx context.Context, s Store, key Key, change func(*T) error) (T, error) {
	var value T
	err := UntilSettled(ctx, func() error {
		doc, err := Get[T](ctx, s, key)
		if err == nil {
			err = change(&doc.Value)
		}
		if err == nil {
			err = s.Commit(ctx, doc.Put())
		}
		value = doc.Value
		return err
	})
	return value, err
}

// DeletePartition removes every record of a partition whose Sort starts with prefix.
func (s Store) DeletePartition(ctx context.Context, table Table, partition, prefix string) error {
	for {
		records, err := s.Records.List(ctx, Query{Table: table, Partition: partition, Prefix: prefix, Limit: MaxWrites})
		if err != nil || len(records) == 0 {
			return err
		}
		writes := make([]Write, len(records))
		for i, record := range records {
			writes[i] = Write{Key: record.Key, Expect: AnyTag, Delete: true}
		}
		if err := s.Commit(ctx, writes...); err != nil {
			return err
		}
	}
}

func checkLimits(writes []Write) error {
	total, seen := 0, make(map[Key]bool, len(writes))
	for _, w := range writes {
		if len(w.Data) > MaxRecordBytes {
			return fmt.Errorf("record %s is %d bytes, over the limit of %d", w.Key.Sort, len(w.Data), MaxRecordBytes)
		}
		if seen[w.Key] {
			return fmt.Errorf("record %s is written twice in one commit", w.Key.Sort)
		}
		seen[w.Key] = true
		total += len(w.Data)
	}
	if len(writes) == 0 || len(writes) > MaxWrites || total > MaxCommitBytes {
		return fmt.Errorf("a commit of %d writes and %d bytes is outside the store's limits", len(writes), total)
	}
	return nil
}

func decodeRecord[T any](record Record) (Doc[T], error) {
	value, err := decode[T](record.Data)
	if err != nil {
		err = fmt.Errorf("decode record %s %s: %w", record.Key.Partition, record.Key.Sort, err)
	}
	return Doc[T]{Key: record.Key, Tag: record.Tag, Value: value}, err
}

func decode[T any](data []byte) (T, error) {
	var stored envelope[T]
	err := jsonval.Decode(data, &stored)
	if stored.Format > Format {
		err = fault.New(fault.Unsupported, "this data has format %d and this evalgate reads up to %d; upgrade evalgate", stored.Format, Format)
	}
	return stored.Value, err
}
