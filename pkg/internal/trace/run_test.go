package trace_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/app"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/trace/tracetest"
)

func TestARunScoresTracedCallsAndErrsWithoutATrace(t *testing.T) {
	c := clitest.New(t)
	logs := newRig(t)
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), "untraced") {
			now := time.Now()
			spans, events := research(r.Header.Get("X-Amzn-Bedrock-AgentCore-Runtime-Session-Id"), now).Split(tracetest.Strands)
			logs.Put(spansGroup, now, spans...)
			logs.Put(runtimeGroup, now, events...)
		}
		fmt.Fprint(w, "It is at 1.10.")
	}))
	defer agent.Close()
	c.Publish("d",
		`{"scenario_id":"right","input":"a","expected_trajectory":["identify","get_rate","get_news"]}`,
		`{"scenario_id":"wrong","input":"b","expected_trajectory":["get_rate","identify"]}`,
		`{"scenario_id":"silent","input":"untraced","expected_trajectory":[]}`)
	suite := c.File("suite.yaml", fmt.Sprintf("dataset: d\nagent: {url: %s, traces: {wait: 1s, log_groups: [%s, %s]}}\n", agent.URL, spansGroup, runtimeGroup))
	run := clitest.JSON[eval.Run](c, 1, "eval", suite)
	if run.Tally != (eval.Tally{Passed: 1, Failed: 1, Errors: 1}) || run.Spend.Agent.Input != 600 {
		t.Errorf("tally %+v, spend %+v", run.Tally, run.Spend)
	}
	logs.Refuse("StartQuery", "AccessDeniedException")
	c.Exits(3, []string{"eval", suite}, "allow logs:StartQuery")
}

func TestTracedAttemptsAreScoredWhileOthersStillConverse(t *testing.T) {
	h := lt.Open(t, func(c *app.Config) { c.Pace.Lease = time.Second })
	logs := newRig(t)
	agent := lt.NewAgent(t, func(_ http.ResponseWriter, r *http.Request, turn lt.Turn) string {
		if turn.Prompt == "c2" {
			<-r.Context().Done()
		}
		spans, events := research(turn.Session, time.Now()).Split(tracetest.Strands)
		logs.Put(spansGroup, time.Now(), spans...)
		logs.Put(runtimeGroup, time.Now(), events...)
		return "ok"
	})
	h.Publish(t, "d", lt.Scenarios(2))
	run := lt.Must(h.Client.StartRun(t.Context(), "d", agent.Suite(fmt.Sprintf("  traces: {wait: 1s, log_groups: [%s, %s]}", spansGroup, runtimeGroup))))(t)
	for run.Passed == 0 && run.Status == eval.Running {
		time.Sleep(50 * time.Millisecond)
		run = lt.Must(h.Client.Run(t.Context(), run.ID))(t)
	}
	if run = h.Wait(h.Client.CancelRun(t.Context(), run.ID))(t); run.Status != eval.Cancelled || run.Passed != 1 {
		t.Fatalf("the run is %s with %+v", run.Status, run.Tally)
	}
}
