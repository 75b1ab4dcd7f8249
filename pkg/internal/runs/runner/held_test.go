package runner_test

import (
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	lt "evalgate/pkg/internal/local/localtest"
)

func heapMegabytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // pools are emptied by the second
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc >> 20)
}

func TestALaneLetsGoOfTheRepliesThatItHasStored(t *testing.T) {
	const replies = 64
	reply, measured := strings.Repeat("ok", 1<<19), make(chan struct{})
	var arrived sync.WaitGroup
	arrived.Add(replies)
	agent := lt.NewAgent(t, func(_ http.ResponseWriter, _ *http.Request, turn lt.Turn) string {
		arrived.Done()
		if arrived.Wait(); turn.Prompt == "c1" {
			<-measured
		}
		return reply
	})
	h := lt.Open(t)
	h.Publish(t, "d", lt.Scenarios(replies))
	before := heapMegabytes()
	run, err := h.Client.StartRun(t.Context(), "d", agent.Suite("concurrency: 64"))
	for err == nil && run.Total() < replies-1 {
		time.Sleep(50 * time.Millisecond)
		run, err = h.Client.Run(t.Context(), run.ID)
	}
	if held := heapMegabytes() - before; held > replies/2 {
		t.Errorf("it holds %d MB after storing %d replies of a megabyte", held, replies-1)
	}
	close(measured)
	h.Wait(run, err)(t)
}
