package transfer

import (
	"context"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/store"
)

// mediaTurn is taken by all who store media, so that a file which a refused import removes was nobody else's.
const mediaTurn = "media"

// withMedia stores the import's media and then merges. If that is refused, it removes the files that were new.
func (im *importer) withMedia(ctx context.Context, c *catalog.Catalog, merge func() error) error {
	if im.DryRun || len(im.media.wanted) == 0 {
		return merge()
	}
	return c.InTurn(ctx, im.task.Target, mediaTurn, func() error {
		var fresh []string
		for url := range im.media.wanted {
			missing, err := im.media.held.Missing(ctx, dataset.Media{URL: url})
			if err != nil {
				return err
			}
			if missing != nil {
				fresh = append(fresh, url)
			}
		}
		err := im.media.store(ctx, func(done, total int) { im.task.Report("storing media", int64(done), int64(total)) })
		if err == nil {
			if err = merge(); err == nil || !store.Refused(err) {
				return err
			}
		}
		_ = im.media.library.Remove(context.WithoutCancel(ctx), fresh...) // the first error is the one that matters
		return err
	})
}
