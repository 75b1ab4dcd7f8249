// Package dataset defines datasets, their items and versions, and the rules that items must meet. It does no I/O.
package dataset

import (
	"encoding/json"
	"regexp"
	"time"

	"evalgate/pkg/fault"
)

// Limits on a dataset.
const (
	MaxItems         = 100_000
	MaxBytes         = 2 << 30
	MaxItemBytes     = 1 << 20
	MaxIDBytes       = 256
	MaxColumns       = 100
	MaxTurns         = 100
	MaxFileBytes     = 500 << 20
	MaxUnpackedBytes = 2 << 30
	MaxTags          = 50
	// MaxBatchBytes bounds one request's items. Larger batches are imported as files.
	MaxBatchBytes = 4 << 20
)

// Schema says which items a dataset accepts.
type Schema string

// The schemas.
const (
	Scenarios  Schema = "scenarios" // predefined and simulated scenarios, mixed
	Predefined Schema = "predefined"
	Simulated  Schema = "simulated"
	Table      Schema = "table"
)

// Item is a stable id and a JSON object, kept exactly: digits, order and unknown keys.
type Item struct {
	ID   string          `json:"id,omitempty"`
	Data json.RawMessage `json:"data"`
}

// Layout is what an item is checked against. Each version keeps its own.
type Layout struct {
	Schema  Schema   `json:"schema,omitempty" enum:"scenarios,predefined,simulated,table"`
	Columns []Column `json:"columns,omitempty"`
	// Key is the column whose values are a table's item ids. Without one, ids are generated.
	Key string `json:"key,omitempty"`
}

// Contents sums up the items of a draft or a version.
type Contents struct {
	Items int   `json:"items"`
	Bytes int64 `json:"bytes"`
	// Digest is equal for equal content however it was written, generated ids aside.
	Digest string `json:"digest"`
}

// Spec describes a dataset to create. Schema defaults to Scenarios, or to Table if there are columns.
type Spec struct {
	Title       string            `json:"title,omitempty"`
	Description string            `json:"description,omitempty"`
	Tags        map[string]string `json:"tags,omitempty"`
	Layout
}

// Dataset is a dataset and the state of its draft.
type Dataset struct {
	Project string `json:"project"`
	Name    string `json:"name"`
	// UID is different for a dataset that was deleted and created again.
	UID string `json:"uid"`
	ARN string `json:"arn"`
	Spec
	Contents
	// Revision grows with every change to the draft's items or columns. It is the value for If-Match.
	Revision int64 `json:"revision"`
	// LatestVersion is 0 while nothing is published.
	LatestVersion int `json:"latest_version"`
	// Modified reports whether the draft differs from the latest version.
	Modified  bool      `json:"modified"`
	CreatedBy string    `json:"created_by"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// Update changes what describes a dataset. Nil fields stay as they are.
type Update struct {
	Title       *string           `json:"title,omitempty"`
	Description *string           `json:"description,omitempty"`
	SetTags     map[string]string `json:"set_tags,omitempty"`
	RemoveTags  []string          `json:"remove_tags,omitempty"`
	// Seen, unless nil, makes the update fail with fault.Conflict if the title, description or tags are no longer these.
	Seen *Spec `json:"seen,omitempty"`
}

// Publication describes a version to publish.
type Publication struct {
	Label string `json:"label,omitempty"`
	Note  string `json:"note,omitempty"`
}

// Version is a snapshot of a draft, which only an erasure changes. Number is 0 when it describes the draft itself.
type Version struct {
	Dataset string `json:"dataset"`
	Number  int    `json:"version"`
	Publication
	Layout
	Contents
	// Revision is the draft revision that was published.
	Revision  int64     `json:"revision"`
	Author    string    `json:"author"`
	CreatedAt time.Time `json:"created_at"`
	// Erasures has those that changed the version, oldest first.
	Erasures []Erasure `json:"erasures,omitempty"`
}

// LogEntry records one write to a dataset.
type LogEntry struct {
	Time     time.Time `json:"time"`
	Author   string    `json:"author"`
	Action   string    `json:"action"`
	Detail   string    `json:"detail,omitempty"`
	Revision int64     `json:"revision"`
}

// Page is one part of a list. Next is empty on the last.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty"`
}

var namePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)

// CheckName validates the name of a project, a dataset or a saved suite; what says which.
func CheckName(what, name string) error {
	if !namePattern.MatchString(name) {
		return fault.New(fault.Invalid, "%s name %q is not valid: start with a letter, then use up to 63 letters, digits, _ or -", what, name)
	}
	return nil
}
