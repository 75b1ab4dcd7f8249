//go:build unix

package load_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"evalgate/pkg/internal/kit/load"
)

func TestAProcessThatGetsItsCoresHasNotStalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pulse load.Pulse
		for range 3 { // the pauses in which nothing watches are no stalls either
			stop := pulse.Watch()
			time.Sleep(time.Minute)
			if stalled := stop(); stalled != 0 {
				t.Errorf("it stalled for %s", stalled)
			}
			time.Sleep(time.Minute)
		}
	})
}

func TestAProcessThatIsStoppedFindsThatItStalled(t *testing.T) {
	const child, frozen = "EVALGATE_TEST_PULSE", 600 * time.Millisecond
	if os.Getenv(child) != "" {
		stop := new(load.Pulse).Watch()
		fmt.Println("watching")
		_, _ = io.Copy(io.Discard, os.Stdin)
		fmt.Println(int64(stop()))
		return
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), child+"=1")
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	said := bufio.NewReader(stdout)
	_, _ = said.ReadString('\n')
	_ = cmd.Process.Signal(syscall.SIGSTOP)
	time.Sleep(frozen)
	_ = cmd.Process.Signal(syscall.SIGCONT)
	_ = stdin.Close()
	var stalled time.Duration
	if _, err := fmt.Fscan(said, &stalled); err != nil || stalled < frozen/2 {
		t.Errorf("after %s without a core, it stalled for %s: %v", frozen, stalled, err)
	}
	if err := cmd.Wait(); err != nil {
		t.Error(err)
	}
}
