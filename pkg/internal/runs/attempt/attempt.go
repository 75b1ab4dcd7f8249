// Package attempt connects a run to its agent, its simulated users and its evaluators.
package attempt

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"golang.org/x/sync/errgroup"

	"evalgate/pkg/dataset"
	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/load"
	"evalgate/pkg/internal/kit/pace"
	"evalgate/pkg/internal/kit/secret"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/runs/actor"
	"evalgate/pkg/internal/runs/agent"
	"evalgate/pkg/internal/runs/evaluator"
	"evalgate/pkg/internal/runs/evaluator/registry"
	"evalgate/pkg/internal/runs/function"
	"evalgate/pkg/internal/runs/runner"
	"evalgate/pkg/internal/trace"
)

// Config says where runs are held and what they may call.
type Config struct {
	// AWS is called only for a run that uses AWS.
	AWS func(context.Context) (aws.Config, error)
	// Models connects to a judge, an actor or a plain-model agent.
	Models model.Connect
	// Logs returns the logs of an account, for an agent whose spans go there.
	Logs func(aws.Config) trace.Logs
	// Listen receives spans on this machine.
	Listen trace.Listen
	// Code lets suites that were read from a file run their code. Printed, unless nil, gets what that code prints.
	Code    bool
	Printed io.Writer
	// Deployed limits each project's suites to what Projects lists.
	Deployed bool
	Projects map[string]deployment.Project
}

// Harnesses implements runner.Harnesses.
type Harnesses struct {
	config    Config
	receivers receivers
}

// New makes no call.
func New(config Config) *Harnesses { return &Harnesses{config: config} }

// state is what Prepare hands to Open.
type state struct {
	// Judge and Actor report that some scenario needs them.
	Judge  bool             `json:"judge,omitempty"`
	Actor  bool             `json:"actor,omitempty"`
	Survey evaluator.Survey `json:"survey"`
}

func readState(encoded json.RawMessage) (prepared state, _ error) {
	if err := json.Unmarshal(encoded, &prepared); err != nil {
		return state{}, fmt.Errorf("read the run's preparation: %w", err)
	}
	return prepared, nil
}

// harness implements runner.Harness.
type harness struct {
	suite      eval.Suite
	agent      agent.Agent
	actor      actor.Actor
	panel      evaluator.Panel
	evaluators []*registry.Compiled
	survey     evaluator.Survey
	collector  *trace.Collector
	functions  *function.Host
	hooks      hooks
	// remote and toolSource are what agent.KindOf and agent.HasTools say of the suite's agent.
	remote, toolSource bool
	// skipsJudges is the job's SkipJudges.
	skipsJudges bool
	// calls and sessions are nil when there is no limit.
	calls, sessions pace.Pacer
	brake           *brake
	pulse           load.Pulse

	aws     func(context.Context) (aws.Config, error)
	mask    secret.Mask
	learned sync.Once
}

// Open implements runner.Harnesses.
func (hs *Harnesses) Open(ctx context.Context, job runner.Job, encoded json.RawMessage) (runner.Harness, error) {
	shared, err := commonTo(ctx, job, encoded)
	if err != nil {
		return nil, err
	}
	h, err := hs.open(ctx, job, shared.prepared, nil, nil)
	if err != nil {
		return nil, err
	}
	if h.collector != nil && job.Lane != nil {
		h.collector.Share(*job.Lane)
	}
	h.calls, h.sessions = shared.calls, shared.sessions
	return h, nil
}

// open connects to all that the run needs and nothing else. requests and replies may be nil.
func (hs *Harnesses) open(ctx context.Context, job runner.Job, prepared state, requests, replies io.Writer) (*harness, error) {
	h := &harness{suite: job.Suite, survey: prepared.Survey, panel: evaluator.Panel{Media: job.Media}, brake: newBrake(), aws: hs.aws}
	h.remote, h.toolSource, h.skipsJudges = agent.KindOf(job.Suite.Agent).Remote, agent.HasTools(job.Suite.Agent), job.SkipJudges
	h.suite.Agent.URL = hs.restore(job.Project, job.Suite.Agent.URL)
	var err error
	if h.evaluators, err = registry.CompileSuite(job.Suite); err != nil {
		return nil, err
	}
	if h.functions, err = hs.host(ctx, job); err != nil {
		return nil, err
	}
	for _, caller := range h.callers() {
		if err := caller.Connect(ctx, evaluator.Services{Functions: h.functions, AWS: hs.aws}); err != nil {
			return nil, err
		}
	}
	if prepared.Judge {
		h.panel.Model = *job.Suite.Judge
		if h.panel.Model.Cache {
			h.panel.Cache = job.Judgements
		}
		if h.panel.Client, err = hs.config.Models(ctx, h.panel.Model); err != nil {
			return nil, err
		}
	}
	if prepared.Actor {
		h.actor.Model = *job.Suite.Actor
		if h.actor.Client, err = hs.config.Models(ctx, h.actor.Model); err != nil {
			return nil, err
		}
	}
	if job.ScoreOnly {
		return h, nil
	}
	spec, err := withColumns(h.suite.Agent, job.Layout)
	if err != nil {
		return nil, err
	}
	if concealed(spec.URL) {
		return nil, keyIsGone(spec.URL)
	}
	options := agent.Options{
		Functions: h.functions, AWS: hs.aws, Models: hs.config.Models, Media: job.Media, Mask: &h.mask, Requests: requests, Replies: replies,
	}
	if h.agent, err = agent.New(ctx, spec, options); err != nil {
		return nil, err
	}
	if h.hooks, err = openHooks(ctx, h.functions, job.Suite); err == nil && spec.Traces != nil {
		h.collector, err = hs.collector(ctx, spec)
	}
	return h, err
}

func (hs *Harnesses) aws(ctx context.Context) (aws.Config, error) {
	if hs.config.AWS == nil {
		return aws.Config{}, fault.New(fault.Unsupported, "the suite uses AWS, and this service has no AWS configuration")
	}
	config, err := hs.config.AWS(ctx)
	if err != nil {
		return config, fault.New(fault.Unavailable, "load the AWS configuration: %w", err)
	}
	return config, nil
}

// withColumns gives the agent's columns their stored names, however the suite spelled them.
func withColumns(spec eval.Agent, layout dataset.Layout) (eval.Agent, error) {
	namesColumn := spec.Context != "" && !agent.ContextIsPath(spec) && !strings.HasPrefix(spec.Context, "metadata.")
	if namesColumn && len(layout.Columns) > 0 {
		column, err := layout.Column(spec.Context)
		if err != nil {
			return spec, fault.New(fault.Invalid, "agent.context is a JSONPath such as $.sources, or a column: %w", err)
		}
		spec.Context = column.Name
	}
	if spec.Recorded == "" || len(layout.Columns) == 0 {
		return spec, nil
	}
	if column, err := layout.Column(spec.Recorded); err == nil {
		if spec.Recorded = column.Name; column.Type == dataset.Trajectory && spec.Tools == "" {
			spec.Tools = column.Name
		}
	} else if spec.Recorded != agent.RecordedRole {
		return spec, fault.New(fault.Invalid, "agent.recorded: %w", err)
	}
	if spec.Tools != "" {
		column, err := layout.Column(spec.Tools)
		if err != nil {
			return spec, fault.New(fault.Invalid, "agent.tools: %w", err)
		}
		spec.Tools = column.Name
	}
	return spec, nil
}

// Collect implements runner.Harness.
func (h *harness) Collect(ctx context.Context, ts []*eval.Transcript) ([]bool, error) {
	ready := make([]bool, len(ts))
	if h.collector == nil {
		for i := range ready {
			ready[i] = true
		}
		return ready, nil
	}
	open := make([]bool, len(ts))
	for i, t := range ts {
		open[i] = h.awaitsTrace(t)
	}
	ready, err := h.collector.Await(ctx, ts)
	if err != nil {
		return nil, err
	}
	var stops errgroup.Group
	stops.SetLimit(16)
	for i, t := range ts {
		if ready[i] && open[i] {
			h.hideSecrets(t)
			limitSize(t)
			stops.Go(func() error { return h.stopSession(ctx, t) })
		}
	}
	_ = stops.Wait() // a session that is not stopped ends when it has been idle
	return ready, nil
}

// awaitsTrace reports that the session has to stay up: stopping it would lose the spans that it has yet to export.
func (h *harness) awaitsTrace(t *eval.Transcript) bool {
	return h.collector != nil && trace.Awaited(t)
}

func (h *harness) stopSession(ctx context.Context, t *eval.Transcript) error {
	stopper, ok := h.agent.(agent.SessionStopper)
	if !ok {
		return nil
	}
	return stopper.StopSession(ctx, t.SessionID)
}

func (h *harness) cost(model string, tokens eval.Tokens) float64 {
	return h.suite.Prices[model].Of(tokens)
}

// fatal reports an error that every other attempt would meet too.
func fatal(err error) bool {
	code := fault.CodeOf(err)
	return code == fault.Forbidden || code == fault.NotFound
}

// within returns a context that ends at until, with runner.ErrLater as its cause. A zero until never comes.
func within(ctx context.Context, until time.Time) (context.Context, context.CancelFunc) {
	if until.IsZero() {
		return ctx, func() {}
	}
	return context.WithDeadlineCause(ctx, until, runner.ErrLater)
}
