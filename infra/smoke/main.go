// Command smoke sends one execution of a new pipeline through a gate, and removes the pipeline. infra/smoke.sh runs it.
//
//	smoke OUTPUTS.json SUITE.yaml
package main

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/codepipeline"
	"github.com/aws/aws-sdk-go-v2/service/codepipeline/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const (
	sourceKey = "source.zip"
	patience  = 15 * time.Minute
)

// outputs are those of the stack that `make smoke` deploys.
type outputs struct{ SmokeBucket, SmokeRole, SmokeGate string }

type trial struct {
	outputs
	name      string
	pipelines *codepipeline.Client
	objects   *s3.Client
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 2 {
		return errors.New("usage: smoke OUTPUTS.json SUITE.yaml")
	}
	stack, err := readOutputs(args[0])
	if err != nil {
		return err
	}
	suite, err := os.ReadFile(args[1])
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return err
	}
	t := trial{stack, fmt.Sprint("evalgate-smoke-", time.Now().Unix()), codepipeline.NewFromConfig(cfg), s3.NewFromConfig(cfg)}
	return errors.Join(t.execute(ctx, suite), t.cleanUp(context.WithoutCancel(ctx)))
}

func readOutputs(path string) (outputs, error) {
	var stacks map[string]outputs
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &stacks)
	}
	if err != nil {
		return outputs{}, err
	}
	for _, stack := range stacks {
		if stack.SmokeGate != "" {
			return stack, nil
		}
	}
	return outputs{}, fmt.Errorf("%s has no SmokeGate; deploy with `make smoke YES=1`", path)
}

func (t trial) execute(ctx context.Context, suite []byte) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := t.upload(ctx, suite); err != nil {
		return err
	}
	if _, err := t.pipelines.CreatePipeline(ctx, &codepipeline.CreatePipelineInput{Pipeline: t.declaration()}); err != nil {
		return err
	}
	started, err := t.pipelines.StartPipelineExecution(ctx, &codepipeline.StartPipelineExecutionInput{Name: &t.name})
	if err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return fmt.Errorf("the execution did not end: %w", ctx.Err())
		case <-time.After(3 * time.Second):
		}
		out, err := t.pipelines.GetPipelineExecution(ctx, &codepipeline.GetPipelineExecutionInput{
			PipelineName: &t.name, PipelineExecutionId: started.PipelineExecutionId,
		})
		_, early := errors.AsType[*types.PipelineExecutionNotFoundException](err)
		switch {
		case early:
		case err != nil:
			return err
		case out.PipelineExecution.Status == types.PipelineExecutionStatusSucceeded:
			return nil
		case out.PipelineExecution.Status != types.PipelineExecutionStatusInProgress:
			return errors.Join(fmt.Errorf("the execution ended as %s", out.PipelineExecution.Status), t.failures(ctx))
		}
	}
}

func (t trial) upload(ctx context.Context, suite []byte) error {
	var source bytes.Buffer
	archive := zip.NewWriter(&source)
	w, err := archive.Create("suite.yaml")
	if err == nil {
		_, err = w.Write(suite)
	}
	if err = errors.Join(err, archive.Close()); err == nil {
		_, err = t.objects.PutObject(ctx, &s3.PutObjectInput{Bucket: &t.SmokeBucket, Key: new(sourceKey), Body: bytes.NewReader(source.Bytes())})
	}
	return err
}

// declaration has the gate read one artifact and write another. It queues, since a new pipeline also starts by itself.
func (t trial) declaration() *types.PipelineDeclaration {
	stage := func(name string, category types.ActionCategory, provider string, action types.ActionDeclaration) types.StageDeclaration {
		action.Name = &name
		action.ActionTypeId = &types.ActionTypeId{Category: category, Owner: types.ActionOwnerAws, Provider: &provider, Version: new("1")}
		return types.StageDeclaration{Name: &name, Actions: []types.ActionDeclaration{action}}
	}
	return &types.PipelineDeclaration{
		Name: &t.name, RoleArn: &t.SmokeRole, PipelineType: types.PipelineTypeV2, ExecutionMode: types.ExecutionModeQueued,
		ArtifactStore: &types.ArtifactStore{Type: types.ArtifactStoreTypeS3, Location: &t.SmokeBucket},
		Stages: []types.StageDeclaration{
			stage("Source", types.ActionCategorySource, "S3", types.ActionDeclaration{
				Configuration:   map[string]string{"S3Bucket": t.SmokeBucket, "S3ObjectKey": sourceKey, "PollForSourceChanges": "false"},
				OutputArtifacts: []types.OutputArtifact{{Name: new("Source")}},
			}),
			stage("Evaluate", types.ActionCategoryInvoke, "Lambda", types.ActionDeclaration{
				Configuration:   map[string]string{"FunctionName": t.SmokeGate, "UserParameters": `{"file": "suite.yaml"}`},
				InputArtifacts:  []types.InputArtifact{{Name: new("Source")}},
				OutputArtifacts: []types.OutputArtifact{{Name: new("Reports")}},
			}),
		},
	}
}

// failures returns what the failed actions said.
func (t trial) failures(ctx context.Context) error {
	state, err := t.pipelines.GetPipelineState(ctx, &codepipeline.GetPipelineStateInput{Name: &t.name})
	if err != nil {
		return err
	}
	for _, stage := range state.StageStates {
		for _, action := range stage.ActionStates {
			if last := action.LatestExecution; last != nil && last.ErrorDetails != nil {
				err = errors.Join(err, fmt.Errorf("%s: %s", aws.ToString(action.ActionName), aws.ToString(last.ErrorDetails.Message)))
			}
		}
	}
	return err
}

// cleanUp also empties the bucket, or the stack could not remove it. It holds far less than one page.
func (t trial) cleanUp(ctx context.Context) error {
	_, failure := t.pipelines.DeletePipeline(ctx, &codepipeline.DeletePipelineInput{Name: &t.name})
	listed, err := t.objects.ListObjectVersions(ctx, &s3.ListObjectVersionsInput{Bucket: &t.SmokeBucket})
	if err != nil {
		return errors.Join(failure, err)
	}
	for _, version := range listed.Versions {
		_, err := t.objects.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &t.SmokeBucket, Key: version.Key, VersionId: version.VersionId})
		failure = errors.Join(failure, err)
	}
	return failure
}
