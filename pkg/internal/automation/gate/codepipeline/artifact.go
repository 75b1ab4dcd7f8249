package codepipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/credentials"
	job "github.com/aws/aws-sdk-go-v2/service/codepipeline/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/automation/gate"
	"evalgate/pkg/internal/kit/awscall"
)

// artifact is reached with the job's own credentials, so the gate's role needs no right to any pipeline's bucket.
type artifact struct {
	name string
	at   *job.S3ArtifactLocation
	s3   *s3.Client
	key  *string
}

func (a *Action) first(artifacts []job.Artifact, d *job.JobData) gate.Artifact {
	if len(artifacts) == 0 {
		return nil
	}
	c, location := cmp.Or(d.ArtifactCredentials, &job.AWSSessionCredentials{}), cmp.Or(artifacts[0].Location, &job.ArtifactLocation{})
	client := s3.NewFromConfig(a.cfg, func(o *s3.Options) {
		o.Credentials = credentials.NewStaticCredentialsProvider(aws.ToString(c.AccessKeyId), aws.ToString(c.SecretAccessKey), aws.ToString(c.SessionToken))
		o.DisableLogOutputChecksumValidationSkipped = true
	})
	return artifact{aws.ToString(artifacts[0].Name), cmp.Or(location.S3Location, &job.S3ArtifactLocation{}), client, cmp.Or(d.EncryptionKey, &job.EncryptionKey{}).Id}
}

func (a artifact) Download(ctx context.Context, w io.Writer) error {
	out, err := a.s3.GetObject(ctx, &s3.GetObjectInput{Bucket: a.at.BucketName, Key: a.at.ObjectKey})
	if err == nil {
		defer out.Body.Close()
		_, err = io.Copy(w, out.Body)
	}
	return a.explain("read", err)
}

// Upload asks for KMS even without a key, as CodePipeline does: its buckets' policies refuse anything else.
func (a artifact) Upload(ctx context.Context, file *os.File) error {
	_, err := a.s3.PutObject(ctx, &s3.PutObjectInput{
		Bucket: a.at.BucketName, Key: a.at.ObjectKey, Body: file, ContentType: new("application/zip"),
		ServerSideEncryption: types.ServerSideEncryptionAwsKms, SSEKMSKeyId: a.key,
	})
	return a.explain("write", err)
}

// explain words S3's refusals itself, since their text can quote the credentials.
func (a artifact) explain(verb string, err error) error {
	if err == nil {
		return nil
	}
	response, answered := errors.AsType[*awshttp.ResponseError](err)
	if answered && response.HTTPStatusCode() >= http.StatusMultipleChoices && response.HTTPStatusCode() < http.StatusInternalServerError {
		return fault.New(fault.Forbidden, "could not %s the artifact %s: S3 answered %d; check that the action's role may use the artifact bucket and its key",
			verb, a.name, response.HTTPStatusCode())
	}
	return fmt.Errorf("%s the artifact %s: %w", verb, a.name, awscall.Explain("S3", err))
}
