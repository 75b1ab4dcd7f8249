package capture

import (
	"context"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/trace"
)

// Collector is a monitor's part of a capture: it names and masks every conversation, and stages those that failed.
// It is for one goroutine.
type Collector struct{ c *capture }

// Failed is a conversation to stage. The reasons are masked already.
type Failed struct {
	trace.Session
	Reason   string
	Failures []dataset.StagedFailure
}

// Collect refuses options that do not suit the dataset.
func (s *Service) Collect(ctx context.Context, task *job.Task, options eval.MonitorOptions) (Collector, error) {
	c, err := s.begin(ctx, task, dataset.Capture{Limit: dataset.MaxStaged, Mask: options.Mask, Map: options.Map})
	if err == nil {
		c.masker.namesAreText = true
	}
	return Collector{c}, err
}

// ID returns the id that a conversation has once it is staged.
func (k Collector) ID(session trace.Session) string {
	talk := conversation{Session: session}
	id := talk.itemID()
	if k.c.intake.Dataset.Key == "" {
		return id
	}
	d := k.c.draft(id, talk)
	if item, problems := k.c.intake.Make(id, d.fields, d.provenance); len(problems) == 0 {
		return item.ID
	}
	return id
}

// Name masks the name of a file or a log group.
func (k Collector) Name(name string) string { return k.c.masker.name(name) }

// Mask returns a transcript without its personal data, and what takes that data out of words about the conversation.
func (k Collector) Mask(t eval.Transcript) (eval.Transcript, Redactor) {
	m := k.c.masker
	m.met = map[string]string{}
	defer func() { m.met = nil }()
	t.SessionID, t.ToolsNote, t.Error = m.name(t.SessionID), m.text(t.ToolsNote), m.text(t.Error)
	turns := make([]eval.Exchange, len(t.Turns))
	for i, turn := range t.Turns {
		turns[i] = eval.Exchange{
			Input: m.value(turn.Input, 0), Output: m.prose(turn.Output),
			StartedAt: turn.StartedAt, LatencyMS: turn.LatencyMS, TraceID: m.name(turn.TraceID),
		}
		for _, call := range turn.Tools {
			turns[i].Tools = append(turns[i].Tools, eval.ToolCall{
				Name: m.text(call.Name), Arguments: m.value(call.Arguments, 0), Result: m.value(call.Result, 0), Failed: call.Failed,
			})
		}
	}
	t.Turns = turns
	return t, Redactor{m, m.met}
}

// Stage reads the draft and what is staged again, since scoring takes a while, and stages what they do not have.
func (k Collector) Stage(ctx context.Context, source string, failed []Failed) (dataset.Staging, error) {
	if len(failed) == 0 {
		return dataset.Staging{}, nil
	}
	c, err := k.c.service.begin(ctx, k.c.task, k.c.Capture)
	if err != nil {
		return dataset.Staging{}, err
	}
	c.masker = k.c.masker
	for _, f := range failed {
		c.take(conversation{Session: f.Session, provenance: dataset.Provenance{Source: source, Reason: f.Reason, Failures: f.Failures}})
	}
	return c.finish(ctx)
}

// Text masks a message that is about no one conversation.
func (k Collector) Text(message string) string { return k.c.masker.text(message) }
