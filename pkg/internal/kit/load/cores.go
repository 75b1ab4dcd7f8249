package load

import (
	"runtime"
	"time"
)

// cores has a place for each. Go shares the cores evenly among all goroutines that can run, so behind hundreds that
// compute, one whose reply has arrived would wait for seconds. Queueing them here keeps it near the front.
var cores = make(chan struct{}, runtime.GOMAXPROCS(0))

// TakeCore waits for a turn to compute. Until it calls release, the caller must wait for nothing else.
func (t *Task) TakeCore() (release func()) {
	select {
	case cores <- struct{}{}:
	default:
		defer t.waitedSince(time.Now())
		cores <- struct{}{}
	}
	return func() { <-cores }
}

// Process does work on so many bytes, in its turn unless they are few.
func (t *Task) Process(bytes int, work func()) {
	if bytes > SmallBytes {
		defer t.TakeCore()()
	}
	work()
}
