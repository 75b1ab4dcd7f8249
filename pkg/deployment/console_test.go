package deployment_test

import (
	"encoding/json"
	"testing"

	"evalgate/pkg/deployment"
	"evalgate/pkg/fault"
)

func TestAMistakenConsoleSettingIsNamed(t *testing.T) {
	const own, qa = `"issuer": "https://id.example.com", "clientId": "c"`, `"groups": {"qa": {"shop": ["editor"]}}`
	for settings, field := range map[string]string{
		`"console": {}`: "",
		`"console": {` + own + `, "groups": {"QA team": {"shop": ["admin"]}}, "domain": "a.example.com"}`: "",
		`"console": {` + qa + `}, "rules": [{"tag": "a=b", "groups": ["qa"]}]`:                            "",
		`"console": {` + qa + `}, "rules": [{"tag": "a=b", "groups": ["QA"]}]`:                            "rules[0].groups[0]",
		`"rules": [{"tag": "a=b", "groups": ["qa"]}]`:                                                     "rules[0].groups[0]",
		`"console": {"clientId": "c"}`:                                                                    "console.issuer",
		`"console": {"issuer": "http://id.example.com", "clientId": "c"}`:                                 "console.issuer",
		`"console": {"issuer": "https://a.example/.well-known/openid-configuration", "clientId": "c"}`:    "console.issuer",
		`"console": {"issuer": "https://id.example.com"}`:                                                 "console.clientId",
		`"console": {` + own + `, "secret": "hunter2"}`:                                                   "console.secret",
		`"console": {` + own + `, "signOutUrl": "javascript:x"}`:                                          "console.signOutUrl",
		`"console": {"domain": "https://a.example.com/ui"}`:                                               "console.domain",
		`"console": {"groups": {"QA team": {"shop": ["admin"]}}}`:                                         "console.groups.QA team",
		`"console": {"groups": {"qa": {}}}`:                                                               "console.groups.qa",
		`"console": {"groups": {"qa": {"*": ["editor"]}}}`:                                                "console.groups.qa.*",
		`"console": {"groups": {"qa": {"shop": ["edit"]}}}`:                                               "console.groups.qa.shop",
	} {
		var s deployment.Settings
		if err := json.Unmarshal([]byte("{"+settings+"}"), &s); err != nil {
			t.Fatal(err)
		}
		got := ""
		if err := s.Validate(); err != nil {
			got = fault.Public(err).Problems[0].Field
		}
		if got != field {
			t.Errorf("%s: the problem is in %q, want %q", settings, got, field)
		}
	}
}
