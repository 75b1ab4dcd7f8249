package cloud_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"

	"evalgate/pkg/cloud"
	"evalgate/pkg/dataset"
	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/runner"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/store/storetest"
	"evalgate/pkg/internal/tests/testenv"
)

// handlers are the functions over in-process stores. Nothing drives their runs and jobs but the test.
type handlers struct {
	t         *testing.T
	store     store.Store
	functions map[string]lambda.Handler
	// run and job are the last that the api function started. They take the place of the ids in the samples.
	run runner.Ref
	job job.Ref
	// played has the samples that were sent.
	played map[string]bool
}

func newHandlers(t *testing.T) *handlers {
	h := &handlers{t: t, functions: map[string]lambda.Handler{}, played: map[string]bool{}}
	h.store = storetest.AWS(t, func(stores http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var call struct {
				Input string
				Job   job.Ref
			}
			switch target := r.Header.Get("X-Amz-Target"); {
			case target == "AWSStepFunctions.StartExecution" && json.NewDecoder(r.Body).Decode(&call) == nil:
				h.must(json.Unmarshal([]byte(call.Input), &h.run))
				fmt.Fprint(w, `{}`)
			case target == "AWSStepFunctions.DescribeExecution":
				fmt.Fprint(w, `{"status":"TIMED_OUT"}`)
			case strings.HasSuffix(r.URL.Path, "/functions/jobs/invocations") && json.NewDecoder(r.Body).Decode(&call) == nil:
				h.job = call.Job
				w.WriteHeader(http.StatusAccepted)
			case strings.HasPrefix(target, "AWSEvents."):
				fmt.Fprint(w, `{"Entries":[{"EventId":"1"}]}`)
			default:
				stores.ServeHTTP(w, r)
			}
		})
	})
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") }))
	t.Cleanup(agent.Close)
	variables, err := deployment.Settings{
		DraftsTable: "drafts", VersionsTable: "versions", RunsTable: "runs", Bucket: storetest.Bucket, JobsFunction: "jobs",
		StateMachine: "arn:aws:states:us-east-1:123456789012:stateMachine:runs",
		Projects:     map[string]deployment.Project{"default": {Targets: map[string]deployment.Target{"web": {URL: agent.URL}}}},
	}.Environment(regexp.MustCompile(`\$\{Token`))
	h.must(err)
	for name, value := range variables {
		t.Setenv(name, value)
	}
	for name, function := range map[string]cloud.Function{"api": cloud.API, "worker": cloud.Worker, "jobs": cloud.Jobs} {
		h.functions[name], err = function(t.Context())
		h.must(err)
	}
	h.call(http.StatusOK, "POST", "/projects/default/edit/datasets/support", `{"schema":"scenarios"}`, nil)
	return h
}

func (h *handlers) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *handlers) sample(name string) []byte {
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "events", name+".json"))
	h.must(err)
	return text
}

// play sends a sample to the function that its name starts with.
func (h *handlers) play(name string) []byte {
	h.t.Helper()
	h.played[name+".json"] = true
	ids := strings.NewReplacer("abcdefghijklmnopqrst", h.run.UID, "support-20260101090000-00abcdef", h.run.Run, "0123456789abcdef0123456789abcdef", h.job.ID)
	answer, err := h.functions[strings.Split(name, "-")[0]].Invoke(h.t.Context(), []byte(ids.Replace(string(h.sample(name)))))
	h.must(err)
	return answer
}

// body checks a proxy response's status and size, and returns its body.
func (h *handlers) body(status int, answer []byte) []byte {
	h.t.Helper()
	var response events.APIGatewayProxyResponse
	h.must(json.Unmarshal(answer, &response))
	body, err := io.ReadAll(base64.NewDecoder(base64.StdEncoding, strings.NewReader(response.Body)))
	if err != nil || !response.IsBase64Encoded || response.StatusCode != status || len(answer) > 6<<20 {
		h.t.Fatalf("status %d, want %d, in %d bytes: %.300s (%v)", response.StatusCode, status, len(answer), body, err)
	}
	return body
}

// call sends a variant of a sample to the api function, and decodes the body into out, unless that is nil.
func (h *handlers) call(status int, method, path, body string, out any, change ...func(*events.APIGatewayProxyRequest)) {
	h.t.Helper()
	var event events.APIGatewayProxyRequest
	h.must(json.Unmarshal(h.sample("api-write"), &event))
	event.HTTPMethod, event.Path, event.Body, event.IsBase64Encoded = method, path, body, false
	event.MultiValueHeaders["Idempotency-Key"] = []string{store.NewID()}
	for _, f := range change {
		f(&event)
	}
	answer, err := h.functions["api"].Invoke(h.t.Context(), jsonval.Encode(event))
	h.must(err)
	if text := h.body(status, answer); out != nil {
		h.must(json.Unmarshal(text, out))
	}
}

func TestEverySampleEventDoesItsWork(t *testing.T) {
	h := newHandlers(t)
	h.body(http.StatusOK, h.play("api-write"))
	if item := h.body(http.StatusOK, h.play("api-read")); !bytes.Contains(item, []byte("Where is my refund?")) {
		t.Errorf("read %s", item)
	}

	var verification dataset.Job
	h.call(http.StatusOK, "POST", "/projects/default/read/datasets/support/verifications", "", nil)
	h.play("jobs-job")
	if h.call(http.StatusOK, "GET", "/projects/default/read/datasets/support/jobs/"+h.job.ID, "", &verification); verification.Status != dataset.JobDone {
		t.Errorf("the job is %+v", verification)
	}

	start := jsonval.Encode(eval.Request{Name: "s", Suite: "dataset: support@draft\nagent: {target: web}\nevaluators: [{type: contains, value: ok}]"})
	for _, c := range []struct {
		samples []string
		status  eval.Status
		reason  string
	}{
		{[]string{"worker-work", "worker-finish"}, eval.Completed, ""},
		{[]string{"worker-stop", "worker-work", "worker-finish"}, eval.Stopped, "Sandbox.Timedout: Task timed out"},
		{[]string{"worker-abort"}, eval.Stopped, "threshold was exceeded"},
		{[]string{"jobs-reconcile"}, eval.Stopped, "TIMED_OUT"},
	} {
		var run eval.Run
		h.call(http.StatusOK, "POST", "/projects/default/run/datasets/support/runs", string(start), nil)
		if plan := h.play("worker-plan"); !bytes.Contains(plan, fmt.Appendf(nil, `"lanes":[{"uid":%q,"run":%q,"lane":0}]`, h.run.UID, h.run.Run)) {
			t.Errorf("the plan is %s", plan)
		}
		for _, name := range c.samples {
			h.play(name)
		}
		h.call(http.StatusOK, "GET", "/projects/default/read/datasets/support/runs/"+h.run.Run, "", &run)
		if run.Status != c.status || (run.Verdict == eval.Pass) != (c.reason == "") || !strings.Contains(strings.Join(run.Reasons, ""), c.reason) {
			t.Errorf("after %q the run is %s, %s: %q", c.samples, run.Status, run.Verdict, run.Reasons)
		}
	}
	if plan := h.play("worker-plan"); !bytes.Contains(plan, []byte(`"lanes":[]`)) {
		t.Errorf("a Map cannot read the plan of a finished run: %s", plan)
	}

	h.play("jobs-sweep")
	if n, err := h.store.DeleteFolder(t.Context(), "sweep/"); n != 1 || err != nil {
		t.Errorf("the sweep left %d lists of suspects: %v", n, err)
	}

	samples, err := os.ReadDir(filepath.Join(testenv.Root(), "events"))
	h.must(err)
	for _, sample := range samples {
		if name := sample.Name(); h.functions[strings.Split(name, "-")[0]] != nil && !h.played[name] {
			t.Errorf("%s was not run", name)
		}
	}
}

func TestTheAPIRefusesWhatTheGatewayShouldNotHaveSent(t *testing.T) {
	h := newHandlers(t)
	const path = "/projects/default/read/datasets/support"
	h.call(http.StatusForbidden, "GET", path, "", nil, func(e *events.APIGatewayProxyRequest) { e.RequestContext.Identity.UserArn = "" })
	h.call(http.StatusBadRequest, "GET", path, "not base64", nil, func(e *events.APIGatewayProxyRequest) { e.IsBase64Encoded = true })
	for _, rest := range []string{"%2Fitems", "/../other", "/", "/%zz", "?x/items", "#/items"} {
		h.call(http.StatusBadRequest, "GET", path+rest, "", nil)
	}
}
