package main

import (
	"errors"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"evalgate/infra"
	"evalgate/pkg/deployment"
)

// listForSmoke gives the project smoke a gate, and the runtime and the model that the context names.
func listForSmoke(app awscdk.App, props *infra.Props) error {
	project, listed := props.Projects["smoke"]
	if !listed || project.Targets == nil {
		return errors.New("the context smoke=true needs example=true; use `make smoke`")
	}
	if model, _ := app.Node().TryGetContext(new("model")).(string); model != "" {
		project.Models = []string{model}
	}
	if runtime, _ := app.Node().TryGetContext(new("runtime")).(string); runtime != "" {
		_, id, _ := strings.Cut(runtime, ":runtime/")
		project.Targets["runtime"] = deployment.Target{
			Runtime: runtime, LogGroups: []string{"/aws/bedrock-agentcore/runtimes/" + id + "-DEFAULT", "aws/spans"},
		}
	}
	props.Projects["smoke"] = project
	if props.Gates == nil {
		props.Gates = map[string]infra.Gate{}
	}
	props.Gates["smoke"] = infra.Gate{Project: "smoke"}
	return nil
}

// addPipelineParts adds the bucket and the role of the pipeline that infra/smoke makes. A pipeline in the stack
// would start as it is created, before there is a dataset.
func addPipelineParts(stack awscdk.Stack, props infra.Props, gate awslambda.IFunction) {
	bucket := awss3.NewBucket(stack, new("SmokeArtifacts"), &awss3.BucketProps{
		BlockPublicAccess: awss3.BlockPublicAccess_BLOCK_ALL(), EnforceSSL: new(true), Versioned: new(true),
		RemovalPolicy: awscdk.RemovalPolicy_DESTROY,
	})
	role := awsiam.NewRole(stack, new("SmokePipeline"), &awsiam.RoleProps{
		AssumedBy: awsiam.NewServicePrincipal(new("codepipeline.amazonaws.com"), nil),
	})
	if props.PermissionsBoundary != "" {
		awsiam.PermissionsBoundary_Of(role).Apply(awsiam.ManagedPolicy_FromManagedPolicyArn(stack, new("SmokeBoundary"), &props.PermissionsBoundary))
	}
	bucket.GrantReadWrite(role, nil)
	gate.GrantInvoke(role)
	// As the CDK grants any Lambda action.
	role.AddToPrincipalPolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Actions: &[]*string{new("lambda:ListFunctions")}, Resources: &[]*string{new("*")},
	}))
	cdknag.NagSuppressions_AddResourceSuppressions(&[]constructs.IConstruct{bucket, role}, &[]*cdknag.NagPackSuppression{
		{Id: new("AwsSolutions-S1"), Reason: new("The bucket holds one example suite, for the length of a smoke test.")},
		{Id: new("AwsSolutions-IAM5"), Reason: new("The role reaches that bucket and the example's gate, for the length of a smoke test.")},
	}, new(true))
	for id, value := range map[string]*string{"SmokeBucket": bucket.BucketName(), "SmokeRole": role.RoleArn(), "SmokeGate": gate.FunctionName()} {
		awscdk.NewCfnOutput(stack, &id, &awscdk.CfnOutputProps{Description: new("For `make smoke`"), Value: value})
	}
}
