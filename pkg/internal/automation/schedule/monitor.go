package schedule

import (
	"context"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/datasets/catalog"
)

// Window is one firing of a schedule that monitors.
type Window struct {
	eval.ScheduledMonitor
	// Suite names a saved one. Series is the same for every firing of a schedule.
	Suite, Series string
	Due           time.Time
	Trigger       string
}

// Monitors scores the windows of such schedules.
type Monitors interface {
	// Rehearse returns what Start would refuse a window with.
	Rehearse(context.Context, catalog.Target, Window) error
	// Start has the window scored in the background, once for each idempotency key.
	Start(context.Context, catalog.Target, Window) error
	// Last returns the id of a series' latest run, or "".
	Last(ctx context.Context, t catalog.Target, series string) (string, error)
}

// start starts what a firing asks for. A monitor's run has no id until it has finished.
func (s *Service) start(ctx context.Context, f firing) (eval.Run, error) {
	if f.monitor == nil {
		return s.Runner.Start(ctx, f.target, f.request)
	}
	return eval.Run{}, s.Monitors.Start(ctx, f.target, Window{*f.monitor, f.request.Saved, f.record.Sort, f.due.UTC(), f.request.Trigger})
}
