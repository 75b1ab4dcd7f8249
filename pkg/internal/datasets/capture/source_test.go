package capture_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/local"
	"evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/tests/testenv"
	"evalgate/pkg/internal/trace/cloudwatch/cloudwatchtest"
	"evalgate/pkg/internal/trace/tracetest"
)

// production has a short session now, a long one that ended ten minutes ago, and one from last week.
func production(t *testing.T) *cloudwatchtest.Logs {
	logs, aws, now := &cloudwatchtest.Logs{}, attempttest.Start(t), time.Now()
	aws.Fallback = logs
	testenv.SealAWS(t, aws.URL)
	long := refund("long")
	long[0].Start, long[1].Start, long[1].Trace = now.Add(-2*time.Hour), now.Add(-10*time.Minute), "5759e988bd862e3fe1be46a994272793"
	for _, turn := range append(long,
		tracetest.Turn{Session: "short", Start: now.Add(-time.Minute), Input: "Hours?", Output: "9 to 5"},
		tracetest.Turn{Session: "old", Start: now.AddDate(0, 0, -6), Input: "Open?", Output: "Yes"}) {
		spans, events := turn.Split(tracetest.Traceloop)
		logs.Put("aws/spans", turn.Start, spans...)
		logs.Put("runtime", turn.Start, events...)
	}
	healthCheck := tracetest.Turn{Session: "ping", Start: now}.Unified(tracetest.Strands)[0]
	logs.Put("aws/spans", now, healthCheck, []byte(`{"attributes":{"session.id":"an \"odd\" one"}}`))
	return logs
}

func TestLogsAreCapturedByIDWindowAndFilter(t *testing.T) {
	c := withDataset(t)
	logs := production(t)
	const from = "capture d --dry-run --log-group aws/spans --log-group runtime "
	for flags, want := range map[string]string{
		"":                       "short:1 long:2",
		"--since 7d":             "short:1 long:2 old:1",
		"--since 30m --until 5m": "long:2",
		"--limit 1":              "short:1",
		"--session long,long":    "long:2",
		"--trace 1-5759e988-bd862e3fe1be46a994272793": "long:2",
		"--errors":            "long:2",
		"--tool find_order":   "long:2",
		"--tool order":        "",
		"--min-tokens 330":    "long:2",
		"--min-tokens 331":    "",
		"--slower-than 999ms": "short:1 long:2",
		"--slower-than 1s":    "",
	} {
		var got []string
		for _, item := range clitest.JSON[dataset.Staging](c, 0, words(from+flags)...).Preview {
			got = append(got, fmt.Sprint(item.Provenance.Session, ":", len(item.Provenance.Traces)))
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: got %q, want %s", flags, got, want)
		}
	}
	c.Exits(1, words(from+"--session old"), "look further back")
	c.Exits(1, words(from+"--session ping"), "has no agent span")
	c.Exits(2, words("capture d --log-group typo"), "no log group typo")
	logs.Refuse("StartQuery", "AccessDeniedException")
	c.Exits(2, words(from), "allow logs:StartQuery")
}

func TestAStackReadsOnlyItsTargetsLogsAndOnlyAsAdmin(t *testing.T) {
	c := clitest.New(t)
	logs := production(t)
	stack, err := local.Open(c.Home, func(config *app.Config) {
		config.Deployed, config.Projects = true, map[string]deployment.Project{
			"default": {Targets: map[string]deployment.Target{"prod": {LogGroups: []string{"aws/spans", "runtime"}}, "quiet": {}}},
			"other":   {Models: []string{"m"}, Targets: map[string]deployment.Target{"theirs": {LogGroups: []string{"private"}}}},
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(stack.Handler)
	t.Cleanup(func() {
		server.Close()
		if err := stack.Close(); err != nil {
			t.Error(err)
		}
	})
	c.Endpoint = server.URL
	c.Must("dataset", "create", "d")
	for line, want := range map[string]string{
		"capture d --log-group private":                        "projects.default.targets.NAME.logGroups",
		"capture d --target prod --log-group private":          "logGroups",
		"capture d --target quiet":                             "logGroups",
		"capture d --target theirs":                            `no target "theirs"`,
		"capture d --target prod --propose m":                  "projects.default.models",
		"capture d --propose m " + spanFile(c, refund("s")...): "projects.default.models",
		"dataset synthesize d --model m --describe shop":       "projects.default.models",
	} {
		c.Exits(2, words(line), want)
	}
	response, err := http.Post(server.URL+"/projects/default/edit/datasets/d/captures", "application/json", strings.NewReader(`{"target":"prod"}`))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 4 || len(logs.Queries()) > 0 {
		t.Errorf("the edit route answered %d, and the refused requests made %d queries", response.StatusCode, len(logs.Queries()))
	}
	if staging := capture(c, 0, "--target", "prod"); staging.Count != 2 {
		t.Errorf("staging: %+v", staging)
	}
}

func TestAFailedSimulationBecomesAScriptThatFailsAgain(t *testing.T) {
	c, aws := withDataset(t), attempttest.Start(t)
	testenv.SealAWS(t, aws.URL)
	aws.AddModel("actor", attempttest.Actor("Refund me, at ana@example.com"))
	aws.AddModel("agent", attempttest.Script(attempttest.Answer{Text: "No."}))
	aws.AddModel("judge", attempttest.Judge(func(claim, _ string) bool { return claim == "Replies" }))
	c.Publish("sim",
		`{"scenario_id":"angry","input":"Hello","actor_profile":{"context":"Cross","goal":"A refund"},"assertions":["Refunds"],"metadata":{"priority":"critical"}}`,
		`{"scenario_id":"fine","turns":[{"input":"Hi"}],"assertions":["Replies"]}`)
	suite := func(ref string) string {
		return c.File("suite.yaml", "dataset: "+ref+"\ntrials: 2\nagent: {model: agent}\njudge: {model: judge}\nactor: {model: actor}\n")
	}
	run := clitest.JSON[eval.Run](c, 1, "eval", suite("sim"))
	staging := capture(c, 0, "--run", run.ID, "--accept")
	if p := staging.Preview[0].Provenance; staging.Count != 1 || staging.Duplicates != 1 || p.Source != run.ID || p.Scenario != "angry" || p.Trial != 1 {
		t.Fatalf("staging: %+v", staging)
	}
	item := draft(c)[0]
	wantFields(t, item, map[string]string{"actor_profile": "", "assertions": `["Refunds"]`, "metadata": `{"priority":"critical","origin":"captured"}`})
	if !strings.Contains(c.Must("dataset", "export", "d"), `"turns":[{"input":"Hello"},{"input":"Refund me, at [EMAIL_`) {
		t.Errorf("item: %s", item.Data)
	}
	if again := clitest.JSON[eval.Run](c, 1, "eval", suite("d@draft")); again.Failed != 2 {
		t.Errorf("the captured scenario: %+v", again.Tally)
	}
	c.Exits(0, words("capture sim --attempt 2 --run", run.ID), "says the same as item fine")
}

func TestARuntimesCaptureLeavesOutOtherAgentsSpans(t *testing.T) {
	const arn = "arn:aws:bedrock-agentcore:us-east-1:123456789012:runtime/"
	stack := localtest.Open(t, func(config *app.Config) {
		config.Deployed, config.Projects = true, map[string]deployment.Project{
			"default": {Targets: map[string]deployment.Target{"prod": {Runtime: arn + "shop-1", LogGroups: []string{"aws/spans"}}}},
		}
	})
	logs := production(t)
	for _, id := range []string{"shop-1", "shop-12"} {
		turn := tracetest.Turn{Session: id, Start: time.Now().Add(-time.Minute), Input: "Asked of " + id, Output: "Yes"}
		for _, span := range turn.Unified(tracetest.Strands) {
			logs.Put("aws/spans", turn.Start, append([]byte(`{"resource":{"attributes":{"cloud.resource_id":"`+arn+id+`/runtime-endpoint/DEFAULT:DEFAULT"}},`), span[1:]...))
		}
	}
	stack.Fill(t, "d", nil)
	localtest.Must(stack.Client.CaptureLogs(t.Context(), "d", dataset.LogCapture{Target: "prod"}))(t)
	if staged := localtest.All(t, stack.Client.Staged(t.Context(), "d", "")); len(staged) != 1 || !strings.Contains(string(staged[0].Data), `"Asked of shop-1"`) {
		t.Fatalf("staged %+v", staged)
	}
}
