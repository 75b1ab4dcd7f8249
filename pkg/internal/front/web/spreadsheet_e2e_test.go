//go:build e2e

package web_test

import (
	"testing"

	"github.com/chromedp/chromedp"
)

func TestAClickAfterTypingInThePreviewIsNotLost(t *testing.T) {
	c := newConsole(t)
	preview := c.open(root+"/new").fill("name", "cases").fill("file", ownHeadings).press("Create")
	b := startChromium(t, c).open(preview.address.RequestURI(), "1 row in the file")
	typeIn := func(name, text string) { b.clickOn("control(%s)", name).do(chromedp.KeyEvent(text)) }

	typeIn("map:Question", "input")
	b.leaving().clickOn("control(%s)", "omit:Topic").until("1 row in the file").lacks("prices")

	typeIn("map:Expected+answer", "reference_output")
	b.clickOn("control(%s)", "map:Question").press("Import", "1 row in the file").press("Import", "was imported")
	if columns := must(c.Dataset(t.Context(), "cases"))(t).Columns; len(columns) != 2 || columns[0].Name != "input" || columns[1].Name != "reference_output" {
		t.Errorf("the columns are %+v", columns)
	}
}
