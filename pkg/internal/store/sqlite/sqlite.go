// Package sqlite is local mode's store: records in a SQLite file, and blobs in a folder beside it.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"evalgate/pkg/internal/kit/retry"
	"evalgate/pkg/internal/store"
)

const (
	databaseName = "records.db"

	settings = "_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=secure_delete(ON)&_txlock=immediate"
	schema   = `
CREATE TABLE IF NOT EXISTS records (
	tbl TEXT NOT NULL, part TEXT NOT NULL, sort TEXT NOT NULL,
	tag TEXT NOT NULL, data BLOB, expires INTEGER,
	PRIMARY KEY (tbl, part, sort));
CREATE INDEX IF NOT EXISTS expiring ON records (expires) WHERE expires IS NOT NULL;`
	live = "(expires IS NULL OR expires > ?)"
)

// DB is an open data folder. Several processes may have it open at once.
type DB struct {
	sql   *sql.DB
	dir   string
	blobs folder
}

// Open opens the data folder dir, creating it if need be.
func Open(dir string) (*DB, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("create the data folder: %w", explain(dir, err))
	}
	file := url.URL{Path: filepath.ToSlash(filepath.Join(dir, databaseName))}
	db, err := sql.Open("sqlite", "file:"+file.EscapedPath()+"?"+settings)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	// Switching a new file to WAL does not wait for other processes, whatever the busy timeout.
	err = retry.Contention(30).Do(context.Background(), func() (bool, error) {
		_, err := db.Exec(schema)
		return busy(err), err
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", file.Path, explain(dir, err)), db.Close())
	}
	return &DB{db, dir, folder(filepath.Join(dir, "blobs"))}, nil
}

func busy(err error) bool {
	e, ok := errors.AsType[*driver.Error](err)
	return ok && e.Code()&0xff == codes.SQLITE_BUSY
}

// Store returns the folder's records and blobs.
func (db *DB) Store() store.Store { return store.Store{Records: db, Blobs: db.blobs, Shredder: db} }

// Close releases the database file.
func (db *DB) Close() error { return db.sql.Close() }

// Get implements store.Records.
func (db *DB) Get(ctx context.Context, key store.Key) (store.Record, error) {
	if err := ctx.Err(); err != nil {
		return store.Record{}, err
	}
	record := store.Record{Key: key}
	err := db.sql.QueryRow("SELECT tag, data FROM records WHERE tbl = ? AND part = ? AND sort = ? AND "+live,
		key.Table, key.Partition, key.Sort, time.Now().UnixMilli()).Scan(&record.Tag, &record.Data)
	if errors.Is(err, sql.ErrNoRows) {
		err = store.ErrNotFound
	}
	return record, err
}

// List implements store.Records.
func (db *DB) List(ctx context.Context, q store.Query) (records []store.Record, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// No UTF-8 text holds the byte 0xff, so it sorts after every key with the prefix.
	from, before, order := q.Prefix, q.Prefix+"\xff", "ASC"
	if q.Descending {
		order = "DESC"
		if q.After != "" {
			before = min(before, q.After)
		}
	} else {
		from = max(from, q.After)
	}
	rows, err := db.sql.Query("SELECT sort, tag, data, expires IS NOT NULL FROM records WHERE tbl = ? AND part = ? AND sort >= ? AND sort < ? AND sort != ? AND "+
		live+" ORDER BY sort "+order+" LIMIT ?", q.Table, q.Partition, from, before, q.After, time.Now().UnixMilli(), q.Limit)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.Next() {
		record := store.Record{Key: store.Key{Table: q.Table, Partition: q.Partition}}
		if err := rows.Scan(&record.Key.Sort, &record.Tag, &record.Data, &record.Expiring); err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, rows.Err()
}

// Commit implements store.Records.
func (db *DB) Commit(ctx context.Context, writes ...store.Write) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return explain(db.dir, db.commit(writes))
}

func (db *DB) commit(writes []store.Write) error {
	tx, err := db.sql.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if _, err := tx.Exec("DELETE FROM records WHERE expires <= ?", time.Now().UnixMilli()); err != nil {
		return err
	}
	for _, w := range writes {
		if err := apply(tx, w); err != nil {
			return err
		}
	}
	return tx.Commit()
}

func apply(tx *sql.Tx, w store.Write) error {
	const where = " FROM records WHERE tbl = ? AND part = ? AND sort = ?"
	var tag string
	err := tx.QueryRow("SELECT tag"+where, w.Key.Table, w.Key.Partition, w.Key.Sort).Scan(&tag)
	switch {
	case err != nil && !errors.Is(err, sql.ErrNoRows):
	case w.Expect != store.AnyTag && w.Expect != tag:
		err = store.ErrConflict
	case w.Delete:
		_, err = tx.Exec("DELETE"+where, w.Key.Table, w.Key.Partition, w.Key.Sort)
	default:
		expires := sql.NullInt64{Int64: w.Expires.UnixMilli(), Valid: !w.Expires.IsZero()}
		_, err = tx.Exec("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?)", w.Key.Table, w.Key.Partition, w.Key.Sort, w.Tag, w.Data, expires)
	}
	return err
}
