package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	sfn "github.com/aws/aws-cdk-go/awscdk/v2/awsstepfunctions"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsstepfunctionstasks"
	"github.com/aws/constructs-go/constructs/v10"
)

const (
	workerSeconds = 900
	// maxLanes is the most that a plan makes. The lanes' slots sum to the suite's concurrency.
	maxLanes = 64
)

// addWorker adds the function that takes a run's steps, and the state machine that calls it.
func (e *Evalgate) addWorker() (err error) {
	if e.worker, err = e.newFunction("Worker", functionSpec{program: "worker", timeoutSeconds: workerSeconds}); err != nil {
		return err
	}
	w := e.worker
	w.settings.DraftsTable, w.settings.VersionsTable, w.settings.API, w.settings.Rules = "", "", "", nil
	w.writeTables(e.runs)
	w.writeBlobs("runs/", "tmp/spans/")
	w.readBlobs("data/", "media/")
	e.eachProject(w.callModels)
	e.eachProject(w.callEvaluators)
	e.eachProject(w.callFunctions)
	e.eachTarget(w.callAgent)
	e.eachTarget(w.readTraces)
	if e.props.WorkerNetwork != nil {
		w.joinNetwork(*e.props.WorkerNetwork)
	}

	scope := constructs.NewConstruct(e.scope, new("Run"))
	e.machine = sfn.NewStateMachine(scope, new("Machine"), &sfn.StateMachineProps{
		DefinitionBody: sfn.DefinitionBody_FromChainable(e.defineRun(scope)),
	})
	// The map's children are named MACHINE/LABEL:ID, which the CDK's own grant does not match.
	awsiam.NewPolicy(e.machine, new("Lanes"), &awsiam.PolicyProps{
		Roles: &[]awsiam.IRole{e.machine.Role()},
		Statements: &[]awsiam.PolicyStatement{awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
			Actions:   pointers([]string{"states:DescribeExecution", "states:StopExecution"}),
			Resources: pointers([]string{e.arn("states", "execution:"+*e.machine.StateMachineName()+"/*")}),
		})},
	})
	explainWildcard(e.machine, `:execution:|Machine.*:\*$`, "A Distributed Map watches its own child executions.")
	explainWildcard(e.machine, `Worker.*\.Arn>:\*$`, "The CDK adds the versions of the one function that the machine calls.")
	suppress(e.machine, "SF1", "Step Functions keeps each execution's history for 90 days, and a run records why it stopped.")
	suppress(e.machine, "SF2", "The machine calls one function, whose log names the run. X-Ray would add cost and nothing else.")
	return nil
}

// defineRun is plan, then every lane until it is done, then finish. Its input is {"uid", "run"}.
func (e *Evalgate) defineRun(scope constructs.Construct) sfn.IChainable {
	step := func(id, name string, extra map[string]string, result *string) awsstepfunctionstasks.LambdaInvoke {
		payload := map[string]any{"step": name, "uid.$": "$.uid", "run.$": "$.run"}
		for field, path := range extra {
			payload[field+".$"] = path
		}
		task := awsstepfunctionstasks.NewLambdaInvoke(scope, &id, &awsstepfunctionstasks.LambdaInvokeProps{
			LambdaFunction:           e.worker.lambda,
			Payload:                  sfn.TaskInput_FromObject(&payload),
			PayloadResponseOnly:      new(true),
			ResultPath:               result,
			RetryOnServiceExceptions: new(false),
			TaskTimeout:              sfn.Timeout_Duration(seconds(workerSeconds + 60)),
		})
		// Waiting for Lambda's concurrency is not a failure, so it gets hours. Every step is safe to repeat.
		task.AddRetry(retry("Lambda.TooManyRequestsException", 200))
		task.AddRetry(retry("States.ALL", 6))
		return task
	}
	failure := map[string]string{"failure": "$.failure"}

	work := step("Work", "work", map[string]string{"lane": "$.lane"}, new("$.result"))
	wait := sfn.NewWait(scope, new("Wait"), &sfn.WaitProps{Time: sfn.WaitTime_SecondsPath(new("$.result.wait_seconds"))})
	work.Next(sfn.NewChoice(scope, new("Lane done?"), nil).
		When(sfn.Condition_BooleanEquals(new("$.result.done"), new(true)), sfn.NewSucceed(scope, new("Lane done"), nil), nil).
		Otherwise(wait.Next(work)))
	// A failed child would tell the parent nothing of the cause, so the lane records it, which stops the others too.
	catchAll(work.AddCatch, step("Stop", "stop", failure, sfn.JsonPath_DISCARD()))

	lanes := sfn.NewDistributedMap(scope, new("Lanes"), &sfn.DistributedMapProps{
		Label: new("Lanes"), ItemsPath: new("$.plan.lanes"), MaxConcurrency: new(float64(maxLanes)), ResultPath: sfn.JsonPath_DISCARD(),
	})
	lanes.ItemProcessor(work, nil)

	plan, finish := step("Plan", "plan", nil, new("$.plan")), step("Finish", "finish", nil, sfn.JsonPath_DISCARD())
	abort := step("Abort", "abort", failure, sfn.JsonPath_DISCARD()).
		Next(sfn.NewFail(scope, new("Aborted"), &sfn.FailProps{Error: new("RunAborted"), Cause: new("A step kept failing. The run has the reason.")}))
	catchAll(plan.AddCatch, abort)
	catchAll(lanes.AddCatch, abort)
	catchAll(finish.AddCatch, abort)
	return plan.Next(lanes).Next(finish)
}

func retry(name string, attempts float64) *sfn.RetryProps {
	return &sfn.RetryProps{
		Errors: &[]*string{&name}, MaxAttempts: &attempts,
		Interval: seconds(1), BackoffRate: new(2.0), MaxDelay: seconds(120), JitterStrategy: sfn.JitterType_FULL,
	}
}

// catchAll names the one catchable error that States.ALL leaves out.
func catchAll[State any](addCatch func(sfn.IChainable, *sfn.CatchProps) State, handler sfn.IChainable) {
	for _, name := range []string{"States.DataLimitExceeded", "States.ALL"} {
		addCatch(handler, &sfn.CatchProps{Errors: &[]*string{&name}, ResultPath: new("$.failure")})
	}
}
