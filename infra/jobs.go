package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awseventstargets"
)

// addJobs adds the function that does what outlasts a request: imports, exports, monitors, erasures, backups, the sweep and reconciliation.
func (e *Evalgate) addJobs() (err error) {
	spec := functionSpec{program: "jobs", diskMB: 10240, timeoutSeconds: 900, async: true}
	if e.jobs, err = e.newFunction("Jobs", spec); err != nil {
		return err
	}
	j := e.jobs
	folders := []string{"data/", "media/", "staged/", "runs/", "tmp/", "sweep/"}
	j.writeTables(e.drafts, e.versions, e.runs)
	j.writeBlobs(folders...)
	j.deleteBlobs(folders...)
	j.shredBlobs("data/", "media/", "staged/", "runs/", "tmp/")
	j.driveRuns()
	e.eachProject(j.callModels)
	e.eachProject(j.scoreForMonitors)
	e.eachTarget(j.readTraces)

	e.addTask("Sweep", "sweep", &awsevents.RuleProps{Schedule: awsevents.Schedule_Rate(days(1))})
	// Status events are prompt but may be lost, so there is a timer too.
	e.addTask("Reconcile", "reconcile", &awsevents.RuleProps{Schedule: awsevents.Schedule_Rate(seconds(300))})
	e.addTask("ExecutionDied", "reconcile", &awsevents.RuleProps{EventPattern: &awsevents.EventPattern{
		Source:     pointers([]string{"aws.states"}),
		DetailType: pointers([]string{"Step Functions Execution Status Change"}),
		Detail:     &map[string]any{"stateMachineArn": []string{*e.machine.StateMachineArn()}, "status": []string{"FAILED", "TIMED_OUT", "ABORTED"}},
	}})
	return nil
}

// startJobs lets f hand work to the jobs function.
func (f *function) startJobs() {
	f.settings.JobsFunction = *f.e.jobs.lambda.FunctionName()
	f.allow([]string{"lambda:InvokeFunction"}, *f.e.jobs.lambda.FunctionArn())
}

// addTask adds a rule that gives the jobs function a task.
func (e *Evalgate) addTask(id, task string, props *awsevents.RuleProps) {
	awsevents.NewRule(e.jobs.scope, &id, props).AddTarget(awseventstargets.NewLambdaFunction(e.jobs.lambda, &awseventstargets.LambdaFunctionProps{
		Event: awsevents.RuleTargetInput_FromObject(map[string]string{"task": task}), DeadLetterQueue: e.deadLetters,
	}))
}
