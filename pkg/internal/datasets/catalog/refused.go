package catalog

import (
	"context"
	"errors"
	"io"
	"sync"

	"evalgate/pkg/internal/store"
)

// written is the blobs as one write sees them. It remembers what the write stores, so that a refusal can remove it.
type written struct {
	store.Blobs
	// puts is held for reading by each Put, so that discard can wait for them.
	puts      sync.RWMutex
	discarded bool
	keys      sync.Map
}

var errDiscarded = errors.New("the write has ended")

func (w *written) Put(ctx context.Context, key string, body io.ReadSeeker) error {
	w.puts.RLock()
	defer w.puts.RUnlock()
	if w.discarded {
		return errDiscarded
	}
	w.keys.Store(key, true)
	return w.Blobs.Put(ctx, key, body)
}

// discard removes all that was stored, which nothing may point to. What it cannot remove is swept.
func (w *written) discard(ctx context.Context) {
	w.puts.Lock()
	defer w.puts.Unlock()
	w.discarded = true
	var keys []string
	for key := range w.keys.Range {
		keys = append(keys, key.(string))
	}
	if keys != nil {
		_ = w.Delete(context.WithoutCancel(ctx), keys...)
	}
}
