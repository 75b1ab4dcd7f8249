package load_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"evalgate/pkg/internal/kit/load"
)

const megabyte = 1 << 20

func TestTasksThatGrowAtRandomAllFinishWithinTheRoom(t *testing.T) {
	const size, largest, overdrafts = 8 * megabyte, 3 * megabyte, 2
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			room := load.NewRoom(size)
			var held atomic.Int64
			var all sync.WaitGroup
			for i := range uint64(100) {
				all.Go(func() {
					random := rand.New(rand.NewPCG(seed, i))
					task, err := room.Begin(t.Context())
					total := 0
					for steps := 1 + random.IntN(6); steps > 0 && err == nil; steps-- {
						time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
						step := load.SmallBytes + 1 + random.IntN(largest/6-load.SmallBytes)
						total += step
						err = task.Grow(t.Context(), total)
						if now := held.Add(int64(step)); now > size+overdrafts*largest {
							t.Errorf("seed %d: %d bytes are held", seed, now)
						}
					}
					if err != nil {
						t.Error(err)
					}
					time.Sleep(time.Second)
					held.Add(-int64(total))
					task.Leave(0)
				})
			}
			all.Wait()
		})
	}
}

func TestAFullRoomHoldsBackNewAndLargeTasksButNotSmallOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room := load.NewRoom(megabyte)
		var tasks [4]*load.Task
		for i := range tasks {
			tasks[i], _ = room.Begin(t.Context())
		}
		for _, task := range tasks[:3] { // one fits, and two overdraw
			if err := task.Grow(t.Context(), megabyte); err != nil {
				t.Fatal(err)
			}
		}
		brief, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		last := tasks[3]
		if err := last.Grow(brief, load.SmallBytes); err != nil || last.Waited() > 0 {
			t.Errorf("a small task: %v after %s", err, last.Waited())
		}
		if err := last.Grow(brief, megabyte); !errors.Is(err, context.DeadlineExceeded) || last.Waited() != time.Minute {
			t.Errorf("a large task: %v after %s", err, last.Waited())
		}
		if _, err := room.Begin(brief); err == nil {
			t.Error("a task began in a full room")
		}
		for _, task := range tasks {
			task.Leave(0)
		}
		if _, err := room.Begin(t.Context()); err != nil {
			t.Error(err)
		}
	})
}
