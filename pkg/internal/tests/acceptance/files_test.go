//go:build unix

package acceptance_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"evalgate/pkg/eval"
	lt "evalgate/pkg/internal/local/localtest"
)

func TestAConcurrencyPastTheOpenFileLimitIsRefusedAndTheAdvisedOneRuns(t *testing.T) {
	s := newShell(t)
	agent := lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string {
		time.Sleep(300 * time.Millisecond)
		return "ok"
	})
	s.must("dataset", "create", "d", "--from", s.write("d.jsonl", scenarios(300, "question")))
	s.must("dataset", "publish", "d")
	limited := func(concurrency int, more string) string {
		suite := s.write("s.yaml", []byte(agent.Suite(fmt.Sprintf("concurrency: %d\n%s", concurrency, more)).Suite))
		_, err := run(s.program("sh", "-c", `ulimit -n 200 && exec "$0" eval "$1"`, filepath.Join(programs, "evalgate"), suite))
		if err == nil {
			return ""
		}
		return strings.Join(strings.Fields(err.Error()), " ")
	}

	refusal := limited(300, "")
	advice := regexp.MustCompile("may have 200; lower `concurrency` to (\\d+), or raise the limit").FindStringSubmatch(refusal)
	if advice == nil || len(agent.Turns()) > 0 {
		t.Fatalf("after %d calls: %s", len(agent.Turns()), refusal)
	}
	if failure := limited(lt.Must(strconv.Atoi(advice[1]))(t), ""); failure != "" {
		t.Errorf("at the advised concurrency: %s", failure)
	}
	if failure := limited(4096, "filter: {ids: [c1, c2]}"); failure != "" {
		t.Errorf("with too few attempts to reach the limit: %s", failure)
	}
}

func TestARunIsNotResumedPastTheOpenFileLimit(t *testing.T) {
	s := newShell(t)
	reached, killed := make(chan struct{}, 300), make(chan struct{})
	agent := lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string {
		select {
		case reached <- struct{}{}:
		default:
		}
		<-killed
		return "ok"
	})
	s.must("dataset", "create", "d", "--from", s.write("d.jsonl", scenarios(300, "question")))
	s.must("dataset", "publish", "d")
	first := s.evalgate("eval", s.write("s.yaml", []byte(agent.Suite("concurrency: 300").Suite)))
	lt.Must(0, first.Start())(t)
	<-reached
	_ = first.Process.Kill() // it is waiting for the agent
	_ = first.Wait()
	close(killed)

	id := decode[[]eval.Run](s, "run", "list")[0].ID
	_, err := run(s.program("bash", "-c", `ulimit -n 200 && exec evalgate run resume "$0"`, id))
	if err == nil || !strings.Contains(strings.Join(strings.Fields(err.Error()), " "), "this process may have 200; raise the limit") {
		t.Fatalf("under the limit: %v", err)
	}
	if resumed := decode[eval.Run](s, "run", "resume", id); resumed.Passed != 300 {
		t.Errorf("with the limit raised, %d passed", resumed.Passed)
	}
}
