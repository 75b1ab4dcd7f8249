package managed_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/front/agentcore/managed"
	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/tests/testenv"
)

func line(id, input string) string {
	return fmt.Sprintf(`{"scenario_id":%q,"turns":[{"input":%q}]}`+"\n", id, input)
}

func lines(prefix string, n int, input string) (all string) {
	for i := range n {
		all += line(fmt.Sprint(prefix, i), input)
	}
	return all
}

func fill(c *clitest.CLI, name, content string, flags ...string) {
	c.Must(append([]string{"dataset", "create", name, "--from", c.File(name+".jsonl", content)}, flags...)...)
}

func command(text string) []string { return strings.Fields("dataset " + text) }

func TestAPushAndAPullChangeNothing(t *testing.T) {
	c, s := start(t)
	s.hold("earlier", nil)
	const exact = `{"zeta":{"id":12345678901234567890123,"price":1.10,"huge":1e999,"":[],"none":null},"scenario_id":"a <b>","turns":[{"input":"é\n"}]}` + "\n"
	fill(c, "support", exact, "--description", "Refunds", "--tag", "team=pay", "--tag", "owner=R&D")
	c.Exits(0, command("push support --dry-run"), "Would push to support: 1 added")
	if s.written() > 0 {
		t.Fatal("a dry run wrote")
	}
	c.Exits(0, command("push support --publish"), "version 1", "tag owner: is left out")
	c.Must("item", "add", "support", line("b", "later"))
	c.Exits(0, command("push support --mode append"), "1 added, 0 changed, 0 removed, 1 unchanged")
	for i, source := range []string{"support@1", "support-AbCdE12345@1", "arn:aws:bedrock-agentcore:us-east-1:123456789012:dataset/support-AbCdE12345@1"} {
		name := fmt.Sprint("copy", i)
		c.Must("dataset", "pull", source, name)
		d := clitest.JSON[dataset.Dataset](c, 0, "dataset", "show", name)
		if got := c.Must("dataset", "export", name); got != exact || d.Description != "Refunds" || !maps.Equal(d.Tags, map[string]string{"team": "pay"}) {
			t.Errorf("%s came back as %s with %+v", source, got, d.Spec)
		}
	}
}

func TestAPushOverwritesAndDeletesOnlyWhenTold(t *testing.T) {
	c, s := start(t)
	theirs, ours := line("same", "x")+line("edited", "theirs")+line("theirs", "x"), line("same", "x")+line("edited", "ours")+line("ours", "x")
	fill(c, "theirs", theirs)
	fill(c, "ours", ours)
	c.Must(command("push theirs shared")...)
	before := s.written()
	c.Exits(0, command("push theirs shared"), "3 unchanged")
	c.Exits(2, command("push ours shared"), "1 to add, 1 to change, 1 only there")
	c.Exits(2, command("push ours shared --mode append"), `item "edited"`)
	c.Exits(2, command("push ours shared --mode merge"), "is not known")
	c.Exits(0, command("push ours shared --mode replace --dry-run"), "1 added, 1 changed, 1 removed")
	if s.written() != before {
		t.Fatalf("%d writes so far", s.written()-before)
	}
	c.Must(command("push ours shared --mode upsert")...)
	if got := s.draft(); got != line("same", "x")+line("edited", "ours")+line("theirs", "x")+line("ours", "x") {
		t.Errorf("after upsert:\n%s", got)
	}
	pushed := clitest.JSON[managed.Pushed](c, 0, command("push ours shared --mode replace")...)
	if got := s.draft(); got != ours || pushed.Counts != (dataset.Counts{Removed: 1, Unchanged: 3}) {
		t.Errorf("after replace, %+v:\n%s", pushed, got)
	}
}

func TestAFullDatasetIsSentInPartsAndReplaced(t *testing.T) {
	c, s := start(t)
	large, small := lines("a", 1000, strings.Repeat("x", 5200)), lines("b", 2, "x")
	fill(c, "large", large)
	fill(c, "small", small)
	c.Must(command("push large")...)
	c.Must(command("pull large copy")...)
	if c.Must(command("export copy")...) != large {
		t.Error("the copy differs")
	}
	c.Exits(2, command("push small large --mode append"), "would have 1002 examples")
	c.Must(command("push small large --mode replace")...)
	if got := s.draft(); got != small {
		t.Errorf("after replace: %.200s", got)
	}
}

func TestWhatTheServiceWouldRefuseIsRefusedBeforeAnyWrite(t *testing.T) {
	c, s := start(t)
	fill(c, "many", lines("a", 1001, "x"))
	fill(c, "with-hyphen", line("a", "x"))
	fill(c, "wordy", line("a", "x")+`{"scenario_id":"b","input":"x","metadata":{"note":"`+strings.Repeat("x", 2048)+`"}}`)
	fill(c, "table", `{"question":"x"}`)
	c.Must(command("create empty")...)
	for name, want := range map[string]string{"many": "1000 examples", "with-hyphen": "with_hyphen", "wordy": `item "b", metadata`, "table": "is a table", "empty": "no items"} {
		c.Exits(2, command("push "+name), want)
	}
	if s.written() > 0 {
		t.Errorf("%d writes", s.written())
	}
}

func TestAPushThatBreaksOffSaysSoAndCanBeCompleted(t *testing.T) {
	c, s := start(t)
	fill(c, "old", line("old", "x"))
	fill(c, "new", line("new", "x"))
	c.Must(command("push old shared")...)
	s.misbehave("/add", "")
	c.Exits(2, command("push new shared --mode replace"), "AccessDeniedException", "push again with --mode replace")
	if got := s.draft(); got != line("old", "x") {
		t.Errorf("a failed push left %q", got)
	}
	s.misbehave("", "versions")
	c.Exits(2, command("push new shared --mode replace --publish"), "UPDATE_FAILED (out of disk)")
	if got := s.draft(); got != line("new", "x") {
		t.Errorf("the second push left %q", got)
	}
	c.Exits(2, command("pull shared"), "UPDATE_FAILED")
	testenv.SealAWS(t, testenv.Nowhere)
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	c.Exits(3, command("pull shared"), "could not reach AgentCore")
}

func TestAPullOverwritesOnlyWhenTold(t *testing.T) {
	c, s := start(t)
	const flat = `{"exampleId":"3857ac26","input":"2+2?","expected_output":"4"}`
	s.hold("support", map[string]string{"a=b": "c"}, `{"exampleId":"acc43c46",`+line("a", "theirs")[1:], flat)
	s.hold("empty", nil)
	s.hold("faulty", nil, `{"exampleId":"1","scenario_id":"a","turns":[]}`, flat)
	ours := line("a", "ours") + line("b", "x")
	fill(c, "support", ours)
	for args, want := range map[string]string{
		"support": "already exists", "support --mode append": "already in the draft", "missing": "no dataset", "support@7 other": "no such",
		"support@latest": "are numbers", "empty": "no examples", "faulty": "has 0 turns",
	} {
		c.Exits(2, command("pull "+args), want)
	}
	c.Must(command("pull support --mode replace --dry-run")...)
	if got := c.Must(command("export support")...); got != ours || len(clitest.JSON[[]dataset.Dataset](c, 0, "dataset", "list")) != 1 {
		t.Fatalf("refused pulls left %s", got)
	}
	c.Must(command("pull support --mode upsert")...)
	if got := c.Must(command("export support")...); got != line("a", "theirs")+line("b", "x")+flat+"\n" {
		t.Errorf("after upsert:\n%s", got)
	}
	c.Exits(0, command("pull support fresh"), "a tag is left out")
}

func TestExportsUseTheSpellingsThatThePythonSDKReads(t *testing.T) {
	const actor = `"actor_profile":{"context":"c","goal":"g"}`
	for name, c := range map[string]struct{ stored, want, warning string }{
		"samples": {
			`{"example_id":"a","description":"d","turns":[{"input":"x","expectedResponse":"y","n":1.0}],"assertions":[{"text":"t"},"u"],"expected_trajectory":{"toolNames":["f"]}}`,
			`{"scenario_id":"a","scenario_description":"d","turns":[{"input":"x","expected_response":"y","n":1.0}],"assertions":["t","u"],"expected_trajectory":["f"]}`, "",
		},
		"flat":   {`{"exampleId":"a","input":"x","expected_output":"y"}`, `{"scenario_id":"a","turns":[{"input":"x","expected_response":"y"}]}`, ""},
		"nulls":  {`{"scenario_id":"a","exampleId":"u","turns":null,"input":"x",` + actor + `}`, `{"scenario_id":"a","input":"x",` + actor + `}`, ""},
		"silent": {`{"scenario_id":"a",` + actor + `}`, `{"scenario_id":"a",` + actor + `}`, "opening message"},
		"arguments": {
			`{"scenario_id":"a","turns":[{"input":"x"}],"expected_trajectory":[{"name":"f","arguments":{"q":1}}]}`,
			`{"scenario_id":"a","turns":[{"input":"x"}],"expected_trajectory":["f"]}`, `loses the arguments of "f"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			cli, s := start(t)
			fill(cli, name, c.stored)
			path := filepath.Join(cli.Dir, "out.jsonl")
			for _, args := range [][]string{command("push " + name), append(command("push "+name), "-o", path)} {
				if r := cli.Exits(0, args, c.warning); c.warning == "" && r.Stderr != "" {
					t.Errorf("warned: %s", r.Stderr)
				}
			}
			if file, err := os.ReadFile(path); err != nil || string(file) != c.want+"\n" || s.draft() != c.want+"\n" {
				t.Errorf("wrote %s and pushed %s (%v)", file, s.draft(), err)
			}
		})
	}
}
