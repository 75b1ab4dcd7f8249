//go:build e2e

package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	market "evalgate/examples/market-trends/agent"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/tests/testenv"
)

func example(name string) string {
	return filepath.Join(testenv.Root(), "examples", "market-trends", name)
}

func TestTheStackGivesTheSameResultsAsLocalMode(t *testing.T) {
	type results struct {
		Digest, Export string
		Runs           []eval.Summary
		Attempts       [][]eval.Attempt
	}
	tell := func(u user) (r results) {
		u.must("dataset", "create", "market_trends", "--from", example("scenarios.jsonl"))
		r.Digest = ask[dataset.Version](u, 0, "dataset", "publish", "market_trends").Digest
		r.Export = u.must("dataset", "export", "market_trends@1")
		text, err := os.ReadFile(example("suite.yaml"))
		if err != nil {
			t.Fatal(err)
		}
		// The faulty agent leaks from one session into the next, so the order has to be the same.
		suite := u.file("suite.yaml", "concurrency: 1\n%s", text)
		for code, faulty := range []bool{false, true} {
			stack.play(t, market.New(faulty), "/web")
			run := ask[eval.Run](u, code, "eval", suite, "--agent", stack.agents.URL+"/web")
			attempts := ask[[]eval.Attempt](u, 0, "run", "attempts", run.ID)
			for i := range attempts {
				attempts[i].LatencyMS = 0
			}
			run.Latency = eval.Latency{}
			r.Runs, r.Attempts = append(r.Runs, run.Summary), append(r.Attempts, attempts)
		}
		return r
	}
	u := newUser(t)
	deployed, local := tell(u), tell(u.local())
	if len(local.Attempts[1]) == 0 || !reflect.DeepEqual(deployed, local) {
		t.Errorf("deployed:\n%+v\nlocal:\n%+v", deployed, local)
	}

	var scenario struct{ Turns []struct{ Input string } }
	log, err := os.ReadFile(stack.log.Name())
	if err != nil || json.NewDecoder(strings.NewReader(local.Export)).Decode(&scenario) != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(log), `"step":"work"`) || strings.Contains(string(log), scenario.Turns[0].Input) {
		t.Error("the functions' logs should name steps, and hold no scenario's text")
	}
}

func TestRunsAreApprovedRetriedAndRescored(t *testing.T) {
	u := newUser(t)
	u.publish("family", 3, 1)
	suite := u.suite("family", "web")
	unreachable := ask[eval.Run](u, 3, "eval", suite)
	stack.play(t, &agent{}, "/web")
	retried := ask[eval.Run](u, 0, "run", "retry", unreachable.ID)
	u.must("run", "approve", retried.ID)
	if run := ask[eval.Run](u, 0, "eval", suite, "--baseline", "approved"); run.Comparison == nil || run.Comparison.Baseline != retried.ID {
		t.Errorf("compared as %+v", run.Comparison)
	}
	stricter := u.file("stricter.yaml", "dataset: family\nagent: {target: web}\nevaluators: [{type: contains, value: perfect}]")
	if run := ask[eval.Run](u, 1, "run", "rescore", retried.ID, stricter); run.Failed != 3 {
		t.Errorf("rescored as %+v", run.Tally)
	}
	u.must("run", "export", retried.ID, "-o", "results.xlsx")
}

func TestALaptopsAgentIsTestedOnTheTeamsVersion(t *testing.T) {
	u := newUser(t)
	stack.play(t, &agent{}, "/laptop")
	u.publish("team", 3, 1)
	suite := u.file("s.yaml", "dataset: team@1\nagent: {url: %q}\nevaluators: [{type: contains, value: ok}]", stack.agents.URL+"/laptop")
	u.exits(2, "targets", "eval", suite)
	expectPassed(t, ask[eval.Run](u, 0, "eval", suite, "--here"), 3, 0)
	if runs := ask[[]eval.Run](u, 0, "run", "list", "--dataset", "team"); len(runs) != 0 {
		t.Errorf("the stack has %d runs", len(runs))
	}
}

func TestASpreadsheetGoesInIsChangedAndComesOut(t *testing.T) {
	u := newUser(t)
	u.must("dataset", "create", "faq", "--key", "id", "--from", u.file("faq.csv", "id,question,answer\n007,\"价格, please\",1.50\nb,=1+1,2.25\n"))
	u.must("dataset", "publish", "faq")
	u.must("column", "add", "faq", "priority", "--type", "int", "--default", "3")
	u.must("dataset", "export", "faq", "-o", "faq.xlsx")
	u.must("dataset", "create", "faq_copy", "--from", "faq.xlsx")
	got := u.must("dataset", "export", "faq_copy")
	if got != u.must("dataset", "export", "faq") || !strings.Contains(got, `"价格, please"`) || !strings.Contains(got, `"priority":3`) {
		t.Errorf("the copy is\n%s", got)
	}
	u.exits(0, `"changed": 2`, "dataset", "diff", "faq@1", "faq@draft", "--json")
	u.must("dataset", "verify", "faq")
	u.must("dataset", "restore", "faq@1")
	u.must("media", "add", "faq", u.file("dot.gif", "GIF89a\x01\x00\x01\x00\x00\x00\x00;"))
	u.must("dataset", "delete", "faq_copy", "--yes")
	if answer := stack.invoke(stack.function("Jobs"), []byte(`{"task":"sweep"}`)); answer.failed {
		t.Errorf("the sweep failed: %s", answer.body)
	}
}

func TestADatasetLargerThanALambdaPayloadMovesWhole(t *testing.T) {
	// Quotes double when JSON is put inside JSON.
	u, text := newUser(t), strings.Repeat(`\"`, 400_000)
	var lines []string
	for i := range 12 {
		lines = append(lines, fmt.Sprintf(`{"scenario_id":"s%d","turns":[{"input":"%s"}]}`+"\n", i, text))
	}
	u.must("dataset", "create", "large", "--from", u.file("first.jsonl", "%s", strings.Join(lines[:8], "")))
	u.must("item", "add", "large", "--file", u.file("rest.jsonl", "%s", strings.Join(lines[8:], "")))
	if got := u.must("dataset", "export", "large"); got != strings.Join(lines, "") {
		t.Errorf("%d bytes came back", len(got))
	}
	if items := ask[[]json.RawMessage](u, 0, "item", "list", "large"); len(items) != len(lines) {
		t.Errorf("%d items are listed", len(items))
	}
}
