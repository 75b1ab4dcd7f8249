package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/media"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/store"
)

// Resolution says what to do with a row of an old export that would undo a later edit. Empty refuses the write.
type Resolution string

// The resolutions.
const (
	Keep      Resolution = "keep"      // the draft's edit stays
	Overwrite Resolution = "overwrite" // the file wins
)

// Merge says how a stage meets the draft.
type Merge struct {
	Mode   dataset.Mode
	Delete []string
	// DryRun changes nothing, and lists refusals and conflicts in place of failing on them.
	DryRun     bool
	OnConflict Resolution
	// SkipRefused leaves out the rows that the mode refuses, in place of failing.
	SkipRefused bool
	// Base is the layout that the draft had when the rows were read. The draft takes the stage's layout, so that
	// must suit the items which stay, except that a new Key gives them new ids.
	Base dataset.Layout
	// Create, if set, makes the dataset in the same commit, with the stage's layout.
	Create *dataset.Spec
	// UID, with Create, is the new dataset's, for a caller that has already stored media under it.
	UID string
	// Action is the word for the log, "import" by default.
	Action string

	request string
}

// Applied is what Apply did. A repeat under the same Target.Key has only the WriteResult.
type Applied struct {
	dataset.WriteResult
	// Refused lists the rows that the mode refuses, and Conflicts those that would undo an edit.
	Refused   []fault.Problem `json:"-"`
	Conflicts []fault.Problem `json:"-"`
	// Reverted has the ids of items that went back to an earlier content, by rows with no sign of being an export's.
	Reverted []string `json:"-"`
}

// Apply merges the staged rows into the draft, wholly or not at all.
func (c *Catalog) Apply(ctx context.Context, t Target, stage *Stage, m Merge) (Applied, error) {
	m.Mode = cmp.Or(m.Mode, dataset.Append)
	if !slices.Contains([]dataset.Mode{dataset.Append, dataset.Upsert, dataset.Edit, dataset.Replace}, m.Mode) {
		return Applied{}, fault.New(fault.Invalid, "mode %q is not known: use append, upsert or replace", m.Mode)
	}
	if !slices.Contains([]Resolution{"", Keep, Overwrite}, m.OnConflict) {
		return Applied{}, fault.New(fault.Invalid, "%q does not settle a conflict: use keep or overwrite", m.OnConflict)
	}
	if m.DryRun {
		t.Key = ""
	}
	uid, stored := cmp.Or(m.UID, store.NewID()), &uploads{discard: m.DryRun}
	op := operation{action: cmp.Or(m.Action, "import"), request: m.request, creates: m.Create != nil}
	return write(ctx, c, t, op, func(d *draft) (Applied, error) {
		current, err := d.openForMerge(ctx, uid, stage.layout, m)
		if err != nil {
			return Applied{}, err
		}
		base := current
		if base.Version.Items > 0 && base.Version.Key != stage.layout.Key && stage.layout.Key != "" && m.Mode != dataset.Replace {
			// The merge reads these chunks back, so even a dry run stores them for a while.
			if base, _, err = rewrite(ctx, current, d.next(), &uploads{}, stage.layout, nil); err != nil {
				return Applied{}, err
			}
		}
		merger := newMerger(d, stage, m, newBuilder(ctx, base, d.next(), stored))
		result, err := merger.run()
		if err != nil {
			return Applied{}, err
		}
		applied := merger.applied()
		applied.Columns = dataset.DiffColumns(current.Version.Layout, stage.layout)
		d.unchanged = m.DryRun || result == current
		if !d.unchanged {
			d.point(result)
			d.detail = fmt.Sprintf("%s: %d added, %d changed, %d removed", m.Mode, applied.Added, applied.Changed, applied.Removed)
			if applied.Removed > 0 {
				d.RemovedAt = d.Dataset.Revision
			}
		}
		applied.Contents, applied.Revision, applied.DryRun = result.Version.Contents, d.Dataset.Revision, m.DryRun
		return applied, nil
	})
}

func (d *draft) openForMerge(ctx context.Context, uid string, layout dataset.Layout, m Merge) (*Snapshot, error) {
	if m.Create != nil {
		spec := *m.Create
		spec.Layout = layout
		return &Snapshot{store: d.store, Pin: Pin{UID: uid}}, d.create(ctx, uid, spec)
	}
	if now := fingerprint(d.Dataset.Layout); now != fingerprint(m.Base) && now != fingerprint(layout) {
		return nil, fault.New(fault.Conflict, "the columns of %q changed while the items were being read; nothing was written, so try again", d.target.Name)
	}
	return d.open(ctx)
}

func (d *draft) open(ctx context.Context) (*Snapshot, error) {
	s, err := d.catalog.Open(ctx, Pin{d.Dataset.UID, d.Manifest})
	if err == nil {
		s.store = d.store
	}
	return s, err
}

// MaxBatchItems bounds the items, and the deletions, of one Batch.
const MaxBatchItems = 1000

// Write applies a batch. A problem's Line is the item's place in the batch.
func (c *Catalog) Write(ctx context.Context, t Target, batch dataset.Batch) (dataset.WriteResult, error) {
	if n := max(len(batch.Items), len(batch.Delete)); n > MaxBatchItems {
		return dataset.WriteResult{}, fault.New(fault.Invalid, "a batch holds up to %d items, not %d; split it, or import a file", MaxBatchItems, n)
	}
	d, err := c.Find(ctx, t)
	if err != nil {
		return dataset.WriteResult{}, err
	}
	stage, err := NewStage(d.Layout)
	if err != nil {
		return dataset.WriteResult{}, err
	}
	defer stage.Close()
	var problems []fault.Problem
	held := media.NewChecker(media.Library{Blobs: c.Store.Blobs, UID: d.UID})
	for i, item := range batch.Items {
		item.Data = underNames(d.Layout, item.Data)
		refused, err := stage.AddChecked(ctx, Row{Item: item, Line: i + 1}, held)
		if err != nil {
			return dataset.WriteResult{}, err
		}
		problems = append(problems, refused...)
	}
	if len(problems) > 0 {
		return dataset.WriteResult{}, refusal(fault.Invalid, problems)
	}
	applied, err := c.Apply(ctx, t, stage, Merge{
		Mode: batch.Mode, Delete: batch.Delete, DryRun: batch.DryRun, Base: d.Layout, Action: "edit items", request: fingerprint(batch),
	})
	if err == nil && len(applied.Refused) > 0 {
		err = refusal(fault.Invalid, applied.Refused)
	}
	return applied.WriteResult, err
}

// underNames puts columns' names in place of the headings that a JSON export has as its keys.
func underNames(layout dataset.Layout, data json.RawMessage) json.RawMessage {
	if !slices.ContainsFunc(layout.Columns, func(c dataset.Column) bool { return c.Header != "" }) {
		return data
	}
	compact, err := jsonval.Compact(data)
	cells, ok := jsonval.Members(compact)
	if err != nil || !ok {
		return data // validation says why
	}
	for i, cell := range cells {
		if column, err := layout.Column(cell.Name); err == nil && column.Header == cell.Name {
			cells[i].Name = column.Name
		}
	}
	return cells.JSON()
}

func refusal(code fault.Code, problems []fault.Problem) error {
	if len(problems) == 1 {
		return fault.New(code, "nothing was written, because of this problem:").With(problems...)
	}
	return fault.New(code, "nothing was written, because of %d problems:", len(problems)).With(problems...)
}
