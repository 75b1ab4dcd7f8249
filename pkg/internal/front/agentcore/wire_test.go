package agentcore_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"evalgate/pkg/internal/front/agentcore"
	"evalgate/pkg/internal/front/serve/servetest"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/tests/testenv"
)

// answer has the fields of any operation's answer that these tests read.
type answer struct {
	DatasetID, DatasetVersion, DownloadURL, NextToken string
	Examples, Datasets, Versions                      []json.RawMessage
}

func call(t *testing.T, method, url, body string) (a answer) {
	t.Helper()
	if got := servetest.Do(t, method, url, body); got.Status/100 != 2 || json.Unmarshal([]byte(got.Body), &a) != nil {
		t.Fatalf("%s %s: %d %s", method, url, got.Status, got.Body)
	}
	return a
}

func creation(name string, examples ...string) string {
	return fmt.Sprintf(`{"datasetName":%q,"source":{"inlineExamples":{"examples":[%s]}}}`, name, strings.Join(examples, ","))
}

func TestExamplesComeBackAsTheyWentInThroughEitherGeneration(t *testing.T) {
	url, n := servetest.Start(t, clitest.New(t)).URL+"/datasets", 0
	number := rapid.StringMatching(`-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,30})?([eE][+-]?[0-9]{1,3})?`)
	testenv.Check(t, 15, func(r *rapid.T) {
		var sent, want []string
		for i := range rapid.IntRange(1, 7).Draw(r, "examples") {
			rest := fmt.Sprintf(`"zeta":[%s,{}],"scenario_id":"s%d","turns":[{"expectedResponse":%s,"input":"<&>"}]}`,
				number.Draw(r, "number"), i, jsonval.Quote(rapid.String().Draw(r, "text")))
			sent, want = append(sent, "{"+rest), append(want, fmt.Sprintf(`{"exampleId":"s%d",%s`, i, rest))
		}
		n++
		at, size := url+"/"+call(t, "POST", url, creation(fmt.Sprint("d", n), sent...)).DatasetID, rapid.IntRange(1, 8).Draw(r, "page")
		got := map[string]string{"download": servetest.Do(t, "GET", call(t, "GET", at, "").DownloadURL, "").Body}
		for generation, page := range map[string]func(string) answer{
			"GET": func(token string) answer {
				return call(t, "GET", fmt.Sprintf("%s/examples?maxResults=%d&nextToken=%s", at, size, token), "")
			},
			"POST": func(token string) answer {
				return call(t, "POST", at+"/examples/list", fmt.Sprintf(`{"maxResults":%d,"nextToken":%q}`, size, token))
			},
		} {
			var lines []string
			for p := page(""); ; p = page(p.NextToken) {
				for _, example := range p.Examples {
					lines = append(lines, string(example))
				}
				if len(p.Examples) > size {
					r.Fatalf("a page has %d examples", len(p.Examples))
				}
				if p.NextToken == "" {
					break
				}
			}
			got[generation] = strings.Join(lines, "\n")
		}
		for way, text := range got {
			if text != strings.Join(want, "\n") {
				r.Fatalf("%s gave\n%s\nwant\n%s", way, text, strings.Join(want, "\n"))
			}
		}
	})
}

func TestFirstGenerationListsUseTheQuery(t *testing.T) {
	s := servetest.Start(t, clitest.New(t))
	for _, name := range []string{"a", "with-hyphen"} {
		s.CLI.Publish(name, `{"scenario_id":"x","input":"hi"}`, `{"scenario_id":"y","input":"hi"}`)
	}
	first := call(t, "GET", s.URL+"/datasets?maxResults=1", "")
	second := call(t, "GET", s.URL+"/datasets?nextToken="+first.NextToken, "")
	var d answer
	must(0, json.Unmarshal(second.Datasets[0], &d))
	at := s.URL + "/datasets/" + d.DatasetID
	page := call(t, "GET", at+"/examples?maxResults=1&datasetVersion=1", "")
	next := call(t, "GET", at+"/examples?datasetVersion=DRAFT&nextToken="+page.NextToken, "")
	if versions := call(t, "GET", at+"/versions", "").Versions; len(first.Datasets) != 1 || !strings.HasPrefix(d.DatasetID, "with-hyphen-") || len(versions) != 1 || next.DatasetVersion != "1" {
		t.Errorf("datasets %s then %s, versions %s, a second page of %s", first.Datasets, second.Datasets, versions, next.DatasetVersion)
	}
}

func TestMalformedRequestsAreRefused(t *testing.T) {
	s := servetest.Start(t, clitest.New(t))
	for body, want := range map[string]string{
		`{"datasetName":`:                 "CannotParse",
		`[]`:                              "body cannot be a JSON array",
		`{"datasetName":7}`:               "datasetName cannot be a JSON number",
		`{"datasetName":"a","source":{}}`: "either inlineExamples or s3Source",
		creation("a"):                     "has 0 entries",
		creation("a", "null"):             "is null",
		creation("a", `{"input":"hi"}`):   "examples[0].scenario_id",
		creation("a", `{"scenario_id":"a","input":"x","input":"y"}`): "twice",
		creation("a", strings.Repeat("{},", 1000)+"{}"):              "has 1001 entries",
		creation("a", `"`+strings.Repeat("x", 5<<20)+`"`):            "5 MB",
	} {
		if got := servetest.Do(t, "POST", s.URL+"/datasets", body); got.Status != 400 || got.Header.Get("X-Amzn-Errortype") != "ValidationException" || !strings.Contains(got.Body, want) {
			t.Errorf("%.80s: %d %.300s", body, got.Status, got.Body)
		}
	}
	if left := call(t, "GET", s.URL+"/datasets", "").Datasets; len(left) > 0 {
		t.Errorf("left behind: %s", left)
	}
}

func TestADownloadAddressIsForOneDatasetAndFiveMinutes(t *testing.T) {
	var elapsed atomic.Int64
	now := func() time.Time { return time.Unix(1e9+elapsed.Load(), 0) }
	server := httptest.NewServer(agentcore.New(agentcore.Config{Client: clitest.New(t).Client(), Now: now}))
	defer server.Close()
	address := func(name string) string {
		id := call(t, "POST", server.URL+"/datasets", creation(name, `{"scenario_id":"x","input":"hi"}`)).DatasetID
		return call(t, "GET", server.URL+"/datasets/"+id, "").DownloadURL
	}
	a, b := address("a"), address("b")
	signature := func(url string) string { return strings.Split(url, ".")[4] }
	elapsed.Store(299)
	fresh, mixed := servetest.Do(t, "GET", a, ""), servetest.Do(t, "GET", strings.Replace(b, signature(b), signature(a), 1), "")
	elapsed.Store(301)
	if late := servetest.Do(t, "GET", a, ""); fresh.Status != 200 || mixed.Status != 403 || late.Status != 403 {
		t.Errorf("in time %d, with another's signature %d, late %d", fresh.Status, mixed.Status, late.Status)
	}
}

func TestExamplesAreReadFromS3(t *testing.T) {
	bucket := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/tests/a b.jsonl" {
			http.Error(w, "<Error><Code>NoSuchKey</Code></Error>", http.StatusNotFound)
			return
		}
		_, _ = io.WriteString(w, "\uFEFF")
		for i := range 1001 {
			fmt.Fprintf(w, `{"scenario_id":"s%d","input":"hi","n":1.0}`+"\r\n\r\n", i)
		}
	}))
	defer bucket.Close()
	c := clitest.New(t)
	testenv.SealAWS(t, bucket.URL)
	url := servetest.Start(t, c).URL + "/datasets"
	from := func(key string) string {
		return `{"datasetName":"d","source":{"s3Source":{"s3Uri":"s3://tests/` + key + `"}}}`
	}
	if got := servetest.Do(t, "POST", url, from("missing")); got.Status != 400 || !strings.Contains(got.Body, "NoSuchKey") {
		t.Errorf("a missing object: %d %s", got.Status, got.Body)
	}
	call(t, "POST", url, from("a b.jsonl"))
	if n := strings.Count(c.Must("dataset", "export", "d"), `"n":1.0}`); n != 1001 {
		t.Errorf("%d examples arrived", n)
	}
}
