package api

import (
	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/automation/backup/archive"
)

func (s *server) backupRoutes() {
	startsJob[struct{}, archive.Packed](s, "startBackup", admin.path("/backups"), app.BackupJob,
		"Write the dataset's section of a backup to files; the job's result is a Packed")
	startsJob[archive.Restoring, dataset.BackedUp](s, "startBackupRestore", admin.path("/backup-restores"), app.RestoreJob,
		"Make the dataset from its uploaded section of a backup; the job's result is a BackedUp")
}
