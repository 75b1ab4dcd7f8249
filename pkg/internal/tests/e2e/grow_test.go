//go:build e2e

package e2e_test

import (
	"archive/zip"
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/trace/cloudwatch/cloudwatchtest"
	"evalgate/pkg/internal/trace/tracetest"
)

// expectDraft checks that a draft has one item for each of texts, in that order.
func (u user) expectDraft(name string, texts ...string) {
	u.t.Helper()
	items := strings.Split(strings.TrimSpace(u.must("dataset", "export", name)), "\n")
	if len(items) != len(texts) {
		u.t.Fatalf("%s has %d items, want %d: %s", name, len(items), len(texts), items)
	}
	for i, text := range texts {
		if !strings.Contains(items[i], text) {
			u.t.Errorf("item %d lacks %q: %s", i, text, items[i])
		}
	}
}

func TestProductionLogsAndSpanFilesBecomeItems(t *testing.T) {
	u, services, logs := newUser(t), stack.playAgentServices(t), &cloudwatchtest.Logs{}
	stack.play(t, logs, "logs")
	services.AddRole(partnerRole)
	services.AddModel(judgeModel, attempttest.Script(attempttest.Answer{Text: `{"assertions":["It finds the order"]}`}))
	turn := func(session, input string) tracetest.Turn {
		return tracetest.Turn{Session: session, Start: time.Now().Add(-time.Hour), Input: input, Output: "No such order"}
	}
	ours, theirs := turn("ours", "Refund ana@example.com"), turn("theirs", "Where is it?")
	logs.Put(webGroup, ours.Start, ours.Unified(tracetest.Strands)...)
	logs.Put(partnerGroup, theirs.Start, theirs.Unified(tracetest.Strands)...)
	spans := u.file("spans.json", "%s", jsonval.Encode(turn("filed", "Open today?").Unified(tracetest.Strands)))

	u.must("dataset", "create", "production")
	u.exits(2, "logGroups", "capture", "production", "--log-group", "unlisted")
	u.must("capture", "production", "--target", "web", "--propose", judgeModel, "--accept")
	u.must("capture", "production", "--target", "partner", "--session", "theirs", "--accept")
	u.must("capture", "production", spans, "--accept")
	if again := ask[dataset.Staging](u, 0, "capture", "production", "--target", "web"); again.Count != 0 || again.Known != 1 {
		t.Errorf("a second capture gave %+v", again)
	}
	u.expectDraft("production", `"assertions":["It finds the order"]`, "Where is it?", "Open today?")
	u.exits(0, "Refund [EMAIL_", "dataset", "export", "production")
}

func TestARunsFailuresAreCapturedAndShowInTheStats(t *testing.T) {
	u := newUser(t)
	stack.play(t, &agent{answer: func(_ *http.Request, prompt string) string {
		return map[bool]string{true: "ok", false: "no"}[strings.HasPrefix(prompt, "s0")]
	}}, "/web")
	u.publish("failing", 2, 1)
	run := ask[eval.Run](u, 1, "eval", u.suite("failing", "web"))
	u.must("dataset", "create", "regressions")
	u.must("capture", "regressions", "--run", run.ID, "--accept")
	u.expectDraft("regressions", "s1 turn 0")
	stats := ask[dataset.Stats](u, 0, "dataset", "stats", "failing@1")
	if stats.Runs != 1 || stats.NoGroundTruth.Count != 2 || stats.NeverPassed.Count != 1 || stats.NeverPassed.Items[0].ID != "s1" {
		t.Errorf("the stats are %+v", stats)
	}
}

func TestOnlyTheAcceptedOfAModelsItemsEnterTheDraft(t *testing.T) {
	u := newUser(t)
	stack.playAgentServices(t).AddModel(actorModel, attempttest.Script(attempttest.Answer{
		Text: `{"items":[{"scenario_id":"a","turns":[{"input":"Kept"}]},{"scenario_id":"b","turns":[{"input":"Dropped"}]}]}`,
	}))
	u.publish("written", 1, 1)
	u.exits(2, "models", "dataset", "synthesize", "written", "--describe=A shop", "--model=vendor.unlisted")
	u.must("dataset", "synthesize", "written", "--describe=A shop", "--count=2", "--model", actorModel)
	staged := ask[[]dataset.Staged](u, 0, "staged", "list", "written")
	if len(staged) != 2 {
		t.Fatalf("%d items are staged", len(staged))
	}
	u.must("staged", "accept", "written", staged[0].ID)
	u.must("staged", "discard", "written", "--all")
	u.expectDraft("written", "s0 turn 0", "Kept")
}

func TestMediaTravelsInAZipIsVerifiedAndReachesAModel(t *testing.T) {
	const picture = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"
	u := newUser(t)
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for name, content := range map[string]string{"index.csv": "input\nWhat is this?<ref_image_path:a.png>\n", "a.png": picture} {
		entry, _ := w.Create(name)
		_, _ = entry.Write([]byte(content))
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	u.must("dataset", "create", "pictures", "--from", u.file("in.zip", "%s", &archive))
	u.must("dataset", "export", "pictures", "-o", "out.zip")
	u.must("dataset", "create", "pictures_copy", "--from", "out.zip")
	u.must("dataset", "publish", "pictures_copy")
	u.must("media", "get", "pictures_copy", dataset.MediaScheme+store.Sum([]byte(picture)), "-o", "a.png")
	if got, err := os.ReadFile(filepath.Join(u.dir, "a.png")); string(got) != picture {
		t.Errorf("the picture came back as %q: %v", got, err)
	}
	if v := ask[dataset.Verification](u, 0, "dataset", "verify", "pictures_copy"); len(v.Checked) != 2 || len(v.Damaged) > 0 {
		t.Errorf("verified as %+v", v)
	}

	stack.playAgentServices(t).AddModel(actorModel, func(p attempttest.Prompt) attempttest.Answer {
		return attempttest.Answer{Text: map[bool]string{true: "ok", false: "blind"}[len(p.Messages[0].Content) == 2]}
	})
	suite := u.file("s.yaml", "dataset: pictures_copy\nagent: {model: %s}\nevaluators: [{type: contains, value: ok}]", actorModel)
	expectPassed(t, ask[eval.Run](u, 0, "eval", suite), 1, 0)
}
