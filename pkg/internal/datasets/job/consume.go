package job

import (
	"context"
	"errors"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/store"
)

// Consume removes a running job's input and uploads, for a job whose input must not outlive it. The job cannot then
// run again. shred also removes the versions that a bucket keeps.
func (s *Service) Consume(ctx context.Context, task *Task, uploads []dataset.Upload, shred bool) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finishTime/2)
	defer cancel()
	t := task.Target
	keys := []string{task.input.Key}
	for _, upload := range uploads {
		if store.IsID(upload.File) {
			keys = append(keys, Folder(t)+"files/"+upload.File)
		}
	}
	err := s.Store.Blobs.Delete(ctx, keys...)
	if shred {
		err = errors.Join(err, s.Store.Shredder.Shred(ctx, Folder(t)))
	}
	return err
}
