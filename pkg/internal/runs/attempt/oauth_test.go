package attempt_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"sync/atomic"
	"testing"

	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/runs/attempt"
	"evalgate/pkg/internal/runs/attempt/attempttest"
)

const clientSecret = "client-secret-0123"

// issuer is an OAuth server whose tokens are numbered.
type issuer struct {
	url    string
	issued atomic.Int32
}

func newIssuer(t *testing.T, lifeSeconds int) *issuer {
	t.Setenv("CLIENT_SECRET", clientSecret)
	i := &issuer{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		id, secret, _ := r.BasicAuth()
		if id != "gate" || secret != clientSecret || r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "read chat" {
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, r.FormValue("client_secret"))
			return
		}
		_, _ = fmt.Fprintf(w, `{"access_token":"token-%d","token_type":"Bearer","expires_in":%d}`, i.issued.Add(1), lifeSeconds)
	}))
	t.Cleanup(server.Close)
	i.url = server.URL
	return i
}

func (i *issuer) setting() string {
	return "oauth: {token_url: '" + i.url + "', client_id: gate, secret: 'env:CLIENT_SECRET', scope: read chat}"
}

func (i *issuer) latest() string { return fmt.Sprintf("Bearer token-%d", i.issued.Load()) }

func TestOAuthTokenIsSharedAndRenewedOnceAfterA401(t *testing.T) {
	d, oauth := newDesk(t, hello), newIssuer(t, 3600)
	var revoked atomic.Value
	revoked.Store("")
	d.agent.answer = func(w http.ResponseWriter, r request) {
		sent := r.header.Get("Authorization")
		if revoked.CompareAndSwap("", sent); revoked.Load() == sent {
			w.WriteHeader(http.StatusUnauthorized)
		}
		say(w, "you said "+sent)
	}
	r := d.eval(0, "agent: {url: AGENT, "+oauth.setting()+"}", saysBack, "trials: 20", "concurrency: 5")
	equal(t, "tokens: the plan's, the lane's and one renewal", oauth.issued.Load(), 3)
	lacks(t, d.everything(r), "token-3", clientSecret)

	d.agent.answer = func(w http.ResponseWriter, _ request) { w.WriteHeader(http.StatusUnauthorized) }
	before := len(d.agent.requests())
	contains(t, d.eval(3, "agent: {url: AGENT, "+oauth.setting()+"}", saysBack).attempts[0].Reason, "401")
	equal(t, "tries", len(d.agent.requests())-before, 2)
}

func TestOAuthTokenIsRenewedBeforeItExpires(t *testing.T) {
	d, oauth := newDesk(t, twoTurns), newIssuer(t, 1)
	d.eval(0, "agent: {url: AGENT, "+oauth.setting()+"}", saysBack, "rate: 1.2", "trials: 2", "concurrency: 1")
	requests := d.agent.requests()
	equal(t, "turns", len(requests), 4)
	if last := requests[3].header.Get("Authorization"); last != oauth.latest() || last == requests[0].header.Get("Authorization") {
		t.Errorf("the last turn had %q", last)
	}
}

func TestARefusedClientStopsTheRunBeforeAnyTurn(t *testing.T) {
	d, oauth := newDesk(t, hello), newIssuer(t, 3600)
	t.Setenv("CLIENT_SECRET", "a-wrong-secret-1")
	r := d.eval(3, "agent: {url: AGENT, "+oauth.setting()+"}", saysBack)
	contains(t, r.said, "agent.oauth", "invalid_client")
	lacks(t, r.said, "a-wrong-secret-1")
	equal(t, "turns", len(d.agent.requests()), 0)
}

func TestARuntimeTakesAnOAuthToken(t *testing.T) {
	d, oauth := newDesk(t, hello), newIssuer(t, 3600)
	d.AddRuntime(runtimeARN, attempttest.Runtime{Container: d.agent, Token: "token-2"})
	d.eval(0, "agent: {runtime: '"+runtimeARN+"', "+oauth.setting()+"}", saysBack)
}

func TestAStackGivesATargetItsOwnOAuthClientOnly(t *testing.T) {
	client := deployment.OAuth{TokenURL: "https://id.example/token", ClientID: "gate", Secret: secretARN, Scope: "chat"}
	listed := attempt.New(attempt.Config{Deployed: true, Projects: map[string]deployment.Project{"shop": {Targets: map[string]deployment.Target{
		"a_member": {URL: "https://shop.example/chat", OAuth: &client},
		"guest":    {URL: "https://shop.example/chat"},
	}}}})
	for target, want := range map[string]*eval.OAuth{"a_member": new(eval.OAuth(client)), "guest": nil} {
		admitted, err := listed.Admit("shop", parse(t, "agent: {target: "+target+"}"))
		again, errAgain := listed.Admit("shop", admitted)
		if err != nil || errAgain != nil || !reflect.DeepEqual(admitted.Agent.OAuth, want) || !reflect.DeepEqual(again, admitted) {
			t.Errorf("%s: got %+v, %v; then %+v, %v", target, admitted.Agent.OAuth, err, again.Agent.OAuth, errAgain)
		}
		elsewhere := "oauth: {token_url: 'https://other.example/token', client_id: gate, scope: chat, secret: '" + secretARN + "'}"
		if _, err := listed.Admit("shop", parse(t, "agent: {target: "+target+", "+elsewhere+"}")); fault.CodeOf(err) != fault.Forbidden {
			t.Errorf("%s with another server: got %v", target, err)
		}
	}
}
