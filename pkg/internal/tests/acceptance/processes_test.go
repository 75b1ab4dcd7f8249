package acceptance_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	lt "evalgate/pkg/internal/local/localtest"
)

func TestEightWritersAndTwoPublishersLoseNothing(t *testing.T) {
	s := newShell(t)
	s.must("dataset", "create", "d")
	var processes sync.WaitGroup
	for writer := range 10 {
		processes.Go(func() {
			for n := range 5 {
				args := []string{"item", "add", "d", fmt.Sprintf(`{"scenario_id":"w%d-%d","input":"x"}`, writer, n)}
				if writer >= 8 {
					args = []string{"dataset", "publish", "d"}
				}
				if _, err := run(s.evalgate(args...)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	processes.Wait()
	draft, versions := s.must("dataset", "export", "d"), decode[[]dataset.Version](s, "dataset", "versions", "d")
	if strings.Count(draft, "\n") != 40 || len(versions) != 10 {
		t.Fatalf("%d versions of the draft\n%s", len(versions), draft)
	}
	for i, v := range versions {
		// Items were only appended, so each consistent snapshot is a beginning of the draft.
		if items := s.must("dataset", "export", v.Ref().String()); v.Number != 10-i || !strings.HasPrefix(draft, items) || strings.Count(items, "\n") != v.Items {
			t.Errorf("version %+v holds\n%s", v, items)
		}
	}
}

func TestAKillAtAnyPointLeavesTheOldStateOrTheNew(t *testing.T) {
	s, random := newShell(t), rand.New(rand.NewPCG(1, 2))
	states := []string{string(scenarios(2600, "old")), string(scenarios(2500, "new"))}
	s.must("dataset", "create", "d", "--from", s.write("0.jsonl", []byte(states[0])))
	s.write("1.jsonl", []byte(states[1]))
	s.must("dataset", "publish", "d")
	replace := func(state int) []string {
		return []string{"dataset", "import", "d", fmt.Sprintf("%d.jsonl", state), "--mode", "replace"}
	}
	start := time.Now()
	s.must(replace(1)...)
	whole, state := time.Since(start), 1

	const kills = 16
	for i := range kills {
		importing, publishing := s.evalgate(replace(1-state)...), s.evalgate("dataset", "publish", "d")
		for _, cmd := range []*exec.Cmd{importing, publishing} {
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			defer time.AfterFunc(whole*time.Duration(i)/kills+time.Duration(random.Int64N(int64(whole/4))), func() { _ = cmd.Process.Kill() }).Stop()
		}
		acknowledged := importing.Wait() == nil
		_ = publishing.Wait() // killed or not, every version is checked below
		now := slices.Index(states, s.must("dataset", "export", "d"))
		if now < 0 || acknowledged && now == state {
			t.Fatalf("after kill %d the draft is in state %d; it was in %d, and the import was acknowledged: %t", i, now, state, acknowledged)
		}
		state = now
	}
	s.must("dataset", "verify", "d")
	for _, v := range decode[[]dataset.Version](s, "dataset", "versions", "d") {
		if !slices.Contains(states, s.must("dataset", "export", v.Ref().String())) {
			t.Errorf("version %d holds part of an import", v.Number)
		}
	}
}

func TestAKilledRunResumes(t *testing.T) {
	s := newShell(t)
	var killed atomic.Bool
	reached := make(chan struct{})
	agent := lt.NewAgent(t, func(_ http.ResponseWriter, r *http.Request, turn lt.Turn) string {
		if turn.Prompt == "ask 12" && !killed.Load() {
			close(reached)
			<-r.Context().Done()
		}
		return "ok"
	})
	s.must("dataset", "create", "d", "--from", s.write("d.jsonl", scenarios(20, "ask")))
	s.must("dataset", "publish", "d")
	first := s.evalgate("eval", s.write("s.yaml", []byte(agent.Suite("concurrency: 1").Suite)))
	if err := first.Start(); err != nil {
		t.Fatal(err)
	}
	<-reached
	id := decode[[]eval.Run](s, "run", "list")[0].ID
	for tries := 0; decode[eval.Run](s, "run", "show", id).Passed < 12 && tries < 200; tries++ {
		time.Sleep(50 * time.Millisecond)
	}
	killed.Store(true)
	if err := first.Process.Kill(); err != nil || first.Wait() == nil {
		t.Fatalf("the kill gave %v", err)
	}
	if resumed := decode[eval.Run](s, "run", "resume", id); resumed.Passed != 20 || resumed.Restarts == 0 || len(agent.Turns()) != 21 {
		t.Fatalf("%d passed with %d restarts and %d calls", resumed.Passed, resumed.Restarts, len(agent.Turns()))
	}
	agent.CheckNoTurnRepeats(t)
}
