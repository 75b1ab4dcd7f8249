package local_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/app"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/runs/attempt/attempttest"
)

// Whatever the shop says of one customer has the word secret, and her item's id is personal too.
const (
	secret   = "Zyzzyva"
	secretID = "jane-q-doe"
)

var eraseJane = dataset.ErasureRequest{IDs: []string{secretID}, Reason: "request 4711"}

// shop is dataset "d", with the customer's words in every place that can have them.
type shop struct {
	*lt.Home
	agent *lt.Agent
	suite eval.Request
	// first is the baseline. retry and rescore descend from it, and later is compared with it.
	first, retry, rescore, later eval.Run
	// own is media that only the customer's item uses, and shared is also c1's.
	own, shared string
}

func addMedia(t *testing.T, c *client.Client, text string) string {
	gif := "GIF89a" + text
	return lt.Must(c.AddMedia(t.Context(), "d", strings.NewReader(gif), int64(len(gif))))(t)
}

func scenarioWith(id, input, metadata string) dataset.Item {
	return dataset.Item{Data: fmt.Appendf(nil, `{"scenario_id":%q,"turns":[{"input":%q}],"assertions":["polite about %[2]s"],"metadata":%s}`, id, input, metadata)}
}

// newShop's agent echoes. It fails the customer and c4, and errs on c5 until the first run is over.
func newShop(t *testing.T, adjust ...func(*app.Config)) *shop {
	s, ctx := &shop{Home: lt.Open(t, adjust...)}, t.Context()
	c := s.Client
	var mended atomic.Bool
	s.agent = lt.NewAgent(t, func(w http.ResponseWriter, _ *http.Request, turn lt.Turn) string {
		switch {
		case turn.Prompt == "c5" && !mended.Load():
			http.Error(w, "down", http.StatusBadRequest)
			return ""
		case turn.Prompt == "c4" || strings.Contains(turn.Prompt, secret):
			return "no: " + turn.Prompt
		}
		return "ok: " + turn.Prompt
	})
	judge := (&attempttest.Chat{Model: func(p attempttest.Prompt) attempttest.Answer {
		reason := map[bool]string{true: "kind to " + secret, false: "kind"}[strings.Contains(p.Text(), secret)]
		return attempttest.Answer{Text: fmt.Sprintf(`{"findings":[{"number":1,"reason":%q,"verdict":"pass"}]}`, reason)}
	}}).Start(t)
	s.suite = eval.Request{Suite: fmt.Sprintf(`{name: release, dataset: d, trials: 2, agent: {url: %q}, judge: {url: %q, model: m, cache: true},
  evaluators: [{name: ok, type: contains, value: ok}, {type: assertions}, {type: label, advisory: true, value: "{{metadata.team}}"}],
  gate: {baseline: approved, must_pass: {team: %s}}}`, s.agent.URL, judge.URL, "cards")}

	lt.Must(c.CreateDataset(ctx, "d", dataset.Spec{}))(t)
	s.own, s.shared = addMedia(t, c, secret), addMedia(t, c, "logo")
	var items []dataset.Item
	for i := 1; i <= 6; i++ {
		items = append(items, scenarioWith(fmt.Sprint("c", i), fmt.Sprint("c", i), fmt.Sprintf(`{"team":"cards","logo":{"url":%q}}`, s.shared)))
	}
	jane := func(input string) dataset.Item {
		return scenarioWith(secretID, input, fmt.Sprintf(`{"team":["cards",%q],"photo":{"url":%q},"logo":{"url":%q}}`, secret, s.own, s.shared))
	}
	lt.Must(c.WriteItems(ctx, "d", dataset.Batch{Items: slices.Insert(items, 2, jane("I am "+secret))}))(t)
	lt.Must(c.Publish(ctx, "d", dataset.Publication{Label: "one"}))(t)

	s.first = s.Wait(c.StartRun(ctx, "d", s.suite))(t)
	mended.Store(true)
	lt.Must(c.ApproveRun(ctx, s.first.ID))(t)
	lt.Must(c.Annotate(ctx, s.first.ID, eval.Annotation{Attempt: 4, Evaluator: "ok", Outcome: eval.Pass, Note: secret + " was content"}))(t)
	lt.Must(c.Annotate(ctx, s.first.ID, eval.Annotation{Attempt: 8, Evaluator: "ok", Outcome: eval.Pass, Note: "c4 was content"}))(t)
	lt.Must(c.AddLabels(ctx, s.first.ID, eval.LabelBatch{Labels: []eval.Label{
		{Scenario: secretID, Trial: 1, Verdict: eval.Fail, Note: "rude to " + secret}, {Scenario: "c6", Trial: 2, Verdict: eval.Fail, Note: "curt"},
	}}))(t)
	s.retry = s.Wait(c.RetryRun(ctx, s.first.ID))(t)
	s.rescore = s.Wait(c.RescoreRun(ctx, s.retry.ID, eval.Request{}))(t)

	for _, input := range []string{secret + ", never published", secret + " again"} {
		lt.Must(c.WriteItems(ctx, "d", dataset.Batch{Mode: dataset.Edit, Items: []dataset.Item{jane(input)}}))(t)
	}
	lt.Must(c.Publish(ctx, "d", dataset.Publication{}))(t)
	s.later = s.Wait(c.StartRun(ctx, "d", s.suite))(t)
	lt.Must(c.PutSuite(ctx, "d", "release", s.suite.Suite))(t)
	lt.Must(c.CaptureRun(ctx, "d", dataset.RunCapture{Run: s.later.ID, Attempts: []int{0}, Capture: dataset.Capture{Again: true}}))(t)
	lt.Must(c.Export(ctx, dataset.Ref{Name: "d"}, dataset.ExportOptions{Format: dataset.FormatZip}, nil))(t)
	lt.Must(c.ExportRun(ctx, s.first.ID, dataset.FormatXLSX, nil))(t)
	lt.Must(c.Diff(ctx, dataset.Ref{Name: "d", Version: "1"}, dataset.Ref{Name: "d"}))(t)
	return s
}

// copyOf opens a copy of a closed data folder.
func copyOf(t *testing.T, h *lt.Home) *lt.Home {
	dir := t.TempDir()
	lt.Must(0, os.CopyFS(dir, os.DirFS(h.Dir)))(t)
	return lt.OpenAt(t, dir)
}

// readAll is readHome with what that leaves out.
func readAll(t *testing.T, c *client.Client) json.RawMessage {
	ctx, more := t.Context(), map[string]any{"home": readHome(t, c)}
	for _, d := range lt.All(t, c.Datasets(ctx)) {
		more[d.Name+" staged"] = lt.All(t, c.Staged(ctx, d.Name, ""))
		for _, run := range lt.All(t, c.Runs(ctx, d.Name, "")) {
			more[run.ID+" labels"], more[run.ID+" scenarios"] = lt.All(t, c.Labels(ctx, run.ID)), lt.All(t, c.Scenarios(ctx, run.ID))
		}
	}
	return lt.Must(json.Marshal(more))(t)
}

func expectNowhere(t *testing.T, dir string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if files := lt.FilesWith(t, dir, text); files != nil {
			t.Fatalf("%q is still in %v", text, files)
		}
	}
}

func expectSound(t lt.Failer, h *lt.Home, name string) {
	t.Helper()
	if v := lt.Must(h.Client.Verify(context.Background(), name))(t); len(v.Damaged) > 0 {
		t.Fatalf("%s is damaged: %v", name, v.Damaged)
	}
}

func expectRefusal(t *testing.T, err error, code fault.Code, texts ...string) {
	t.Helper()
	if fault.CodeOf(err) != code {
		t.Fatalf("got %v, want %s", err, code)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Fatalf("%q lacks %q", err, text)
		}
	}
}

func second[T any](_ T, err error) error { return err }
