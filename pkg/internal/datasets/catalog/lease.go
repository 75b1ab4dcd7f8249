package catalog

import (
	"context"
	"errors"
	"time"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/retry"
	"evalgate/pkg/internal/store"
)

const (
	leaseTime = 6 * time.Second
	// leasePatience keeps a waiting request inside API Gateway's timeout.
	leasePatience = 20 * time.Second
)

// lease asks other writers of a dataset to wait. It only makes writing fair: the conditional swap makes it safe.
type lease struct {
	catalog *Catalog
	key     store.Key
	stop    context.CancelFunc
	// lastTag receives the record's tag once renewing has stopped.
	lastTag chan string
}

// await returns when nobody else holds the lease, having taken it if take is set.
func (l *lease) await(ctx context.Context, take bool) error {
	if l.stop != nil {
		return nil
	}
	start := time.Now()
	polling := retry.Contention(0)
	polling.Longest = 250 * time.Millisecond
	return polling.Do(ctx, func() (bool, error) {
		_, err := l.catalog.Store.Records.Get(ctx, l.key)
		if errors.Is(err, store.ErrNotFound) {
			if !take {
				return false, nil
			}
			err = l.take(ctx)
		}
		if l.stop != nil || err != nil && !errors.Is(err, store.ErrConflict) {
			return false, err
		}
		waitOn := time.Since(start) <= leasePatience || patient(ctx)
		return waitOn, fault.New(fault.Unavailable, "a long write to this dataset is under way; try again when it has finished")
	})
}

type patientKey struct{}

// Patiently returns a context whose writes wait for other writers as long as it takes. Jobs use it.
func Patiently(ctx context.Context) context.Context {
	return context.WithValue(ctx, patientKey{}, true)
}

func patient(ctx context.Context) bool { return ctx.Value(patientKey{}) != nil }

func (l *lease) put(ctx context.Context, expect string) (string, error) {
	w := store.Put(l.key, expect, struct{}{}).Until(time.Now().Add(leaseTime))
	return w.Tag, l.catalog.Store.Commit(ctx, w)
}

func (l *lease) take(ctx context.Context) error {
	tag, err := l.put(ctx, "")
	if err != nil {
		return err
	}
	held, stop := context.WithCancel(ctx)
	l.stop, l.lastTag = stop, make(chan string, 1)
	go func() {
		for retry.Sleep(held, leaseTime/3) == nil {
			if renewed, err := l.put(ctx, tag); err == nil {
				tag = renewed
			}
		}
		l.lastTag <- tag
	}()
	return nil
}

func (l *lease) release(ctx context.Context) {
	if l.stop != nil {
		l.stop()
		// If this fails the lease runs out by itself.
		_ = l.catalog.Store.Commit(context.WithoutCancel(ctx), store.Write{Key: l.key, Expect: <-l.lastTag, Delete: true})
	}
}

// InTurn runs work while no other call with the same purpose does, for the same dataset.
func (c *Catalog) InTurn(ctx context.Context, t Target, purpose string, work func() error) error {
	turn := lease{catalog: c, key: store.Key{Table: store.Drafts, Partition: "lease", Sort: t.Path() + "#" + purpose}}
	defer turn.release(ctx)
	if err := turn.await(ctx, true); err != nil {
		return err
	}
	return work()
}

func writeLeaseKey(t Target) store.Key {
	return store.Key{Table: store.Drafts, Partition: "lease", Sort: t.Path()}
}

type aloneKey struct{}

// Alone runs work while other writers of the dataset wait. Writes with work's context do not.
func (c *Catalog) Alone(ctx context.Context, t Target, work func(context.Context) error) error {
	turn := lease{catalog: c, key: writeLeaseKey(t)}
	defer turn.release(ctx)
	if err := turn.await(ctx, true); err != nil {
		return err
	}
	return work(context.WithValue(ctx, aloneKey{}, t.Path()))
}

func isAlone(ctx context.Context, t Target) bool { return ctx.Value(aloneKey{}) == t.Path() }
