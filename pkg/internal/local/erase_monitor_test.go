package local_test

import (
	"path/filepath"
	"testing"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/trace/tracetest"
)

func TestErasingAStagedFailureAlsoClearsTheMonitorsRun(t *testing.T) {
	c := clitest.New(t)
	c.Must("dataset", "create", "d")
	args := []string{"monitor", c.File("m.yaml", "dataset: d\nevaluators: [{type: contains, value: ok}]\n")}
	for session, output := range map[string]string{"sad": "No, " + secret, "glad": "ok"} {
		turn := tracetest.Turn{Session: session, Start: time.Now().Add(-30 * time.Minute), Input: "Hello from " + session, Output: output}
		args = append(args, c.File(session+".json", string(jsonval.Encode(turn.Unified(tracetest.Strands)))))
	}
	run := clitest.JSON[eval.Run](c, 1, args...)
	staged := clitest.JSON[[]dataset.Staged](c, 0, "staged", "list", "d")
	if len(staged) != 1 || len(lt.FilesWith(t, c.Home, secret)) < 2 {
		t.Fatalf("staged: %+v", staged)
	}
	c.Exits(0, []string{"dataset", "erase", "d", "--id", staged[0].ID, "--reason", "asked", "--yes"}, run.ID)
	expectNowhere(t, c.Home, secret, "Hello from sad")

	file := filepath.Join(c.Dir, "backup")
	c.Must("backup", "-o", file)
	c.Must("restore", file, "--project", "copy")
	if after := clitest.JSON[eval.Run](c, 0, "run", "show", run.ID, "--project", "copy"); after.Verdict != eval.Fail || after.Erased != 1 {
		t.Errorf("the run is %+v", after)
	}
}
