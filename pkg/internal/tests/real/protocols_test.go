package real

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/agent"
	"evalgate/pkg/internal/tests/clitest"
)

// shopServer is the shop's agent on one framework. agents/shop.py has the script that its model follows.
type shopServer struct {
	name    string
	command string
	routes  []shopRoute
}

// shopRoute is one way to talk to a server.
type shopRoute struct {
	// name is that of its recording.
	name, protocol, path string
	// request is the suite's agent.request.
	request string
	// tokens is how many the model reports to have read in the good conversation, if the protocol passes that on.
	tokens int64
	// crash is part of the reason that an attempt gives when the model falls over in mid-answer.
	crash string
	// found is the protocol that doctor finds at this address, if the server speaks another there too.
	found string
	// untold is part of the error of a run whose suite names no protocol. Without one, it is the protocol's setting.
	untold string
	// clientRunsTools marks a protocol in which a call is a request to the client, and so has no result.
	clientRunsTools bool
}

const (
	chatTools      = `tools: [{type: function, function: {name: track_order}}, {type: function, function: {name: refund_order}}]`
	responsesTools = `tools: [{type: function, name: track_order}, {type: function, name: refund_order}]`
	fellOver       = "the model fell over"
	// readAnyway is the untold of a protocol that needs no setting.
	readAnyway = "-"
)

var shopServers = []shopServer{
	{"strands-python", "python strands_server.py", []shopRoute{
		{name: "strands-python", protocol: "strands", path: "/invocations", tokens: 100, crash: fellOver, untold: readAnyway},
	}},
	{"strands-typescript", "node strands_server.ts", []shopRoute{
		{name: "strands-typescript", protocol: "strands", path: "/invocations", tokens: 100, crash: fellOver},
	}},
	{"a2a-0.3", "node a2a_0_3_server.ts", []shopRoute{
		{name: "a2a-0.3-streaming", protocol: "a2a", path: "/streaming", crash: fellOver},
		{name: "a2a-0.3-whole", protocol: "a2a", path: "/whole", crash: fellOver},
		{name: "a2a-0.3-no-card", protocol: "a2a", path: "/whole/rpc", crash: fellOver},
	}},
	{"a2a-1", "node a2a_server.ts", []shopRoute{
		{name: "a2a-1-streaming", protocol: "a2a", path: "/streaming", crash: fellOver},
		{name: "a2a-1-whole", protocol: "a2a", path: "/whole", crash: fellOver},
		{name: "a2a-1-no-card", protocol: "a2a", path: "/whole/rpc", crash: fellOver},
	}},
	{"pydantic-ai", "python agui_server.py", []shopRoute{
		{name: "ag-ui", protocol: "ag-ui", path: "/agent", crash: fellOver},
	}},
	{"vercel", "node vercel_server.ts", []shopRoute{
		{name: "vercel", protocol: "vercel", path: "/api/chat", tokens: 100, crash: "reported an error", untold: "set agent.protocol or agent.request"},
	}},
	{"langgraph", "langgraph dev --no-browser --no-reload --host 127.0.0.1 --port {port}", []shopRoute{
		{name: "langgraph-server", protocol: "langgraph", tokens: 100, crash: "reported an error"},
		{name: "langgraph-route", protocol: "langgraph", path: "/chat", tokens: 100, crash: "500", untold: "set agent.protocol or agent.request"},
		{name: "langgraph-serialised", protocol: "langgraph", path: "/chat-serialised", tokens: 100, crash: "500", untold: "set agent.protocol or agent.request"},
	}},
	{"adk", "adk api_server --no-reload --host 127.0.0.1 --port {port} adk_apps", []shopRoute{
		{name: "adk", protocol: "adk", tokens: 100, crash: "500"},
		{name: "adk-streaming", protocol: "adk", request: "{streaming: true}", tokens: 100, crash: fellOver},
	}},
	{"litellm", "litellm --config litellm.yaml --telemetry False --host 127.0.0.1 --port {port}", []shopRoute{
		{name: "openai", protocol: "openai", path: "/v1", request: "{model: shop, " + chatTools + "}", tokens: 60, crash: fellOver, clientRunsTools: true},
		{name: "openai-streaming", protocol: "openai", path: "/v1", request: "{model: shop, stream: true, " + chatTools + "}",
			tokens: 60, crash: fellOver, clientRunsTools: true},
		{name: "openai-responses", protocol: "openai-responses", path: "/v1/responses", request: "{model: shop, " + responsesTools + "}",
			tokens: 60, crash: fellOver, clientRunsTools: true},
		{name: "openai-responses-streaming", protocol: "openai-responses", path: "/v1", request: "{model: shop, stream: true, " + responsesTools + "}",
			tokens: 60, crash: fellOver, found: "openai", clientRunsTools: true},
	}},
}

// In the good conversation, the last turn can be answered only by an agent that has kept the one before.
var shopScenarios = []string{
	`{"scenario_id":"good","turns":[{"input":"My parcel is late."},{"input":"It is order 1042."},` +
		`{"input":"Any news?","expected_response":"Order 1042 has shipped."}]}`,
	`{"scenario_id":"wrong","turns":[{"input":"Could I get a refund for order 7, in principle?","expected_response":"Order 7"}]}`,
	`{"scenario_id":"crash","turns":[{"input":"Where is order 13?","expected_response":"Order 13"}]}`,
}

func (r shopRoute) showsTools() bool { return r.protocol != "a2a" }

// suite would pass the wrong conversation but for its tool call, and the crash if the text before it were taken for the reply.
func (r shopRoute) suite(origin string) string {
	suite := fmt.Sprintf("dataset: shop\ntrials: 1\nagent:\n  url: %s%s\n  protocol: %s\n", origin, r.path, r.protocol)
	if r.request != "" {
		suite += "  request: " + r.request + "\n"
	}
	if !r.showsTools() {
		return suite + "evaluators: [{type: contains}, {name: no_refund, type: contains, value: refunded, not: true}]\n"
	}
	return suite + "evaluators: [{type: contains}, {name: no_refund, type: forbidden_tools, tools: [refund_order]}]\n"
}

// gate does what a user would with the agent at origin, which is the real server or a replay of it.
func (r shopRoute) gate(t *testing.T, origin string) {
	c := clitest.New(t)
	c.Publish("shop", shopScenarios...)
	suite := c.File("suite.yaml", r.suite(origin))

	r.checkDiscovery(t, clitest.JSON[agent.Discovery](c, 0, "doctor", "--agent", origin+r.path))
	run := clitest.JSON[eval.Run](c, 0, "eval", suite, "--id", "good")
	r.checkTranscript(t, clitest.JSON[eval.Attempt](c, 0, "run", "transcript", run.ID, "0"))
	c.Exits(1, []string{"eval", suite, "--id", "wrong"}, "no_refund")
	c.Exits(3, []string{"eval", suite, "--id", "crash"}, r.crash)

	untold := c.File("untold.yaml", fmt.Sprintf("dataset: shop\ntrials: 1\nagent: {url: %q}\nevaluators: [{type: contains}]\n", origin+r.path))
	if r.untold == readAnyway {
		c.Exits(0, []string{"eval", untold, "--id", "wrong"})
	} else {
		c.Exits(3, []string{"eval", untold, "--id", "wrong"}, cmp.Or(r.untold, "set agent.protocol: "+cmp.Or(r.found, r.protocol)))
	}
}

func (r shopRoute) checkDiscovery(t *testing.T, found agent.Discovery) {
	if want := cmp.Or(r.found, r.protocol); found.Agent.Protocol != want || found.Text != "Which order do you mean?" {
		t.Errorf("doctor found %q and read %q, want %s and the agent's question", found.Agent.Protocol, found.Text, want)
	}
}

func (r shopRoute) checkTranscript(t *testing.T, attempt eval.Attempt) {
	const shipped, thought = "Order 1042 has shipped.", "Let me see what is wanted."
	var said []string
	for i, turn := range attempt.Transcript.Turns {
		said = append(said, turn.Output)
		if r.showsTools() && !strings.Contains(turn.Reasoning, thought) {
			t.Errorf("turn %d: the reasoning is %q", i+1, turn.Reasoning)
		}
		if want := min(i, 1); r.showsTools() && len(turn.Tools) != want {
			t.Errorf("turn %d has %d tool calls, want %d", i+1, len(turn.Tools), want)
		}
	}
	if want := []string{"Which order do you mean?", shipped, shipped}; !reflect.DeepEqual(said, want) {
		t.Errorf("the replies are %q, want %q", said, want)
	}
	for _, call := range attempt.Transcript.Calls() {
		var arguments map[string]string
		rightArguments := json.Unmarshal(call.Arguments, &arguments) == nil && reflect.DeepEqual(arguments, map[string]string{"order_id": "1042"})
		rightResult := strings.Contains(string(call.Result), shipped) || r.clientRunsTools && call.Result == nil
		if call.Name != "track_order" || !rightArguments || !rightResult || call.Failed {
			t.Errorf("the call is %s(%s) = %s, failed: %t", call.Name, call.Arguments, call.Result, call.Failed)
		}
	}
	if attempt.Transcript.ToolsKnown != r.showsTools() {
		t.Errorf("tool calls known: %t (%s)", attempt.Transcript.ToolsKnown, attempt.Transcript.ToolsNote)
	}
	if want := (eval.Tokens{Input: r.tokens, Output: r.tokens / 4}); attempt.Spend.Agent != want {
		t.Errorf("the tokens are %+v, want %+v", attempt.Spend.Agent, want)
	}
}

// eachRecording runs a test on what each real server answered when `make real RECORD=1` last ran.
func eachRecording(t *testing.T, test func(*testing.T, shopRoute, recording)) {
	for _, server := range shopServers {
		for _, route := range server.routes {
			t.Run(route.name, func(t *testing.T) { test(t, route, loadRecording(t, route.name)) })
		}
	}
}

func TestProtocolsOnRecordings(t *testing.T) {
	eachRecording(t, func(t *testing.T, route shopRoute, recorded recording) {
		route.gate(t, replay(t, recorded))
	})
}
