package gatetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// AWS plays CodePipeline with its artifact bucket, EventBridge, Scheduler and SNS.
type AWS struct {
	mutex    sync.Mutex
	jobs     map[string]Result
	details  map[string]json.RawMessage
	withheld []string
	// actions are by job id, and listed has each once, oldest first. stopped has executions' statuses.
	actions   map[string]*listed
	listed    []*listed
	stopped   map[string]string
	artifacts map[string][]byte
	schedules map[string]Schedule
	events    []Event
	messages  []Message
	down      map[string]bool
	// rejections is how many more entries PutEvents fails.
	rejections int
}

// otherRegion is that of a Stack's bus and topic, and not the Stack's own.
const otherRegion = "eu-west-1"

// Event is an entry that PutEvents accepted.
type Event struct{ Source, DetailType, Detail, EventBusName string }

// Message is one that was published.
type Message struct {
	Subject, Text string
	Attributes    map[string]string
}

// Schedule is as it was last created or updated.
type Schedule struct {
	GroupName, State, ScheduleExpression, ScheduleExpressionTimezone string
	Target                                                           struct {
		Arn, RoleArn, Input string
		DeadLetterConfig    struct{ Arn string }
	}
}

// Payload returns what Scheduler delivers for a time.
func Payload(input string, due time.Time) []byte {
	return []byte(strings.ReplaceAll(input, "<aws.scheduler.scheduled-time>", due.UTC().Format(time.RFC3339)))
}

// NewAWS returns the services with nothing in them.
func NewAWS() *AWS {
	return &AWS{
		jobs: map[string]Result{}, details: map[string]json.RawMessage{}, artifacts: map[string][]byte{},
		schedules: map[string]Schedule{}, down: map[string]bool{}, actions: map[string]*listed{}, stopped: map[string]string{},
	}
}

// Deny makes "sns", uploads to "s3", or an operation of CodePipeline's refuse or work again.
func (s *AWS) Deny(service string, denied bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.down[service] = denied
}

// RejectEntries makes PutEvents fail its next n entries, in successful answers.
func (s *AWS) RejectEntries(n int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.rejections = n
}

// Events returns those of a type whose detail holds text.
func (s *AWS) Events(detailType, text string) []Event {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(s.events), func(e Event) bool { return e.DetailType != detailType || !strings.Contains(e.Detail, text) })
}

// Messages returns those that hold text.
func (s *AWS) Messages(text string) []Message {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(s.messages), func(m Message) bool { return !strings.Contains(m.Text, text) })
}

// Schedules returns them all.
func (s *AWS) Schedules() []Schedule {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Collect(maps.Values(s.schedules))
}

func (s *AWS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch target := r.Header.Get("X-Amz-Target"); {
	case strings.HasPrefix(target, pipelinePrefix):
		s.servePipelines(w, strings.TrimPrefix(target, pipelinePrefix), body)
	case strings.HasSuffix(target, ".PutEvents"):
		s.putEvents(w, r, body)
	case strings.HasPrefix(r.URL.Path, "/schedules/"):
		s.serveSchedule(w, r, body)
	case strings.HasPrefix(r.URL.Path, "/"+Bucket+"/"):
		s.serveArtifact(w, r, body)
	default:
		s.publish(w, r, body)
	}
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("X-Amzn-Errortype", code)
	w.WriteHeader(status)
	answer(w, map[string]string{"__type": code, "Message": message})
}

// inRegion reports whether a request about a resource was sent to that resource's Region.
func inRegion(r *http.Request, resource string) bool {
	return strings.Contains(r.Header.Get("Authorization"), "/"+otherRegion+"/") == strings.Contains(resource, otherRegion)
}

func (s *AWS) putEvents(w http.ResponseWriter, r *http.Request, body []byte) {
	var in struct{ Entries []Event }
	switch err := json.Unmarshal(body, &in); {
	case err != nil || len(in.Entries) != 1:
		refuse(w, http.StatusBadRequest, "ValidationException", "this stand-in takes one entry")
	case !inRegion(r, in.Entries[0].EventBusName):
		refuse(w, http.StatusBadRequest, "ValidationException", "the bus is in another Region")
	case s.rejections > 0:
		s.rejections--
		answer(w, json.RawMessage(`{"FailedEntryCount":1,"Entries":[{"ErrorCode":"InternalFailure","ErrorMessage":"try again"}]}`))
	default:
		s.events = append(s.events, in.Entries...)
		answer(w, json.RawMessage(`{"FailedEntryCount":0,"Entries":[{"EventId":"1"}]}`))
	}
}

func (s *AWS) publish(w http.ResponseWriter, r *http.Request, body []byte) {
	form, _ := url.ParseQuery(string(body))
	m := Message{form.Get("Subject"), form.Get("Message"), map[string]string{}}
	if s.down["sns"] || !inRegion(r, form.Get("TopicArn")) || form.Get("Action") != "Publish" || len(m.Subject) >= 100 || m.Text == "" {
		http.Error(w, "<ErrorResponse><Error><Code>AuthorizationError</Code></Error></ErrorResponse>", http.StatusForbidden)
		return
	}
	for key := range form {
		if entry, isName := strings.CutSuffix(key, ".Name"); isName {
			m.Attributes[form.Get(key)] = form.Get(entry + ".Value.StringValue")
		}
	}
	s.messages = append(s.messages, m)
	fmt.Fprint(w, "<PublishResponse><PublishResult><MessageId>1</MessageId></PublishResult></PublishResponse>")
}

func (s *AWS) serveSchedule(w http.ResponseWriter, r *http.Request, body []byte) {
	var in Schedule
	_ = json.Unmarshal(body, &in) // a deletion has no body
	name := strings.TrimPrefix(r.URL.Path, "/schedules/")
	key := cmp.Or(in.GroupName, r.URL.Query().Get("groupName")) + "/" + name
	_, exists := s.schedules[key]
	switch {
	case len(name) > 64 || in.ScheduleExpressionTimezone != "" && in.ScheduleExpressionTimezone != "UTC" && !strings.Contains(in.ScheduleExpressionTimezone, "/"):
		refuse(w, http.StatusBadRequest, "ValidationException", "Invalid name or timezone")
	case exists && r.Method == http.MethodPost:
		refuse(w, http.StatusConflict, "ConflictException", "it exists")
	case !exists && r.Method != http.MethodPost:
		refuse(w, http.StatusNotFound, "ResourceNotFoundException", "it does not exist")
	case r.Method == http.MethodDelete:
		delete(s.schedules, key)
		answer(w, struct{}{})
	default:
		s.schedules[key] = in
		answer(w, map[string]string{"ScheduleArn": "arn:aws:scheduler:us-east-1:123456789012:schedule/" + key})
	}
}
