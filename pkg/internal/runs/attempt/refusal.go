package attempt

import (
	"errors"
	"unicode/utf8"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/runs/agent"
	"evalgate/pkg/internal/runs/agent/wire"
	"evalgate/pkg/internal/runs/evaluator/check"
)

// expectedRefusal returns, as a reply, a status that one of the scenario's evaluators expects in this turn. Otherwise status is 0.
func (h *harness) expectedRefusal(s *dataset.Scenario, turn int, err error) (reply agent.Reply, status int) {
	refusal, ok := errors.AsType[*wire.StatusError](err)
	if !ok || refusal.Preparatory || refusal.Partial || !utf8.Valid(refusal.Body) {
		return reply, 0
	}
	for _, e := range h.evaluators {
		if expecting, ok := e.Evaluator.(*check.StatusCheck); ok && e.Applies(*s) && expecting.Expects(*s, turn, refusal.Status) {
			// A guardrail on the output refuses after the tools have run.
			return agent.Reply{Text: string(refusal.Body), ToolsNote: "a refusal does not show which tools were called"}, refusal.Status
		}
	}
	return reply, 0
}
