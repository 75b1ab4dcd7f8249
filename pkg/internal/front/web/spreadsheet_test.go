package web_test

import (
	"net/http/httptest"
	"strings"
	"testing"

	"evalgate/examples/market-trends/agent"
	"evalgate/pkg/dataset"
)

// ownHeadings is a sheet with no column that is named after a role.
const ownHeadings = "Question,Expected answer,Topic\nWhere is NVDA trading?,184.20,prices\n"

func TestASheetWithItsOwnHeadingsIsRunWithoutYAML(t *testing.T) {
	c, server := newConsole(t), httptest.NewServer(agent.New(false))
	defer server.Close()
	c.open(root+"/new").fill("name", "cases").fill("file", ownHeadings).press("Create").press("Import").shows(200, "was imported")
	must(c.Publish(t.Context(), "cases", dataset.Publication{}))(t)

	saved := c.open(base+"/suite").shows(200, "cannot be run without it").fill("suite.agent.url", server.URL+"/invocations").
		press("Test the connection").shows(200, "The test could not be run").lacks("The agent gave no").lacks("was tried once").
		fill("Column with the question", "Question").fill("Column with the expected answer", "expected_answer").
		press("Test the connection").shows(200, "The agent answered").lacks("cannot be run without it").press("Save")
	c.finished(saved.press("Start a run")).shows(200, "pass release on v1", "3 passed")
}

func TestTheSuiteFormKeepsAColumnThatItDoesNotList(t *testing.T) {
	c := newConsole(t).create([]dataset.Column{{Name: "id", Type: dataset.String}, {Name: "task", Type: dataset.Object}})
	const columns = "columns: {input: task.question}"
	must(c.PutSuite(t.Context(), "cases", "release", "dataset: cases\nagent: {url: 'http://127.0.0.1:1'}\n"+columns+"\n"))(t)
	c.open(base+"/suite?name=release").holds("Column with the question", "task.question").fill("suite.trials", "2").press("Save").shows(200, "Saved")
	if text := must(c.Suite(t.Context(), "cases", "release"))(t).YAML; !strings.Contains(text, columns) {
		t.Errorf("the suite is now:\n%s", text)
	}
	newConsole(t).create(nil).open(base + "/suite").lacks("Column with the question")
}

func TestImportingASheetAgainSaysWhatIsThere(t *testing.T) {
	c := newConsole(t)
	preview := c.open(root+"/new").fill("name", "cases").fill("file", ownHeadings).press("Create").lacks("A row with no id")
	preview.press("Import").shows(200, "was imported")
	c.open(preview.address.RequestURI()).lacks("Nothing was imported").follow("Open the dataset").shows(200, "184.20")
	c.open(base+"/files").fill("file", ownHeadings).press("Preview").shows(200, "A row with no id is added", "1 added")
}
