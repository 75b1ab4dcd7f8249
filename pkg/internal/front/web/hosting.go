package web

import (
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"evalgate/pkg/client"
	"evalgate/pkg/fault"
)

// Where the host signs people in and out. SignInPath takes the page to come back to, as "next".
const (
	SignInPath  = "/ui/sign-in"
	SignOutPath = "/ui/sign-out"
)

// Hosting is what differs when many people share the console, behind a gateway that limits a request's size and time.
type Hosting struct {
	// Person returns who is signed in, or nil.
	Person func(*http.Request) *Person
	// Store is the origin of presigned addresses, by which files pass the gateway by.
	Store string
	// Patience is how long a request waits for its work. It then answers with a page that asks again.
	Patience time.Duration
	// MaxAnswerBytes is the largest media that is served directly.
	MaxAnswerBytes int
	// Keep adds what a page has written to a dataset's files, to be downloaded from the store, and returns its id.
	Keep func(ctx context.Context, project, dataset string, content io.ReadSeeker) (file string, _ error)
}

// Person is someone who is signed in. The API decides what they may do; the pages use Actions to offer only that.
type Person struct {
	Name string
	// Actions has the API's actions, such as edit, by project.
	Actions map[string][]string
}

// Hosted returns the console for people who sign in.
func Hosted(clients func(project string) *client.Client, hosting Hosting) http.Handler {
	return (&console{clients: clients, hosting: &hosting}).handler()
}

// Hosted reports whether files must go straight to the store.
func (v *visit) Hosted() bool { return v.hosting != nil }

// May reports whether the page should offer what needs this action of the API.
func (v *visit) May(action string) bool {
	return !v.Hosted() || v.Person != nil && slices.Contains(v.Person.Actions[v.Project], action)
}

// admit refuses early what the API would refuse in the end, so that nobody fills in a form in vain.
func (v *visit) admit(action string) error {
	switch {
	case action == "" || v.May(action):
		return nil
	case v.May("read"):
		return fault.New(fault.Forbidden, "your groups do not have the right to %s in project %q; ask whoever runs evalgate here", action, v.Project)
	}
	project := v.Project
	v.Project = ""
	return fault.New(fault.Forbidden, "none of your groups has a role in a project %q; check its spelling, or ask whoever runs evalgate here", project)
}

// askToSignIn sends a reader on to sign in. Someone who sent a form gets it back, to send again afterwards.
// A script or an image cannot be taken to a sign-in page.
func (v *visit) askToSignIn() error {
	if mode := v.r.Header.Get("Sec-Fetch-Mode"); v.r.Method != http.MethodPost && (mode == "" || mode == "navigate") {
		return v.redirect(link(SignInPath, "next", v.r.URL.RequestURI()))
	}
	v.status = http.StatusUnauthorized
	return v.render("expired", "", "Your session has ended", v.repetition())
}

// Notify answers with a page that has only a message, for the host's own pages.
func Notify(w http.ResponseWriter, status int, title, message string) {
	v := &visit{console: &console{hosting: &Hosting{}}, w: w, status: status, Title: title, Page: message}
	if v.write("notice") != nil {
		http.Error(w, message, status)
	}
}
