//go:build e2e

package e2e_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/codepipeline/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/automation/gate/gatetest"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/tests/testenv"
	"evalgate/pkg/internal/trace/cloudwatch/cloudwatchtest"
	"evalgate/pkg/internal/trace/tracetest"
)

// ownPipeline adds to the stand-in for CodePipeline the calls that make, run and remove one pipeline.
type ownPipeline struct {
	*gatetest.AWS
	mutex    sync.Mutex
	declared *types.PipelineDeclaration
	// started is set until the execution is taken up, and result once it has ended.
	started bool
	result  *gatetest.Result
}

func (p *ownPipeline) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	type object = map[string]any
	_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	p.mutex.Lock()
	defer p.mutex.Unlock()
	answer := object{}
	switch operation {
	case "CreatePipeline":
		var in struct{ Pipeline *types.PipelineDeclaration }
		_ = json.NewDecoder(r.Body).Decode(&in) // the SDK wrote it
		p.declared = in.Pipeline
	case "DeletePipeline":
		p.declared = nil
	case "StartPipelineExecution":
		p.started, answer["pipelineExecutionId"] = true, "e-1"
	case "GetPipelineExecution":
		status := "InProgress"
		if p.result != nil {
			status = map[bool]string{true: "Succeeded", false: "Failed"}[p.result.Passed()]
		}
		answer["pipelineExecution"] = object{"status": status}
	case "GetPipelineState":
		last := object{"errorDetails": object{"message": p.result.FailureDetails.Message}}
		answer["stageStates"] = []object{{"actionStates": []object{{"actionName": "Evaluate", "latestExecution": last}}}}
	default:
		p.AWS.ServeHTTP(w, r)
		return
	}
	_, _ = w.Write(jsonval.Encode(answer))
}

// execute plays the execution that has been started, if there is one: its source, then its Lambda action.
func (p *ownPipeline) execute(t *testing.T) {
	p.mutex.Lock()
	started, declared := p.started, p.declared
	p.started = false
	p.mutex.Unlock()
	if !started {
		return
	}
	source, invoke := declared.Stages[0].Actions[0].Configuration, declared.Stages[1].Actions[0].Configuration
	action := gatetest.Action{Function: invoke["FunctionName"], Parameters: invoke["UserParameters"], Input: "smoke", Output: "smoked", Execution: "e-1"}
	_, err := artifacts(t).CopyObject(t.Context(), &s3.CopyObjectInput{
		CopySource: new(source["S3Bucket"] + "/" + source["S3ObjectKey"]), Bucket: new(gatetest.Bucket), Key: &action.Input,
	})
	if err != nil {
		t.Fatal(err)
	}
	result := p.Play(t, action, "", func(event []byte) { stack.invoke(stack.named(action.Function), event) })
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.result = &result
}

// named returns the function that a name or an ARN stands for.
func (s *emulated) named(name string) *function {
	return s.Functions[slices.IndexFunc(s.Functions, func(f *function) bool { return strings.HasSuffix(name, f.Name) })]
}

// smoke runs the script to its end, meanwhile running its pipeline and, if punctual, firing its schedule.
// It returns the line of each check, and fails the test if anything is left behind.
func smoke(t *testing.T, services *gatetest.AWS, punctual bool, code int, variables ...string) map[string]string {
	u, pipeline := newUser(t), &ownPipeline{AWS: services}
	stack.play(t, pipeline, "codepipeline")
	outputs := u.file("outputs.json", "%s", jsonval.Encode(map[string]any{"Evalgate": stack.Outputs}))
	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), filepath.Join(testenv.Root(), "infra", "smoke.sh"))
	cmd.Dir, cmd.Stdout, cmd.Stderr = u.dir, &output, &output
	cmd.Env = slices.Concat(u.env, variables, []string{
		"PATH=" + os.Getenv("PATH"), "EVALGATE=" + stack.binary("evalgate"), "SMOKE_PIPELINE=" + stack.binary("smoke"), "OUTPUTS=" + outputs,
	})
	ended := make(chan error, 1)
	go func() { ended <- cmd.Run() }()
	for ; len(ended) == 0; time.Sleep(100 * time.Millisecond) {
		pipeline.execute(t)
		if schedules := services.Schedules(); punctual && len(schedules) > 0 {
			punctual = false
			stack.invoke(stack.named(schedules[0].Target.Arn), gatetest.Payload(schedules[0].Target.Input, time.Now()))
		}
	}
	if err := <-ended; cmd.ProcessState.ExitCode() != code || !strings.Contains(output.String(), "stopped the faulty agent") {
		t.Fatalf("%v\n%s", err, &output)
	}
	objects, err := artifacts(t).ListObjectVersions(t.Context(), &s3.ListObjectVersionsInput{Bucket: new(stack.Outputs["SmokeBucket"])})
	if err != nil {
		t.Fatal(err)
	}
	datasets := ask[[]dataset.Dataset](u, 0, "dataset", "list", "--project=smoke")
	if len(datasets)+len(services.Schedules())+len(objects.Versions) > 0 || pipeline.declared != nil {
		t.Errorf("left behind: %+v, %+v, %d objects, %+v", datasets, services.Schedules(), len(objects.Versions), pipeline.declared)
	}
	lines := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^(?:ok|FAIL|skip) +(\w+) .*`).FindAllStringSubmatch(output.String(), -1) {
		t.Log(match[0])
		lines[match[1]] = match[0]
	}
	return lines
}

func expectLines(t *testing.T, lines map[string]string, patterns map[string]string, others string) {
	t.Helper()
	for _, check := range []string{"runtime", "traces", "judge", "schedule", "pipeline"} {
		if want := cmp.Or(patterns[check], others); !regexp.MustCompile(want).MatchString(lines[check]) {
			t.Errorf("the line of %s is %q, want %s", check, lines[check], want)
		}
	}
}

var smokeVariables = []string{"RUNTIME=" + runtimeARN, "MODEL=" + judgeModel}

func TestWithoutAYesTheSmokeScriptTellsOnlyTheDemoStory(t *testing.T) {
	expectLines(t, smoke(t, playAutomation(t), true, 0, smokeVariables...), nil, "^skip .*YES=1")
}

func TestTheSmokeScriptChecksEachService(t *testing.T) {
	services, logs := stack.playAgentServices(t), &cloudwatchtest.Logs{}
	stack.play(t, logs, "logs")
	services.AddModel(judgeModel, attempttest.Judge(func(string, string) bool { return true }))
	services.AddRuntime(runtimeARN, attempttest.Runtime{Container: &agent{answer: func(r *http.Request, prompt string) string {
		turn := tracetest.Turn{Session: r.Header.Get(attempttest.SessionHeader), Start: time.Now(), Input: prompt, Output: "ok"}
		logs.Put(spanGroup, turn.Start, turn.Unified(tracetest.Strands)...)
		return "ok"
	}}})
	expectLines(t, smoke(t, playAutomation(t), true, 0, append(smokeVariables, "YES=1", "TRACE_WAIT=10s")...), nil, "^ok ")
}

func TestTheSmokeScriptNamesEachFaultAndItsRemedy(t *testing.T) {
	services, automation, logs := stack.playAgentServices(t), playAutomation(t), &cloudwatchtest.Logs{}
	stack.play(t, logs, "logs")
	logs.Put(spanGroup, time.Now())
	services.AddRuntime(runtimeARN, attempttest.Runtime{Container: &agent{}})
	services.Deny(judgeModel)
	automation.Deny("GetJobDetails", true)
	automation.Deny("ListPipelines", true)
	expectLines(t, smoke(t, automation, false, 1, append(smokeVariables, "YES=1", "TRACE_WAIT=2s", "SCHEDULE_WAIT=1")...), map[string]string{
		"runtime":  "^ok ",
		"traces":   "^FAIL .*no span of session.* Remedy: turn on CloudWatch Transaction Search",
		"judge":    "^FAIL .*" + judgeModel + ".* Remedy: ",
		"schedule": "^FAIL .*No run was started.* Remedy: ",
		"pipeline": "^FAIL .*ListPipelines answered AccessDenied.* Remedy: ",
	}, "")
}
