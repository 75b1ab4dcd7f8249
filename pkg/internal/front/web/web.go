// Package web is the console: pages rendered on the server from what the Go client returns.
package web

import (
	"embed"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"evalgate/pkg/client"
	"evalgate/pkg/fault"
)

//go:embed pages static
var files embed.FS

// contentPolicy allows nothing inline, and nothing from another host but the store that files go to and come from.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:STORE; media-src 'self' data:STORE; " +
	"connect-src 'self'STORE; form-action 'self'STORE; base-uri 'none'; frame-ancestors 'none'"

const (
	inProject = "/ui/p/{project}"
	inDataset = inProject + "/datasets/{dataset}"
	inRun     = inProject + "/runs/{run}"
	inAttempt = inRun + "/attempts/{attempt}"
)

// route is a page or an action. needs is the API's action that it leads to, or "" outside a project.
type route struct {
	pattern, needs string
	serve          func(*visit) error
}

// routes lists every page and action. Only a POST changes anything.
func routes() []route {
	return []route{
		{"GET /ui/{$}", "", openProject},
		{"GET /ui/projects", "", listProjects},
		{"GET /ui/tasks/{task}", "", showProgress},
		{"GET /ui/", "", func(*visit) error { return fault.New(fault.NotFound, "there is no such page; check the address") }},

		{"GET " + inProject + "/{$}", "read", listDatasets},
		{"GET " + inProject + "/new", "edit", newDataset},
		{"POST " + inProject + "/new", "edit", createDataset},
		{"POST " + inProject + "/upload-link", "edit", grantUpload},
		{"GET " + inProject + "/compare", "read", compareRuns},

		{"GET " + inDataset, "read", listItems},
		{"GET " + inDataset + "/item", "read", showItem},
		{"GET " + inDataset + "/edit", "edit", editItem},
		{"POST " + inDataset + "/edit", "edit", saveItem},
		{"POST " + inDataset + "/delete", "edit", deleteItems},
		{"GET " + inDataset + "/media/{sum}", "read", serveMedia},
		{"GET " + inDataset + "/columns", "read", listColumns},
		{"POST " + inDataset + "/columns", "edit", changeColumn},
		{"GET " + inDataset + "/settings", "read", showSettings},
		{"POST " + inDataset + "/settings", "edit", saveSettings},
		{"POST " + inDataset + "/destroy", "admin", deleteDataset},
		{"GET " + inDataset + "/files", "read", showFiles},
		{"POST " + inDataset + "/upload", "edit", uploadFile},
		{"GET " + inDataset + "/import", "edit", previewImport},
		{"POST " + inDataset + "/import", "edit", importFile},
		{"GET " + inDataset + "/refused", "read", downloadRefused},
		{"POST " + inDataset + "/export", "read", exportDataset},
		{"GET " + inDataset + "/versions", "read", listVersions},
		{"GET " + inDataset + "/publish", "publish", previewPublication},
		{"POST " + inDataset + "/publish", "publish", publish},
		{"GET " + inDataset + "/diff", "read", showDiff},
		{"GET " + inDataset + "/restore", "edit", previewRestore},
		{"POST " + inDataset + "/restore", "edit", restore},
		{"GET " + inDataset + "/runs", "read", listRuns},
		{"POST " + inDataset + "/runs", "run", startRun},
		{"GET " + inDataset + "/suite", "read", editSuite},
		{"POST " + inDataset + "/suite", "approve", saveSuite},
		{"GET " + inDataset + "/suite/revisions", "read", listSuiteRevisions},
		{"POST " + inDataset + "/suite/delete", "approve", deleteSuite},
		{"GET " + inDataset + "/review", "read", listStaged},
		{"POST " + inDataset + "/review", "edit", reviewStaged},
		{"GET " + inDataset + "/grow", "read", showGrowth},
		{"POST " + inDataset + "/capture-file", "edit", captureFile},
		{"POST " + inDataset + "/capture-logs", "admin", captureLogs},
		{"POST " + inDataset + "/synthesize", "edit", synthesize},
		{"GET " + inDataset + "/monitor", "read", showMonitor},
		{"POST " + inDataset + "/monitor-file", "edit", monitorFile},
		{"POST " + inDataset + "/monitor-logs", "admin", monitorLogs},

		{"GET " + inRun, "read", showRun},
		{"POST " + inRun + "/cancel", "run", cancelRun},
		{"POST " + inRun + "/resume", "run", resumeRun},
		{"POST " + inRun + "/retry", "run", retryRun},
		{"POST " + inRun + "/rescore", "run", rescoreRun},
		{"POST " + inRun + "/approve", "approve", approveRun},
		{"POST " + inRun + "/export", "read", exportRun},
		{"GET " + inAttempt, "read", showAttempt},
		{"POST " + inAttempt + "/overrule", "approve", overrule},
		{"POST " + inAttempt + "/withdraw", "approve", withdrawOverrule},
		{"POST " + inAttempt + "/capture", "edit", captureAttempt},
	}
}

// Patterns returns every route, as http.ServeMux has it.
func Patterns() (patterns []string) {
	for _, r := range routes() {
		patterns = append(patterns, r.pattern)
	}
	return patterns
}

// console is what all requests share.
type console struct {
	clients        func(project string) *client.Client
	defaultProject string
	// hosting is nil on a person's own machine.
	hosting *Hosting
	// tasks holds the dataset.Progress of the requests under way, by the id that the browser chose.
	tasks sync.Map
}

// New returns the console. All its paths are under /ui/. clients gives the client of a project.
func New(clients func(project string) *client.Client, defaultProject string) http.Handler {
	return (&console{clients: clients, defaultProject: defaultProject}).handler()
}

func (c *console) handler() http.Handler {
	mux := http.NewServeMux()
	for _, route := range routes() {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) { c.serve(w, r, route) })
	}
	mux.Handle("GET /ui/static/{file}", http.StripPrefix("/ui", http.FileServerFS(files)))

	store := ""
	if c.hosting != nil {
		store = " " + c.hosting.Store
	}
	policy, guarded := strings.ReplaceAll(contentPolicy, "STORE", store), http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		w.Header().Set("Referrer-Policy", "same-origin")
		guarded.ServeHTTP(w, r)
	})
}

// link adds a query of names and values to a path, leaving out the empty ones.
func link(path string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Add(pairs[i], pairs[i+1])
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}
