//go:build e2e

package e2e_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"evalgate/pkg/internal/access/iamtest"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/tests/cost"
)

// play has handler stand in, until the test ends, for AWS services by their signing names, or for targets by "/NAME".
func (s *emulated) play(t *testing.T, handler http.Handler, names ...string) {
	set := func(handler http.Handler) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		for _, name := range names {
			s.handlers[name] = handler
		}
	}
	set(handler)
	t.Cleanup(func() { set(nil) })
}

// playAgentServices stands in for the services that hold agents, models and secrets.
func (s *emulated) playAgentServices(t *testing.T) *attempttest.AWS {
	services := attempttest.New()
	s.play(t, services, "bedrock", "bedrock-agentcore", "lambda", "secretsmanager", "sts")
	return services
}

func (s *emulated) serveAgent(w http.ResponseWriter, r *http.Request) {
	s.mutex.Lock()
	agent := cmp.Or(s.handlers[r.URL.Path], http.NotFoundHandler())
	s.mutex.Unlock()
	agent.ServeHTTP(w, r)
}

// signer returns the access key id and the service of a signed or presigned request.
func signer(r *http.Request) (key, service string) {
	credential, _ := strings.CutPrefix(r.Header.Get("Authorization"), "AWS4-HMAC-SHA256 Credential=")
	if scope := strings.Split(cmp.Or(credential, r.URL.Query().Get("X-Amz-Credential")), "/"); len(scope) >= 5 {
		return scope[0], scope[3]
	}
	return "", ""
}

func (s *emulated) route(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodOptions {
		s.answerPreflight(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	key, service := signer(r)
	s.mutex.Lock()
	who, fake := s.identities[key], s.handlers[service]
	invoked := slices.IndexFunc(s.Functions, func(f *function) bool {
		return service == "lambda" && strings.HasSuffix(r.URL.Path, f.Name+"/invocations")
	})
	s.mutex.Unlock()
	if invoked >= 0 && strings.HasPrefix(r.UserAgent(), "Boto") {
		who = identity{name: "the state machine", policy: &s.Machine.Policy, watch: unwatched}
	}
	if who.policy != nil && !s.authorize(who, service, r, body) {
		http.Error(w, `{"__type":"AccessDeniedException"}`, http.StatusForbidden)
		return
	}
	switch {
	case invoked >= 0 && r.Header.Get("X-Amz-Invocation-Type") == "Event":
		go s.invoke(s.Functions[invoked], body)
		w.WriteHeader(http.StatusAccepted)
	case invoked >= 0:
		answer := s.invoke(s.Functions[invoked], body)
		if answer.failed {
			w.Header().Set("X-Amz-Function-Error", "Unhandled")
		}
		_, _ = w.Write(answer.body)
	case fake != nil:
		fake.ServeHTTP(w, r)
	case who.policy != nil && service == "events": // moto would hand the event to every timer's target
		fmt.Fprint(w, `{"FailedEntryCount":0,"Entries":[{"EventId":"accepted"}]}`)
	case who.policy != nil && service == "sns": // the topic is not the stack's, so moto has none
		fmt.Fprint(w, `<PublishResponse><PublishResult><MessageId>accepted</MessageId></PublishResult></PublishResponse>`)
	default:
		if service == "dynamodb" || service == "s3" {
			s.storage.Lock()
			defer s.storage.Unlock()
		}
		if disposition := r.URL.Query().Get("response-content-disposition"); disposition != "" { // S3 honours it, and moto does not
			w.Header().Set("Content-Disposition", disposition)
		}
		// moto carries on when a caller hangs up, so the lock is held until it has answered.
		ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
		defer cancel()
		httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.moto}).ServeHTTP(w, r.WithContext(ctx))
	}
}

// authorize holds a call to its maker's role, and meters it. A refusal fails the whole test run.
func (s *emulated) authorize(who identity, service string, r *http.Request, body []byte) bool {
	needs := permissions(service, r, body)
	for _, need := range needs {
		if !s.allows(who, need) {
			s.mutex.Lock()
			defer s.mutex.Unlock()
			s.refused = append(s.refused, fmt.Sprintf("%s: %s on %s", who.name, need.Action, need.Resource))
			return false
		}
	}
	who.watch.count(func(u *cost.Usage) {
		switch action := needs[0].Action; {
		case action == "dynamodb:PutItem" || action == "dynamodb:DeleteItem":
			u.WriteRecords(slices.Repeat([]int{len(body) / len(needs)}, len(needs))...)
		case service == "dynamodb":
			u.ReadRecords(4 * 4096) // more than any of the runs here reads at once
		case action == "s3:GetObject":
			u.BlobReads++
		case service == "s3":
			u.BlobWrites++
		}
	})
	return true
}

func regional(service, resource string) string {
	if strings.HasPrefix(resource[strings.IndexAny(resource, ":/")+1:], "arn:") {
		return resource[strings.IndexAny(resource, ":/")+1:]
	}
	return "arn:aws:" + service + ":us-east-1:" + account + ":" + resource
}

// tableCall is what IAM reads of a call to DynamoDB.
type tableCall struct {
	TableName string
	Item      leadingKey
}

type leadingKey struct{ PK struct{ S string } }

// permissions returns all that AWS asks of a call. One that is not known here needs what no role has.
func permissions(service string, r *http.Request, body []byte) (needs []iamtest.Request) {
	var in struct {
		TableName, StateMachineArn, ExecutionArn, SecretID, GroupName, PipelineName string
		TransactItems                                                               []map[string]tableCall
		Item                                                                        leadingKey
		LogGroupIdentifiers                                                         []string
		Entries                                                                     []struct{ EventBusName string }
		Target                                                                      struct{ RoleArn string }
	}
	_ = json.Unmarshal(body, &in) // not every service speaks JSON
	form, _ := url.ParseQuery(string(body))
	target := r.Header.Get("X-Amz-Target")
	operation := cmp.Or(target[strings.LastIndex(target, ".")+1:], form.Get("Action"))
	path := strings.Split(r.URL.EscapedPath()+"///", "/")[1:]
	for i := range path {
		path[i], _ = url.PathUnescape(path[i])
	}
	need := func(action string, resources ...string) {
		for _, resource := range resources {
			needs = append(needs, iamtest.Request{Action: service + ":" + action, Resource: resource})
		}
	}
	switch service {
	case "dynamodb":
		onTable := func(operation string, call tableCall) {
			need(operation, regional(service, "table/"+call.TableName))
			if operation == "PutItem" && strings.Contains(call.TableName, "Drafts") { // the only grant that is by key
				needs[len(needs)-1].Context = map[string]string{"dynamodb:LeadingKeys": call.Item.PK.S}
			}
		}
		for _, item := range in.TransactItems {
			for kind, call := range item {
				onTable(kind+"Item", call)
			}
		}
		if in.TableName != "" {
			onTable(operation, tableCall{in.TableName, in.Item})
		}
	case "s3":
		bucket, object := "arn:aws:s3:::"+path[0], "arn:aws:s3:::"+r.URL.Path[1:]
		var batch struct {
			Object []struct{ Key, VersionId string }
		}
		switch {
		case r.Method == http.MethodPut:
			need("PutObject", object)
		case r.URL.Query().Has("versions"):
			need("ListBucketVersions", bucket)
		case r.Method == http.MethodGet && path[1] != "":
			need("GetObject", object)
			fallthrough // or a missing object would be a refusal
		case r.Method == http.MethodGet:
			need("ListBucket", bucket)
		case r.URL.Query().Has("delete") && xml.Unmarshal(body, &batch) == nil:
			for _, o := range batch.Object {
				if o.VersionId == "" {
					need("DeleteObject", bucket+"/"+o.Key)
				} else {
					need("DeleteObjectVersion", bucket+"/"+o.Key)
				}
			}
		}
	case "lambda":
		need("InvokeFunction", regional(service, "function:"+path[2]))
	case "bedrock":
		model, profile := path[1], ""
		if base, routed := strings.CutPrefix(model, "us."); routed {
			model, profile = base, regional(service, "inference-profile/"+model)
			need("InvokeModel", profile, "arn:aws:bedrock:us-west-2::foundation-model/"+model)
		}
		need("InvokeModel", "arn:aws:bedrock:us-east-1::foundation-model/"+model, regional(service, "project/default"))
		for i := range needs {
			needs[i].Context = map[string]string{"bedrock:InferenceProfileArn": profile}
		}
	case "bedrock-agentcore":
		if path[0] == "evaluations" {
			need("Evaluate", regional(service, "evaluator/"+path[2]))
			break
		}
		action := map[string]string{"invocations": "InvokeAgentRuntime", "stopruntimesession": "StopRuntimeSession"}[path[2]]
		resources := []string{path[1], path[1] + "/runtime-endpoint/" + cmp.Or(r.URL.Query().Get("qualifier"), "DEFAULT")}
		need(action, resources...)
		if r.Header.Get(attempttest.UserHeader) != "" {
			need(action+"ForUser", resources...)
		}
	case "logs":
		for _, group := range in.LogGroupIdentifiers {
			need(operation, regional(service, "log-group:"+group)+":*")
		}
		if operation != "StartQuery" {
			need(operation, "*")
		}
	case "events":
		for _, entry := range in.Entries {
			need(operation, regional(service, "event-bus/"+cmp.Or(entry.EventBusName, "default")))
		}
	case "scheduler":
		action := map[string]string{"GET": "GetSchedule", "POST": "CreateSchedule", "PUT": "UpdateSchedule", "DELETE": "DeleteSchedule"}[r.Method]
		if path[1] == "" {
			need("ListSchedules", "*")
		} else {
			need(action, regional(service, "schedule/"+cmp.Or(in.GroupName, r.URL.Query().Get("groupName"), "default")+"/"+path[1]))
		}
		if in.Target.RoleArn != "" {
			passed := map[string]string{"iam:PassedToService": "scheduler.amazonaws.com"}
			needs = append(needs, iamtest.Request{Action: "iam:PassRole", Resource: in.Target.RoleArn, Context: passed})
		}
	case "codepipeline":
		if in.PipelineName == "" {
			need(operation, "*")
		} else {
			need(operation, regional(service, in.PipelineName))
		}
	case "states", "secretsmanager", "sts", "sns":
		need(operation, cmp.Or(in.StateMachineArn, in.ExecutionArn, in.SecretID, form.Get("RoleArn"), form.Get("TopicArn"), "*"))
	}
	if needs == nil {
		need("Unknown", r.Method+" "+r.URL.Path+" "+operation)
	}
	return needs
}
