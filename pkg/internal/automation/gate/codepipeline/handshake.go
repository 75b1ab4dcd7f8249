package codepipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codepipeline"
	"github.com/aws/aws-sdk-go-v2/service/codepipeline/types"
	"github.com/aws/smithy-go"

	"evalgate/pkg/internal/automation/gate"
	"evalgate/pkg/internal/kit/jsonval"
)

// The handshake confirms a job that GetJobDetails does not describe. The gate answers "still running", with a secret
// in the continuation token and the secret's mark in the summary. CodePipeline shows the mark on the action that
// the job belongs to, and hands the secret only to that action's function. So an event that has the secret of a mark
// on one of this gate's actions is that action's next job. Each answer has a new secret, which retires the last.

const (
	// maxMisses is how many marks in a row may fail to show, since CodePipeline's listings can lag.
	maxMisses = 3
	// actionLife is past the 24 hours for which CodePipeline lets an action go on.
	actionLife = 25 * time.Hour
	searchTime = 5 * time.Minute
)

// proof is the continuation token of the handshake.
type proof struct {
	Secret string `json:"secret"`
	// Execution is where the last mark showed. It only shortens the search.
	Execution gate.Execution `json:"execution,omitzero"`
	Misses    int            `json:"misses,omitempty"`
	// Token is the gate's own.
	Token string `json:"token,omitempty"`
}

// readProof also takes a token of the gate's own, which proves nothing.
func readProof(token string) (p proof) {
	if json.Unmarshal([]byte(token), &p) != nil || p.Secret == "" {
		return proof{Token: token}
	}
	return p
}

func (p proof) mark() string { return fmt.Sprintf("[%.16x]", sha256.Sum256([]byte(p.Secret))) }

// attach puts a new secret on an answer that keeps the action waiting.
func (p proof) attach(answer gate.Answer) gate.Answer {
	if answer.State == gate.Waiting {
		p.Secret, p.Token = rand.Text(), answer.Token
		answer.Token = string(jsonval.Encode(p))
		answer.Text = *fit(answer.Text, maxSummaryBytes/2) + " " + p.mark()
	}
	return answer
}

// handshake answers a job that is known only from its event. why says what GetJobDetails did.
func (a *Action) handshake(ctx context.Context, event Event, why error) (gate.Answer, error) {
	p := readProof(event.Job.Data.ContinuationToken)
	if p.Secret != "" {
		found, err := a.findMark(ctx, p, event.pipelineHint())
		if err == nil {
			job, err := a.jobOf(event, found, p.Token)
			if err != nil {
				return gate.Answer{}, err
			}
			return proof{Execution: job.Execution}.attach(a.gate.Answer(ctx, job)), nil
		}
		if p.Misses++; p.Misses >= maxMisses {
			return gate.Refusal(fmt.Errorf("%w, and %w; the pipeline must be in the gate's account and Region", why, err)), nil
		}
	}
	waiting := gate.Answer{State: gate.Waiting, Token: p.Token, Text: "Confirming the job with CodePipeline"}
	return proof{Misses: p.Misses}.attach(waiting), nil
}

// marked is the action that shows a mark.
type marked struct {
	pipeline string
	types.ActionExecutionDetail
}

// jobOf takes from the event only what CodePipeline does not list: credentials, and where the reports go.
func (a *Action) jobOf(event Event, m marked, token string) (gate.Job, error) {
	input := cmp.Or(m.Input, &types.ActionExecutionInput{})
	if !a.invokedBy(input.ResolvedConfiguration) {
		return gate.Job{}, errForeign
	}
	d := event.Job.Data
	d.InputArtifacts = nil
	for _, listed := range input.InputArtifacts {
		at := cmp.Or(listed.S3location, &types.S3Location{})
		location := &types.ArtifactLocation{S3Location: &types.S3ArtifactLocation{BucketName: at.Bucket, ObjectKey: at.Key}}
		d.InputArtifacts = append(d.InputArtifacts, types.Artifact{Name: listed.Name, Location: location})
	}
	return a.newJob(event.Job.ID, &types.JobData{
		ActionConfiguration: &types.ActionConfiguration{Configuration: input.ResolvedConfiguration},
		ArtifactCredentials: d.ArtifactCredentials, EncryptionKey: d.EncryptionKey, ContinuationToken: &token,
		InputArtifacts: d.InputArtifacts, OutputArtifacts: d.OutputArtifacts,
		PipelineContext: &types.PipelineContext{
			PipelineName: &m.pipeline, PipelineExecutionId: m.PipelineExecutionId,
			Stage: &types.StageContext{Name: m.StageName}, Action: &types.ActionContext{Name: m.ActionName},
		},
	}), nil
}

var errNoMark = errors.New("no action in progress shows the gate's last answer")

// findMark looks in the one pipeline that is named, and otherwise in all of the account's.
func (a *Action) findMark(ctx context.Context, p proof, hint string) (marked, error) {
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	if p.Execution.Pipeline = cmp.Or(p.Execution.Pipeline, hint); p.Execution.Pipeline != "" {
		return a.findIn(ctx, p.Execution, p.mark())
	}
	failure := errNoMark
	for pages := codepipeline.NewListPipelinesPaginator(a.api, nil); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return marked{}, refused("ListPipelines", err)
		}
		for _, pipeline := range page.Pipelines {
			found, err := a.findIn(ctx, gate.Execution{Pipeline: aws.ToString(pipeline.Name)}, p.mark())
			if err == nil {
				return found, nil
			}
			if !errors.Is(err, errNoMark) { // one pipeline that cannot be read does not hide the rest
				failure = err
			}
		}
	}
	return marked{}, failure
}

// findIn reads a pipeline's actions, which come newest first, as far back as one can still be in progress.
func (a *Action) findIn(ctx context.Context, in gate.Execution, mark string) (marked, error) {
	request := &codepipeline.ListActionExecutionsInput{PipelineName: &in.Pipeline}
	if in.ID != "" {
		request.Filter = &types.ActionExecutionFilter{PipelineExecutionId: &in.ID}
	}
	tooOld := func(action types.ActionExecutionDetail) bool {
		return action.StartTime != nil && time.Since(*action.StartTime) > actionLife
	}
	for pages := codepipeline.NewListActionExecutionsPaginator(a.api, request); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return marked{}, refused("ListActionExecutions", err)
		}
		for _, action := range page.ActionExecutionDetails {
			if action.Status == types.ActionExecutionStatusInProgress && strings.Contains(summaryOf(action), mark) {
				return marked{in.Pipeline, action}, nil
			}
		}
		if in.ID == "" && slices.ContainsFunc(page.ActionExecutionDetails, tooOld) {
			break
		}
	}
	return marked{}, errNoMark
}

func summaryOf(action types.ActionExecutionDetail) string {
	if action.Output == nil || action.Output.ExecutionResult == nil {
		return ""
	}
	return aws.ToString(action.Output.ExecutionResult.ExternalExecutionSummary)
}

// refused keeps only an error's code, because the text goes to whichever pipeline the event named.
func refused(operation string, err error) error {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return fmt.Errorf("%s answered %s", operation, refusal.ErrorCode())
	}
	return fmt.Errorf("%s got no answer", operation)
}
