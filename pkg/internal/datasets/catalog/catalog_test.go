package catalog_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/datasets/catalog"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/store"
)

var draft = dataset.Ref{Name: "d"}

func upsert(items ...dataset.Item) dataset.Batch {
	return dataset.Batch{Mode: dataset.Upsert, Items: items}
}

func wantCode(t *testing.T, code fault.Code, err error) {
	t.Helper()
	if fault.CodeOf(err) != code {
		t.Fatalf("got %v, want an error with the code %s", err, code)
	}
}

func errOf[T any](_ T, err error) error { return err }

func TestItemsComeBackAsTheyWentIn(t *testing.T) {
	h, ctx := lt.Open(t), t.Context()
	const stored = `{"z":1.50,"scenario_id":"a/b ?&#%+余","turns":[{"input":{"ledger":9007199254740993,"e":1e999,"zip":"00420"}}],"html":"<a&b>` + "\u2028" + `💳","n":null}`
	typed := strings.NewReplacer(",", " ,\n ", "💳", `\ud83d\udcb3`, "<", `\u003c`).Replace(stored)
	h.Fill(t, "plain", []dataset.Item{{Data: json.RawMessage(stored)}})
	lt.Must(h.Client.CreateDataset(ctx, "d", dataset.Spec{}))(t)
	written := lt.Must(h.Client.WriteItems(ctx, "d", upsert(dataset.Item{Data: json.RawMessage(typed)})))(t)
	if got := lt.Must(h.Client.Item(ctx, draft, written.IDs[0]))(t); string(got.Data) != stored {
		t.Fatalf("got %s", got.Data)
	}
	if plain := lt.Must(h.Client.Dataset(ctx, "plain"))(t); plain.Digest != written.Digest {
		t.Fatal("spaces and escapes changed the digest")
	}
}

func TestPagesStayOnOneRevisionAndInFileOrder(t *testing.T) {
	h, ctx, items := lt.Open(t), t.Context(), lt.Scenarios(253)
	h.Fill(t, "d", items)
	h.Fill(t, "other", items)
	var seen []dataset.Item
	q := dataset.ItemQuery{Limit: 50}
	for more := true; more; more = q.Token != "" {
		page := lt.Must(h.Client.ItemPage(ctx, draft, q))(t)
		seen, q.Token = append(seen, page.Items...), page.Next
		lt.Must(h.Client.WriteItems(ctx, "d", dataset.Batch{Mode: dataset.Upsert, Items: []dataset.Item{lt.Scenario("c7", "Edited")}, Delete: []string{items[len(seen)-1].ID}}))(t)
	}
	if !reflect.DeepEqual(seen, items) {
		t.Fatalf("paging gave %d items, not the 253 of the first page's revision", len(seen))
	}
	first := lt.Must(h.Client.ItemPage(ctx, draft, dataset.ItemQuery{Offset: 6, Limit: 1}))(t)
	found := lt.Must(h.Client.ItemPage(ctx, draft, dataset.ItemQuery{Search: "edIT"}))(t)
	byKey := lt.Must(h.Client.ItemPage(ctx, draft, dataset.ItemQuery{Search: "turns"}))(t)
	if first.Items[0].ID != "c7" || !reflect.DeepEqual(found.Items, first.Items) || len(byKey.Items) > 0 {
		t.Fatalf("the seventh item is %v; searches found %v and %d", first.Items, found.Items, len(byKey.Items))
	}
	wantCode(t, fault.Invalid, errOf(h.Client.ItemPage(ctx, dataset.Ref{Name: "other"}, dataset.ItemQuery{Token: first.Next})))
	h.Advance(13 * time.Hour)
	wantCode(t, fault.Invalid, errOf(h.Client.ItemPage(ctx, draft, dataset.ItemQuery{Token: first.Next})))
}

func TestPagesAreCutByBytes(t *testing.T) {
	h, large := lt.Open(t), strings.Repeat("x", dataset.MaxItemBytes-100)
	h.Fill(t, "d", []dataset.Item{lt.Scenario("a", large), lt.Scenario("b", large), lt.Scenario("c", large)})
	if page := lt.Must(h.Client.ItemPage(t.Context(), draft, dataset.ItemQuery{}))(t); len(page.Items) != 2 || len(lt.All(t, h.Client.Items(t.Context(), draft))) != 3 {
		t.Fatalf("the first page has %d items", len(page.Items))
	}
}

func TestIfMatchAndIdempotencyKeys(t *testing.T) {
	h, ctx := lt.Open(t), t.Context()
	c := h.Client
	created := lt.Must(c.CreateDataset(ctx, "d", dataset.Spec{}))(t)
	add := dataset.Batch{Items: lt.Scenarios(1)}
	first := lt.Must(c.WriteItems(ctx, "d", add, client.IfMatch(created.Revision), client.IdempotencyKey("add")))(t)
	if again := lt.Must(c.WriteItems(ctx, "d", add, client.IfMatch(created.Revision), client.IdempotencyKey("add")))(t); !reflect.DeepEqual(again, first) {
		t.Fatalf("the repeat gave %+v, the first %+v", again, first)
	}
	wantCode(t, fault.Stale, errOf(c.WriteItems(ctx, "d", upsert(lt.Scenario("x", "y")), client.IfMatch(created.Revision))))
	wantCode(t, fault.Stale, errOf(c.Publish(ctx, "d", dataset.Publication{}, client.IfMatch(created.Revision))))
	wantCode(t, fault.Conflict, errOf(c.WriteItems(ctx, "d", upsert(lt.Scenario("x", "y")), client.IdempotencyKey("add"))))
	for range 2 {
		if v := lt.Must(c.Publish(ctx, "d", dataset.Publication{Label: "1.0.0"}, client.IdempotencyKey("publish")))(t); v.Number != 1 || v.Items != 1 {
			t.Fatalf("published %+v", v)
		}
	}
}

func TestNumbersAndLabelsAreNeverReused(t *testing.T) {
	h, ctx := lt.Open(t), t.Context()
	c := h.Client
	h.Publish(t, "d", lt.Scenarios(1))
	lt.Must(c.Publish(ctx, "d", dataset.Publication{Label: "1.0.0"}))(t)
	lt.Must(c.DeleteVersion(ctx, dataset.Ref{Name: "d", Version: "1.0.0"}))(t)
	if latest := lt.Must(c.Version(ctx, dataset.Ref{Name: "d", Version: dataset.Latest}))(t); latest.Number != 1 {
		t.Fatalf("latest is %d", latest.Number)
	}
	wantCode(t, fault.Conflict, errOf(c.Publish(ctx, "d", dataset.Publication{Label: "1.0.0"})))
	wantCode(t, fault.Invalid, errOf(c.Publish(ctx, "d", dataset.Publication{Label: "3"})))
	lt.Must(c.DeleteDataset(ctx, "d"))(t)
	h.Publish(t, "d", lt.Scenarios(2))
	if versions := lt.All(t, c.Versions(ctx, "d")); len(versions) != 1 || versions[0].Number != 3 {
		t.Fatalf("the new dataset has %+v", versions)
	}
}

func TestABadBatchIsRefusedWholeWithEveryProblem(t *testing.T) {
	h, ctx := lt.Open(t), t.Context()
	h.Fill(t, "d", nil)
	_, err := h.Client.WriteItems(ctx, "d", upsert(lt.Scenario("a", "fine"), lt.Scenario("b", ""), lt.Scenario("a", "again")))
	problems := fault.Public(err).Problems
	if len(problems) != 2 || problems[0].Line != 2 || problems[0].Field != "turns[0].input" || problems[1].Line != 3 || len(lt.All(t, h.Client.Items(ctx, draft))) > 0 {
		t.Fatalf("got %v", err)
	}
}

func count(calls []lt.Call, op string) (n int, bytes int64) {
	for _, call := range calls {
		if call.Op == op && (op == "commit" || strings.HasPrefix(call.Key, "data/")) {
			n, bytes = n+1, bytes+call.Bytes
		}
	}
	return n, bytes
}

func TestCostsDoNotGrowWithTheDataset(t *testing.T) {
	h, ctx := lt.Open(t), t.Context()
	c := h.Client
	items := make([]dataset.Item, dataset.MaxItems)
	for i := range items {
		items[i] = lt.Scenario(fmt.Sprint("c", i), store.Sum([]byte{byte(i), byte(i >> 8), byte(i >> 16)}))
	}
	h.Fill(t, "small", items[:10])
	chunks, _ := count(h.Calls(func() { h.Fill(t, "d", items) }), "put")
	publish := func(name string) int {
		return len(h.Calls(func() { lt.Must(c.Publish(ctx, name, dataset.Publication{}))(t) }))
	}
	if small, large := publish("small"), publish("d"); small != large {
		t.Errorf("publishing takes %d store calls on 10 items and %d on 100,000", small, large)
	}
	size := lt.Must(c.Dataset(ctx, "d"))(t).Bytes
	for i := 0; i < len(items); i += 9999 {
		calls := h.Calls(func() { lt.Must(c.WriteItems(ctx, "d", upsert(lt.Scenario(items[i].ID, "edited"))))(t) })
		_, blobs := count(calls, "put")
		_, records := count(calls, "commit")
		if reads, _ := count(calls, "open"); blobs+records > size/100 || reads > chunks/10 {
			t.Errorf("editing item %d wrote %d of %d bytes, and read %d of %d objects", i, blobs+records, size, reads, chunks)
		}
	}
	var d dataset.Diff
	reads, _ := count(h.Calls(func() { d = lt.Must(c.Diff(ctx, dataset.Ref{Name: "d", Version: "1"}, draft))(t) }), "open")
	// On each side: the manifest, and for each edit a page and a chunk, or two if the edit moved a cut.
	if d.Changed != 11 || d.Unchanged != len(items)-11 || reads > 2*(1+3*11) {
		t.Errorf("the diff found %+v by reading %d of %d objects", d.Counts, reads, chunks)
	}
	if _, err := c.WriteItems(ctx, "d", upsert(lt.Scenario("one more", "x"))); err == nil || !strings.Contains(err.Error(), "100,000 items") {
		t.Errorf("item 100,001 gave %v", err)
	}
}

func TestSmallEditsCannotStarveAnImport(t *testing.T) {
	importer, ctx := lt.Open(t), t.Context()
	editor := lt.OpenAt(t, importer.Dir)
	importer.Fill(t, "d", nil)
	var done atomic.Bool
	var edits, uploads atomic.Int64
	var editing sync.WaitGroup
	editing.Go(func() {
		for ; !done.Load(); edits.Add(1) {
			if _, err := editor.Client.WriteItems(ctx, "d", upsert(lt.Scenario(fmt.Sprint("e", edits.Load()), "x"))); err != nil {
				t.Error(err)
			}
		}
	})
	// Each of the import's commits comes late enough for an edit to get in first, unless edits are waiting.
	importer.Intercept(func(call lt.Call, do func() error) error {
		if call.Op == "put" {
			uploads.Add(1)
		} else if call.Op == "commit" && strings.Contains(call.Key, "log#") {
			for before, start := edits.Load(), time.Now(); edits.Load() < before+2 && time.Since(start) < time.Second; {
				time.Sleep(time.Millisecond)
			}
		}
		return do()
	})
	layout := dataset.Layout{Schema: dataset.Scenarios}
	stage := lt.Must(catalog.NewStage(layout))(t)
	defer stage.Close()
	for _, item := range lt.Scenarios(10_000) {
		lt.Must(stage.Add(catalog.Row{Item: item}))(t)
	}
	lt.Must(importer.Catalog.Apply(ctx, catalog.Target{Project: "default", Name: "d"}, stage, catalog.Merge{Base: layout}))(t)
	done.Store(true)
	editing.Wait()
	if got := lt.Must(importer.Client.Dataset(ctx, "d"))(t).Items; got != 10_000+int(edits.Load()) || uploads.Load() > 120 {
		t.Fatalf("the draft has %d items after %d edits; the import stored %d objects for its 70 or so chunks", got, edits.Load(), uploads.Load())
	}
}

func TestDamageIsFoundAndNeverServed(t *testing.T) {
	h, ctx := lt.Open(t), t.Context()
	calls := h.Calls(func() { h.Publish(t, "d", lt.Scenarios(3)) })
	if v := lt.Must(h.Client.Verify(ctx, "d"))(t); len(v.Damaged) > 0 || !slices.Equal(v.Checked, []string{"d@draft", "d@1"}) {
		t.Fatalf("a sound dataset gave %+v", v)
	}
	lt.Must(h.Client.WriteItems(ctx, "d", upsert(lt.Scenario("c1", "edited"))))(t)
	// A well-formed object with other content, in place of version 1's chunk.
	other := lt.Must(h.Config.Store.PutBytes(ctx, "tmp/", []byte("evalgate chunk 1\n")))(t)
	chunk := calls[slices.IndexFunc(calls, func(c lt.Call) bool { return c.Op == "put" })].Key
	if err := os.Rename(filepath.Join(h.Dir, "blobs", other.Key), filepath.Join(h.Dir, "blobs", chunk)); err != nil {
		t.Fatal(err)
	}
	if v := lt.Must(h.Client.Verify(ctx, "d"))(t); len(v.Damaged) != 1 || v.Damaged[0].Field != "d@1" {
		t.Fatalf("got %+v", v)
	}
	if _, err := h.Client.Item(ctx, dataset.Ref{Name: "d", Version: "1"}, "c1"); err == nil || !strings.Contains(err.Error(), "does not match its hash") {
		t.Fatalf("reading it gave %v", err)
	}
}

func TestTagRulesKeepADatasetForTheirRoles(t *testing.T) {
	h := lt.Open(t, func(c *app.Config) {
		c.Rules = access.Rules{{Key: "classification", Value: "pii", Roles: []access.Caller{"arn:aws:iam::111122223333:role/team/Privacy"}}}
	})
	c, privacy := h.Client, access.With(t.Context(), "arn:aws:sts::111122223333:assumed-role/Privacy/build-7")
	h.Publish(t, "d", lt.Scenarios(1))
	h.Fill(t, "open", nil)
	lt.Must(c.UpdateDataset(privacy, "d", dataset.Update{SetTags: map[string]string{"Classification": "PII"}}))(t)
	untag := dataset.Update{RemoveTags: []string{"Classification"}}
	for _, caller := range []access.Caller{
		"arn:aws:sts::111122223333:assumed-role/Other/Privacy", "arn:aws:sts::999999999999:assumed-role/Privacy/x", "arn:aws:iam::111122223333:user/Privacy",
	} {
		ctx := access.With(t.Context(), caller)
		for _, err := range []error{
			errOf(c.Dataset(ctx, "d")), errOf(c.ItemPage(ctx, draft, dataset.ItemQuery{})), errOf(c.UpdateDataset(ctx, "d", untag)),
			errOf(c.Diff(ctx, draft, draft)), errOf(c.StartRun(ctx, "d", eval.Request{Suite: "x"})), errOf(c.DeleteDataset(ctx, "d")),
		} {
			wantCode(t, fault.Forbidden, err)
		}
		if listed := lt.All(t, c.Datasets(ctx)); len(listed) != 1 || listed[0].Name != "open" {
			t.Fatalf("%s sees %+v", caller, listed)
		}
	}
	if tagged := lt.All(t, c.Datasets(privacy, "Classification=PII")); len(tagged) != 1 {
		t.Fatalf("the role sees %+v", tagged)
	}
	lt.Must(c.UpdateDataset(privacy, "d", untag))(t)
	if last := lt.All(t, c.Log(t.Context(), "d"))[0]; last.Author != string(access.From(privacy)) || last.Detail != "removed tag Classification" {
		t.Fatalf("the log ends with %+v", last)
	}
}
