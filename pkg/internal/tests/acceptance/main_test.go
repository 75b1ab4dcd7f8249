package acceptance_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"evalgate/pkg/internal/tests/testenv"
)

// programs is the folder that holds the built command and the example agent.
var programs string

var build = sync.OnceValue(func() error {
	cmd := exec.Command("go", "build", "-o", programs, "./cmd/evalgate", "./examples/market-trends")
	cmd.Dir = testenv.Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
})

func TestMain(m *testing.M) {
	var err error
	if programs, err = os.MkdirTemp("", "evalgate-programs-"); err != nil {
		panic(err)
	}
	code := m.Run()
	_ = os.RemoveAll(programs) // it is in the temporary folder
	os.Exit(code)
}

// shell is a working folder with the command on its PATH.
type shell struct {
	testing.TB
	dir string
}

func newShell(t testing.TB) shell {
	t.Helper()
	if err := build(); err != nil {
		t.Fatal(err)
	}
	return shell{t, t.TempDir()}
}

func (s shell) program(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = s.dir
	cmd.Env = append(append(os.Environ(), testenv.AWS(testenv.Nowhere)...),
		"PATH="+programs+string(os.PathListSeparator)+os.Getenv("PATH"), "EVALGATE_HOME=", "EVALGATE_ENDPOINT=", "EVALGATE_PROJECT=")
	return cmd
}

func (s shell) evalgate(args ...string) *exec.Cmd {
	return s.program(filepath.Join(programs, "evalgate"), args...)
}

// run returns the stdout of a command, or an error with its stderr.
func run(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%.200q: %w\n%.2000s%.2000s", cmd.Args[1:], err, out, &stderr)
	}
	return out, err
}

func (s shell) must(args ...string) string {
	s.Helper()
	out, err := run(s.evalgate(args...))
	if err != nil {
		s.Fatal(err)
	}
	return string(out)
}

func decode[T any](s shell, args ...string) (value T) {
	s.Helper()
	if err := json.Unmarshal([]byte(s.must(append(args, "--json")...)), &value); err != nil {
		s.Fatal(err)
	}
	return value
}

func (s shell) write(name string, content []byte) string {
	s.Helper()
	if err := os.WriteFile(filepath.Join(s.dir, name), content, 0o600); err != nil {
		s.Fatal(err)
	}
	return name
}

// scenarios returns n one-turn scenarios as JSON Lines, in the form that an export has.
func scenarios(n int, text string) (file []byte) {
	for i := range n {
		file = fmt.Appendf(file, `{"scenario_id":"c%d","turns":[{"input":"%s %d"}],"metadata":{"group":"g%d"}}`+"\n", i, text, i, i%7)
	}
	return file
}
