// Package cloud wires evalgate for AWS, with one entry point for each Lambda function.
package cloud

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"evalgate/pkg/deployment"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/runs/runner"
	"evalgate/pkg/internal/runs/runner/stepfn"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/store/dynamo"
	"evalgate/pkg/internal/store/s3"
)

// Function builds a handler from the settings in the environment. It makes no call.
type Function func(context.Context) (lambda.Handler, error)

// Start serves a function's invocations, logging as JSON. It never returns.
func Start(function Function) {
	slog.SetDefault(slog.New(withRequestID{slog.NewJSONHandler(os.Stderr, nil)}))
	// Go would otherwise let garbage grow to the size of what is in use, past the function's memory.
	if megabytes := int64(lambdacontext.MemoryLimitInMB); megabytes > 0 {
		debug.SetMemoryLimit(megabytes << 20 * 3 / 4)
	}
	handler, err := function(context.Background())
	if err != nil {
		slog.Error("could not start", "error", err)
		os.Exit(1)
	}
	lambda.Start(handler)
}

// withRequestID adds the invocation's id to each log line that is given a context.
type withRequestID struct{ slog.Handler }

func (h withRequestID) Handle(ctx context.Context, record slog.Record) error {
	if invocation, ok := lambdacontext.FromContext(ctx); ok {
		record.AddAttrs(slog.String("request", invocation.AwsRequestID))
	}
	return h.Handler.Handle(ctx, record)
}

// wiring is the services over the stack's resources. The function's role decides which of them work.
type wiring struct {
	*app.Services
	settings deployment.Settings
	aws      aws.Config
}

func wire(ctx context.Context) (*wiring, error) {
	s, err := deployment.Parse(os.Getenv)
	if err != nil {
		return nil, err
	}
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return nil, fmt.Errorf("load the AWS configuration: %w", err)
	}
	w := &wiring{settings: s, aws: cfg}
	blobs := s3.New(cfg, s.Bucket)
	c := app.Config{
		Store: store.Store{
			Records: dynamo.New(cfg, map[store.Table]string{store.Drafts: s.DraftsTable, store.Versions: s.VersionsTable, store.Runs: s.RunsTable}),
			Blobs:   blobs, Shredder: blobs,
		},
		AWS:      func(context.Context) (aws.Config, error) { return cfg, nil },
		Deployed: true, Projects: s.Projects, Rules: accessRules(s.Rules), ARNPrefix: s.API,
		KeepRuns: time.Duration(s.RunRetentionDays) * 24 * time.Hour,
		Driver:   stepfn.New(cfg, s.StateMachine), Pace: runner.CloudPace, StartJob: jobStarter(cfg, s.JobsFunction),
	}
	w.configureAutomation(&c)
	w.Services = app.New(c)
	return w, nil
}

func accessRules(rules []deployment.Rule) (converted access.Rules) {
	for _, rule := range rules {
		r := access.Rule{Groups: rule.Groups}
		r.Key, r.Value, _ = strings.Cut(rule.Tag, "=")
		for _, role := range rule.Roles {
			r.Roles = append(r.Roles, access.Caller(role))
		}
		converted = append(converted, r)
	}
	return converted
}
