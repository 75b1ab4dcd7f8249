package signin

import (
	"context"
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

const (
	// pendingPrefix and the sign-in's state name a cookie, so that several tabs can sign in at once.
	pendingPrefix = "__Host-evalgate-"
	pendingLife   = 15 * time.Minute
	// mostPending keeps the cookies within a gateway's limit on headers.
	mostPending = 3
	// cookieBytes is the most that browsers keep of one.
	cookieBytes = 4096
)

// newCookie with no life deletes one.
func newCookie(name, value string, life time.Duration) *http.Cookie {
	cookie := &http.Cookie{Name: name, Value: value, Path: "/", Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode, MaxAge: -1}
	if life >= time.Second {
		cookie.MaxAge = int(life.Seconds())
	}
	return cookie
}

func (f *Flow) key(ctx context.Context) ([]byte, error) {
	text, err := f.config.Key(ctx)
	sum := sha256.Sum256([]byte(text))
	return sum[:], err
}

// setSigned binds a value to its cookie's name, to the provider that it came from, and to its end.
func setSigned[T any](ctx context.Context, f *Flow, w http.ResponseWriter, name string, value T, life time.Duration) error {
	key, err := f.key(ctx)
	if err != nil {
		return err
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: key}, nil)
	if err != nil {
		return err
	}
	envelope := jwt.Claims{Issuer: f.config.Provider.Issuer, Audience: jwt.Audience{name}, Expiry: jwt.NewNumericDate(f.config.Now().Add(life))}
	text, err := jwt.Signed(signer).Claims(envelope).Claims(value).Serialize()
	if err != nil {
		return err
	}
	if len(name)+len(text) > cookieBytes {
		return refusal("You are in more of evalgate's groups than a browser can remember. Ask whoever runs evalgate here to merge some.")
	}
	http.SetCookie(w, newCookie(name, text, life))
	return nil
}

// readSigned returns nil for a cookie that is absent, not ours or too old.
func readSigned[T any](f *Flow, r *http.Request, name string) (*T, error) {
	cookies := r.CookiesNamed(name)
	if len(cookies) == 0 {
		return nil, nil
	}
	key, err := f.key(r.Context())
	if err != nil {
		return nil, err
	}
	var envelope jwt.Claims
	var value T
	token, err := jwt.ParseSigned(cookies[0].Value, []jose.SignatureAlgorithm{jose.HS256})
	want := jwt.Expected{Issuer: f.config.Provider.Issuer, AnyAudience: jwt.Audience{name}, Time: f.config.Now()}
	if valid := err == nil && token.Claims(key, &envelope, &value) == nil && envelope.ValidateWithLeeway(want, 0) == nil; !valid {
		return nil, nil
	}
	return &value, nil
}

// pending is a sign-in that the provider has yet to answer.
type pending struct {
	Nonce    string `json:"nonce"`
	Verifier string `json:"verifier"`
	Next     string `json:"next"`
}

func (f *Flow) keepPending(w http.ResponseWriter, r *http.Request, state string, begun pending) error {
	// Browsers send the oldest first.
	earlier := slices.DeleteFunc(r.Cookies(), func(c *http.Cookie) bool { return !strings.HasPrefix(c.Name, pendingPrefix) })
	for ; len(earlier) >= mostPending; earlier = earlier[1:] {
		http.SetCookie(w, newCookie(earlier[0].Name, "", 0))
	}
	return setSigned(r.Context(), f, w, pendingPrefix+state, begun, pendingLife)
}

// takePending refuses an answer to a sign-in that this browser did not begin.
func (f *Flow) takePending(w http.ResponseWriter, r *http.Request, state string) (pending, error) {
	begun, err := readSigned[pending](f, r, pendingPrefix+state)
	if err != nil {
		return pending{}, err
	}
	if begun == nil {
		return pending{}, refusal("This sign-in took too long, was used already, or began in another browser. Cookies must be allowed for this site.")
	}
	http.SetCookie(w, newCookie(pendingPrefix+state, "", 0))
	return *begun, nil
}
