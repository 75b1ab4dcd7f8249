package local_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/datasets/catalog"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/tests/clitest"
)

func TestTheSweepLeavesADamagedDatasetAloneAndGoesOn(t *testing.T) {
	garble := func(t *testing.T, h *lt.Home, key store.Key) {
		lt.Must(0, h.Config.Store.Commit(t.Context(), store.Write{Key: key, Expect: store.AnyTag, Tag: "t", Data: []byte("{rot")}))(t)
	}
	for what, damage := range map[string]func(*testing.T, *lt.Home, catalog.Pin){
		"a missing manifest": func(t *testing.T, h *lt.Home, pin catalog.Pin) {
			lt.Must(0, os.Remove(filepath.Join(h.Dir, "blobs", pin.Manifest.Key)))(t)
		},
		"a garbled manifest": func(t *testing.T, h *lt.Home, pin catalog.Pin) {
			lt.Must(0, os.WriteFile(filepath.Join(h.Dir, "blobs", pin.Manifest.Key), []byte("rot"), 0o600))(t)
		},
		"a run's record": func(t *testing.T, h *lt.Home, pin catalog.Pin) {
			garble(t, h, store.Key{Table: store.Runs, Partition: pin.UID, Sort: "run#x"})
		},
		"the dataset's record": func(t *testing.T, h *lt.Home, _ catalog.Pin) {
			garble(t, h, store.Key{Table: store.Drafts, Partition: "datasets", Sort: "default/bad"})
		},
	} {
		t.Run(what, func(t *testing.T) {
			h, ctx := lt.Open(t), t.Context()
			for _, name := range []string{"bad", "good"} {
				h.Fill(t, name, lt.Scenarios(3))
				lt.Must(h.Client.WriteItems(ctx, name, dataset.Batch{Delete: []string{"c1"}}))(t)
			}
			lt.Must(h.Sweeper.Sweep(ctx))(t)
			_, pin, err := h.Catalog.Resolve(ctx, catalog.Target{Project: "default", Name: "bad"}, dataset.Draft)
			damage(t, h, lt.Must(pin, err)(t))
			before := blobsOf(t, h, catalog.Folder(pin.UID))
			h.Advance(25 * time.Hour)
			report, err := h.Sweeper.Sweep(ctx)
			if err == nil || !strings.Contains(err.Error(), "default/bad") || len(report.Damaged) != 1 || report.Deleted != 3 {
				t.Fatalf("%+v, %v", report, err)
			}
			if expectSound(t, h, "good"); !slices.Equal(before, blobsOf(t, h, catalog.Folder(pin.UID))) {
				t.Fatal("the damaged dataset was swept")
			}
			c := clitest.New(t)
			c.Home = h.Dir
			c.Exits(1, []string{"sweep"}, "Left dataset default/bad alone", "Deleted 0 objects")
		})
	}
}

func TestTheSweepOutlivesTheLossOfItsOwnList(t *testing.T) {
	h, ctx := lt.Open(t), t.Context()
	h.Fill(t, "d", lt.Scenarios(3))
	lt.Must(h.Client.WriteItems(ctx, "d", dataset.Batch{Delete: []string{"c1"}}))(t)
	lt.Must(h.Sweeper.Sweep(ctx))(t)
	lt.Must(h.Config.Store.DeleteFolder(ctx, "sweep/"))(t)
	for _, want := range []int{0, 3} {
		h.Advance(25 * time.Hour)
		if report := lt.Must(h.Sweeper.Sweep(ctx))(t); report.Deleted != want {
			t.Fatalf("got %+v, want %d deleted", report, want)
		}
	}
}
