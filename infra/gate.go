package infra

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/aws/aws-cdk-go/awscdk/v2/awscodepipeline"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscodepipelineactions"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"

	"evalgate/pkg/deployment"
	"evalgate/pkg/fault"
)

// Gate is a function for pipelines to invoke. That bypasses the API, so whoever may invoke it gets what is listed here, and no more.
type Gate struct {
	Project string `json:"project"`
	// Datasets, unless empty, are the only ones that it runs.
	Datasets []string `json:"datasets,omitempty"`
	// MayApprove lets an action make a passing run of a saved suite the new baseline.
	MayApprove bool `json:"mayApprove,omitempty"`
	// Clearances are the tags of the Rules that admit it.
	Clearances []string `json:"clearances,omitempty"`
}

func (e *Evalgate) addGate(name string, gate Gate) error {
	// Its events hold credentials, so they go to no dead-letter queue. The disk takes the largest artifact.
	f, err := e.newFunction("Gate-"+name, functionSpec{program: "gate", diskMB: 6144, timeoutSeconds: 600})
	if err != nil {
		return err
	}
	e.automation.gates[name] = f
	f.bind(gate.Project, gate.Clearances)
	f.settings.Binding.Datasets, f.settings.Binding.MayApprove = gate.Datasets, gate.MayApprove
	if gate.MayApprove {
		f.writeTables(e.drafts) // for the dataset's log
	}
	f.allow([]string{
		"codepipeline:GetJobDetails", "codepipeline:PutJobSuccessResult", "codepipeline:PutJobFailureResult", "codepipeline:ListPipelines",
	}, "*")
	f.explainWildcard(`^Resource::\*$`, "A CodePipeline job has no ARN, nor has the list of pipelines.")
	f.readPipelines("codepipeline:GetPipelineExecution", "codepipeline:ListActionExecutions")
	return f.applySettings()
}

func (f *function) readPipelines(actions ...string) {
	f.allow(actions, f.e.arn("codepipeline", "*"))
	f.explainWildcard(`:codepipeline:.*:\*$`, "Any pipeline of the account may invoke a gate, and these actions only read.")
}

// watchPipelines has the jobs function cancel the run of an execution that was stopped. The event only wakes it.
func (e *Evalgate) watchPipelines() {
	e.jobs.readPipelines("codepipeline:GetPipelineExecution")
	e.addTask("PipelineStopped", "reconcile", &awsevents.RuleProps{EventPattern: &awsevents.EventPattern{
		Source:     pointers([]string{"aws.codepipeline"}),
		DetailType: pointers([]string{"CodePipeline Pipeline Execution State Change"}),
		Detail:     &map[string]any{"state": []string{"STOPPING", "STOPPED", "CANCELED"}},
	}})
}

// GateAction describes the pipeline action that runs a suite and passes only on the verdict pass.
type GateAction struct {
	deployment.GateParameters
	// Name is the action's, and the namespace of its variables. The default is Evaluate.
	Name string
	// Input holds the suite's File. Reports, unless nil, receives junit.xml, report.html and run.json.
	Input, Reports awscodepipeline.Artifact
	// RunOrder is the action's place in its stage; 0 is first.
	RunOrder int
}

const maxUserParameters = 1000

// Gate returns the function of one of the deployment's Gates, or nil.
func (e *Evalgate) Gate(name string) awslambda.IFunction {
	if f := e.automation.gates[name]; f != nil {
		return f.lambda
	}
	return nil
}

// GateAction returns an action that invokes one of the deployment's Gates.
func (e *Evalgate) GateAction(gate string, action GateAction) (awscodepipelineactions.LambdaInvokeAction, error) {
	settings, ok := e.props.Gates[gate]
	switch {
	case !ok:
		return nil, fault.New(fault.Invalid, "there is no gate %q; add it to Props.Gates, which has %q", gate, slices.Sorted(maps.Keys(e.props.Gates)))
	case action.Approve && !settings.MayApprove:
		return nil, fault.New(fault.Invalid, "gate %q may not approve baselines; set its MayApprove", gate)
	}
	return NewGateAction(e.automation.gates[gate].lambda, action)
}

// NewGateAction returns an action that invokes a gate's function, which may be of a stack deployed elsewhere.
func NewGateAction(gate awslambda.IFunction, action GateAction) (awscodepipelineactions.LambdaInvokeAction, error) {
	if err := action.Validate(); err != nil {
		return nil, err
	}
	if action.File != "" && action.Input == nil {
		return nil, fault.New(fault.Invalid, "the suite %s is read from an artifact; set the action's Input", action.File)
	}
	action.Execution = cmp.Or(action.Execution, "#{codepipeline.PipelineExecutionId}")
	parameters, err := json.Marshal(action.GateParameters)
	if err != nil {
		return nil, err
	}
	if size := utf8.RuneCount(parameters); size > maxUserParameters {
		return nil, fault.New(fault.Invalid, "the action's parameters have %d characters, and CodePipeline allows %d; move the long ones into the suite", size, maxUserParameters)
	}
	name := cmp.Or(action.Name, "Evaluate")
	list := func(artifact awscodepipeline.Artifact) *[]awscodepipeline.Artifact {
		if artifact == nil {
			return nil
		}
		return &[]awscodepipeline.Artifact{artifact}
	}
	return awscodepipelineactions.NewLambdaInvokeAction(&awscodepipelineactions.LambdaInvokeActionProps{
		ActionName: &name, VariablesNamespace: &name, RunOrder: new(float64(max(action.RunOrder, 1))),
		Lambda: gate, UserParametersString: new(string(parameters)), Inputs: list(action.Input), Outputs: list(action.Reports),
	}), nil
}
