package dataset

import (
	"slices"
	"strings"
	"time"

	"evalgate/pkg/fault"
)

// Limits on one erasure.
const (
	MaxErasedItems = 1000
	MaxReasonBytes = 500
)

// ErasureRequest names items to remove from a dataset for good: from its draft, versions, staging and runs.
type ErasureRequest struct {
	IDs []string `json:"ids"`
	// Reason is kept with every version that changes, so it must not quote what is erased. A dry run needs none.
	Reason string `json:"reason,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
}

// Validate checks the request's form.
func (r ErasureRequest) Validate() error {
	switch {
	case len(r.IDs) == 0 || slices.Contains(r.IDs, ""):
		return fault.New(fault.Invalid, "an erasure needs the ids of its items").Advise("name each with %s", fault.Parameter("id"))
	case len(r.IDs) > MaxErasedItems:
		return fault.New(fault.Invalid, "one erasure takes up to %d items, not %d; erase them in parts", MaxErasedItems, len(r.IDs))
	case len(r.Reason) > MaxReasonBytes:
		return fault.New(fault.Invalid, "the reason is over the limit of %d bytes; shorten it", MaxReasonBytes)
	case strings.TrimSpace(r.Reason) == "" && !r.DryRun:
		return fault.New(fault.Invalid, "an erasure is recorded with its reason").
			Advise("give one with %s, such as a ticket's number", fault.Parameter("reason"))
	}
	return nil
}

// Erasure is what a version remembers of one that changed it.
type Erasure struct {
	Author string    `json:"author"`
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
	// Items counts those that the version lost.
	Items        int    `json:"items"`
	FormerDigest string `json:"former_digest"`
}

// ErasureResult is what an erasure removed, or would remove in a dry run.
type ErasureResult struct {
	DryRun bool `json:"dry_run,omitempty"`
	// Items counts the ids that were named. Draft and Staged count those that the draft and staging held.
	Items    int             `json:"items"`
	Draft    int             `json:"draft"`
	Staged   int             `json:"staged"`
	Versions []ErasedVersion `json:"versions"`
	Runs     []ErasedRun     `json:"runs"`
	// Media counts the files that only these items used.
	Media int `json:"media"`
	// Files counts the dataset's uploads and exports. All of them go, whatever they hold.
	Files int `json:"files"`
	// Copies names the items that stay, although they have an erased item's content or were captured from it.
	Copies []string `json:"copies,omitempty"`
}

// ErasedVersion is how an erasure changes one version.
type ErasedVersion struct {
	Number       int    `json:"version"`
	Items        int    `json:"items"`
	FormerDigest string `json:"former_digest"`
	Digest       string `json:"digest"`
}

// ErasedRun counts what an erasure takes from one run. Labels includes the notes of overruled scores.
type ErasedRun struct {
	ID       string `json:"id"`
	Attempts int    `json:"attempts"`
	Labels   int    `json:"labels"`
}
