package catalog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/kit/disk"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/store"
)

// operation describes a write for the log and for recognising its repeats.
type operation struct {
	action string
	// request tells this write from others with the same action.
	request string
	creates bool
}

func fingerprint[T any](request T) string { return store.Sum(jsonval.Encode(request)) }

// draft is one try at a write: the dataset's record to change, and what else to commit with it.
type draft struct {
	head
	catalog *Catalog
	target  Target
	now     time.Time
	// store is for the write's new objects, which are removed if it is refused.
	store store.Store

	detail    string
	unchanged bool
	writes    []store.Write
	event     *store.Write
}

func (d *draft) next() int64 { return d.Dataset.Revision + 1 }

// point makes s the draft's next revision.
func (d *draft) point(s *Snapshot) {
	d.Dataset.Revision++
	d.Manifest, d.Dataset.Layout, d.Dataset.Contents = s.Manifest, s.Version.Layout, s.Version.Contents
}

const receiptLife = 24 * time.Hour

func receiptPartition(t Target) string { return "receipt#" + t.Path() }

// receipt is what an idempotency key remembers.
type receipt[R any] struct {
	Request string `json:"request"`
	Result  R      `json:"result"`
}

// write runs change on the dataset's record and commits the result, starting over if another write gets in first.
func write[R any](ctx context.Context, c *Catalog, t Target, op operation, change func(*draft) (R, error)) (R, error) {
	turn := lease{catalog: c, key: writeLeaseKey(t)}
	defer turn.release(ctx)
	w := &writing{operation: op, blobs: &written{Blobs: c.Store.Blobs}}
	defer func() {
		if !w.mayHaveLanded {
			w.blobs.discard(ctx)
		}
	}()
	for ; ; w.tries++ {
		// A write that has lost one race asks the others to wait, so a stream of small ones cannot starve it.
		if !isAlone(ctx, t) {
			if err := turn.await(ctx, w.tries > 0); err != nil {
				return *new(R), err
			}
		}
		result, err := tryWrite(ctx, c, t, w, change)
		if !errors.Is(err, store.ErrConflict) {
			return result, err
		}
	}
}

// writing is what a write keeps from one try to the next.
type writing struct {
	operation
	tries int
	blobs *written
	// purges is the dataset's at the first try.
	purges        int
	mayHaveLanded bool
}

func tryWrite[R any](ctx context.Context, c *Catalog, t Target, op *writing, change func(*draft) (R, error)) (result R, err error) {
	doc, err := c.read(ctx, t)
	if err != nil {
		return result, err
	}
	if op.tries == 0 {
		op.purges = doc.Value.Purges
	}
	request := op.action + " " + store.Sum([]byte(op.request))
	var earlier store.Doc[receipt[R]]
	if t.Key != "" {
		key := store.Key{Table: store.Drafts, Partition: receiptPartition(t), Sort: t.receiptID(ctx)}
		if earlier, err = store.GetOrZero[receipt[R]](ctx, c.Store, key); err != nil {
			return result, err
		}
	}
	switch {
	case earlier.Tag != "" && earlier.Value.Request != request:
		return result, ErrKeyReused
	case earlier.Tag != "":
		return earlier.Value.Result, nil
	case !doc.Value.Exists && !op.creates:
		return result, notFound(t)
	case op.purges != doc.Value.Purges:
		return result, fault.New(fault.Unavailable, "items were erased from %q during this write, so nothing was written; try again", t.Name)
	case t.IfMatch != 0 && t.IfMatch != doc.Value.Dataset.Revision:
		return result, fault.New(fault.Stale, "the draft of %q is at revision %d, not %d: someone changed it; read it again and redo your change", t.Name, doc.Value.Dataset.Revision, t.IfMatch)
	}

	d := &draft{head: doc.Value, catalog: c, target: t, now: c.Now().UTC(), store: store.Store{Records: c.Store.Records, Blobs: op.blobs}}
	d.Dataset.UpdatedAt = d.now
	if result, err = change(d); err != nil {
		return result, err
	}
	var writes []store.Write
	if !d.unchanged {
		d.LogEntries++
		doc.Value = d.head
		// The log entry goes first: nobody rewrites it, so it shows whether a commit with a lost answer landed.
		writes = append(append(writes, d.logEntry(ctx, op.action), doc.Put()), d.writes...)
	}
	if d.event != nil {
		writes = append(writes, *d.event)
	}
	if t.Key != "" {
		earlier.Value = receipt[R]{request, result}
		writes = append(writes, earlier.Put().Until(time.Now().Add(receiptLife)))
	}
	if len(writes) == 0 {
		return result, nil
	}
	err = c.Store.Commit(ctx, writes...)
	op.mayHaveLanded = !d.unchanged && !errors.Is(err, store.ErrConflict) && !errors.Is(err, disk.ErrFull)
	if err == nil && d.event != nil {
		c.Events.Deliver(ctx, *d.event)
	}
	return result, err
}

// ErrKeyReused refuses an idempotency key that came with another request before.
var ErrKeyReused = &fault.Error{
	Code: fault.Conflict, Name: "key_reused",
	Message: "this idempotency key was used for a different request; use a new key for each",
}

// receiptID keeps one caller's keys from another's.
func (t Target) receiptID(ctx context.Context) string {
	return store.Sum([]byte(access.From(ctx).Principal() + "\n" + t.Key))
}

func logKey(uid string, number int64) store.Key {
	return store.Key{Table: store.Drafts, Partition: uid, Sort: fmt.Sprintf("log#%012d", number)}
}

func (d *draft) logEntry(ctx context.Context, action string) store.Write {
	return store.Put(logKey(d.Dataset.UID, d.LogEntries), "", dataset.LogEntry{
		Time: d.now, Author: string(access.From(ctx)), Action: action, Detail: d.detail, Revision: d.Dataset.Revision,
	})
}
