package infra

import (
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/jsii-runtime-go"

	"evalgate/pkg/deployment"
)

// conditions are an IAM statement's, by operator and then by key.
type conditions map[string]map[string]string

func (f *function) allow(actions []string, resources ...string) {
	f.allowIf(nil, actions, resources...)
}

func (f *function) allowIf(when conditions, actions []string, resources ...string) {
	statement := awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{Actions: pointers(actions), Resources: pointers(resources)})
	for _, operator := range slices.Sorted(maps.Keys(when)) {
		statement.AddCondition(&operator, when[operator])
	}
	f.role.AddToPrincipalPolicy(statement)
}

func pointers(values []string) *[]*string { return jsii.Strings(values...) }

func (f *function) readTables(tables ...awsdynamodb.Table) {
	for _, table := range tables {
		f.allow([]string{"dynamodb:GetItem", "dynamodb:Query"}, *table.TableArn())
	}
	f.useKey("dynamodb", "kms:Decrypt")
}

// writeTables also lets f read them. A transaction needs no action of its own.
func (f *function) writeTables(tables ...awsdynamodb.Table) {
	for _, table := range tables {
		f.allow([]string{"dynamodb:GetItem", "dynamodb:Query", "dynamodb:PutItem", "dynamodb:DeleteItem"}, *table.TableArn())
	}
	f.useKey("dynamodb", "kms:Decrypt")
}

// readBlobs takes folders such as "data/".
func (f *function) readBlobs(folders ...string) {
	f.allowBlobs("s3:GetObject", folders)
	// Without this, S3 reports a missing object as a refusal.
	f.allow([]string{"s3:ListBucket"}, *f.e.bucket.BucketArn())
	f.useKey("s3", "kms:Decrypt")
}

// writeBlobs also lets f read them.
func (f *function) writeBlobs(folders ...string) {
	f.readBlobs(folders...)
	f.allowBlobs("s3:PutObject", folders)
	f.useKey("s3", "kms:GenerateDataKey")
}

// deleteBlobs only hides objects, whose versions stay for recoveryDays.
func (f *function) deleteBlobs(folders ...string) { f.allowBlobs("s3:DeleteObject", folders) }

// shredBlobs lets f remove objects' versions, as an erasure must.
func (f *function) shredBlobs(folders ...string) {
	f.allow([]string{"s3:ListBucketVersions"}, *f.e.bucket.BucketArn())
	f.allowBlobs("s3:DeleteObjectVersion", folders)
}

func (f *function) allowBlobs(action string, folders []string) {
	for _, folder := range folders {
		f.allow([]string{action}, *f.e.bucket.ArnForObjects(new(folder + "*")))
	}
	f.explainWildcard(`^Resource::<.*Bucket.*\.Arn>(\/[a-z]+)+\/\*$`, "Object keys are made at run time, so each grant names one folder.")
}

func (f *function) useKey(service, action string) {
	if f.e.key != nil {
		via := service + "." + *f.e.stack.Region() + ".amazonaws.com"
		f.allowIf(conditions{"StringEquals": {"kms:ViaService": via}}, []string{action}, *f.e.key.KeyArn())
	}
}

// driveRuns lets f start runs' executions and see how they ended.
func (f *function) driveRuns() {
	machine := f.e.machine
	f.settings.StateMachine = *machine.StateMachineArn()
	f.allow([]string{"states:StartExecution"}, *machine.StateMachineArn())
	f.allow([]string{"states:DescribeExecution"}, f.e.arn("states", "execution:"+*machine.StateMachineName()+":*"))
	f.explainWildcard(`:execution:`, "Each run has an execution of its own, all of the one state machine.")
}

// eachProject visits the projects in a fixed order, so that the template is the same every time.
func (e *Evalgate) eachProject(visit func(deployment.Project)) {
	for _, name := range slices.Sorted(maps.Keys(e.props.Projects)) {
		visit(e.props.Projects[name])
	}
}

func (e *Evalgate) eachTarget(visit func(deployment.Target)) {
	e.eachProject(func(p deployment.Project) {
		for _, name := range slices.Sorted(maps.Keys(p.Targets)) {
			visit(p.Targets[name])
		}
	})
}

func (f *function) callModels(p deployment.Project) {
	for _, server := range p.ModelServers {
		f.readSecret(server.Secret)
	}
	invoke := []string{"bedrock:InvokeModel"}
	// AgentCore calls a custom evaluator's model with the rights of whoever asked it to evaluate.
	if (f == f.e.worker || f == f.e.jobs) && slices.ContainsFunc(p.Evaluators, isCustomEvaluator) {
		invoke = append(invoke, "bedrock:InvokeModelWithResponseStream")
	}
	foundation := func(region, id string) string {
		return "arn:" + *f.e.stack.Partition() + ":bedrock:" + region + "::foundation-model/" + id
	}
	for _, model := range p.Models {
		geography, _, _ := strings.Cut(model, ".")
		switch {
		case slices.Contains([]string{"global", "us", "us-gov", "eu", "apac", "jp", "au", "ca", "in"}, geography):
			model = f.e.arn("bedrock", "inference-profile/"+model)
		case !strings.HasPrefix(model, "arn:") && !token.MatchString(model):
			model = foundation(*f.e.stack.Region(), model)
		}
		f.allow(invoke, model, f.e.arn("bedrock", "project/default"))
		if !strings.Contains(model, ":foundation-model/") {
			f.allow([]string{"bedrock:GetInferenceProfile"}, model)
			f.allowIf(conditions{"StringEquals": {"bedrock:InferenceProfileArn": model}}, invoke, foundation("*", "*"))
			f.explainWildcard(`:foundation-model\/\*$`, "An inference profile picks the Region, and a condition allows only calls through that profile.")
		}
	}
}

func (f *function) callEvaluators(p deployment.Project) {
	for _, evaluator := range p.Evaluators {
		if arn, ok := deployment.AgentCoreEvaluator(*f.e.stack.Partition(), evaluator); ok {
			f.allow([]string{"bedrock-agentcore:Evaluate"}, arn)
			// AgentCore's guide gives a built-in evaluator's ARN no Region or account, and IAM's reference gives it both.
			if !isCustomEvaluator(evaluator) {
				f.allow([]string{"bedrock-agentcore:Evaluate"}, f.e.arn("bedrock-agentcore", "evaluator/"+evaluator))
			}
		} else {
			f.allow([]string{"lambda:InvokeFunction"}, evaluator)
		}
	}
}

func (f *function) callFunctions(p deployment.Project) {
	for _, own := range p.Functions {
		f.readSecret(own.Secret)
		if own.Lambda != "" {
			f.allow([]string{"lambda:InvokeFunction"}, own.Lambda)
		}
	}
}

func isCustomEvaluator(evaluator string) bool {
	arn, ok := deployment.AgentCoreEvaluator("", evaluator)
	return ok && arn == evaluator
}

// readSecret takes a secret's ARN, or nothing.
func (f *function) readSecret(arn string) {
	if arn != "" {
		f.allow([]string{"secretsmanager:GetSecretValue"}, arn)
	}
}

func (f *function) callAgent(t deployment.Target) {
	f.readSecret(t.Secret)
	if t.OAuth != nil {
		f.readSecret(t.OAuth.Secret)
	}
	switch {
	case t.Role != "":
		f.allow([]string{"sts:AssumeRole"}, t.Role)
	case t.Lambda != "":
		f.allow([]string{"lambda:InvokeFunction"}, t.Lambda)
	case t.Runtime != "":
		endpoints, resources := t.Endpoints, []string{t.Runtime}
		if len(endpoints) == 0 {
			endpoints = []string{"DEFAULT"}
		}
		for _, endpoint := range endpoints {
			resources = append(resources, t.Runtime+"/runtime-endpoint/"+endpoint)
		}
		f.allow([]string{"bedrock-agentcore:InvokeAgentRuntime", "bedrock-agentcore:StopRuntimeSession"}, resources...)
		if t.ForUser {
			f.allow([]string{"bedrock-agentcore:InvokeAgentRuntimeForUser"}, resources...)
		}
	}
}

func (f *function) readTraces(t deployment.Target) {
	// An agent's logs are read in its own Region.
	region := *f.e.stack.Region()
	if arn := strings.Split(t.Runtime+t.Lambda, ":"); len(arn) >= 6 {
		region = arn[3]
	}
	for _, group := range t.LogGroups {
		if t.Role != "" {
			f.allow([]string{"sts:AssumeRole"}, t.Role)
			return
		}
		f.allow([]string{"logs:StartQuery"}, "arn:"+*f.e.stack.Partition()+":logs:"+region+":"+*f.e.stack.Account()+":log-group:"+group+":*")
		f.explainWildcard(`:log-group:[^*]+:\*$`, "The wildcard stands for the streams of one named log group.")
		f.allow([]string{"logs:GetQueryResults", "logs:StopQuery"}, "*")
		f.explainWildcard(`^Resource::\*$`, "A Logs Insights query has no ARN, and only whoever started it knows its id.")
	}
}
