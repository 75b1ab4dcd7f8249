// Package app assembles evalgate's services from a store and a few adapters. Both wirings use it.
package app

import (
	"context"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"evalgate/pkg/dataset"
	"evalgate/pkg/deployment"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/automation/sweep"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/runs/runner"
	"evalgate/pkg/internal/store"
)

// Config is what differs between the wirings.
type Config struct {
	Store store.Store
	// AWS loads the configuration for agents, models and logs, when one is first needed.
	AWS func(context.Context) (aws.Config, error)
	// Deployed restricts suites to what Projects lists.
	Deployed bool
	Projects map[string]deployment.Project
	Rules    access.Rules
	// Code lets suites that were read from a file run their code. It is set only where the command line is the sole caller.
	Code bool
	// Printed, unless nil, gets what that code prints.
	Printed io.Writer
	// ARNPrefix is what precedes "/projects/P/datasets/D" in a dataset's ARN.
	ARNPrefix string
	// KeepRuns is how long finished runs are kept; 0 is for ever.
	KeepRuns time.Duration

	Driver runner.Driver
	Pace   runner.Pace
	// StartJob has Jobs.Run called in the background.
	StartJob func(context.Context, job.Ref) error
	// Now defaults to time.Now.
	Now func() time.Time

	PipelineConfig
}

// Services is the product, less its transport.
type Services struct {
	Config  Config
	Catalog *catalog.Catalog
	Jobs    *job.Service
	Runner  *runner.Runner
	Sweeper *sweep.Sweeper

	TransferServices
	GrowServices
	PipelineServices
}

// The kinds of job that read the catalog.
const (
	DiffJob   = "diff"
	VerifyJob = "verify"
)

// DiffRequest is a DiffJob's input: two versions, given as in a dataset.Ref.
type DiffRequest struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// New makes no call.
func New(c Config) *Services {
	if c.Now == nil {
		c.Now = time.Now
	}
	s := &Services{Config: c}
	s.Catalog = &catalog.Catalog{Store: c.Store, Rules: c.Rules, ARNPrefix: c.ARNPrefix, Now: c.Now}
	s.Jobs = &job.Service{Store: c.Store, Catalog: s.Catalog, Start: c.StartJob, Now: c.Now}
	s.Runner = &runner.Runner{
		Store: c.Store, Catalog: s.Catalog, Driver: c.Driver, Pace: c.Pace, Now: c.Now,
		Harnesses: NewHarnesses(c),
	}
	s.Sweeper = &sweep.Sweeper{Store: c.Store, Catalog: s.Catalog, Runner: s.Runner, KeepRuns: c.KeepRuns, Now: c.Now}
	job.Handle(s.Jobs, DiffJob, func(ctx context.Context, task *job.Task, in DiffRequest) (dataset.Diff, error) {
		return s.Catalog.Diff(ctx, task.Target, in.From, in.To)
	})
	job.Handle(s.Jobs, VerifyJob, func(ctx context.Context, task *job.Task, _ struct{}) (dataset.Verification, error) {
		return s.Catalog.Verify(ctx, task.Target, s.mediaInspector(ctx))
	})
	s.addTransfer()
	s.addGrow()
	s.addPipeline()
	s.addMonitor()
	s.addErasure()
	s.addBackup()
	return s
}
