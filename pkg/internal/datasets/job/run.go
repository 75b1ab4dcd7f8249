package job

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/kit/disk"
	"evalgate/pkg/internal/kit/retry"
	"evalgate/pkg/internal/store"
)

const (
	reportEvery = 500 * time.Millisecond
	// finishTime is kept back from the context's deadline, to record how the job ended.
	finishTime = 10 * time.Second
)

// Task is a running job, as its handler sees it.
type Task struct {
	// Target has the submitter's If-Match, and a key that makes one catalog write happen once however often the job runs.
	Target catalog.Target

	id       string
	input    store.Object
	progress atomic.Pointer[dataset.Progress]
	// files has the keys of those that it has stored.
	files sync.Map
}

// Report notes how far the job has come. It is cheap, and safe for concurrent use.
func (t *Task) Report(step string, done, total int64) {
	t.progress.Store(&dataset.Progress{Step: step, Done: done, Total: total})
}

// Run does a job, unless it has ended or another worker has it. The job's own failure is recorded, not returned.
func (s *Service) Run(ctx context.Context, ref Ref) error {
	doc, err := store.GetOrZero[record](ctx, s.Store, ref.key())
	r := &doc.Value
	if err != nil || r.Job.Status != dataset.JobRunning || r.Claimed && s.Now().Before(r.Due) {
		return err
	}
	if _, ended := s.unrecorded.Load(ref); ended {
		return nil
	}
	r.Claimed, r.Due = true, s.Now().Add(silencePatience)
	if err := s.save(ctx, &doc); errors.Is(err, store.ErrConflict) {
		return nil
	} else if errors.Is(err, disk.ErrFull) {
		s.remember(ref, r.Job, nil, err)
		return nil
	} else if err != nil {
		return err
	}

	task := &Task{id: ref.ID, input: r.Input, Target: catalog.Target{Project: ref.Project, Name: ref.Dataset, IfMatch: r.IfMatch, Key: "job " + ref.ID}}
	work, stop := context.WithCancelCause(catalog.Patiently(access.WithGroups(access.With(context.WithValue(ctx, taskKey{}, task), r.Caller), r.Groups)))
	kind, input, reported := r.Job.Kind, r.Input, make(chan struct{})
	go func() {
		defer close(reported)
		stop(s.report(ctx, work, &doc, task))
	}()
	result, err := s.perform(work, task, kind, input)
	stop(nil)
	<-reported

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finishTime)
	defer cancel()
	failure := disk.Explain(err)
	if failure != nil {
		s.discardFiles(ctx, task)
	}
	switch err = s.finish(ctx, ref, result, failure); {
	case errors.Is(err, errEnded):
		s.discardFiles(ctx, task)
	case errors.Is(err, disk.ErrFull):
		s.remember(ref, r.Job, result, failure)
	default:
		return err
	}
	return nil
}

// errEnded means that an erasure stopped the job while its worker went on.
var errEnded = fmt.Errorf("the job has ended already: %w", store.ErrConflict)

// remember keeps a job's end in memory, so that its caller still learns whether the write happened.
func (s *Service) remember(ref Ref, job dataset.Job, result json.RawMessage, failure error) {
	if job.Status, job.Result = dataset.JobDone, result; failure != nil {
		job.Status, job.Error = dataset.JobFailed, fault.Public(failure)
	}
	s.unrecorded.Store(ref, job)
}

// report saves progress, which also shows that the worker is alive, until work ends or the job is no longer its own.
func (s *Service) report(ctx, work context.Context, doc *store.Doc[record], task *Task) error {
	r := &doc.Value
	for retry.Sleep(work, reportEvery) == nil {
		progress := task.progress.Swap(nil)
		if progress != nil {
			r.Job.Progress = *progress
		} else if r.Due.Sub(s.Now()) > silencePatience*3/4 {
			continue
		}
		r.Due = s.Now().Add(silencePatience)
		if err := s.save(ctx, doc); errors.Is(err, store.ErrConflict) {
			return fault.New(fault.Unavailable, "the job lost touch with the store; try again")
		}
	}
	return nil
}

func (s *Service) perform(ctx context.Context, task *Task, kind string, input store.Object) (result json.RawMessage, err error) {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-finishTime))
		defer cancel()
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		} else if err != nil && ctx.Err() != nil {
			err = fault.New(fault.Unavailable, "the %s job was interrupted or ran out of time; try again, with less at once if it was large", kind)
		}
	}()
	in, err := store.GetObject[json.RawMessage](ctx, s.Store, input)
	if err != nil {
		return nil, err
	}
	return s.handlers[kind](ctx, task, in)
}

func (s *Service) finish(ctx context.Context, ref Ref, result json.RawMessage, failure error) error {
	if fault.CodeOf(failure) == fault.Internal {
		slog.ErrorContext(ctx, "job failed", "job", ref.ID, "dataset", ref.target().Path(), "error", failure)
	}
	return store.Retry(ctx, func() error { return s.record(ctx, ref, result, failure) })
}

func (s *Service) record(ctx context.Context, ref Ref, result json.RawMessage, failure error) error {
	doc, err := store.Get[record](ctx, s.Store, ref.key())
	r := &doc.Value
	switch {
	case err != nil:
		return err
	case cleared(r.Job):
		return errEnded
	case r.Job.Status != dataset.JobRunning:
		return nil
	}
	if failure != nil {
		r.Job.Status, r.Job.Error = dataset.JobFailed, fault.Public(failure)
		return s.save(ctx, &doc)
	}
	stored, err := store.PutObject(ctx, s.Store, Folder(ref.target()), result)
	if err != nil {
		return err
	}
	r.Job.Status, r.Result = dataset.JobDone, &stored
	return s.save(ctx, &doc)
}
