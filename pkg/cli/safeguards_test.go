package cli_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/tests/clitest"
)

func TestAnEarlyPassSaysThatTheRestMayHaveErrors(t *testing.T) {
	r := newGateRig(t)
	var items []string
	for i := range 300 {
		items = append(items, fmt.Sprintf(`{"scenario_id":"s%d","turns":[{"input":"q%[1]d"}]}`, i))
	}
	r.Publish("d", items...)
	url := r.agent(func(string, int) (string, []string) { return "ok", nil })
	suite := r.File("suite.yaml", "dataset: d\nagent: {url: "+url+", response: $.output}\nevaluators: [{type: contains, value: ok}]\ngate: {min_pass_rate: 0.5}")

	early := clitest.JSON[eval.Run](r.CLI, 0, "eval", suite, "--stop", "early")
	r.everyFormSays(early, "the other attempts may have errors")
	r.Exits(0, []string{"run", "show", early.ID}, "judged only on what ran: every attempt was measured")
	if whole := r.Must("run", "resume", early.ID); strings.Contains(whole, "only on what ran") {
		t.Errorf("the whole run says %s", whole)
	}
}

func TestNoOutputReplacesTheDatabase(t *testing.T) {
	c := clitest.New(t)
	c.Publish("d", `{"scenario_id":"s","turns":[{"input":"q"}]}`)
	for _, name := range []string{"records.db", "records.db-wal"} {
		c.Exits(2, []string{"backup", "-o", filepath.Join(c.Home, name)}, "database of a data folder")
	}
	c.Must("backup", "-o", filepath.Join(c.Home, "shop.backup"))
	c.Must("backup", "-o", filepath.Join(t.TempDir(), "records.db"))
	c.Must("dataset", "verify", "d")
}
