package attempt_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"evalgate/pkg/client"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/tests/testenv"
)

// desk is a user's machine: the command with its data folder, an agent at a URL, and AWS.
type desk struct {
	*attempttest.AWS
	*clitest.CLI
	agent  *fakeAgent
	client func() *client.Client
}

// newDesk publishes the scenarios, if there are any, as the dataset "set".
func newDesk(t *testing.T, scenarios ...string) *desk {
	t.Helper()
	d := &desk{AWS: attempttest.Start(t), CLI: clitest.New(t), agent: newAgent(t)}
	d.client = sync.OnceValue(d.Client)
	testenv.SealAWS(t, d.URL)
	if len(scenarios) > 0 {
		d.publish("set", d.File("set.jsonl", strings.Join(scenarios, "\n")))
	}
	return d
}

func (d *desk) publish(name, file string) {
	d.T.Helper()
	d.Must("dataset", "create", name, "--from", file)
	d.Must("dataset", "publish", name)
}

func (d *desk) cli(args ...string) (code int, stdout, stderr string) {
	r := d.Run(args...)
	return r.Code, r.Stdout, r.Stderr
}

// suite writes a suite for "set", in which AGENT stands for the agent's URL.
func (d *desk) suite(lines ...string) string {
	return d.File("suite.yaml", "dataset: set\n"+strings.ReplaceAll(strings.Join(lines, "\n"), "AGENT", d.agent.url))
}

// result is a run as the user sees it. said is all that the command printed.
type result struct {
	eval.Run
	attempts []eval.Attempt
	said     string
}

// eval runs a suite, and requires the exit code.
func (d *desk) eval(wantCode int, suite ...string) result {
	d.T.Helper()
	return d.gate(wantCode, "eval", d.suite(suite...))
}

func (d *desk) gate(wantCode int, args ...string) result {
	d.T.Helper()
	code, stdout, stderr := d.cli(append(args, "--json")...)
	r := result{said: stdout + stderr}
	if err := json.Unmarshal([]byte(stdout), &r.Run); err != nil {
		d.T.Fatalf("exit %d, %v: %s", code, err, r.said)
	}
	if r.ID != "" {
		r.attempts = d.attempts(r.ID)
	}
	if code != wantCode {
		d.T.Fatalf("exit %d, want %d: %s\n%.3000s", code, wantCode, r.said, jsonval.Encode(r.attempts))
	}
	return r
}

func (d *desk) attempts(run string) []eval.Attempt {
	d.T.Helper()
	var attempts []eval.Attempt
	for attempt, err := range d.client().Attempts(d.T.Context(), run, eval.AttemptQuery{Transcripts: true}) {
		if err != nil {
			d.T.Fatal(err)
		}
		attempts = append(attempts, attempt)
	}
	return attempts
}

// request is what an agent received.
type request struct {
	header             http.Header
	from, body, prompt string
}

func (r request) session() string { return r.header.Get(attempttest.SessionHeader) }

// fakeAgent keeps its requests, and answers each with answer, which at first echoes the prompt.
type fakeAgent struct {
	url      string
	answer   func(http.ResponseWriter, request)
	mu       sync.Mutex
	received []request
}

func newAgent(t *testing.T) *fakeAgent {
	a := &fakeAgent{answer: func(w http.ResponseWriter, r request) { say(w, "you said "+r.prompt) }}
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	a.url = server.URL
	return a
}

func (a *fakeAgent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fields, _ := jsonval.Members(body)
	received := request{r.Header, r.RemoteAddr, string(body), jsonval.Text(fields.Get("prompt"))}
	a.mu.Lock()
	a.received = append(a.received, received)
	a.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	a.answer(w, received)
}

func (a *fakeAgent) requests() []request {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.received)
}

func (a *fakeAgent) always(body string) {
	a.answer = func(w http.ResponseWriter, _ request) { _, _ = io.WriteString(w, body) }
}

func say(w http.ResponseWriter, text string) { _, _ = w.Write(jsonval.Quote(text)) }

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from: %.2000s", want, text)
		}
	}
}

func lacks(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, part := range unwanted {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in: %.2000s", part, text)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

const (
	hello       = `{"scenario_id":"hello","turns":[{"input":"hello"}]}`
	asserted    = `{"scenario_id":"rate","turns":[{"input":"What is the rate?"}],"assertions":["gives the rate"]}`
	urlAgent    = "agent: {url: AGENT}"
	withJudge   = "judge: {model: judge}"
	saysBack    = "evaluators: [{type: contains, value: you said}]"
	runtimeARN  = "arn:aws:bedrock-agentcore:eu-west-1:111122223333:runtime/shop-abc123"
	secretARN   = "arn:aws:secretsmanager:us-west-2:111122223333:secret:token-AbCdEf"
	roleARN     = "arn:aws:iam::111122223333:role/tester"
	functionARN = "arn:aws:lambda:us-west-2:111122223333:function:helper"
)

var approving = attempttest.Judge(func(string, string) bool { return true })
