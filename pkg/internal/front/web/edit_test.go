package web_test

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/tests/testenv"
)

func TestEditingOneFieldKeepsTheRestExactly(t *testing.T) {
	const stored = `{"zeta":{"b":1.10,"a":[]},"exampleId":"x","description":"\nfirst\r\nmixed\rends\n","turns":[` +
		`{"expectedResponse":"one\r\ntwo","input":{"n":12345678901234567890},"note":null}],"assertions":[{"text":"Polite","weight":2.0}],` +
		`"expected_trajectory":{"toolNames":["find"]},"metadata":{"price":184.20,"zip":"007","none":null,"empty":"","tags":["a"]}}`
	for name, edit := range map[string]struct{ field, typed, from, to string }{
		"nothing":                 {"zip", "007", "", ""},
		"text with CRLF":          {"Expected response", "one\nthree", `one\r\ntwo`, `one\r\nthree`},
		"an assertion's text":     {"Assertion 1", "Brief", "Polite", "Brief"},
		"a tool among toolNames":  {"Tool 1", "search", "find", "search"},
		"a number":                {"price", "1.50", "184.20", "1.50"},
		"text that looks numeric": {"zip", "123", `"007"`, `"123"`},
		"a structured input":      {"Message 1", `{"n": 1e3}`, "12345678901234567890", "1e3"},
		"an emptied value":        {"zip", "", `"zip":"007",`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := newConsole(t).create(nil, stored)
			c.open(base+"/edit?id=x").fill(edit.field, edit.typed).press("Save").shows(200, "Saved")
			c.stores("x", strings.Replace(stored, edit.from, edit.to, 1))
		})
	}
}

func TestAnyValueSurvivesAnEditOfItsNeighbour(t *testing.T) {
	c := newConsole(t).create([]dataset.Column{
		{Name: "id", Type: dataset.String}, {Name: "note", Type: dataset.String}, {Name: "text", Type: dataset.String},
		{Name: "any", Type: dataset.JSON}, {Name: "list", Type: dataset.Array}, {Name: "map", Type: dataset.Object},
	})
	pieces := rapid.SampledFrom([]string{"\r", "\n", "\r\n", "\x00", " ", "\t", "</textarea>", "&amp;", `"`, `\`, "1", "true", "é", "\u0085", "\u2028", "\ufeff"})
	texts := rapid.Map(rapid.SliceOfN(pieces, 0, 5), func(p []string) string { return string(jsonval.Quote(strings.Join(p, ""))) })
	values := rapid.OneOf(texts, rapid.SampledFrom([]string{"null", "-0.0", "1E+2", "false", "[]", "{}", `{"b":"\n","a":[1.0]}`}))
	testenv.Check(t, 40, func(r *rapid.T) {
		rest := fmt.Sprintf(`"map":{%s:%s},"list":[%s,%s],"any":%s,"text":%s,"id":"x"}`, texts.Draw(r, "key"), values.Draw(r, "value"),
			values.Draw(r, "first"), values.Draw(r, "second"), values.Draw(r, "any"), texts.Draw(r, "text"))
		c.put(`{"note":"old",` + rest)
		form := send(r, c, httptest.NewRequest("GET", base+"/edit?id=x", nil))
		form.fill("note", "new").press("Edit as JSON").press("Edit as a form").press("Save").shows(200, "Saved")
		if got := must(c.Item(t.Context(), dataset.Ref{Name: "cases"}, "x"))(t).Data; string(got) != `{"note":"new",`+rest {
			r.Fatalf("stored %s, want the rest to be %s", got, rest)
		}
	})
}

func TestScenariosAreWrittenWithoutJSON(t *testing.T) {
	c := newConsole(t).create(nil)
	c.open(base).follow("Add a scripted scenario").fill("Scenario id", " refund ").fill("Message 1", "Drop me").press("Add a turn").
		fill("Message 2", "Refund\nplease").press("Remove").fill("Expected response", "Done").press("Add an assertion").
		fill("Assertion 1", "Polite").press("Add a tool").fill("Tool 1", "refund").fill("New argument", "amount").fill("New argument: value", "9.90").
		fill("New key", "priority").fill("New key: value", "critical").press("Save").shows(200, "Saved")
	c.stores("refund", `{"scenario_id":"refund","turns":[{"input":"Refund\nplease","expected_response":"Done"}],"assertions":["Polite"],`+
		`"expected_trajectory":[{"name":"refund","arguments":{"amount":9.90}}],"metadata":{"priority":"critical"}}`)

	c.open(base).follow("Add a simulated scenario").fill("Scenario id", "angry").fill("Context", "Late parcel").fill("Most turns", "1,0").
		press("Save").shows(400, "Most turns: is not a number").holds("Context", "Late parcel").fill("Most turns", " 4 ").
		press("Save").shows(400, "Goal: is missing").fill("Goal", "A refund").tick("The agent should call no tool").press("Save").shows(200, "Saved")
	c.stores("angry", `{"scenario_id":"angry","actor_profile":{"context":"Late parcel","goal":"A refund"},"max_turns":4,"expected_trajectory":[]}`)

	c.open(base+"/edit").fill("Scenario id", "refund").fill("Message 1", "Again").press("Save").lacks("Saved").holds("Message 1", "Again")
}

func TestAConcurrentEditIsAConflictThatKeepsBothSides(t *testing.T) {
	c := newConsole(t).create(nil, scenario("x", "First"))
	form := c.open(base+"/edit?id=x").fill("Description", "Mine")
	c.put(scenario("x", "Theirs"))
	form = form.press("Save").shows(409, "Someone changed this item", "First", "Theirs").holds("Description", "Mine")
	c.stores("x", scenario("x", "Theirs"))

	c.put(scenario("other", "An edit of another item is no conflict"))
	form = form.press("Save").shows(200, "Saved").follow("Edit")
	c.stores("x", `{"scenario_id":"x","turns":[{"input":"Theirs"}],"scenario_description":"Mine"}`)

	must(c.WriteItems(t.Context(), "cases", dataset.Batch{Delete: []string{"x"}}))(t)
	form.fill("Description", "Kept").press("Save").shows(409, "Someone deleted this item").press("Save").shows(200, "Saved", "Kept")
}

func TestTypingIntoAColumnThatWasRenamedIsKept(t *testing.T) {
	c := newConsole(t).create([]dataset.Column{{Name: "id", Type: dataset.String}, {Name: "old", Type: dataset.String}})
	form := c.open(base+"/edit").fill("id (required)", "x").fill("old", "Typed")
	must(c.ChangeColumn(t.Context(), "cases", dataset.ColumnChange{Action: dataset.UpdateColumn, Name: "old", Rename: "fresh"}))(t)
	form.press("Save").shows(400, "no longer a column").holds("old", "Typed").fill("old", "").fill("fresh", "Typed").press("Save").shows(200, "Saved")
	c.stores("x", `{"id":"x","fresh":"Typed"}`)
}
