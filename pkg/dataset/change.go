package dataset

import (
	"encoding/json"
	"time"

	"evalgate/pkg/fault"
)

// Mode says how a batch of items meets the draft.
type Mode string

// The modes.
const (
	Append  Mode = "append"  // add at the end; an id that the draft has is refused
	Upsert  Mode = "upsert"  // replace known ids where they stand, and append the rest
	Edit    Mode = "edit"    // like Upsert, but an id that the draft lacks is refused
	Replace Mode = "replace" // the batch becomes the draft
)

// Batch is a small, atomic write to a draft.
type Batch struct {
	Mode  Mode   `json:"mode,omitempty" enum:"append,upsert,edit,replace"`
	Items []Item `json:"items,omitempty"`
	// Delete lists ids to remove. One that the draft lacks is refused.
	Delete []string `json:"delete,omitempty"`
	DryRun bool     `json:"dry_run,omitempty"`
}

// Counts sums up how two lists of items differ.
type Counts struct {
	Added     int `json:"added"`
	Removed   int `json:"removed"`
	Changed   int `json:"changed"`
	Unchanged int `json:"unchanged"`
}

// Diff is how one list of items differs from another. The counts are complete even when Changes is not.
type Diff struct {
	Counts
	// Reordered reports that the items which both lists have are in another order.
	Reordered bool          `json:"reordered,omitempty"`
	Columns   []FieldChange `json:"columns,omitempty"`
	Changes   []ItemChange  `json:"changes"`
	Truncated bool          `json:"truncated,omitempty"`
}

// ChangeKind is what happened to an item.
type ChangeKind string

// The kinds of change.
const (
	Added   ChangeKind = "added"
	Removed ChangeKind = "removed"
	Changed ChangeKind = "changed"
)

// ItemChange is one item of a Diff. Only a changed item has Fields.
type ItemChange struct {
	ID     string        `json:"id"`
	Kind   ChangeKind    `json:"kind"`
	Fields []FieldChange `json:"fields,omitempty"`
	// Summary is the start of the values of the row, where ids are generated and say nothing.
	Summary string `json:"summary,omitempty"`
}

// FieldChange is one value that differs. From or To is missing where the field is.
type FieldChange struct {
	Path string          `json:"path"`
	From json.RawMessage `json:"from,omitempty"`
	To   json.RawMessage `json:"to,omitempty"`
}

// WriteResult is what a write did to the draft, or would do in a dry run.
type WriteResult struct {
	Diff
	Contents
	Revision int64 `json:"revision"`
	DryRun   bool  `json:"dry_run,omitempty"`
	// IDs has the id of each of a Batch's items, in order. Imports leave it out.
	IDs []string `json:"ids,omitempty"`
}

// ItemQuery selects a page of items.
type ItemQuery struct {
	// Search keeps items whose id or values contain this text, in any case.
	Search string
	// Offset skips items. With Search it counts items looked at, not items found.
	Offset int
	Limit  int
	// Token is an earlier page's Next. It stays on the revision that the first page saw.
	Token string
}

// ItemPage is a page of items and the version or draft revision that they belong to.
type ItemPage struct {
	Page[Item]
	Version Version `json:"version"`
}

// Verification is the result of checking every stored hash of a dataset.
type Verification struct {
	// Checked lists the draft and the versions that were read, by reference.
	Checked []string `json:"checked"`
	// Damaged has one entry for each of those that failed.
	Damaged []fault.Problem `json:"damaged"`
}

// JobStatus is where a job stands.
type JobStatus string

// The statuses. Every job ends as JobDone or JobFailed.
const (
	JobRunning JobStatus = "running"
	JobDone    JobStatus = "done"
	JobFailed  JobStatus = "failed"
)

// Job is work that may outlast a request, such as an import. It can be read for 12 hours.
type Job struct {
	ID        string       `json:"id"`
	Kind      string       `json:"kind"`
	Status    JobStatus    `json:"status"`
	Progress  Progress     `json:"progress"`
	Error     *fault.Error `json:"error,omitempty"`
	CreatedAt time.Time    `json:"created_at"`
	// Result's shape depends on Kind.
	Result json.RawMessage `json:"result,omitempty"`
}

// Progress says how far a job or a transfer has come. Total is 0 when it is unknown.
type Progress struct {
	Step  string `json:"step,omitempty"`
	Done  int64  `json:"done"`
	Total int64  `json:"total"`
}

// Link is a short-lived address for uploading or downloading one file.
type Link struct {
	// File names the file in later requests about the same dataset.
	File string `json:"file"`
	// URL needs no credentials if it is absolute. A relative one is a route of the API.
	URL string `json:"url"`
}
