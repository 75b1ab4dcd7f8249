package api_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	lt "evalgate/pkg/internal/local/localtest"
)

func ask(h *lt.Home, method, path, body string, headers ...string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	h.Handler.ServeHTTP(response, request)
	return response
}

func TestEveryRouteIsUnderAnActionAndADataset(t *testing.T) {
	var document struct {
		Paths      map[string]map[string]struct{ Summary string }
		Components struct{ Schemas map[string]json.RawMessage }
	}
	body := ask(lt.Open(t), "GET", "/openapi.json", "").Body.Bytes()
	if err := json.Unmarshal(body, &document); err != nil || len(document.Paths) < 30 {
		t.Fatalf("%d paths, %v", len(document.Paths), err)
	}
	shape := regexp.MustCompile(`^/projects/\{project\}/(read/datasets$|(read|edit|publish|run|approve|admin)/datasets/\{dataset\}(/|$))`)
	for path, operations := range document.Paths {
		for method, operation := range operations {
			if !shape.MatchString(path) || operation.Summary == "" {
				t.Errorf("%s %s: %q", method, path, operation.Summary)
			}
		}
	}
	for _, ref := range regexp.MustCompile(`#/components/schemas/(\w+)`).FindAllSubmatch(body, -1) {
		if document.Components.Schemas[string(ref[1])] == nil {
			t.Errorf("schema %s is not defined", ref[1])
		}
	}
}

func TestTheDocumentDescribesNoValueAsBytes(t *testing.T) {
	if document := ask(lt.Open(t), "GET", "/openapi.json", "").Body.String(); strings.Contains(document, "base64") {
		t.Errorf("it has %.200s", document[max(strings.Index(document, "base64")-150, 0):])
	}
}

func TestABodyOfAnotherTypeIsToldWhatToSend(t *testing.T) {
	response := ask(lt.Open(t), "POST", "/projects/default/edit/datasets/d", "{}", "Content-Type", "application/x-www-form-urlencoded")
	if response.Code != 400 || !strings.Contains(response.Body.String(), "Content-Type: application/json") {
		t.Errorf("%d %s", response.Code, response.Body)
	}
}

func TestRefusalsHaveOneShapeAndTheirStatus(t *testing.T) {
	h := lt.Open(t)
	h.Publish(t, "d", lt.Scenarios(1))
	const items, read = "/projects/default/edit/datasets/d/items", "/projects/default/read/datasets/"
	for name, c := range map[string]struct {
		status             int
		method, path, body string
		headers            []string
	}{
		"encoded slash":       {400, "GET", read + "other%2F..%2Fd", "", nil},
		"encoded letter":      {400, "GET", read + "%64", "", nil},
		"dot segments":        {400, "GET", read + "other/../d", "", nil},
		"trailing slash":      {400, "GET", read + "d/", "", nil},
		"empty segment":       {400, "GET", read + "/d", "", nil},
		"method override":     {400, "GET", read + "d", "", []string{"X-HTTP-Method-Override", "DELETE"}},
		"write under read":    {404, "POST", read + "d/items", "{}", nil},
		"unknown dataset":     {404, "GET", read + "e", "", nil},
		"misspelt field":      {400, "POST", items, `{"delete":["c1"],"dryrun":true}`, nil},
		"misspelt parameter":  {400, "GET", read + "d/items?verzion=1", "", nil},
		"malformed body":      {400, "POST", items, `{"delete":`, nil},
		"oversized body":      {400, "POST", items, strings.Repeat(" ", dataset.MaxBatchBytes+1), nil},
		"oversized upload":    {400, "POST", "/projects/default/edit/datasets/d/files", `{"size":524288001}`, nil},
		"malformed If-Match":  {400, "POST", items, `{"delete":["c1"]}`, []string{"If-Match", `"abc"`}},
		"stale If-Match":      {412, "POST", items, `{"delete":["c1"]}`, []string{"If-Match", `"9"`}},
		"existing dataset":    {409, "POST", "/projects/default/edit/datasets/d", "{}", nil},
		"token of no list":    {400, "GET", read + "d/versions?token=abcd", "", nil},
		"run of no such name": {404, "GET", read + "d/runs/e-20260101000000-00aaaaaa", "", nil},
	} {
		response := ask(h, c.method, c.path, c.body, c.headers...)
		var refusal fault.Error
		if err := json.Unmarshal(response.Body.Bytes(), &refusal); err != nil || response.Code != c.status || refusal.Code.Status() != c.status || refusal.Message == "" {
			t.Errorf("%s: %d %.200s", name, response.Code, response.Body)
		}
	}
	etag := ask(h, "GET", read+"d", "").Header().Get("ETag")
	if written := ask(h, "POST", items, `{"delete":["c1"]}`, "If-Match", etag); etag != `"1"` || written.Header().Get("ETag") != `"2"` {
		t.Fatalf("ETag %s, then %d %s", etag, written.Code, written.Body)
	}
}

func TestTheClientRetriesALostAnswerWithoutWritingTwice(t *testing.T) {
	h := lt.Open(t)
	h.Fill(t, "d", lt.Scenarios(1))
	var calls atomic.Int64
	gateway := httptest.NewServer(http.StripPrefix("/prod", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !strings.Contains(r.Header.Get("Authorization"), "/us-east-1/execute-api/aws4_request"), r.Method == "DELETE":
			http.Error(w, `{"Message":"User is not authorized to perform: execute-api:Invoke"}`, http.StatusForbidden)
		case calls.Add(1) == 1:
			h.Handler.ServeHTTP(httptest.NewRecorder(), r)
			http.Error(w, `{"message":"Endpoint request timed out"}`, http.StatusGatewayTimeout)
		default:
			h.Handler.ServeHTTP(w, r)
		}
	})))
	defer gateway.Close()
	c := lt.Must(client.New(gateway.URL + "/prod/"))(t)
	if v := lt.Must(c.Publish(t.Context(), "d", dataset.Publication{}))(t); v.Number != 1 || len(lt.All(t, c.Versions(t.Context(), "d"))) != 1 {
		t.Fatalf("published %+v", v)
	}
	if _, err := c.DeleteDataset(t.Context(), "d"); fault.CodeOf(err) != fault.Forbidden || !strings.Contains(err.Error(), "execute-api:Invoke") {
		t.Fatalf("the gateway's refusal came back as %v", err)
	}
}
