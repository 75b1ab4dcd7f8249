package dataset

import "time"

// BackupOptions says what to back up or to restore.
type BackupOptions struct {
	// Datasets, unless empty, picks some by name.
	Datasets []string
	// DryRun has a restore check the file and the names, and write nothing.
	DryRun bool
}

// Backup describes a backup's file.
type Backup struct {
	// Project is the one that was backed up. It can be restored into any.
	Project   string    `json:"project"`
	CreatedAt time.Time `json:"created_at"`
	Bytes     int64     `json:"bytes"`
	// Checksum is the SHA-256 of all that comes before the file's last line.
	Checksum string     `json:"checksum"`
	Datasets []BackedUp `json:"datasets"`
}

// BackedUp is one dataset of a backup.
type BackedUp struct {
	Name string            `json:"name"`
	UID  string            `json:"uid"`
	Tags map[string]string `json:"tags,omitempty"`
	// Contents is the draft's.
	Contents
	Versions int `json:"versions"`
	Runs     int `json:"runs"`
	Media    int `json:"media"`
	// Unfinished names the runs that were left out, as they were still going.
	Unfinished []string `json:"unfinished_runs,omitempty"`
	// AlreadyRestored reports that an earlier restore of this very file had made the dataset, so it was left as it is.
	AlreadyRestored bool `json:"already_restored,omitempty"`
}
