// Package secret reads the credentials that a suite or a stack refers to and never holds.
package secret

import (
	"context"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"evalgate/pkg/fault"
)

// Env starts a reference that names an environment variable. Any other is a Secrets Manager ARN.
const Env = "env:"

// Read returns a reference's value, and "" for no reference. setting is where the reference was written.
// load is called only for a secret in AWS.
func Read(ctx context.Context, setting, reference string, load func(context.Context) (aws.Config, error)) (string, error) {
	if reference == "" {
		return "", nil
	}
	if name, ok := strings.CutPrefix(reference, Env); ok {
		value := strings.TrimSpace(os.Getenv(name))
		if value == "" {
			return "", fault.New(fault.Invalid, "%s names the environment variable %s, which is not set", setting, name)
		}
		return value, nil
	}
	config, err := load(ctx)
	if err != nil {
		return "", err
	}
	if parsed, err := arn.Parse(reference); err == nil && parsed.Region != "" {
		config.Region = parsed.Region
	}
	out, err := secretsmanager.NewFromConfig(config).GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &reference})
	if err != nil {
		return "", fault.New(fault.Unavailable, "read the secret %s, which needs secretsmanager:GetSecretValue: %w", reference, err)
	}
	value := strings.TrimSpace(aws.ToString(out.SecretString))
	if value == "" {
		return "", fault.New(fault.Invalid, "the secret %s holds no text; store the token itself as its value", reference)
	}
	return value, nil
}
