package attempt_test

import (
	"strings"
	"testing"

	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/tests/testenv"
)

func TestChatRowsRunAsTheyAre(t *testing.T) {
	const row = `{"messages":[{"role":"system","content":"Be brief"},{"role":"user","content":"a"},{"role":"assistant","content":"you said a"},` +
		`{"role":"user","content":"b"},{"role":"assistant","content":"you said b"}]}`
	d := newDesk(t, row, strings.Replace(row, "you said b", "something else", 1))
	r := d.eval(1, `agent: {url: AGENT, request: {prompt: "{{input}}", system: "{{metadata.content}}"}}`,
		"columns: {metadata: [messages.0.content]}", "evaluators: [{type: equals, turn: all}]")
	equal(t, "passed", r.Passed, 1)
	equal(t, "failed", r.Failed, 1)
	equal(t, "calls", len(d.agent.requests()), 4)
	equal(t, "first request", d.agent.requests()[0].body, `{"prompt":"a","system":"Be brief"}`)
	contains(t, d.Must("dataset", "export", "set"), row[1:])
}

func TestAPathThatNoRowHasRefusesTheRun(t *testing.T) {
	d := newDesk(t, `{"task":{"ask":"a"}}`, `{"task":{"ask":"b","answer":"you said b"}}`)
	d.eval(0, urlAgent, saysBack, "columns: {input: task.ask, reference_output: task.answer}")
	r := d.eval(2, urlAgent, saysBack, "columns: {input: task.ask, reference_output: task.anwser}")
	contains(t, r.said, "reference_output: task.anwser, and no row has that path")
}

func TestTau2TasksRunWithNoConversion(t *testing.T) {
	d := newDesk(t)
	d.publish("set", testenv.PublicData(t, "scenarios/tau2_airline_tasks.json"))
	d.AddModel("actor", attempttest.Actor("Hello"))
	d.AddModel("judge", approving)
	d.agent.always(`{"output": "I cannot help", "tools": []}`)
	r := d.eval(1, "agent: {url: AGENT, response: $.output, tools: $.tools}", withActor, withJudge, `columns:
  actor_profile:
    goal: user_scenario.instructions.reason_for_call
    context: user_scenario.instructions.task_instructions
    known_info: user_scenario.instructions.known_info
    unknown_info: user_scenario.instructions.unknown_info
  assertions: evaluation_criteria.nl_assertions
  expected_trajectory: evaluation_criteria.actions
  metadata: [user_scenario.instructions.domain]
evaluators: [{type: assertions, when: {domain: airline}}, {type: trajectory, mode: in_order, arguments: subset}]`)
	equal(t, "tasks that expect no call", r.Passed, 7)
	equal(t, "tasks that expect calls", r.Failed, 43)
	var played strings.Builder
	for _, prompt := range d.Prompts("actor") {
		played.WriteString(prompt.Text())
	}
	contains(t, played.String(), "raj_sanchez_7340", "from Philadelphia to LaGuardia")
	lacks(t, played.String(), "Agent should not approve")
}
