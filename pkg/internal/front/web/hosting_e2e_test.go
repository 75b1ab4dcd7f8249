//go:build e2e

package web_test

import (
	"strings"
	"testing"
	"time"

	"evalgate/pkg/dataset"
)

func TestASessionThatEndsInAnEditLosesNothing(t *testing.T) {
	h := newHosted(t, time.Minute)
	h.create([]dataset.Column{{Name: "id", Type: dataset.String}, {Name: "text", Type: dataset.String}, {Name: "photo", Type: dataset.Multimodal}}, `{"id":"x"}`)
	b := startChromium(t, h).open(base+"/edit?id=x", "ann@example.com").fits("hosted").fill("text", "Two\nlines")
	h.person.Store(nil)
	b.press("Save", "Your session has ended").fits("expired").press("Send it again", "Your session has ended")
	h.signIn(everyAction...)
	b.press("Send it again", "Saved")
	h.stores("x", `{"id":"x","text":"Two\nlines"}`)

	b.press("Edit").fill("text", "Signed in on this tab")
	h.person.Store(nil)
	b.press("Save", "Your session has ended")
	h.signIn(everyAction...)
	b.open(base+"/edit?id=x").holds("text", "Signed in on this tab").choose("Add an image", "dot.png", picture(t))
	h.person.Store(nil)
	b.stay("Save", "Your session has ended", "Sign in again")
	h.signIn(everyAction...)
	b.press("Save", "Saved", "Signed in on this tab").drawsImages(1)
}

func TestHostedFilesGoBetweenTheBrowserAndTheBucket(t *testing.T) {
	h := newHosted(t, time.Minute)
	rows := "question,answer\n" + strings.Repeat("Why?,"+strings.Repeat("Because. ", 5000)+"\n", 200) // more than a function takes
	b := startChromium(t, h).open(root+"/new").fill("name", "cases").choose("file", "rows.csv", rows).
		press("Create", "200 rows in the file").press("Import", "200 items")
	name, exported := b.open(base + "/files").download("CSV")
	if name != "cases-draft.csv" || len(exported) < len(rows) || h.fromBrowser.Load() != 2 {
		t.Errorf("%s has %d bytes, and the browser asked the bucket %d times", name, len(exported), h.fromBrowser.Load())
	}
}
