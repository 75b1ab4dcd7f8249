package app

import (
	"context"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/automation/notify"
	"evalgate/pkg/internal/automation/schedule"
	"evalgate/pkg/internal/runs/suites"
)

// PipelineConfig holds the adapters for schedules and events. Local mode has none.
type PipelineConfig struct {
	Clock  schedule.Clock
	Notify *notify.Config
	// StackSchedules are those that the stack owns, by project.
	StackSchedules map[string][]eval.Schedule
}

// PipelineServices keep saved suites and schedules, and tell people.
type PipelineServices struct {
	Suites    *suites.Library
	Schedules *schedule.Service
	// Outbox is nil without Config.Notify.
	Outbox *notify.Outbox
}

// addPipeline sets Runner.Saved, Runner.Events and Catalog.Events.
func (s *Services) addPipeline() {
	c := s.Config
	s.Suites = &suites.Library{Store: c.Store, Catalog: s.Catalog, Admit: s.Runner.Harnesses.Admit}
	s.Runner.Saved = func(ctx context.Context, d dataset.Dataset, name string) (string, int, error) {
		suite, err := s.Suites.Current(ctx, d, name)
		return suite.YAML, suite.Revision, err
	}
	s.Schedules = &schedule.Service{Store: c.Store, Catalog: s.Catalog, Runner: s.Runner, Clock: c.Clock, Projects: c.Projects, InStack: c.StackSchedules, Now: c.Now}
	if c.Notify != nil {
		s.Outbox = &notify.Outbox{Config: *c.Notify, Store: c.Store, Now: c.Now}
		s.Catalog.Events, s.Runner.Events, s.Schedules.Events = s.Outbox, s.Outbox, s.Outbox
	}
}
