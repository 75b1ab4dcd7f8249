package gatetest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"time"
)

const pipelinePrefix = "CodePipeline_20150709."

// otherPipelines come before Pipeline in the list. The first cannot be read, and the second has never run.
var otherPipelines = []string{"locked", "idle"}

// listed is an action of one execution, which outlives its jobs.
type listed struct {
	jobData
	status, summary string
	started         time.Time
}

type jobData struct {
	ActionConfiguration struct{ Configuration map[string]string }
	ContinuationToken   string
	InputArtifacts      []struct {
		Name     string
		Location struct {
			S3Location struct{ BucketName, ObjectKey string }
		}
	}
	PipelineContext struct{ PipelineExecutionID string }
}

func (l *listed) execution() string { return l.PipelineContext.PipelineExecutionID }

// list ties a job to its action. A job without a token begins one.
func (s *AWS) list(job string, data []byte) {
	var d jobData
	if json.Unmarshal(data, &d) != nil || d.PipelineContext.PipelineExecutionID == "" {
		return
	}
	for _, action := range slices.Backward(s.listed) {
		if d.ContinuationToken != "" && action.execution() == d.PipelineContext.PipelineExecutionID {
			s.actions[job] = action
			return
		}
	}
	s.actions[job] = &listed{jobData: d, status: "InProgress", started: time.Now()}
	s.listed = append(s.listed, s.actions[job])
}

// show puts a job's result on its action.
func (s *AWS) show(r Result) {
	action := s.actions[r.JobID]
	if action == nil {
		return
	}
	action.summary = r.ExecutionDetails.Summary
	if r.FailureDetails != nil {
		action.status = "Failed"
	} else if r.Passed() {
		action.status = "Succeeded"
	}
}

// Stop stops an execution. It then waits for its action, or with abandon takes no more results from it.
func (s *AWS) Stop(execution string, abandon bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.stopped[execution] = "Stopping"
	for _, action := range s.listed {
		if abandon && action.execution() == execution {
			s.stopped[execution], action.status = "Stopped", "Abandoned"
		}
	}
}

type object = map[string]any

// servePipelines gives lists one entry a page.
func (s *AWS) servePipelines(w http.ResponseWriter, operation string, body []byte) {
	var in struct {
		PipelineName, PipelineExecutionID, NextToken string
		Filter                                       struct{ PipelineExecutionID string }
	}
	_ = json.Unmarshal(body, &in) // what is missing is refused below
	page := func(field string, entries []object) {
		at, _ := strconv.Atoi(in.NextToken)
		out := object{field: entries[min(at, len(entries)):min(at+1, len(entries))]}
		if at+1 < len(entries) {
			out["nextToken"] = strconv.Itoa(at + 1)
		}
		answer(w, out)
	}
	names := append(slices.Clone(otherPipelines), Pipeline)
	switch {
	case s.down[operation] || in.PipelineName == otherPipelines[0]:
		refuse(w, http.StatusBadRequest, "AccessDeniedException", "not authorized to perform codepipeline:"+operation)
	case operation == "GetJobDetails":
		s.describe(w, body)
	case operation == "PutJobSuccessResult" || operation == "PutJobFailureResult":
		s.settle(w, body)
	case operation == "ListPipelines":
		var pipelines []object
		for _, name := range names {
			pipelines = append(pipelines, object{"name": name})
		}
		page("pipelines", pipelines)
	case !slices.Contains(names, in.PipelineName):
		refuse(w, http.StatusBadRequest, "PipelineNotFoundException", "there is no such pipeline")
	case operation == "ListActionExecutions":
		page("actionExecutionDetails", s.actionsOf(in.PipelineName, in.Filter.PipelineExecutionID))
	case operation == "GetPipelineExecution":
		answer(w, object{"pipelineExecution": object{"status": cmp.Or(s.stopped[in.PipelineExecutionID], "InProgress")}})
	default:
		refuse(w, http.StatusBadRequest, "UnknownOperationException", operation)
	}
}

// actionsOf lists them newest first. Like the service's, the list has no job ids and no continuation tokens.
func (s *AWS) actionsOf(pipeline, execution string) []object {
	details := []object{}
	for _, action := range slices.Backward(s.listed) {
		if pipeline != Pipeline || execution != "" && action.execution() != execution {
			continue
		}
		inputs := []object{}
		for _, input := range action.InputArtifacts {
			at := input.Location.S3Location
			inputs = append(inputs, object{"name": input.Name, "s3location": object{"bucket": at.BucketName, "key": at.ObjectKey}})
		}
		details = append(details, object{
			"pipelineExecutionId": action.execution(), "stageName": "Staging", "actionName": "Evaluate",
			"status": action.status, "startTime": action.started.Unix(),
			"input":  object{"resolvedConfiguration": action.ActionConfiguration.Configuration, "inputArtifacts": inputs},
			"output": object{"executionResult": object{"externalExecutionSummary": action.summary}},
		})
	}
	return details
}
