package web

import (
	"cmp"
	"slices"
	"strconv"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
)

// baselines returns the ids of the dataset's approved runs.
func (v *visit) baselines() (map[string]bool, error) {
	approvals, err := v.client.Baselines(v.ctx, v.Name)
	ids := map[string]bool{}
	for _, a := range approvals {
		ids[a.Run] = true
	}
	return ids, err
}

func listRuns(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	runs, more, err := take(v.client.Runs(v.ctx, v.Name, v.word("suite")), v.offset(), pageSize)
	if err != nil {
		return err
	}
	baselines, err := v.baselines()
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
		Baselines map[string]bool
		Trends    []trend
		Pager     pager
		Suites    []eval.SavedSuite
		Versions  []dataset.Version
		Live      bool
	}{
		runs, baselines, trends(runs), v.pager(v.Base()+"/runs", len(runs), 0, more), suites, versions,
		slices.ContainsFunc(runs, func(r eval.Run) bool { return r.Status == eval.Running }),
	})
}

func startRun(v *visit) error {
	request := eval.Request{Saved: v.word("saved"), Version: v.word("version"), Trials: v.number("trials"), Trigger: "console"}
	run, err := v.client.StartRun(v.ctx, v.Name, request)
	return v.finish(err, v.Run(run.ID), listRuns)
}

// loadRun reads the run that the path names, and its dataset.
func (v *visit) loadRun() (eval.Run, error) {
	if err := v.load(); err != nil {
		return eval.Run{}, err
	}
	return v.client.Run(v.ctx, v.r.PathValue("run"))
}

func showRun(v *visit) error {
	run, err := v.loadRun()
	if err != nil {
		return err
	}
	attempts, pages, err := worstFirst(v, run)
	if err != nil {
		return err
	}
	baselines, err := v.baselines()
	if err != nil {
		return err
	}
	annotations, err := v.client.Annotations(v.ctx, run.ID)
	if err != nil {
		return err
	}
	return v.render("run", "runs", "Run "+run.ID, struct {
		eval.Run
		Shown     []eval.Attempt
		Pager     pager
		Baseline  bool
		Overruled int
	}{run, attempts, pages, baselines[run.ID], len(annotations)})
}

// worstFirst returns a page of attempts: failures, then errors, then passes, or else one scenario's trials.
func worstFirst(v *visit, run eval.Run) ([]eval.Attempt, pager, error) {
	if scenario := v.Form.Get("scenario"); scenario != "" {
		attempts, _, err := take(v.client.Attempts(v.ctx, run.ID, eval.AttemptQuery{Scenario: scenario}), 0, eval.MaxTrials)
		return attempts, pager{}, err
	}
	var attempts []eval.Attempt
	counts := map[eval.Outcome]int{eval.Fail: run.Failed, eval.Error: run.Errors, eval.Pass: run.Passed}
	skip, total := v.offset(), 0
	for _, outcome := range []eval.Outcome{eval.Fail, eval.Error, eval.Pass} {
		if only := v.word("outcome"); only != "" && only != string(outcome) {
			continue
		}
		if total += counts[outcome]; skip < counts[outcome] && len(attempts) < pageSize {
			some, _, err := take(v.client.Attempts(v.ctx, run.ID, eval.AttemptQuery{Outcome: outcome}), skip, pageSize-len(attempts))
			if err != nil {
				return nil, pager{}, err
			}
			attempts = append(attempts, some...)
		}
		skip = max(skip-counts[outcome], 0)
	}
	return attempts, v.pager(v.Run(run.ID), len(attempts), total, v.offset()+len(attempts) < total), nil
}

func actOnRun(v *visit) error {
	id, action := v.r.PathValue("run"), v.r.PathValue("action")
	var run eval.Run
	var err error
	switch action {
	case "cancel":
		run, err = v.client.CancelRun(v.ctx, id)
	case "resume":
		run, err = v.client.ResumeRun(v.ctx, id)
	case "retry":
		run, err = v.client.RetryRun(v.ctx, id)
	case "rescore":
		run, err = v.client.RescoreRun(v.ctx, id, eval.Request{})
	case "approve":
		_, err = v.client.ApproveRun(v.ctx, id)
	default:
		return fault.New(fault.NotFound, "a run has no action %q", action)
	}
	return v.finish(err, link(v.Run(cmp.Or(run.ID, id)), "done", action), showRun)
}

func (v *visit) attemptNumber() (int, error) {
	number, err := strconv.Atoi(v.r.PathValue("attempt"))
	if err != nil {
		return 0, fault.New(fault.NotFound, "%q is not an attempt's number; pick one on the run's page", v.r.PathValue("attempt"))
	}
	return number, nil
}

func showAttempt(v *visit) error {
	run, err := v.loadRun()
	number, wrong := v.attemptNumber()
	if err = cmp.Or(err, wrong); err != nil {
		return err
	}
	attempt, err := v.client.Attempt(v.ctx, run.ID, number)
	if err != nil {
		return err
	}
	trials, _, err := take(v.client.Attempts(v.ctx, run.ID, eval.AttemptQuery{Scenario: attempt.Scenario}), 0, run.Trials)
	if err != nil {
		return err
	}
	item, err := v.client.RunItem(v.ctx, run.ID, attempt.Scenario)
	if err != nil {
		return err
	}
	annotations, err := v.client.Annotations(v.ctx, run.ID)
	if err != nil {
		return err
	}
	return v.render("attempt", "runs", attempt.Scenario, struct {
		eval.Attempt
		Run         eval.Run
		Trials      []eval.Attempt
		Item        dataset.Item
		Annotations []eval.Annotation
	}{attempt, run, trials, item, slices.DeleteFunc(annotations, func(a eval.Annotation) bool { return a.Attempt != number })})
}

func overrule(v *visit) error {
	number, err := v.attemptNumber()
	if err != nil {
		return err
	}
	id := v.r.PathValue("run")
	annotation := eval.Annotation{Attempt: number, Evaluator: v.Form.Get("evaluator"), Outcome: eval.Outcome(v.word("outcome")), Note: v.text("note")}
	_, err = v.client.Annotate(v.ctx, id, annotation)
	return v.finish(err, link(v.Run(id)+"/attempts/"+strconv.Itoa(number), "done", "overruled"), showAttempt)
}
