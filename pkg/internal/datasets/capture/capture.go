// Package capture turns real conversations into staged items.
package capture

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/datasets/staging"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/trace"
)

// Service runs capture jobs. Its callers decide which log groups and models a project may use.
type Service struct {
	Store  store.Store
	Jobs   *job.Service
	Review *staging.Service
	Models model.Connect
}

// capture is one job's state.
type capture struct {
	dataset.Capture
	service *Service
	task    *job.Task
	intake  *staging.Intake
	masker  *masker
	columns []mapping
	// earlier has the ids of all that was ever staged, so that what a person discarded or deleted stays away.
	earlier map[string]bool
	drafts  []draft
	// more reports that the limit left something out.
	more bool
}

const ledgerPrefix = "captured#"

func (s *Service) begin(ctx context.Context, task *job.Task, options dataset.Capture) (*capture, error) {
	if options.Limit < 0 || options.Limit > dataset.MaxStaged {
		return nil, fault.New(fault.Invalid, "a capture stages 1 to %d items, not %d; capture again for more", dataset.MaxStaged, options.Limit)
	}
	options.Limit = cmp.Or(options.Limit, dataset.DefaultCaptured)
	task.Report("reading the draft", 0, 0)
	intake, err := s.Review.Begin(ctx, task.Target, dataset.Captured)
	if err != nil {
		return nil, err
	}
	intake.Report.DryRun = options.DryRun
	c := &capture{Capture: options, service: s, task: task, intake: intake, earlier: map[string]bool{}}
	if c.columns, err = planColumns(intake.Dataset, options); err != nil {
		return nil, err
	}
	if c.masker, err = s.newMasker(ctx, intake.Dataset.UID, options); err != nil {
		return nil, err
	}
	for doc, err := range store.Scan[[]string](ctx, s.Store, store.Query{Table: store.Drafts, Partition: intake.Dataset.UID, Prefix: ledgerPrefix}) {
		if err != nil {
			return nil, err
		}
		for _, id := range doc.Value {
			c.earlier[id] = true
		}
	}
	return c, nil
}

// conversation is a session or an attempt, on its way to being items.
type conversation struct {
	trace.Session
	provenance dataset.Provenance
	// attempt is set for a run's, whose ground truth and exact inputs carry over.
	attempt *trace.Attempt
}

// itemID differs for a session that went on after it was captured.
func (t conversation) itemID() string {
	last := t.Turns[len(t.Turns)-1]
	return "captured-" + store.Sum(fmt.Appendf(nil, "%s\n%s\n%d", t.ID, last.TraceID, len(t.Turns)))[:12]
}

// take stages what a conversation gives: one scenario, or a row for each turn.
func (c *capture) take(talk conversation) {
	if !c.matches(talk.Turns) {
		c.intake.Report.Filtered++
		return
	}
	lengths := []int{len(talk.Turns)}
	if c.intake.Dataset.Schema == dataset.Table {
		for n := len(talk.Turns) - 1; n > 0; n-- {
			lengths = append(lengths, n)
		}
	}
	for _, n := range slices.Backward(lengths) {
		part := talk
		part.Turns = talk.Turns[:n]
		c.takeOne(part)
	}
}

func (c *capture) takeOne(talk conversation) {
	report := &c.intake.Report
	refuse := func(problems ...fault.Problem) {
		for i := range problems {
			problems[i].Item = c.masker.name(talk.ID)
		}
		report.Refuse(problems...)
	}
	if problem := c.unusable(talk); problem != "" {
		refuse(fault.Problem{Message: problem})
		return
	}
	id := talk.itemID()
	switch {
	case c.intake.Has(id) || c.earlier[id] && !c.Again:
		report.Known++
		return
	case c.full():
		c.more = true
		return
	}
	d := c.draft(id, talk)
	item, problems := c.intake.Make(id, d.fields, d.provenance)
	switch {
	case len(problems) > 0:
		refuse(problems...)
	case c.intake.Has(item.ID):
		refuse(fault.Problem{Message: fmt.Sprintf("gives the key %q, which another row has; map the key to something unique", item.ID)})
	case c.intake.Alike(item) != "" && !c.Again:
		if report.Duplicates++; report.Duplicates <= 3 {
			report.Notes = append(report.Notes, fmt.Sprintf("%s says the same as item %s", c.masker.name(talk.ID), c.intake.Alike(item)))
		}
	default:
		c.intake.Add(item)
		c.drafts = append(c.drafts, d)
	}
}

func (c *capture) full() bool { return len(c.intake.Items) >= c.Limit || c.intake.Full() }

// unusable says why a conversation cannot be replayed as it happened, or is empty.
func (c *capture) unusable(talk conversation) string {
	turns := talk.Turns
	if len(turns) == 0 {
		return "has no turn that the agent answered"
	}
	if c.intake.Dataset.Schema == dataset.Table && !c.usesHistory() {
		turns = turns[len(turns)-1:]
	}
	for i, turn := range turns {
		if strings.TrimSpace(turn.Input) == "" {
			return fmt.Sprintf("has no user message for turn %d; add the runtime's log group or file, which holds the content in the split layout, "+
				"and check that the agent records message content", len(talk.Turns)-len(turns)+i+1)
		}
		switch {
		case !c.ExpectTools:
		case talk.attempt != nil && !talk.attempt.Attempt.Transcript.ToolsKnown:
			return "has no record of tool calls, so none can be expected; capture it without expecting tools"
		case talk.attempt == nil && turn.Gap() != "":
			return fmt.Sprintf("has %s, so its tool calls may be incomplete; capture it later, or without expecting tools", turn.Gap())
		}
	}
	return ""
}

func (c *capture) matches(turns []trace.Turn) bool {
	f := c.Filter
	failed, slow, used, tokens := !f.Errors, f.SlowerMS == 0, f.Tool == "", int64(0)
	for _, turn := range turns {
		failed = failed || turn.Failed
		slow = slow || turn.Latency > time.Duration(f.SlowerMS)*time.Millisecond
		used = used || slices.ContainsFunc(turn.Tools, func(call eval.ToolCall) bool { return trace.SameTool(f.Tool, call.Name) })
		tokens += turn.Tokens.Input + turn.Tokens.Output
	}
	return failed && slow && used && tokens >= f.Tokens
}

func (c *capture) finish(ctx context.Context) (dataset.Staging, error) {
	if err := c.propose(ctx); err != nil {
		return dataset.Staging{}, err
	}
	report := &c.intake.Report
	if c.more {
		report.Notes = append(report.Notes, fmt.Sprintf("stopped at %d items; capture again for the rest, or raise the limit", len(c.drafts)))
	}
	report.Masked = c.masker.count(c.intake.Items)
	var ids []string
	for _, d := range c.drafts {
		ids = append(ids, d.id)
	}
	ledger := store.Key{Table: store.Drafts, Partition: c.intake.Dataset.UID, Sort: ledgerPrefix + store.NewID()}
	return c.intake.Commit(ctx, store.Put(ledger, "", ids))
}
