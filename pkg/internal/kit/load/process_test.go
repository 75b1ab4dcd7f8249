package load_test

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"testing/synctest"
	"time"

	"evalgate/pkg/internal/kit/load"
)

var threadsAtStart = runtime.GOMAXPROCS(0)

func TestSpareThreadsComeOnlyWhenLongTurnsAreCommon(t *testing.T) {
	if runtime.GOMAXPROCS(0) > threadsAtStart {
		t.Skip("an earlier run in this process added them")
	}
	synctest.Test(t, func(t *testing.T) {
		threadsAfter := func(longEvery int) int {
			for turn := range 2000 {
				release := (*load.Task)(nil).TakeCore()
				if turn%longEvery == 0 {
					time.Sleep(20 * time.Millisecond)
				}
				release()
			}
			return runtime.GOMAXPROCS(0)
		}
		if rare, common := threadsAfter(50), threadsAfter(3); rare != threadsAtStart || common <= threadsAtStart {
			t.Errorf("%d threads became %d with rare long turns, and %d with common ones", threadsAtStart, rare, common)
		}
	})
}

func TestGarbageIsLimitedOnlyWhileMuchIsHeld(t *testing.T) {
	t.Setenv("GOGC", "")
	load.LimitGarbage()
	await := func(want uint64) {
		t.Helper()
		percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for range 1000 {
			runtime.GC()
			time.Sleep(time.Millisecond)
			if metrics.Read(percent); percent[0].Value.Uint64() == want {
				return
			}
		}
		t.Fatalf("garbage may grow to %d%%, not %d%%", percent[0].Value.Uint64(), want)
	}
	held := make([]byte, 100*megabyte)
	await(50)
	runtime.KeepAlive(held)
	await(100)
}
