//go:build unix

package process

import (
	"os/exec"
	"syscall"
)

const venvPython = "bin/python"

var pathPythons = []string{"python3", "python"}

// startGroup starts cmd, and returns a function that kills it and all that it started.
// The terminal's Ctrl-C does not reach the group, so a teardown can still be called.
func startGroup(cmd *exec.Cmd) (kill func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }, nil // it fails if all have ended
}
