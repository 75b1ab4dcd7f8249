package managed_test

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"evalgate/pkg/internal/front/serve/servetest"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/tests/testenv"
)

// standIn is the managed service as it is documented: signed, asynchronous, paged, bounded, and with ids of its own.
type standIn struct {
	sync.Mutex
	datasets []*held
	writes   int
	// denied is the end of a path that is refused, and failing one whose write fails after it is accepted.
	denied, failing string
}

type held struct {
	name, description, failure string
	tags                       map[string]string
	// versions starts with the draft.
	versions [][]jsonval.Object
	busy     bool
}

type wireRequest struct {
	DatasetName, Description, DatasetVersion, NextToken string
	Tags                                                map[string]string
	Source                                              struct {
		InlineExamples struct{ Examples []json.RawMessage }
	}
	Examples   []json.RawMessage
	ExampleIDs []string
}

type body = map[string]any

func refusal(status int, kind, message string) (int, body) {
	return status, body{"__type": kind + "Exception", "message": message}
}

func start(t *testing.T) (*clitest.CLI, *standIn) {
	c, s := clitest.New(t), &standIn{}
	server := httptest.NewServer(servetest.Signed("bedrock-agentcore", s))
	t.Cleanup(server.Close)
	testenv.SealAWS(t, server.URL)
	return c, s
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.Lock()
	defer s.Unlock()
	text, _ := io.ReadAll(r.Body)
	in := wireRequest{DatasetVersion: r.URL.Query().Get("datasetVersion")}
	status, out := refusal(400, "Validation", "the body is malformed or over 5 MB")
	if len(text) == 0 || len(text) <= 5_000_000 && json.Unmarshal(text, &in) == nil {
		status, out = s.answer(r.URL.Path, in)
	}
	w.WriteHeader(status)
	_, _ = w.Write(jsonval.Encode(out))
}

func (d *held) id() string { return d.name + "-AbCdE12345" }

func (s *standIn) answer(path string, in wireRequest) (int, body) {
	from, _ := strconv.Atoi(in.NextToken)
	page := func(key string, entries []json.RawMessage, size int) (int, body) {
		out := body{key: entries[from:min(from+size, len(entries))]}
		if from+size < len(entries) {
			out["nextToken"] = strconv.Itoa(from + size)
		}
		return 200, out
	}
	switch {
	case s.denied != "" && strings.HasSuffix(path, s.denied):
		return refusal(403, "AccessDenied", "not allowed")
	case path == "/datasets/list":
		entries := []json.RawMessage{}
		for _, d := range s.datasets {
			entries = append(entries, jsonval.Encode(body{"datasetName": d.name, "datasetId": d.id()}))
		}
		return page("datasets", entries, 1)
	case path == "/datasets":
		if !regexp.MustCompile(`^[a-zA-Z]\w{0,47}$`).MatchString(in.DatasetName) || len(in.Description) > 200 || strings.ContainsAny(fmt.Sprint(in.Tags), "&,!") {
			return refusal(400, "Validation", "bad name, description or tag")
		}
		d := &held{name: in.DatasetName, description: in.Description, tags: in.Tags, versions: [][]jsonval.Object{nil}, busy: true}
		s.datasets, s.writes = append(s.datasets, d), s.writes+1
		return 202, body{"datasetId": d.id()}
	}
	id, operation, _ := strings.Cut(strings.TrimPrefix(path, "/datasets/"), "/")
	version, _ := strconv.Atoi(in.DatasetVersion)
	i := slices.IndexFunc(s.datasets, func(d *held) bool { return d.id() == id })
	if i < 0 || version >= len(s.datasets[i].versions) {
		return refusal(404, "ResourceNotFound", "no such dataset or version")
	}
	switch d := s.datasets[i]; {
	case operation == "":
		status := "ACTIVE"
		if d.busy {
			status, d.busy = "UPDATING", false
		} else if d.failure != "" {
			status = "UPDATE_FAILED"
		}
		return 200, body{"datasetName": d.name, "description": d.description, "tags": d.tags, "status": status, "failureReason": d.failure, "exampleCount": len(d.versions[version])}
	case operation == "examples/list":
		entries := []json.RawMessage{}
		for _, example := range d.versions[version] {
			entries = append(entries, example.JSON())
		}
		return page("examples", entries, 300)
	case d.busy:
		return refusal(409, "Conflict", "the dataset is being updated")
	case operation == s.failing:
		d.busy, d.failure = true, "out of disk"
		return 202, body{}
	default:
		d.busy, s.writes = true, s.writes+1
		return d.write(operation, in)
	}
}

func (d *held) write(operation string, in wireRequest) (int, body) {
	draft, examples := slices.Clone(d.versions[0]), append(in.Examples, in.Source.InlineExamples.Examples...)
	if operation == "versions" {
		d.versions = append(d.versions, draft)
		return 202, body{"datasetVersion": strconv.Itoa(len(d.versions) - 1)}
	}
	if n := len(examples) + len(in.ExampleIDs); n < 1 || n > 1000 {
		return refusal(400, "Validation", "send 1 to 1000")
	}
	place := func(id string) int {
		return slices.IndexFunc(draft, func(e jsonval.Object) bool { return jsonval.Text(e.Get("exampleId")) == id })
	}
	for _, id := range in.ExampleIDs {
		if place(id) < 0 {
			return refusal(404, "ResourceNotFound", id)
		}
		draft = slices.Delete(draft, place(id), place(id)+1)
	}
	for _, example := range examples {
		var documented struct {
			ID         string   `json:"scenario_id"`
			Trajectory []string `json:"expected_trajectory"`
			Assertions []string
			Metadata   json.RawMessage
			ExampleID  string
		}
		if json.Unmarshal(example, &documented) != nil || documented.ID == "" || len(documented.Metadata) > 2048 {
			return refusal(400, "Validation", "an example does not meet the schema")
		}
		fields, _ := jsonval.Members(example)
		fields = append(jsonval.Object{{Name: "exampleId", Value: jsonval.Quote(cmp.Or(documented.ExampleID, rand.Text()))}}, fields.Without("exampleId")...)
		if operation == "examples/add" {
			draft = append(draft, fields)
		} else if i := place(documented.ExampleID); i >= 0 {
			draft[i] = fields
		} else {
			return refusal(404, "ResourceNotFound", documented.ExampleID)
		}
	}
	if len(draft) > 1000 {
		return refusal(402, "ServiceQuotaExceeded", "a dataset holds 1000 examples")
	}
	d.versions[0] = draft
	return 202, body{}
}

// hold gives the service a dataset whose draft is these examples.
func (s *standIn) hold(name string, tags map[string]string, examples ...string) {
	s.Lock()
	defer s.Unlock()
	d := &held{name: name, tags: tags, versions: [][]jsonval.Object{nil}}
	for _, example := range examples {
		fields, _ := jsonval.Members([]byte(example))
		d.versions[0] = append(d.versions[0], fields)
	}
	s.datasets = append(s.datasets, d)
}

// draft returns the last dataset's examples without their ids, one a line.
func (s *standIn) draft() (lines string) {
	s.Lock()
	defer s.Unlock()
	for _, example := range s.datasets[len(s.datasets)-1].versions[0] {
		lines += string(example[1:].JSON()) + "\n"
	}
	return lines
}

func (s *standIn) written() int {
	s.Lock()
	defer s.Unlock()
	return s.writes
}

func (s *standIn) misbehave(denied, failing string) {
	s.Lock()
	defer s.Unlock()
	s.denied, s.failing = denied, failing
}
