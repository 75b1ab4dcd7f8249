package catalog_test

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"evalgate/pkg/dataset"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/tests/testenv"
)

// model is what a dataset should be: a list, and copies of it.
type model struct {
	draft    []dataset.Item
	versions map[int][]dataset.Item
	last     int
}

func indexOf(items []dataset.Item, id string) int {
	return slices.IndexFunc(items, func(item dataset.Item) bool { return item.ID == id })
}

// apply returns the draft after a batch, or false if the batch must be refused.
func apply(draft []dataset.Item, batch dataset.Batch) ([]dataset.Item, bool) {
	if batch.Mode == dataset.Replace {
		return batch.Items, true
	}
	next := slices.Clone(draft)
	for _, item := range batch.Items {
		switch i := indexOf(next, item.ID); {
		case i >= 0 && batch.Mode == dataset.Append, i < 0 && batch.Mode == dataset.Edit:
			return draft, false
		case i >= 0:
			next[i] = item
		default:
			next = append(next, item)
		}
	}
	for _, id := range batch.Delete {
		i := indexOf(next, id)
		if i < 0 {
			return draft, false
		}
		next = slices.Delete(next, i, i+1)
	}
	return next, true
}

func countChanges(from, to []dataset.Item) (c dataset.Counts) {
	for _, item := range to {
		switch i := indexOf(from, item.ID); {
		case i < 0:
			c.Added++
		case string(from[i].Data) != string(item.Data):
			c.Changed++
		default:
			c.Unchanged++
		}
	}
	c.Removed = len(from) - c.Changed - c.Unchanged
	return c
}

// drawBatch picks runs of ids, long enough to cross chunks, with now and then a large item to end one early.
func drawBatch(t *rapid.T, draft []dataset.Item) dataset.Batch {
	batch := dataset.Batch{Mode: rapid.SampledFrom([]dataset.Mode{dataset.Append, dataset.Upsert, dataset.Upsert, dataset.Edit, dataset.Replace}).Draw(t, "mode")}
	first, count := rapid.IntRange(0, 900).Draw(t, "first"), rapid.SampledFrom([]int{0, 1, 2, 30, 400}).Draw(t, "count")
	text := rapid.SampledFrom([]string{"a", "b", "余额\t\n"}).Draw(t, "text")
	for i := first; i < first+count; i++ {
		item := lt.Scenario("s"+strconv.Itoa(i), text)
		if i%97 == 0 {
			item = lt.Scenario(item.ID, strings.Repeat(text, 70_000))
		}
		batch.Items = append(batch.Items, item)
	}
	if batch.Mode != dataset.Replace && len(draft) > 0 {
		from := rapid.IntRange(0, len(draft)-1).Draw(t, "delete from")
		for _, item := range draft[from:min(len(draft), from+rapid.SampledFrom([]int{0, 1, 200}).Draw(t, "deletions"))] {
			if indexOf(batch.Items, item.ID) < 0 {
				batch.Delete = append(batch.Delete, item.ID)
			}
		}
	}
	return batch
}

func TestTheCatalogBehavesAsAListAndItsCopies(t *testing.T) {
	h, ctx, cases := lt.Open(t), context.Background(), 0
	c := h.Client
	testenv.Check(t, 12, func(t *rapid.T) {
		cases++
		name, m := fmt.Sprintf("d%d", cases), model{versions: map[int][]dataset.Item{}}
		lt.Must(c.CreateDataset(ctx, name, dataset.Spec{}))(t)
		version := func() (int, dataset.Ref) {
			n := rapid.IntRange(1, m.last+1).Draw(t, "version")
			return n, dataset.Ref{Name: name, Version: strconv.Itoa(n)}
		}
		holds := func(ref dataset.Ref, want []dataset.Item) {
			if got := lt.All(t, c.Items(ctx, ref)); len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
				t.Fatalf("%s has %d items that are not the model's %d", ref, len(got), len(want))
			}
		}
		write := func(t *rapid.T) {
			batch := drawBatch(t, m.draft)
			next, ok := apply(m.draft, batch)
			batch.DryRun = true
			preview, previewErr := c.WriteItems(ctx, name, batch)
			batch.DryRun = false
			result, err := c.WriteItems(ctx, name, batch)
			if ok != (err == nil) || ok != (previewErr == nil) || ok && (result.Counts != countChanges(m.draft, next) || result.Counts != preview.Counts || result.Contents != preview.Contents) {
				t.Fatalf("got %+v, %v after a dry run of %+v, %v; want %+v, accepted %t", result.Counts, err, preview.Counts, previewErr, countChanges(m.draft, next), ok)
			}
			m.draft = next
		}
		t.Repeat(map[string]func(*rapid.T){
			"write": write, "write again": write,
			"publish": func(t *rapid.T) {
				m.last++
				if m.versions[m.last] = m.draft; lt.Must(c.Publish(ctx, name, dataset.Publication{}))(t).Number != m.last {
					t.Fatalf("the version is not number %d", m.last)
				}
			},
			"restore": func(t *rapid.T) {
				n, ref := version()
				items, exists := m.versions[n]
				if _, err := c.Restore(ctx, ref); exists != (err == nil) {
					t.Fatalf("restoring %s gave %v", ref, err)
				} else if exists {
					m.draft = items
				}
			},
			"delete a version": func(t *rapid.T) {
				n, ref := version()
				_, exists := m.versions[n]
				if _, err := c.DeleteVersion(ctx, ref); exists != (err == nil) {
					t.Fatalf("deleting %s gave %v", ref, err)
				}
				delete(m.versions, n)
			},
			"diff": func(t *rapid.T) {
				if n, ref := version(); m.versions[n] != nil {
					if got, want := lt.Must(c.Diff(ctx, ref, dataset.Ref{Name: name}))(t).Counts, countChanges(m.versions[n], m.draft); got != want {
						t.Fatalf("the diff is %+v, want %+v", got, want)
					}
				}
			},
			"sweep": func(t *rapid.T) {
				lt.Must(h.Sweeper.Sweep(ctx))(t)
				h.Advance(25 * time.Hour)
			},
			"": func(*rapid.T) { holds(dataset.Ref{Name: name}, m.draft) },
		})
		for n, items := range m.versions {
			holds(dataset.Ref{Name: name, Version: strconv.Itoa(n)}, items)
		}
		h.Fill(t, name+"-at-once", m.draft)
		if edited, atOnce := lt.Must(c.Dataset(ctx, name))(t), lt.Must(c.Dataset(ctx, name+"-at-once"))(t); edited.Contents != atOnce.Contents {
			t.Fatalf("the same items are %+v after edits and %+v written at once", edited.Contents, atOnce.Contents)
		}
	})
}
