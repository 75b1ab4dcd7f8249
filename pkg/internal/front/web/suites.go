package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

const starterSuite = `dataset: %s
agent:
  %s
  response: $.output
trials: 3
evaluators:
  - type: contains
gate:
  min_pass_rate: 0.9
`

// suiteEdit is an edit of a suite under way. It travels in the form.
type suiteEdit struct {
	// Was and Revision are the saved suite that the edit began from. Was is empty for a new one.
	Was      string `json:"was,omitempty"`
	Revision int    `json:"revision,omitempty"`
	// YAML is what the form's fields were drawn from.
	YAML string `json:"yaml"`
}

// suitePage is the form, and what to show with it.
type suitePage struct {
	suiteEdit
	*suiteForm
	Name, State string
	// Theirs is what someone else changed meanwhile, and Test the result of a connection test.
	Theirs   *sides
	Test     *connectionTest
	Warnings []string
}

// editSuite opens a saved suite, with the text of an earlier revision if one is named, or else a new one.
func editSuite(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	name := v.word("name")
	if name == "" {
		agent := "url: http://127.0.0.1:8080/invocations"
		if v.Hosted() {
			agent = `target: ""`
		}
		return drawSuite(v, suitePage{suiteEdit: suiteEdit{YAML: fmt.Sprintf(starterSuite, v.Name, agent)}, Name: "release"})
	}
	saved, err := v.client.Suite(v.ctx, v.Name, name)
	if err != nil {
		return err
	}
	shown := saved
	if v.number("revision") > 0 {
		if shown, err = v.client.SuiteRevision(v.ctx, v.Name, name, v.number("revision")); err != nil {
			return err
		}
	}
	return drawSuite(v, suitePage{suiteEdit: suiteEdit{name, saved.Revision, shown.YAML}, Name: name})
}

func drawSuite(v *visit, page suitePage) error {
	suites, _, err := take(v.client.Suites(v.ctx, v.Name), 0, mostChoices)
	if err != nil {
		return err
	}
	page.suiteForm, page.State, page.Warnings = newSuiteForm(page.YAML, v.Dataset.Layout), string(jsonval.Encode(page.suiteEdit)), sharedBaselines(suites)
	if v.Error != nil {
		v.Error = v.Error.Worded(labelOf)
		v.Error.Problems = page.locate(v.Error.Problems)
	}
	return v.render("suite", "runs", "Suite", page)
}

// saveSuite applies what was typed, and then changes the form's shape, tests the connection or saves.
func saveSuite(v *visit) error {
	page := suitePage{Name: v.word("name")}
	if err := cmp.Or(v.hidden("state", &page.suiteEdit), v.load()); err != nil {
		return err
	}
	var err error
	page.YAML, err = applySuiteForm(v, page.YAML)
	switch {
	case err != nil, v.Form.Has("add"), v.Form.Has("remove"), v.Form.Has("refresh"):
	case v.Form.Has("test"):
		page.Test, err = testConnection(v, page.YAML)
	default:
		if err = page.save(v); err == nil {
			return v.redirect(link(v.Base()+"/runs", "saved", page.Name, "done", "saved"))
		}
	}
	if err != nil {
		v.Error = fault.Public(err)
	}
	return drawSuite(v, page)
}

// save stores the suite under its name. Under another name it is renamed, or copied, but never replaces a suite.
func (p *suitePage) save(v *visit) error {
	if err := dataset.CheckName("saved suite", p.Name); err != nil {
		return v.blame("name", err)
	}
	if err := p.catchUp(v); err != nil {
		return err
	}
	seen := 0
	if p.Name == p.Was {
		seen = p.Revision
	}
	_, err := v.client.ReplaceSuite(v.ctx, v.Name, p.Name, p.YAML, seen, v.once("save"))
	if fault.CodeOf(err) == fault.Conflict && p.Name != p.Was {
		return v.blame("name", fault.New(fault.Conflict, "there is already a suite %q, so nothing was saved; pick another name", p.Name))
	}
	if err == nil && p.Was != "" && p.Name != p.Was && !v.Form.Has("copy") {
		if _, err = v.client.DeleteSuite(v.ctx, v.Name, p.Was, v.once("rename")); fault.CodeOf(err) == fault.NotFound {
			return nil
		}
	}
	return err
}

// catchUp merges the edit, line by line, with a revision that someone saved meanwhile, and refuses so that it is seen.
func (p *suitePage) catchUp(v *visit) error {
	if p.Was == "" {
		return nil
	}
	now, err := v.client.Suite(v.ctx, v.Name, p.Was)
	if fault.CodeOf(err) == fault.NotFound || err == nil && (now.Revision == p.Revision || now.YAML == p.YAML) {
		return nil
	} else if err != nil {
		return err
	}
	original, err := v.client.SuiteRevision(v.ctx, v.Name, p.Was, p.Revision)
	if err != nil {
		return err
	}
	lines := func(text string) json.RawMessage { return jsonval.Encode(strings.Split(text, "\n")) }
	document, clashes := merge(lines(original.YAML), lines(p.YAML), lines(now.YAML))
	var merged []string
	if err := json.Unmarshal(document, &merged); err != nil {
		return err
	}
	p.YAML, p.Revision, p.Theirs = strings.Join(merged, "\n"), now.Revision, new(compareTexts(original.YAML, now.YAML))
	var problems []fault.Problem
	for _, c := range clashes {
		line := func(value json.RawMessage) string { return cmp.Or(strings.TrimSpace(jsonval.Text(value)), "nothing") }
		problems = append(problems, fault.Problem{Line: c.Place[0].Index + 1, Message: fmt.Sprintf(
			"you both changed this line: they have “%s” and you have “%s”; saving again keeps what the form shows", line(c.Theirs), line(c.Mine))})
	}
	return fault.New(fault.Conflict, "%s saved revision %d meanwhile, so yours was not saved; the form now has their changes and yours, "+
		"so check it and save again", now.Author, now.Revision).With(problems...)
}

func deleteSuite(v *visit) error {
	name := v.word("name")
	now, err := v.client.Suite(v.ctx, v.Name, name)
	if err == nil && now.Revision != v.number("revision") {
		v.Form.Del("revision")
		err = fault.New(fault.Conflict, "%s saved revision %d meanwhile, so nothing was deleted; it is shown here", now.Author, now.Revision)
		return v.finish(err, "", editSuite)
	}
	_, err = v.client.DeleteSuite(v.ctx, v.Name, name, v.once("delete"))
	return v.finish(err, link(v.Base()+"/runs", "done", "deleted"), listRuns)
}

// revision is one text of a saved suite, and how it differs from the one before.
type revision struct {
	eval.SavedSuite
	Changes sides
}

func listSuiteRevisions(v *visit) error {
	const shown = 10
	if err := v.load(); err != nil {
		return err
	}
	name := v.word("name")
	suite, err := v.client.SuiteRevision(v.ctx, v.Name, name, v.number("from"))
	var revisions []revision
	for err == nil && suite.Revision > 0 && len(revisions) < shown {
		var before eval.SavedSuite
		if suite.Revision > 1 {
			before, err = v.client.SuiteRevision(v.ctx, v.Name, name, suite.Revision-1)
		}
		revisions, suite = append(revisions, revision{suite, compareTexts(before.YAML, suite.YAML)}), before
	}
	if err != nil {
		return err
	}
	var older pager
	if suite.Revision > 0 {
		older.Next = link(v.Base()+"/suite/revisions", "name", name, "from", strconv.Itoa(suite.Revision))
	}
	return v.render("revisions", "runs", "Revisions of "+name, struct {
		Revisions []revision
		Pager     pager
	}{revisions, older})
}

// sharedBaselines warns of saved suites that have one name inside, since a baseline is kept by that name.
func sharedBaselines(suites []eval.SavedSuite) (warnings []string) {
	savedAs := map[string][]string{}
	for _, saved := range suites {
		if suite, err := eval.ParseSuite([]byte(saved.YAML), saved.Name); err == nil {
			savedAs[suite.Name] = append(savedAs[suite.Name], saved.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(savedAs)) {
		if len(savedAs[name]) > 1 {
			warnings = append(warnings, fmt.Sprintf("The suites %s share one baseline and one chart, as their runs are all called %q. "+
				"Give each its own “Name in reports”, or leave that empty.", strings.Join(savedAs[name], " and "), name))
		}
	}
	return warnings
}
