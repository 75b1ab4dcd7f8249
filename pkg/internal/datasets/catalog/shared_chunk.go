package catalog

import (
	"context"
	"sync"
	"weak"
)

// sharedChunk lets cursors that move side by side, as a run's lanes do, decode a chunk once. It lasts while one of them is on it.
type sharedChunk struct {
	mutex   sync.Mutex
	entries weak.Pointer[[]entry]
}

// loadShared returns the entries of the chunk at an index, which must not be changed.
func (s *Snapshot) loadShared(ctx context.Context, index int) (*[]entry, error) {
	stored, _ := s.inUse.LoadOrStore(index, &sharedChunk{})
	chunk := stored.(*sharedChunk)
	chunk.mutex.Lock()
	defer chunk.mutex.Unlock()
	if entries := chunk.entries.Value(); entries != nil {
		return entries, nil
	}
	entries, err := s.load(ctx, s.chunks[index])
	if err != nil {
		return nil, err
	}
	chunk.entries = weak.Make(&entries)
	return &entries, nil
}
