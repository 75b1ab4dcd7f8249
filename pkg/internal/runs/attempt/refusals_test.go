package attempt_test

import (
	"net/http"
	"testing"

	"evalgate/pkg/internal/runs/attempt/attempttest"
)

func TestDoctorSaysWhoIsThrottling(t *testing.T) {
	t.Setenv("TOKEN", "operation") // a word of the refusal, which is then masked
	always := func() bool { return true }
	for name, c := range map[string]struct {
		runtime     attempttest.Runtime
		suite, want []string
	}{
		"session quota": {attempttest.Runtime{SessionQuota: -1}, []string{onRuntime + "}", saysBack},
			[]string{"calls to the agent", "too many live sessions"}},
		"conflict, with a token": {attempttest.Runtime{Token: "operation", Conflict: always}, []string{onRuntime + ", secret: 'env:TOKEN'}", saysBack},
			[]string{"calls to the agent", "409", "an [secret] on the session", "a run would wait"}},
		"judge": {attempttest.Runtime{}, []string{onRuntime + "}", withJudge, "evaluators: [{type: helpfulness}]"},
			[]string{"evaluator helpfulness", "ServiceUnavailableException"}},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, hello)
			c.runtime.Container = d.agent
			d.AddRuntime(runtimeARN, c.runtime)
			d.AddModel("judge", func(p attempttest.Prompt) answer {
				if p.IsProbe() {
					return answer{Text: "ready"}
				}
				return answer{Status: http.StatusServiceUnavailable}
			})
			code, said, _ := d.cli("doctor", d.suite(c.suite...))
			equal(t, "exit code", code, 3)
			contains(t, said, c.want...)
		})
	}
}

func TestAMissingUseCaseFormIsNotAWrongModelID(t *testing.T) {
	d := newDesk(t, asserted)
	d.AddModel("judge", func(attempttest.Prompt) answer {
		return answer{Status: http.StatusNotFound, Text: "Model use case details have not been submitted for this account."}
	})
	said := d.eval(3, urlAgent, withJudge).said
	contains(t, said, "use case form", "Bedrock console")
	lacks(t, said, "check its id")
}

func TestARefusedTokenComesWithItsRemedy(t *testing.T) {
	t.Setenv("TOKEN", "old-token-1")
	d := newDesk(t, hello)
	d.AddRuntime(runtimeARN, attempttest.Runtime{Container: d.agent, Token: "new-token-2"})
	contains(t, d.eval(3, onRuntime+", secret: 'env:TOKEN'}", saysBack).said, "may have expired", "put a new token there", "agent.oauth")
}
