//go:build e2e

package web_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/tests/testenv"
)

func (c console) importText(text string) console {
	c.t.Helper()
	must(c.Import(c.t.Context(), "cases", strings.NewReader(text), int64(len(text)), dataset.ImportOptions{Create: &dataset.Spec{}}))(c.t)
	return c
}

func TestItemsAreFilteredSortedAndCounted(t *testing.T) {
	c := newConsole(t).create(nil)
	for i, topic := range []string{"tax", "fees", "Tax", "tax"} {
		c.put(fmt.Sprintf(`{"scenario_id":"s%d","turns":[{"input":"Hello"}],"metadata":{"topic":%q,"weight":%d}}`, i, topic, []int{9, 1, 100, 10}[i]))
	}
	b := startChromium(t, c).open(base).fill("Filter by", "metadata.topic").fill("Value", "tax").
		fill("Sort by", "metadata.weight").fill("Order", "down").press("Show", "3 of 4 items match")
	if ids := ask[string](b, `[...document.querySelectorAll("td.id > a")].map((e) => e.textContent).join()`); ids != "s2,s3,s0" {
		t.Errorf("the items are %s", ids)
	}
	b.fill("Test", "not").press("Show", "1 of 4 items match", "s1")
}

func TestATableOfProseIsReadableOnALaptop(t *testing.T) {
	c := newConsole(t).importText(string(must(os.ReadFile(testenv.PublicData(t, "csv/truthfulqa.csv")))(t)))
	b := startChromium(t, c).open(base).fill("Filter by", "Category").fill("Value", "law").press("Show", "64 of 790 items match").fits("prose")
	widths := ask[map[string]float64](b, `Object.fromEntries([...document.querySelectorAll("th")].map((e) => [e.textContent, e.offsetWidth]))`)
	if widths["Question"] < 300 || widths["Best Answer"] < 300 || widths[""] > 80 {
		t.Errorf("the columns' widths are %v", widths)
	}
}

func TestAnEditedExportIsTakenBackWithItsRowsNamed(t *testing.T) {
	b := startChromium(t, newConsole(t).importText("question,answer\nWhy?,Because\nWhen?,Today\n")).open(base + "/files")
	name, exported := b.download("CSV")
	lines := strings.SplitAfter(strings.Replace(exported, "Because", "It is so", 1), "\n")
	b.choose("file", name, lines[0]+lines[1]).until("0 added 1 changed 0 removed").lacks("refused").holds("Mode", "upsert").
		fill("Mode", "replace").until("1 removed", "changed Why?", "removed When?").fits("reimport").press("Import", "1 item", "It is so")
}

func TestACoverSheetHidesNoOtherSheet(t *testing.T) {
	startChromium(t, newConsole(t)).open(root+"/new").fill("name", "cases").choose("file", "cases.xlsx", workbook(t, "Notes")).
		press("Create", "only a cover").lacks("--sheet").blames("Sheet", "").fill("Sheet", "Cases").until("3 rows in the file").holds("Sheet", "Cases")
}

func TestAnErrorStandsBesideItsFieldInItsWords(t *testing.T) {
	c := newConsole(t).create(nil, `{"scenario_id":"x","turns":[`+strings.Repeat(`{"input":"Hello"},`, 11)+`{"input":"Bye"}]}`)
	startChromium(t, c).open(base+"/edit?id=x").fill("Message 12", "").press("Save", "Message 12: is missing").blames("Message 12", "Is missing").lacks("turns[").
		open(base+"/suite?name=absent", "no saved suite").lacks("evalgate suite").
		open(base+"/publish").fill("Label", "latest").press("Publish").blames("Label", "latest")
}

func TestABlankCellDoesNotKeepAColumnFromBeingANumber(t *testing.T) {
	c := newConsole(t).create([]dataset.Column{{Name: "id", Type: dataset.String}, {Name: "size", Type: dataset.String}}, `{"id":"a","size":"12"}`, `{"id":"b","size":""}`)
	b := startChromium(t, c).open(base + "/columns")
	b.click("details:nth-of-type(2) summary", "Drop the column")
	b.fill("Type", "int").click("details[open] .primary", "size int")
	c.stores("a", `{"id":"a","size":12}`)
}

func TestVersionsFarApartAreCompared(t *testing.T) {
	c := newConsole(t).create(nil)
	for i := range 55 {
		c.put(scenario("x", "Edition"+strconv.Itoa(i+1)))
		must(c.Publish(t.Context(), "cases", dataset.Publication{}))(t)
	}
	startChromium(t, c).open(base+"/versions").fill("From", "1").fill("To", "55").press("Compare", "Edition1 ", "Edition55")
}

func TestReviewShowsWhatTheAgentDidAndEnterAccepts(t *testing.T) {
	c := newConsole(t).publishExample("source").create(nil)
	must(c.CaptureRun(t.Context(), "cases", dataset.RunCapture{Run: c.runExample("source", true).ID}))(t)
	startChromium(t, c).open(base+"/review", "NVDA is trading at", "get_stock_data").tick("pick").leaving().do(chromedp.KeyEvent("\r")).until("were added", "1 item")
}

func TestProjectsAreListedAndAMisspeltOneSaysSo(t *testing.T) {
	startChromium(t, newConsole(t).create(nil)).open("/ui/p/defaulr/", "Did you mean default?").
		press("Project: defaulr", "Projects").lacks("defaulr").press("default", "cases")
}
