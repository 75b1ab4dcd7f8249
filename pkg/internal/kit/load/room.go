// Package load keeps many tasks within what one process has: its memory, its cores and its open files.
package load

import (
	"cmp"
	"context"
	"math"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// SmallBytes is what a task may hold without asking. The number of tasks bounds that.
	SmallBytes = 64 << 10
	// overdrafts is how many tasks may go past a full room. With none, tasks that each hold a part would wait for ever.
	overdrafts = 2
	// defaultRoom is for a process with no memory limit. One with a limit gives its room a share of that, since
	// a byte that is held is also copied, decoded and left as garbage.
	defaultRoom  = 64 << 20
	limitPerRoom = 12
)

// ProcessRoom is the room that all of this process's tasks share.
var ProcessRoom = sync.OnceValue(func() *Room {
	if limit := debug.SetMemoryLimit(-1); limit < math.MaxInt64 {
		return NewRoom(int(limit / limitPerRoom))
	}
	return NewRoom(defaultRoom)
})

// Room bounds the bytes that tasks hold. It serves the oldest task first, and is safe for concurrent use.
type Room struct {
	size  int
	tasks atomic.Int64

	mutex           sync.Mutex
	used, overdrawn int
	// queue is in order of age.
	queue []*request
}

type request struct {
	task    *Task
	total   int
	granted chan struct{}
}

// NewRoom returns an empty room for so many bytes.
func NewRoom(size int) *Room { return &Room{size: size} }

// Task is one piece of work's use of the process. It belongs to one goroutine at a time. A nil Task is never held back for room.
type Task struct {
	room *Room
	age  int64
	// held and overdraws are guarded by the room's mutex.
	held      int
	overdraws bool
	waited    atomic.Int64
}

// Begin waits until the room is not full and every older task has what it asked for.
func (r *Room) Begin(ctx context.Context) (*Task, error) {
	t := &Task{room: r, age: r.tasks.Add(1)}
	return t, t.ask(ctx, 0)
}

type taskKey struct{}

// With returns a context that carries the task.
func With(ctx context.Context, t *Task) context.Context { return context.WithValue(ctx, taskKey{}, t) }

// From returns the context's task, or nil.
func From(ctx context.Context) *Task {
	t, _ := ctx.Value(taskKey{}).(*Task)
	return t
}

// Waited is how long the task has waited for room and for cores.
func (t *Task) Waited() time.Duration {
	if t == nil {
		return 0
	}
	return time.Duration(t.waited.Load())
}

// Held is how many bytes the task has room for.
func (t *Task) Held() int {
	if t == nil {
		return 0
	}
	t.room.mutex.Lock()
	defer t.room.mutex.Unlock()
	return t.held
}

// Grow waits until the task may hold total bytes.
func (t *Task) Grow(ctx context.Context, total int) error {
	if t == nil || total <= SmallBytes || total <= t.Held() {
		return nil
	}
	return t.ask(ctx, total)
}

// Settle says what the task holds now, and does not wait.
func (t *Task) Settle(total int) {
	if total <= SmallBytes {
		total = 0
	}
	t.Leave(total)
}

// Leave says what a task that has ended leaves in a queue, which counts however small it is. Leave(0) gives up everything.
func (t *Task) Leave(total int) {
	if t == nil {
		return
	}
	r := t.room
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.used += total - t.held
	t.held = total
	if t.overdraws && (total == 0 || r.used <= r.size) {
		t.overdraws = false
		r.overdrawn--
	}
	r.serve()
}

func (t *Task) ask(ctx context.Context, total int) error {
	r, asked := t.room, &request{t, total, make(chan struct{})}
	r.mutex.Lock()
	if t.overdraws || len(r.queue) == 0 && r.fits(asked) {
		r.grant(asked)
		r.mutex.Unlock()
		return nil
	}
	place, _ := slices.BinarySearchFunc(r.queue, t.age, func(other *request, age int64) int { return cmp.Compare(other.task.age, age) })
	r.queue = slices.Insert(r.queue, place, asked)
	r.serve()
	r.mutex.Unlock()

	defer t.waitedSince(time.Now())
	select {
	case <-asked.granted:
		return nil
	case <-ctx.Done():
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.queue = slices.DeleteFunc(r.queue, func(other *request) bool { return other == asked })
		r.serve()
		return ctx.Err()
	}
}

func (t *Task) waitedSince(start time.Time) {
	if t != nil {
		t.waited.Add(int64(time.Since(start)))
	}
}

// serve grants requests in order while they fit, and then lets the oldest tasks that are under way overdraw.
func (r *Room) serve() {
	for len(r.queue) > 0 && r.fits(r.queue[0]) {
		r.grant(r.queue[0])
		r.queue = r.queue[1:]
	}
	for r.overdrawn < overdrafts {
		i := slices.IndexFunc(r.queue, func(asked *request) bool { return asked.total > 0 })
		if i < 0 {
			return
		}
		r.queue[i].task.overdraws = true
		r.overdrawn++
		r.grant(r.queue[i])
		r.queue = slices.Delete(r.queue, i, i+1)
	}
}

func (r *Room) fits(asked *request) bool { return r.used+asked.total-asked.task.held <= r.size }

func (r *Room) grant(asked *request) {
	r.used += asked.total - asked.task.held
	asked.task.held = asked.total
	close(asked.granted)
}
