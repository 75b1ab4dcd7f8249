// Package api is the HTTP API. Every route is /projects/P/ACTION/datasets/D/…, so IAM can decide by path alone.
package api

import (
	"context"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/app"
)

// action is the part of a path that says which right a route needs.
type action string

const (
	read    action = "read"
	edit    action = "edit"
	publish action = "publish"
	run     action = "run"
	approve action = "approve"
	admin   action = "admin"
)

// path returns the route of something under a dataset.
func (a action) path(rest string) string {
	return "/projects/{project}/" + string(a) + "/datasets/{dataset}" + rest
}

type server struct {
	*app.Services
	mux *http.ServeMux
	// described has what the OpenAPI document is made of.
	described []func(huma.API)
}

// New returns the API. The caller must be in each request's context (see access.With).
func New(services *app.Services) http.Handler {
	s := &server{Services: services, mux: http.NewServeMux()}
	s.datasetRoutes()
	s.versionRoutes()
	s.itemRoutes()
	s.fileRoutes()
	s.runRoutes()
	s.resultRoutes()
	s.transferRoutes()
	s.growRoutes()
	s.monitorRoutes()
	s.pipelineRoutes()
	s.erasureRoutes()
	s.backupRoutes()
	s.openAPIRoutes()
	s.mux.HandleFunc("GET /projects", s.listProjects)
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeError(w, r, fault.New(fault.NotFound, "there is no route %s %s; see /openapi.json", r.Method, r.URL.Path))
	})
	return s
}

var plainPath = regexp.MustCompile(`^((/[A-Za-z0-9_-]+)+|/openapi(-3\.0)?\.(json|yaml))$`)

// ServeHTTP refuses whatever could make the route that is served differ from the one that IAM authorised.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case !plainPath.MatchString(r.URL.EscapedPath()):
		writeError(w, r, fault.New(fault.Invalid, "a path holds only letters, digits, _ and -, with no empty part and no trailing slash"))
	case r.Header.Get("X-HTTP-Method-Override") != "":
		writeError(w, r, fault.New(fault.Invalid, "X-HTTP-Method-Override is not accepted; use the method itself"))
	default:
		s.mux.ServeHTTP(w, r)
	}
}

type response[Out any] struct {
	ETag string `header:"ETag" doc:"The draft's revision, where the body has one"`
	Body Out
}

// route registers an operation. In's fields are huma's: path, query and header parameters, and Body.
func route[In, Out any](s *server, id, method, path, summary string, handle func(context.Context, *In) (Out, error)) {
	operation := huma.Operation{
		OperationID: id, Method: method, Path: path, Summary: summary, Tags: []string{strings.Split(path, "/")[3]},
		MaxBodyBytes: dataset.MaxBatchBytes, BodyReadTimeout: time.Minute,
		// Validating would pass users' numbers through a float. The services check bodies themselves.
		SkipValidateBody: true,
	}
	respond := func(ctx context.Context, in *In) (*response[Out], error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, public(ctx, id, err)
		}
		return &response[Out]{etag(out), out}, nil
	}
	register := func(api huma.API) { huma.Register(api, operation, respond) }
	s.described = append(s.described, register)
	s.mux.Handle(method+" "+path, onFirstUse(register))
}

func etag(body any) string {
	switch body := body.(type) {
	case dataset.Dataset:
		return strconv.Quote(strconv.FormatInt(body.Revision, 10))
	case dataset.WriteResult:
		return strconv.Quote(strconv.FormatInt(body.Revision, 10))
	}
	return ""
}
