// Package codepipeline speaks the job protocol of CodePipeline's Lambda action.
package codepipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codepipeline"
	"github.com/aws/aws-sdk-go-v2/service/codepipeline/types"
	"github.com/aws/smithy-go"

	"evalgate/pkg/deployment"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/automation/gate"
	"evalgate/pkg/internal/kit/awscall"
)

// CodePipeline refuses a result whose text is longer, and the job then hangs.
const (
	maxSummaryBytes = 2048
	maxMessageBytes = 5000
)

// Event is what the action sends, less what is not read. Anyone who may invoke the gate can write one.
type Event struct {
	Job struct {
		ID   string
		Data struct {
			ActionConfiguration             types.ActionConfiguration
			ContinuationToken               string
			ArtifactCredentials             *types.AWSSessionCredentials
			EncryptionKey                   *types.EncryptionKey
			InputArtifacts, OutputArtifacts []types.Artifact
		}
	} `json:"CodePipeline.job"`
}

// pipelineHint returns the parameter "pipeline", if there is one.
func (e Event) pipelineHint() string {
	var p deployment.GateParameters
	_ = json.Unmarshal([]byte(e.Job.Data.ActionConfiguration.Configuration["UserParameters"]), &p) // the gate reports bad ones
	return p.Pipeline
}

// Action puts a gate behind a Lambda action.
type Action struct {
	api      *codepipeline.Client
	cfg      aws.Config
	function string
	gate     gate.Gate
}

// New takes the name of the gate's function, and sets the Pipelines of its own copy of g. It makes no call.
func New(cfg aws.Config, function string, g *gate.Gate) *Action {
	executions := NewExecutions(cfg)
	a := &Action{executions.api, awscall.Persistent(cfg), function, *g}
	a.gate.Pipelines = executions
	return a
}

// Handle answers a job. It fails if the job is not this gate's, or if CodePipeline could not be reached, which Lambda's retry may put right.
func (a *Action) Handle(ctx context.Context, event Event) error {
	id := event.Job.ID
	if id == "" {
		return errors.New("the event is not a CodePipeline job; invoke the gate from a pipeline's Lambda action")
	}
	answer, err := a.answer(ctx, event)
	if err == nil {
		err = a.put(ctx, id, answer)
	}
	_, settled := errors.AsType[*types.InvalidJobStateException](err)
	_, unknown := errors.AsType[*types.JobNotFoundException](err)
	switch {
	case settled || unknown:
		slog.InfoContext(ctx, "the job is no longer open: a duplicate, or a stopped execution", "job", id, "run", answer.Run)
	case err != nil:
		return fmt.Errorf("answer job %s: %w", id, err)
	default:
		slog.InfoContext(ctx, "answered", "job", id, "run", answer.Run, "waiting", answer.State == gate.Waiting, "failure", failureTypes[answer.State])
	}
	return nil
}

var errForeign = errors.New("it is the job of an action that does not invoke this gate")

// answer asks CodePipeline what the job is. The right to settle jobs covers every pipeline in the account, so a gate
// that believed its event could be made to pass another's stage, or its own with an easier suite.
// GetJobDetails is documented only for custom actions, so whatever it does not confirm goes to the handshake.
func (a *Action) answer(ctx context.Context, event Event) (gate.Answer, error) {
	out, err := a.api.GetJobDetails(ctx, &codepipeline.GetJobDetailsInput{JobId: &event.Job.ID})
	if _, answered := errors.AsType[smithy.APIError](err); answered && fault.CodeOf(awscall.Explain("CodePipeline", err)) != fault.Unavailable {
		return a.handshake(ctx, event, refused("GetJobDetails", err))
	}
	if err != nil {
		return gate.Answer{}, err
	}
	if out.JobDetails == nil || out.JobDetails.Data == nil || out.JobDetails.Data.ActionConfiguration == nil {
		return a.handshake(ctx, event, errors.New("GetJobDetails left out the action's configuration"))
	}
	d := out.JobDetails.Data
	if !a.invokedBy(d.ActionConfiguration.Configuration) {
		return gate.Answer{}, errForeign
	}
	// Whosever they are, credentials reach only the artifacts that CodePipeline named.
	d.ArtifactCredentials = cmp.Or(d.ArtifactCredentials, event.Job.Data.ArtifactCredentials)
	job, claimed := a.newJob(event.Job.ID, d), event.Job.Data.ContinuationToken
	if job.Token == "" && claimed != "" && job.Origin == "" {
		if readProof(claimed).Secret == "" { // nothing ties its run to this action, which therefore starts another
			event.Job.Data.ContinuationToken = ""
		}
		return a.handshake(ctx, event, errors.New("GetJobDetails gave neither its continuation token nor its execution"))
	}
	job.Token = readProof(cmp.Or(job.Token, claimed)).Token
	return a.gate.Answer(ctx, job), nil
}

// invokedBy reports whether an action's settings name this gate, perhaps by its ARN or with an alias.
func (a *Action) invokedBy(settings map[string]string) bool {
	_, name, isARN := strings.Cut(settings["FunctionName"], ":function:")
	if !isARN {
		name = settings["FunctionName"]
	}
	name, _, _ = strings.Cut(name, ":")
	return name != "" && name == a.function
}

// newJob gives the job an origin only if d names one action of one execution.
func (a *Action) newJob(id string, d *types.JobData) gate.Job {
	job := gate.Job{
		ID: id, Parameters: d.ActionConfiguration.Configuration["UserParameters"], Token: aws.ToString(d.ContinuationToken),
		Input: a.first(d.InputArtifacts, d), Output: a.first(d.OutputArtifacts, d),
	}
	if c := d.PipelineContext; c != nil && c.PipelineExecutionId != nil && c.Stage != nil && c.Action != nil {
		job.Execution = gate.Execution{Pipeline: aws.ToString(c.PipelineName), ID: *c.PipelineExecutionId}
		job.Origin = fmt.Sprintf("execution %s, action %s/%s/%s",
			job.Execution.ID, job.Execution.Pipeline, aws.ToString(c.Stage.Name), aws.ToString(c.Action.Name))
	}
	return job
}

var failureTypes = map[gate.State]types.FailureType{
	gate.Worse:         types.FailureTypeJobFailed,
	gate.Unmeasured:    types.FailureTypeSystemUnavailable,
	gate.Misconfigured: types.FailureTypeConfigurationError,
	gate.Denied:        types.FailureTypePermissionError,
}

func (a *Action) put(ctx context.Context, id string, answer gate.Answer) (err error) {
	var run *string
	if answer.Run != "" {
		run = fit(answer.Run, 1500)
	}
	success := &codepipeline.PutJobSuccessResultInput{
		JobId: &id, ExecutionDetails: &types.ExecutionDetails{ExternalExecutionId: run, Summary: fit(answer.Text, maxSummaryBytes)},
	}
	switch answer.State {
	case gate.Waiting:
		success.ContinuationToken, success.ExecutionDetails.PercentComplete = &answer.Token, new(int32(answer.Percent))
	case gate.Passed:
		success.OutputVariables = answer.Variables
	default:
		_, err = a.api.PutJobFailureResult(ctx, &codepipeline.PutJobFailureResultInput{JobId: &id, FailureDetails: &types.FailureDetails{
			Type: failureTypes[answer.State], Message: fit(answer.Text, maxMessageBytes), ExternalExecutionId: run,
		}})
		return err
	}
	_, err = a.api.PutJobSuccessResult(ctx, success)
	return err
}

// fit counts bytes, which is within the limit however CodePipeline counts characters.
func fit(text string, most int) *string {
	const mark = "..."
	if text = strings.ToValidUTF8(text, "?"); len(text) > most {
		text = strings.ToValidUTF8(text[:most-len(mark)], "") + mark
	}
	return &text
}
