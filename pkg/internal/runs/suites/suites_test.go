package suites_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"evalgate/pkg/client"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/automation/gate/gatetest"
	"evalgate/pkg/internal/tests/clitest"
)

const item = `{"scenario_id":"greet","turns":[{"input":"hello"}]}`

func suite(url string) string {
	return "# what <we> ship & why\r\ndataset: support\r\nagent: {url: '" + url + "'}\r\nevaluators: [{type: contains, value:\t\"你好\"}]\r\n"
}

func TestASavedSuiteComesBackExactlyAndRuns(t *testing.T) {
	c, agent := clitest.New(t), gatetest.NewAgent(t, "你好")
	c.Publish("support", item)
	text := suite(agent.URL)
	c.Exits(0, []string{"suite", "put", c.File("release.yaml", "\ufeff"+text)}, "release", "revision 1")
	if got := c.Must("suite", "show", "support", "release"); got != text {
		t.Errorf("got %q, want %q", got, text)
	}
	if run := clitest.JSON[eval.Run](c, 0, "eval", "support", "--saved", "release"); run.SavedSuite != 1 || run.Suite != "release" || run.Passed != 1 {
		t.Errorf("got %+v", run)
	}
	c.Exits(0, []string{"suite", "list", "support"}, "release")
}

func TestRevisionsCountChangesAndAreNeverReused(t *testing.T) {
	c := clitest.New(t)
	c.Publish("support", item)
	first, second := suite("http://127.0.0.1:1/a"), suite("http://127.0.0.1:1/b")
	put := func(text string, want int) {
		t.Helper()
		if got := clitest.JSON[eval.SavedSuite](c, 0, "suite", "put", c.File("s.yaml", text), "--name", "nightly"); got.Revision != want {
			t.Fatalf("revision %d, want %d", got.Revision, want)
		}
	}
	put(first, 1)
	put(first, 1)
	put(second, 2)
	c.Exits(0, []string{"suite", "delete", "support", "nightly"}, "--revision 2")
	for _, args := range []string{"suite show support nightly", "suite delete support nightly", "eval support --saved nightly"} {
		c.Exits(2, strings.Fields(args), `no saved suite "nightly"`)
	}
	if left := clitest.JSON[[]eval.SavedSuite](c, 0, "suite", "list", "support"); len(left) != 0 {
		t.Errorf("still listed: %+v", left)
	}
	put(second, 3)
	if got := c.Must("suite", "show", "support", "nightly", "--revision", "1"); got != first {
		t.Errorf("revision 1 is %q", got)
	}
	c.Exits(2, strings.Fields("suite show support nightly --revision 4"), "no revision 4")
	c.Exits(0, strings.Fields("dataset log support"), "save suite", "delete suite")
}

func TestASuiteThatCouldNotRunIsNotSaved(t *testing.T) {
	c := clitest.New(t)
	c.Publish("support", item)
	c.Publish("other", item)
	good := suite("http://127.0.0.1:1/")
	c.Exits(2, []string{"suite", "put", c.File("my suite.yaml", good)}, "--name")
	for name, tt := range map[string]struct{ dataset, name, text, want string }{
		"a misspelt key":    {"support", "s", good + "trails: 2\n", "trials"},
		"another's dataset": {"other", "s", good, `is for dataset "support"`},
		"no such dataset":   {"absent", "s", good, "no dataset"},
		"a path as a name":  {"support", "../s", good, "name"},
		"not UTF-8":         {"support", "s", good + "# \xe9\n", "UTF-8"},
		"a terminal escape": {"support", "s", good + "# \x1b[2J\n", "control characters"},
	} {
		if _, err := c.Client().PutSuite(t.Context(), tt.dataset, tt.name, tt.text); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%s: got %v, want %q", name, err, tt.want)
		}
	}
	c.Exits(0, strings.Fields("suite list support"), "No saved suites")
}

func TestSimultaneousSavesEachGetARevision(t *testing.T) {
	c := clitest.New(t)
	c.Publish("support", item)
	api, revisions := c.Client(), make([]int, 5)
	var group sync.WaitGroup
	for i := range revisions {
		group.Go(func() {
			text := suite(fmt.Sprint("http://127.0.0.1:1/", i))
			s, err := api.PutSuite(t.Context(), "support", "release", text)
			if err != nil || s.YAML != text {
				t.Errorf("got %+v, %v", s, err)
			}
			revisions[i] = s.Revision
		})
	}
	group.Wait()
	if slices.Sort(revisions); !slices.Equal(revisions, []int{1, 2, 3, 4, 5}) {
		t.Errorf("revisions %v", revisions)
	}
	for range 2 {
		if s, err := api.DeleteSuite(t.Context(), "support", "release", client.IdempotencyKey("once")); err != nil || s.Revision != 5 {
			t.Errorf("a repeated deletion gave %+v, %v", s, err)
		}
	}
}
