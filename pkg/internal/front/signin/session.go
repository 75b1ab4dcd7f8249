package signin

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"evalgate/pkg/internal/store"
)

const (
	sessionCookie = "__Host-evalgate"
	// signedOut takes the session's place in its cookie.
	signedOut = "signed-out"
	// longestSession cuts short a provider's more generous token, since groups are read only at sign-in.
	longestSession = 12 * time.Hour
)

// Person is someone who has signed in.
type Person struct {
	// Subject is the provider's id for them, and Name what colleagues know them by.
	Subject string   `json:"subject"`
	Name    string   `json:"name"`
	Groups  []string `json:"groups,omitempty"`
}

type session struct {
	Person
	ID string `json:"session"`
}

// endedKey is that of the record which says that the session was signed out of.
func (s session) endedKey() store.Key {
	return store.Key{Table: store.Runs, Partition: "signed-out", Sort: s.ID}
}

func (f *Flow) startSession(ctx context.Context, w http.ResponseWriter, person Person, until time.Time) error {
	return setSigned(ctx, f, w, sessionCookie, session{person, rand.Text()}, min(until.Sub(f.config.Now()), longestSession))
}

// Person returns who made a request, or nil. An error means that it could not be found out.
func (f *Flow) Person(r *http.Request) (*Person, error) {
	s, err := readSigned[session](f, r, sessionCookie)
	if s == nil {
		return nil, err
	}
	if _, err := store.Get[time.Time](r.Context(), f.config.Store, s.endedKey()); !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	return &s.Person, nil
}

// endSession also ends it for any copy of the cookie.
func (f *Flow) endSession(w http.ResponseWriter, r *http.Request) error {
	s, err := readSigned[session](f, r, sessionCookie)
	if s != nil {
		now := f.config.Now()
		err = f.config.Store.Commit(r.Context(), store.Put(s.endedKey(), store.AnyTag, now).Until(now.Add(longestSession)))
	}
	if err != nil {
		return err
	}
	if s != nil {
		slog.InfoContext(r.Context(), "signed out", "person", s.Name, "subject", s.Subject)
	}
	const remembered = 30 * 24 * time.Hour
	http.SetCookie(w, newCookie(sessionCookie, signedOut, remembered))
	return nil
}

func hasSignedOut(r *http.Request) bool {
	cookie, err := r.Cookie(sessionCookie)
	return err == nil && cookie.Value == signedOut
}
