package attempt_test

import (
	"encoding/json"
	"net/http/httptest"
	"testing"

	"evalgate/pkg/deployment"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/runs/attempt"
	"evalgate/pkg/internal/runs/attempt/attempttest"
)

func TestDoctorShowsOneScenarioAndStoresNoRun(t *testing.T) {
	d := newDesk(t, hello, asserted)
	d.agent.always(`{"output":"It is 4.35\u001b[2J","calls":[{"name":"get_rate","arguments":{"c":"EUR"}}],"debug":7}`)
	d.AddModel("judge", attempttest.Script(answer{Text: finding("fail", "no currency")}))
	suite := d.suite("agent: {url: AGENT, response: $.output, tools: $.calls}", withJudge, "trials: 5")

	code, stdout, _ := d.cli("doctor", suite, "--id", "rate")
	equal(t, "exit code of a measured failure", code, 0)
	contains(t, stdout, `{"prompt":"What is the rate?"}`, `"debug":7`, "It is 4.35", `get_rate {"c":"EUR"}`, finding("fail", "no currency"))
	lacks(t, stdout, "\x1b")
	equal(t, "agent calls", len(d.agent.requests()), 1)
	_, runs, _ := d.cli("run", "list", "--json")
	equal(t, "runs", runs, "[]\n")

	code, stdout, _ = d.cli("doctor", suite)
	equal(t, "exit code with nothing to check", code, 3)
	contains(t, stdout, "no evaluator applies")
	code, _, _ = d.cli("doctor", suite, "--id", "missing")
	equal(t, "exit code for an unknown id", code, 2)
}

func TestDoctorNamesEveryMissingPermission(t *testing.T) {
	d := newDesk(t, asserted)
	d.AddModel("judge", approving)
	d.AddRuntime(runtimeARN, attempttest.Runtime{Container: d.agent})
	for _, resource := range []string{"judge", runtimeARN, functionARN} {
		d.Deny(resource)
	}
	code, stdout, _ := d.cli("doctor", "--json", d.suite("agent: {runtime: '"+runtimeARN+"'}", withJudge, "evaluators: [{type: assertions}, {type: lambda, function: '"+functionARN+"'}]"))
	var diagnosis attempt.Diagnosis
	if err := json.Unmarshal([]byte(stdout), &diagnosis); err != nil || code != 3 || len(diagnosis.Problems) != 3 {
		t.Fatalf("exit %d, %v: %s", code, err, stdout)
	}
	for i, want := range []string{"bedrock:InvokeModel", "lambda:InvokeFunction", "bedrock-agentcore:InvokeAgentRuntime"} {
		contains(t, diagnosis.Problems[i], want)
	}
}

func TestDoctorShowsTheReplyThatAPathMissed(t *testing.T) {
	d := newDesk(t, hello)
	d.agent.always(`{"result": "hi"}`)
	code, stdout, _ := d.cli("doctor", d.suite("agent: {url: AGENT, response: $.output}", saysBack))
	equal(t, "exit code", code, 3)
	contains(t, stdout, `{"result": "hi"}`, "nothing at $.output")
}

func TestDoctorCallsATargetAsTheStackBindsIt(t *testing.T) {
	projects := map[string]deployment.Project{}
	team := httptest.NewServer(localtest.Open(t, func(c *app.Config) { c.Deployed, c.Projects = true, projects }).Handler)
	defer team.Close()
	d := newDesk(t)
	target := deployment.Target{URL: d.agent.url, Secret: secretARN, SecretHeader: "X-Api-Key"}
	projects["default"] = deployment.Project{Targets: map[string]deployment.Target{"shop": target}}
	d.Endpoint = team.URL
	d.Publish("set", hello)
	d.AddSecret(secretARN, "open sesame")

	d.Exits(0, []string{"doctor", d.suite("agent: {target: shop}", saysBack)}, "you said hello", "with your credentials")
	d.Exits(2, []string{"doctor", d.suite("agent: {target: shp}", saysBack)}, `did you mean "shop"`)
	equal(t, "agent calls", len(d.agent.requests()), 1)
	equal(t, "secret", d.agent.requests()[0].header.Get("X-Api-Key"), "open sesame")
	equal(t, "runs", d.Must("run", "list", "--json"), "[]\n")
}

func TestDoctorAcceptsWhatARunAccepts(t *testing.T) {
	d := newDesk(t, hello, `{"scenario_id":"b","turns":[{"input":"x"}],"metadata":{"price":3,"account":"AC-1042"}}`)
	d.agent.always(`"That is AC-1042"`)
	suite := d.suite(urlAgent, `evaluators: [{type: number, value: "{{metadata.price}}"}, {type: pii, value: "{{metadata.account}}"}]`)
	d.Exits(0, []string{"doctor", suite}, `a value from scenario "b"`)

	table := newDesk(t)
	table.publish("set", table.File("set.jsonl", `{"input":"rate?","steps":{"root_step":{"output":"4"},"agent_steps":[{"steps":[{"type":"tool","name":"get_rate"}]}]}}`))
	table.Exits(0, []string{"doctor", table.suite("agent: {recorded: steps}", "evaluators: [{type: trajectory, tools: [get_rate]}]")}, "called [get_rate]")
}
