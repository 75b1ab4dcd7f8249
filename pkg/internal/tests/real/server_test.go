//go:build real

package real

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"evalgate/pkg/internal/tests/testenv"
)

const startTimeout = 5 * time.Minute

// quiet keeps the frameworks from calling their makers.
var quiet = []string{
	"DO_NOT_TRACK=1",
	"LANGGRAPH_CLI_NO_ANALYTICS=1",
	"LANGGRAPH_NO_VERSION_CHECK=true",
	"LANGSMITH_TRACING=false",
	"LITELLM_LOCAL_MODEL_COST_MAP=True",
	"LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True",
	"LITELLM_LOCAL_AUTOROUTER_PRESETS=True",
	"LITELLM_LOCAL_BLOG_POSTS=True",
	"LITELLM_LOCAL_POLICY_TEMPLATES=True",
	"PYTHONDONTWRITEBYTECODE=1",
}

// tool returns the path of something that tools/install.sh installed, as in tool(t, "python/bin/python").
func tool(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join(os.Getenv("EVALGATE_TOOLS"), "real", name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("run these tests with `make real`, which installs what they need: %v", err)
	}
	return path
}

// serve runs a server until the test ends, and returns its address, as http://127.0.0.1:PORT, once it listens.
//
// The server is to listen on loopback, on the port that is in $PORT and that replaces {port} in the command. It runs
// in a copy of the agents folder, where `python`, `node` and the packages are the pinned ones. env holds NAME=VALUE.
func serve(t *testing.T, env []string, command ...string) string {
	t.Helper()
	port := freePort(t)
	args := make([]string, len(command))
	for i, arg := range command {
		args[i] = strings.ReplaceAll(arg, "{port}", port)
	}
	cmd := exec.Command("env", args...) // env looks the program up on the server's PATH, not on the test's
	cmd.Dir = workFolder(t)
	cmd.Env = append(environment(t), "PORT="+port)
	cmd.Env = append(cmd.Env, env...)
	exited := start(t, cmd)

	address := net.JoinHostPort("127.0.0.1", port)
	deadline := time.After(startTimeout)
	for {
		if connection, err := net.Dial("tcp", address); err == nil {
			_ = connection.Close()
			return "http://" + address
		}
		select {
		case <-exited:
			t.Fatalf("%s ended before it listened", command)
		case <-deadline:
			t.Fatalf("%s did not listen within %s", command, startTimeout)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// start runs cmd until the test ends, when it stops its children too, and shows its output if the test failed.
func start(t *testing.T, cmd *exec.Cmd) (exited <-chan struct{}) {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	go func() {
		_ = cmd.Wait() // it is killed in the end
		close(done)
	}()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it may have ended
		<-done
		_ = output.Close()
		if text, _ := os.ReadFile(output.Name()); t.Failed() {
			t.Logf("%s printed:\n%s", cmd.Args[1:], text[max(0, len(text)-6000):])
		}
	})
	return done
}

func environment(t *testing.T) []string {
	t.Helper()
	folders := []string{tool(t, "python/bin"), filepath.Join(tool(t, ""), "base", "bin"), os.Getenv("PATH")}
	env := append(os.Environ(), "PATH="+strings.Join(folders, string(os.PathListSeparator)))
	env = append(env, testenv.AWS(testenv.Nowhere)...)
	return append(env, quiet...)
}

// workFolder copies the agents to where they find node_modules, and can write files without touching the repository.
func workFolder(t *testing.T) string {
	t.Helper()
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS("agents")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"node_modules", "package.json"} {
		if err := os.Symlink(tool(t, "node/"+name), filepath.Join(folder, name)); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func freePort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}
