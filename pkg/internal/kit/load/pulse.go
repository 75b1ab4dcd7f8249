package load

import (
	"runtime"
	"sync"
	"time"
)

const (
	beatInterval = 50 * time.Millisecond
	// leastStall is the least lateness that is more than the jitter of a healthy machine.
	leastStall = 100 * time.Millisecond
)

// Pulse finds out when the process could not run, whatever took the cores, by how late a timer fires.
// It beats only while it is watched. The zero value is ready, and it is safe for concurrent use.
type Pulse struct {
	mutex    sync.Mutex
	watchers int
	// due is when the next beat should come, or zero if none will.
	due     time.Time
	stalled time.Duration
}

// Watch starts watching. stop returns how long the process has stalled since, and is called once.
func (p *Pulse) Watch() (stop func() time.Duration) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.watchers++; p.due.IsZero() {
		p.schedule()
	}
	before := p.total()
	return func() time.Duration {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.watchers--
		return p.total() - before
	}
}

// total includes a stall that has not ended.
func (p *Pulse) total() time.Duration {
	if late := time.Since(p.due); late >= leastStall {
		return p.stalled + late
	}
	return p.stalled
}

func (p *Pulse) schedule() {
	p.due = time.Now().Add(beatInterval)
	time.AfterFunc(beatInterval, p.beat)
}

func (p *Pulse) beat() {
	runtime.Gosched() // a timer goes to the front of the queue for a core, and a reply to the back
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.stalled, p.due = p.total(), time.Time{}
	if p.watchers > 0 {
		p.schedule()
	}
}
