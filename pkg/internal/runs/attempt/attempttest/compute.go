package attempttest

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"time"
)

// SessionHeader carries a runtime's session id.
const SessionHeader = "X-Amzn-Bedrock-AgentCore-Runtime-Session-Id"

// UserHeader names the user for whom a runtime is called.
const UserHeader = "X-Amzn-Bedrock-AgentCore-Runtime-User-Id"

// Sampled reports whether a runtime writes spans for an invocation with these headers.
func Sampled(header http.Header) bool {
	return !strings.Contains(header.Get("X-Amzn-Trace-Id"), "Sampled=0")
}

var sessionID = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_-]{32,99}$`)

// Runtime is an AgentCore runtime.
type Runtime struct {
	// Container gets each invocation. A status other than 200 from it reaches the caller as 424.
	Container http.Handler
	// Endpoints are those beside DEFAULT.
	Endpoints []string
	// Token, if set, is the bearer token that replaces IAM.
	Token string
	// Role, if set, is the only caller allowed. It has to be added with AddRole.
	Role string
	// Throttle, if set, says whether to refuse an invocation with 429.
	Throttle func() bool
	// Conflict, if set, says whether an invocation meets its session as that is set up or torn down.
	Conflict func() bool
	// SessionQuota, if set, is the most live sessions in the account.
	SessionQuota int
	// ForUser reports that callers have InvokeAgentRuntimeForUser.
	ForUser bool
}

// Session is what a runtime saw of one session.
type Session struct {
	ID, Endpoint string
	Started      time.Time
	Turns        int
	Stopped      bool
}

// AddRuntime hosts a runtime under its ARN.
func (a *AWS) AddRuntime(arn string, runtime Runtime) { put(a, a.runtimes, arn, runtime) }

// Sessions returns every runtime's sessions, oldest first.
func (a *AWS) Sessions() []Session {
	a.mu.Lock()
	defer a.mu.Unlock()
	var sessions []Session
	for _, session := range a.sessions {
		sessions = append(sessions, *session)
	}
	return sessions
}

// PeakSessions returns the most sessions that were live at once.
func (a *AWS) PeakSessions() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.peakSessions
}

func (a *AWS) runtimeOf(w http.ResponseWriter, r *http.Request) (Runtime, bool) {
	arn, endpoint := r.PathValue("id"), cmp.Or(r.URL.Query().Get("qualifier"), "DEFAULT")
	runtime, known := get(a, a.runtimes, arn)
	roleKey, _ := get(a, a.roles, runtime.Role)
	switch {
	case !known || endpoint != "DEFAULT" && !slices.Contains(runtime.Endpoints, endpoint):
		refuse(w, http.StatusNotFound, "ResourceNotFoundException", "there is no such runtime or endpoint")
	case runtime.Token != "" && !strings.HasPrefix(r.Header.Get("Authorization"), "Bearer "):
		refuse(w, http.StatusForbidden, "AccessDeniedException", "the runtime takes a bearer token")
	case runtime.Token != "" && r.Header.Get("Authorization") != "Bearer "+runtime.Token:
		refuse(w, http.StatusUnauthorized, "UnauthorizedException", "the token has expired")
	case runtime.Token == "" && r.Header.Get(UserHeader) != "" && !runtime.ForUser:
		refuse(w, http.StatusForbidden, "AccessDeniedException", "the caller may not invoke the runtime for a user")
	case runtime.Token == "" && !a.allowed(w, r, "bedrock-agentcore", arn):
	case runtime.Role != "" && signatureOf(r).key != roleKey:
		refuse(w, http.StatusForbidden, "AccessDeniedException", "the caller is in another account")
	case !sessionID.MatchString(r.Header.Get(SessionHeader)):
		refuse(w, http.StatusBadRequest, "ValidationException", "a session id has 33 to 100 letters, digits, - and _")
	default:
		return runtime, true
	}
	return runtime, false
}

// session applies change to the request's session, which it starts if fewer than room are live, and reports whether there is one.
func (a *AWS) session(r *http.Request, room int, change func(*Session)) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	id := r.Header.Get(SessionHeader)
	i := slices.IndexFunc(a.sessions, func(s *Session) bool { return s.ID == id && !s.Stopped })
	live := len(slices.DeleteFunc(slices.Clone(a.sessions), func(s *Session) bool { return s.Stopped }))
	if i < 0 && live < room {
		a.peakSessions = max(a.peakSessions, live+1)
		i, a.sessions = len(a.sessions), append(a.sessions, &Session{ID: id, Endpoint: r.URL.Query().Get("qualifier"), Started: time.Now()})
	}
	if i >= 0 {
		change(a.sessions[i])
	}
	return i >= 0
}

func (a *AWS) invokeRuntime(w http.ResponseWriter, r *http.Request) {
	runtime, ok := a.runtimeOf(w, r)
	if !ok {
		return
	}
	if runtime.Throttle != nil && runtime.Throttle() {
		refuse(w, http.StatusTooManyRequests, "ThrottlingException", "too many requests")
		return
	}
	if runtime.Conflict != nil && runtime.Conflict() {
		refuse(w, http.StatusConflict, "RetryableConflictException", "an operation on the session is in progress")
		return
	}
	if !a.session(r, cmp.Or(runtime.SessionQuota, 2500), func(s *Session) { s.Turns++ }) {
		refuse(w, http.StatusPaymentRequired, "ServiceQuotaExceededException", "the account has too many live sessions")
		return
	}
	reply := httptest.NewRecorder()
	runtime.Container.ServeHTTP(reply, r)
	if reply.Code != http.StatusOK {
		refuse(w, http.StatusFailedDependency, "RuntimeClientError", "the container answered "+http.StatusText(reply.Code))
		return
	}
	w.Header().Set("Content-Type", reply.Header().Get("Content-Type"))
	w.Header().Set(SessionHeader, r.Header.Get(SessionHeader))
	_, _ = reply.Body.WriteTo(w) // the client may have gone
}

func (a *AWS) stopSession(w http.ResponseWriter, r *http.Request) {
	if _, ok := a.runtimeOf(w, r); !ok {
		return
	}
	if !a.session(r, 0, func(s *Session) { s.Stopped = true }) {
		refuse(w, http.StatusNotFound, "ResourceNotFoundException", "there is no such session")
		return
	}
	respond(w, http.StatusOK, struct{}{})
}

// Function is a Lambda handler. It returns JSON text; its error is an unhandled one.
type Function func(event json.RawMessage) (string, error)

// AddFunction hosts a function under its name or ARN.
func (a *AWS) AddFunction(name string, function Function) { put(a, a.functions, name, function) }

func (a *AWS) invokeFunction(w http.ResponseWriter, r *http.Request) {
	const maxEventBytes = 6 << 20
	name := r.PathValue("id")
	function, known := get(a, a.functions, name)
	event, err := io.ReadAll(r.Body)
	switch {
	case !a.allowed(w, r, "lambda", name):
	case !known:
		refuse(w, http.StatusNotFound, "ResourceNotFoundException", "there is no function "+name)
	case r.Header.Get("X-Amz-Invocation-Type") == "DryRun":
		w.WriteHeader(http.StatusNoContent)
	case len(event) > maxEventBytes:
		refuse(w, http.StatusRequestEntityTooLarge, "RequestTooLargeException", "the event is over 6 MB")
	case err != nil || !json.Valid(event):
		refuse(w, http.StatusBadRequest, "InvalidRequestContentException", "the event is not JSON")
	default:
		result, err := function(event)
		if err != nil {
			w.Header().Set("X-Amz-Function-Error", "Unhandled")
			respond(w, http.StatusOK, map[string]string{"errorMessage": err.Error(), "errorType": "Exception"})
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, result) // the client may have gone
	}
}
