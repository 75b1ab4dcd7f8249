package policy_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"evalgate/pkg/internal/access/iamtest"
	"evalgate/pkg/internal/local"
	"evalgate/pkg/internal/tests/clitest"
)

const api = "arn:aws:execute-api:us-east-1:123456789012:a1b2c3d4e5/v1"

var rights = map[string][]string{
	"reader":           {"read"},
	"editor":           {"read", "edit"},
	"publisher":        {"read", "publish"},
	"runner":           {"read", "run"},
	"approver":         {"read", "approve"},
	"editor,publisher": {"read", "edit", "publish"},
	"admin":            {"read", "edit", "publish", "run", "approve", "admin"},
}

var parameter = regexp.MustCompile(`\{\w+\}`)

type route struct{ verb, path string }

// at fills in a route. Its other parameters are named to look like a way into another action.
func (r route) at(project, dataset string) string {
	path := strings.NewReplacer("{project}", project, "{dataset}", dataset).Replace(r.path)
	return parameter.ReplaceAllString(path, "read")
}

func (r route) action() string { return strings.Split(r.path, "/")[3] }

// openAPI returns the real API, and every route that it describes.
func openAPI(t *testing.T) (http.Handler, []route) {
	l, err := local.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	answer := httptest.NewRecorder()
	l.Handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/openapi.json", nil))
	var described struct {
		Paths map[string]map[string]json.RawMessage
	}
	if err := json.Unmarshal(answer.Body.Bytes(), &described); err != nil || len(described.Paths) < 30 {
		t.Fatalf("%d paths: %v", len(described.Paths), err)
	}
	var routes []route
	for path, verbs := range described.Paths {
		for verb := range verbs {
			routes = append(routes, route{strings.ToUpper(verb), path})
		}
	}
	return l.Handler, routes
}

func generate(c *clitest.CLI, args ...string) iamtest.Policy {
	return clitest.JSON[iamtest.Policy](c, 0, append([]string{"policy", "--api", api, "--project=shop"}, args...)...)
}

func allows(p iamtest.Policy, verb, path string, tags map[string]string) bool {
	return p.Allows(iamtest.Request{Action: "execute-api:Invoke", Resource: api + "/" + verb + path, Context: tags})
}

func TestEachRoleReachesItsRoutesOnItsDatasetsAndNoOthers(t *testing.T) {
	c := clitest.New(t)
	_, routes := openAPI(t)
	tags := map[string]string{"aws:PrincipalTag/team": "shop", "aws:PrincipalTag/set": "abc"}
	for role, actions := range rights {
		for _, scope := range []struct {
			args  []string
			whole bool
		}{
			{[]string{"abc"}, false},
			{nil, true},
			{[]string{"--project-tag=team", "--project=unused"}, true},
			{[]string{"--dataset-tag=set"}, false},
		} {
			p := generate(c, append([]string{role}, scope.args...)...)
			for _, r := range routes {
				for _, project := range []string{"shop", "shops", "sho", "Shop"} {
					for _, dataset := range []string{"abc", "abcd", "ab", "abc-", "ABC", "read"} {
						covered := scope.whole || dataset == "abc" && strings.Contains(r.path, "{dataset}")
						want := project == "shop" && covered && slices.Contains(actions, r.action())
						if path := r.at(project, dataset); allows(p, r.verb, path, tags) != want {
							t.Fatalf("%s %q: %s %s is allowed: %v", role, scope.args, r.verb, path, !want)
						}
					}
				}
			}
		}
	}
}

func TestWildcardsDoNotCarryAGrantIntoOtherPaths(t *testing.T) {
	c := clitest.New(t)
	reader, tagged := generate(c, "reader", "abc"), generate(c, "reader", "--project-tag=team")
	for _, path := range []string{
		"/projects/shop/admin/datasets/other/x/projects/shop/read/datasets/abc",
		"/projects/other/read/datasets/x/GET/projects/shop/read/datasets/abc/items",
		"/projects/shop/read/datasets/abc%2Fitems",
	} {
		if allows(reader, "GET", path, nil) || allows(reader, "DELETE", path, nil) {
			t.Errorf("%s is allowed", path)
		}
	}
	const path = "/projects/shop/admin/datasets/read/version"
	for _, tags := range []map[string]string{nil, {"aws:PrincipalTag/team": "shop/admin/datasets"}} {
		if allows(tagged, "DELETE", path, tags) {
			t.Errorf("with the tags %v, %s is allowed", tags, path)
		}
	}
}

// IAM may let these through as paths under abc, so the API must not resolve them to anything else.
func TestTheAPIRefusesPathsThatIAMCouldReadDifferently(t *testing.T) {
	reader := generate(clitest.New(t), "reader", "abc")
	handler, _ := openAPI(t)
	for _, rest := range []string{"../other", "%2e%2e/other", "..%2Fother", "/items", "items/", "./items", "%69tems", "../../../admin/datasets/abc"} {
		path, answer := "/projects/shop/read/datasets/abc/"+rest, httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
		if !allows(reader, "GET", path, nil) || answer.Code != http.StatusBadRequest {
			t.Errorf("%s: status %d", path, answer.Code)
		}
	}
}

func TestMistakenGrantsAreRefused(t *testing.T) {
	c := clitest.New(t)
	for want, args := range map[string][]string{
		"choose from":         {"--api", api, "owner"},
		`"abc*"`:              {"--api", api, "reader", "abc*"},
		`"*"`:                 {"--api", api, "reader", "--project=*"},
		"is not a tag's key":  {"--api", api, "reader", "--project-tag=a}*"},
		"is not a deployed":   {"--api", "https://example.com/v1", "reader"},
		"give --api":          {"reader"},
		"IAM takes at most 1": {"--api", api, "admin", "a", "b", "c"},
	} {
		c.Exits(2, append([]string{"policy"}, args...), want)
	}
}
