package store

import (
	"bytes"
	"context"
	"iter"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// walkAhead is how many objects a walk reads at once.
const walkAhead = 8

// IsVersionedJSON tells a record, or what PutObject stored, from a chunk of users' items.
func IsVersionedJSON(content []byte) bool { return bytes.HasPrefix(content, []byte(`{"format":`)) }

// References returns the Objects that a record or an object of the dataset with a UID points to.
// It goes by their encoding, so it serves every stored type. from is the object's key, or "" for a record.
//
// Only a record keeps an object of another kind alive: a run's object may name a snapshot that has since been swept.
func References(uid, from string, content []byte) (found []Object) {
	if !IsVersionedJSON(content) {
		return nil
	}
	const keyMark, sumMark, sumLength = `{"key":"`, `","sum":"`, 64
	own, _, _ := strings.Cut(from, "/")
	for {
		_, rest, more := bytes.Cut(content, []byte(keyMark))
		end := bytes.IndexByte(rest, '"')
		if !more || end < 0 {
			return found
		}
		content = rest[end:]
		sum, isObject := bytes.CutPrefix(content, []byte(sumMark))
		if !isObject || len(sum) < sumLength {
			continue
		}
		key := string(rest[:end])
		if kind, name, _ := strings.Cut(key, "/"); strings.HasPrefix(name, uid+"/") && (own == "" || own == kind) {
			found = append(found, Object{Key: key, Sum: string(sum[:sumLength])})
		}
	}
}

// Walker reads and checks all that a dataset's records lead to, each object once.
type Walker struct {
	Store Store
	UID   string
	// Follow, unless nil, picks the keys to read.
	Follow func(key string) bool
	// Visit, unless nil, sees an object after all those that it points to.
	Visit func(key string, content []byte) error

	seen map[string]bool
}

// Seen reports whether the walk has reached a key.
func (w *Walker) Seen(key string) bool { return w.seen[key] }

// Walk follows the references in a record.
func (w *Walker) Walk(ctx context.Context, record []byte) error {
	if w.seen == nil {
		w.seen = map[string]bool{}
	}
	return w.walk(ctx, "", record)
}

func (w *Walker) walk(ctx context.Context, from string, content []byte) error {
	var objects []Object
	listed := map[string]bool{}
	for _, object := range References(w.UID, from, content) {
		if !w.seen[object.Key] && !listed[object.Key] && (w.Follow == nil || w.Follow(object.Key)) {
			objects, listed[object.Key] = append(objects, object), true
		}
	}
	for batch := range slices.Chunk(objects, walkAhead) {
		contents := make([][]byte, len(batch))
		var group errgroup.Group
		for i, object := range batch {
			group.Go(func() (err error) {
				contents[i], err = w.Store.GetBytes(ctx, object)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for i, object := range batch {
			if err := w.enter(ctx, object.Key, contents[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Walker) enter(ctx context.Context, key string, content []byte) error {
	if w.seen[key] { // by way of a sibling
		return nil
	}
	w.seen[key] = true
	if err := w.walk(ctx, key, content); err != nil || w.Visit == nil {
		return err
	}
	return w.Visit(key, content)
}

// Raw yields every record that q selects, undecoded.
func (s Store) Raw(ctx context.Context, q Query) iter.Seq2[Record, error] {
	q.Limit = MaxWrites
	return func(yield func(Record, error) bool) {
		for q := q; ; {
			records, err := s.Records.List(ctx, q)
			if err != nil {
				yield(Record{}, err)
				return
			}
			for _, record := range records {
				if !yield(record, nil) {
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

// Keys returns the keys of the blobs under a prefix that ends in a slash.
func (s Store) Keys(ctx context.Context, folder string) (keys []string, _ error) {
	for blob, err := range s.Blobs.List(ctx, folder) {
		if err != nil {
			return nil, err
		}
		keys = append(keys, blob.Key)
	}
	return keys, nil
}
