// Command pipeline is a CDK app: evalgate, a pipeline that it gates, and a nightly run. See docs/guide/pipeline.md.
package main

import (
	"fmt"
	"os"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscodebuild"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscodepipeline"
	actions "github.com/aws/aws-cdk-go/awscdk/v2/awscodepipelineactions"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/jsii-runtime-go"

	"evalgate/infra"
	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
)

func main() {
	app := awscdk.NewApp(nil)
	_, err := newStack(app, "dist/arm64")
	if err == nil {
		app.Synth(nil)
	}
	jsii.Close()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
}

func newStack(app awscdk.App, functions string) (awscdk.Stack, error) {
	stack := awscdk.NewStack(app, new("AgentRelease"), nil)
	parameter := func(name, description string) *string {
		return awscdk.NewCfnParameter(stack, &name, &awscdk.CfnParameterProps{Description: &description}).ValueAsString()
	}
	results := awssns.NewTopic(stack, new("Results"), &awssns.TopicProps{EnforceSSL: new(true)})

	deployed, err := infra.New(stack, "Evalgate", infra.Props{
		Functions: functions,
		Projects: map[string]deployment.Project{"default": {Targets: map[string]deployment.Target{
			"agent": {Runtime: *parameter("Runtime", "The ARN of the agent's AgentCore runtime"), Endpoints: []string{"staging", "production"}},
		}}},
		Automation: infra.Automation{
			Gates: map[string]infra.Gate{"release": {Project: "default", Datasets: []string{"support"}, MayApprove: true}},
			Schedules: []infra.Schedule{{Project: "default", Dataset: "support", ScheduleSpec: eval.ScheduleSpec{
				Name: "nightly", Suite: "release", Agent: "production", Cron: "0 2 * * ? *",
			}}},
			NotifyTopic: *results.TopicArn(),
		},
	})
	if err != nil {
		return nil, err
	}
	gate, err := deployed.GateAction("release", infra.GateAction{
		GateParameters: deployment.GateParameters{Dataset: "support", Suite: "release", Agent: "staging", Approve: true},
		Reports:        awscodepipeline.NewArtifact(new("Reports"), nil),
		RunOrder:       2,
	})
	if err != nil {
		return nil, err
	}

	source := awscodepipeline.NewArtifact(new("Source"), nil)
	checkout := actions.NewCodeStarConnectionsSourceAction(&actions.CodeStarConnectionsSourceActionProps{
		ActionName: new("Checkout"), Output: source, Branch: new("main"), ConnectionArn: parameter("Connection", "The ARN of a CodeConnections connection"),
		Owner: parameter("Owner", "The owner of the agent's repository"), Repo: parameter("Repository", "The repository's name"),
	})
	// The repository's own deploy.yml puts the agent on $ENDPOINT. Grant this project's role what that needs.
	deployer := awscodebuild.NewPipelineProject(stack, new("Deploy"), &awscodebuild.PipelineProjectProps{
		BuildSpec:   awscodebuild.BuildSpec_FromSourceFilename(new("deploy.yml")),
		Environment: &awscodebuild.BuildEnvironment{BuildImage: awscodebuild.LinuxBuildImage_STANDARD_7_0()},
	})
	type environment = map[string]*awscodebuild.BuildEnvironmentVariable
	deploy := func(variables environment) awscodepipeline.IAction {
		return actions.NewCodeBuildAction(&actions.CodeBuildActionProps{ActionName: new("Deploy"), Project: deployer, Input: source, EnvironmentVariables: &variables})
	}
	stage := func(name string, steps ...awscodepipeline.IAction) *awscodepipeline.StageProps {
		return &awscodepipeline.StageProps{StageName: &name, Actions: &steps}
	}
	awscodepipeline.NewPipeline(stack, new("Pipeline"), &awscodepipeline.PipelineProps{
		PipelineType: awscodepipeline.PipelineType_V2,
		Stages: &[]*awscodepipeline.StageProps{
			stage("Source", checkout),
			// One stage holds both, so that no later execution can redeploy staging while it is being tested.
			stage("Staging", deploy(environment{"ENDPOINT": {Value: "staging"}}), gate),
			stage("Production", deploy(environment{"ENDPOINT": {Value: "production"}, "EVALGATE_RUN": {Value: gate.Variable(new("RunId"))}})),
		},
	})
	awscdk.NewCfnOutput(stack, new("Endpoint"), &awscdk.CfnOutputProps{Value: deployed.Endpoint()})
	awscdk.NewCfnOutput(stack, new("ResultsTopic"), &awscdk.CfnOutputProps{Value: results.TopicArn()})
	return stack, nil
}
