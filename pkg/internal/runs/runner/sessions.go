package runner

import (
	"cmp"
	"context"
	"math"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/retry"
)

// defaultMaxSessions is a fifth of the smallest quota that AgentCore Runtime gives an account, which production shares.
const defaultMaxSessions = 500

// awaitRoomForSession reports whether a conversation may begin. It waits for those in flight, and leaves waiting for
// traces to the next invocation.
func (w *worker) awaitRoomForSession(ctx context.Context) bool {
	for !w.putOff.Load() && !w.hasRoomForSession() {
		othersBusy := len(w.slots) > 1
		if !othersBusy {
			return w.hasRoomForSession()
		}
		if retry.Sleep(ctx, 20*time.Millisecond) != nil {
			return false
		}
	}
	return !w.putOff.Load() && !w.paused.Load()
}

func (w *worker) hasRoomForSession() bool { return w.sessions.Load() < w.maxSessions }

// shareOfSessions returns how many conversations the lane may have without a result. A runtime's session stays up until
// its trace is in, so without a bound a fast agent would hold one for every attempt of the run.
func (w *worker) shareOfSessions() int64 {
	suite := w.order.Suite
	if suite.Agent.Kind() != eval.AgentRuntime || w.order.Rescore {
		return math.MaxInt64
	}
	most := cmp.Or(suite.Agent.MaxSessions, max(defaultMaxSessions, suite.Concurrency))
	return int64(max(w.shareOf(most), 1))
}
