package infra

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/constructs-go/constructs/v10"

	"evalgate/pkg/deployment"
	"evalgate/pkg/fault"
)

// token matches a CDK token inside a string.
var token = regexp.MustCompile(`\$\{Token\[[^\]]+\]\}`)

const (
	environmentBytes = 4096
	// tokenBytes is allowed for each value that is known only at deployment.
	tokenBytes = 128
)

// functionSpec describes a function.
type functionSpec struct {
	// program is the folder under functions/.
	program        string
	diskMB         float64
	timeoutSeconds float64
	// async sends the events that Lambda gives up on to the dead-letter queue, whole.
	async bool
}

// function is a Lambda function with a role and a log group of its own. At first the role can only write that log.
type function struct {
	e      *Evalgate
	scope  constructs.Construct
	lambda awslambda.Function
	role   awsiam.Role
	// settings starts as a copy of the deployment's. Change it, then call applySettings, once.
	settings deployment.Settings
}

func (e *Evalgate) newFunction(id string, spec functionSpec) (*function, error) {
	code := filepath.Join(e.props.Functions, spec.program)
	if _, err := os.Stat(filepath.Join(code, "bootstrap")); err != nil {
		return nil, fault.New(fault.Invalid, "the %s function is not built: run `make functions`, and set `functions` to the folder it fills (%w)", spec.program, err)
	}
	f := &function{e: e, scope: constructs.NewConstruct(e.scope, &id), settings: e.settings}
	logs := e.newLogGroup(f.scope, "Logs")
	f.role = awsiam.NewRole(f.scope, new("Role"), &awsiam.RoleProps{AssumedBy: awsiam.NewServicePrincipal(new("lambda.amazonaws.com"), nil)})
	f.allow([]string{"logs:CreateLogStream", "logs:PutLogEvents"}, *logs.LogGroupArn())
	props := &awslambda.FunctionProps{
		Description:  new("evalgate " + spec.program),
		Runtime:      awslambda.Runtime_PROVIDED_AL2023(),
		Architecture: awslambda.Architecture_ARM_64(),
		Handler:      new("bootstrap"),
		Code:         awslambda.Code_FromAsset(&code, nil),
		MemorySize:   new(float64(e.props.Memory.of(spec.program))),
		Timeout:      seconds(spec.timeoutSeconds),
		Role:         f.role,
		LogGroup:     logs,
	}
	if spec.diskMB > 0 {
		props.EphemeralStorageSize = awscdk.Size_Mebibytes(&spec.diskMB)
	}
	if spec.async {
		props.DeadLetterQueue = e.deadLetters
	}
	f.lambda = awslambda.NewFunction(f.scope, new("Function"), props)
	return f, nil
}

func (e *Evalgate) newLogGroup(scope constructs.Construct, id string) awslogs.LogGroup {
	group := awslogs.NewLogGroup(scope, &id, &awslogs.LogGroupProps{RemovalPolicy: awscdk.RemovalPolicy_RETAIN_ON_UPDATE_OR_DELETE})
	group.Node().DefaultChild().(awslogs.CfnLogGroup).SetRetentionInDays(new(float64(cmp.Or(e.props.LogRetentionDays, 90))))
	return group
}

// applySettings puts f.settings into the function's environment.
func (f *function) applySettings() error {
	variables, err := f.settings.Environment(token)
	if err != nil {
		return err
	}
	size := 2
	for name, value := range variables {
		size += len(`"":"",`) + len(name)
		if token.MatchString(value) {
			size += tokenBytes
		} else {
			size += len(value)
		}
		f.lambda.AddEnvironment(&name, &value, nil)
	}
	if size > environmentBytes {
		return fault.New(fault.Invalid, "the settings need about %d bytes of the %s function's environment, and Lambda allows %d. "+
			"The largest project is %q: move projects to a second stack, or write ARNs out instead of passing CDK tokens, which cannot be compressed",
			size, *f.scope.Node().Id(), environmentBytes, largest(f.settings.Projects))
	}
	return nil
}

func largest(projects map[string]deployment.Project) (name string) {
	most := 0
	for candidate, project := range projects {
		text, _ := json.Marshal(project) // it holds only strings
		if len(text) > most || len(text) == most && candidate < name {
			name, most = candidate, len(text)
		}
	}
	return name
}

// joinNetwork runs the function in a VPC.
func (f *function) joinNetwork(network Network) {
	f.lambda.Node().DefaultChild().(awslambda.CfnFunction).SetVpcConfig(&awslambda.CfnFunction_VpcConfigProperty{
		SubnetIds: pointers(network.Subnets), SecurityGroupIds: pointers(network.SecurityGroups),
	})
	interfaces := []string{
		"ec2:CreateNetworkInterface", "ec2:DeleteNetworkInterface", "ec2:DescribeNetworkInterfaces", "ec2:DescribeSubnets",
		"ec2:AssignPrivateIpAddresses", "ec2:UnassignPrivateIpAddresses",
	}
	// The condition holds for Lambda itself, and not for the function's code.
	f.allowIf(conditions{"Null": {"lambda:SourceFunctionArn": "true"}}, interfaces, "*")
	f.explainWildcard(`^Resource::\*$`, "Lambda needs these EC2 actions on every resource to attach a function to a VPC.")
}
