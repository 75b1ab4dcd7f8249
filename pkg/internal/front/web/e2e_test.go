//go:build e2e

package web_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"evalgate/examples/market-trends/agent"
	"evalgate/pkg/dataset"
)

func TestABrowserGoesFromAWorkbookToAComparison(t *testing.T) {
	c := newConsole(t)
	b, file := startChromium(t, c), filepath.Join(t.TempDir(), "cases.xlsx")
	must(0, os.WriteFile(file, []byte(workbook(t, "Notes", "From")), 0o600))(t)
	var current atomic.Pointer[agent.Agent]
	release := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
			current.Load().ServeHTTP(w, r)
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(server.Close)

	b.do(chromedp.Navigate(b.host + "/ui/"))
	b.click(".primary", "Start from a file")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=name]"), "cases"), chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), []string{file}))
	b.click(".primary", "1 row in the file")
	b.set("[name=sheet]", "Cases")
	b.until("3 rows in the file")
	b.set(`[name="map:Question"]`, "input")
	b.until("3 added")
	b.click("#import", "The file was imported")

	b.click(".primary", "The first version")
	b.click(".primary", "The version was published")
	b.click(`nav [href$="/runs"]`, "No runs yet")
	b.click(`[href$="/suite"]`, "New suite")
	b.set("[name=yaml]", "dataset: cases\ntrials: 3\nagent: {url: '"+server.URL+"', response: $.output}\nevaluators: [{type: contains}]\n")
	b.click(".primary", "Saved")

	current.Store(agent.New(false))
	b.click("#start", "running release on v1")
	close(release)
	b.until("9 passed") // with no reload
	b.click("#approve", "now the baseline")
	current.Store(agent.New(true))
	b.click(`nav [href$="/runs"]`, "Tick two")
	b.click("#start", "9 failed")
	b.click("#attempts a", "NVDA is trading at")

	b.click(`nav [href$="/runs"]`, "Pass rate of release")
	b.do(chromedp.Click(chromedp.CSS("tbody tr:first-child [name=run]")), chromedp.Click(chromedp.CSS("tbody tr:last-child [name=run]")))
	b.click("#compare", "3 paired: 3 newly failing")
}

func TestABrowserGivesUntouchedFieldsBackExactly(t *testing.T) {
	const rest = `"turns":[{"input":"\n a\r\nb\rc\u0000 </textarea>&amp;"}],"metadata":{"n":1.10}}`
	c := newConsole(t).create(nil, `{"scenario_id":"x","description":"old",`+rest)
	b := startChromium(t, c)
	b.do(chromedp.Navigate(b.host + base + "/edit?id=x"))
	b.set("fieldset textarea", "new")
	b.click(".primary", "Saved")
	c.stores("x", `{"scenario_id":"x","description":"new",`+rest)
}

func TestABrowserTakesADroppedFileAndKeys(t *testing.T) {
	c := newConsole(t).create([]dataset.Column{{Name: "id", Type: dataset.Int}})
	b := startChromium(t, c)
	b.do(chromedp.Navigate(b.host + base + "/files"))
	must(chromedp.Run(b.ctx, chromedp.Evaluate[bool](`{
		const dataTransfer = new DataTransfer();
		dataTransfer.items.add(new File([["id", ...Array(60).keys()].join("\n")], "ids.csv"));
		document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
	}`)))(t)
	b.until("60 added")
	b.click("#import", "1 to 50 of 60")
	b.do(chromedp.KeyEvent("]"))
	b.until("51 to 60 of 60")
	b.do(chromedp.KeyEvent("/"), chromedp.KeyEvent("nothing\r"))
	b.until("No item matches")
}

// With EVALGATE_SCREENSHOTS naming a folder, this also saves a picture of each page there.
func TestEveryPageLoadsCleanlyAndFitsTheWindow(t *testing.T) {
	c := newConsole(t).publishExample("market_trends")
	ctx, market := t.Context(), root+"/datasets/market_trends"
	good := c.runExample("market_trends", false)
	must(c.ApproveRun(ctx, good.ID))(t)
	must(c.PutSuite(ctx, "market_trends", "release", example(t, "suite.yaml")))(t)
	first := c.runExample("market_trends", true)
	c.open(market+"/edit?id=sector_news").fill("Message 1", "What is the news on semiconductors?").press("Save").follow("Versions").
		follow("Publish the draft").fill("label", "1.1.0").fill("note", "Reword the news question").press("Publish")
	fixed, bad := c.runExample("market_trends", false), c.runExample("market_trends", true)
	must(c.CaptureRun(ctx, "market_trends", dataset.RunCapture{Run: bad.ID, Capture: dataset.Capture{Again: true, Limit: 3}}))(t)
	c.create([]dataset.Column{
		{Name: "id", Type: dataset.String}, {Name: "answer", Type: dataset.String, Display: "markdown", Description: "What a good reply says"},
		{Name: "order", Type: dataset.Object, Display: "json"}, {Name: "photo", Type: dataset.Multimodal}, {Name: "steps", Type: dataset.Trajectory},
	}, `{"id":"late","answer":"We are **sorry**.\n\n- a refund\n- a voucher","order":{"number":1042,"total":19.90},`+
		`"steps":{"root_step":{"output":"Refunded"},"agent_steps":[{"type":"tool","name":"refund","input":"{\"order\":1042}"}]}}`)
	must(c.Publish(ctx, "cases", dataset.Publication{}))(t)
	c.open(base+"/edit?id=late").fill("total", "21.50").fill("Add an image", picture(t)).press("Save").shows(200, "Saved")
	preview := c.open(base+"/files").fill("file", "id,answer,order\nlate,Sorry,\nlost,We will look,\nbad,,oops\n").press("Preview")

	b := startChromium(t, c)
	for name, address := range map[string]string{
		"datasets": root + "/", "new": root + "/new", "scenarios": market, "scenario": market + "/edit?id=price_nvda",
		"simulated": market + "/edit?kind=simulated", "review": market + "/review", "versions": market + "/versions",
		"diff": market + "/diff?from=1&to=2", "runs": market + "/runs", "suite": market + "/suite?name=release",
		"run": root + "/runs/" + bad.ID, "attempt": root + "/runs/" + bad.ID + "/attempts/15",
		"compare": root + "/compare?run=" + strings.Join([]string{good.ID, first.ID, fixed.ID, bad.ID}, "&run="),
		"table":   base, "item": base + "/item?id=late", "row": base + "/edit?id=late", "columns": base + "/columns", "files": base + "/files",
		"import": preview.address.String() + "&mode=upsert", "publish": base + "/publish", "settings": base + "/settings",
		"projects": "/ui/projects", "revisions": market + "/suite/revisions?name=release", "restore": base + "/restore?version=1",
	} {
		b.open(address).fits(name)
	}
}
