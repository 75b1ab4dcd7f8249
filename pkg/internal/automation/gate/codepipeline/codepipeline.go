// Package codepipeline speaks the job protocol of CodePipeline's Lambda action.
package codepipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codepipeline"
	"github.com/aws/aws-sdk-go-v2/service/codepipeline/types"
	"github.com/aws/smithy-go"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/automation/gate"
	"evalgate/pkg/internal/kit/awscall"
)

// CodePipeline refuses a result whose text is longer, and the job then hangs.
const (
	maxSummaryBytes = 2048
	maxMessageBytes = 5000
)

// Event is what the action sends, less what is not read: anyone who may invoke the gate can write one.
type Event struct {
	Job struct {
		ID   string
		Data struct {
			ContinuationToken   string
			ArtifactCredentials *types.AWSSessionCredentials
		}
	} `json:"CodePipeline.job"`
}

type api interface {
	GetJobDetails(context.Context, *codepipeline.GetJobDetailsInput, ...func(*codepipeline.Options)) (*codepipeline.GetJobDetailsOutput, error)
	PutJobSuccessResult(context.Context, *codepipeline.PutJobSuccessResultInput, ...func(*codepipeline.Options)) (*codepipeline.PutJobSuccessResultOutput, error)
	PutJobFailureResult(context.Context, *codepipeline.PutJobFailureResultInput, ...func(*codepipeline.Options)) (*codepipeline.PutJobFailureResultOutput, error)
}

// Action puts a gate behind a Lambda action.
type Action struct {
	api      api
	cfg      aws.Config
	function string
	gate     *gate.Gate
}

// New takes the name of the gate's function. It makes no call.
func New(cfg aws.Config, function string, gate *gate.Gate) *Action {
	cfg = awscall.Persistent(cfg)
	return &Action{codepipeline.NewFromConfig(cfg), cfg, function, gate}
}

// Handle answers a job. It fails if the job is not this gate's, or if CodePipeline could not be reached, which Lambda's retry may put right.
func (a *Action) Handle(ctx context.Context, event Event) error {
	id := event.Job.ID
	if id == "" {
		return errors.New("the event is not a CodePipeline job; invoke the gate from a pipeline's Lambda action")
	}
	var answer gate.Answer
	job, err := a.fetch(ctx, event)
	if err == nil {
		answer = a.gate.Answer(ctx, job)
		err = a.put(ctx, id, answer)
	} else if errors.Is(err, errUnconfirmed) { // or the stage would hang for twenty minutes, with no reason
		answer = gate.Refusal(err)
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

var errUnconfirmed = errors.New("CodePipeline did not confirm the job, and the gate does not take an event's word for it")

// fetch asks CodePipeline what the job is. The right to settle jobs covers every pipeline in the account, so a gate
// that believed its event could be made to pass another's stage, or its own with an easier suite.
// GetJobDetails is documented only for custom actions, so the event supplies what it may leave out, where that is safe.
func (a *Action) fetch(ctx context.Context, event Event) (gate.Job, error) {
	out, err := a.api.GetJobDetails(ctx, &codepipeline.GetJobDetailsInput{JobId: &event.Job.ID})
	if refusal, ok := errors.AsType[smithy.APIError](err); ok && fault.CodeOf(awscall.Explain("CodePipeline", err)) != fault.Unavailable {
		return gate.Job{}, fmt.Errorf("%w: GetJobDetails answered %s", errUnconfirmed, refusal.ErrorCode())
	}
	if err != nil {
		return gate.Job{}, err
	}
	if out.JobDetails == nil || out.JobDetails.Data == nil || out.JobDetails.Data.ActionConfiguration == nil {
		return gate.Job{}, errors.New("it is not a Lambda action's job")
	}
	d := out.JobDetails.Data
	settings := d.ActionConfiguration.Configuration
	// The function may be given as an ARN, and with an alias.
	_, name, isARN := strings.Cut(settings["FunctionName"], ":function:")
	if !isARN {
		name = settings["FunctionName"]
	}
	if name, _, _ = strings.Cut(name, ":"); name == "" || name != a.function {
		return gate.Job{}, errors.New("it is the job of an action that does not invoke this gate")
	}
	// Whosever they are, credentials reach only the artifacts that CodePipeline named.
	d.ArtifactCredentials = cmp.Or(d.ArtifactCredentials, event.Job.Data.ArtifactCredentials)
	job := gate.Job{
		ID: event.Job.ID, Parameters: settings["UserParameters"], Origin: origin(d.PipelineContext), Token: aws.ToString(d.ContinuationToken),
		Input: a.first(d.InputArtifacts, d), Output: a.first(d.OutputArtifacts, d),
	}
	if job.Token == "" {
		if job.Token = event.Job.Data.ContinuationToken; job.Token != "" && job.Origin == "" {
			return job, fmt.Errorf("%w: GetJobDetails gave neither its continuation token nor its execution", errUnconfirmed)
		}
	}
	return job, nil
}

// origin is empty unless c names one action of one execution.
func origin(c *types.PipelineContext) string {
	if c == nil || c.PipelineExecutionId == nil || c.Stage == nil || c.Action == nil {
		return ""
	}
	return fmt.Sprintf("execution %s, action %s/%s/%s", *c.PipelineExecutionId, aws.ToString(c.PipelineName), aws.ToString(c.Stage.Name), aws.ToString(c.Action.Name))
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
