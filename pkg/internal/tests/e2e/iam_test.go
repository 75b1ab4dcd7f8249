//go:build e2e

package e2e_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"evalgate/pkg/internal/access/iamtest"
	"evalgate/pkg/internal/access/policy"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/local"
	"evalgate/pkg/internal/store"
)

// decision is what a policy should say to a request.
type decision struct {
	who     string
	policy  *iamtest.Policy
	request iamtest.Request
	allowed bool
}

// allows decides a call with our own evaluator, and keeps the decision for reviewDecisions.
func (s *emulated) allows(who identity, request iamtest.Request) bool {
	d := decision{who.name, who.policy, request, who.policy.Allows(request)}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.decisions[fmt.Sprintf("%p %v", who.policy, request)] = d
	return d.allowed
}

// reviewDecisions has iam-simulate decide every call of the tests again. Each kind of call is also put to every
// function's role, so that the evaluators are compared on refusals too.
func (s *emulated) reviewDecisions() []string {
	s.mutex.Lock()
	decisions := slices.Collect(maps.Values(s.decisions))
	s.mutex.Unlock()
	kinds, variable := map[string]iamtest.Request{}, regexp.MustCompile(`(:::[^/]+/[a-z]+/|:execution:|:execute-api:).*`)
	for _, d := range decisions {
		kinds[d.request.Action+variable.ReplaceAllString(d.request.Resource, "$1")] = d.request
	}
	for _, f := range s.Functions {
		for _, request := range kinds {
			if len(f.Policy.Statement) > 0 {
				decisions = append(decisions, decision{f.ID, &f.Policy, request, f.Policy.Allows(request)})
			}
		}
	}
	return s.disputed(decisions)
}

// disputed returns the decisions with which iam-simulate does not agree, or the first twenty.
func (s *emulated) disputed(decisions []decision) (problems []string) {
	outcomes, err := s.simulate(decisions)
	if err != nil {
		return []string{err.Error()}
	}
	for i, d := range decisions {
		agrees := d.allowed && outcomes[i] == "Allowed" || !d.allowed && strings.HasSuffix(outcomes[i], "Denied")
		if !agrees && len(problems) < 20 {
			problems = append(problems, fmt.Sprintf("%s: %+v should be allowed: %v, but iam-simulate says %s", d.who, d.request, d.allowed, outcomes[i]))
		}
	}
	return problems
}

// simulate returns the outcome of each decision, after sorting them by policy.
func (s *emulated) simulate(decisions []decision) (outcomes []string, _ error) {
	type simulation struct {
		Policy   json.RawMessage   `json:"policy"`
		Requests []iamtest.Request `json:"requests"`
	}
	slices.SortStableFunc(decisions, func(a, b decision) int { return strings.Compare(a.who, b.who) })
	cases := []simulation{}
	for i, d := range decisions {
		if i == 0 || d.policy != decisions[i-1].policy {
			cases = append(cases, simulation{Policy: d.policy.Source})
		}
		cases[len(cases)-1].Requests = append(cases[len(cases)-1].Requests, d.request)
	}
	path := filepath.Join(s.dir, "iam-"+store.NewID()+".json")
	if err := os.WriteFile(path, jsonval.Encode(cases), 0o600); err != nil {
		return nil, err
	}
	text, err := s.run("", "env", "node", "tools/simulate.mts", filepath.Join(s.tools, "iam"), path)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &outcomes); err != nil || len(outcomes) != len(decisions) {
		return nil, fmt.Errorf("iam-simulate answered %d requests with %.200s", len(decisions), text)
	}
	return outcomes, nil
}

// routes returns each of the API's as "VERB/path".
func routes(t *testing.T) (all []string) {
	l, err := local.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = l.Close() }()
	answer := httptest.NewRecorder()
	l.Handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/openapi.json", nil))
	var described struct {
		Paths map[string]map[string]json.RawMessage
	}
	if err := json.Unmarshal(answer.Body.Bytes(), &described); err != nil || len(described.Paths) < 30 {
		t.Fatalf("%d paths: %v", len(described.Paths), err)
	}
	for path, verbs := range described.Paths {
		for verb := range verbs {
			all = append(all, strings.ToUpper(verb)+path)
		}
	}
	return all
}

func TestAnIndependentEvaluatorGivesEachRoleItsRoutesAndNoOthers(t *testing.T) {
	own := map[string]string{"reader": "read", "editor": "edit", "publisher": "publish", "runner": "run", "approver": "approve"}
	u, all, parameter := newUser(t), routes(t), regexp.MustCompile(`\{\w+\}`)
	tags := map[string]string{"aws:PrincipalTag/team": "shop", "aws:PrincipalTag/set": "abc"}
	var decisions []decision
	for _, role := range policy.Roles() {
		for scope, whole := range map[string]bool{"abc": false, "--dataset-tag=set": false, "--project=shop": true, "--project-tag=team": true} {
			printed := ask[iamtest.Policy](u, 0, "policy", role, "--api", stack.Outputs["ApiArn"], "--project=shop", scope)
			expect := func(path string, tags map[string]string, allowed bool) {
				request := iamtest.Request{Action: "execute-api:Invoke", Resource: stack.Outputs["ApiArn"] + "/" + path, Context: tags}
				decisions = append(decisions, decision{role + " " + scope, &printed, request, allowed})
			}
			for _, route := range all {
				action := strings.Split(route, "/")[3]
				may := role == "admin" || action == "read" || action == own[role]
				at := func(project, dataset string) string {
					return parameter.ReplaceAllString(strings.NewReplacer("{project}", project, "{dataset}", dataset).Replace(route), "read")
				}
				expect(at("shop", "abc"), tags, may && (whole || strings.Contains(route, "{dataset}")))
				expect(at("shop", "abcd"), tags, may && whole)
				expect(at("shops", "abc"), tags, false)
				if strings.Contains(scope, "-tag=") {
					expect(at("shop", "abc"), nil, false)
				}
			}
		}
	}
	t.Logf("%d decisions on %d routes", len(decisions), len(all))
	for _, problem := range stack.disputed(decisions) {
		t.Error(problem)
	}
}

// A misspelt action allows nothing, and a test notices only if it makes that call.
func TestEveryActionOfTheStacksRolesIsOneThatAWSHas(t *testing.T) {
	policies := map[string]*iamtest.Policy{"the state machine": &stack.Machine.Policy}
	for _, f := range stack.Functions {
		policies[f.ID] = &f.Policy
	}
	var decisions []decision
	for who, p := range policies {
		for _, statement := range p.Statement {
			for _, action := range statement.Action {
				decisions = append(decisions, decision{who: who, policy: p, request: iamtest.Request{Action: action, Resource: "*"}})
			}
		}
	}
	const misspelt = "dynamodb:TransactWriteItem"
	decisions = append(decisions, decision{who: "a control", policy: &stack.Machine.Policy, request: iamtest.Request{Action: misspelt, Resource: "*"}})
	outcomes, err := stack.simulate(decisions)
	if err != nil {
		t.Fatal(err)
	}
	for i, d := range decisions {
		if known := outcomes[i] == "Allowed" || strings.HasSuffix(outcomes[i], "Denied"); known == (d.request.Action == misspelt) {
			t.Errorf("%s: %s: %s", d.who, d.request.Action, outcomes[i])
		}
	}
}
