package infra_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/cxapi"
	"github.com/aws/jsii-runtime-go"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"evalgate/infra"
	"evalgate/pkg/deployment"
)

const (
	account      = "123456789012"
	runtime      = "arn:aws:bedrock-agentcore:us-east-1:123456789012:runtime/shop-a1b2c3d4e5"
	agentRole    = "arn:aws:iam::210987654321:role/agent-access"
	secret       = "arn:aws:secretsmanager:us-east-1:123456789012:secret:agent-AbCdEf"
	clientSecret = "arn:aws:secretsmanager:us-east-1:123456789012:secret:console-AbCdEf"
	key          = "arn:aws:kms:us-east-1:123456789012:key/11111111-2222-3333-4444-555555555555"
	boundary     = "arn:aws:iam::123456789012:policy/boundary"
)

// scratch holds a stand-in for each built function, and the synthesised stacks.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "evalgate-infra-"); err != nil {
		panic(err)
	}
	for _, program := range []string{"api", "worker", "jobs", "gate", "trigger", "console"} {
		if err := os.MkdirAll(filepath.Join(scratch, program), 0o700); err != nil {
			panic(err)
		}
		if err := os.WriteFile(filepath.Join(scratch, program, "bootstrap"), []byte(program), 0o700); err != nil {
			panic(err)
		}
	}
	m.Run()
	jsii.Close()
	_ = os.RemoveAll(scratch)
}

func needNode(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("node"); err != nil {
		t.Skip("the CDK needs Node.js, which is not installed")
	}
}

func newApp() awscdk.App {
	return awscdk.NewApp(&awscdk.AppProps{
		Outdir: new(filepath.Join(scratch, "cdk.out")), Context: &map[string]any{"@aws-cdk/aws-iam:minimizePolicies": true},
	})
}

func newStack(app awscdk.App, name string) awscdk.Stack {
	return awscdk.NewStack(app, &name, &awscdk.StackProps{Env: &awscdk.Environment{Account: new(account), Region: new("us-east-1")}})
}

func everyOption() infra.Props {
	return infra.Props{
		Automation: everyAutomation(),
		Functions:  scratch,
		Projects: map[string]deployment.Project{"shop": {
			Models:     []string{"us.vendor.judge", "vendor.actor"},
			Evaluators: []string{"arn:aws:lambda:us-east-1:123456789012:function:score"},
			Functions: []deployment.Function{
				{Lambda: "arn:aws:lambda:us-east-1:123456789012:function:seed"},
				{URL: "https://agent.example.com/inspect", Secret: "arn:aws:secretsmanager:us-east-1:123456789012:secret:inspect-AbCdEf"},
			},
			Targets: map[string]deployment.Target{
				"staging": {Runtime: runtime, Endpoints: []string{"staging"}, LogGroups: []string{"aws/spans"}, ForUser: true},
				"member": {URL: "https://member.example.com/chat", OAuth: &deployment.OAuth{
					TokenURL: "https://id.example.com/token", ClientID: "gate", Secret: "arn:aws:secretsmanager:us-east-1:123456789012:secret:client-AbCdEf",
				}},
				"partner": {Lambda: "arn:aws:lambda:us-east-1:210987654321:function:agent", Role: agentRole, LogGroups: []string{"partner"}},
				"europe":  {Lambda: "arn:aws:lambda:eu-west-1:123456789012:function:europe", LogGroups: []string{"europe"}},
				"web":     {URL: "https://agent.example.com/invocations", Secret: secret},
			},
		}},
		Rules:               []deployment.Rule{{Tag: "classification=pii", Roles: []string{"arn:aws:iam::123456789012:role/privacy"}}},
		Key:                 key,
		PermissionsBoundary: boundary,
		PrivateEndpoints:    []string{"vpce-0123456789abcdef0"},
		WorkerNetwork:       &infra.Network{Subnets: []string{"subnet-01234567"}, SecurityGroups: []string{"sg-01234567"}},
		Callers:             []infra.Caller{{Principal: "arn:aws:iam::210987654321:role/ci", Projects: []string{"shop"}}},
		Tags:                map[string]string{"team": "quality"},
		RunRetentionDays:    400,
		LogRetentionDays:    14,
		AlarmTopic:          "arn:aws:sns:us-east-1:123456789012:oncall",
	}
}

// assembly is synthesised once, as that takes seconds: "Plain" has the defaults, and "Full" every option but
// the console. "Cognito" and "Company" are those two with one.
var assembly = sync.OnceValues(func() (cxapi.CloudAssembly, error) {
	app := newApp()
	groups := map[string]map[string][]string{"qa": {"shop": {"editor"}}}
	cognito, company := infra.Props{Functions: scratch, Console: &deployment.Console{Groups: groups}, Memory: infra.Memory{Console: 768}}, everyOption()
	company.Console = &deployment.Console{Issuer: "https://id.example.com", ClientID: "c", Secret: clientSecret, Groups: groups, Domain: "evalgate.example.com"}
	for name, props := range map[string]infra.Props{"Plain": {Functions: scratch}, "Full": everyOption(), "Cognito": cognito, "Company": company} {
		if _, err := infra.New(newStack(app, name), "Evalgate", props); err != nil {
			return nil, err
		}
	}
	awscdk.Aspects_Of(app).Add(cdknag.NewAwsSolutionsChecks(nil), nil)
	return app.Synth(nil), nil
})

func artifact(t *testing.T, stack string) cxapi.CloudFormationStackArtifact {
	t.Helper()
	needNode(t)
	built, err := assembly()
	if err != nil {
		t.Fatal(err)
	}
	return built.GetStackByName(&stack)
}

type resource struct {
	Type           string
	DeletionPolicy string
	Properties     map[string]json.RawMessage
}

// has reports whether a property's compact JSON holds every one of the texts.
func (r resource) has(property string, texts ...string) bool {
	compact, _ := json.Marshal(r.Properties[property])
	for _, text := range texts {
		if !strings.Contains(string(compact), text) {
			return false
		}
	}
	return true
}

// resources returns a stack's resources of one type by logical id, and fails if there are none.
func resources(t *testing.T, stack, kind string) map[string]resource {
	t.Helper()
	text, err := os.ReadFile(*artifact(t, stack).TemplateFullPath())
	var template struct{ Resources map[string]resource }
	if err == nil {
		err = json.Unmarshal(text, &template)
	}
	found := map[string]resource{}
	for id, r := range template.Resources {
		if r.Type == kind {
			found[id] = r
		}
	}
	if len(found) == 0 {
		t.Fatalf("stack %s has no %s (%v)", stack, kind, err)
	}
	return found
}

// named returns the resource of a type whose logical id starts with prefix.
func named(t *testing.T, stack, kind, prefix string) resource {
	t.Helper()
	for id, r := range resources(t, stack, kind) {
		if strings.HasPrefix(id, prefix) {
			return r
		}
	}
	t.Fatalf("stack %s has no %s named %s…", stack, kind, prefix)
	return resource{}
}
