//go:build e2e

package web_test

import (
	"bytes"
	"fmt"
	"image"
	"net/http"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
	"golang.org/x/image/tiff"

	"evalgate/examples/market-trends/agent"
	"evalgate/pkg/dataset"
)

func TestTwoPeoplesEditsOfOneScenarioBothSurvive(t *testing.T) {
	const shape = `{"scenario_id":"x","turns":[{"input":"%s"},{"input":"%s"}],"assertions":["%s","%s"],"metadata":{"topic":"%s","owner":"%s"}}`
	c := newConsole(t).create(nil, fmt.Sprintf(shape, "One", "Two", "Polite", "Brief", "tax", "ann"))
	b := startChromium(t, c).open(base+"/edit?id=x").fill("Message 2", "My two").fill("Assertion 2", "Short").fill("owner", "bob")
	c.put(fmt.Sprintf(shape, "Their one", "Two", "Kind", "Brief", "fees", "ann"))
	b.press("Save", "Someone changed this item").holds("Message 1", "Their one").press("Save", "Saved")
	c.stores("x", fmt.Sprintf(shape, "Their one", "My two", "Kind", "Short", "fees", "bob"))

	b.press("Edit").fill("Message 1", "Mine").fill("topic", "my topic")
	c.put(fmt.Sprintf(shape, "Theirs", "My two", "Kind", "Short", "their topic", "bob"))
	b.press("Save", "You both changed these").fits("conflict").stay("Save", "You both changed these").
		tick("Message 1: keep theirs").tick("metadata.topic: keep mine").press("Save", "Saved")
	c.stores("x", fmt.Sprintf(shape, "Theirs", "My two", "Kind", "Short", "my topic", "bob"))
}

// uncached makes Back fetch a page again.
type uncached struct{ http.ResponseWriter }

func (w uncached) WriteHeader(status int) {
	w.Header().Set("Cache-Control", "no-store")
	w.ResponseWriter.WriteHeader(status)
}

// forEachWayBack runs a test for each source of the page that Back shows. frozen is true when the page comes back as it was left.
func forEachWayBack(t *testing.T, test func(t *testing.T, c console, b chromium, frozen bool)) {
	for _, source := range []string{"the back-forward cache", "the HTTP cache", "the server"} {
		t.Run(source, func(t *testing.T) {
			c, frozen := newConsole(t), source == "the back-forward cache"
			b := openTab(t, frozen, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if source == "the server" {
					w = uncached{w}
				}
				c.ServeHTTP(w, r)
			}))
			ask[bool](b.open("/ui/projects"), "window.kept = true")
			if kept := ask[bool](b.open(root+"/").back(), "Boolean(window.kept)"); kept != frozen {
				t.Fatalf("the back-forward cache is in use: %t", kept)
			}
			test(t, c, b, frozen)
		})
	}
}

func TestBackPutsNothingOnTopOfAColleaguesChange(t *testing.T) {
	forEachWayBack(t, func(t *testing.T, c console, b chromium, frozen bool) {
		c.create([]dataset.Column{
			{Name: "id", Type: dataset.String}, {Name: "first", Type: dataset.String}, {Name: "second", Type: dataset.String}, {Name: "third", Type: dataset.String},
		}, `{"id":"x","first":"1","second":"2","third":"3"}`)
		b.open(base+"/edit?id=x").fill("second", "Mine").press("Save", "Saved")
		c.put(`{"id":"x","first":"1","second":"Theirs","third":"3"}`)
		must(c.ChangeColumn(t.Context(), "cases", dataset.ColumnChange{Action: dataset.DropColumn, Name: "first"}))(t)
		b.back("Edit x").press("Save")
		c.stores("x", `{"id":"x","second":"Theirs","third":"3"}`)
		if frozen {
			b.until("Someone changed this item").holds("third", "3")
		} else {
			b.until("Saved")
		}

		b.open(base+"/settings").fill("Title", "Mine").press("Save", "Saved")
		must(c.UpdateDataset(t.Context(), "cases", dataset.Update{Title: new("Theirs")}))(t)
		b.back("Latest changes").press("Save")
		if title := must(c.Dataset(t.Context(), "cases"))(t).Title; title != "Theirs" {
			t.Errorf("the title is %q", title)
		}

		b.open(base+"/edit?id=x").fill("third", "Not saved yet").press("Versions").back("Edit x").holds("third", "Not saved yet")
		b.open("/ui/projects").fill("Project", "other").press("Open", "Project: other").back("Open another").press("default", "Project: default")
	})
}

func TestBackMovesNoTickToAnotherItem(t *testing.T) {
	forEachWayBack(t, func(t *testing.T, c console, b chromium, _ bool) {
		c.publishExample("source").create(nil)
		must(c.CaptureRun(t.Context(), "cases", dataset.RunCapture{Run: c.runExample("source", true).ID}))(t)
		staged := all(t, c.Staged(t.Context(), "cases", ""))
		b.open(base + "/review").tick("Select " + staged[1].ID).press("Versions")
		must(c.DiscardStaged(t.Context(), "cases", dataset.Selection{IDs: []string{staged[0].ID}}))(t)
		b.back("1 selected").holds("Select "+staged[1].ID, "true").holds("Select "+staged[2].ID, "false").press("Add to the draft", "were added")
		must(c.Item(t.Context(), dataset.Ref{Name: "cases"}, staged[1].ID))(t)
	})
}

func TestAChangeFarIntoATextIsShown(t *testing.T) {
	long := func(word string) string {
		return scenario("x", strings.Repeat("Some words. ", 2000)+word+" at the end")
	}
	c := newConsole(t).create(nil, long("apples"))
	must(c.Publish(t.Context(), "cases", dataset.Publication{}))(t)
	b := startChromium(t, c)
	marks := func(page string) {
		t.Helper()
		if got := ask[string](b, `[...document.querySelectorAll("mark")].map((e) => e.textContent).join()`); got != "apples,pears" {
			t.Errorf("%s marks %q", page, got)
		}
	}
	b.open(base+"/edit?id=x").fill("Description", "Mine")
	c.put(long("pears"))
	b.press("Save", "What they changed")
	marks("the conflict")
	for _, page := range []string{"/publish", "/diff?from=1&to=draft"} {
		b.open(base + page)
		marks(page)
	}
}

func TestARefusedRestoreShowsWhatItWouldErase(t *testing.T) {
	c := newConsole(t).create(nil, scenario("x", "Published"))
	must(c.Publish(t.Context(), "cases", dataset.Publication{}))(t)
	b := startChromium(t, c).open(base + "/versions")
	c.put(scenario("x", "Their work"))
	b.press("Restore", "nothing was done", "undoes these changes", "Their work")
	c.put(scenario("y", "More of it"))
	b.press("Undo them and restore", "nothing was done", "2 items")
	c.stores("x", scenario("x", "Their work"))
	b.press("Undo them and restore", "now equals that version", "1 item")
}

func TestASuiteIsRenamedAndDeletedWithoutHarmToAnother(t *testing.T) {
	c := newConsole(t).publishExample("cases")
	suite := exampleSuite(t, "cases", agent.New(false))
	for _, saved := range [][2]string{{"smoke", "# first"}, {"smoke", "# second"}, {"nightly", "# nightly"}} {
		must(c.PutSuite(t.Context(), "cases", saved[0], saved[1]+"\n"+suite))(t)
	}
	b := startChromium(t, c).open(base+"/suite?name=smoke").fill("name", "nightly").press("Save").blames("name", "already a suite")
	if nightly := must(c.Suite(t.Context(), "cases", "nightly"))(t); nightly.Revision != 1 {
		t.Errorf("nightly is now %+v", nightly)
	}
	b.press("Revisions", "Revision 2", "second", "Revision 1").press("Open revision 1").fill("name", "quick").press("Save", "Saved").lacks("smoke")
	if quick := must(c.Suite(t.Context(), "cases", "quick"))(t); !strings.HasPrefix(quick.YAML, "# first") {
		t.Errorf("quick is %s", quick.YAML)
	}
	b.press("quick").press("Delete the suite", "Deleted", "nightly").lacks("quick")
}

func TestADoubleClickActsOnce(t *testing.T) {
	c := newConsole(t).publishExample("cases")
	must(c.PutSuite(t.Context(), "cases", "release", exampleSuite(t, "cases", agent.New(false))))(t)
	c.put(scenario("more", "Hello"))
	b := startChromium(t, c)
	twice := func(text, thenShown string) {
		t.Helper()
		ask[bool](b.leaving(), "const button = named(%s); setTimeout(() => button.click()); setTimeout(() => button.click(), 15); true", text)
		b.until(thenShown)
	}
	b.open(base + "/publish")
	twice("Publish", "was published")
	b.open(base+"/edit").fill("Scenario id", "new").fill("Message 1", "Hello")
	twice("Save", "Saved")
	b.open(base + "/runs")
	twice("Start a run", "release on v2")
	if versions, runs := all(t, c.Versions(t.Context(), "cases")), all(t, c.Runs(t.Context(), "cases", "")); len(versions) != 2 || len(runs) != 1 {
		t.Errorf("there are %d versions and %d runs", len(versions), len(runs))
	}
}

func TestAChosenFileOutlivesAnErrorInItsForm(t *testing.T) {
	c := newConsole(t).create([]dataset.Column{{Name: "id", Type: dataset.String}, {Name: "size", Type: dataset.Int}, {Name: "photo", Type: dataset.Multimodal}})
	b := startChromium(t, c).open(base+"/edit").fill("id", "x").fill("size", "many").choose("Add an image", "dot.png", picture(t)).
		press("Save").blames("size", "not a number").fill("size", "3").press("Save", "Saved").drawsImages(1)

	b.open(root+"/new").fill("name", "cases").choose("file", "rows.csv", "question,answer\nWhy?,Because\n").press("Create").blames("name", "already a dataset").
		fill("name", "rows").press("Create", "1 row in the file").press("Import", "table · 1 item", "Because")
}

func (b chromium) drawsImages(count int) chromium {
	b.t.Helper()
	return b.eventually(fmt.Sprintf(`[...document.querySelectorAll("main img")].filter((e) => e.naturalWidth > 0).length == %d`, count))
}

func TestPagingKeepsTicksAndWhatWasTyped(t *testing.T) {
	c := newConsole(t).create(nil, scenario("first", "Hello"))
	must(c.Publish(t.Context(), "cases", dataset.Publication{}))(t)
	var items []string
	for i := range 60 {
		items = append(items, scenario(fmt.Sprintf("s%02d", i), "Hello"))
	}
	c.put(items...)
	startChromium(t, c).open(base).tick("Select s01").press("Next").tick("Select s55").until("2 selected, 1 on other pages").
		press("Previous").holds("Select s01", "true").press("Delete", "Deleted", "59 items").lacks("s01", "selected").
		press("Publish").fill("Label", "2.0.0").press("Next", "51 to 58").holds("Label", "2.0.0").press("Publish", "was published", "2.0.0")
}

func TestARowCopiedInAnExportedWorkbookIsAdded(t *testing.T) {
	c := newConsole(t)
	file := strings.NewReader("question,answer\nWhy?,Because\n")
	must(c.Import(t.Context(), "cases", file, file.Size(), dataset.ImportOptions{Create: &dataset.Spec{}}))(t)
	b := startChromium(t, c).open(base + "/files")
	name, exported := b.download("Excel")
	book := must(excelize.OpenReader(strings.NewReader(exported)))(t)
	sheet := book.GetSheetName(0)
	must(0, book.DuplicateRow(sheet, 2))(t)
	must(0, book.SetCellValue(sheet, must(book.SearchSheet(sheet, "Why?"))(t)[1], "How?"))(t)
	b.choose("file", name, must(book.WriteToBuffer())(t).String()).
		until("1 added 0 changed 0 removed 1 unchanged", "added How?").holds("Mode", "upsert").press("Import", "2 items", "Why?", "How?")
}

func TestSVGAndTIFFAreDrawnAndSurviveTheDatasetsZip(t *testing.T) {
	var scan bytes.Buffer
	must(0, tiff.Encode(&scan, image.NewGray(image.Rect(0, 0, 30, 20)), nil))(t)
	const drawing = `<svg xmlns="http://www.w3.org/2000/svg" width="30" height="20"><rect width="30" height="20"/></svg>`
	c := newConsole(t).create([]dataset.Column{{Name: "id", Type: dataset.String}, {Name: "photo", Type: dataset.Multimodal}})
	b := startChromium(t, c).open(base+"/edit").fill("id", "x").choose("Add an image", "logo.svg", drawing).press("Save", "Saved").
		press("Edit").choose("Add an image", "scan.tiff", scan.String()).press("Save", "Saved").drawsImages(2)
	name, zip := b.open(base + "/files").download("Zip with media")
	b.open(root+"/new").fill("name", "copy").choose("file", name, zip).press("Create", "1 added").lacks("refused").press("Import", "was imported").drawsImages(2)
}
