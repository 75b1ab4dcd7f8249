package agentcore

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"evalgate/pkg/dataset"
)

// maxObjectBytes bounds an s3Source, which is held in memory.
const maxObjectBytes = 100 << 20

// Objects opens an object in S3.
type Objects func(ctx context.Context, bucket, key string) (io.ReadCloser, error)

// S3 opens objects with the credentials that config gives.
func S3(config func(context.Context) (aws.Config, error)) Objects {
	return func(ctx context.Context, bucket, key string) (io.ReadCloser, error) {
		cfg, err := config(ctx)
		if err != nil {
			return nil, err
		}
		client := s3.NewFromConfig(cfg, func(o *s3.Options) { o.DisableLogOutputChecksumValidationSkipped = true })
		object, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &bucket, Key: &key})
		if err != nil {
			return nil, err
		}
		return object.Body, nil
	}
}

// source is where new examples come from: one of its two fields.
type source struct {
	Inline *struct {
		Examples []json.RawMessage `json:"examples"`
	} `json:"inlineExamples"`
	S3 *struct {
		URI string `json:"s3Uri"`
	} `json:"s3Source"`
}

func (s *server) read(ctx context.Context, from source) ([]json.RawMessage, error) {
	switch {
	case (from.Inline == nil) == (from.S3 == nil):
		return nil, invalid("source", "must have either inlineExamples or s3Source")
	case from.Inline != nil:
		return from.Inline.Examples, checkCount("source.inlineExamples.examples", len(from.Inline.Examples))
	}
	const field = "source.s3Source.s3Uri"
	path, isS3 := strings.CutPrefix(from.S3.URI, "s3://")
	bucket, key, _ := strings.Cut(path, "/")
	if !isS3 || bucket == "" || key == "" {
		return nil, invalid(field, "must be s3://BUCKET/KEY")
	}
	object, err := s.Objects(ctx, bucket, key)
	var text []byte
	if err == nil {
		defer object.Close()
		text, err = io.ReadAll(io.LimitReader(transform.NewReader(object, unicode.BOMOverride(transform.Nop)), maxObjectBytes+1))
	}
	if err != nil {
		return nil, invalid(field, "could not be read with the credentials of `evalgate serve`: %v", err)
	}
	var examples []json.RawMessage
	for line := range bytes.Lines(text) {
		if line = bytes.TrimSpace(line); len(line) > 0 && len(examples) <= dataset.MaxItems {
			examples = append(examples, line)
		}
	}
	switch {
	case len(text) > maxObjectBytes || len(examples) > dataset.MaxItems:
		return nil, overQuota("%s is over the limit of 100 MB or %d examples; use `evalgate dataset import`", from.S3.URI, dataset.MaxItems)
	case len(examples) == 0:
		return nil, invalid(field, "names an empty file; write one example a line")
	}
	return examples, nil
}
