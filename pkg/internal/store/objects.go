package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

// Object points to a compressed blob. Sum is the SHA-256 of its content, checked on every read.
type Object struct {
	Key string `json:"key"`
	Sum string `json:"sum"`
}

// maxObjectBytes is far above any object, and keeps a damaged one from asking for all the memory.
const maxObjectBytes = 1 << 30

// The options are constants, so neither constructor can fail.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<18), zstd.WithEncoderConcurrency(2), zstd.WithLowerEncoderMem(true))
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(2), zstd.WithDecoderMaxMemory(maxObjectBytes))
		return d
	})
)

// Sum returns the hash that an Object with this content has.
func Sum(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// PutBytes stores content under a new key that starts with folder.
func (s Store) PutBytes(ctx context.Context, folder string, content []byte) (Object, error) {
	object := Object{Key: folder + NewID(), Sum: Sum(content)}
	if err := s.PutAt(ctx, object.Key, content); err != nil {
		return Object{}, err
	}
	return object, nil
}

// PutAt is PutBytes for a new key of the caller's choosing.
func (s Store) PutAt(ctx context.Context, key string, content []byte) error {
	if err := s.Blobs.Put(ctx, key, bytes.NewReader(Compress(content))); err != nil {
		return fmt.Errorf("write object %s: %w", key, err)
	}
	return nil
}

// Compress returns an object's content as it is stored.
func Compress(content []byte) []byte { return compressor().EncodeAll(content, nil) }

// Decompress undoes Compress.
func Decompress(compressed []byte) ([]byte, error) { return decompressor().DecodeAll(compressed, nil) }

// GetBytes reads what PutBytes stored.
func (s Store) GetBytes(ctx context.Context, object Object) ([]byte, error) {
	body, size, err := s.Blobs.Open(ctx, object.Key)
	if errors.Is(err, ErrNotFound) {
		return nil, fault.New(fault.Internal, "stored object %s is missing; restore it from a backup (%w)", object.Key, err)
	}
	if err != nil {
		return nil, fmt.Errorf("read object %s: %w", object.Key, err)
	}
	defer body.Close()
	compressed := make([]byte, size)
	if _, err := io.ReadFull(body, compressed); err != nil {
		return nil, fmt.Errorf("read object %s: %w", object.Key, err)
	}
	content, err := Decompress(compressed)
	if err != nil || Sum(content) != object.Sum {
		return nil, fault.New(fault.Internal, "stored object %s does not match its hash; restore it from a backup", object.Key)
	}
	return content, nil
}

// PutObject stores value as versioned JSON under a new key in a folder that ends in a slash.
func PutObject[T any](ctx context.Context, s Store, folder string, value T) (Object, error) {
	return s.PutBytes(ctx, folder, jsonval.Encode(envelope[T]{Format, value}))
}

// GetObject reads what PutObject stored.
func GetObject[T any](ctx context.Context, s Store, object Object) (T, error) {
	content, err := s.GetBytes(ctx, object)
	if err != nil {
		return *new(T), err
	}
	value, err := decode[T](content)
	if err != nil {
		err = fmt.Errorf("decode object %s: %w", object.Key, err)
	}
	return value, err
}

// DeleteFolder removes every blob under a prefix that ends in a slash, and returns how many there were.
func (s Store) DeleteFolder(ctx context.Context, folder string) (int, error) {
	keys, err := s.Keys(ctx, folder)
	if err != nil {
		return 0, err
	}
	return len(keys), s.Blobs.Delete(ctx, keys...)
}
