// Package gate is the release gate: it holds a pipeline's stage until a run has its verdict.
package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/runner"
)

// Job is one look that a pipeline's action takes at its gate. Each continuation is a new job.
type Job struct {
	ID, Parameters string
	// Origin, if it is known, names the pipeline's execution and action. The job can then pass only on a run of the same origin.
	Origin    string
	Execution Execution
	// Token is the previous job's Answer.Token.
	Token string
	// Input and Output are nil if the action has no such artifact.
	Input, Output Artifact
}

// Artifact is a zip file that is passed between actions.
type Artifact interface {
	Download(context.Context, io.Writer) error
	Upload(context.Context, *os.File) error
}

// State is how a job ends. The zero value is a failure.
type State int

// The states.
const (
	Unmeasured    State = iota // the verdict is error, or there is none
	Worse                      // the verdict is fail
	Misconfigured              // the parameters or the suite were refused
	Denied                     // the gate may not do what it was asked to
	Waiting
	Passed
)

// Answer settles a job.
type Answer struct {
	State State
	// Text is for people, and Run is empty until there is one.
	Text, Run string
	// Token and Percent go with Waiting, and Variables with Passed.
	Token     string
	Percent   int
	Variables map[string]string
}

// Gate answers the jobs of one project.
type Gate struct {
	deployment.Binding
	Runner    *runner.Runner
	Pipelines Pipelines
}

// token is what one job hands the next.
type token struct {
	// Job is the action's first, which is the run's idempotency key.
	Job string `json:"job"`
	Run string `json:"run,omitempty"`
	// Faults counts the jobs in a row that met an error that may pass.
	Faults int `json:"faults,omitempty"`
}

const (
	maxFaults = 6
	// answerTime is kept back from an invocation, since a job with no answer holds its stage for twenty minutes.
	answerTime = 20 * time.Second
)

// Answer starts the job's run or looks at it. Whatever goes wrong, there is an answer, and only the verdict pass passes.
func (g *Gate) Answer(ctx context.Context, job Job) Answer {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-answerTime))
		defer cancel()
	}
	t := token{Job: job.ID}
	if job.Token != "" && (json.Unmarshal([]byte(job.Token), &t) != nil || t.Job == "") {
		return refusal(t, fault.New(fault.Invalid, "the continuation token is not one of this gate's; retry the action"))
	}
	answer, err := g.look(access.With(ctx, access.Caller(g.Caller)), job, &t)
	switch code := fault.CodeOf(err); {
	case err == nil:
		t.Faults = 0
	case code != fault.Unavailable && code != fault.Internal:
		return refusal(t, err)
	default:
		slog.ErrorContext(ctx, "could not look at the run", "job", job.ID, "run", t.Run, "error", err)
		if t.Faults++; t.Faults >= maxFaults {
			return Answer{State: Unmeasured, Run: t.Run, Text: fmt.Sprintf("%s%s\nThe gate failed %d times in a row: %s", unmeasured, mention(t.Run), maxFaults, fault.Public(err))}
		}
		answer = Answer{State: Waiting, Run: t.Run, Text: "Trying again: " + fault.Public(err).Message}
	}
	if answer.State == Waiting {
		answer.Token = string(jsonval.Encode(t))
	}
	return answer
}

// look notes the run in t as soon as it has started.
func (g *Gate) look(ctx context.Context, job Job, t *token) (Answer, error) {
	p, err := parseParameters(job.Parameters)
	if err != nil {
		return Answer{}, err
	}
	if p.Approve && !g.MayApprove {
		return Answer{}, fault.New(fault.Forbidden, `this gate may not approve baselines; set "mayApprove" for it in the stack's settings, and deploy`)
	}
	if t.Run == "" {
		run, err := g.start(ctx, job, p, t.Job)
		if err != nil {
			return Answer{}, err
		}
		t.Run = run.ID
	}
	name, err := eval.DatasetOf(t.Run)
	if err != nil {
		return Answer{}, err
	}
	target, err := g.target(name)
	if err != nil {
		return Answer{}, err
	}
	run, err := g.Runner.Get(ctx, target, t.Run)
	switch {
	case err != nil:
		return Answer{}, err
	case run.Author != g.Caller || run.Trigger != trigger(job, p, t.Job) || p.Suite != "" && run.SavedSuite == 0:
		return Answer{}, fault.New(fault.Forbidden, "run %s was not started by this action; retry the action", run.ID)
	case run.Status == eval.Running:
		return waiting(run), Watch{g.Runner, g.Pipelines}.note(ctx, target, run.ID, job.Execution)
	}
	return g.conclude(ctx, job, p, target, run)
}

func (g *Gate) target(name string) (catalog.Target, error) {
	if len(g.Datasets) > 0 && !slices.Contains(g.Datasets, name) {
		return catalog.Target{}, fault.New(fault.Forbidden, `this gate runs only %s; add %q to its "datasets" in the stack's settings, and deploy`, strings.Join(g.Datasets, ", "), name)
	}
	return catalog.Target{Project: g.Project, Name: name}, nil
}

// trigger fits the 500 bytes that a run keeps: an origin's three names have at most 100 each.
func trigger(job Job, p deployment.GateParameters, first string) string {
	switch {
	case job.Origin != "":
		return fmt.Sprintf("pipeline %s, job %.64s", job.Origin, first)
	case p.Execution != "":
		return fmt.Sprintf("pipeline execution %.64s, job %.64s", p.Execution, first)
	}
	return fmt.Sprintf("pipeline job %.64s", first)
}

func (g *Gate) start(ctx context.Context, job Job, p deployment.GateParameters, first string) (eval.Run, error) {
	req, name := eval.Request{Saved: p.Suite, Version: p.Version, Agent: p.Agent, Trigger: trigger(job, p, first)}, p.Dataset
	if p.File != "" {
		text, suite, err := readSuite(ctx, job.Input, p.File)
		if err != nil {
			return eval.Run{}, err
		}
		ref, err := dataset.ParseRef(suite.Dataset, dataset.Latest)
		if err != nil {
			return eval.Run{}, err
		}
		req.Suite, req.Name, name = text, suite.Name, cmp.Or(name, ref.Name)
	}
	target, err := g.target(name)
	if err != nil {
		return eval.Run{}, err
	}
	target.Key = "job " + first
	return g.Runner.Start(ctx, target, req)
}

// conclude writes the reports of a finished run, and approves it if it should.
func (g *Gate) conclude(ctx context.Context, job Job, p deployment.GateParameters, t catalog.Target, run eval.Run) (Answer, error) {
	answer := verdictOf(run)
	if job.Output != nil {
		switch err := writeReports(ctx, job.Output, results{g.Runner, t}, run); {
		case err != nil && answer.State == Passed: // later actions need the artifact
			return Answer{}, err
		case err != nil:
			slog.ErrorContext(ctx, "could not write the reports", "run", run.ID, "error", err)
			answer.Text += "\nThe reports could not be written; the gate's log says why."
		}
	}
	if answer.State == Passed && p.Approve {
		// With a key, a late duplicate cannot put this run back in place of a newer baseline.
		t.Key = "approve " + run.ID
		if _, err := g.Runner.Approve(ctx, t, run.ID); err != nil {
			return Answer{}, err
		}
		answer.Text += "\nApproved as the new baseline."
	}
	return answer, nil
}
