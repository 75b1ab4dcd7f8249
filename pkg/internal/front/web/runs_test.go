package web_test

import (
	"net/http"
	"path"
	"strings"
	"testing"

	"evalgate/examples/market-trends/agent"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/runs/attempt/attempttest"
)

func (c console) finished(p page) page {
	c.t.Helper()
	must(c.WaitRun(c.t.Context(), path.Base(p.shows(200).address.Path), nil))(c.t)
	return c.open(p.address.Path)
}

func TestASavedSuiteIsRunAndApproved(t *testing.T) {
	c := newConsole(t).publishExample("cases")
	runs := c.open(base+"/runs").shows(200, "No runs yet").follow("Save one").fill("yaml", "trails: 3").press("Save").shows(400, "trials").
		holds("yaml", "trails: 3").fill("yaml", exampleSuite(t, "cases", agent.New(false))).press("Save").shows(200, "Saved")
	run := c.finished(runs.fill("trials", "2").press("Start a run")).shows(200, "pass release on v1", "100%", "95% interval", "16 passed").inert()
	run.press("Approve as baseline").shows(200, "now the baseline").lacks("Approve as baseline")
	if export := run.press("Export to Excel"); !strings.HasPrefix(export.Body.String(), "PK") {
		t.Errorf("the export is not a workbook: %.200s", export.text())
	}

	form := c.open(base + "/runs").follow("release")
	must(c.PutSuite(t.Context(), "cases", "release", "# theirs\n"+exampleSuite(t, "cases", agent.New(false))))(t)
	form.press("Save").shows(409, "yours was not saved", "# theirs")
}

func TestARunningRunShowsItsStatusAndCanBeCancelled(t *testing.T) {
	c, release := newConsole(t).publishExample("cases"), make(chan struct{})
	suite := exampleSuite(t, "cases", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		<-release
		w.WriteHeader(http.StatusBadRequest)
	}))
	id := must(c.StartRun(t.Context(), "cases", eval.Request{Suite: suite}))(t).ID
	stopping := func() page {
		defer close(release)
		c.open(base+"/runs").shows(200, "running").lacks("error")
		return c.open(root+"/runs/"+id).shows(200, "running release", "Progress").lacks("Pass rate").press("Resume").press("Cancel")
	}()
	retried := c.finished(stopping).shows(200, "cancelled release", "cancelled by tester").lacks("Approve").press("Retry the errors")
	c.finished(retried).shows(200, "error release", "from "+id[len(id)-8:], "24 errors")
}

func TestFailuresComeFirstAndCanBeOverruled(t *testing.T) {
	c := newConsole(t).publishExample("cases")
	run := c.open(root+"/runs/"+c.runExample("cases", true).ID).shows(200, "fail release", "failures first", "fail", "returning_broker", "pass", "sector_news")
	run.follow("Passed").shows(200, "sector_news").lacks("price_nvda 1")
	attempt := run.follow("price_nvda").shows(200, "Where is NVDA trading?", "get_stock_data", "NVDA is trading at", "Verdicts", "workflow", "fresh_price").inert()
	attempt.fill("note", " ").press("It fails").shows(400, "Say why")
	attempt.fill("evaluator", "fresh_price").fill("note", "The market was closed").press("It passes").
		shows(200, "tester overruled fail with pass", "The market was closed")
	child := c.finished(c.open(run.address.Path).shows(200, "1 verdict overruled").press("Score again"))
	c.open(child.address.Path+"?scenario=price_nvda").shows(200, "Trials of price_nvda", "pass", "fail", "fail")
}

func TestATranscriptShowsTheActorsReasoningAndTheJudgesFindings(t *testing.T) {
	models := attempttest.Start(t)
	models.AddModel("actor", attempttest.Script(
		attempttest.Answer{Text: `{"reasoning":"I need a price","stop":false,"message":"Quote NVDA"}`},
		attempttest.Answer{Text: `{"reasoning":"That will do","stop":true,"message":""}`}))
	models.AddModel("judge", attempttest.Judge(func(claim, _ string) bool { return strings.Contains(claim, "price") }))
	c := newConsole(t, func(c *app.Config) { c.AWS = models.Config }).
		create(nil, `{"scenario_id":"x","input":"Hello","actor_profile":{"context":"A broker","goal":"A quote"},"assertions":["Gives a price","Warns of risk"]}`)
	suite, _, _ := strings.Cut(exampleSuite(t, "cases@draft", agent.New(false)), "trials:")
	run := must(c.StartRun(t.Context(), "cases", eval.Request{Suite: suite + "actor: {model: actor}\njudge: {model: judge}\n"}))(t)
	c.finished(c.open(root+"/runs/"+run.ID)).shows(200, "on draft").lacks("Approve").follow("x").inert().
		shows(200, "Hello", "I need a price", "Quote NVDA", "That will do", "judged by a model", "pass Gives a price", "fail Warns of risk")
}

func TestAFailureIsAddedToADraftOrReviewed(t *testing.T) {
	c := newConsole(t).publishExample("source").create(nil)
	id := c.runExample("source", true).ID
	attempt := c.open(root + "/runs/" + id).follow("price_nvda")
	attempt.press("Add to the draft").shows(409, "has had this conversation").
		fill("into", "cases").press("Add to the draft").shows(200, "1 item", "now in the draft").holds("Message 1", "Where is NVDA trading?")

	c.open(base+"/review").shows(200, "Nothing is waiting")
	staged := must(c.CaptureRun(t.Context(), "cases", dataset.RunCapture{Run: id}))(t).Preview
	c.open(base+"/review").shows(200, "captured", "fresh_price", "What is the price?").inert().
		tick("Select "+staged[0].ID).press("Add to the draft").shows(200, "2 items", "were added").lacks(staged[0].ID).
		tick("Select "+staged[1].ID).press("Discard").shows(200, "2 items", "were discarded").lacks(staged[1].ID)
}

func TestRunsAreComparedAndCharted(t *testing.T) {
	c := newConsole(t).publishExample("cases")
	good := c.runExample("cases", false)
	c.put(`{"scenario_id":"later","turns":[{"input":"Hello","expected_response":"quote"}]}`)
	must(c.Publish(t.Context(), "cases", dataset.Publication{}))(t)
	bad := c.runExample("cases", true)

	runs := c.open(base+"/runs").shows(200, "Pass rate of release", "v1", "v2", "Started").inert()
	runs.tick("Compare "+bad.ID).press("Compare").shows(400, "2 to 10 runs")
	comparison := runs.tick("Compare "+good.ID).press("Compare").inert().
		shows(200, "Against the first", "regression p =", "8 paired", "price_nvda 3 of 3 0 of 3", "later not run 3 of 3", "sector_news")
	gated := must(c.RescoreRun(t.Context(), bad.ID, eval.Request{Baseline: good.ID}))(t)
	c.finished(c.open(root+"/runs/"+gated.ID)).follow("Compare with the baseline").shows(200, "regression p =")
	comparison.follow("0 of 3").shows(200, "Trials of price_nvda")
	comparison.fill("baseline", bad.ID).press("Show").shows(200, "no regression shown", "price_nvda 0 of 3 3 of 3")
}

func TestAnErasedAttemptStillHasAPage(t *testing.T) {
	c := newConsole(t).publishExample("cases")
	run := c.runExample("cases", true)
	must(c.Erase(t.Context(), "cases", dataset.ErasureRequest{IDs: []string{"price_nvda"}, Reason: "asked to"}))(t)
	c.open(root+"/runs/"+run.ID).shows(200, "An erasure has since removed").lacks("price_nvda")
	c.open(root+"/runs/"+run.ID+"/attempts/0").shows(200, "This scenario was erased").lacks("NVDA")
	c.open(base+"/versions").shows(200, "tester erased 1 item", "asked to")
}

func TestNoPageAdvisesAFlagOrACommand(t *testing.T) {
	c := newConsole(t).publishExample("source").create([]dataset.Column{{Name: "question", Type: dataset.String}})
	const source = root + "/datasets/source"
	attempt := c.open(root + "/runs/" + c.runExample("source", true).ID + "/attempts/0")
	for finding, p := range map[string]page{
		"there are none here":     c.open(source+"/suite").fill("yaml", "dataset: source\nagent: {target: shop}").press("Test the connection"),
		"write approved":          c.open(source+"/suite").fill("yaml", "dataset: source\nagent: {target: shop}\ngate: {baseline: last}").press("Save"),
		"no saved suite":          c.open(source + "/suite?name=absent"),
		"has no revision":         c.open(source + "/suite/revisions?name=absent&from=3"),
		"is named input or turns": attempt.fill("into", "cases").press("Add to the draft"),
		"absent":                  attempt.fill("into", "absent").press("Add to the draft"),
		"Nothing was imported":    c.open(base+"/files").fill("file", workbook(t, "Notes")).press("Preview"),
	} {
		p.shows(p.Code, finding).lacks(" --").lacks("`evalgate").lacks("EVALGATE_")
	}
}
