package protocol_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/local"
	"evalgate/pkg/internal/runs/agent"
	"evalgate/pkg/internal/runs/agent/protocol"
	"evalgate/pkg/internal/tests/testenv"
)

const runtime = "arn:aws:bedrock-agentcore:us-east-1:111122223333:runtime/shop-a1b2c3d4e5"

func TestSettingsThatCannotWorkAreRefusedBeforeAnyCall(t *testing.T) {
	const url = "http://127.0.0.1:1"
	for want, spec := range map[string]eval.Agent{
		"is not one of strands, a2a":       {URL: url, Protocol: "agui"},
		"uses several addresses":           {Runtime: runtime, Protocol: "adk"},
		"agent.response would not be read": {URL: url, Protocol: "openai", Response: "$.a"},
		"agent.tools would not be read":    {URL: url, Protocol: "openai", Tools: "$.a"},
		"must be an object":                {URL: url, Protocol: "openai", Request: eval.JSON(`"{{input}}"`)},
		`replaces "messages"`:              {URL: url, Protocol: "openai", Request: eval.JSON(`{"messages":[{"role":"system","content":"Be brief."}]}`)},
	} {
		if err := agent.Validate(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v; want an error with %q", err, want)
		}
	}
}

// overhear returns the origin of a server that gives the replies in order, and the bodies of the turns that it took.
func overhear(t *testing.T, replies ...string) (origin string, sent *[]string) {
	sent = new([]string)
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.Method == http.MethodGet:
			http.NotFound(w, r)
		case strings.HasSuffix(r.URL.Path, "/sessions"):
			write(w, "{}")
		default:
			*sent = append(*sent, string(body))
			write(w, replies[len(*sent)-1])
		}
	}), sent
}

func TestEveryProtocolSendsAnImageAndTheSuitesOwnKeys(t *testing.T) {
	call := hello
	call.Input = json.RawMessage(`[{"type":"text","text":"what is \"this\"?"},{"type":"image_url","image_url":{"url":"data:image/png;base64,QUJD"}}]`)
	for _, name := range protocol.Names() {
		origin, sent := overhear(t, streamsOf([]string{"hi"})[name])
		spec := eval.Agent{URL: origin + "/agent", Protocol: name, Request: eval.JSON(`{"app_name":"shop","tenant":"{{user_id}}"}`)}
		_, _ = open(t, spec).Send(t.Context(), call) // the reply is not what is tested
		for _, want := range []string{`"what is \"this\"?"`, "QUJD", "image/png", `"tenant":"user"`} {
			if len(*sent) != 1 || !strings.Contains((*sent)[0], want) {
				t.Errorf("%s sent %q, which lacks %s", name, *sent, want)
			}
		}
	}
}

func TestProtocolsOfOneAddressWorkOnARuntime(t *testing.T) {
	for name, body := range streamsOf([]string{"hi"}) {
		if kind, _ := protocol.Named(name); kind.NeedsURL {
			continue
		}
		testenv.SealAWS(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, "/invocations") {
				t.Errorf("%s called %s %s", name, r.Method, r.URL)
			}
			write(w, body)
		}))
		shop, err := agent.New(t.Context(), eval.Agent{Runtime: runtime, Protocol: name}, agent.Options{AWS: local.AWSConfig()})
		if err != nil {
			t.Fatal(err)
		}
		if reply, err := shop.Send(t.Context(), hello); err != nil || reply.Text != "hi" {
			t.Errorf("%s read %q, %v", name, reply.Text, err)
		}
	}
}

func TestAGUIsStateIsSentBackAsTheAgentLeftIt(t *testing.T) {
	delta := `{"type":"STATE_DELTA","delta":[{"op":"add","path":"/cart/-","value":"tea"}]}`
	origin, sent := overhear(t, events(delta, runFinished), events(runFinished))
	shop := open(t, eval.Agent{URL: origin, Protocol: "ag-ui", Request: eval.JSON(`{"state":{"cart":["milk"]}}`)})
	first, err := shop.Send(t.Context(), hello)
	if err != nil {
		t.Fatal(err)
	}
	next := hello
	next.Earlier, next.Memory = []eval.Exchange{{Input: hello.Input}}, first.Memory
	if _, err := shop.Send(t.Context(), next); err != nil || !strings.Contains((*sent)[1], `"state":{"cart":["milk","tea"]}`) {
		t.Errorf("sent %q, %v", *sent, err)
	}
}

func TestACardCannotSendTheSecretToAnotherOrigin(t *testing.T) {
	t.Setenv("SHOP_TOKEN", "token-of-the-shop")
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the card's address was called") })
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) { write(w, fmt.Sprintf(`{"url":%q}`, elsewhere)) })
	_, err := open(t, eval.Agent{URL: url, Protocol: "a2a", Secret: "env:SHOP_TOKEN"}).Send(t.Context(), hello)
	if err == nil || !strings.Contains(err.Error(), "not the origin of agent.url") {
		t.Error(err)
	}
}

func TestOneOfSeveralAppsOrAssistantsMustBeNamed(t *testing.T) {
	for name, c := range map[string]struct{ listing, want string }{
		"adk":       {`["billing","shop"]`, "agent.request: {app_name: billing}"},
		"langgraph": {`[{"graph_id":"billing"},{"graph_id":"shop"}]`, "agent.request: {assistant_id: billing}"},
	} {
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) { write(w, c.listing) })
		if _, err := open(t, eval.Agent{URL: url, Protocol: name}).Send(t.Context(), hello); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
