package function_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"evalgate/pkg/eval"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/tests/clitest"
)

// desk is the command, with a dataset d.
type desk struct {
	*clitest.CLI
	t *testing.T
}

// newDesk makes a scenario of each script, whose turns are separated by "|". Its id is the script's first word.
func newDesk(t *testing.T, scripts ...string) desk {
	t.Helper()
	d := desk{clitest.New(t), t}
	t.Setenv("PYTHONDONTWRITEBYTECODE", "1")
	var items []string
	for _, script := range scripts {
		var turns []string
		for input := range strings.SplitSeq(script, "|") {
			turns = append(turns, fmt.Sprintf(`{"input":%q}`, input))
		}
		id, _, _ := strings.Cut(script, "|")
		items = append(items, fmt.Sprintf(`{"scenario_id":%q,"turns":[%s],"metadata":{"name":%[1]q}}`, id, strings.Join(turns, ",")))
	}
	d.Publish("d", items...)
	return d
}

// need skips the test if an interpreter is not installed.
func need(t *testing.T, interpreter string) {
	t.Helper()
	if exec.Command(interpreter, "--version").Run() != nil {
		t.Skipf("%s is not installed", interpreter)
	}
}

// inBothLanguages runs a test with a Python file and with a JavaScript file.
func inBothLanguages(t *testing.T, python, javaScript string, test func(t *testing.T, file, source string)) {
	t.Run("python", func(t *testing.T) { need(t, "python3"); test(t, "own.py", python) })
	t.Run("javascript", func(t *testing.T) { need(t, "node"); test(t, "own.mjs", javaScript) })
}

// result is a finished run, with each scenario's last attempt.
type result struct {
	eval.Run
	attempts map[string]eval.Attempt
}

func (d desk) suite(lines ...string) string {
	return d.File("suite.yaml", "dataset: d\n"+strings.Join(lines, "\n")+"\n")
}

func (d desk) eval(code int, lines ...string) result {
	d.t.Helper()
	return d.run(code, "eval", d.suite(lines...))
}

func (d desk) run(code int, args ...string) result {
	d.t.Helper()
	r := result{clitest.JSON[eval.Run](d.CLI, code, args...), map[string]eval.Attempt{}}
	for _, a := range lt.All(d.t, d.Client().Attempts(d.t.Context(), r.ID, eval.AttemptQuery{Transcripts: true})) {
		r.attempts[a.Scenario] = a
	}
	return r
}

func (d desk) expect(r result, scenario string, outcome eval.Outcome, texts ...string) {
	d.t.Helper()
	a := r.attempts[scenario]
	if a.Outcome != outcome {
		d.t.Errorf("%s is %q, want %s: %s", scenario, a.Outcome, outcome, a.Reason)
	}
	for _, text := range texts {
		if !strings.Contains(a.Reason, text) {
			d.t.Errorf("the reason for %s lacks %q: %s", scenario, text, a.Reason)
		}
	}
}

// lines returns the lines of a file that the code wrote beside the suite.
func (d desk) lines(name string) []string {
	text, _ := os.ReadFile(filepath.Join(d.Dir, name)) // without the file there are none
	return strings.Fields(string(text))
}
