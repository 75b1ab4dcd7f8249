package web

import (
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
)

// approvals returns the dataset's baselines, by their runs' ids.
func (v *visit) approvals() (map[string]*eval.Approval, error) {
	all, err := v.client.Baselines(v.ctx, v.Name)
	byRun := map[string]*eval.Approval{}
	for i := range all {
		byRun[all[i].Run] = &all[i]
	}
	return byRun, err
}

func listRuns(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	runs, more, err := take(v.client.Runs(v.ctx, v.Name, v.word("suite")), v.offset(), pageSize)
	if err != nil {
		return err
	}
	baselines, err := v.approvals()
	if err != nil {
		return err
	}
	suites, _, err := take(v.client.Suites(v.ctx, v.Name), 0, mostChoices)
	if err != nil {
		return err
	}
	versions, _, err := take(v.client.Versions(v.ctx, v.Name), 0, mostChoices)
	if err != nil {
		return err
	}
	return v.render("runs", "runs", "Runs", struct {
		Runs      []eval.Run
		Baselines map[string]*eval.Approval
		Trends    []trend
		Pager     pager
		Suites    []eval.SavedSuite
		Chosen    string
		Warnings  []string
		Versions  []dataset.Version
		Live      bool
	}{
		runs, baselines, trends(slices.DeleteFunc(slices.Clone(runs), func(r eval.Run) bool { return r.Monitor != nil })),
		v.pager(v.Base()+"/runs", len(runs), 0, more),
		suites, v.Typed("saved", lastSaved(suites)), sharedBaselines(suites), versions,
		slices.ContainsFunc(runs, func(r eval.Run) bool { return r.Status == eval.Running }),
	})
}

func lastSaved(suites []eval.SavedSuite) string {
	if len(suites) == 0 {
		return ""
	}
	return slices.MaxFunc(suites, func(a, b eval.SavedSuite) int { return a.UpdatedAt.Compare(b.UpdatedAt) }).Name
}

func startRun(v *visit) error {
	request := eval.Request{Saved: v.word("saved"), Version: v.word("version"), Trials: v.number("trials"), Trigger: "console"}
	run, err := v.client.StartRun(v.ctx, v.Name, request, v.once("start"))
	return v.finish(err, v.Run(run.ID), listRuns)
}

// measured reports whether a run's pass rate says something of the agent. Errors count against the rate, so one
// that they kept from a verdict would pass for a drop.
func measured(run eval.Run) bool {
	return run.Status == eval.Completed && run.Passed+run.Failed > 0 && (run.Errors == 0 || run.Verdict != eval.Error)
}
