package attempt_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/tests/testenv"
)

func TestAgentCoreExamplesRunAsWritten(t *testing.T) {
	d, folder := newDesk(t), filepath.Join(testenv.Root(), "examples", "agentcore")
	d.publish("shop", filepath.Join(folder, "scenarios.jsonl"))
	d.AddRuntime("arn:aws:bedrock-agentcore:us-east-1:111122223333:runtime/shop_agent-a1b2c3d4e5", attempttest.Runtime{Container: d.agent, Endpoints: []string{"staging"}})
	d.AddModel("us.anthropic.claude-sonnet-5-5", approving)
	d.AddModel("us.anthropic.claude-haiku-5-5", attempttest.Actor("order 48055"))
	d.agent.answer = func(w http.ResponseWriter, _ request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, `data: {"message":{"role":"assistant","content":[{"text":"Done."},`+
			`{"toolUse":{"toolUseId":"1","name":"get_order","input":{}}},{"toolUse":{"toolUseId":"2","name":"issue_refund","input":{}}}]}}`+"\n\n")
	}
	equal(t, "scripted", d.gate(0, "eval", filepath.Join(folder, "release.yaml")).Tally, eval.Tally{Passed: 9})
	equal(t, "simulated", d.gate(0, "eval", filepath.Join(folder, "simulated.yaml")).Tally, eval.Tally{Passed: 8})
}
