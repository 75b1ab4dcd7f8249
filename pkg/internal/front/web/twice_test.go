package web_test

import (
	"image"
	"image/png"
	"iter"
	"net/http"
	"strings"
	"sync"
	"testing"

	"evalgate/examples/market-trends/agent"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
)

func all[T any](t testing.TB, entries iter.Seq2[T, error]) (list []T) {
	t.Helper()
	for entry, err := range entries {
		list = append(list, must(entry, err)(t))
	}
	return list
}

func picture(t testing.TB) string {
	var file strings.Builder
	must(0, png.Encode(&file, image.NewGray(image.Rect(0, 0, 120, 80))))(t)
	return file.String()
}

// pressTogether sends forms at the same moment, one for each button named.
func (p page) pressTogether(buttons ...string) []page {
	answers := make([]page, len(buttons))
	var sending sync.WaitGroup
	for i, button := range buttons {
		sending.Go(func() { answers[i] = p.press(button) })
	}
	sending.Wait()
	return answers
}

// A browser without script sends a form for each click of a double click, and shows the last answer.
func TestEachFormSentSeveralTimesActsOnceAndSaysThatItWorked(t *testing.T) {
	c := newConsole(t).publishExample("source")
	thrice := func(form page, button string, shown ...string) page {
		t.Helper()
		answers := append(form.pressTogether(button, button), form.press(button))
		for _, answer := range answers {
			answer.shows(200, shown...)
		}
		return answers[2]
	}
	thrice(c.open(root+"/new").fill("name", "cases").fill("start", "table"), "Create", "was created")
	thrice(c.open(base+"/columns").fill("name", "input"), "Add", "Saved")
	thrice(c.open(base+"/edit").fill("input", "Hello"), "Save", "1 item", "Saved")
	thrice(c.open(base).follow("Edit").fill("input", "Hi"), "Save", "1 item", "Saved", "Hi")
	thrice(c.open(base+"/publish"), "Publish", "v1", "was published").lacks("v2")
	thrice(c.open(base+"/files").fill("file", "input\nMore\n").press("Preview"), "Import", "2 items", "was imported")
	thrice(c.open(base+"/versions"), "Restore", "1 item", "now equals")
	thrice(c.open(base).tick("pick"), "Delete", "0 items", "Deleted")
	thrice(c.open(base+"/settings").fill("title", "Cases"), "Save", "Saved")
	thrice(c.open(base+"/columns"), "Drop the column", "Saved")
	thrice(c.open(base+"/settings").fill("confirm", "cases"), "Delete cases", "Deleted")

	const source = root + "/datasets/source"
	runs := thrice(c.open(source+"/suite").fill("yaml", exampleSuite(t, "source", agent.New(true))), "Save", "Saved")
	run := c.finished(thrice(runs, "Start a run", "release on v1"))
	thrice(run, "Approve as baseline", "now the baseline")
	c.finished(thrice(run, "Score again", "release on v1"))
	if started := all(t, c.Runs(t.Context(), "source", "")); len(started) != 2 {
		t.Errorf("there are %d runs, want the one that was started and its child", len(started))
	}
	overruled := thrice(run.follow("price_nvda").fill("note", "Closed"), "It fails", "is recorded")
	thrice(overruled, "Withdraw", "is withdrawn").lacks("overruled")
	c.create(nil)
	thrice(run.follow("price_nvda").fill("into", "cases"), "Add to the draft", "cases", "scenarios")
	c.open(base+"/review").shows(200, "1 item", "Nothing is waiting")
	thrice(thrice(c.open(source+"/suite?name=release").fill("name", "nightly"), "Save", "Saved").follow("nightly"), "Delete the suite", "Deleted")
}

func TestCancellingTwiceIsNoFailure(t *testing.T) {
	c, release := newConsole(t).publishExample("cases"), make(chan struct{})
	suite := exampleSuite(t, "cases", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	running := c.open(root + "/runs/" + must(c.StartRun(t.Context(), "cases", eval.Request{Suite: suite}))(t).ID)
	first := running.press("Cancel")
	close(release)
	c.finished(first)
	running.press("Cancel").shows(200, "cancelled release")
}

func TestOfAnAcceptAndADiscardAtOnceOnlyOneSucceeds(t *testing.T) {
	c := newConsole(t).publishExample("source").create(nil)
	must(c.CaptureRun(t.Context(), "cases", dataset.RunCapture{Run: c.runExample("source", true).ID}))(t)
	for _, staged := range all(t, c.Staged(t.Context(), "cases", "")) {
		answers := c.open(base+"/review").tick("Select "+staged.ID).pressTogether("Add to the draft", "Discard")
		_, err := c.Item(t.Context(), dataset.Ref{Name: "cases"}, staged.ID)
		winner, loser := answers[0], answers[1]
		if err != nil {
			winner, loser = loser, winner
		}
		winner.shows(200)
		loser.shows(409, "nothing was done")
	}
}
