// Package signin signs people in with OpenID Connect: the authorization code flow with PKCE, then a signed cookie.
// It keeps nothing about a person in memory, so any process can serve any request.
package signin

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/store"
)

// Paths are where the host serves the flow.
type Paths struct {
	// Home is the page to end at when no other was asked for. Every page is under it.
	Home string
	// SignIn takes the page to end at as "next". Callback is the redirect URI's.
	SignIn, Callback, SignOut, SignedOut string
}

// Config says how people are signed in.
type Config struct {
	Provider Provider
	Paths    Paths
	// Key signs the cookies. Another key ends every session.
	Key func(context.Context) (string, error)
	// Keeps reports whether a group matters. A cookie has no room for the hundreds that a person may be in.
	Keeps func(group string) bool
	// Store remembers the sessions that were ended early.
	Store store.Store
	// Notify answers with a page that has a message, and a link to sign in.
	Notify func(w http.ResponseWriter, status int, title, message string)
	Now    func() time.Time
}

// Flow is safe for concurrent use.
type Flow struct {
	config    Config
	discovery discovery
}

// New makes no call.
func New(config Config) *Flow { return &Flow{config: config} }

// Register adds the flow's routes.
func (f *Flow) Register(mux *http.ServeMux) {
	paths := f.config.Paths
	mux.Handle("GET "+paths.SignIn, f.step("Could not sign in", f.begin))
	mux.Handle("GET "+paths.Callback, f.step("Could not sign in", f.complete))
	mux.Handle("POST "+paths.SignOut, http.NewCrossOriginProtection().Handler(f.step("Could not sign out", f.signOut)))
	mux.HandleFunc("GET "+paths.SignedOut, func(w http.ResponseWriter, _ *http.Request) { f.saySignedOut(w) })
}

// step shows a refusal as it is. Anyone can reach these pages, so the cause of any other failure goes only to the log.
func (f *Flow) step(failure string, serve func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := serve(w, r)
		if err == nil {
			return
		}
		slog.WarnContext(r.Context(), strings.ToLower(failure), "error", err)
		if refused, ok := errors.AsType[refusal](err); ok {
			f.config.Notify(w, http.StatusBadRequest, failure, string(refused))
			return
		}
		f.config.Notify(w, http.StatusServiceUnavailable, failure,
			"Try again in a moment. If it keeps happening, tell whoever runs evalgate here: the console's log has the cause.")
	})
}

// refusal is an error in words for the person at the browser.
type refusal string

func (r refusal) Error() string { return string(r) }

// begin sends the browser to the provider.
func (f *Flow) begin(w http.ResponseWriter, r *http.Request) error {
	_, client, err := f.client(r)
	if err != nil {
		return err
	}
	state, begun := rand.Text(), pending{Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Next: f.ownPage(r.FormValue("next"))}
	if err := f.keepPending(w, r, state, begun); err != nil {
		return err
	}
	options := []oauth2.AuthCodeOption{oidc.Nonce(begun.Nonce), oauth2.S256ChallengeOption(begun.Verifier)}
	if hasSignedOut(r) { // or the provider's own session would let the next person at this browser in
		options = append(options, oauth2.SetAuthURLParam("prompt", "login"))
	}
	address := client.AuthCodeURL(state, options...)
	// If one of our forms led here, its content policy would stop a redirect to another host.
	if r.Header.Get("Sec-Fetch-Site") == "same-origin" {
		w.Header().Set("Refresh", "0; url="+address)
		f.config.Notify(w, http.StatusOK, "Signing in", "You are being taken to the sign-in page.")
		return nil
	}
	w.Header().Set("Cache-Control", "no-store")
	http.Redirect(w, r, address, http.StatusSeeOther)
	return nil
}

// ownPage returns address if it is one of the host's pages, and else the home page.
func (f *Flow) ownPage(address string) string {
	const longest = 1000 // it travels in a cookie
	home := f.config.Paths.Home
	u, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(address, home) || len(address) > longest || strings.Contains(u.Path, "..") || strings.Contains(u.Path, `\`) {
		return home
	}
	return address
}

// complete takes the provider's answer, and starts the session.
func (f *Flow) complete(w http.ResponseWriter, r *http.Request) error {
	begun, err := f.takePending(w, r, r.FormValue("state"))
	if err != nil {
		return err
	}
	if code := r.FormValue("error"); code != "" {
		if code == "access_denied" {
			return refusal("The sign-in provider did not let you in. Ask whoever runs evalgate here to give you access to it.")
		}
		return fault.New(fault.Unavailable, "the provider answered %.100s: %.300s", code, r.FormValue("error_description"))
	}
	person, until, err := f.identify(r, begun)
	if err == nil {
		err = f.startSession(r.Context(), w, person, until)
	}
	if err != nil {
		return err
	}
	slog.InfoContext(r.Context(), "signed in", "person", person.Name, "subject", person.Subject, "groups", person.Groups)
	w.Header().Set("Cache-Control", "no-store")
	http.Redirect(w, r, begun.Next, http.StatusSeeOther)
	return nil
}

func (f *Flow) signOut(w http.ResponseWriter, r *http.Request) error {
	if err := f.endSession(w, r); err != nil {
		return err
	}
	w.Header().Set("Clear-Site-Data", `"cache", "storage"`) // pages that Back would show, and what forms remember
	if address := f.config.Provider.SignOutURL; address != "" {
		w.Header().Set("Refresh", "0; url="+address) // as in begin
		f.saySignedOut(w)
		return nil
	}
	http.Redirect(w, r, f.config.Paths.SignedOut, http.StatusSeeOther)
	return nil
}

func (f *Flow) saySignedOut(w http.ResponseWriter) {
	f.config.Notify(w, http.StatusOK, "You are signed out", "Your session in evalgate has ended.")
}
