package s3

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"evalgate/pkg/internal/kit/awscall"
)

// Shred implements store.Shredder, by removing the versions that the bucket keeps of deleted and overwritten objects.
func (b *Blobs) Shred(ctx context.Context, folders ...string) error {
	for _, folder := range folders {
		versions, markers, err := b.hidden(ctx, folder)
		if err != nil {
			return err
		}
		// Markers go last. Without its marker, a version that is still there would be current again.
		for _, objects := range [][]types.ObjectIdentifier{versions, markers} {
			for batch := range slices.Chunk(objects, deleteBatch) {
				if err := b.deleteAll(ctx, batch); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// hidden lists a folder's versions that are not current, and its delete markers.
func (b *Blobs) hidden(ctx context.Context, folder string) (versions, markers []types.ObjectIdentifier, _ error) {
	for pages := s3.NewListObjectVersionsPaginator(b.api, &s3.ListObjectVersionsInput{Bucket: b.bucket, Prefix: &folder}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, nil, awscall.Explain("S3", err)
		}
		for _, v := range page.Versions {
			if !aws.ToBool(v.IsLatest) {
				versions = append(versions, types.ObjectIdentifier{Key: v.Key, VersionId: v.VersionId})
			}
		}
		for _, m := range page.DeleteMarkers {
			markers = append(markers, types.ObjectIdentifier{Key: m.Key, VersionId: m.VersionId})
		}
	}
	return versions, markers, nil
}
