// Package localtest gives tests the local wiring, a way to watch and disturb its store, and an agent to call.
package localtest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/local"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/tests/testenv"
)

// Home is an open data folder with a client of its default project.
type Home struct {
	*local.Local
	Client *client.Client
	Dir    string

	hook  atomic.Pointer[Hook]
	ahead atomic.Int64
}

// Call is one call of the store. Op is get, list, commit, put, open, list-blobs, delete or shred.
type Call struct {
	Op, Key string
	// Bytes is what a put stores.
	Bytes int64
}

// Hook decides what becomes of a call. do makes it, on the real store.
type Hook func(call Call, do func() error) error

// Open opens a new folder for the length of the test.
func Open(t testing.TB, adjust ...func(*app.Config)) *Home {
	t.Helper()
	return OpenAt(t, t.TempDir(), adjust...)
}

// OpenAt opens a given folder, as another process would.
func OpenAt(t testing.TB, dir string, adjust ...func(*app.Config)) *Home {
	t.Helper()
	testenv.SealAWS(t, testenv.Nowhere)
	h := &Home{Dir: dir}
	l, err := local.Open(dir, append(adjust, func(c *app.Config) {
		c.Store = store.Store{Records: records{h, c.Store.Records}, Blobs: blobs{h, c.Store.Blobs}, Shredder: shredder{h, c.Store.Shredder}}
		c.Now = func() time.Time { return time.Now().Add(time.Duration(h.ahead.Load())) }
	})...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := l.Close(); err != nil {
			t.Error(err)
		}
	})
	h.Local, h.Client = l, l.Client("default")
	return h
}

// Advance moves the services' clock forward.
func (h *Home) Advance(d time.Duration) { h.ahead.Add(int64(d)) }

// Intercept passes every store call through hook from now on, or with nil through none.
func (h *Home) Intercept(hook Hook) { h.hook.Store(&hook) }

// Calls returns the store calls made while f runs.
func (h *Home) Calls(f func()) (calls []Call) {
	var mutex sync.Mutex
	h.Intercept(func(call Call, do func() error) error {
		mutex.Lock()
		calls = append(calls, call)
		mutex.Unlock()
		return do()
	})
	f()
	h.Intercept(nil)
	mutex.Lock()
	defer mutex.Unlock()
	return calls
}

func (h *Home) through(call Call, do func() error) error {
	if hook := h.hook.Load(); hook != nil && *hook != nil {
		return (*hook)(call, do)
	}
	return do()
}

type records struct {
	*Home
	real store.Records
}

func (r records) Get(ctx context.Context, key store.Key) (record store.Record, _ error) {
	err := r.through(Call{Op: "get", Key: key.Partition + " " + key.Sort}, func() (err error) {
		record, err = r.real.Get(ctx, key)
		return err
	})
	return record, err
}

func (r records) List(ctx context.Context, q store.Query) (list []store.Record, _ error) {
	err := r.through(Call{Op: "list", Key: q.Partition + " " + q.Prefix}, func() (err error) {
		list, err = r.real.List(ctx, q)
		return err
	})
	return list, err
}

func (r records) Commit(ctx context.Context, writes ...store.Write) error {
	call := Call{Op: "commit", Key: writes[0].Key.Partition + " " + writes[0].Key.Sort}
	for _, w := range writes {
		call.Bytes += int64(len(w.Data))
	}
	return r.through(call, func() error { return r.real.Commit(ctx, writes...) })
}

type blobs struct {
	*Home
	real store.Blobs
}

func (b blobs) Put(ctx context.Context, key string, body io.ReadSeeker) error {
	size, err := body.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	return b.through(Call{Op: "put", Key: key, Bytes: size}, func() error {
		if _, err := body.Seek(0, io.SeekStart); err != nil {
			return err
		}
		return b.real.Put(ctx, key, body)
	})
}

func (b blobs) Open(ctx context.Context, key string) (body io.ReadCloser, size int64, _ error) {
	err := b.through(Call{Op: "open", Key: key}, func() (err error) {
		body, size, err = b.real.Open(ctx, key)
		return err
	})
	return body, size, err
}

func (b blobs) List(ctx context.Context, prefix string) iter.Seq2[store.BlobInfo, error] {
	if err := b.through(Call{Op: "list-blobs", Key: prefix}, func() error { return nil }); err != nil {
		return func(yield func(store.BlobInfo, error) bool) { yield(store.BlobInfo{}, err) }
	}
	return b.real.List(ctx, prefix)
}

func (b blobs) Delete(ctx context.Context, keys ...string) error {
	return b.through(Call{Op: "delete"}, func() error { return b.real.Delete(ctx, keys...) })
}

type shredder struct {
	*Home
	real store.Shredder
}

func (s shredder) Shred(ctx context.Context, folders ...string) error {
	return s.through(Call{Op: "shred"}, func() error { return s.real.Shred(ctx, folders...) })
}

// Scenario returns a scenario with these user turns.
func Scenario(id string, inputs ...string) dataset.Item {
	type turn struct {
		Input string `json:"input"`
	}
	turns := make([]turn, len(inputs))
	for i, input := range inputs {
		turns[i] = turn{input}
	}
	data, _ := json.Marshal(map[string]any{"scenario_id": id, "turns": turns}) // only text
	return dataset.Item{ID: id, Data: data}
}

// Scenarios returns n one-turn scenarios, c1 to cn, whose inputs are their ids.
func Scenarios(n int) []dataset.Item {
	items := make([]dataset.Item, n)
	for i := range items {
		id := fmt.Sprintf("c%d", i+1)
		items[i] = Scenario(id, id)
	}
	return items
}

// Must fails the test on an error. Use it as Must(f())(t).
func Must[T any](value T, err error) func(Failer) T {
	return func(t Failer) T {
		t.Helper()
		if err != nil {
			t.Fatalf("%v", err)
		}
		return value
	}
}

// Failer is a *testing.T or a *rapid.T.
type Failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// All collects a list, and fails the test on an error.
func All[T any](t Failer, entries iter.Seq2[T, error]) (list []T) {
	t.Helper()
	for entry, err := range entries {
		list = append(list, Must(entry, err)(t))
	}
	return list
}
