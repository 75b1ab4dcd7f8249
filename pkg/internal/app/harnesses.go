package app

import (
	"github.com/aws/aws-sdk-go-v2/aws"

	"evalgate/pkg/internal/runs/attempt"
	"evalgate/pkg/internal/trace"
	"evalgate/pkg/internal/trace/cloudwatch"
	"evalgate/pkg/internal/trace/otlp"
)

// NewHarnesses gives attempts their adapters. It makes no call, and needs no store.
func NewHarnesses(c Config) *attempt.Harnesses {
	return attempt.New(attempt.Config{
		AWS:      c.AWS,
		Models:   connectModels(c.AWS),
		Logs:     func(config aws.Config) trace.Logs { return cloudwatch.New(config) },
		Deployed: c.Deployed,
		Projects: c.Projects,
		Listen:   otlp.Listen,
		Code:     c.Code,
		Printed:  c.Printed,
	})
}
