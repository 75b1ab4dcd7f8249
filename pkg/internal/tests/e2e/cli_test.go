//go:build e2e

package e2e_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/tests/testenv"
)

// user runs the real evalgate command in a scratch folder.
type user struct {
	t   *testing.T
	dir string
	env []string
}

func session(role string) string {
	return "arn:aws:sts::" + account + ":assumed-role/" + role + "/session"
}

// newUser returns an administrator of the stack.
func newUser(t *testing.T) user {
	return user{t: t, dir: t.TempDir()}.as(identity{name: session("administrator")})
}

// as returns someone else in the same folder. An identity without a policy may call every route.
func (u user) as(who identity) user {
	u.env = append(testenv.AWS(stack.router.URL), "AWS_ACCESS_KEY_ID="+stack.admit(who), "EVALGATE_ENDPOINT="+stack.endpoint())
	return u
}

// local returns the user in local mode.
func (u user) local() user {
	u.env = testenv.AWS(stack.router.URL)
	return u
}

// begin starts a command. wait fails the test unless it exits with code, and returns its stdout and stderr.
func (u user) begin(args ...string) (wait func(code int) (stdout, stderr string)) {
	u.t.Helper()
	var out, notes bytes.Buffer
	cmd := exec.CommandContext(u.t.Context(), stack.binary("evalgate"), args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = u.dir, u.env, &out, &notes
	if err := cmd.Start(); err != nil {
		u.t.Fatal(err)
	}
	return func(code int) (string, string) {
		u.t.Helper()
		defer time.AfterFunc(5*time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != code {
			u.t.Fatalf("evalgate %s: exit %d, want %d\n%.3000s%.3000s", strings.Join(args, " "), cmd.ProcessState.ExitCode(), code, &out, &notes)
		}
		return out.String(), notes.String()
	}
}

// must runs a command that has to exit 0, and returns its stdout.
func (u user) must(args ...string) string {
	u.t.Helper()
	stdout, _ := u.begin(args...)(0)
	return stdout
}

// exits runs a command that has to exit with code and print text.
func (u user) exits(code int, text string, args ...string) {
	u.t.Helper()
	if stdout, stderr := u.begin(args...)(code); !strings.Contains(stdout+stderr, text) {
		u.t.Fatalf("evalgate %s: output lacks %q\n%s%s", strings.Join(args, " "), text, stdout, stderr)
	}
}

// beginJSON is begin with --json, for a command that prints a T.
func beginJSON[T any](u user, args ...string) (wait func(code int) T) {
	u.t.Helper()
	finish := u.begin(append(args, "--json")...)
	return func(code int) (value T) {
		u.t.Helper()
		if stdout, _ := finish(code); json.Unmarshal([]byte(stdout), &value) != nil {
			u.t.Fatalf("evalgate %s: stdout is not a %T\n%s", strings.Join(args, " "), value, stdout)
		}
		return value
	}
}

// ask runs a command with --json that has to exit with code.
func ask[T any](u user, code int, args ...string) T {
	u.t.Helper()
	return beginJSON[T](u, args...)(code)
}

// file writes a file in the user's folder, and returns its name.
func (u user) file(name, format string, args ...any) string {
	u.t.Helper()
	if err := os.WriteFile(filepath.Join(u.dir, name), fmt.Appendf(nil, format, args...), 0o600); err != nil {
		u.t.Fatal(err)
	}
	return name
}

// publish makes version 1 of a dataset of scenarios s0, s1…, whose turns say "s0 turn 0" and so on.
func (u user) publish(name string, scenarios, turns int) {
	u.t.Helper()
	var lines strings.Builder
	for s := range scenarios {
		var inputs []string
		for turn := range turns {
			inputs = append(inputs, fmt.Sprintf(`{"input":"s%d turn %d"}`, s, turn))
		}
		fmt.Fprintf(&lines, `{"scenario_id":"s%d","turns":[%s]}`+"\n", s, strings.Join(inputs, ","))
	}
	u.must("dataset", "create", name, "--from", u.file(name+".jsonl", "%s", &lines))
	u.must("dataset", "publish", name)
}

// suite writes one that passes the replies of a target that hold "ok". Each of more is a further line.
func (u user) suite(dataset, target string, more ...string) string {
	return u.file(dataset+".yaml", "dataset: %s\nagent: {target: %s, response: $.output, timeout: 3s}\nevaluators: [{type: contains, value: ok}]\n%s\n",
		dataset, target, strings.Join(more, "\n"))
}

// newestRun waits until a dataset has a run.
func (u user) newestRun(dataset string) eval.Run {
	u.t.Helper()
	var runs []eval.Run
	eventually(u.t, "a run of "+dataset, func() bool {
		runs = ask[[]eval.Run](u, 0, "run", "list", "--dataset", dataset)
		return len(runs) > 0
	})
	return runs[0]
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatal("waited a minute for", what)
		}
	}
}

// agent answers {"prompt"} with {"output"}, and remembers what it was asked.
type agent struct {
	// answer defaults to "ok".
	answer func(r *http.Request, prompt string) string

	mutex          sync.Mutex
	sessions       map[string][]string
	inFlight, peak int
}

func (a *agent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct{ Prompt string }
	_ = json.NewDecoder(r.Body).Decode(&request)
	a.mutex.Lock()
	if a.sessions == nil {
		a.sessions = map[string][]string{}
	}
	session, output := r.Header.Get(attempttest.SessionHeader), "ok"
	a.sessions[session] = append(a.sessions[session], request.Prompt)
	a.inFlight++
	a.peak = max(a.peak, a.inFlight)
	a.mutex.Unlock()
	if a.answer != nil {
		output = a.answer(r, request.Prompt)
	}
	a.mutex.Lock()
	a.inFlight--
	a.mutex.Unlock()
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]string{"output": output})
}

// load returns how many calls the agent is answering, and the most it ever was.
func (a *agent) load() (now, peak int) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.inFlight, a.peak
}

// expectSessions checks that there were so many, and that each was sent its turns in order, none of them twice.
func (a *agent) expectSessions(t *testing.T, want int) {
	t.Helper()
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if len(a.sessions) != want {
		t.Errorf("the agent saw %d sessions, want %d", len(a.sessions), want)
	}
	for _, prompts := range a.sessions {
		for turn, prompt := range prompts {
			if !strings.HasSuffix(prompt, fmt.Sprint(" turn ", turn)) {
				t.Errorf("one session was sent %q", prompts)
			}
		}
	}
}

// after answers "ok" after a while, unless the caller has gone.
func after(d time.Duration) func(*http.Request, string) string {
	return func(r *http.Request, _ string) string {
		select {
		case <-r.Context().Done():
		case <-time.After(d):
		}
		return "ok"
	}
}
