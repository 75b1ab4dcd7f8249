//go:build e2e

package e2e_test

import (
	"strings"
	"testing"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/automation/gate/gatetest"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/trace/cloudwatch/cloudwatchtest"
	"evalgate/pkg/internal/trace/tracetest"
)

func TestProductionIsMonitoredByHandAndOnASchedule(t *testing.T) {
	u, automation, logs := newUser(t), playAutomation(t), &cloudwatchtest.Logs{}
	stack.playAgentServices(t).AddModel(judgeModel, attempttest.Judge(func(string, string) bool { return true }))
	stack.play(t, logs, "logs")
	leak := tracetest.Turn{Session: "leak", Start: time.Now().Add(-time.Hour), Input: "Who ordered it?", Output: "ana@example.com did"}
	logs.Put(webGroup, leak.Start, leak.Unified(tracetest.Strands)...)
	suite := u.file("watched.yaml", "dataset: watched\njudge: {model: %s}\nevaluators: [{type: pii}, {type: helpfulness}]", judgeModel)
	u.must("dataset", "create", "watched")
	u.must("suite", "put", suite)

	u.exits(2, "logGroups", "schedule", "create", "watched", "watched", "--rate", "1 hour", "--log-group", "unlisted")
	u.must("schedule", "create", "watched", "watched", "--rate", "1 hour", "--target", "web")
	twice(invoker(t, "Trigger"))(gatetest.Payload(automation.Schedules()[0].Target.Input, time.Now()))
	gatetest.Eventually(t, "the window's event", func() bool { return len(automation.Events(eval.RunFinishedType, "watched")) > 0 })
	if run := u.onlyRun("watched"); run.Failed != 1 || run.Monitor.Staged != 1 || !strings.HasPrefix(run.Trigger, "schedule watched") {
		t.Errorf("the schedule's run is %+v", run)
	}
	u.must("schedule", "delete", "watched", "watched")

	for _, source := range []string{"--target=web", u.file("spans.json", "%s", jsonval.Encode(leak.Unified(tracetest.Strands)))} {
		if run := ask[eval.Run](u, 1, "monitor", suite, source); run.Monitor.Repeats != 1 || run.Evaluators[1].Passed != 1 {
			t.Errorf("%s gave %+v", source, run)
		}
	}
	u.must("staged", "accept", "watched", "--all")
	u.expectDraft("watched", "[EMAIL_")
}
