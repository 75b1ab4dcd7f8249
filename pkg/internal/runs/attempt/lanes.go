package attempt

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"evalgate/pkg/internal/kit/pace"
	"evalgate/pkg/internal/runs/agent"
	"evalgate/pkg/internal/runs/runner"
)

// common is what the lanes of a run have between them.
type common struct {
	// prepared is only read.
	prepared state
	// calls and sessions are nil when there is no limit.
	calls, sessions pace.Pacer
}

// commonTo returns the one copy of a run that is driven in this process, and otherwise a lane's own.
func commonTo(ctx context.Context, job runner.Job, encoded json.RawMessage) (*common, error) {
	if job.Lane == nil {
		return newCommon(job, encoded, pace.Alone)
	}
	sc, _ := ctx.Value(scopeKey{}).(*scope)
	if sc == nil {
		return newCommon(job, encoded, func(rate float64) pace.Pacer { return pace.Among(rate, job.Lane.Number, job.Lanes) })
	}
	sc.mutex.Lock()
	defer sc.mutex.Unlock()
	var err error
	if sc.common == nil {
		sc.common, err = newCommon(job, encoded, pace.Alone)
	}
	return sc.common, err
}

func newCommon(job runner.Job, encoded json.RawMessage, newPacer func(rate float64) pace.Pacer) (*common, error) {
	prepared, err := readState(encoded)
	if err != nil {
		return nil, err
	}
	c := &common{prepared: prepared}
	if job.Suite.Rate > 0 {
		c.calls = newPacer(job.Suite.Rate)
	}
	if job.Suite.Agent.Runtime != "" {
		c.sessions = newPacer(agent.NewSessionsPerSecond)
	}
	return c, nil
}

// await waits for the pacer, which may be nil, or returns runner.ErrLater at once if that would end after lastStart.
func await(ctx context.Context, pacer pace.Pacer, lastStart time.Time) error {
	if !lastStart.IsZero() && time.Now().After(lastStart) {
		return runner.ErrLater
	}
	if pacer == nil {
		return ctx.Err()
	}
	err := pacer.Wait(ctx, lastStart)
	if errors.Is(err, pace.ErrTooLate) {
		return runner.ErrLater
	}
	return err
}
