package web

import (
	"cmp"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
)

// candidate is a staged item as the review shows it.
type candidate struct {
	dataset.Staged
	Cells []cell
}

func listStaged(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	staged, more, err := take(v.client.Staged(v.ctx, v.Name, v.word("batch")), v.offset(), pageSize)
	if err != nil {
		return err
	}
	candidates := make([]candidate, len(staged))
	for i, s := range staged {
		candidates[i] = candidate{s, v.cells(v.Dataset.Layout, s.Item, brief)}
	}
	return v.render("review", "review", "Review", struct {
		Headings []string
		Items    []candidate
		Pager    pager
	}{v.grid(v.Dataset.Layout, nil).Headings, candidates, v.pager(v.Base()+"/review", len(staged), 0, more)})
}

func reviewStaged(v *visit) error {
	decide, done := v.client.AcceptStaged, "accept"
	if v.Form.Has("discard") {
		decide, done = v.client.DiscardStaged, "discard"
	}
	ids, err := v.pickedIDs()
	if err == nil {
		_, err = decide(v.ctx, v.Name, dataset.Selection{IDs: ids})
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
	staging, err := v.client.CaptureRun(v.ctx, into, capture)
	if err != nil || staging.Batch == "" {
		return v.finish(cmp.Or(err, notCaptured(staging)), "", showAttempt)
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
