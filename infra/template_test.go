package infra_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2/cxapi"

	"evalgate/infra"
	"evalgate/pkg/deployment"
)

// A changed logical id would give an upgraded stack empty tables.
func TestStatefulResourcesKeepTheirIDsAndOutliveTheStack(t *testing.T) {
	want := []string{"EvalgateBucket88682ED3", "EvalgateDraftsBF4E52B4", "EvalgateRunsA6066264", "EvalgateVersions72F7636D"}
	for _, stack := range []string{"Plain", "Full", "Cognito", "Company"} {
		stateful := resources(t, stack, "AWS::DynamoDB::Table")
		maps.Copy(stateful, resources(t, stack, "AWS::S3::Bucket"))
		if got := slices.Sorted(maps.Keys(stateful)); !slices.Equal(got, want) {
			t.Errorf("%s has %q, want %q", stack, got, want)
		}
		for id, r := range stateful {
			if r.DeletionPolicy != "Retain" {
				t.Errorf("%s %s is deleted with the stack", stack, id)
			}
		}
	}
}

func TestEveryResourceOfAKindIsSetUpAsPromised(t *testing.T) {
	for _, c := range []struct{ stack, kind, property, want string }{
		{"Plain", "AWS::DynamoDB::Table", "BillingMode", "PAY_PER_REQUEST"},
		{"Plain", "AWS::DynamoDB::Table", "PointInTimeRecoverySpecification", `"PointInTimeRecoveryEnabled":true`},
		{"Plain", "AWS::DynamoDB::Table", "TimeToLiveSpecification", `"AttributeName":"expires"`},
		{"Plain", "AWS::S3::Bucket", "VersioningConfiguration", "Enabled"},
		{"Plain", "AWS::S3::Bucket", "PublicAccessBlockConfiguration", `{"BlockPublicAcls":true,"BlockPublicPolicy":true,"IgnorePublicAcls":true,"RestrictPublicBuckets":true}`},
		{"Plain", "AWS::S3::BucketPolicy", "PolicyDocument", `{"aws:SecureTransport":"false"}},"Effect":"Deny"`},
		{"Plain", "AWS::ApiGateway::RestApi", "EndpointConfiguration", "REGIONAL"},
		{"Plain", "AWS::ApiGateway::Method", "AuthorizationType", "AWS_IAM"},
		{"Plain", "AWS::Lambda::Function", "Architectures", "arm64"},
		{"Plain", "AWS::Logs::LogGroup", "RetentionInDays", "90"},
		{"Plain", "AWS::Events::Rule", "Targets", "DeadLetterConfig"},
		{"Full", "AWS::ApiGateway::Method", "AuthorizationType", "AWS_IAM"},
		{"Full", "AWS::ApiGateway::RestApi", "EndpointConfiguration", `"Types":["PRIVATE"],"VpcEndpointIds":["vpce-0123456789abcdef0"]`},
		{"Full", "AWS::DynamoDB::Table", "SSESpecification", key},
		{"Full", "AWS::S3::Bucket", "BucketEncryption", key},
		{"Full", "AWS::IAM::Role", "PermissionsBoundary", boundary},
		{"Full", "AWS::Logs::LogGroup", "RetentionInDays", "14"},
		{"Full", "AWS::CloudWatch::Alarm", "AlarmActions", "oncall"},
		{"Full", "AWS::DynamoDB::Table", "Tags", "quality"},
		{"Full", "AWS::Lambda::Function", "Tags", "quality"},
	} {
		for id, r := range resources(t, c.stack, c.kind) {
			if !r.has(c.property, c.want) {
				t.Errorf("%s %s: %s lacks %s", c.stack, id, c.property, c.want)
			}
		}
	}
	if !named(t, "Full", "AWS::Lambda::Function", "EvalgateWorker").has("VpcConfig", "subnet-01234567", "sg-01234567") {
		t.Error("the worker is not in the VPC")
	}
}

func TestTheGatewayAdmitsOnlyNamedCallersThroughItsEndpoints(t *testing.T) {
	if policy := named(t, "Plain", "AWS::ApiGateway::RestApi", "").Properties["Policy"]; policy != nil {
		t.Errorf("the plain API has the policy %s", policy)
	}
	var policy struct {
		Statement []struct {
			Effect    string
			Principal struct{ AWS string }
			Resource  json.RawMessage
			Condition map[string]map[string][]string
		}
	}
	if err := json.Unmarshal(named(t, "Full", "AWS::ApiGateway::RestApi", "").Properties["Policy"], &policy); err != nil || len(policy.Statement) != 2 {
		t.Fatalf("policy %+v: %v", policy, err)
	}
	deny, allow := policy.Statement[0], policy.Statement[1]
	if deny.Effect != "Deny" || !slices.Equal(deny.Condition["StringNotEquals"]["aws:SourceVpce"], []string{"vpce-0123456789abcdef0"}) {
		t.Errorf("first statement %+v", deny)
	}
	if !slices.Equal(allow.Condition["StringNotEquals"]["aws:PrincipalAccount"], []string{account}) {
		t.Errorf("the stack's own account could be admitted: %v", allow.Condition)
	}
	if allow.Principal.AWS != "arn:aws:iam::210987654321:role/ci" || strings.Count(string(allow.Resource), "*") != strings.Count(string(allow.Resource), `/projects/shop/*"`) {
		t.Errorf("%s may reach %s", allow.Principal.AWS, allow.Resource)
	}
}

func TestOnlyTheWorkerSignsInToATargetAndCallsItForAUser(t *testing.T) {
	for _, right := range []string{"secret:client-AbCdEf", "InvokeAgentRuntimeForUser"} {
		for function, want := range map[string]bool{"Worker": true, "Api": false, "Jobs": false} {
			if got := named(t, "Full", "AWS::IAM::Policy", "Evalgate"+function+"Role").has("PolicyDocument", right); got != want {
				t.Errorf("%s has %s: %v", function, right, got)
			}
		}
	}
}

func TestEachFunctionHasOnlyItsOwnRights(t *testing.T) {
	for function, c := range map[string]struct{ has, lacks []string }{
		"Worker": {
			has:   []string{"EvalgateRuns", "/runs/*", runtime + "/runtime-endpoint/staging", agentRole, secret, "inference-profile/us.vendor.judge", "foundation-model/vendor.actor", "function:score", "function:seed", "secret:inspect-AbCdEf", "logs:us-east-1:" + account + ":log-group:aws/spans:*", "logs:eu-west-1:" + account + ":log-group:europe:*"},
			lacks: []string{"EvalgateDrafts", "EvalgateVersions", "/tmp/*", "s3:DeleteObject", "states:", "function:agent", "log-group:partner", "runtime-endpoint/DEFAULT"},
		},
		"Api":  {has: []string{"EvalgateDrafts", "states:StartExecution", "s3:DeleteObject", key}, lacks: []string{"DeleteObjectVersion", "bedrock", secret, "sts:", "logs:StartQuery"}},
		"Jobs": {has: []string{"s3:DeleteObjectVersion", "s3:ListBucketVersions", "bedrock:InvokeModel"}, lacks: []string{"InvokeAgentRuntime", secret}},
	} {
		policy := named(t, "Full", "AWS::IAM::Policy", "Evalgate"+function+"Role")
		for _, text := range c.has {
			if !policy.has("PolicyDocument", text) {
				t.Errorf("%s lacks %s", function, text)
			}
		}
		for _, text := range c.lacks {
			if policy.has("PolicyDocument", text) {
				t.Errorf("%s has %s", function, text)
			}
		}
	}
}

func TestCDKNagFindsNothingUnexplained(t *testing.T) {
	for _, stack := range []string{"Plain", "Full", "Cognito", "Company"} {
		for _, m := range *artifact(t, stack).Messages() {
			id, failed, text := *m.Id, m.Level == cxapi.SynthesisMessageLevel_ERROR, fmt.Sprint(m.Entry.Data) //nolint:staticcheck // Messages still returns this type
			if failed || strings.Contains(text, "AwsSolutions") {
				t.Errorf("%s: %s", id, text)
			}
		}
	}
}

func withTargets(n int) infra.Props {
	projects := map[string]deployment.Project{}
	for i := range n {
		name := fmt.Sprint("team", min(i/5, 9))
		if projects[name].Targets == nil {
			projects[name] = deployment.Project{Models: []string{"us.vendor.judge"}, Targets: map[string]deployment.Target{}}
		}
		id := fmt.Sprintf("agent%d-%.5x", i, sha256.Sum256([]byte{byte(i), byte(i >> 8)}))
		projects[name].Targets[fmt.Sprint("agent", i)] = deployment.Target{
			Runtime:   "arn:aws:bedrock-agentcore:us-east-1:123456789012:runtime/" + id,
			LogGroups: []string{"/aws/bedrock-agentcore/runtimes/" + id + "-DEFAULT", "aws/spans"},
		}
	}
	return infra.Props{Functions: scratch, Projects: projects}
}

func TestManyTargetsFitOrAreRefusedByName(t *testing.T) {
	needNode(t)
	if _, err := infra.New(newStack(newApp(), "Many"), "Evalgate", withTargets(50)); err != nil {
		t.Errorf("50 targets in 10 projects: %v", err)
	}
	_, err := infra.New(newStack(newApp(), "TooMany"), "Evalgate", withTargets(200))
	if err == nil || !strings.Contains(err.Error(), `"team9"`) || !strings.Contains(err.Error(), "4096") {
		t.Errorf("200 targets: %v", err)
	}
}

func TestMistakenPropsAreRefusedByName(t *testing.T) {
	needNode(t)
	for want, props := range map[string]infra.Props{
		"functions: ":                  {},
		"make functions":               {Functions: t.TempDir()},
		"logRetentionDays: ":           {LogRetentionDays: 10},
		"memory.worker: ":              {Memory: infra.Memory{Worker: 64}},
		"console.clientId: ":           {Console: &deployment.Console{Issuer: "https://id.example.com"}},
		"key: ":                        {Key: "alias/data"},
		"workerNetwork: ":              {WorkerNetwork: &infra.Network{Subnets: []string{"subnet-1"}}},
		"the stack's own account":      {Callers: []infra.Caller{{Principal: "arn:aws:iam::" + account + ":root", Projects: []string{"shop"}}}},
		"callers[0].principal: ":       {Callers: []infra.Caller{{Principal: "*", Projects: []string{"shop"}}}},
		"callers[0].projects: ":        {Callers: []infra.Caller{{Principal: agentRole, Projects: []string{"*"}}}},
		"projects.shop.targets.both: ": {Projects: map[string]deployment.Project{"shop": {Targets: map[string]deployment.Target{"both": {URL: "https://a.example", Runtime: runtime}}}}},
	} {
		if _, err := infra.New(newStack(newApp(), "Mistaken"), "Evalgate", props); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a mention of %q", err, want)
		}
	}
}

func TestContextIsReadStrictly(t *testing.T) {
	needNode(t)
	app := newApp()
	app.Node().SetContext(new("evalgate"), map[string]any{"functions": "dist", "projects": map[string]any{"shop": map[string]any{"models": []string{"m"}}}})
	if props, err := infra.PropsFromContext(app); err != nil || props.Functions != "dist" || !slices.Equal(props.Projects["shop"].Models, []string{"m"}) {
		t.Errorf("got %+v, %v", props, err)
	}
	app.Node().SetContext(new("evalgate"), `{"project": {}}`)
	if _, err := infra.PropsFromContext(app); err == nil || !strings.Contains(err.Error(), `"project"`) {
		t.Errorf("a misspelt setting gave %v", err)
	}
}
