package storetest_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"evalgate/pkg/internal/kit/spool"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/store/storetest"
)

// contract runs each case on a fresh store. With lossy, a commit may report a conflict with itself.
func contract(t *testing.T, lossy bool, open func(*testing.T) store.Store) {
	for name, check := range map[string]func(*testing.T, store.Store){
		"WritesNeedTheExpectedTag":    writesNeedTheExpectedTag,
		"ACommitIsAllOrNothing":       aCommitIsAllOrNothing,
		"ExpiredRecordsAreAbsent":     expiredRecordsAreAbsent,
		"ListsAreOrderedByBytes":      listsAreOrderedByBytes,
		"TheLargestRecordsAreKept":    theLargestRecordsAreKept,
		"RacingUpdatesAreAllApplied":  racingUpdatesAreAllApplied,
		"BlobsComeBackExactly":        blobsComeBackExactly,
		"BlobsAreListedAndDeleted":    blobsAreListedAndDeleted,
		"DeletesNeedTheExpectedTag":   func(t *testing.T, s store.Store) { deletesNeedTheExpectedTag(t, s, lossy) },
		"APartitionIsDeletedByPrefix": aPartitionIsDeletedByPrefix,
	} {
		t.Run(name, func(t *testing.T) { check(t, open(t)) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func key(sort string) store.Key { return store.Key{Table: store.Drafts, Partition: "p", Sort: sort} }

func conflicts(t *testing.T, s store.Store, writes ...store.Write) {
	t.Helper()
	if err := s.Commit(t.Context(), writes...); !errors.Is(err, store.ErrConflict) {
		t.Fatalf("got %v, want a conflict", err)
	}
}

// holds checks a record's value, where "" is absence.
func holds(t *testing.T, s store.Store, key store.Key, want string) {
	t.Helper()
	doc, err := store.Get[string](t.Context(), s, key)
	if doc.Value != want || errors.Is(err, store.ErrNotFound) != (want == "") {
		t.Fatalf("%.20s holds %.20q (%v), want %.20q", key.Sort, doc.Value, err, want)
	}
}

func sorts(t *testing.T, s store.Store, q store.Query) (found []string) {
	t.Helper()
	q.Table, q.Partition = store.Drafts, "p"
	records, err := s.Records.List(t.Context(), q)
	must(t, err)
	for _, record := range records {
		found = append(found, record.Key.Sort)
	}
	return found
}

func writesNeedTheExpectedTag(t *testing.T, s store.Store) {
	a := key("a")
	holds(t, s, a, "")
	holds(t, s, key(strings.Repeat("long", 300)), "")
	conflicts(t, s, store.Put(a, "never", "x"))
	first := store.Put(a, "", "first")
	must(t, s.Commit(t.Context(), first))
	conflicts(t, s, store.Put(a, "", "x"))
	must(t, s.Commit(t.Context(), store.Put(a, first.Tag, "second")))
	conflicts(t, s, store.Put(a, first.Tag, "x"))
	holds(t, s, a, "second")
	must(t, s.Commit(t.Context(), store.Put(a, store.AnyTag, "third")))
	holds(t, s, a, "third")
	holds(t, s, store.Key{Table: store.Runs, Partition: "p", Sort: "a"}, "")
}

func deletesNeedTheExpectedTag(t *testing.T, s store.Store, lossy bool) {
	put := store.Put(key("a"), "", "a")
	must(t, s.Commit(t.Context(), put))
	conflicts(t, s, store.Write{Key: put.Key, Expect: "other", Delete: true})
	holds(t, s, put.Key, "a")
	if err := s.Commit(t.Context(), store.Write{Key: put.Key, Expect: put.Tag, Delete: true}); !lossy || !errors.Is(err, store.ErrConflict) {
		must(t, err)
	}
	holds(t, s, put.Key, "")
	must(t, s.Commit(t.Context(), store.Write{Key: put.Key, Expect: store.AnyTag, Delete: true}))
}

func aCommitIsAllOrNothing(t *testing.T, s store.Store) {
	run := store.Key{Table: store.Runs, Partition: "q", Sort: "r"}
	old := store.Put(key("old"), "", "old")
	must(t, s.Commit(t.Context(), old))
	drop := store.Write{Key: old.Key, Expect: old.Tag, Delete: true}
	conflicts(t, s, store.Put(run, "", "run"), drop, store.Put(key("new"), "stale", "new"))
	holds(t, s, run, "")
	holds(t, s, old.Key, "old")
	must(t, s.Commit(t.Context(), store.Put(run, "", "run"), drop, store.Put(key("new"), "", "new")))
	holds(t, s, run, "run")
	holds(t, s, old.Key, "")
	holds(t, s, key("new"), "new")
}

func expiredRecordsAreAbsent(t *testing.T, s store.Store) {
	var gone store.Write
	for _, sort := range []string{"a", "b", "c"} {
		gone = store.Put(key(sort), "", sort).Until(time.Now().Add(-time.Minute))
		must(t, s.Commit(t.Context(), gone))
	}
	live := store.Put(key("d"), "", "d").Until(time.Now().Add(time.Hour))
	must(t, s.Commit(t.Context(), live))
	holds(t, s, gone.Key, "")
	if got := sorts(t, s, store.Query{Limit: 1}); !slices.Equal(got, []string{"d"}) {
		t.Errorf("listed %q", got)
	}
	conflicts(t, s, store.Put(gone.Key, gone.Tag, "x"))
	conflicts(t, s, store.Put(live.Key, "", "x"))
	must(t, s.Commit(t.Context(), store.Put(gone.Key, "", "again"), store.Put(live.Key, live.Tag, "kept")))
	holds(t, s, gone.Key, "again")
}

func listsAreOrderedByBytes(t *testing.T, s store.Store) {
	all := []string{"B", "a", "a#", "a#1", "a#10", "a#2", "a#é", "a#😀", "a$", "a%", "a_", "b", "数"}
	writes := []store.Write{store.Put(store.Key{Table: store.Drafts, Partition: "p2", Sort: "a#3"}, "", 0)}
	for _, sort := range all {
		writes = append(writes, store.Put(key(sort), "", 0))
	}
	must(t, s.Commit(t.Context(), writes...))
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	for range 60 {
		q := store.Query{Prefix: pick("", "a", "a#", "a%", "数", "z"), After: pick("", "", "A", "a#", "a#15", "a#2", "a$", "龍"), Descending: random.IntN(2) == 0, Limit: 1 + random.IntN(14)}
		want := slices.DeleteFunc(slices.Clone(all), func(sort string) bool {
			return !strings.HasPrefix(sort, q.Prefix) || q.After != "" && (sort == q.After || sort < q.After != q.Descending)
		})
		if q.Descending {
			slices.Reverse(want)
		}
		if got, want := sorts(t, s, q), want[:min(len(want), q.Limit)]; !slices.Equal(got, want) {
			t.Errorf("%+v: got %q, want %q", q, got, want)
		}
	}
}

func theLargestRecordsAreKept(t *testing.T, s store.Store) {
	large := strings.Repeat("数", store.MaxRecordBytes/3-20)
	must(t, s.Commit(t.Context(), store.Put(key("a"), "", large), store.Put(key("b"), "", large)))
	holds(t, s, key("b"), large)
	if err := s.Commit(t.Context(), store.Put(key("c"), "", large+large)); err == nil {
		t.Error("a record past the limit was stored")
	}
}

func aPartitionIsDeletedByPrefix(t *testing.T, s store.Store) {
	var writes []store.Write
	for i := range store.MaxWrites + 5 {
		writes = append(writes, store.Put(key(fmt.Sprint("work#", i)), "", i))
	}
	must(t, s.Commit(t.Context(), writes[:store.MaxWrites]...))
	must(t, s.Commit(t.Context(), append(writes[store.MaxWrites:], store.Put(key("run"), "", 0))...))
	must(t, s.DeletePartition(t.Context(), store.Drafts, "p", "work#"))
	if got := sorts(t, s, store.Query{Limit: 10}); !slices.Equal(got, []string{"run"}) {
		t.Errorf("left %q", got)
	}
}

func racingUpdatesAreAllApplied(t *testing.T, s store.Store) {
	must(t, s.Commit(t.Context(), store.Put(key("set"), "", map[int]bool{})))
	var writers sync.WaitGroup
	for writer := range 8 {
		writers.Go(func() {
			if _, err := store.Update(t.Context(), s, key("set"), func(set *map[int]bool) error { (*set)[writer] = true; return nil }); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if doc, err := store.Get[map[int]bool](t.Context(), s, key("set")); err != nil || len(doc.Value) != 8 {
		t.Errorf("got %v, %v", doc.Value, err)
	}
}

func blobsComeBackExactly(t *testing.T, s store.Store) {
	if _, _, err := s.Blobs.Open(t.Context(), "data/missing"); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("a missing blob gave %v", err)
	}
	for _, size := range []int64{0, 1, 3 << 20} {
		name, content := fmt.Sprint("data/u/", size), make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(content)
		file, _, err := spool.From(bytes.NewReader(content))
		must(t, err)
		must(t, s.Blobs.Put(t.Context(), name, file))
		file.Discard()
		body, length, err := s.Blobs.Open(t.Context(), name)
		must(t, err)
		got, err := io.ReadAll(body)
		if must(t, errors.Join(err, body.Close())); length != size || !bytes.Equal(got, content) {
			t.Errorf("%d bytes came back as %d, said to be %d", size, len(got), length)
		}
	}
}

func blobsAreListedAndDeleted(t *testing.T, s store.Store) {
	for _, name := range []string{"data/a/1", "data/a/2", "data/a/deep/3", "data/a/4", "data/ab/5"} {
		must(t, s.Blobs.Put(t.Context(), name, strings.NewReader(name)))
	}
	expect := func(prefix string, want ...string) {
		t.Helper()
		var got []string
		for blob, err := range s.Blobs.List(t.Context(), prefix) {
			if must(t, err); blob.Size == int64(len(blob.Key)) {
				got = append(got, blob.Key)
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%s holds %q, want %q", prefix, got, want)
		}
	}
	expect("data/a/", "data/a/1", "data/a/2", "data/a/4", "data/a/deep/3")
	expect("media/")
	must(t, s.Blobs.Delete(t.Context()))
	must(t, s.Blobs.Delete(t.Context(), "data/a/1", "data/a/2", "data/a/deep/3", "data/a/missing"))
	expect("data/", "data/a/4", "data/ab/5")
}

func TestMoreBlobsThanOneS3PageAreListedAndDeleted(t *testing.T) {
	s := storetest.AWS(t, nil)
	for i := range 1005 {
		must(t, s.Blobs.Put(t.Context(), fmt.Sprint("tmp/", i), strings.NewReader("x")))
	}
	for _, want := range []int{1005, 0} {
		if n, err := s.DeleteFolder(t.Context(), "tmp/"); n != want || err != nil {
			t.Fatalf("deleted %d, want %d: %v", n, want, err)
		}
	}
}

func TestLinksNeedNoCredentialsAndFixTheSize(t *testing.T) {
	linker := storetest.AWS(t, nil).Blobs.(store.Linker)
	send := func(method, url, body string) string {
		request, err := http.NewRequest(method, url, strings.NewReader(body))
		must(t, err)
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		must(t, err)
		return string(answer)
	}
	up, err := linker.UploadURL(t.Context(), "tmp/file", 5)
	must(t, err)
	down, err := linker.DownloadURL(t.Context(), "tmp/file")
	must(t, err)
	// Any other signed header is one that clients would have to know about.
	if !strings.Contains(up, "X-Amz-SignedHeaders=content-length%3Bhost&") || !strings.Contains(down, "X-Amz-SignedHeaders=host&") {
		t.Errorf("signed headers:\n%s\n%s", up, down)
	}
	if send(http.MethodPut, up, "hello"); send(http.MethodGet, down, "") != "hello" {
		t.Error("the upload did not come back")
	}
}
