package sqlite

import (
	"context"

	"evalgate/pkg/fault"
)

// Shred implements store.Shredder. A deleted blob leaves no file, but a deleted record stays in the database's free
// pages and in its log. So this writes the database anew, and empties the log.
func (db *DB) Shred(ctx context.Context, _ ...string) error {
	if err := db.Commit(ctx); err != nil { // which drops the expired records
		return err
	}
	if _, err := db.sql.Exec("VACUUM"); err != nil {
		return explain(db.dir, err)
	}
	var blocked, logged, moved int
	if err := db.sql.QueryRow("PRAGMA wal_checkpoint(TRUNCATE)").Scan(&blocked, &logged, &moved); err != nil {
		return explain(db.dir, err)
	}
	if blocked != 0 {
		return fault.New(fault.Unavailable, "another program keeps reading the data folder's database, so its log could not be emptied; close that")
	}
	return nil
}
