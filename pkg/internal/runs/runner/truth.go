package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/store"
)

// groundTruth is a version of the dataset, and the columns by which it is read.
type groundTruth struct {
	Dataset string        `json:"dataset"`
	Pin     catalog.Pin   `json:"pin"`
	Version int           `json:"version"`
	Digest  string        `json:"digest"`
	Columns dataset.Roles `json:"columns"`
}

// takeOffer gives a rescore as much of the ground truth that it was offered as fits its transcripts, and notes the rest.
// It reads whole datasets, so it is part of planning and not of the request.
func (r *Runner) takeOffer(ctx context.Context, rec record, o order) (record, order, error) {
	offered := *o.Offered
	held := groundTruth{o.Suite.Dataset, rec.Pin, rec.Run.Version, rec.Run.Digest, o.Suite.Columns}
	taken, err := r.fitting(ctx, o.Suite, held, offered)
	if err != nil {
		return rec, o, err
	}
	var notes []string
	switch {
	case taken.Digest != offered.Digest:
		notes = append(notes, fmt.Sprintf("the suite's version, %s, was not applied, as it does not ask just what the run asked; "+
			"the rescore kept the run's %s", offered.Dataset, held.Dataset))
	case taken.Digest != held.Digest:
		notes = append(notes, fmt.Sprintf("conversations held on %s were scored against the changed ground truth of %s", held.Dataset, taken.Dataset))
	}
	if !same(taken.Columns, offered.Columns) {
		notes = append(notes, "the suite's columns were not applied, as they change what is asked or which scenarios are run")
	}
	o.Offered, o.Suite.Dataset, o.Suite.Columns = nil, taken.Dataset, taken.Columns
	stored, err := store.PutObject(ctx, r.Store, rec.ref().folder(), o)
	if err != nil {
		return rec, o, err
	}
	offer := rec.Order
	rec, err = store.Update(ctx, r.Store, rec.ref().key(), func(rec *record) error {
		if rec.Order != offer || !rec.running() {
			return errSettled
		}
		rec.Order, rec.Pin, rec.Run.Version, rec.Run.Digest = stored, taken.Pin, taken.Version, taken.Digest
		rec.Run.Rescoring = append(rec.Run.Rescoring, notes...)
		return nil
	})
	return rec, o, err
}

// fitting returns the offer if it asks what was asked, or else its columns alone or its version alone if they do,
// or else what is held. Columns that fit neither version are Invalid.
func (r *Runner) fitting(ctx context.Context, suite eval.Suite, held, offered groundTruth) (groundTruth, error) {
	want, err := r.asked(ctx, suite, held)
	if err != nil {
		return held, err
	}
	columnsAlone, versionAlone := held, offered
	columnsAlone.Columns, versionAlone.Columns = offered.Columns, held.Columns
	for _, candidate := range []groundTruth{offered, columnsAlone, versionAlone} {
		got, err := r.asked(ctx, suite, candidate)
		if err != nil && (fault.CodeOf(err) != fault.Invalid || candidate.Digest == held.Digest) {
			return held, err
		}
		if err == nil && got == want {
			return candidate, nil
		}
	}
	return held, nil
}

// asked returns a hash of what a run of the suite would ask, in order.
func (r *Runner) asked(ctx context.Context, suite eval.Suite, truth groundTruth) (string, error) {
	snapshot, err := r.Catalog.Open(ctx, truth.Pin)
	if err != nil {
		return "", err
	}
	read, err := dataset.NewScenarioReader(snapshot.Version.Layout, truth.Columns)
	if err != nil {
		return "", err
	}
	sum, selects := sha256.New(), suite.Filter.Selector()
	for item, err := range snapshot.Items(ctx, 0) {
		var s dataset.Scenario
		if err == nil {
			s, err = read(item)
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return "", err
		}
		if selects(s) {
			sum.Write([]byte(verdict.Asked(suite, s)))
		}
	}
	return string(sum.Sum(nil)), nil
}
