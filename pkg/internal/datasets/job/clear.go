package job

import (
	"context"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/store"
)

// CountFiles returns how many uploads and exports a dataset has.
func (s *Service) CountFiles(ctx context.Context, t catalog.Target) (int, error) {
	keys, err := s.Store.Keys(ctx, Folder(t)+"files/")
	return len(keys), err
}

// Clear ends the dataset's jobs other than task, and removes all that any job has read, said or written.
func (s *Service) Clear(ctx context.Context, task *Task) error {
	t := task.Target
	err := store.UntilSettled(ctx, func() error {
		for doc, err := range store.Scan[record](ctx, s.Store, store.Query{Table: store.Drafts, Partition: Ref{Project: t.Project, Dataset: t.Name}.key().Partition}) {
			if r := &doc.Value; err == nil && r.Job.ID != task.id && !cleared(r.Job) {
				r.Job.Status, r.Job.Progress, r.Result = dataset.JobFailed, dataset.Progress{}, nil
				r.Job.Error = fault.New(fault.Conflict, "an erasure stopped the %s job, or removed its result. It wrote everything or nothing:", r.Job.Kind).
					Advise("see %s, then try again", fault.Action("dataset log", t.Name))
				r.Job.Error.Name = clearedName
				err = s.save(ctx, &doc)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		_, err = s.Store.DeleteFolder(ctx, Folder(t))
	}
	return err
}

const clearedName = "erased"

func cleared(job dataset.Job) bool { return job.Error != nil && job.Error.Name == clearedName }

// Discard removes one of the dataset's files, if it is there.
func (s *Service) Discard(ctx context.Context, t catalog.Target, file string) error {
	key, err := s.fileKey(ctx, t, file)
	if err != nil {
		return err
	}
	return s.Store.Blobs.Delete(ctx, key)
}

type taskKey struct{}

// noteFile tells the context's task, if it has one, of a file that it is about to store.
func noteFile(ctx context.Context, key string) {
	if task, ok := ctx.Value(taskKey{}).(*Task); ok {
		task.files.Store(key, true)
	}
}

// discardFiles removes the files of a task whose result nobody will get. What it cannot remove is swept.
func (s *Service) discardFiles(ctx context.Context, task *Task) {
	for key := range task.files.Range {
		_ = s.Store.Blobs.Delete(ctx, key.(string))
	}
}
