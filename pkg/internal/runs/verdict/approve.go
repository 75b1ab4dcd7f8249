package verdict

import (
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
)

// CheckApprovable refuses anything but a complete, unfiltered run of a published version as a baseline.
func CheckApprovable(run eval.Run) error {
	var flaw string
	switch {
	case run.Status != eval.Completed:
		flaw = "is " + string(run.Status) + "; approve a completed run"
	case run.NotRun > 0:
		return fault.New(fault.Conflict, "run %s cannot be a baseline: it stopped early", run.ID).
			Advise("run the rest with %s, and approve the run that this gives", fault.Action("run resume", run.ID))
	case run.Monitor != nil:
		flaw = "scored real conversations, which no other run has; approve a run of a published version"
	case run.Version == 0:
		flaw = "tested the draft; publish it, run that version, and approve that run"
	case run.Filtered:
		flaw = "was filtered; approve a run of all scenarios"
	case run.Passed+run.Failed == 0:
		flaw = "measured nothing; fix its errors, and approve the next run"
	default:
		return nil
	}
	return fault.New(fault.Conflict, "run %s cannot be a baseline: it %s", run.ID, flaw)
}
