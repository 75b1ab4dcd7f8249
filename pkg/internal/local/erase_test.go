package local_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/tests/testenv"
)

func attemptsOf(t *testing.T, c *client.Client, run string) []eval.Attempt {
	return lt.All(t, c.Attempts(t.Context(), run, eval.AttemptQuery{Transcripts: true}))
}

func TestAnErasureLeavesTheTextInNoFileAndAllElseAsItWas(t *testing.T) {
	s, ctx := newShop(t), t.Context()
	c := s.Client
	for _, place := range []string{"records.db", "blobs/data/", "blobs/media/", "blobs/runs/", "blobs/tmp/"} {
		if !slices.ContainsFunc(lt.FilesWith(t, s.Dir, secret), func(path string) bool { return strings.HasPrefix(path, place) }) {
			t.Fatalf("the search does not find the text in %s even before the erasure", place)
		}
	}
	runs, attempts := lt.All(t, c.Runs(ctx, "d", "")), map[string][]eval.Attempt{}
	for _, run := range runs {
		attempts[run.ID] = attemptsOf(t, c, run.ID)
	}
	versions, untouched := lt.All(t, c.Versions(ctx, "d")), readAll(t, c)

	plan := lt.Must(c.Erase(ctx, "d", dataset.ErasureRequest{IDs: eraseJane.IDs, DryRun: true}))(t)
	if changes := dataset.DiffFields(untouched, readAll(t, c)); changes != nil {
		t.Fatalf("the dry run changed %s", changes[0].Path)
	}
	result := lt.Must(c.Erase(ctx, "d", eraseJane))(t)
	expectNowhere(t, s.Dir, secret, secretID) // with the folder still open, and so its log there
	if plan.DryRun = false; !reflect.DeepEqual(plan, result) {
		t.Errorf("the dry run said %+v, and the erasure %+v", plan, result)
	}
	if result.Draft != 1 || len(result.Versions) != 2 || len(result.Runs) != 4 || result.Runs[0].Labels != 2 || result.Media != 1 || result.Files < 2 {
		t.Errorf("the result is %+v", result)
	}

	expectSound(t, s.Home, "d")
	lt.Must(c.Media(ctx, "d", s.shared))(t)
	for i, v := range lt.All(t, c.Versions(ctx, "d")) {
		e := v.Erasures[0]
		if v.Items != 6 || v.Digest != result.Versions[i].Digest || e.FormerDigest != versions[i].Digest || e.Reason != eraseJane.Reason || e.Author == "" || e.Time.IsZero() {
			t.Errorf("version %d is %+v", v.Number, v)
		}
	}
	if d := lt.Must(c.Dataset(ctx, "d"))(t); d.Modified || d.Items != 6 || len(lt.All(t, c.Staged(ctx, "d", ""))) != 1 {
		t.Errorf("the dataset is %+v", d)
	}
	for _, was := range runs {
		run := lt.Must(c.Run(ctx, was.ID))(t)
		if run.Verdict != was.Verdict || run.Tally != was.Tally || run.Attempts != was.Attempts || !strings.Contains(strings.Join(run.Notes, ";"), "erasure") {
			t.Errorf("run %+v was %+v", run, was)
		}
		for i, a := range attemptsOf(t, c, run.ID) {
			before := attempts[run.ID][i]
			if before.Scenario != secretID && !reflect.DeepEqual(a, before) || before.Scenario == secretID && (!a.Erased || a.Transcript != nil || a.Outcome != before.Outcome) {
				t.Errorf("attempt %s was %s", jsonval.Encode(a), jsonval.Encode(before))
			}
		}
		lt.Must(c.RunItem(ctx, run.ID, "c6"))(t)
		lt.Must(c.ExportRun(ctx, run.ID, dataset.FormatCSV, nil))(t)
	}
	if labels := lt.All(t, c.Labels(ctx, s.rescore.ID)); len(labels) != 1 || labels[0].Note != "curt" {
		t.Errorf("the labels are %+v", labels)
	}
	// c5 is unpaired because the baseline could not measure it.
	if next := s.Wait(c.StartRun(ctx, "d", s.suite))(t); next.Comparison.Paired != 5 || !slices.Equal(next.Comparison.Unpaired.IDs, []string{"c5"}) || next.CacheHits > next.Scenarios {
		t.Errorf("the next run is %s", jsonval.Encode(next))
	}
	if again := lt.Must(c.Erase(ctx, "d", eraseJane))(t); again.Draft+len(again.Versions)+len(again.Runs)+again.Media != 0 {
		t.Errorf("a repeat found %+v", again)
	}
	for range 2 {
		s.Advance(25 * time.Hour)
		lt.Must(s.Sweeper.Sweep(ctx))(t)
	}
	readAll(t, c)
}

func TestChildRunsGoOnWithWhatRemains(t *testing.T) {
	s, ctx := newShop(t), t.Context()
	c, parent, left := s.Client, s.first, []string{"c1", "c2", "c3", "c4", "c5", "c6"}
	for _, id := range []string{secretID, "c1", "c3"} {
		lt.Must(c.Erase(ctx, "d", dataset.ErasureRequest{IDs: []string{id}, Reason: "asked"}))(t)
		left = slices.DeleteFunc(left, func(other string) bool { return other == id })
		retry := s.Wait(c.RetryRun(ctx, parent.ID))(t)
		parent = s.Wait(c.RescoreRun(ctx, retry.ID, eval.Request{}))(t)
		attempts := attemptsOf(t, c, parent.ID)
		if len(attempts) != 2*len(left) || parent.Errors > 0 || parent.Digest != lt.Must(c.Version(ctx, dataset.Ref{Name: "d", Version: "1"}))(t).Digest {
			t.Fatalf("without %s, the rescore is %s", id, jsonval.Encode(parent))
		}
		for i, a := range attempts {
			overruled := a.Scores[0].Overruled != nil
			if a.Number != i || a.Scenario != left[i/2] || jsonval.Text(a.Transcript.Turns[0].Input) != a.Scenario || overruled != (a.Scenario == "c4" && a.Trial == 1) {
				t.Fatalf("without %s, attempt %d is %s", id, i, jsonval.Encode(a))
			}
		}
		if labels := lt.All(t, c.Labels(ctx, parent.ID)); len(labels) != 1 || labels[0].Attempt != len(attempts)-1 {
			t.Fatalf("without %s, the labels are %+v", id, labels)
		}
	}
	lt.Must(c.AddLabels(ctx, parent.ID, eval.LabelBatch{Labels: []eval.Label{{Scenario: "c2", Trial: 1, Verdict: eval.Pass}}}))(t)
	if labels := lt.All(t, c.Labels(ctx, s.first.ID)); len(labels) != 2 || labels[0].Scenario != "c2" || labels[0].Attempt != 2 {
		t.Errorf("the first run's labels are %+v", labels)
	}
	expectNowhere(t, s.Dir, secret, "ok: c3")
	lt.Must(c.Erase(ctx, "d", dataset.ErasureRequest{IDs: left, Reason: "all"}))(t)
	expectRefusal(t, second(c.RetryRun(ctx, parent.ID)), fault.Conflict, "have been erased")
}

// A crash is the store refusing every write from some point on. The process that runs the erasure again is another.
func TestAnErasureThatIsCutOffAnywhereCanBeRunAgain(t *testing.T) {
	original := newShop(t)
	lt.Must(0, original.Close())(t)
	cuts := 0
	for at := int64(4); ; at += 3 {
		h := copyOf(t, original.Home)
		var writes atomic.Int64
		h.Intercept(func(call lt.Call, do func() error) error {
			// The job's own record and the leases are spared, or the test would wait for them to run out.
			own := strings.HasPrefix(call.Key, "job#") || strings.HasPrefix(call.Key, "lease") || strings.HasPrefix(call.Key, "tmp/")
			if slices.Contains([]string{"put", "commit", "delete", "shred"}, call.Op) && !own && writes.Add(1) >= at-3 {
				return errInjected
			}
			return do()
		})
		_, err := h.Client.Erase(t.Context(), "d", eraseJane)
		if err == nil {
			break
		}
		expectRefusal(t, err, fault.Unavailable, "not finished", "again")
		lt.Must(0, h.Close())(t)
		h, cuts = lt.OpenAt(t, h.Dir), cuts+1
		expectSound(t, h, "d")
		readAll(t, h.Client)
		lt.Must(h.Client.Erase(t.Context(), "d", eraseJane))(t)
		expectNowhere(t, h.Dir, secret, secretID)
		expectSound(t, h, "d")
		readAll(t, h.Client)
		v := lt.Must(h.Client.Version(t.Context(), dataset.Ref{Name: "d", Version: "1"}))(t)
		if run := lt.Must(h.Client.Run(t.Context(), original.rescore.ID))(t); len(v.Erasures) != 1 || run.Erased != 1 || len(lt.All(t, h.Client.Labels(t.Context(), run.ID))) != 1 {
			t.Fatalf("cut off at write %d: %+v, %+v", at, v, run)
		}
		lt.Must(0, h.Close())(t)
	}
	if cuts < 10 {
		t.Fatalf("it was cut off at only %d points", cuts)
	}
}

func TestErasingGivesTheDigestOfNeverHavingHadTheItems(t *testing.T) {
	h, ctx, cases := lt.Open(t), t.Context(), 0
	testenv.Check(t, 6, func(t *rapid.T) {
		cases++
		name, items := fmt.Sprint("d", cases), lt.Scenarios(rapid.IntRange(1, 700).Draw(t, "items"))
		gone := map[string]bool{}
		for _, item := range rapid.SliceOfN(rapid.SampledFrom(items), 1, 20).Draw(t, "erased") {
			gone[item.ID] = true
		}
		h.Publish(t, name, items)
		h.Publish(t, name+"-without", slices.DeleteFunc(slices.Clone(items), func(item dataset.Item) bool { return gone[item.ID] }))
		lt.Must(h.Client.Erase(ctx, name, dataset.ErasureRequest{IDs: slices.Collect(maps.Keys(gone)), Reason: "asked"}))(t)
		got, want := lt.Must(h.Client.Version(ctx, dataset.Ref{Name: name, Version: "1"}))(t), lt.Must(h.Client.Dataset(ctx, name+"-without"))(t)
		if expectSound(t, h, name); got.Contents != want.Contents {
			t.Fatalf("got %+v, want %+v", got.Contents, want.Contents)
		}
	})
}

func TestItemsAreErasedWhereverTheyAreLeft(t *testing.T) {
	s, ctx := newShop(t), t.Context()
	c := s.Client
	lt.Must(c.CaptureRun(ctx, "d", dataset.RunCapture{Run: s.later.ID, Attempts: []int{2, 4, 6}, Capture: dataset.Capture{Again: true}}))(t)
	staged := lt.All(t, c.Staged(ctx, "d", ""))
	captured := staged[2].ID
	lt.Must(c.DiscardStaged(ctx, "d", dataset.Selection{IDs: []string{staged[1].ID}}))(t)
	lt.Must(c.WriteItems(ctx, "d", dataset.Batch{Items: []dataset.Item{lt.Scenario("typo", secret+" by mistake")}}))(t)
	lt.Must(c.WriteItems(ctx, "d", dataset.Batch{Delete: []string{"typo", secretID}}))(t)
	lt.Must(c.DeleteVersion(ctx, dataset.Ref{Name: "d", Version: "1"}))(t)
	lt.Must(c.Publish(ctx, "d", dataset.Publication{}))(t)
	s.Wait(c.StartRun(ctx, "d", s.suite))(t) // which lacks the item, and names it as unpaired
	filtered := s.suite
	filtered.Version, filtered.Filter = "2", eval.Filter{IDs: []string{secretID, "c2"}}
	partial := s.Wait(c.StartRun(ctx, "d", filtered))(t)

	if result := lt.Must(c.Erase(ctx, "d", eraseJane))(t); result.Draft != 0 || !slices.Equal(result.Copies, []string{captured}) {
		t.Fatalf("the result is %+v, and the copy %s", result, captured)
	}
	if result := lt.Must(c.Erase(ctx, "d", dataset.ErasureRequest{IDs: []string{captured}, Reason: "a copy"}))(t); result.Staged != 1 {
		t.Fatalf("the result is %+v", result)
	}
	expectNowhere(t, s.Dir, secret, secretID)
	if review := lt.Must(c.AcceptStaged(ctx, "d", dataset.Selection{All: true}))(t); !slices.Equal(review.IDs, []string{staged[0].ID, staged[3].ID}) {
		t.Errorf("%v were still staged", review.IDs)
	}
	if child := s.Wait(c.RetryRun(ctx, partial.ID))(t); child.Status != eval.Completed || child.Scenarios != 1 {
		t.Errorf("the filtered run's retry is %+v", child)
	}
}

func TestAnItemThatWasOnlyEverInTheDraftCanBeErasedAfterItsDeletion(t *testing.T) {
	h, ctx := lt.Open(t), t.Context()
	h.Fill(t, "d", lt.Scenarios(2))
	add := dataset.Batch{Items: []dataset.Item{lt.Scenario(secretID, secret)}}
	lt.Must(h.Client.WriteItems(ctx, "d", add, client.IdempotencyKey("k")))(t)
	lt.Must(h.Client.WriteItems(ctx, "d", dataset.Batch{Delete: eraseJane.IDs}))(t)
	lt.Must(h.Client.Erase(ctx, "d", eraseJane))(t)
	expectRefusal(t, second(h.Client.WriteItems(ctx, "d", add, client.IdempotencyKey("k"))), fault.Conflict)
	expectNowhere(t, h.Dir, secret, secretID)
}

func TestARefusedErasureChangesNothing(t *testing.T) {
	h, ctx, release := lt.Open(t), t.Context(), make(chan struct{})
	h.Publish(t, "d", lt.Scenarios(2))
	erase := func(reason string, ids ...string) error {
		return second(h.Client.Erase(ctx, "d", dataset.ErasureRequest{IDs: ids, Reason: reason}))
	}
	expectRefusal(t, erase("asked", "c1", "c9"), fault.NotFound, `"c9"`, "nothing was erased")
	expectRefusal(t, erase(" ", "c1"), fault.Invalid, "--reason")
	expectRefusal(t, erase("asked"), fault.Invalid, "--id")
	expectRefusal(t, erase("asked", slices.Repeat([]string{"c1"}, 1001)...), fault.Invalid, "1000")
	agent := lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string { <-release; return "ok" })
	run := lt.Must(h.Client.StartRun(ctx, "d", agent.Suite("")))(t)
	erasing, deleting := erase("asked", "c1"), second(h.Client.DeleteRun(ctx, run.ID))
	close(release)
	expectRefusal(t, erasing, fault.Conflict, run.ID, "run cancel")
	expectRefusal(t, deleting, fault.Conflict, run.ID)
	if h.Wait(run, nil)(t).Passed != 2 || len(holds(t, h, "1")) != 2 || len(holds(t, h, "draft")) != 2 {
		t.Fatal("something was erased")
	}
}

// The writer has stored a chunk with the item in it, and commits only once the erasure is over.
func TestAWriteThatAnErasureOvertakesNeitherBringsTextBackNorIsLost(t *testing.T) {
	h, ctx := lt.Open(t), t.Context()
	h.Publish(t, "d", append(lt.Scenarios(2), lt.Scenario(secretID, secret)))
	var once atomic.Bool
	h.Intercept(func(call lt.Call, do func() error) error {
		if call.Op == "commit" && strings.Contains(call.Key, " log#") && once.CompareAndSwap(false, true) {
			if _, err := h.Client.Erase(context.WithoutCancel(ctx), "d", eraseJane); err != nil {
				t.Error(err)
			}
		}
		return do()
	})
	lt.Must(h.Client.WriteItems(ctx, "d", dataset.Batch{Items: []dataset.Item{lt.Scenario("new", "new")}}))(t)
	expectNowhere(t, h.Dir, secret)
	if expectSound(t, h, "d"); len(holds(t, h, "draft")) != 3 {
		t.Fatalf("the draft has %v", holds(t, h, "draft"))
	}
}

func TestErasuresAndWritesAtOnce(t *testing.T) {
	h, ctx := lt.Open(t), t.Context()
	h.Publish(t, "d", append(lt.Scenarios(200), lt.Scenario(secretID, secret)))
	var writers sync.WaitGroup
	for w := range 3 {
		other := lt.OpenAt(t, h.Dir).Client
		writers.Go(func() {
			for i := range 5 {
				_, err := other.WriteItems(ctx, "d", dataset.Batch{Items: []dataset.Item{lt.Scenario(fmt.Sprint("w", w, "-", i), "hello")}})
				if err == nil {
					_, err = other.Publish(ctx, "d", dataset.Publication{})
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	_, err := h.Client.Erase(ctx, "d", eraseJane)
	writers.Wait()
	lt.Must(0, err)(t)
	expectNowhere(t, h.Dir, secret)
	if expectSound(t, h, "d"); len(holds(t, h, "draft")) != 215 {
		t.Fatalf("the draft has %d items", len(holds(t, h, "draft")))
	}
}

func TestDataOfTheFirstFormatCanBeErased(t *testing.T) {
	for name, open := range map[string]func(*testing.T, string) *lt.Home{"local": openFolder, "aws": openDump} {
		t.Run(name, func(t *testing.T) {
			h, ctx := open(t, "testdata/format1/"+name), t.Context()
			if name == "local" && len(lt.FilesWith(t, h.Dir, "Close enough")) < 2 {
				t.Fatal("the search does not find the text even before the erasure")
			}
			result := lt.Must(h.Client.Erase(ctx, "sheet", dataset.ErasureRequest{IDs: []string{"90210", "10115"}, Reason: "asked"}))(t)
			expectSound(t, h, "sheet")
			texts := []string{"Rate?", "Close enough", "a dot", "GIF89a", `"90210"`}
			expectNowhere(t, h.Dir, texts...)
			for _, text := range texts {
				if bytes.Contains(readAll(t, h.Client), []byte(text)) {
					t.Errorf("%s can still be read", text)
				}
			}
			run := h.Wait(h.Client.StartRun(ctx, "sheet", eval.Request{Saved: "release", Baseline: eval.Approved}))(t)
			child := h.Wait(h.Client.RescoreRun(ctx, result.Runs[1].ID, eval.Request{}))(t)
			if result.Media != 1 || run.Comparison.Paired != 1 || run.Verdict != eval.Pass || child.Passed != 1 || child.Attempts != 1 {
				t.Errorf("%+v; then %s; and %s", result, jsonval.Encode(run), jsonval.Encode(child))
			}
		})
	}
}

func TestARunIsDeletedOnlyOnceNothingNeedsIt(t *testing.T) {
	s, ctx := newShop(t), t.Context()
	c := s.Client
	refused := func(run string, texts ...string) {
		t.Helper()
		expectRefusal(t, second(c.DeleteRun(ctx, run)), fault.Conflict, append(texts, run)...)
	}
	refused(s.first.ID, "baseline of suite")
	refused(s.retry.ID, s.rescore.ID)
	lt.Must(c.ApproveRun(ctx, s.later.ID))(t)
	refused(s.first.ID, s.retry.ID, s.later.ID)
	lt.Must(c.PutSuite(ctx, "d", "pinned", strings.Replace(s.suite.Suite, "approved", s.rescore.ID, 1)))(t)
	refused(s.rescore.ID, `"pinned"`)
	lt.Must(c.DeleteSuite(ctx, "d", "pinned"))(t)

	lt.Must(c.AddLabels(ctx, s.retry.ID, eval.LabelBatch{Labels: []eval.Label{{Scenario: "c5", Trial: 1, Verdict: eval.Pass, Note: "second try"}}}))(t)
	for _, run := range []eval.Run{s.rescore, s.retry} {
		lt.Must(c.DeleteRun(ctx, run.ID))(t)
		expectRefusal(t, second(c.Run(ctx, run.ID)), fault.NotFound)
	}
	for _, blob := range lt.All(t, s.Config.Store.Blobs.List(ctx, "runs/")) {
		if strings.Contains(blob.Key, s.retry.ID) || strings.Contains(blob.Key, s.rescore.ID) {
			t.Errorf("%s is left", blob.Key)
		}
	}
	expectNowhere(t, s.Dir+"/blobs", "second try")
	if readAll(t, c); len(lt.All(t, c.Labels(ctx, s.first.ID))) != 2 || lt.All(t, c.Log(ctx, "d"))[0].Detail != s.retry.ID {
		t.Error("the first run's labels changed, or the deletion is not in the log")
	}
}

func TestTheCommandsEraseAndDeleteOnlyWithYes(t *testing.T) {
	s := newShop(t)
	c := clitest.New(t)
	c.Home = s.Dir
	c.Exits(0, []string{"dataset", "erase", "d", "--id", secretID, "c2"}, "Would erase 2 items", "version 1", s.first.ID, "Nothing was erased")
	c.Exits(2, []string{"dataset", "erase", "d", "--id", secretID, "--yes"}, "--reason")
	c.Exits(2, []string{"dataset", "erase", "d@1", "--id", secretID}, "every version")
	c.Exits(0, []string{"item", "list", "d@1"}, secret)
	c.Exits(0, []string{"dataset", "erase", "d", "--id", secretID, "--reason", "request 4711", "--yes"}, "Erased 1 item")
	c.Exits(0, []string{"dataset", "versions", "d"}, "1 erased by", "request 4711")
	c.Exits(0, []string{"dataset", "log", "d"}, "request 4711")
	reports := []string{"run", "show", s.later.ID}
	for _, form := range []string{"junit", "html", "markdown"} {
		reports = append(reports, "--"+form, c.Dir+"/report."+form)
	}
	c.Exits(0, reports, "an erasure has since removed")
	if files := lt.FilesWith(t, c.Dir, "an erasure has since removed"); len(files) != 3 {
		t.Errorf("only %v have the note", files)
	}
	c.Must("run", "compare", s.retry.ID, s.later.ID)
	c.Must("dataset", "stats", "d@2")
	c.Must("capture", "d", "--run", s.later.ID, "--again")
	c.Must("run", "export", s.later.ID, "--labels")
	c.Must("run", "approve", s.later.ID, "--to", c.Dir+"/baseline.json")
	if baseline := lt.Must(os.ReadFile(c.Dir + "/baseline.json"))(t); bytes.Contains(baseline, []byte("erased")) {
		t.Errorf("the baseline file has the erased scenario: %s", baseline)
	}
	expectNowhere(t, c.Dir, secret, secretID)

	c.Exits(2, []string{"run", "delete", s.later.ID}, "--yes")
	c.Exits(2, []string{"run", "delete", s.first.ID, "--yes"}, "baseline")
	c.Exits(0, []string{"run", "delete", s.later.ID, "--yes"}, "Deleted run")
	c.Exits(2, []string{"run", "show", s.later.ID}, "no run")
}

func TestACopyOfAStacksVersionFollowsAnErasure(t *testing.T) {
	stack, laptop, ctx := lt.Open(t), lt.Open(t), t.Context()
	stack.Publish(t, "d", lt.Scenarios(3))
	ref := dataset.Ref{Name: "d", Version: "1"}
	lt.Must(laptop.CopyVersion(ctx, stack.Client, ref))(t)
	lt.Must(stack.Client.Erase(ctx, "d", dataset.ErasureRequest{IDs: []string{"c2"}, Reason: "asked"}))(t)
	lt.Must(laptop.CopyVersion(ctx, stack.Client, ref))(t)
	if expectSound(t, laptop, "d"); len(holds(t, laptop, "1")) != 2 {
		t.Fatalf("the copy has %v", holds(t, laptop, "1"))
	}
}
