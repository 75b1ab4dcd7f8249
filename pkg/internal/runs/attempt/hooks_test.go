package attempt_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/runs/runner"
)

func TestAConversationOverSeveralInvocationsIsSetUpAndTornDownOnce(t *testing.T) {
	services, agent := attempttest.Start(t), newAgent(t)
	called := make(chan string, 10)
	for _, name := range []string{"setup", "teardown"} {
		services.AddFunction(name, func(json.RawMessage) (string, error) { called <- name; return `{"from":"` + name + `"}`, nil })
	}
	s := dataset.Scenario{ID: "a", Turns: []dataset.Turn{greeting.Turns[0], greeting.Turns[0], greeting.Turns[0]}}
	// The rate lets one turn into each invocation.
	open := opener(t, services, "agent: {url: '"+agent.url+"'}\nrate: 0.001\nsetup: {lambda: setup}\nteardown: {lambda: teardown}", s)

	var transcript eval.Transcript
	err := open(1).Converse(t.Context(), s, &transcript, time.Now().Add(179*time.Second))
	if !errors.Is(err, runner.ErrLater) || len(called) > 0 {
		t.Fatalf("with no time for the setup, a turn and the teardown: %v after %d calls", err, len(called))
	}
	invocations := 0
	for ; errors.Is(err, runner.ErrLater) && invocations < 10; invocations++ {
		err = open(1).Converse(t.Context(), s, &transcript, time.Now().Add(4*time.Minute))
	}
	close(called)
	var order []string
	for name := range called {
		order = append(order, name)
	}
	equal(t, "invocations", invocations, 3)
	equal(t, "hooks", strings.Join(order, " "), "setup teardown")
	equal(t, "results", string(transcript.Setup)+string(transcript.State), `{"from":"setup"}{"from":"teardown"}`)
}
