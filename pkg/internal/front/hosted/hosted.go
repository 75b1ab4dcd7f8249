// Package hosted puts the web pages behind sign-in. Each call that a page makes reaches the API in this process,
// as the person, and is decided by its path as IAM would decide it.
package hosted

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"evalgate/pkg/client"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/access/policy"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/front/api"
	"evalgate/pkg/internal/front/signin"
	"evalgate/pkg/internal/front/web"
	"evalgate/pkg/internal/kit/inprocess"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/store"
)

// Config is who may sign in, and what they may then do.
type Config struct {
	Provider signin.Provider
	Groups   policy.Groups
	// Key signs the cookies.
	Key func(context.Context) (string, error)
	// Store, Patience and MaxAnswerBytes are those of web.Hosting.
	Store          string
	Patience       time.Duration
	MaxAnswerBytes int
	Now            func() time.Time
}

type console struct {
	groups policy.Groups
	flow   *signin.Flow
	pages  http.Handler
}

// New returns the console. All its paths are under /ui/.
func New(services *app.Services, config Config) http.Handler {
	c := &console{groups: config.Groups}
	c.flow = signin.New(signin.Config{
		Provider: config.Provider, Key: config.Key, Store: services.Config.Store, Notify: web.Notify, Now: config.Now,
		Paths: signin.Paths{Home: "/ui/", SignIn: web.SignInPath, Callback: "/ui/signed-in", SignOut: web.SignOutPath, SignedOut: "/ui/signed-out"},
		Keeps: func(group string) bool { return config.Groups[group] != nil },
	})
	guarded := &http.Client{Transport: inprocess.Transport{Handler: decide(api.New(services))}}
	c.pages = web.Hosted(func(project string) *client.Client {
		// The address is a constant, so it cannot be refused.
		c, _ := client.New("http://localhost", client.WithProject(project), client.WithHTTPClient(guarded))
		return c
	}, web.Hosting{
		Person: func(r *http.Request) *web.Person { return personOf(r.Context()) },
		Store:  config.Store, Patience: config.Patience, MaxAnswerBytes: config.MaxAnswerBytes,
		Keep: func(ctx context.Context, project, dataset string, content io.ReadSeeker) (string, error) {
			file := store.NewID()
			return file, services.Jobs.Put(ctx, catalog.Target{Project: project, Name: dataset}, file, content)
		},
	})
	mux := http.NewServeMux()
	c.flow.Register(mux)
	mux.HandleFunc("GET /ui/static/{file}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=300") // each is an invocation
		c.pages.ServeHTTP(w, r)
	})
	mux.HandleFunc("/", c.servePage)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Strict-Transport-Security", "max-age=31536000")
		w.Header().Set("Content-Security-Policy", noticePolicy) // the pages set their own
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		mux.ServeHTTP(w, r)
	})
}

const noticePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; base-uri 'none'; frame-ancestors 'none'"

type personKey struct{}

func personOf(ctx context.Context) *web.Person {
	person, _ := ctx.Value(personKey{}).(*web.Person)
	return person
}

// servePage logs the path and never the query, which may hold what was searched for.
func (c *console) servePage(w http.ResponseWriter, r *http.Request) {
	ctx, began := r.Context(), time.Now()
	person, err := c.flow.Person(r)
	if err != nil {
		slog.ErrorContext(ctx, "could not check a session", "error", err)
		web.Notify(w, http.StatusServiceUnavailable, "Could not check who you are", "Nothing was done. Go back, and try again in a moment.")
		return
	}
	if person != nil {
		ctx = access.WithGroups(access.With(ctx, access.Person(person.Name)), person.Groups)
		ctx = context.WithValue(ctx, personKey{}, &web.Person{Name: person.Name, Actions: c.groups.Rights(person.Groups)})
	}
	answer := &noted{ResponseWriter: w, status: http.StatusOK}
	c.pages.ServeHTTP(answer, r.WithContext(ctx))
	slog.InfoContext(ctx, "request", "method", r.Method, "path", r.URL.Path, "caller", access.From(ctx),
		"status", answer.status, "ms", time.Since(began).Milliseconds())
}

// noted keeps an answer's status.
type noted struct {
	http.ResponseWriter
	status int
}

func (n *noted) WriteHeader(status int) {
	n.status = status
	n.ResponseWriter.WriteHeader(status)
}

// decide stands where API Gateway does. The routes themselves refuse any path that they might read otherwise.
func decide(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if person := personOf(r.Context()); person != nil && policy.Rights(person.Actions).Allow(r.URL.EscapedPath()) {
			routes.ServeHTTP(w, r)
			return
		}
		project, action, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/projects/"), "/")
		action, _, _ = strings.Cut(action, "/")
		w.WriteHeader(http.StatusForbidden)
		_, _ = w.Write(jsonval.Encode(fault.New(fault.Forbidden, // the client has gone
			"your groups do not have the right to %s in project %q; ask whoever runs evalgate here", action, project)))
	})
}
