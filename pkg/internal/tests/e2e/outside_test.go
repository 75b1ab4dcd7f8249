//go:build e2e

package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"evalgate/pkg/internal/tests/testenv"
)

func TestAnotherModuleUsesTheConstructAndTheClientAsTheDocsSay(t *testing.T) {
	u := newUser(t)
	u.publish("outside", 1, 1)
	read := func(path ...string) string {
		text, err := os.ReadFile(filepath.Join(path...))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	run := func(env []string, command ...string) string {
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir, cmd.Env = filepath.Join(u.dir, "platform"), append(stack.environment(), env...)
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%q: %v\n%s", command, err, output)
		}
		return string(output)
	}
	for _, folder := range []string{"platform", "evalgate/dist"} {
		if err := os.MkdirAll(filepath.Join(u.dir, folder), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(filepath.Join(stack.dir, "assets"), filepath.Join(u.dir, "evalgate", "dist", "arm64")); err != nil {
		t.Fatal(err)
	}
	programs := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read(testenv.Root(), "docs", "guide", "deploying.md"), -1)
	u.file("platform/stack.go", "%s", programs[0][1])
	u.file("platform/list.go", "%s", programs[1][1])
	u.file("platform/go.sum", "%s", read(testenv.Root(), "go.sum"))
	run(nil, "go", "mod", "init", "example.com/platform")
	run(nil, "go", "mod", "edit", "-require=evalgate@v0.0.0", "-replace=evalgate="+testenv.Root())

	run([]string{"CDK_OUTDIR=cdk.out"}, "go", "run", "-mod=mod", "stack.go")
	if template := read(u.dir, "platform", "cdk.out", "Platform.template.json"); !strings.Contains(template, "AWS::StepFunctions::StateMachine") {
		t.Errorf("the template is %.500s", template)
	}
	if listed := run(u.env, "go", "run", "-mod=mod", "list.go"); !strings.Contains(listed, "outside") {
		t.Errorf("the client listed %q", listed)
	}
}
