// Package web is the console: pages rendered on the server from what the Go client returns.
package web

import (
	"embed"
	"net/http"
	"net/url"
	"sync"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
)

//go:embed pages static
var files embed.FS

// contentPolicy allows nothing inline, and nothing from another host.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; media-src 'self' data:; " +
	"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

const (
	inProject = "/ui/p/{project}"
	inDataset = inProject + "/datasets/{dataset}"
	inRun     = inProject + "/runs/{run}"
)

// routes lists every page and action. Only a POST changes anything.
func routes() map[string]func(*visit) error {
	return map[string]func(*visit) error{
		"GET " + inProject + "/{$}":     listDatasets,
		"GET " + inProject + "/new":     newDataset,
		"POST " + inProject + "/new":    createDataset,
		"GET " + inProject + "/compare": compareRuns,

		"GET " + inDataset:                  listItems,
		"GET " + inDataset + "/item":        showItem,
		"GET " + inDataset + "/edit":        editItem,
		"POST " + inDataset + "/edit":       saveItem,
		"POST " + inDataset + "/delete":     deleteItems,
		"GET " + inDataset + "/media/{sum}": serveMedia,
		"GET " + inDataset + "/columns":     listColumns,
		"POST " + inDataset + "/columns":    changeColumn,
		"GET " + inDataset + "/settings":    showSettings,
		"POST " + inDataset + "/settings":   saveSettings,
		"POST " + inDataset + "/destroy":    deleteDataset,
		"GET " + inDataset + "/files":       showFiles,
		"POST " + inDataset + "/upload":     uploadFile,
		"GET " + inDataset + "/import":      previewImport,
		"POST " + inDataset + "/import":     importFile,
		"GET " + inDataset + "/refused":     downloadRefused,
		"POST " + inDataset + "/export":     exportDataset,
		"GET " + inDataset + "/versions":    listVersions,
		"GET " + inDataset + "/publish":     previewPublication,
		"POST " + inDataset + "/publish":    publish,
		"GET " + inDataset + "/diff":        showDiff,
		"POST " + inDataset + "/restore":    restore,
		"GET " + inDataset + "/runs":        listRuns,
		"POST " + inDataset + "/runs":       startRun,
		"GET " + inDataset + "/suite":       editSuite,
		"POST " + inDataset + "/suite":      saveSuite,
		"GET " + inDataset + "/review":      listStaged,
		"POST " + inDataset + "/review":     reviewStaged,

		"GET " + inRun:                                   showRun,
		"POST " + inRun + "/{action}":                    actOnRun,
		"POST " + inRun + "/export":                      exportRun,
		"GET " + inRun + "/attempts/{attempt}":           showAttempt,
		"POST " + inRun + "/attempts/{attempt}/overrule": overrule,
		"POST " + inRun + "/attempts/{attempt}/capture":  captureAttempt,
	}
}

// New returns the console. All its paths are under /ui/. clients gives the client of a project.
func New(clients func(project string) *client.Client, defaultProject string) http.Handler {
	mux, tasks := http.NewServeMux(), &sync.Map{}
	handle := func(pattern string, serve func(*visit) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			v := &visit{w: w, r: r, ctx: r.Context(), tasks: tasks, Project: defaultProject}
			err := v.begin(clients)
			if r.MultipartForm != nil {
				defer r.MultipartForm.RemoveAll() //nolint:errcheck // temporary files
			}
			if err == nil {
				err = serve(v)
			}
			if err != nil {
				v.fail(err)
			}
		})
	}
	for pattern, serve := range routes() {
		handle(pattern, serve)
	}
	handle("GET /ui/{$}", openProject)
	handle("GET /ui/tasks/{task}", showProgress)
	handle("GET /ui/", func(*visit) error { return fault.New(fault.NotFound, "there is no such page; check the address") })
	mux.Handle("GET /ui/static/{file}", http.StripPrefix("/ui", http.FileServerFS(files)))

	guarded := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		w.Header().Set("Referrer-Policy", "same-origin")
		guarded.ServeHTTP(w, r)
	})
}

func openProject(v *visit) error {
	if project := v.word("project"); project != "" {
		if err := dataset.CheckName("project", project); err != nil {
			return err
		}
		v.Project = project
	}
	return v.redirect(v.Root() + "/")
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
