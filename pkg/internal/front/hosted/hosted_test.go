package hosted_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/oauth2-proxy/mockoidc"

	"evalgate/pkg/client"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/access/policy"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/front/hosted"
	"evalgate/pkg/internal/front/signin"
	"evalgate/pkg/internal/local"
	"evalgate/pkg/internal/tests/testenv"
)

const (
	shop        = "/ui/p/shop"
	cases       = shop + "/datasets/cases"
	privacyRole = "arn:aws:iam::123456789012:role/privacy"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // a line for each request would bury a failure
	m.Run()
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// site is a hosted console over a local folder, and its provider. Each role has a group of its name in the project shop.
type site struct {
	t        *testing.T
	server   *httptest.Server
	provider *mockoidc.MockOIDC
	// client is not limited by groups.
	client *client.Client
	key    atomic.Value
	// ahead is how far the console's clock is from the real one.
	ahead atomic.Int64
	// meddle, unless nil, sees each request to the provider first.
	meddle atomic.Pointer[func(*http.Request)]
}

func newSite(t *testing.T, adjust ...func(*signin.Provider)) *site {
	testenv.SealAWS(t, testenv.Nowhere)
	s := &site{t: t, provider: must(mockoidc.NewServer(nil))(t)}
	s.startProvider()
	l := must(local.Open(t.TempDir(), func(c *app.Config) {
		c.Rules = access.Rules{{Key: "classification", Value: "pii", Roles: []access.Caller{privacyRole}, Groups: []string{"privacy"}}}
	}))(t)
	t.Cleanup(func() { _ = l.Close() })
	s.key.Store("the first key")
	config := hosted.Config{
		Provider: signin.Provider{
			Issuer: s.provider.Issuer(), ClientID: s.provider.ClientID,
			Secret: func(context.Context) (string, error) { return s.provider.ClientSecret, nil },
		},
		Groups:   policy.Groups{"privacy": {"shop": {"reader"}}, "elsewhere": {"shops": {"admin"}}},
		Key:      func(context.Context) (string, error) { return s.key.Load().(string), nil },
		Patience: time.Minute, MaxAnswerBytes: 1 << 20,
		Now: func() time.Time { return time.Now().Add(time.Duration(s.ahead.Load())) },
	}
	for _, role := range policy.Roles() {
		config.Groups[role] = map[string][]string{"shop": {role}}
	}
	for _, f := range adjust {
		f(&config.Provider)
	}
	s.server, s.client = httptest.NewTLSServer(hosted.New(l.Services, config)), l.Client("shop")
	t.Cleanup(s.server.Close)
	return s
}

func (s *site) startProvider() {
	must(0, s.provider.AddMiddleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if meddle := s.meddle.Load(); meddle != nil && r.ParseForm() == nil {
				(*meddle)(r)
			}
			next.ServeHTTP(w, r)
		})
	}))(s.t)
	must(0, s.provider.Start(httptest.NewUnstartedServer(nil).Listener, nil))(s.t)
	s.t.Cleanup(func() { _ = s.provider.Shutdown() })
}

// browser keeps cookies, and follows a redirect only when told to.
type browser struct {
	*site
	http.Client
}

func (s *site) newBrowser() *browser {
	return &browser{s, http.Client{
		Transport: s.server.Client().Transport, Jar: must(cookiejar.New(nil))(s.t),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func member(email string, groups ...string) *mockoidc.MockUser {
	return &mockoidc.MockUser{Subject: "id of " + email, Email: email, EmailVerified: true, Groups: groups}
}

// signedIn returns the browser of someone who has signed in.
func (s *site) signedIn(user mockoidc.User) *browser {
	s.t.Helper()
	b := s.newBrowser()
	s.provider.QueueUser(user)
	b.get("/ui/sign-in").follow().follow().is(http.StatusSeeOther)
	return b
}

type answer struct {
	*browser
	request        string
	status         int
	header         http.Header
	body, location string
}

// send takes a path of the site's or a whole address, and headers as names and values.
func (b *browser) send(method, address string, form url.Values, headers ...string) answer {
	b.t.Helper()
	if strings.HasPrefix(address, "/") {
		address = b.server.URL + address
	}
	r := must(http.NewRequestWithContext(b.t.Context(), method, address, strings.NewReader(form.Encode())))(b.t)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	response, err := b.Do(r)
	if err != nil {
		b.t.Fatal(err)
	}
	defer response.Body.Close()
	body := must(io.ReadAll(response.Body))(b.t)
	return answer{b, method + " " + address, response.StatusCode, response.Header, string(body), response.Header.Get("Location")}
}

func (b *browser) get(address string, headers ...string) answer {
	b.t.Helper()
	return b.send(http.MethodGet, address, nil, headers...)
}

func (b *browser) post(address string, form url.Values) answer {
	b.t.Helper()
	return b.send(http.MethodPost, address, form)
}

func (b *browser) cookies() []*http.Cookie { return b.Jar.Cookies(must(url.Parse(b.server.URL))(b.t)) }

func (a answer) follow() answer {
	a.t.Helper()
	if a.location == "" {
		a.t.Fatalf("%s answered %d and led nowhere: %s", a.request, a.status, a.body)
	}
	return a.get(a.location)
}

func (a answer) is(status int, texts ...string) answer {
	a.t.Helper()
	if a.status != status {
		a.t.Fatalf("%s answered %d, want %d: %s", a.request, a.status, status, a.body)
	}
	for _, text := range texts {
		if !strings.Contains(a.body, text) {
			a.t.Fatalf("%s lacks %q: %s", a.request, text, a.body)
		}
	}
	return a
}

func (a answer) asksToSignIn() {
	a.t.Helper()
	if !strings.HasPrefix(a.location, "/ui/sign-in") {
		a.t.Errorf("%s answered %d, and did not lead to signing in", a.request, a.status)
	}
}
