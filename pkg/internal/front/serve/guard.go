package serve

import (
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/front/agentcore"
	"evalgate/pkg/internal/kit/jsonval"
)

// refuseForeign keeps out other sites' pages, whether they call across origins or point their own name at loopback.
func refuseForeign(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch origin := r.Header.Get("Origin"); {
		case !isLoopback((&url.URL{Host: r.Host}).Hostname()):
			refuse(w, fault.New(fault.Forbidden, "serve answers only to a loopback Host; use the address that it printed"))
		case origin != "" && origin != "http://"+r.Host:
			refuse(w, fault.New(fault.Forbidden, "serve does not answer pages from another Origin"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// requireToken admits requests that show the token, and turns the link /?token=… into a cookie.
func requireToken(token string, next http.Handler) http.Handler {
	if token == "" {
		return next
	}
	matches := func(shown string) bool { return subtle.ConstantTimeCompare([]byte(shown), []byte(token)) == 1 }
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Browsers share cookies among ports, so the name keeps two servers' apart.
		name := "evalgate-" + (&url.URL{Host: r.Host}).Port()
		cookie, noCookie := r.Cookie(name)
		bearer, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		accessKey, _ := agentcore.Credential(r)
		switch {
		case r.URL.Path == "/" && matches(r.URL.Query().Get("token")):
			http.SetCookie(w, &http.Cookie{Name: name, Value: token, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
			http.Redirect(w, r, "/ui/", http.StatusFound)
		case matches(bearer) || matches(accessKey) || noCookie == nil && matches(cookie.Value):
			next.ServeHTTP(w, r)
		default:
			refuse(w, fault.New(fault.Forbidden, "this server forwards with its owner's AWS rights, so it needs the token that it printed: "+
				"open its link, set EVALGATE_TOKEN, or give it to an AWS client as AWS_ACCESS_KEY_ID"))
		}
	})
}

// refuse answers in a form that both evalgate's client and AWS's read.
func refuse(w http.ResponseWriter, failure *fault.Error) {
	if failure.Code == fault.Forbidden {
		w.Header().Set("X-Amzn-Errortype", "AccessDeniedException")
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(failure.Code.Status())
	_, _ = w.Write(jsonval.Encode(failure)) // the caller has gone
}
