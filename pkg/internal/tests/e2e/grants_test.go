//go:build e2e

package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/attempt/attempttest"
)

// Each has a secret of its own, so that no grant stands in for another.
const (
	ownSecret   = "arn:aws:secretsmanager:us-east-1:123456789012:secret:%s-AbCdEf"
	resetARN    = "arn:aws:lambda:us-east-1:123456789012:function:reset"
	helpfulness = "Builtin.Helpfulness"
	forUserARN  = "arn:aws:bedrock-agentcore:us-east-1:123456789012:runtime/member-a1b2c3d4e5"
)

func secretOf(name string) string { return fmt.Sprintf(ownSecret, name) }

// grantedProject lists one of each thing, beside agents and Bedrock's models, that the worker needs a right for.
func (s *emulated) grantedProject() deployment.Project {
	oauth := &deployment.OAuth{TokenURL: s.agents.URL + "/token", ClientID: "gate", Secret: secretOf("oauth")}
	return deployment.Project{
		ModelServers: []deployment.ModelServer{{URL: s.agents.URL + "/v1", Models: []string{"small"}, Secret: secretOf("model")}},
		Evaluators:   []string{helpfulness},
		Functions:    []deployment.Function{{Lambda: resetARN}, {URL: s.agents.URL + "/teardown", Secret: secretOf("teardown")}},
		Targets:      map[string]deployment.Target{"member": {URL: s.agents.URL + "/member", OAuth: oauth}, "runtime": {Runtime: forUserARN, ForUser: true}},
	}
}

// guarded answers with JSON, to a caller who has the token.
func guarded(token, answer string, calls *atomic.Int32) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token && r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		calls.Add(1)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, answer)
	}
}

// The router holds each call to the worker's role, and iam-simulate decides it again when the tests end.
func TestTheWorkerHasTheRightsForAllThatAProjectCanList(t *testing.T) {
	u, services := newUser(t), stack.playAgentServices(t)
	u.env = append(u.env, "EVALGATE_PROJECT=granted")
	calls := map[string]*atomic.Int32{"setup": {}, "evaluator": {}}
	for path, h := range map[string]struct{ secret, answer string }{
		"/token":               {"oauth", `{"access_token": "member", "token_type": "bearer"}`},
		"/member":              {"member", `"ok"`},
		"/teardown":            {"teardown", `{}`},
		"/v1/chat/completions": {"model", `{"choices": [{"message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}]}`},
	} {
		calls[path] = &atomic.Int32{}
		services.AddSecret(secretOf(h.secret), h.secret)
		stack.play(t, guarded(h.secret, h.answer, calls[path]), path)
	}
	services.AddFunction(resetARN, func(json.RawMessage) (string, error) { calls["setup"].Add(1); return `{}`, nil })
	services.AddEvaluator(helpfulness, attempttest.Evaluator{Level: "TRACE", Score: func(attempttest.Span, attempttest.Evaluation) []attempttest.Result {
		calls["evaluator"].Add(1)
		return []attempttest.Result{{Value: new(1.0)}}
	}})
	services.AddRuntime(forUserARN, attempttest.Runtime{Container: &agent{}, ForUser: true})
	u.publish("granted", 1, 1)
	for _, settings := range []string{
		"agent: {target: member}\nsetup: {lambda: '" + resetARN + "'}\nteardown: {url: '" + stack.agents.URL + "/teardown'}",
		"agent: {model: small, url: '" + stack.agents.URL + "/v1'}",
		"agent: {target: runtime, headers: {" + attempttest.UserHeader + ": '{{user_id}}'}}",
	} {
		suite := u.file("s.yaml", "dataset: granted\nevaluators: [{type: agentcore, evaluator: %s}]\n%s", helpfulness, settings)
		expectPassed(t, ask[eval.Run](u, 0, "eval", suite), 1, 0)
	}
	for name, count := range calls {
		if count.Load() == 0 {
			t.Errorf("%s was never called", name)
		}
	}
}
