package sweep_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/automation/sweep"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/store"
)

func sweepAfter(t *testing.T, h *lt.Home, d time.Duration) sweep.Report {
	t.Helper()
	h.Advance(d)
	return lt.Must(h.Sweeper.Sweep(t.Context()))(t)
}

func TestOnlyWhatTwoPassesADayApartFoundUnreferencedGoes(t *testing.T) {
	h, ctx := lt.Open(t), t.Context()
	h.Publish(t, "d", lt.Scenarios(3))
	for _, text := range []string{"passing", "kept"} {
		lt.Must(h.Client.WriteItems(ctx, "d", dataset.Batch{Mode: dataset.Edit, Items: []dataset.Item{lt.Scenario("c1", text)}}))(t)
	}
	// The revision in between has a chunk, a page and a manifest of its own.
	for i, want := range []struct {
		after            time.Duration
		deleted, pending int
	}{{48 * time.Hour, 0, 3}, {23 * time.Hour, 0, 3}, {2 * time.Hour, 3, 0}, {48 * time.Hour, 0, 0}} {
		if got := sweepAfter(t, h, want.after); got.Deleted != want.deleted || got.Pending != want.pending {
			t.Fatalf("pass %d: %+v", i+1, got)
		}
	}
	if v := lt.Must(h.Client.Verify(ctx, "d"))(t); len(v.Damaged) > 0 {
		t.Fatalf("got %+v", v)
	}
}

func TestADeletedDatasetLeavesNothingBehind(t *testing.T) {
	h, ctx := lt.Open(t), t.Context()
	agent := lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string { return "ok" })
	h.Publish(t, "d", lt.Scenarios(3))
	h.Wait(h.Client.StartRun(ctx, "d", agent.Suite("")))(t)
	lt.Must(h.Client.Verify(ctx, "d"))(t)
	uid := lt.Must(h.Client.DeleteDataset(ctx, "d"))(t).UID
	sweepAfter(t, h, 0)
	sweepAfter(t, h, 25*time.Hour)
	for _, folder := range []string{"data/", "runs/", "tmp/"} {
		if left := lt.All(t, h.Config.Store.Blobs.List(ctx, folder)); len(left) > 0 {
			t.Errorf("left %v", left)
		}
	}
	for _, table := range store.Tables {
		if left := lt.Must(h.Config.Store.Records.List(ctx, store.Query{Table: table, Partition: uid, Limit: 1}))(t); len(left) > 0 {
			t.Errorf("left %v", left[0].Key)
		}
	}
}

func TestExpiryOfRunsSparesBaselinesAndSharedTranscripts(t *testing.T) {
	h, ctx := lt.Open(t, func(c *app.Config) { c.KeepRuns = 30 * 24 * time.Hour }), t.Context()
	agent := lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string { return "ok" })
	h.Publish(t, "d", lt.Scenarios(2))
	start := func() string { return h.Wait(h.Client.StartRun(ctx, "d", agent.Suite("")))(t).ID }
	baseline, expired, parent := start(), start(), start()
	lt.Must(h.Client.ApproveRun(ctx, baseline))(t)
	h.Advance(40 * 24 * time.Hour)
	child := h.Wait(h.Client.RescoreRun(ctx, parent, eval.Request{}))(t).ID
	lt.Must(h.Client.DeleteVersion(ctx, dataset.Ref{Name: "d", Version: "1"}))(t)
	lt.Must(h.Client.WriteItems(ctx, "d", dataset.Batch{Mode: dataset.Replace}))(t)
	sweepAfter(t, h, 0)
	sweepAfter(t, h, 25*time.Hour)

	var left []string
	for _, run := range lt.All(t, h.Client.Runs(ctx, "d", "")) {
		left = append(left, run.ID)
		lt.Must(h.Client.Attempt(ctx, run.ID, 1))(t)
		lt.Must(h.Client.RunItem(ctx, run.ID, "c2"))(t)
	}
	blobs := lt.All(t, h.Config.Store.Blobs.List(ctx, "runs/"))
	if !slices.Equal(left, []string{child, parent, baseline}) || slices.ContainsFunc(blobs, func(b store.BlobInfo) bool { return strings.Contains(b.Key, expired) }) {
		t.Fatalf("runs %v remain, with blobs %v", left, blobs)
	}
}

func TestABaselineCanBeRescoredAfterItsOwnBaselineExpired(t *testing.T) {
	h, ctx := lt.Open(t, func(c *app.Config) { c.KeepRuns = time.Hour }), t.Context()
	agent := lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string { return "ok" })
	h.Publish(t, "d", lt.Scenarios(2))
	var approved string
	for range 2 {
		approved = lt.Must(h.Client.ApproveRun(ctx, h.Wait(h.Client.StartRun(ctx, "d", agent.Suite("gate: {baseline: approved}")))(t).ID))(t).Run
	}
	expired := sweepAfter(t, h, 2*time.Hour).ExpiredRuns
	if child := h.Wait(h.Client.RescoreRun(ctx, approved, eval.Request{}))(t); expired != 1 || child.Verdict != eval.Pass {
		t.Fatalf("%d runs expired, and the rescore is %+v", expired, child)
	}
}
