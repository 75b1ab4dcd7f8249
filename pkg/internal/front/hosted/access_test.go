package hosted_test

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/access/policy"
	"evalgate/pkg/internal/front/web"
	"evalgate/pkg/internal/kit/jsonval"
)

const secretQuestion = "Where is my parcel?"

// stock makes the dataset cases, with a version, a saved suite and a finished run.
func (s *site) stock(tags map[string]string) (run eval.Run, suite string) {
	t, ctx := s.t, s.t.Context()
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `"On its way"`) }))
	t.Cleanup(agent.Close)
	suite = "dataset: cases\nagent: {url: '" + agent.URL + "'}\nevaluators: [{type: contains, value: way}]\n"
	must(s.client.CreateDataset(ctx, "cases", dataset.Spec{}))(t)
	item := dataset.Item{Data: []byte(`{"scenario_id":"a","turns":[{"input":"` + secretQuestion + `"}]}`)}
	must(s.client.WriteItems(ctx, "cases", dataset.Batch{Mode: dataset.Upsert, Items: []dataset.Item{item}}))(t)
	must(s.client.Publish(ctx, "cases", dataset.Publication{}))(t)
	must(s.client.PutSuite(ctx, "cases", "release", suite))(t)
	run = must(s.client.StartRun(ctx, "cases", eval.Request{Saved: "release"}))(t)
	run = must(s.client.WaitRun(ctx, run.ID, nil))(t)
	if tags != nil {
		must(s.client.UpdateDataset(ctx, "cases", dataset.Update{SetTags: tags}))(t)
	}
	return run, suite
}

// state is all that the project has stored, as far as a page could change it.
func (s *site) state(run string) string {
	var all []any
	ctx := s.t.Context()
	for d, err := range s.client.Datasets(ctx) {
		all = append(all, d, err)
	}
	for entry, err := range s.client.Log(ctx, "cases") {
		all = append(all, entry, err)
	}
	for r, err := range s.client.Runs(ctx, "cases", "") {
		all = append(all, r, err)
	}
	return string(jsonval.Encode(append(all, must(s.client.Annotations(ctx, run))(s.t))))
}

// roleFor has the role, besides admin, that each route needs, by its method and the end of its path.
// A GET that is not listed is for every role. A POST must be listed.
var roleFor = map[string]string{
	"GET new": "editor", "GET edit": "editor", "GET import": "editor", "GET restore": "editor", "GET publish": "publisher",
	"POST new": "editor", "POST upload-link": "editor", "POST edit": "editor", "POST delete": "editor", "POST columns": "editor",
	"POST settings": "editor", "POST upload": "editor", "POST import": "editor", "POST restore": "editor", "POST review": "editor",
	"POST capture": "editor", "POST publish": "publisher", "POST destroy": "admin", "POST export": "any",
	"POST runs": "runner", "POST cancel": "runner", "POST resume": "runner", "POST retry": "runner", "POST rescore": "runner",
	"POST capture-file": "editor", "POST monitor-file": "editor", "POST synthesize": "editor", "POST capture-logs": "admin", "POST monitor-logs": "admin",
	"POST suite": "approver", "POST suite/delete": "approver", "POST approve": "approver", "POST overrule": "approver", "POST withdraw": "approver",
}

type route struct{ method, path, role string }

// routes fills in each of the console's. One outside a project has no role.
func routes(t *testing.T, run string) (all []route) {
	fill := strings.NewReplacer("{project}", "shop", "{dataset}", "cases", "{run}", run, "{attempt}", "0", "{$}", "", "{task}", "1", "{sum}", strings.Repeat("0", 64))
	for _, pattern := range web.Patterns() {
		method, path, _ := strings.Cut(pattern, " ")
		parts := strings.Split(path, "/")
		role := cmp.Or(roleFor[method+" "+strings.Join(parts[len(parts)-2:], "/")], roleFor[method+" "+parts[len(parts)-1]])
		if role == "" && method == http.MethodPost {
			t.Fatalf("say which role %s needs", pattern)
		}
		if strings.Contains(path, "{project}") {
			role = cmp.Or(role, "any")
		}
		all = append(all, route{method, fill.Replace(path), role})
	}
	return all
}

func (r route) allows(role string) bool {
	return r.role == "" || r.role == "any" || r.role == role || role == "admin"
}

func TestEveryRouteForEveryRoleAndForSomeoneSignedOutOrInNoGroup(t *testing.T) {
	s := newSite(t)
	run, _ := s.stock(nil)
	all, before, form := routes(t, run.ID), s.state(run.ID), url.Values{"saved": {"release"}, "id": {"a"}, "format": {"jsonl"}}
	tellsNothing := func(a answer) {
		t.Helper()
		if strings.Contains(a.body, secretQuestion) || strings.Contains(a.body, "On its way") {
			t.Errorf("%s shows the dataset's text", a.request)
		}
	}
	people := map[string]*browser{}
	for _, role := range policy.Roles() {
		people[role] = s.signedIn(member(role+"@example.com", role))
	}
	outsiders := []*browser{
		s.signedIn(member("none@example.com")), s.signedIn(member("unlisted@example.com", "Admin", "admins")),
		s.signedIn(member("elsewhere@example.com", "elsewhere")),
	}
	for _, r := range all {
		if got := s.newBrowser().send(r.method, r.path, form); r.method == http.MethodPost {
			tellsNothing(got.is(http.StatusUnauthorized, "Your session has ended"))
		} else {
			got.asksToSignIn()
		}
		for _, outsider := range outsiders {
			got := outsider.send(r.method, r.path, form)
			if tellsNothing(got); r.role != "" {
				got.is(http.StatusForbidden, "None of your groups has a role")
			} else if strings.Contains(got.body+got.location, shop+"/") {
				t.Errorf("%s names the project", got.request)
			}
		}
		for role, person := range people {
			if !r.allows(role) {
				tellsNothing(person.send(r.method, r.path, form).is(http.StatusForbidden, "do not have the right"))
			}
		}
	}
	if after := s.state(run.ID); after != before {
		t.Fatalf("refused requests changed\n%s\nto\n%s", before, after)
	}
	for _, r := range all {
		for role, person := range people {
			if !r.allows(role) {
				continue
			}
			// The form suits few routes, so many refuse what it says. None may refuse who sent it.
			if got := person.send(r.method, r.path, form); got.status == http.StatusUnauthorized || got.status == http.StatusForbidden || got.status >= 500 {
				t.Errorf("%s: %s answered %d: %s", role, got.request, got.status, got.body)
			}
		}
	}
	people["reader"].get(cases).is(http.StatusOK, secretQuestion)
	if s.state(run.ID) == before {
		t.Error("the requests that were allowed changed nothing")
	}
}

// The page for saving a suite admits an approver, and its connection test starts a run.
func TestTheAPIRefusesACallThatThePageLetsThrough(t *testing.T) {
	s := newSite(t)
	run, suite := s.stock(nil)
	ann := s.signedIn(member("ann@example.com", "approver"))
	drawn := regexp.MustCompile(`name="state" value="([^"]*)"`).FindStringSubmatch(ann.get(cases + "/suite").is(http.StatusOK).body)[1]
	before, form := s.state(run.ID), url.Values{"state": {html.UnescapeString(drawn)}, "name": {"other"}, "yaml": {suite}, "test": {""}}
	ann.post(cases+"/suite", form).is(http.StatusForbidden, "do not have the right to run")
	if s.state(run.ID) != before {
		t.Error("a run was started")
	}
	s.signedIn(member("bo@example.com", "approver", "runner")).post(cases+"/suite", form).is(http.StatusOK, "On its way")
}

func TestATagRuleAdmitsOnlyItsGroupsAlsoInAJob(t *testing.T) {
	s := newSite(t)
	run, _ := s.stock(map[string]string{"Classification": "PII"})
	export := url.Values{"format": {"jsonl"}}
	for _, name := range []string{"admin@example.com", privacyRole} {
		admin := s.signedIn(member(name, "admin"))
		if list := admin.get(shop + "/").is(http.StatusOK); strings.Contains(list.body, cases) {
			t.Errorf("%s sees the dataset in the list", name)
		}
		for _, got := range []answer{admin.get(cases), admin.get(shop + "/runs/" + run.ID), admin.post(cases+"/export", export)} {
			got.is(http.StatusForbidden, "kept for certain roles")
		}
	}
	cleared := s.signedIn(member("ann@example.com", "privacy"))
	cleared.get(cases).is(http.StatusOK, secretQuestion)
	cleared.post(cases+"/export", export).is(http.StatusSeeOther)
	cleared.get(cases + "/edit").is(http.StatusForbidden)
}

func TestTheLogsNameThePersonAndHoldNoText(t *testing.T) {
	var logged bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewJSONHandler(&logged, nil)))
	s := newSite(t)
	s.stock(nil)
	ann := s.signedIn(member("ann@example.com", "editor", "runner"))
	ann.get(cases + "?q=parcel").is(http.StatusOK)
	ann.post(shop+"/new", url.Values{"name": {"hers"}, "start": {"scenarios"}}).is(http.StatusSeeOther)
	started := ann.post(cases+"/runs", url.Values{"saved": {"release"}}).is(http.StatusSeeOther).location
	run := must(s.client.WaitRun(t.Context(), started[strings.LastIndex(started, "/")+1:], nil))(t)
	const author = "console:ann@example.com"
	if created := must(s.client.Dataset(t.Context(), "hers"))(t); created.CreatedBy != author || run.Author != author {
		t.Errorf("the dataset is by %q, and the run by %q", created.CreatedBy, run.Author)
	}
	s.server.Close() // which waits for the last line
	if text := logged.String(); !strings.Contains(text, `"path":"`+shop+`/new","caller":"`+author+`","status":303`) ||
		strings.Contains(text, "parcel") || strings.Contains(text, s.provider.ClientSecret) || strings.Contains(text, ann.cookies()[0].Value) {
		t.Errorf("the log is %s", text)
	}
}
