package cli_test

import (
	"strings"
	"testing"
)

func TestAScenarioCannotEscapeARuleByItsSpelling(t *testing.T) {
	const mustPass = "evaluators: [{type: pii}]\ngate: {must_pass: {priority: critical}}"
	when := func(match string) string { return "evaluators: [{type: pii}, {type: pii, when: {" + match + "}}]" }
	for _, c := range []struct {
		metadata, settings string
		exit               int
	}{
		{`"priority":"Critical"`, mustPass, 2},
		{`"Priority":"critical"`, mustPass, 2},
		{`"priority":"low"`, mustPass, 0},
		{`"priority":["critical "]`, when("priority: critical"), 2},
		{`"priority":"Critical"`, when("priority: [critical, Critical]"), 0},
		{`"priority":"Critical","team":"b"`, when("priority: critical, team: a"), 0},
	} {
		r := newGateRig(t)
		r.Publish("d", `{"scenario_id":"a","turns":[{"input":"hi"}],"metadata":{"priority":"critical","team":"a"}}`+"\n"+
			`{"scenario_id":"b","turns":[{"input":"hello"}],"metadata":{`+c.metadata+`}}`)
		url := r.agent(func(string, int) (string, []string) { return "done", nil })
		got := r.Run("eval", r.File("s.yaml", "dataset: d\nagent: {url: '"+url+"', response: $.output}\n"+c.settings))
		if got.Code != c.exit || c.exit != 0 && !strings.Contains(got.Stderr, `would pass over scenario "b"`) {
			t.Errorf("%s with %s: exit %d, %s", c.metadata, c.settings, got.Code, got.Stderr)
		}
	}
}
