package cli_test

import (
	"regexp"
	"strings"
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/tests/clitest"
)

func TestADatasetsLife(t *testing.T) {
	c := clitest.New(t)
	t.Setenv("EVALGATE_AUTHOR", "ci")
	c.Publish("d", `{"scenario_id":"fee","turns":[{"input":"Fee?","expected_response":"12"}],"x":1.50}`, `{"scenario_id":"gone","input":"Hi"}`)
	c.Must("dataset", "update", "d", "--title", "Fees", "--description", "")
	c.Must("dataset", "tag", "d", "team=cards", "stage=new")
	c.Must("dataset", "tag", "d", "--remove", "stage")
	c.Must("item", "edit", "d", "fee", "--set-json", `turns=[{"input":"Fee?","expected_response":"15"}]`)
	c.Must("item", "delete", "d", "gone")
	c.Stdin = "\ufeff[\r\n" + scenarioLines(lt.Scenarios(1)) + "\r\n]"
	c.Must("item", "add", "d")
	c.Exits(0, []string{"dataset", "diff", "d@1", "d"}, `turns[0].expected_response: "12" -> "15"`, "+ c1", "- gone", "1 added, 1 removed, 1 changed")
	c.Must("dataset", "publish", "d", "--label", "1.1.0", "--note", "New fee")
	c.Exits(0, []string{"item", "show", "d@1.1.0", "fee"}, `"x": 1.50`)
	c.Exits(0, []string{"dataset", "versions", "d"}, "1.1.0", "New fee", "ci")
	c.Must("dataset", "restore", "d@1")
	if d := clitest.JSON[dataset.Diff](c, 0, "dataset", "diff", "d@1", "d@draft"); d.Counts != (dataset.Counts{Unchanged: 2}) {
		t.Fatalf("after the restore the diff is %+v", d)
	}
	listed := clitest.JSON[[]dataset.Dataset](c, 0, "dataset", "list", "--tag", "team=cards")
	if len(listed) != 1 || listed[0].Title != "Fees" || len(listed[0].Tags) != 1 || !listed[0].Modified || listed[0].LatestVersion != 2 {
		t.Fatalf("got %+v", listed)
	}
	if log := clitest.JSON[[]dataset.LogEntry](c, 0, "dataset", "log", "d"); len(log) != 11 || log[0].Action != "restore" || log[0].Author != "ci" {
		t.Fatalf("got %+v", log)
	}
	c.Publish("e", `{"scenario_id":"gone","input":"Hi"}`)
	c.Exits(0, []string{"dataset", "diff", "d@1", "e"}, "0 added, 1 removed, 0 changed, 1 unchanged")
	c.Exits(2, []string{"--project", "other", "dataset", "show", "d"}, `project "other" has no dataset`)
	c.Must("dataset", "delete", "d")
	c.Exits(2, []string{"dataset", "show", "d@1"}, "has no dataset")
}

func TestRefusalsExitWithTwoAndSayWhy(t *testing.T) {
	c := clitest.New(t)
	c.Publish("d", scenarioLines(lt.Scenarios(1)))
	bad := c.File("bad.jsonl", "{\"scenario_id\":\"a\",\"input\":\"x\"}\n\n{\"scenario_id\":\"b\",\"input\":\"x\",\"asertions\":[]}\n")
	for want, args := range map[string][]string{
		`did you mean "publish"`:          {"dataset", "pubish", "d"},
		`did you mean "eval"`:             {"evl", "s.yaml"},
		"Usage:":                          {"run"},
		"unknown flag":                    {"dataset", "list", "--tags"},
		"at least one of the flags":       {"dataset", "update", "d"},
		"already exists":                  {"dataset", "create", "d"},
		"start with a letter":             {"dataset", "show", "../d"},
		"versions never change":           {"item", "delete", "d@1", "c1"},
		`line 3, item "b", asertions`:     {"item", "add", "d", "--file", bad},
		"is already in the draft":         {"item", "add", "d", scenarioLines(lt.Scenarios(1))},
		"line 2 is not valid JSON":        {"item", "add", "d", "{}\n{"},
		"stray":                           {"item", "add", "d", `{"scenario_id":"a","input":"x"}}`},
		"an id cannot change":             {"item", "edit", "d", "c1", "--set", "scenario_id=c2"},
		"is at revision 2, not 1":         {"item", "delete", "d", "c1", "--if-match", "1"},
		"is not a run id":                 {"run", "show", "d"},
		"no such file":                    {"eval", "missing.yaml"},
		"name a published version":        {"dataset", "restore", "d"},
		"is not in the draft, so it cann": {"item", "delete", "d", "c1", "c9"},
	} {
		c.Exits(2, args, want)
	}
	if d := clitest.JSON[dataset.Dataset](c, 0, "dataset", "show", "d"); d.Revision != 2 {
		t.Fatalf("a refused command wrote: %+v", d)
	}
	if refusal := clitest.JSON[struct{ Error fault.Error }](c, 2, "item", "add", "d", "-f", bad).Error; refusal.Code != fault.Invalid || refusal.Problems[0].Line != 3 {
		t.Fatalf("got %+v", refusal)
	}
}

func TestUsersTextCannotSteerTheTerminal(t *testing.T) {
	c := clitest.New(t)
	c.Publish("d", `{"scenario_id":"a\u001b[2J\nb","input":"x"}`)
	if out := c.Must("item", "list", "d"); strings.Contains(out, "\x1b") || strings.Count(out, "\n") != 2 {
		t.Fatalf("got %q", out)
	}
}

func TestCompletionOffersDatasetsAndVersions(t *testing.T) {
	c := clitest.New(t)
	c.Publish("support", scenarioLines(lt.Scenarios(1)))
	c.Exits(0, []string{"__complete", "dataset", "publish", "su"}, "support\n")
	c.Exits(0, []string{"__complete", "dataset", "diff", "support", "support@"}, "support@1\n", "support@latest\n")
	c.Exits(0, []string{"completion", "bash"}, "__start_evalgate")
}

func TestEveryCommandHasAnExample(t *testing.T) {
	c := clitest.New(t)
	listed := regexp.MustCompile(`(?m)^  ([a-z]+) +\S`)
	var visit func(path ...string)
	visit = func(path ...string) {
		help := c.Must(append(path, "--help")...)
		_, commands, isGroup := strings.Cut(help, "Available Commands:")
		if !isGroup && !strings.Contains(help, "Examples:") {
			t.Errorf("evalgate %s has no example", strings.Join(path, " "))
		}
		for _, match := range listed.FindAllStringSubmatch(commands, -1) {
			if name := match[1]; name != "help" && name != "completion" {
				visit(append(path[:len(path):len(path)], name)...)
			}
		}
	}
	visit()
}
