package deployment_test

import (
	"reflect"
	"regexp"
	"strings"
	"testing"

	"evalgate/pkg/deployment"
)

func TestSettingsSurviveTheEnvironment(t *testing.T) {
	settings := func(late string) deployment.Settings {
		return deployment.Settings{
			Bucket: late, API: "arn:" + late + "/v1", RunRetentionDays: 30,
			Projects: map[string]deployment.Project{"shop": {Targets: map[string]deployment.Target{"web": {URL: "https://a.example/?q=$x&r=${y}"}}}},
		}
	}
	variables, err := settings("LATE").Environment(regexp.MustCompile("LATE"))
	if err != nil || len(variables) != 2 {
		t.Fatalf("got %v, %v", variables, err)
	}
	const resolved = `known "later" \ $1`
	got, err := deployment.Parse(func(name string) string { return strings.Replace(variables[name], "LATE", resolved, 1) })
	if want := settings(resolved); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	if _, err := deployment.Parse(func(string) string { return "" }); err == nil {
		t.Error("missing settings were accepted")
	}
}

func TestMalformedSettingsAreNamed(t *testing.T) {
	target := func(t deployment.Target) deployment.Settings {
		return deployment.Settings{Projects: map[string]deployment.Project{"p": {Targets: map[string]deployment.Target{"t": t}}}}
	}
	for field, s := range map[string]deployment.Settings{
		"projects.my shop:":                    {Projects: map[string]deployment.Project{"my shop": {}}},
		"projects.p.models:":                   {Projects: map[string]deployment.Project{"p": {Models: []string{"vendor.*"}}}},
		"projects.p.evaluators:":               {Projects: map[string]deployment.Project{"p": {Evaluators: []string{"score"}}}},
		"projects.p.targets.t:":                target(deployment.Target{}),
		"projects.p.targets.t.url:":            target(deployment.Target{URL: "agent.example.com"}),
		"projects.p.targets.t.secret:":         target(deployment.Target{URL: "https://a.example", Secret: "env:TOKEN"}),
		"projects.p.targets.t.endpoints:":      target(deployment.Target{URL: "https://a.example", Endpoints: []string{"x"}}),
		"projects.p.targets.t.forUser:":        target(deployment.Target{URL: "https://a.example", ForUser: true}),
		"projects.p.targets.t.oauth.secret:":   target(deployment.Target{URL: "https://a.example", OAuth: &deployment.OAuth{TokenURL: "https://id.example", ClientID: "c", Secret: "env:S"}}),
		"projects.p.targets.t.logGroups:":      target(deployment.Target{URL: "https://a.example", LogGroups: []string{"arn:aws:logs:us-east-1:123456789012:log-group:aws/spans"}}),
		"t.secret: give the secret's complete": target(deployment.Target{URL: "https://a.example", Secret: "arn:aws:secretsmanager:us-east-1:123456789012:secret:agent"}),
		"rules[0].tag:":                        {Rules: []deployment.Rule{{Tag: "classification = pii", Roles: []string{"arn:aws:iam::123456789012:role/a"}}}},
		"rules[0].roles:":                      {Rules: []deployment.Rule{{Tag: "a=b", Roles: []string{"arn:aws:iam::123456789012:user/a"}}}},
	} {
		if err := s.Validate(); err == nil || !strings.Contains(err.Error(), "1 problem") || !strings.Contains(err.Error(), field) {
			t.Errorf("got %v, want one problem at %s", err, field)
		}
	}
	if err := target(deployment.Target{Runtime: "${Token[TOKEN.7]}"}).Validate(); err != nil {
		t.Errorf("a value known only at deployment: %v", err)
	}
}
