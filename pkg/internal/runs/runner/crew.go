package runner

import "sync"

// crew runs work on goroutines that it keeps, since growing a new one's stack costs a twentieth of a quick attempt.
// Its methods are for one goroutine.
type crew struct {
	idle    chan func()
	running sync.WaitGroup
}

func newCrew() *crew { return &crew{idle: make(chan func())} }

// do never waits: work for which no goroutine is idle gets a new one.
func (c *crew) do(work func()) {
	select {
	case c.idle <- work:
	default:
		c.running.Go(func() {
			for ; work != nil; work = <-c.idle {
				work()
				work = nil // or an idle goroutine would keep what its last work held
			}
		})
	}
}

// dismiss returns when all the work is done.
func (c *crew) dismiss() {
	close(c.idle)
	c.running.Wait()
}
