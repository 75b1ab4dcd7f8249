package hosted_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"

	"evalgate/pkg/internal/front/signin"
	"evalgate/pkg/internal/kit/jsonval"
)

// described is someone of whom the provider says more, or other things, in the ID token and in the user info.
type described struct{ token, info jwt.MapClaims }

func (described) ID() string { return "u-1" }

func (d described) Userinfo([]string) ([]byte, error) { return json.Marshal(d.info) }

func (d described) Claims(_ []string, usual *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	var claims jwt.MapClaims
	err := json.Unmarshal(jsonval.Encode(usual), &claims)
	maps.Copy(claims, d.token)
	return claims, err
}

func queryOf(t *testing.T, address string) url.Values { return must(url.Parse(address))(t).Query() }

func TestSigningInLeadsBackToThePageWithAGuardedCookie(t *testing.T) {
	s := newSite(t)
	b, manyGroups := s.newBrowser(), []string{"reader"}
	for i := range 500 {
		manyGroups = append(manyGroups, fmt.Sprint("another team's group ", i))
	}
	s.provider.QueueUser(member("ann@example.com", manyGroups...))
	begun := b.get(shop + "/?q=a+b").follow()
	asked := queryOf(t, begun.location)
	if asked.Get("code_challenge_method") != "S256" || asked.Get("redirect_uri") != s.server.URL+"/ui/signed-in" || asked.Get("scope") != "openid email profile groups" {
		t.Errorf("the provider was asked %v", asked)
	}
	done := begun.follow().follow()
	if done.follow().is(http.StatusOK, "ann@example.com"); done.location != shop+"/?q=a+b" {
		t.Errorf("it led to %s", done.location)
	}
	for _, line := range append(begun.header.Values("Set-Cookie"), done.header.Values("Set-Cookie")...) {
		c := must(http.ParseSetCookie(line))(t)
		if !strings.HasPrefix(c.Name, "__Host-") || !c.Secure || !c.HttpOnly || c.SameSite != http.SameSiteLaxMode || c.Path != "/" || len(line) > 600 {
			t.Errorf("the cookie is %s", line)
		}
	}
	if len(b.cookies()) != 1 {
		t.Errorf("the browser keeps %v", b.cookies())
	}
}

func TestSigningInLeadsOnlyToTheConsolesOwnPages(t *testing.T) {
	s := newSite(t)
	for _, next := range []string{"https://example.com/ui/", "//example.com/ui/", `/ui/../\example.com`, "/ui/..//example.com", "/ui/%2e%2e/x", "/v1/", "/ui/\n", "/ui/" + strings.Repeat("a", 5000)} {
		if got := s.newBrowser().get("/ui/sign-in?next=" + url.QueryEscape(next)).follow().follow(); got.location != "/ui/" {
			t.Errorf("%.40q led to %.40q", next, got.location)
		}
	}
}

func TestProvidersSayWhoSomeoneIsInDifferentWays(t *testing.T) {
	type claims = jwt.MapClaims
	for name, c := range map[string]struct {
		claim, shown string
		user         described
		admitted     bool
	}{
		"Cognito":                {"", "a@example.com", described{token: claims{"email": "a@example.com", "cognito:groups": []string{"reader"}}}, true},
		"one group, no address":  {"", "ann", described{token: claims{"preferred_username": "ann", "groups": "reader"}}, true},
		"a claim of its own":     {"roles", "u-1", described{token: claims{"roles": []string{"reader"}}}, true},
		"only another claim":     {"roles", "u-1", described{token: claims{"groups": []string{"reader"}}}, false},
		"in the user info":       {"", "u-1", described{info: claims{"sub": "u-1", "groups": []string{"reader"}}}, true},
		"another's user info":    {"", "u-1", described{info: claims{"sub": "u-2", "groups": []string{"reader"}}}, false},
		"groups are no names":    {"", "u-1", described{token: claims{"groups": claims{"reader": true}}}, false},
		"an unverified address":  {"", "u-1", described{token: claims{"email": "boss@example.com", "email_verified": false, "groups": "reader"}}, true},
		"unverified, in a text":  {"", "u-1", described{token: claims{"email": "boss@example.com", "email_verified": "false", "groups": "reader"}}, true},
		"a name that has markup": {"", "&lt;b&gt;", described{token: claims{"preferred_username": "<b>", "groups": "reader"}}, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, func(p *signin.Provider) { p.GroupsClaim = c.claim })
			s.signedIn(c.user).get(shop+"/").is(map[bool]int{true: http.StatusOK, false: http.StatusForbidden}[c.admitted], ">"+c.shown+"<")
		})
	}
}

// The stack's own pool has one. mockoidc insists on a secret, so the test adds it on the way.
func TestAPublicClientSendsNoSecret(t *testing.T) {
	s := newSite(t, func(p *signin.Provider) {
		p.Scopes, p.Secret = []string{"email"}, func(context.Context) (string, error) { return "", nil }
	})
	s.meddle.Store(new(func(r *http.Request) {
		if r.URL.Path == mockoidc.TokenEndpoint && (r.Header.Get("Authorization") != "" || r.Form.Has("client_secret") || r.Form.Get("code_verifier") == "") {
			t.Errorf("the token request has %v and %v", r.Header, r.Form)
		}
		r.Form.Set("client_secret", s.provider.ClientSecret)
	}))
	s.signedIn(described{token: jwt.MapClaims{"cognito:groups": []string{"reader"}}}).get(shop + "/").is(http.StatusOK)
}

func TestATokenThatIsNotForThisSignInStartsNoSession(t *testing.T) {
	s := newSite(t)
	for _, wrong := range []jwt.MapClaims{{"nonce": "another"}, {"aud": "another"}, {"iss": "https://example.com"}, {"exp": 1}, {"sub": ""}} {
		wrong["groups"] = "admin"
		s.provider.QueueUser(described{token: wrong})
		b := s.newBrowser()
		b.get("/ui/sign-in").follow().follow().is(http.StatusServiceUnavailable, "Could not sign in")
		b.get(shop + "/").asksToSignIn()
	}
}

func TestAnAnswerCountsOnceAndOnlyInTheBrowserThatAsked(t *testing.T) {
	s := newSite(t)
	b := s.newBrowser()
	callback := b.get("/ui/sign-in").follow().location
	s.newBrowser().get(callback).is(http.StatusBadRequest, "another browser")
	b.get("/ui/signed-in").is(http.StatusBadRequest)
	b.get(callback).is(http.StatusSeeOther)
	b.get(callback).is(http.StatusBadRequest, "used already")

	refused := queryOf(t, b.get("/ui/sign-in").location).Get("state")
	b.get("/ui/signed-in?error=access_denied&state="+refused).is(http.StatusBadRequest, "did not let you in")

	late := b.get("/ui/sign-in").follow()
	s.ahead.Store(int64(16 * time.Minute))
	late.follow().is(http.StatusBadRequest, "took too long")
}

func TestTabsSignInSideBySideAndLeaveFewCookies(t *testing.T) {
	b := newSite(t).newBrowser()
	var tabs []answer
	for tab := range 10 {
		tabs = append(tabs, b.get(fmt.Sprint("/ui/sign-in?next=/ui/", tab)))
	}
	if len(b.cookies()) != 3 {
		t.Errorf("the browser keeps %d cookies", len(b.cookies()))
	}
	for _, tab := range []int{8, 7, 9} {
		if got := tabs[tab].follow().follow(); got.location != fmt.Sprint("/ui/", tab) {
			t.Errorf("tab %d was led to %q", tab, got.location)
		}
	}
}

func TestAProviderThatWasDownIsAskedAgain(t *testing.T) {
	s := newSite(t)
	s.provider.QueueError(&mockoidc.ServerError{Code: http.StatusInternalServerError, Error: "internal detail"})
	if got := s.newBrowser().get("/ui/sign-in").is(http.StatusServiceUnavailable, "Try again"); strings.Contains(got.body, "internal detail") {
		t.Error("the page shows the cause")
	}
	s.signedIn(member("ann@example.com", "reader")).get(shop + "/").is(http.StatusOK)
}

func TestASessionEndsWithItsTokenOrAfterTwelveHoursOrWithItsKey(t *testing.T) {
	s := newSite(t)
	lasting := func(life time.Duration) *browser {
		return s.signedIn(described{token: jwt.MapClaims{"groups": "editor", "exp": time.Now().Add(life).Unix()}})
	}
	hour, month := lasting(time.Hour), lasting(720*time.Hour)
	s.ahead.Store(int64(50 * time.Minute))
	hour.get(shop + "/").is(http.StatusOK)
	s.ahead.Store(int64(61 * time.Minute))
	hour.get(shop + "/").asksToSignIn()
	hour.get(shop+"/", "Sec-Fetch-Mode", "cors").is(http.StatusUnauthorized)
	hour.post(shop+"/new", url.Values{"title": {"What was typed"}}).is(http.StatusUnauthorized, "What was typed")
	month.get(shop + "/").is(http.StatusOK)
	s.ahead.Store(int64(12*time.Hour + time.Minute))
	month.get(shop + "/").asksToSignIn()

	s.ahead.Store(0)
	month.get(shop + "/").is(http.StatusOK)
	s.key.Store("the second key")
	month.get(shop + "/").asksToSignIn()
}

func TestOnlyAnUnchangedSessionCookieIsASession(t *testing.T) {
	s := newSite(t)
	parts := func(b *browser) []string { return strings.Split(b.cookies()[0].Value, ".") }
	reader, admin, begun := parts(s.signedIn(member("a@example.com", "reader"))), parts(s.signedIn(member("b@example.com", "admin"))), s.newBrowser()
	begun.get("/ui/sign-in")
	with := func(parts ...string) answer {
		return s.newBrowser().get(shop+"/", "Cookie", "__Host-evalgate="+strings.Join(parts, "."))
	}
	with(reader...).is(http.StatusOK)
	const unsigned = "eyJhbGciOiJub25lIn0" // {"alg":"none"}
	for _, wrong := range [][]string{{reader[0], admin[1], reader[2]}, {unsigned, admin[1], ""}, admin[:2], parts(begun), {""}} {
		with(wrong...).asksToSignIn()
	}
}

func TestSigningOutEndsThatSessionEverywhereAndNoOther(t *testing.T) {
	s := newSite(t)
	here, elsewhere := s.signedIn(member("ann@example.com", "reader")), s.signedIn(member("ann@example.com", "reader"))
	copied := here.cookies()[0].String()
	here.send(http.MethodPost, "/ui/sign-out", nil, "Sec-Fetch-Site", "cross-site").is(http.StatusForbidden)
	here.get(shop + "/").is(http.StatusOK)
	left := here.post("/ui/sign-out", nil)
	if left.follow().is(http.StatusOK, "You are signed out"); !strings.Contains(left.header.Get("Clear-Site-Data"), "storage") {
		t.Error("the browser is left with what the forms remember")
	}
	here.get(shop + "/").asksToSignIn()
	s.newBrowser().get(shop+"/", "Cookie", copied).asksToSignIn()
	elsewhere.get(shop + "/").is(http.StatusOK)
	if prompt := queryOf(t, here.get("/ui/sign-in").location).Get("prompt"); prompt != "login" {
		t.Errorf("the provider is asked with the prompt %q", prompt)
	}
}

// A browser refuses to follow a form's redirect to another host, as the pages' content policy tells it to.
func TestAFormReachesTheProviderWithoutARedirect(t *testing.T) {
	const logout = "https://provider.example/logout?client_id=a&logout_uri=b"
	s := newSite(t, func(p *signin.Provider) { p.SignOutURL = logout })
	b := s.signedIn(member("ann@example.com", "reader"))
	if got := b.post("/ui/sign-out", nil).is(http.StatusOK).header.Get("Refresh"); got != "0; url="+logout {
		t.Errorf("signing out leads to %q", got)
	}
	got := b.get("/ui/sign-in", "Sec-Fetch-Site", "same-origin").is(http.StatusOK).header.Get("Refresh")
	b.get(strings.TrimPrefix(got, "0; url=")).follow().is(http.StatusSeeOther)
}
