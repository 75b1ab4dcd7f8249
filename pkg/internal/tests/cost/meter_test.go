package cost_test

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"
	"sync"

	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/tests/cost"
)

// keyBytes is allowed for the rest of a DynamoDB item, beside its keys and data.
const keyBytes = 60

// meter is a store in memory, quick enough for a million attempts. It counts calls, each of which is one request on AWS.
type meter struct {
	mutex   sync.Mutex
	usage   cost.Usage
	records map[store.Key]store.Record
	blobs   map[string][]byte
}

func (m *meter) count(change func(*cost.Usage)) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	change(&m.usage)
}

func size(key store.Key, data []byte) int {
	return len(key.Partition) + len(key.Sort) + len(data) + keyBytes
}

func (m *meter) Get(_ context.Context, key store.Key) (record store.Record, err error) {
	m.count(func(u *cost.Usage) {
		record = m.records[key]
		u.ReadRecords(size(key, record.Data))
	})
	if record.Tag == "" {
		err = store.ErrNotFound
	}
	return record, err
}

// List is never asked for descending order in a run.
func (m *meter) List(_ context.Context, q store.Query) (records []store.Record, _ error) {
	m.count(func(u *cost.Usage) {
		for key, record := range m.records {
			if strings.HasPrefix(key.Sort, q.Prefix) && key.Sort > q.After && key.Table == q.Table && key.Partition == q.Partition {
				records = append(records, record)
			}
		}
		slices.SortFunc(records, func(a, b store.Record) int { return strings.Compare(a.Key.Sort, b.Key.Sort) })
		records = records[:min(len(records), q.Limit)]
		total := 0
		for _, record := range records {
			total += size(record.Key, record.Data)
		}
		u.ReadRecords(total)
	})
	return records, nil
}

func (m *meter) Commit(_ context.Context, writes ...store.Write) (err error) {
	m.count(func(u *cost.Usage) {
		var sizes []int
		for _, w := range writes {
			old := m.records[w.Key]
			sizes = append(sizes, max(size(w.Key, w.Data), size(w.Key, old.Data)))
			if w.Expect != store.AnyTag && w.Expect != old.Tag {
				err = store.ErrConflict
			}
		}
		if u.WriteRecords(sizes...); err != nil {
			return
		}
		for _, w := range writes {
			if m.records[w.Key] = (store.Record{Key: w.Key, Tag: w.Tag, Data: w.Data}); w.Delete {
				delete(m.records, w.Key)
			}
		}
	})
	return err
}

// meteredBlobs is the meter as a store.Blobs. A run neither lists nor deletes any.
type meteredBlobs struct {
	store.Blobs
	m *meter
}

func (b meteredBlobs) Put(_ context.Context, key string, body io.ReadSeeker) error {
	content, err := io.ReadAll(body)
	b.m.count(func(u *cost.Usage) { b.m.blobs[key], u.BlobWrites = content, u.BlobWrites+1 })
	return err
}

func (b meteredBlobs) Open(_ context.Context, key string) (io.ReadCloser, int64, error) {
	var content []byte
	b.m.count(func(u *cost.Usage) { content, u.BlobReads = b.m.blobs[key], u.BlobReads+1 })
	return io.NopCloser(bytes.NewReader(content)), int64(len(content)), nil
}
