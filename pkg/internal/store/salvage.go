package store

import (
	"context"
	"errors"
	"fmt"
	"io"
)

// Salvage reads an object by its key alone, as one must when nothing points to it any more.
// It returns nil for one that is gone, or was never written whole.
func (s Store) Salvage(ctx context.Context, key string) ([]byte, error) {
	body, _, err := s.Blobs.Open(ctx, key)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read object %s: %w", key, err)
	}
	defer body.Close()
	compressed, err := io.ReadAll(body)
	if err != nil {
		return nil, fmt.Errorf("read object %s: %w", key, err)
	}
	if content, err := Decompress(compressed); err == nil {
		return content, nil
	}
	return nil, nil
}

// Decode reads the content of a record, or of what PutObject stored.
func Decode[T any](content []byte) (T, error) { return decode[T](content) }
