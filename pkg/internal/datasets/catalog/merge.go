package catalog

import (
	"crypto/sha256"
	"maps"
	"slices"
	"strconv"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/diff"
)

// What a write lists of its changes. It is kept in a record, for repeats.
const (
	previewChanges = 200
	previewBytes   = 64 << 10
)

// merger is one try at merging a stage into a draft.
type merger struct {
	Merge
	draft   *draft
	stage   *Stage
	out     *builder
	changes *diff.List

	// met has, for each staged row that an item of the draft answers to, what is stored for it.
	// Its Data is nil where that is the row's.
	met     map[int]entry
	deleted map[string]bool
	// Replacing only: the rows without an id by content, and the last place that the draft's items went to.
	unnamed   map[hash][]int
	lastPlace int
	// exportedAt is the newest revision of this dataset that any row was exported at, or 0.
	exportedAt int64

	refused, missing, conflicts []fault.Problem
	reverted                    []string
}

func newMerger(d *draft, stage *Stage, m Merge, out *builder) *merger {
	g := &merger{
		Merge: m, draft: d, stage: stage, out: out, changes: diff.NewList(previewChanges, previewBytes),
		met: map[int]entry{}, deleted: map[string]bool{}, unnamed: map[hash][]int{},
	}
	for _, id := range m.Delete {
		g.deleted[id] = false
	}
	for i, row := range stage.rows {
		g.exportedAt = max(g.exportedAt, g.revisionOf(row))
		if row.generated && m.Mode == dataset.Replace {
			g.unnamed[row.hash] = append(g.unnamed[row.hash], i)
		}
	}
	return g
}

// revisionOf returns the revision that the row was exported at, or 0 if it is not from this dataset.
func (g *merger) revisionOf(row staged) int64 {
	number, ours := strings.CutPrefix(row.Mark, exportMarkPrefix(g.draft.Dataset.UID))
	if revision, err := strconv.ParseInt(number, 10, 64); ours && err == nil && !row.generated {
		return revision
	}
	return 0
}

func (g *merger) summary(data []byte) string {
	if g.changes.Truncated {
		return ""
	}
	return diff.Summary(g.stage.layout, data)
}

func (g *merger) run() (*Snapshot, error) {
	merge := g.mergeInPlace
	if g.Mode == dataset.Replace {
		merge = g.replace
	}
	err := merge()
	for _, id := range slices.Sorted(maps.Keys(g.deleted)) {
		if !g.deleted[id] {
			g.missing = append(g.missing, fault.Problem{Item: id, Message: "is not in the draft, so it cannot be deleted"})
		}
	}
	slices.SortStableFunc(g.refused, func(a, b fault.Problem) int { return a.Line - b.Line })
	switch {
	case err != nil:
	case len(g.missing) > 0:
		err = refusal(fault.NotFound, g.missing)
	case g.DryRun:
	case len(g.refused) > 0 && !g.SkipRefused:
		err = refusal(fault.Conflict, g.refused)
	case len(g.conflicts) > 0 && g.OnConflict == "":
		err = fault.New(fault.Conflict, "nothing was written: the file is an old export, and would undo later edits (conflicts: %d).", len(g.conflicts)).
			Advise("Export again, or use %s (the draft wins) or %s (the file wins)", fault.Set("on_conflict", "keep"), fault.Set("on_conflict", "overwrite")).
			With(g.conflicts...)
	}
	if err != nil {
		_ = g.out.group.Wait() // the write has failed already
		return nil, err
	}
	return g.out.finish(g.stage.layout)
}

func (g *merger) applied() Applied {
	applied := Applied{WriteResult: dataset.WriteResult{Diff: g.changes.Diff}, Refused: g.refused, Conflicts: g.conflicts, Reverted: g.reverted}
	applied.Unchanged = g.out.contents.Items - applied.Added - applied.Changed
	if g.request != "" {
		for i, row := range g.stage.rows {
			if old, ok := g.met[i]; ok {
				row.ID = old.ID
			}
			applied.IDs = append(applied.IDs, row.ID)
		}
	}
	return applied
}

// mergeInPlace edits the draft's items where they stand, and appends the new ones.
func (g *merger) mergeInPlace() error {
	ids := slices.Clone(g.Delete)
	for _, row := range g.stage.rows {
		if !row.generated {
			ids = append(ids, row.ID)
		}
	}
	base := g.out.base
	touched, next := base.chunksWhere(mayHold(ids)), 0
	// keepUntil passes over untouched chunks, up to and past the one with the key.
	keepUntil := func(key string) error {
		for ; next < len(base.chunks) && base.chunks[next].Key != key; next++ {
			if err := g.out.keep(base.chunks[next]); err != nil {
				return err
			}
		}
		next++
		return nil
	}
	for entries, err := range base.loadAll(g.out.ctx, touched) {
		if err == nil {
			err = keepUntil(touched[0].Key)
		}
		for i := 0; err == nil && i < len(entries); i++ {
			err = g.edit(entries[i])
		}
		if err != nil {
			return err
		}
		touched = touched[1:]
	}
	if err := keepUntil(""); err != nil {
		return err
	}
	for i, row := range g.stage.rows {
		if _, ok := g.met[i]; !ok {
			if err := g.addNew(row); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *merger) edit(old entry) error {
	if _, ok := g.deleted[old.ID]; ok {
		g.deleted[old.ID] = true
		g.changes.Removed(old.ID, g.summary(old.Data))
		return nil
	}
	i, ok := g.stage.answering(old.Item)
	if !ok {
		return g.out.add(old)
	}
	g.met[i] = entry{Item: dataset.Item{ID: old.ID}}
	if g.Mode == dataset.Append {
		g.refused = append(g.refused, g.stage.rows[i].problem("is already in the draft").
			Advise("use %s to update it, or give it another id", fault.Set("mode", string(dataset.Upsert))))
		return g.out.add(old)
	}
	updated, _, err := g.update(old, g.stage.rows[i])
	if err != nil {
		return err
	}
	return g.out.add(updated)
}

// update returns what to store for an item that a row answers to, and whether that has the row's data.
func (g *merger) update(old entry, row staged) (_ entry, isRow bool, _ error) {
	if sha256.Sum256(old.Data) == row.hash {
		return old, true, nil
	}
	at := g.revisionOf(row)
	editedSince := at > 0 && (old.changed > at || g.draft.RestoredAt > at)
	goesBack := at == 0 && row.Exported && old.onceWas(row.hash)
	if (editedSince || goesBack) && g.conflict(row.problem("was edited in the draft after this file was exported")) {
		return old, false, nil
	}
	if at == 0 && !row.Exported && old.onceWas(row.hash) {
		g.reverted = append(g.reverted, old.ID)
	}
	data, err := g.stage.data(row)
	if err != nil {
		return old, false, err
	}
	g.changes.Changed(old.ID, g.summary(old.Data), old.Data, data)
	return old.edited(data), true, nil
}

// conflict notes one, and reports whether the draft's side stays.
func (g *merger) conflict(p fault.Problem) bool {
	g.conflicts = append(g.conflicts, p)
	return g.OnConflict != Overwrite
}

func (g *merger) addNew(row staged) error {
	if g.Mode == dataset.Edit {
		g.missing = append(g.missing, row.problem("is not in the draft; check its id, or add it"))
		return nil
	}
	if at := g.revisionOf(row); at > 0 && max(g.draft.RemovedAt, g.draft.RestoredAt) > at &&
		g.conflict(row.problem("was deleted from the draft after this file was exported")) {
		return nil
	}
	data, err := g.stage.data(row)
	if err != nil {
		return err
	}
	g.changes.Added(row.ID, g.summary(data))
	return g.out.addHashed(entry{Item: dataset.Item{ID: row.ID, Data: data}}, row.hash)
}

// replace makes the rows the draft, in their order. Items that a conflict keeps follow them.
func (g *merger) replace() error {
	var kept []entry
	for entries, err := range g.out.base.loadAll(g.out.ctx, g.out.base.chunks) {
		for i := 0; err == nil && i < len(entries); i++ {
			var stays bool
			if stays, err = g.match(entries[i]); stays {
				kept = append(kept, entries[i])
			}
		}
		if err != nil {
			return err
		}
	}
	for i, row := range g.stage.rows {
		var err error
		e, met := g.met[i]
		if met && e.Data == nil {
			e.Data, err = g.stage.data(row)
		}
		switch {
		case err != nil:
		case met:
			err = g.out.add(e)
		default:
			err = g.addNew(row)
		}
		if err != nil {
			return err
		}
	}
	for _, e := range kept {
		if err := g.out.add(e); err != nil {
			return err
		}
	}
	return nil
}

// match finds the row that takes an item's place: the one with its id, or else one without an id and with its content.
func (g *merger) match(old entry) (staysWithoutRow bool, _ error) {
	i, ok := g.stage.answering(old.Item)
	if !ok && len(g.unnamed) > 0 {
		h := sha256.Sum256(old.Data)
		if same := g.unnamed[h]; len(same) > 0 {
			i, ok, g.unnamed[h] = same[0], true, same[1:]
		}
	}
	if !ok {
		newer := g.exportedAt > 0 && max(old.changed, g.draft.RestoredAt) > g.exportedAt
		if newer && g.conflict(fault.Problem{Item: old.ID, Message: "was added or edited after this file was exported, and is not in it"}) {
			return true, nil
		}
		g.changes.Removed(old.ID, g.summary(old.Data))
		return false, nil
	}
	g.changes.Reordered, g.lastPlace = g.changes.Reordered || i < g.lastPlace, i
	updated, isRow, err := g.update(old, g.stage.rows[i])
	if isRow {
		updated.Data = nil
	}
	g.met[i] = updated
	return false, err
}
