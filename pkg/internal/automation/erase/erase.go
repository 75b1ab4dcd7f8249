// Package erase removes items, or a run, from everywhere that the store has them.
//
// An erasure first replaces whatever holds the items, one commit at a time, and then deletes all that is no longer
// in use. Every step finds its work from the ids alone, so an erasure that was interrupted is simply run again.
package erase

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/datasets/media"
	"evalgate/pkg/internal/datasets/staging"
	"evalgate/pkg/internal/kit/disk"
	"evalgate/pkg/internal/runs/runner"
	"evalgate/pkg/internal/runs/suites"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/trace"
)

// Service has the handlers of the jobs.
type Service struct {
	Store   store.Store
	Catalog *catalog.Catalog
	Staging *staging.Service
	Jobs    *job.Service
	Runner  *runner.Runner
	Suites  *suites.Library
}

// Items erases items from a dataset. Other writes to it wait meanwhile.
func (s *Service) Items(ctx context.Context, task *job.Task, req dataset.ErasureRequest) (result dataset.ErasureResult, err error) {
	if err := req.Validate(); err != nil {
		return result, err
	}
	if req.DryRun {
		_, result, err = s.plan(ctx, task, req)
		return result, err
	}
	err = s.Staging.WithoutReviews(ctx, task.Target, func() error {
		return s.Catalog.Alone(ctx, task.Target, func(ctx context.Context) error {
			var e *erasure
			if e, result, err = s.plan(ctx, task, req); err != nil {
				return err
			}
			if err := e.carryOut(ctx); err != nil {
				return unfinished(err)
			}
			return nil
		})
	})
	result.DryRun = false
	return result, err
}

func unfinished(cause error) error {
	if errors.Is(disk.Explain(cause), disk.ErrFull) {
		return disk.Reword(cause, "the erasure is not finished, and some of the text may remain")
	}
	known := fault.Public(cause)
	if known.Code == fault.Internal {
		known = &fault.Error{Code: fault.Unavailable, Message: cause.Error()}
	}
	return &fault.Error{Code: known.Code, Name: known.Name, Message: fmt.Sprintf(
		"the erasure is not finished, and some of the text may remain: %s. Run the same erasure again", known.Message)}
}

// erasure is one that has been planned.
type erasure struct {
	*Service
	task   *job.Task
	items  *catalog.Eraser
	survey *catalog.Survey
}

// plan is the dry run. An erasure that it refuses has changed nothing.
func (s *Service) plan(ctx context.Context, task *job.Task, req dataset.ErasureRequest) (_ *erasure, result dataset.ErasureResult, err error) {
	d, err := s.Catalog.Find(ctx, task.Target)
	if err != nil {
		return nil, result, err
	}
	if want := task.Target.IfMatch; want != 0 && want != d.Revision {
		return nil, result, fault.New(fault.Stale, "the draft of %q is at revision %d, not %d, so nothing was erased", d.Name, d.Revision, want)
	}
	task.Report("looking for the items", 0, 0)
	pins, err := s.Runner.SettledPins(ctx, d.UID)
	if err != nil {
		return nil, result, err
	}
	dry := s.Catalog.NewEraser(d, dataset.ErasureRequest{IDs: req.IDs, DryRun: true})
	survey, err := dry.Survey(ctx, pins)
	if err == nil {
		result.Staged, err = s.Staging.Survey(ctx, dry, survey)
	}
	if err == nil {
		result.Draft, err = dry.FromDraft(ctx)
	}
	if err == nil {
		result.Versions, err = dry.FromVersions(ctx)
	}
	if err == nil {
		result.Runs, err = s.Runner.Erase(ctx, dry, survey)
	}
	if err == nil {
		result.Files, err = s.Jobs.CountFiles(ctx, task.Target)
	}
	if err == nil {
		err = survey.Complete(ctx)
	}
	if err != nil {
		return nil, dataset.ErasureResult{}, err
	}
	result.DryRun, result.Items, result.Media, result.Copies = true, len(dry.IDs), len(survey.Media()), survey.Copies()
	return &erasure{s, task, s.Catalog.NewEraser(d, req), survey}, result, nil
}

func (e *erasure) carryOut(ctx context.Context) error {
	steps := []struct {
		name string
		do   func(context.Context) error
	}{
		{"recording the erasure", e.survey.Begin},
		{"erasing from the draft and the versions", e.fromCatalog},
		{"erasing from staging", func(ctx context.Context) error { return e.Staging.Erase(ctx, e.items) }},
		{"erasing from runs", e.fromRuns},
		{"removing media", e.removeMedia},
		{"removing what was replaced", e.purge},
		{"removing uploads and exports", e.removeFiles},
		{"removing deleted data", e.shred},
	}
	for i, step := range steps {
		e.task.Report(step.name, int64(i), int64(len(steps)))
		if err := step.do(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (e *erasure) fromCatalog(ctx context.Context) error {
	if _, err := e.items.FromDraft(ctx); err != nil {
		return err
	}
	_, err := e.items.FromVersions(ctx)
	return err
}

func (e *erasure) fromRuns(ctx context.Context) error {
	if _, err := e.Runner.Erase(ctx, e.items, e.survey); err != nil {
		return err
	}
	if _, err := e.Store.DeleteFolder(ctx, trace.LooksFolder(e.items.UID)); err != nil {
		return err
	}
	return e.Store.DeletePartition(ctx, store.Runs, e.items.UID, runner.JudgedPrefix)
}

func (e *erasure) removeMedia(ctx context.Context) error {
	library := media.Library{Blobs: e.Store.Blobs, UID: e.items.UID}
	if err := library.Remove(ctx, e.survey.Media()...); err != nil {
		return err
	}
	return e.survey.End(ctx)
}

func (e *erasure) removeFiles(ctx context.Context) error {
	if err := e.items.VoidReceipts(ctx); err != nil {
		return err
	}
	return e.Jobs.Clear(ctx, e.task)
}

// purge deletes the chunks and the runs' objects that nothing points to, without the sweep's day of grace.
// It lists them before the fence and reads the records after it, so no write can still come to use one of them.
func (e *erasure) purge(ctx context.Context) error {
	uid := e.items.UID
	chunks, err := e.Store.Keys(ctx, catalog.Folder(uid))
	if err != nil {
		return err
	}
	objects, err := e.Store.Keys(ctx, runner.Folder(uid))
	if err != nil {
		return err
	}
	head, err := e.items.Fence(ctx)
	if err != nil {
		return err
	}
	litter, err := e.Runner.Litter(ctx, uid)
	if err == nil {
		err = litter.DropRecords(ctx)
	}
	if err == nil {
		err = e.checkNothingCameBack(ctx)
	}
	if err != nil {
		return err
	}
	covered := func(key string) bool { return strings.HasPrefix(key, catalog.Folder(uid)) || litter.Covers(key) }
	inUse := store.Walker{Store: e.Store, UID: uid, Follow: covered}
	if err := inUse.Walk(ctx, head); err != nil {
		return err
	}
	for _, table := range store.Tables {
		for record, err := range e.Store.Raw(ctx, store.Query{Table: table, Partition: uid}) {
			if err == nil {
				err = inUse.Walk(ctx, record.Data)
			}
			if err != nil {
				return err
			}
		}
	}
	unused := slices.DeleteFunc(append(chunks, objects...), func(key string) bool { return !covered(key) || inUse.Seen(key) })
	if err := e.Store.Blobs.Delete(ctx, unused...); err != nil {
		return err
	}
	return litter.Cleared(ctx)
}

// checkNothingCameBack catches a run that began with an old snapshot, or a write that got past the lease.
func (e *erasure) checkNothingCameBack(ctx context.Context) error {
	pins, err := e.Runner.SettledPins(ctx, e.items.UID)
	if err != nil {
		return err
	}
	return e.items.CheckGone(ctx, pins)
}

func (e *erasure) shred(ctx context.Context) error {
	uid := e.items.UID
	library := media.Library{UID: uid}
	return e.Store.Shredder.Shred(ctx,
		catalog.Folder(uid), library.Folder(), staging.Folder(uid), runner.Folder(uid), trace.LooksFolder(uid), job.Folder(e.task.Target))
}
