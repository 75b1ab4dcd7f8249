package web_test

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/tests/testenv"
)

// Each value is changed by me, by them, by both or by neither, and they may put a turn before all the others.
func TestAnyTwoEditsOfOneItemAreMergedOrAskedAbout(t *testing.T) {
	labels := []string{"Message 1", "Message 2", "Message 3", "Assertion 1", "Assertion 2", "topic", "owner"}
	document := func(opening string, values []string) string {
		return fmt.Sprintf(`{"scenario_id":"x","turns":[%s{"input":%q},{"input":%q},{"input":%q}],"assertions":[%q,%q],"metadata":{"topic":%q,"owner":%q}}`,
			opening, values[0], values[1], values[2], values[3], values[4], values[5], values[6])
	}
	c := newConsole(t).create(nil)
	testenv.Check(t, 40, func(r *rapid.T) {
		c.put(document("", labels))
		form := send(r, c, httptest.NewRequest("GET", base+"/edit?id=x", nil))
		var theirs, want, answers []string
		for _, label := range labels {
			mine, their := label+" by me", label+" by them"
			switch who := rapid.SampledFrom([]string{"neither", "me", "them", "mine", "theirs"}).Draw(r, label); who {
			case "neither":
				theirs, want = append(theirs, label), append(want, label)
			case "me":
				form.fill(label, mine)
				theirs, want = append(theirs, label), append(want, mine)
			case "them":
				theirs, want = append(theirs, their), append(want, their)
			default:
				form.fill(label, mine)
				theirs, want = append(theirs, their), append(want, map[string]string{"mine": mine, "theirs": their}[who])
				answers = append(answers, who)
			}
		}
		opening := rapid.SampledFrom([]string{"", `{"input":"Hello"},`}).Draw(r, "opening")
		c.put(document(opening, theirs))
		form = form.press("Save")
		if asked := strings.Count(form.text(), "Keep theirs"); asked != len(answers) {
			r.Fatalf("asked about %d values, want %d: %s", asked, len(answers), form.text())
		}
		if form.Code == 409 {
			for i, answer := range answers {
				form.fill(fmt.Sprint("keep", i), answer)
			}
			form = form.press("Save")
		}
		form.shows(200, "Saved")
		if got := must(c.Item(t.Context(), dataset.Ref{Name: "cases"}, "x"))(t).Data; string(got) != document(opening, want) {
			r.Fatalf("stored %s\nwant   %s", got, document(opening, want))
		}
	})
}

func TestRemovingWhatSomeoneChangedIsAskedAbout(t *testing.T) {
	const stored = `{"scenario_id":"x","turns":[{"input":"%s"},{"input":"Bye"}]}`
	for answer, want := range map[string]string{"mine": scenario("x", "Bye"), "theirs": fmt.Sprintf(stored, "Hello there")} {
		c := newConsole(t).create(nil, fmt.Sprintf(stored, "Hello"))
		form := c.open(base + "/edit?id=x").press("Remove")
		c.put(fmt.Sprintf(stored, "Hello there"))
		form.press("Save").shows(409, "You removed it").press("Save").shows(409, "Choose which one stays").fill("keep0", answer).press("Save").shows(200, "Saved")
		c.stores("x", want)
	}
}

func TestTwoEditsOfOneSuiteAreMerged(t *testing.T) {
	const suite = "# Ours\ndataset: cases\nagent:\n  url: http://127.0.0.1:9/\n  response: $.output\ntrials: %d\ngate:\n  min_pass_rate: %g # agreed\n"
	c := newConsole(t).create(nil)
	must(c.PutSuite(t.Context(), "cases", "release", fmt.Sprintf(suite, 3, 0.9)))(t)
	form := c.open(base+"/suite?name=release").fill("Least pass rate", "0.8")
	must(c.PutSuite(t.Context(), "cases", "release", fmt.Sprintf(suite, 5, 0.9)))(t)
	form.press("Save").shows(409, "saved revision 2 meanwhile").press("Save").shows(200, "Saved")
	if got := must(c.Suite(t.Context(), "cases", "release"))(t).YAML; got != fmt.Sprintf(suite, 5, 0.8) {
		t.Errorf("the suite is\n%s", got)
	}
}
