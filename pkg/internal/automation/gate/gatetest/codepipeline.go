package gatetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/store"
)

// The artifact bucket, and the credentials that each job carries for it.
const (
	Bucket       = "artifacts"
	AccessKey    = "JOBACCESSKEY"
	SecretKey    = "job-secret-key"
	SessionToken = "job-session-token"
)

// Gate is the function that the sample events name, and Pipeline has every action.
const (
	Gate     = "Evalgate-EvalgateGaterelease"
	Pipeline = "shop"
)

// Action is a pipeline's Lambda action.
type Action struct {
	// Function defaults to Gate.
	Function   string
	Parameters string
	// Input and Output are keys in Bucket, or empty.
	Input, Output string
	// Execution, unless empty, is one of Pipeline's, which then lists the action.
	Execution string
}

// Result is how a job was settled.
type Result struct {
	JobID, ContinuationToken string
	OutputVariables          map[string]string
	ExecutionDetails         struct{ Summary, ExternalExecutionID string }
	FailureDetails           *struct{ Type, Message, ExternalExecutionID string }
}

// Passed reports whether the stage goes on.
func (r Result) Passed() bool { return r.FailureDetails == nil && r.ContinuationToken == "" }

// ExpectFailure fails the test unless the action failed in that way, with each of texts in its message.
func (r Result) ExpectFailure(t testing.TB, kind string, texts ...string) {
	t.Helper()
	if r.FailureDetails == nil || r.FailureDetails.Type != kind {
		t.Fatalf("got %s, want a failure of type %s", jsonval.Encode(r), kind)
	}
	for _, text := range texts {
		if !strings.Contains(r.FailureDetails.Message, text) {
			t.Errorf("the message lacks %q:\n%s", text, r.FailureDetails.Message)
		}
	}
}

// Event returns a new job's id and its event.
func (a Action) Event(token string) (id string, event []byte) {
	artifacts := func(key string) []object {
		if key == "" {
			return []object{}
		}
		return []object{{"name": key, "revision": nil, "location": object{"type": "S3", "s3Location": object{"bucketName": Bucket, "objectKey": key}}}}
	}
	id = store.NewID()
	data := object{
		"actionConfiguration": object{"configuration": object{"FunctionName": cmp.Or(a.Function, Gate), "UserParameters": a.Parameters}},
		"inputArtifacts":      artifacts(a.Input), "outputArtifacts": artifacts(a.Output), "continuationToken": token,
		"artifactCredentials": object{"accessKeyId": AccessKey, "secretAccessKey": SecretKey, "sessionToken": SessionToken},
	}
	if a.Execution != "" {
		data["pipelineContext"] = object{"pipelineName": Pipeline, "pipelineExecutionId": a.Execution, "stage": object{"name": "Staging"}, "action": object{"name": "Evaluate"}}
	}
	return id, jsonval.Encode(object{"CodePipeline.job": object{"id": id, "data": data}})
}

// Open makes an event's job one that CodePipeline knows. It returns the event as the function gets it: without the
// pipelineContext, which only GetJobDetails gives.
func (s *AWS) Open(t testing.TB, event []byte) []byte {
	t.Helper()
	var whole struct {
		Job json.RawMessage `json:"CodePipeline.job"`
	}
	var job struct {
		ID   string                     `json:"id"`
		Data map[string]json.RawMessage `json:"data"`
	}
	if err := json.Unmarshal(event, &whole); err != nil || json.Unmarshal(whole.Job, &job) != nil {
		t.Fatalf("%s is not a job's event: %v", event, err)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.details[job.ID] = whole.Job
	s.list(job.ID, jsonval.Encode(job.Data))
	delete(job.Data, "pipelineContext")
	return jsonval.Encode(map[string]any{"CodePipeline.job": job})
}

// Withhold leaves these fields of a job's data out of GetJobDetails from now on.
func (s *AWS) Withhold(fields ...string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.withheld = fields
}

func (s *AWS) describe(w http.ResponseWriter, body []byte) {
	var in struct{ JobID string }
	var job struct {
		Data map[string]json.RawMessage `json:"data"`
	}
	if json.Unmarshal(body, &in) != nil || json.Unmarshal(s.details[in.JobID], &job) != nil {
		refuse(w, http.StatusBadRequest, "JobNotFoundException", "there is no such job")
		return
	}
	for _, field := range s.withheld {
		delete(job.Data, field)
	}
	answer(w, map[string]json.RawMessage{"jobDetails": jsonval.Encode(job)})
}

// Result returns a job's result, and fails the test if it has none.
func (s *AWS) Result(t testing.TB, job string) Result {
	t.Helper()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	result, settled := s.jobs[job]
	if !settled {
		t.Fatalf("job %s was not answered", job)
	}
	return result
}

// Play sends an action's jobs to invoke, from the one with token on, until one passes or fails.
func (s *AWS) Play(t testing.TB, a Action, token string, invoke func(event []byte)) Result {
	t.Helper()
	for began := time.Now(); time.Since(began) < 2*time.Minute; time.Sleep(time.Since(began) / 4) {
		id, event := a.Event(token)
		invoke(s.Open(t, event))
		result := s.Result(t, id)
		if token = result.ContinuationToken; token == "" {
			return result
		}
	}
	t.Fatal("the action did not end")
	return Result{}
}

// settle refuses what CodePipeline's API reference says it does.
func (s *AWS) settle(w http.ResponseWriter, body []byte) {
	var r Result
	err := json.Unmarshal(body, &r)
	within := func(text string, least, most int) bool {
		return utf8.RuneCountInString(text) >= least && utf8.RuneCountInString(text) <= most
	}
	_, settled := s.jobs[r.JobID]
	switch {
	case err != nil || !within(r.ContinuationToken, 0, 2048) || r.ContinuationToken != "" && r.OutputVariables != nil,
		r.FailureDetails == nil && !within(r.ExecutionDetails.Summary, 1, 2048),
		r.FailureDetails != nil && (r.FailureDetails.Type == "" || !within(r.FailureDetails.Message, 1, 5000)):
		refuse(w, http.StatusBadRequest, "ValidationException", "the result is outside the limits")
	case s.details[r.JobID] == nil:
		refuse(w, http.StatusBadRequest, "JobNotFoundException", "there is no such job")
	case settled || s.actions[r.JobID] != nil && s.actions[r.JobID].status != "InProgress":
		refuse(w, http.StatusBadRequest, "InvalidJobStateException", "the job has a result, or was abandoned")
	default:
		s.jobs[r.JobID] = r
		s.show(r)
		answer(w, struct{}{})
	}
}

// Artifact returns an object of Bucket, after storing content there unless that is nil.
func (s *AWS) Artifact(key string, content []byte) []byte {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if content != nil {
		s.artifacts[key] = content
	}
	return s.artifacts[key]
}

// serveArtifact admits only the job's credentials, and like a pipeline's bucket only uploads encrypted with KMS.
func (s *AWS) serveArtifact(w http.ResponseWriter, r *http.Request, body []byte) {
	key := strings.TrimPrefix(r.URL.Path, "/"+Bucket+"/")
	ours := strings.Contains(r.Header.Get("Authorization"), "="+AccessKey+"/") && r.Header.Get("X-Amz-Security-Token") == SessionToken
	switch {
	case ours && r.Method == http.MethodGet && s.artifacts[key] != nil:
		_, _ = w.Write(s.artifacts[key])
	case ours && r.Method == http.MethodPut && r.Header.Get("X-Amz-Server-Side-Encryption") == "aws:kms" && !s.down["s3"]:
		s.artifacts[key] = body
	default:
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, "<Error><Code>AccessDenied</Code><Message>refused %s</Message></Error>", SessionToken)
	}
}
