//go:build linux

package acceptance_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestInputPastEachLimitIsRefusedUnderAMemoryCap(t *testing.T) {
	s := newShell(t)
	s.must("dataset", "create", "d", "--from", s.write("d.jsonl", scenarios(10_001, "ask")))
	if err := os.Truncate(filepath.Join(s.dir, s.write("sparse.csv", []byte("input\n"))), 501<<20); err != nil {
		t.Fatal(err)
	}
	create := func(name string, parts ...string) []string {
		return []string{"dataset", "create", "e", "--from", s.write(name, []byte(strings.Join(parts, "")))}
	}
	suite := func(name, rest string) []string {
		return []string{"eval", s.write(name, []byte("dataset: d@draft\nagent: {url: 'http://127.0.0.1:1'}\n"+rest))}
	}
	const scenario = `{"scenario_id":"a","turns":[`
	for want, args := range map[string][]string{
		"500 MB":             {"dataset", "create", "e", "--from", "sparse.csv"},
		"100,000":            create("many.jsonl", string(scenarios(100_001, "ask"))),
		"1 MB":               create("long.jsonl", scenario, `{"input":"`, strings.Repeat("x", 450<<20), `"}]}`),
		"64":                 create("deep.jsonl", scenario, `{"input":{"a":`, strings.Repeat("[", 400_000), strings.Repeat("]", 400_000), `}}]}`),
		"1 to 100":           create("turns.jsonl", scenario, strings.Repeat(`{"input":"x"},`, 50_000), `{"input":"x"}]}`),
		"100 columns":        create("wide.csv", strings.Repeat("a,", 16_000), "a\n", strings.Repeat("1,", 16_000), "1\n"),
		"trials":             suite("trials.yaml", "trials: 101"),
		"1,000,000 attempts": suite("attempts.yaml", "trials: 100"),
		"100 KB":             suite("long.yaml", strings.Repeat("# padding\n", 1<<20)),
	} {
		// The cap is on data, in kilobytes. Address space, which Go reserves freely, is not counted.
		out, err := s.program("bash", append([]string{"-c", `ulimit -d 420000 && exec evalgate "$@"`, "-"}, args...)...).CombinedOutput()
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 2 || !bytes.Contains(out, []byte(want)) || bytes.Contains(out, []byte("goroutine ")) {
			t.Errorf("%v: got %v, want exit 2 and %q\n%.600s", args, err, want, out)
		}
	}
}
