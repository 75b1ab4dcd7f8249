package web_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"evalgate/examples/market-trends/agent"
	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/front/web"
	"evalgate/pkg/internal/store/s3"
	"evalgate/pkg/internal/store/storetest"
)

var everyAction = []string{"read", "edit", "publish", "run", "approve", "admin"}

// hosted is a console whose files are in an emulated bucket, and whose visitor the test chooses.
type hosted struct {
	console
	person *atomic.Pointer[web.Person]
	// fromBrowser counts the bucket's requests that a browser made.
	fromBrowser *atomic.Int32
}

func newHosted(t *testing.T, patience time.Duration) hosted {
	h := hosted{person: &atomic.Pointer[web.Person]{}, fromBrowser: &atomic.Int32{}}
	blobs := storetest.AWS(t, func(bucket http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.UserAgent(), "Chrome") && r.Method != http.MethodOptions {
				h.fromBrowser.Add(1)
			}
			bucket.ServeHTTP(w, r)
		})
	}).Blobs
	store := must(url.Parse(must(blobs.(*s3.Blobs).DownloadURL(t.Context(), "any"))(t)))(t)
	api := httptest.NewServer(openLocal(t, func(c *app.Config) { c.Store.Blobs = blobs }).Handler)
	t.Cleanup(api.Close)
	h.t, h.Client = t, must(client.New(api.URL))(t)
	h.Handler = web.Hosted(func(string) *client.Client { return h.Client }, web.Hosting{
		Person: func(*http.Request) *web.Person { return h.person.Load() },
		Store:  "http://" + store.Host, Patience: patience, MaxAnswerBytes: 1 << 20,
	})
	h.signIn(everyAction...)
	return h
}

func (h hosted) signIn(actions ...string) {
	h.person.Store(&web.Person{Name: "ann@example.com", Actions: map[string][]string{"default": actions}})
}

// Each link and button that someone is shown is tried. The client here may do everything, so any refusal is the pages'.
func TestAPageOffersOnlyWhatThePersonMayDo(t *testing.T) {
	h := newHosted(t, time.Minute)
	h.publishExample("cases")
	must(h.PutSuite(t.Context(), "cases", "release", exampleSuite(t, "cases", agent.New(true))))(t)
	run := h.runExample("cases", true)
	must(h.CaptureRun(t.Context(), "cases", dataset.RunCapture{Run: run.ID, Capture: dataset.Capture{Again: true, Limit: 1}}))(t)
	must(h.CreateDataset(t.Context(), "table", dataset.Spec{Layout: dataset.Layout{Columns: []dataset.Column{{Name: "n", Type: dataset.Int}}}}))(t)
	routes := http.NewServeMux()
	for _, pattern := range web.Patterns() {
		routes.Handle(pattern, http.NotFoundHandler())
	}
	routeOf := func(method, address string) string {
		path, _, _ := strings.Cut(address, "#")
		_, pattern := routes.Handler(httptest.NewRequest(method, path, nil))
		return pattern
	}
	for action, offered := range map[string]string{
		"read": "export", "edit": "capture capture-file columns delete edit export monitor-file new restore review settings synthesize upload", "publish": "export publish",
		"run": "export rescore runs", "approve": "approve delete export overrule suite", "admin": "capture-logs destroy export monitor-logs",
	} {
		h.signIn("read", action)
		var posts []string
		seen := map[string]bool{}
		for queue := []string{root + "/"}; len(queue) > 0; queue = queue[1:] {
			p := h.open(queue[0]).shows(200)
			for _, n := range elements(p.root, "a", "form", "button") {
				address := get(n, "href")
				if route := get(n, "formaction") + get(n, "action"); route != "" && (n.Data == "button" || get(n, "method") == "post") && route != web.SignOutPath {
					pattern := routeOf("POST", route)
					posts = append(posts, pattern[strings.LastIndexByte(pattern, '/')+1:])
				} else if strings.HasPrefix(address, root) {
					kind := fmt.Sprint(routeOf("GET", address), strings.Contains(address, "/table"), slices.Sorted(maps.Keys(must(url.Parse(address))(t).Query())))
					if !seen[kind] {
						seen[kind], queue = true, append(queue, address)
					}
				}
			}
		}
		if got := strings.Join(slices.Compact(slices.Sorted(slices.Values(posts))), " "); got != offered {
			t.Errorf("someone who may %s is offered %q, want %q", action, got, offered)
		}
	}
	h.signIn("read")
	h.open(base+"/edit").shows(403, "do not have the right to edit")
	h.open("/ui/p/other/").shows(403, "None of your groups has a role")
}

func TestWorkThatOutlastsARequestIsAskedForAgainAndDoneOnce(t *testing.T) {
	h, release := newHosted(t, 2*time.Second), make(chan struct{})
	h.publishExample("cases")
	suite := exampleSuite(t, "cases", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-release
		agent.New(false).ServeHTTP(w, r)
	}))
	p := h.open(base+"/suite").fill("yaml", suite).press("Test the connection")
	close(release)
	for p.shows(202, "Still working"); p.Code == 202; {
		p = p.press("Look again")
	}
	p.shows(200, "The agent answered").holds("yaml", suite)
	if runs := all(t, h.Runs(t.Context(), "cases", "")); len(runs) != 1 {
		t.Errorf("there are %d runs", len(runs))
	}
}
