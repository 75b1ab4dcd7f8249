package app

import (
	"context"
	"maps"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/capture"
	"evalgate/pkg/internal/datasets/describe"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/datasets/staging"
	"evalgate/pkg/internal/datasets/synthesize"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/runs/agent"
	"evalgate/pkg/internal/trace/cloudwatch"
)

// GrowServices add items from production and from models.
type GrowServices struct {
	Review *staging.Service

	captures *capture.Service
}

// The kinds of job that grow or describe a dataset.
const (
	CaptureLogsJob  = "capture from logs"
	CaptureFilesJob = "capture"
	SynthesizeJob   = "synthesize"
	StatsJob        = "stats"
)

func (s *Services) addGrow() {
	s.Review = &staging.Service{Store: s.Config.Store, Catalog: s.Catalog}
	captures := &capture.Service{Store: s.Config.Store, Jobs: s.Jobs, Review: s.Review, Models: connectModels(s.Config.AWS)}
	s.captures = captures
	job.Handle(s.Jobs, CaptureFilesJob, func(ctx context.Context, task *job.Task, in dataset.FileCapture) (dataset.Staging, error) {
		if err := s.admitModel(task, in.Propose, &in.ModelServer); err != nil {
			return dataset.Staging{}, err
		}
		return captures.FromFiles(ctx, task, in)
	})
	job.Handle(s.Jobs, CaptureLogsJob, func(ctx context.Context, task *job.Task, in dataset.LogCapture) (dataset.Staging, error) {
		if err := s.admitModel(task, in.Propose, &in.ModelServer); err != nil {
			return dataset.Staging{}, err
		}
		logs, err := s.openLogs(ctx, task.Target.Project, in.Target, &in.LogGroups)
		if err != nil {
			return dataset.Staging{}, err
		}
		return captures.FromLogs(ctx, task, logs, in)
	})
	writer := &synthesize.Service{Review: s.Review, Models: connectModels(s.Config.AWS)}
	job.Handle(s.Jobs, SynthesizeJob, func(ctx context.Context, task *job.Task, in dataset.Synthesis) (dataset.Staging, error) {
		if err := s.admitModel(task, in.Model, &in.ModelServer); err != nil {
			return dataset.Staging{}, err
		}
		return writer.Run(ctx, task, in)
	})
	job.Handle(s.Jobs, StatsJob, (&describe.Service{Catalog: s.Catalog, Runs: s.Runner}).Stats)
}

// admitModel checks a job's model, if it has one. On a stack it gives the server the key that the project lists for it.
func (s *Services) admitModel(task *job.Task, id string, server *dataset.ModelServer) error {
	m := model.At(id, *server)
	if m == (eval.Model{}) {
		return nil
	}
	if err := m.Validate(); err != nil || !s.Config.Deployed {
		return err
	}
	m, err := model.Admit(task.Target.Project, s.Config.Projects[task.Target.Project], m)
	*server = dataset.ModelServer{ModelURL: m.URL, ModelSecret: m.Secret, ModelSecretHeader: m.SecretHeader}
	return err
}

// openLogs returns the logs that a target or some groups stand for, and sets groups to those that are to be read.
func (s *Services) openLogs(ctx context.Context, project, target string, groups *[]string) (capture.Logs, error) {
	source, err := s.logSource(project, target, *groups)
	if err != nil {
		return nil, err
	}
	config, err := agent.Account(ctx, eval.Agent{Role: source.Role, Runtime: source.Runtime, Lambda: source.Lambda}, s.Config.AWS)
	if err != nil {
		return nil, err
	}
	*groups = source.LogGroups
	if source.Runtime != "" {
		return capture.OfRuntime(cloudwatch.New(config), source.Runtime), nil
	}
	return cloudwatch.New(config), nil
}

// logSource returns the log groups to read and the role to read them as. On a stack they are all one target's.
func (s *Services) logSource(project, named string, groups []string) (deployment.Target, error) {
	switch {
	case named == "" && len(groups) == 0:
		return deployment.Target{}, fault.New(fault.Invalid, "name the log groups to capture from, or on a deployed stack a target")
	case !s.Config.Deployed && named != "":
		return deployment.Target{}, fault.New(fault.Unsupported, "targets are a deployed stack's; here, name the log groups")
	case !s.Config.Deployed:
		return deployment.Target{LogGroups: groups}, nil
	}
	targets := s.Config.Projects[project].Targets
	names := slices.Sorted(maps.Keys(targets))
	if named != "" {
		if !slices.Contains(names, named) {
			return deployment.Target{}, fault.New(fault.Forbidden, "project %q has no target %q; add it to projects.%[1]s.targets in the stack's settings%[3]s", project, named, text.Hint(named, names))
		}
		names = []string{named}
	}
	for _, name := range names {
		target := targets[name]
		if len(target.LogGroups) > 0 && !slices.ContainsFunc(groups, func(group string) bool { return !slices.Contains(target.LogGroups, group) }) {
			if len(groups) > 0 {
				target.LogGroups = groups
			}
			return target, nil
		}
	}
	return deployment.Target{}, fault.New(fault.Forbidden, "project %q may read only the log groups of one of its targets; list them in projects.%[1]s.targets.NAME.logGroups in the stack's settings, and deploy", project)
}
