package app

import (
	"evalgate/pkg/internal/automation/backup"
	"evalgate/pkg/internal/datasets/job"
)

// The kinds of job that take one dataset to a backup and back.
const (
	BackupJob  = "backup"
	RestoreJob = "restore"
)

func (s *Services) addBackup() {
	backups := &backup.Service{Store: s.Config.Store, Catalog: s.Catalog, Jobs: s.Jobs, Runner: s.Runner}
	job.Handle(s.Jobs, BackupJob, backups.Pack)
	job.Handle(s.Jobs, RestoreJob, backups.Restore)
}
