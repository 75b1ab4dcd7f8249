// Package s3 keeps blobs in an S3 bucket.
package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"mime"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"evalgate/pkg/internal/kit/awscall"
	"evalgate/pkg/internal/kit/retry"
	"evalgate/pkg/internal/store"
)

const (
	deleteBatch = 1000
	deleteTries = 8
)

type api interface {
	s3.ListObjectsV2APIClient
	s3.ListObjectVersionsAPIClient
	PutObject(context.Context, *s3.PutObjectInput, ...func(*s3.Options)) (*s3.PutObjectOutput, error)
	GetObject(context.Context, *s3.GetObjectInput, ...func(*s3.Options)) (*s3.GetObjectOutput, error)
	DeleteObjects(context.Context, *s3.DeleteObjectsInput, ...func(*s3.Options)) (*s3.DeleteObjectsOutput, error)
}

// Blobs implements store.Blobs, store.Linker and store.Shredder.
type Blobs struct {
	api    api
	signer *s3.PresignClient
	bucket *string
}

// New makes no call.
func New(cfg aws.Config, bucket string) *Blobs {
	client := s3.NewFromConfig(awscall.Persistent(cfg), func(o *s3.Options) { o.DisableLogOutputChecksumValidationSkipped = true })
	return &Blobs{client, s3.NewPresignClient(client), &bucket}
}

// Put streams body in one request, which S3 takes up to 5 GB. A retry rewinds it.
func (b *Blobs) Put(ctx context.Context, key string, body io.ReadSeeker) error {
	_, err := b.api.PutObject(ctx, &s3.PutObjectInput{Bucket: b.bucket, Key: &key, Body: body})
	return awscall.Explain("S3", err)
}

// Open implements store.Blobs.
func (b *Blobs) Open(ctx context.Context, key string) (io.ReadCloser, int64, error) {
	out, err := b.api.GetObject(ctx, &s3.GetObjectInput{Bucket: b.bucket, Key: &key})
	if _, missing := errors.AsType[*types.NoSuchKey](err); missing {
		return nil, 0, store.ErrNotFound
	}
	if err != nil {
		return nil, 0, awscall.Explain("S3", err)
	}
	return out.Body, aws.ToInt64(out.ContentLength), nil
}

// List implements store.Blobs.
func (b *Blobs) List(ctx context.Context, prefix string) iter.Seq2[store.BlobInfo, error] {
	return func(yield func(store.BlobInfo, error) bool) {
		for pages := s3.NewListObjectsV2Paginator(b.api, &s3.ListObjectsV2Input{Bucket: b.bucket, Prefix: &prefix}); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				yield(store.BlobInfo{}, awscall.Explain("S3", err))
				return
			}
			for _, object := range page.Contents {
				if !yield(store.BlobInfo{Key: aws.ToString(object.Key), Size: aws.ToInt64(object.Size)}, nil) {
					return
				}
			}
		}
	}
}

// Delete implements store.Blobs.
func (b *Blobs) Delete(ctx context.Context, keys ...string) error {
	for batch := range slices.Chunk(keys, deleteBatch) {
		objects := make([]types.ObjectIdentifier, len(batch))
		for i := range batch {
			objects[i].Key = &batch[i]
		}
		if err := b.deleteAll(ctx, objects); err != nil {
			return err
		}
	}
	return nil
}

// deleteAll sends again those that fail inside a successful answer.
func (b *Blobs) deleteAll(ctx context.Context, objects []types.ObjectIdentifier) error {
	return retry.Contention(deleteTries+1).Do(ctx, func() (bool, error) {
		out, err := b.api.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: b.bucket, Delete: &types.Delete{Objects: objects, Quiet: new(true)}})
		if err != nil || len(out.Errors) == 0 {
			return false, awscall.Explain("S3", err)
		}
		objects = objects[:0]
		for _, failed := range out.Errors {
			objects = append(objects, types.ObjectIdentifier{Key: failed.Key, VersionId: failed.VersionId})
		}
		first := out.Errors[0]
		return true, fmt.Errorf("delete %s and %d more: %s", aws.ToString(first.Key), len(out.Errors)-1, aws.ToString(first.Code))
	})
}

// UploadURL implements store.Linker. The address lasts 15 minutes, and the size is part of its signature.
func (b *Blobs) UploadURL(ctx context.Context, key string, size int64) (string, error) {
	request, err := b.signer.PresignPutObject(ctx, &s3.PutObjectInput{Bucket: b.bucket, Key: &key, ContentLength: &size})
	if err != nil {
		return "", err
	}
	return request.URL, nil
}

// DownloadURL implements store.Linker. The address lasts 15 minutes.
func (b *Blobs) DownloadURL(ctx context.Context, key string) (string, error) {
	return b.presignGet(ctx, &s3.GetObjectInput{Bucket: b.bucket, Key: &key})
}

// AttachmentURL implements store.Linker. The address lasts 15 minutes.
func (b *Blobs) AttachmentURL(ctx context.Context, key, filename string) (string, error) {
	disposition := mime.FormatMediaType("attachment", map[string]string{"filename": filename})
	return b.presignGet(ctx, &s3.GetObjectInput{Bucket: b.bucket, Key: &key, ResponseContentDisposition: &disposition})
}

func (b *Blobs) presignGet(ctx context.Context, input *s3.GetObjectInput) (string, error) {
	request, err := b.signer.PresignGetObject(ctx, input)
	if err != nil {
		return "", err
	}
	return request.URL, nil
}
