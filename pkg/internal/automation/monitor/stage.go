package monitor

import (
	"context"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/datasets/capture"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/trace"
)

const (
	// groupsInRun is how many groups a run's record has.
	groupsInRun = 20
	maxToolName = 200
	maxReason   = 2000
)

// stage stages the conversations that failed, those of the largest group first.
func (m *monitor) stage(ctx context.Context, talks []*conversation) error {
	var failed []capture.Failed
	var found dataset.FailureGroups
	for _, talk := range talks {
		if a := talk.attempt; a.Outcome == eval.Fail {
			failures := m.failuresOf(a)
			found.Add("", failures)
			failed = append(failed, capture.Failed{Session: talk.session, Reason: text.Clip(a.Reason, maxReason), Failures: failures})
		}
	}
	groups := found.Sorted()
	places := map[dataset.StagedFailure]int{}
	for i, group := range groups {
		places[dataset.StagedFailure{Evaluator: group.Evaluator, Tool: group.Tool}] = i
	}
	place := func(f capture.Failed) int {
		best := len(groups)
		for _, failure := range f.Failures {
			best = min(best, places[dataset.StagedFailure{Evaluator: failure.Evaluator, Tool: failure.Tool}])
		}
		return best
	}
	slices.SortStableFunc(failed, func(a, b capture.Failed) int { return place(a) - place(b) })

	staging, err := m.collector.Stage(ctx, m.report.Source, failed)
	r := m.report
	r.Staged, r.Batch, r.Repeats = staging.Count, staging.Batch, staging.Known+staging.Duplicates
	r.Groups = groups[:min(len(groups), groupsInRun)]
	m.note(staging.Refused > 0, "failures that could not become items of the dataset: %d; `evalgate capture --dry-run` on the same spans says why", staging.Refused)
	m.note(staging.Count == dataset.MaxStaged, "one monitor stages at most %d items", dataset.MaxStaged)
	return err
}

func (m *monitor) failuresOf(a eval.Attempt) (failures []dataset.StagedFailure) {
	for _, e := range m.result.Suite.Evaluators {
		i := slices.IndexFunc(a.Scores, func(s eval.Score) bool { return s.Evaluator == e.Name && s.Outcome == eval.Fail && !s.Advisory })
		if i >= 0 {
			tool := text.Clip(toolOf(e, a.Transcript.Calls()), maxToolName)
			failures = append(failures, dataset.StagedFailure{Evaluator: e.Name, Tool: tool, Reason: text.Clip(a.Scores[i].Reason, maxReason)})
		}
	}
	return failures
}

// toolOf picks the tool that a failure is grouped under, as dataset.StagedFailure describes.
func toolOf(e eval.Evaluator, calls []eval.ToolCall) string {
	forbidden := func(call eval.ToolCall) bool {
		return e.Type == "forbidden_tools" && slices.ContainsFunc(e.Tools, func(name string) bool { return trace.SameTool(name, call.Name) })
	}
	if i := slices.IndexFunc(calls, forbidden); i >= 0 {
		return calls[i].Name
	}
	if i := slices.IndexFunc(calls, func(call eval.ToolCall) bool { return call.Failed }); i >= 0 {
		return calls[i].Name
	}
	if len(calls) == 0 {
		return ""
	}
	return calls[len(calls)-1].Name
}
