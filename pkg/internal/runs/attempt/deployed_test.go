package attempt_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"testing"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/attempt"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/runs/runner"
	"evalgate/pkg/internal/trace"
)

func parse(t *testing.T, text string) eval.Suite {
	t.Helper()
	suite, err := eval.ParseSuite([]byte("dataset: set\n"+text), "suite")
	if err != nil {
		t.Fatal(err)
	}
	return suite
}

var stack = attempt.New(attempt.Config{Deployed: true, Projects: map[string]deployment.Project{
	"shop": {
		Models: []string{"judge"}, Evaluators: []string{functionARN},
		Targets: map[string]deployment.Target{
			"web":    {URL: "https://shop.example/chat", Secret: secretARN, SecretHeader: "X-Api-Key"},
			"open":   {URL: "https://open.example/chat"},
			"member": {URL: "https://open.example/chat", Secret: secretARN},
			"core":   {Runtime: runtimeARN, Endpoints: []string{"staging", "prod"}, Role: roleARN, LogGroups: []string{"one", "two"}},
		},
	},
}})

func TestDeployedStackBindsAnAgentToItsTarget(t *testing.T) {
	web := eval.Agent{URL: "https://shop.example/chat", Secret: secretARN, SecretHeader: "X-Api-Key"}
	for text, want := range map[string]eval.Agent{
		"{target: web}":                      web,
		"{url: 'https://shop.example/chat'}": web,
		"{target: open}":                     {URL: "https://open.example/chat"},
		"{target: member}":                   {URL: "https://open.example/chat", Secret: secretARN},
		"{target: core, traces: {}}":         {Runtime: runtimeARN, Endpoint: "staging", Role: roleARN, Traces: &eval.Traces{LogGroups: []string{"one", "two"}}},
		"{target: core, endpoint: prod}":     {Runtime: runtimeARN, Endpoint: "prod", Role: roleARN},
	} {
		admitted, err := stack.Admit("shop", parse(t, "agent: "+text))
		want.Request, want.Timeout = admitted.Agent.Request, admitted.Agent.Timeout
		if err != nil || !reflect.DeepEqual(admitted.Agent, want) {
			t.Errorf("%s: got %s, %v", text, jsonval.Encode(admitted.Agent), err)
		}
		if again, err := stack.Admit("shop", admitted); err != nil || !reflect.DeepEqual(again, admitted) {
			t.Errorf("%s, admitted again: got %s, %v", text, jsonval.Encode(again.Agent), err)
		}
	}
}

func TestDeployedStackRefusesWhatItsSettingsDoNotList(t *testing.T) {
	for text, want := range map[string]string{
		"agent: {target: wab}":                                                  `did you mean "web"`,
		"agent: {url: 'https://shop.example/chat/../admin'}":                    "projects.shop.targets",
		"agent: {lambda: '" + functionARN + "'}":                                "projects.shop.targets",
		"agent: {model: other}":                                                 "projects.shop.models",
		"agent: {target: web}\njudge: {model: other}":                           "projects.shop.models",
		"agent: {target: web}\nactor: {model: other}":                           "projects.shop.models",
		"agent: {target: web}\nevaluators: [{type: lambda, function: f}]":       "projects.shop.evaluators",
		"agent: {target: open, secret: '" + secretARN + "'}":                    "targets.open.secret",
		"agent: {target: web, secret: 'env:TOKEN'}":                             "no secret from its environment",
		"agent: {target: web, secret_header: X-Echo}":                           "targets.web.secretHeader",
		"agent: {target: web, role: '" + roleARN + "'}":                         "targets.web.role",
		"agent: {model: judge, role: '" + roleARN + "'}":                        "do not apply",
		"agent: {target: core, endpoint: DEFAULT}":                              "targets.core.endpoints",
		"agent: {target: core, traces: {log_groups: [three]}}":                  "targets.core.logGroups",
		"agent: {target: web, traces: {}}":                                      "targets.web.logGroups",
		"agent: {target: web, system: hi}":                                      "agent.system",
		"agent: {target: web, timeout: 14m}":                                    "13 minutes",
		"agent: {target: web, headers: {x-api-key: mine}}":                      "cannot set x-api-key",
		"agent: {target: core, headers: {Authorization: mine}}":                 "cannot set Authorization",
		"agent: {target: web, headers: {" + attempttest.SessionHeader + ": s}}": "cannot set",
	} {
		_, err := stack.Admit("shop", parse(t, text))
		if code := fault.CodeOf(err); code != fault.Forbidden && code != fault.Invalid {
			t.Errorf("%s: got %v", text, err)
			continue
		}
		contains(t, err.Error(), want)
	}
	_, err := stack.Admit("another", parse(t, "agent: {target: web}"))
	equal(t, "another project", fault.CodeOf(err), fault.Forbidden)
}

// opener prepares a run of one scenario, and returns what opens its harness anew, as each invocation of a worker does.
func opener(t *testing.T, services *attempttest.AWS, suite string, s dataset.Scenario) func(lanes int) runner.Harness {
	t.Helper()
	harnesses, job := app.NewHarnesses(app.Config{AWS: services.Config}), runner.Job{Suite: parse(t, suite)}
	prepared, err := harnesses.Prepare(t.Context(), job, func(yield func(runner.Candidate, error) bool) {
		yield(runner.Candidate{Scenario: s, Selected: true}, nil)
	})
	if err != nil {
		t.Fatal(err)
	}
	return func(lanes int) runner.Harness {
		if lanes > 1 {
			job.Lane, job.Lanes = &trace.Lane{}, lanes
		}
		h, err := harnesses.Open(t.Context(), job, prepared.State)
		if err != nil {
			t.Fatal(err)
		}
		return h
	}
}

var greeting = dataset.Scenario{ID: "a", Turns: []dataset.Turn{{Input: json.RawMessage(`"hi"`)}}}

func TestSimulatedConversationSurvivesCheckpoints(t *testing.T) {
	services, agent := attempttest.Start(t), newAgent(t)
	services.AddModel("actor", attempttest.Actor("two", "three", "four"))
	s := greeting
	s.Actor, s.MaxTurns = &dataset.ActorProfile{Goal: "chat"}, 10
	// The rate lets one turn into each invocation.
	open := opener(t, services, "agent: {url: '"+agent.url+"', timeout: 1m}\nrate: 0.001\n"+withActor, s)

	var transcript eval.Transcript
	err := open(1).Converse(t.Context(), s, &transcript, time.Now().Add(59*time.Second))
	if !errors.Is(err, runner.ErrLater) || len(agent.requests()) > 0 {
		t.Fatalf("a turn whose timeout does not fit: %v after %d calls", err, len(agent.requests()))
	}
	invocations := 0
	for ; errors.Is(err, runner.ErrLater) && invocations < 10; invocations++ {
		stored := jsonval.Encode(transcript)
		transcript = eval.Transcript{}
		if err := json.Unmarshal(stored, &transcript); err != nil {
			t.Fatal(err)
		}
		err = open(1).Converse(t.Context(), s, &transcript, time.Now().Add(2*time.Minute))
	}
	heard := ""
	for _, r := range agent.requests() {
		heard += r.prompt + " "
		equal(t, "session", r.session(), transcript.SessionID)
	}
	if err != nil || invocations != 4 || heard != "hi two three four " || transcript.Stop != eval.StopActor {
		t.Errorf("%v after %d invocations; the agent heard %q; stop %q", err, invocations, heard, transcript.Stop)
	}
}

func TestLaneKeepsToItsShareOfTheRateAndOfTheSessionQuota(t *testing.T) {
	services, agent := attempttest.Start(t), newAgent(t)
	services.AddRuntime(runtimeARN, attempttest.Runtime{Container: agent})
	for _, suite := range []string{"agent: {runtime: '" + runtimeARN + "'}", "agent: {url: '" + agent.url + "'}\nrate: 25"} {
		// Two lanes each have a turn every 84 ms, and a billion once a year.
		for lanes, want := range map[int]error{2: nil, 1e9: runner.ErrLater} {
			h, until := opener(t, services, suite, greeting)(lanes), time.Now().Add(2*time.Minute)
			first := h.Converse(t.Context(), greeting, &eval.Transcript{}, until)
			if second := h.Converse(t.Context(), greeting, &eval.Transcript{}, until); !errors.Is(first, want) || !errors.Is(second, want) {
				t.Errorf("%s with %d lanes: %v, then %v", suite, lanes, first, second)
			}
		}
	}
}
