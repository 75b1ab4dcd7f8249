package web_test

import (
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"evalgate/pkg/dataset"
)

// workbook has a sheet of notes, and then one of questions for the example's agent.
func workbook(t testing.TB, firstHeadings ...string) string {
	book := excelize.NewFile()
	for sheet, rows := range map[string][][]string{
		"Sheet1": {firstHeadings, []string{"Ask before changing", "markets"}[:len(firstHeadings)]},
		"Cases": {
			{"Question", "reference_output", "Owner"}, {"Where is NVDA trading?", "184.20", "markets"},
			{"Give me a quote for MSFT.", "512.60", "markets"}, {"What is the price of TSLA?", "402.75", "markets"},
		},
	} {
		must(book.NewSheet(sheet))(t)
		for i, row := range rows {
			must(0, book.SetSheetRow(sheet, must(excelize.CoordinatesToCellName(1, i+1))(t), &row))(t)
		}
	}
	return must(book.WriteToBuffer())(t).String()
}

func TestAWorkbookIsPreviewedMappedAndImported(t *testing.T) {
	c := newConsole(t)
	preview := c.open(root+"/new").fill("name", "cases").fill("title", "Quotes").fill("file", workbook(t, "Notes", "From")).press("Create").shows(200, "1 row in the file").
		fill("Column for Notes", "remark").fill("sheet", "Cases").press("Update the preview").shows(200, "3 rows in the file").
		fill("Column for Question", "input").tick("omit:Owner").fill("Type of reference_output", "string").press("Update the preview").shows(200, "3 added", "184.20").inert()
	c.open(base).shows(404)
	preview.press("Import").shows(200, "Quotes", "3 items", "was imported", "NVDA", "184.20").lacks("markets")
	if columns := must(c.Dataset(t.Context(), "cases"))(t).Columns; len(columns) != 2 || columns[0].Name != "input" {
		t.Errorf("the columns are %+v", columns)
	}
	c.open(root+"/new").fill("name", "cases").fill("file", workbook(t, "Notes", "From")).press("Create").shows(409, "already a dataset")
}

func TestAWorkbookWithACoverAsksForItsSheet(t *testing.T) {
	newConsole(t).open(root+"/new").fill("name", "cases").fill("file", workbook(t, "Notes")).press("Create").shows(400, "only a cover", "Sheet1, Cases").
		fill("sheet", "Cases").press("Update the preview").shows(200, "3 rows in the file").press("Import").shows(200, "3 items")
}

func TestAnImportShowsWhatItWouldChangeAndRefuse(t *testing.T) {
	c := newConsole(t).create([]dataset.Column{{Name: "id", Type: dataset.String}, {Name: "n", Type: dataset.Int}}, `{"id":"a","n":1}`, `{"id":"b","n":2}`)
	c.open(base+"/files").press("Preview").shows(400, "No file was sent")
	preview := c.open(base+"/files").fill("file", "id,n\na,10\nc,3\nd,many\n").press("Preview").fill("mode", "upsert").press("Update the preview").
		shows(200, "1 added 1 changed 0 removed", "1 row refused", "line 4")
	if list := preview.follow("Download the list").Body.String(); !strings.Contains(list, "many") {
		t.Errorf("the list of refused rows is %q", list)
	}
	preview.press("Import").shows(400, "line 4")
	c.stores("a", `{"id":"a","n":1}`)

	c.put(`{"id":"e","n":5}`)
	preview.tick("skip_invalid").press("Import").shows(412, "nothing was done").tick("skip_invalid").press("Import").shows(200, "4 items", "without the rows")
	c.stores("a", `{"id":"a","n":10}`)
}

func TestTemplatesAndExportsDownload(t *testing.T) {
	c := newConsole(t).create(nil, scenario("x", "Hello"))
	export := c.open(base + "/files").press("JSON")
	if !strings.Contains(export.Body.String(), `"Hello"`) || export.Header().Get("Content-Disposition") != "attachment; filename=cases-draft.json" {
		t.Errorf("the export is %q, with %v", export.Body, export.Header())
	}
	template := c.open(base + "/files").press("Excel template").Body.String()
	c.open(base+"/files").fill("file", template).press("Preview").shows(200, "1 added").lacks("Hello")
}
