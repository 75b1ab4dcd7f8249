package load

import (
	"runtime"
	"sync"
	"time"
)

// QuickBytes is so little that working on it holds nobody up.
const QuickBytes = 4 << 10

// cores has a place for each. Go shares the cores evenly among all goroutines that can run, so behind hundreds that
// compute, one whose reply has arrived would wait for seconds. Queueing them here keeps it near the front.
var cores = make(chan struct{}, runtime.GOMAXPROCS(0))

// TakeCore waits for a turn to compute. Until it calls release, the caller must wait for nothing else.
func (t *Task) TakeCore() (release func()) {
	select {
	case cores <- struct{}{}:
	default:
		start := time.Now()
		cores <- struct{}{}
		t.waitedSince(start)
	}
	start := time.Now()
	return func() {
		<-cores
		strain.note(time.Since(start))
	}
}

// Process does work on so many bytes, in its turn unless they are few.
func (t *Task) Process(bytes int, work func()) {
	if bytes > QuickBytes {
		defer t.TakeCore()()
	}
	work()
}

// While every core computes, Go serves the network only between turns of 10 ms, and that is in each reply's latency.
// The system wakes a spare thread at once. But spare threads slow down a run of quick work, so they come only when
// long turns are common: each adds to the strain, and each quick one takes a little off.
const (
	spareThreads = 2
	longTurn     = time.Millisecond
	strainOfLong = 8
	mostStrain   = 16 * strainOfLong
)

var strain strainGauge

type strainGauge struct {
	mutex    sync.Mutex
	level    int
	relieved bool
}

func (g *strainGauge) note(turn time.Duration) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if turn < longTurn {
		g.level = max(g.level-1, 0)
	} else if g.level += strainOfLong; g.level >= mostStrain && !g.relieved {
		g.relieved = true
		runtime.GOMAXPROCS(cap(cores) + spareThreads)
	}
}
