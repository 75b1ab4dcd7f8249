package web

import (
	"errors"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
)

func showGrowth(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	return v.render("grow", "review", "Capture or synthesize", nil)
}

func (v *visit) captureOptions() dataset.Capture {
	return dataset.Capture{Filter: dataset.SessionFilter{Errors: v.Form.Has("errors"), Tool: v.word("tool")}, Limit: v.number("limit"), Mask: v.lines("mask")}
}

func captureFile(v *visit) error {
	var staging dataset.Staging
	err := v.withSpanFile(func(uploads []dataset.Upload) (err error) {
		staging, err = v.client.CaptureUploaded(v.ctx, v.Name, dataset.FileCapture{Capture: v.captureOptions(), Files: uploads}, v.once("capture"), v.progress())
		return err
	})
	if errors.Is(err, catalog.ErrKeyReused) { // each sending uploads the file anew, so a repeat is not the same request
		return v.redirect(v.Base() + "/review")
	}
	return v.showStaged(staging, err)
}

func captureLogs(v *visit) error {
	source := v.logSource()
	request := dataset.LogCapture{Capture: v.captureOptions(), Target: source.Target, LogGroups: source.LogGroups}
	request.From, request.To = v.lastHours()
	return v.showStaged(v.client.CaptureLogs(v.ctx, v.Name, request, v.once("capture"), v.progress()))
}

func synthesize(v *visit) error {
	request := dataset.Synthesis{
		Model: v.word("model"), ModelServer: dataset.ModelServer{ModelURL: v.word("model_url")},
		Description: v.text("description"), Count: v.number("count"), Edge: v.Form.Has("edge"), Hostile: v.Form.Has("hostile"),
	}
	return v.showStaged(v.client.Synthesize(v.ctx, v.Name, request, v.once("synthesize"), v.progress()))
}

// showStaged goes on to the review of a new batch, or says why there is none.
func (v *visit) showStaged(s dataset.Staging, err error) error {
	if err == nil && s.Batch == "" {
		for _, note := range s.Notes {
			s.Problems = append(s.Problems, fault.Problem{Message: note})
		}
		err = fault.New(fault.Conflict, "nothing was staged: %d captured before, %d like another item, %d not matching the filter, %d unusable",
			s.Known, s.Duplicates, s.Filtered, s.Refused).With(s.Problems...)
	}
	done := "staged"
	if s.Refused > 0 {
		done = "some staged"
	}
	return v.finish(err, link(v.Base()+"/review", "batch", s.Batch, "done", done), showGrowth)
}
