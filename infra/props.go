package infra

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"

	"evalgate/pkg/dataset"
	"evalgate/pkg/deployment"
	"evalgate/pkg/fault"
)

// Props configures a deployment, in Go or as the context value "evalgate" in cdk.json.
// Any ARN, id or address may be a CDK token.
type Props struct {
	Automation

	// Functions is the folder that `make functions` fills, with NAME/bootstrap for each function.
	Functions string `json:"functions"`
	// Projects lists what each project's suites may call.
	Projects map[string]deployment.Project `json:"projects,omitempty"`
	Rules    []deployment.Rule             `json:"rules,omitempty"`
	// Console, unless nil, serves the web pages to people who sign in.
	Console *deployment.Console `json:"console,omitempty"`

	// Key is the ARN of a KMS key for the tables and the bucket.
	Key string `json:"key,omitempty"`
	// PermissionsBoundary is the ARN of a managed policy that bounds every role.
	PermissionsBoundary string `json:"permissionsBoundary,omitempty"`
	// PrivateEndpoints are execute-api VPC endpoint ids. With any, the API is reachable only through them.
	PrivateEndpoints []string `json:"privateEndpoints,omitempty"`
	// WorkerNetwork puts the worker in a VPC, to reach private agents.
	WorkerNetwork *Network `json:"workerNetwork,omitempty"`
	// Callers are admitted from other accounts, where they need a policy too.
	Callers []Caller          `json:"callers,omitempty"`
	Tags    map[string]string `json:"tags,omitempty"`
	// Memory replaces the functions' default sizes.
	Memory Memory `json:"memory,omitzero"`
	// RunRetentionDays is how long finished runs are kept; 0 is for good.
	RunRetentionDays int `json:"runRetentionDays,omitempty"`
	// LogRetentionDays is one of the periods that CloudWatch Logs offers; 0 is 90.
	LogRetentionDays int `json:"logRetentionDays,omitempty"`
	// AlarmTopic is the ARN of an SNS topic that is told of every alarm.
	AlarmTopic string `json:"alarmTopic,omitempty"`
}

// Network is where in a VPC a function runs.
type Network struct {
	Subnets        []string `json:"subnets"`
	SecurityGroups []string `json:"securityGroups"`
}

// Caller admits a role of another account, or all of it, to some projects.
type Caller struct {
	// Principal is a role's ARN, or arn:aws:iam::ACCOUNT:root.
	Principal string   `json:"principal"`
	Projects  []string `json:"projects"`
}

// PropsFromContext reads the context value "evalgate": an object in cdk.json, or JSON text after `cdk --context`.
func PropsFromContext(scope constructs.Construct) (Props, error) {
	value := scope.Node().TryGetContext(new("evalgate"))
	text, err := json.Marshal(value)
	if given, ok := value.(string); ok {
		text = []byte(given)
	}
	var props Props
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&props)
	}
	if err != nil {
		return props, fault.New(fault.Invalid, `the context value "evalgate" in cdk.json: %w; docs/guide/deploying.md lists the settings`, err)
	}
	return props, nil
}

func (p Props) settings() deployment.Settings {
	return deployment.Settings{Projects: p.Projects, Rules: p.Rules, RunRetentionDays: p.RunRetentionDays}
}

var logRetentions = []int{1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653}

func (p Props) validate(stack awscdk.Stack) error {
	var problems []fault.Problem
	settings := p.settings()
	settings.Console = p.Console
	if err := settings.Validate(); err != nil {
		problems = fault.Public(err).Problems
	}
	require := func(ok bool, field, message string) {
		if !ok {
			problems = append(problems, fault.Problem{Field: field, Message: message})
		}
	}
	require(p.Functions != "", "functions", "name the folder that `make functions` fills, such as dist/arm64")
	require(p.LogRetentionDays == 0 || slices.Contains(logRetentions, p.LogRetentionDays), "logRetentionDays", fmt.Sprint("choose one of ", logRetentions))
	require(p.WorkerNetwork == nil || len(p.WorkerNetwork.Subnets) > 0 && len(p.WorkerNetwork.SecurityGroups) > 0, "workerNetwork", "list both subnets and securityGroups")
	for _, a := range [][3]string{{"key", p.Key, ":key/"}, {"permissionsBoundary", p.PermissionsBoundary, ":policy/"}, {"alarmTopic", p.AlarmTopic, ":sns:"}} {
		require(a[1] == "" || token.MatchString(a[1]) || strings.HasPrefix(a[1], "arn:") && strings.Contains(a[1], a[2]), a[0], "give the whole ARN, not a name or an alias")
	}
	sizes := p.Memory.byProgram()
	for _, program := range slices.Sorted(maps.Keys(sizes)) {
		size := sizes[program]
		require(size == 0 || minMemoryMB <= size && size <= maxMemoryMB, "memory."+program, fmt.Sprintf("give from %d to %d MB", minMemoryMB, maxMemoryMB))
	}
	principal := regexp.MustCompile(`^arn:[a-z-]+:iam::\d{12}:(root|role/[^*?]+)$`)
	for i, caller := range p.Callers {
		at := fmt.Sprintf("callers[%d]", i)
		require(principal.MatchString(caller.Principal) || token.MatchString(caller.Principal), at+".principal", "give a role's ARN, or arn:aws:iam::ACCOUNT:root")
		// Within one account, an Allow in the API's own policy is enough by itself, and would bypass per-dataset policies.
		require(!strings.Contains(caller.Principal, ":"+*stack.Account()+":"), at+".principal", "this is the stack's own account; attach the output of `evalgate policy` to the role instead")
		misnamed := slices.ContainsFunc(caller.Projects, func(name string) bool { return dataset.CheckName("project", name) != nil })
		require(len(caller.Projects) > 0 && !misnamed, at+".projects", "list the names of the projects that it may reach")
	}
	if len(problems) > 0 {
		return fault.New(fault.Invalid, "the stack's settings have %d problem(s)", len(problems)).With(problems...)
	}
	return nil
}
