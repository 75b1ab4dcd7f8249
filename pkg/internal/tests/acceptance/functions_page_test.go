package acceptance_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/tests/testenv"
)

// The page's example is the blocks whose first line is a comment with their file's name.
func TestTheFunctionsPagesExamplePassesAndCanFail(t *testing.T) {
	if exec.Command("python3", "--version").Run() != nil {
		t.Skip("python3 is not installed")
	}
	s := newShell(t)
	page := string(lt.Must(os.ReadFile(filepath.Join(testenv.Root(), "docs", "guide", "functions.md")))(t))
	for _, block := range append(blocks(page, "python"), blocks(page, "yaml")...) {
		if first, _, _ := strings.Cut(block, "\n"); strings.HasPrefix(first, "# ") {
			s.write(first[2:], []byte(block))
		}
	}
	s.must("doctor", "suite.yaml")
	s.must("eval", "suite.yaml")

	s.write("shop.py", []byte(strings.Replace(blocks(page, "python")[0], `call["metadata"]["item"]`, `"toaster"`, 1)))
	if cmd := s.evalgate("eval", "suite.yaml"); cmd.Run() == nil || cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("an agent that orders the wrong thing exits %d", cmd.ProcessState.ExitCode())
	}
}
