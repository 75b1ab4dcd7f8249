// Package attempttest stands in, on loopback, for the AWS services that runs call: Bedrock Converse, AgentCore
// Runtime, Lambda, Secrets Manager and STS. It speaks their wire formats and refuses what they are documented to refuse.
package attempttest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

// AWS serves all the services at one endpoint. It is safe for concurrent use.
type AWS struct {
	// URL is set by Start.
	URL string
	// Fallback, if set before the first request, gets the requests for other services.
	Fallback http.Handler
	// Watch, if set while nothing is being served, sees each request.
	Watch func(*http.Request)

	mux        *http.ServeMux
	mu         sync.Mutex
	models     map[string]Model
	prompts    map[string][]Prompt
	runtimes   map[string]Runtime
	sessions   []*Session
	functions  map[string]Function
	secrets    map[string]string
	roles      map[string]string // ARN to access key id
	denied     map[string]bool
	evaluators map[string]Evaluator

	peakSessions int
}

// New returns services that hold nothing yet.
func New() *AWS {
	a := &AWS{
		mux: http.NewServeMux(), models: map[string]Model{}, prompts: map[string][]Prompt{}, runtimes: map[string]Runtime{},
		functions: map[string]Function{}, secrets: map[string]string{}, roles: map[string]string{}, denied: map[string]bool{},
		evaluators: map[string]Evaluator{},
	}
	a.mux.HandleFunc("POST /model/{id}/converse", a.converse)
	a.mux.HandleFunc("POST /runtimes/{id}/invocations", a.invokeRuntime)
	a.mux.HandleFunc("POST /runtimes/{id}/stopruntimesession", a.stopSession)
	a.mux.HandleFunc("POST /2015-03-31/functions/{id}/invocations", a.invokeFunction)
	a.mux.HandleFunc("POST /evaluations/evaluate/{id}", a.evaluate)
	return a
}

// Start serves New until the test ends.
func Start(t testing.TB) *AWS {
	t.Helper()
	a := New()
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	a.URL = server.URL
	return a
}

// Config points clients at a started AWS, with dummy credentials.
func (a *AWS) Config(context.Context) (aws.Config, error) {
	return aws.Config{Region: "us-east-1", BaseEndpoint: &a.URL, Credentials: credentials.NewStaticCredentialsProvider("testing", "testing", "")}, nil
}

func (a *AWS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if a.Watch != nil {
		a.Watch(r)
	}
	_, route := a.mux.Handler(r)
	switch {
	case route != "":
		a.mux.ServeHTTP(w, r)
	case r.Header.Get("X-Amz-Target") == "secretsmanager.GetSecretValue":
		a.getSecret(w, r)
	case signatureOf(r).service == "sts":
		a.assumeRole(w, r)
	case a.Fallback != nil:
		a.Fallback.ServeHTTP(w, r)
	default:
		refuse(w, http.StatusNotFound, "UnknownOperationException", "no such operation")
	}
}

func put[V any](a *AWS, table map[string]V, key string, value V) {
	a.mu.Lock()
	defer a.mu.Unlock()
	table[key] = value
}

func get[V any](a *AWS, table map[string]V, key string) (V, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	value, ok := table[key]
	return value, ok
}

// Deny refuses access to a model, runtime, function or secret from now on.
func (a *AWS) Deny(resource string) { put(a, a.denied, resource, true) }

// AddSecret stores a secret under its ARN.
func (a *AWS) AddSecret(arn, value string) { put(a, a.secrets, arn, value) }

// AddRole makes a role that anyone may assume.
func (a *AWS) AddRole(arn string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.roles[arn] = fmt.Sprintf("ASIAROLE%d", len(a.roles))
}

// signature is the credential scope of a signed request. The signature itself is not verified.
type signature struct{ key, region, service string }

func signatureOf(r *http.Request) signature {
	scope, _ := strings.CutPrefix(r.Header.Get("Authorization"), "AWS4-HMAC-SHA256 Credential=")
	if parts := strings.Split(scope, "/"); len(parts) >= 5 {
		return signature{parts[0], parts[2], parts[3]}
	}
	return signature{}
}

// allowed refuses a request that is not signed for the service and the resource's region, or whose resource is denied.
func (a *AWS) allowed(w http.ResponseWriter, r *http.Request, service, resource string) bool {
	signed := signatureOf(r)
	if denied, _ := get(a, a.denied, resource); denied || signed.service != service {
		refuse(w, http.StatusForbidden, "AccessDeniedException", "the caller is not authorized to use "+resource)
		return false
	}
	if parts := strings.Split(resource, ":"); parts[0] == "arn" && len(parts) > 3 && parts[3] != signed.region {
		refuse(w, http.StatusNotFound, "ResourceNotFoundException", resource+" is not in "+signed.region)
		return false
	}
	return true
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("X-Amzn-Errortype", code)
	respond(w, status, map[string]string{"__type": code, "message": message})
}

func respond(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have gone
}

func (a *AWS) getSecret(w http.ResponseWriter, r *http.Request) {
	var request struct{ SecretID string }
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		refuse(w, http.StatusBadRequest, "SerializationException", err.Error())
		return
	}
	if !a.allowed(w, r, "secretsmanager", request.SecretID) {
		return
	}
	if value, ok := get(a, a.secrets, request.SecretID); ok {
		respond(w, http.StatusOK, map[string]string{"ARN": request.SecretID, "SecretString": value})
		return
	}
	refuse(w, http.StatusBadRequest, "ResourceNotFoundException", "there is no such secret")
}

func (a *AWS) assumeRole(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/xml")
	key, ok := get(a, a.roles, r.PostFormValue("RoleArn"))
	if !ok || r.PostFormValue("Action") != "AssumeRole" || len(r.PostFormValue("RoleSessionName")) < 2 {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, `<ErrorResponse><Error><Code>AccessDenied</Code><Message>the role does not trust the caller</Message></Error></ErrorResponse>`)
		return
	}
	fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>testing</SecretAccessKey>`+
		`<SessionToken>testing</SessionToken><Expiration>%s</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
		key, time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
}
