package describe_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/tests/clitest"
)

func stats(c *clitest.CLI, line string) dataset.Stats {
	c.T.Helper()
	return clitest.JSON[dataset.Stats](c, 0, strings.Fields("dataset stats "+line)...)
}

func want[T any](t *testing.T, got T, text string) {
	t.Helper()
	if fmt.Sprint(got) != text {
		t.Errorf("got %v, want %s", got, text)
	}
}

func TestBalanceDuplicatesAndGroundTruth(t *testing.T) {
	c := clitest.New(t)
	c.Publish("d",
		`{"scenario_id":"a","turns":[{"input":"Hello there","expected_response":"Hi"}],"metadata":{"category":"greeting","tags":["x","y"],"ticket":"1"}}`,
		`{"scenario_id":"b","input":" hello  THERE","metadata":{"category":"greeting","tags":["x"],"ticket":"2"}}`,
		`{"scenario_id":"c","turns":[{"input":"Hello"},{"input":"there"}],"expected_trajectory":[],"metadata":{"category":"refund"}}`,
		`{"scenario_id":"e","input":"Hello there","actor_profile":{"context":"New","goal":"Greet"},"assertions":["Greets"]}`)
	c.Must("item", "delete", "d", "b")
	s := stats(c, "d@1")
	want(t, s.Balance, "[{category [{greeting 2} {refund 1}] 1 0} {tags [{x 2} {y 1}] 2 0}]")
	want(t, s.Duplicates, "{1 [{b same as a}]}")
	want(t, s.NoGroundTruth, "{1 [{b }]}")
	want(t, s.Simulated, "1")
	want(t, stats(c, "d --by ticket").Balance, "[{ticket [{1 1}] 2 0}]")
	c.Exits(0, strings.Fields("dataset stats d@1"), "greeting  2  50%", "No run has completed")
	c.Exits(2, strings.Fields("dataset stats d --by catgory"), `did you mean "category"`)
}

func TestATableIsReadThroughItsRoles(t *testing.T) {
	c := clitest.New(t)
	c.Must("dataset", "create", "d", "--key", "id", "--from", c.File("rows.csv", "id,question,answer,topic\na,Why?,Because,x\nb,Why?,,x\nc,How?,So,y\n"))
	if s := stats(c, "d"); s.Duplicates.Count != 0 || s.NoGroundTruth.Count != 0 || len(s.Notes) != 1 {
		t.Errorf("without roles: %+v", s)
	}
	s := stats(c, "d --by topic --column input=question --column reference_output=answer")
	want(t, s.Balance, "[{topic [{x 2} {y 1}] 0 0}]")
	want(t, s.Duplicates, "{1 [{b same as a}]}")
	want(t, s.NoGroundTruth, "{1 [{b }]}")
	c.Exits(2, strings.Fields("dataset stats d --column input=nothing"), `no column "nothing"`)
}

func TestPastRunsShowWhatIsFlakyAndWhatNeverPassed(t *testing.T) {
	var calls atomic.Int64
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); {
		case strings.Contains(string(body), "broken"):
			w.WriteHeader(http.StatusInternalServerError)
		case strings.Contains(string(body), "good") || strings.Contains(string(body), "flaky") && calls.Add(1)%2 == 0:
			fmt.Fprint(w, "yes")
		default:
			fmt.Fprint(w, "no")
		}
	}))
	defer agent.Close()
	c := clitest.New(t)
	item := func(id, input string) string { return fmt.Sprintf(`{"scenario_id":%q,"input":%q}`, id, input) }
	c.Publish("d", item("good", "good"), item("flaky", "flaky"), item("bad", "bad"), item("broken", "broken"), item("edited", "good once"), item("gone", "bad too"))
	suite := c.File("suite.yaml", "dataset: d@draft\ntrials: 2\nagent: {url: "+agent.URL+"}\nevaluators: [{type: contains, value: 'yes'}]\n")
	clitest.JSON[eval.Run](c, 1, "eval", suite)
	c.Must("item", "edit", "d", "edited", item("edited", "now bad"))
	c.Must("item", "delete", "d", "gone")
	c.Exits(1, []string{"run", "retry", clitest.JSON[eval.Run](c, 1, "eval", suite).ID})
	s := stats(c, "d")
	want(t, s.Runs, "2")
	want(t, s.Flaky, "{1 [{flaky passed 2 of 4 attempts; mixed in 2 of 2 runs}]}")
	want(t, s.NeverPassed, "{2 [{bad failed 4 of 4 attempts in 2 runs} {edited failed 2 of 2 attempts in 1 runs}]}")
	want(t, stats(c, "d --runs 1").Runs, "1")
}
