//go:build unix

package acceptance_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Each agent starts a process of its own, writes down both ids, and with BUSY set never returns or yields.
var parentAgents = map[string]struct{ file, source string }{
	"python3": {"own.py", `
import os, subprocess
def reply(call):
    child = subprocess.Popen(["sleep", "120"])
    with open("pids", "w") as pids:
        pids.write(f"{os.getpid()} {child.pid}\n")
    while os.environ.get("BUSY"):
        pass
    return "ok"
`},
	"node": {"own.mjs", `
import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
export function reply() {
  writeFileSync("pids", process.pid + " " + spawn("sleep", ["120"]).pid + "\n");
  while (process.env.BUSY);
  return "ok";
}`},
}

func TestNoProcessOutlivesARun(t *testing.T) {
	endings := map[string]syscall.Signal{"finished": 0, "interrupted": syscall.SIGINT, "killed": syscall.SIGKILL}
	for interpreter, agent := range parentAgents {
		for ending, signal := range endings {
			t.Run(interpreter+" "+ending, func(t *testing.T) {
				if exec.Command(interpreter, "--version").Run() != nil || exec.Command("ps").Run() != nil {
					t.Skipf("%s or ps is not installed", interpreter)
				}
				s := newShell(t)
				s.write("cases.jsonl", scenarios(1, "hello"))
				s.write(agent.file, []byte(agent.source))
				suite := "dataset: ./cases.jsonl\nagent: {code: '" + agent.file + ":reply'}\nevaluators: [{type: contains, value: ok}]"
				cmd := s.evalgate("eval", s.write("suite.yaml", []byte(suite)))
				if cmd.Env = append(cmd.Env, "TMPDIR="+t.TempDir()); signal != 0 {
					cmd.Env = append(cmd.Env, "BUSY=1")
				}
				if err := cmd.Start(); err != nil {
					t.Fatal(err)
				}
				var pids []string
				called := comesTrue(func() bool {
					written, _ := os.ReadFile(filepath.Join(s.dir, "pids")) // it is not there at first
					pids = strings.Fields(string(written))
					return len(pids) == 2
				})
				_ = cmd.Process.Signal(signal) // 0 sends nothing
				if err := cmd.Wait(); !called || signal == 0 && err != nil {
					t.Fatalf("the run ended with %v, and the agent wrote %v", err, pids)
				}
				for _, pid := range pids {
					if !comesTrue(func() bool { return hasEnded(pid) }) {
						t.Errorf("process %s of %v is still running", pid, pids)
					}
				}
			})
		}
	}
}

func comesTrue(holds func() bool) bool {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}

// hasEnded counts a zombie as ended, since a container may have nothing that reaps them.
func hasEnded(pid string) bool {
	state, _ := exec.Command("ps", "-o", "stat=", "-p", pid).Output() // it fails if there is no such process
	return len(state) == 0 || strings.Contains(string(state), "Z")
}
