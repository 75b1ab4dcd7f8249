package app

import (
	"evalgate/pkg/internal/automation/erase"
	"evalgate/pkg/internal/datasets/job"
)

// The kinds of job that remove data for good.
const (
	EraseJob     = "erase"
	DeleteRunJob = "delete run"
)

func (s *Services) addErasure() {
	eraser := &erase.Service{Store: s.Config.Store, Catalog: s.Catalog, Staging: s.Review, Jobs: s.Jobs, Runner: s.Runner, Suites: s.Suites}
	job.Handle(s.Jobs, EraseJob, eraser.Items)
	job.Handle(s.Jobs, DeleteRunJob, eraser.Run)
}
