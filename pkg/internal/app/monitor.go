package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/automation/monitor"
	"evalgate/pkg/internal/automation/schedule"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/job"
)

// The kinds of job that score real conversations.
const (
	MonitorFilesJob     = "monitor"
	MonitorLogsJob      = "monitor of logs"
	ScheduledMonitorJob = "scheduled monitor"
)

func (s *Services) addMonitor() {
	c := s.Config
	monitors := &monitor.Service{Store: c.Store, Catalog: s.Catalog, Captures: s.captures, Runner: s.Runner, Now: c.Now}
	s.Schedules.Monitors = scheduledMonitors{s, monitors}
	job.Handle(s.Jobs, MonitorFilesJob, func(ctx context.Context, task *job.Task, in eval.FileMonitor) (_ eval.Run, err error) {
		defer func() { err = cmp.Or(err, s.Jobs.Consume(ctx, task, in.Uploads, c.Deployed)) }()
		return monitors.FromFiles(ctx, task, in)
	})
	job.Handle(s.Jobs, MonitorLogsJob, func(ctx context.Context, task *job.Task, in eval.LogMonitor) (_ eval.Run, err error) {
		defer func() { err = cmp.Or(err, s.Jobs.Consume(ctx, task, nil, c.Deployed)) }() // the patterns to mask may spell out a name
		logs, err := s.openLogs(ctx, task.Target.Project, in.Target, &in.LogGroups)
		if err != nil {
			return eval.Run{}, err
		}
		return monitors.FromLogs(ctx, task, logs, in)
	})
	job.Handle(s.Jobs, ScheduledMonitorJob, func(ctx context.Context, task *job.Task, in monitor.Firing) (run eval.Run, _ error) {
		logs, err := s.openLogs(ctx, task.Target.Project, in.Target, &in.LogGroups)
		if err == nil {
			run, err = monitors.Next(ctx, task, logs, in)
		}
		if err != nil {
			err = errors.Join(err, s.announceLostWindow(context.WithoutCancel(ctx), task.Target, in.Trigger, err))
		}
		return run, err
	})
}

// announceLostWindow tells people of a scheduled job that stored no run, since nobody waits for its result.
func (s *Services) announceLostWindow(ctx context.Context, t catalog.Target, trigger string, cause error) error {
	events := s.Schedules.Events
	if events == nil {
		return nil
	}
	notice := events.RunNotStarted(t.Project, t.Name, trigger, fmt.Sprintf("%.2000s", fault.Public(cause)))
	if err := s.Config.Store.Commit(ctx, notice); err != nil {
		return err
	}
	events.Deliver(ctx, notice)
	return nil
}

// scheduledMonitors meets schedule.Monitors.
type scheduledMonitors struct {
	services *Services
	*monitor.Service
}

func requestOf(w schedule.Window) eval.LogMonitor {
	return eval.LogMonitor{Monitor: eval.Monitor{Saved: w.Suite, MonitorOptions: w.MonitorOptions}, LogSource: w.LogSource}
}

func (m scheduledMonitors) Rehearse(ctx context.Context, t catalog.Target, w schedule.Window) error {
	if _, err := m.services.logSource(t.Project, w.Target, w.LogGroups); err != nil {
		return err
	}
	return m.Check(ctx, t, requestOf(w).Monitor)
}

func (m scheduledMonitors) Start(ctx context.Context, t catalog.Target, w schedule.Window) error {
	if err := m.Rehearse(ctx, t, w); err != nil {
		return err
	}
	_, err := job.Submit(ctx, m.services.Jobs, t, ScheduledMonitorJob, monitor.Firing{LogMonitor: requestOf(w), Series: w.Series, Due: w.Due, Trigger: w.Trigger})
	return err
}
