package web

import (
	"cmp"
	"encoding/json"
	"errors"
	"iter"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/describe"
)

// candidate is a staged item as the review shows it.
type candidate struct {
	dataset.Staged
	Cells []cell
	// Observed has what the agent did in each turn, if the item was captured.
	Observed []eval.Exchange
}

func listStaged(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	staged, more, err := take(v.stagedInGroup(), v.offset(), pageSize)
	if err != nil {
		return err
	}
	groups, err := v.client.StagedGroups(v.ctx, v.Name)
	if err != nil {
		return err
	}
	layout, items := v.Dataset.Layout, make([]dataset.Item, len(staged))
	layout.Columns = slices.DeleteFunc(slices.Clone(layout.Columns), func(c dataset.Column) bool {
		return c.Name == describe.ObservedKey || c.Name == describe.ProvenanceKey // shown in their own way
	})
	for i, s := range staged {
		items[i] = s.Item
	}
	shown, candidates := v.grid(layout, items), make([]candidate, len(staged))
	for i, s := range staged {
		candidates[i] = candidate{Staged: s, Cells: shown.Rows[i].Cells}
		_ = json.Unmarshal(at(describe.ObservedKey).in(s.Data), &candidates[i].Observed) // an item that a model wrote has none
	}
	return v.render("review", "review", "Review", struct {
		Headings []heading
		Items    []candidate
		Groups   []dataset.FailureGroup
		Pager    pager
	}{shown.Headings, candidates, groups, v.pager(v.Base()+"/review", len(staged), 0, more)})
}

// stagedInGroup yields the staged items, or if the address names an evaluator those that failed it with the tool named.
func (v *visit) stagedInGroup() iter.Seq2[dataset.Staged, error] {
	evaluator, tool := v.Form.Get("evaluator"), v.Form.Get("tool")
	inGroup := func(f dataset.StagedFailure) bool { return f.Evaluator == evaluator && f.Tool == tool }
	return func(yield func(dataset.Staged, error) bool) {
		for item, err := range v.client.Staged(v.ctx, v.Name, v.word("batch")) {
			if wanted := err != nil || evaluator == "" || slices.ContainsFunc(item.Provenance.Failures, inGroup); wanted && !yield(item, err) {
				return
			}
		}
	}
}

func reviewStaged(v *visit) error {
	decide, done := v.client.AcceptStaged, "accept"
	if v.Form.Has("discard") {
		decide, done = v.client.DiscardStaged, "discard"
	}
	ids, err := v.pickedIDs()
	if err == nil {
		_, err = decide(v.ctx, v.Name, dataset.Selection{IDs: ids}, v.once("decide"))
	}
	if fault.CodeOf(err) == fault.NotFound {
		err = fault.New(fault.Conflict, "someone has already accepted or discarded an item that you ticked, so nothing was done; those still waiting are below")
	}
	return v.finish(err, link(v.Base()+"/review", "done", done), listStaged)
}

// captureAttempt adds an attempt's conversation to a draft, and opens the new item so that it can be given ground truth.
func captureAttempt(v *visit) error {
	number, err := v.attemptNumber()
	if err != nil {
		return err
	}
	into := cmp.Or(v.word("into"), v.Name)
	capture := dataset.RunCapture{Run: v.r.PathValue("run"), Attempts: []int{number}}
	capture.Again = v.Form.Has("again")
	staging, err := v.client.CaptureRun(v.ctx, into, capture, v.once("capture"))
	if errors.Is(err, catalog.ErrKeyReused) { // each sending uploads the conversation anew, so a repeat is not the same request
		v.Name = into
		return v.redirect(v.Base())
	}
	if err != nil {
		return v.finish(v.blame("into", withoutTerminalAdvice(fault.Public(err), "runs")), "", showAttempt)
	}
	if staging.Batch == "" {
		return v.finish(v.blame("into", notCaptured(staging)), "", showAttempt)
	}
	review, err := v.client.AcceptStaged(v.ctx, into, dataset.Selection{Batch: staging.Batch})
	if err != nil {
		return v.finish(err, "", showAttempt)
	}
	v.Name = into
	return v.redirect(link(v.Base()+"/edit", "id", review.IDs[0], "done", "captured"))
}

func notCaptured(s dataset.Staging) error {
	message := "the conversation could not become an item"
	if s.Known+s.Duplicates > 0 {
		message = `that dataset has had this conversation before; tick "Even if it has it already" to add it anyway`
	}
	for _, note := range s.Notes {
		s.Problems = append(s.Problems, fault.Problem{Message: note})
	}
	return fault.New(fault.Conflict, "%s", message).With(s.Problems...)
}
