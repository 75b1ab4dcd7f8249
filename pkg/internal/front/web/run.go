package web

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/runs/report"
	"evalgate/pkg/internal/runs/verdict"
)

// runPage is a run with all that its report says, and what has happened around it since.
type runPage struct {
	eval.Run
	Report report.Summary
	// Why has the reasons for the verdict that no rule gives.
	Why []string

	// Approval is nil unless the run is a baseline. Compared reports that its suite would be compared with one.
	Approval *eval.Approval
	Compared bool
	// Newer is the run's saved suite, if that has changed since.
	Newer       *eval.SavedSuite
	Children    []eval.Run
	Annotations []eval.Annotation

	Shown []eval.Attempt
	Pager pager
}

// Approvable reports whether the run could become a baseline, and is not one.
func (p runPage) Approvable() bool { return p.Approval == nil && verdict.CheckApprovable(p.Run) == nil }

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
	page := runPage{Run: run}
	if page.Shown, page.Pager, err = worstFirst(v, run); err != nil {
		return err
	}
	if run.Status != eval.Running {
		if err := page.readAftermath(v); err != nil {
			return err
		}
		if err := page.readReport(v); err != nil {
			return err
		}
	}
	return v.render("run", "runs", "Run "+run.ID, page)
}

func (p *runPage) readAftermath(v *visit) error {
	approvals, err := v.approvals()
	if err != nil {
		return err
	}
	p.Approval = approvals[p.ID]
	if p.Annotations, err = v.client.Annotations(v.ctx, p.ID); err != nil {
		return err
	}
	if p.Children, err = v.childrenOf(p.Run); err != nil {
		return err
	}
	if p.Newer, err = v.newerSuite(p.Run); err != nil {
		return err
	}
	suite, err := v.client.RunSuite(v.ctx, p.ID)
	if p.Newer != nil {
		suite, _ = eval.ParseSuite([]byte(p.Newer.YAML), p.Newer.Name) // it was checked when it was saved
	}
	p.Compared = suite.Name == p.Suite && suite.Gate != nil && suite.Gate.Baseline == eval.Approved
	return err
}

func (p *runPage) readReport(v *visit) (err error) {
	if p.Report, err = report.Summarize(v.ctx, v.client, p.Run, pageSize); err != nil {
		return err
	}
	p.Why = slices.DeleteFunc(slices.Clone(p.Reasons), func(reason string) bool {
		return slices.ContainsFunc(p.Rules, func(rule eval.Rule) bool { return strings.Contains(reason, rule.Detail) })
	})
	for i, rule := range p.Report.Rules {
		if rule.Name == "baseline" && p.Comparison == nil {
			p.Report.Rules[i].Detail = p.withoutBaseline()
		}
	}
	return nil
}

// withoutBaseline words the baseline rule of a run that had none, which the run itself words for a terminal.
func (p *runPage) withoutBaseline() string {
	switch {
	case p.Approval != nil:
		return "there was no baseline when this ran; it has since become the first"
	case !p.Approvable():
		return "there was no baseline when this ran; approve a whole run of a published version"
	}
	return "there was no baseline when this ran; “Approve as baseline” makes this run the baseline"
}

// childrenOf returns the runs that retry a run or score it again, among the newest.
func (v *visit) childrenOf(parent eval.Run) (children []eval.Run, _ error) {
	const reach = 500
	seen := 0
	for run, err := range v.client.Runs(v.ctx, v.Name, "") {
		if seen++; err != nil || run.ID == parent.ID || seen > reach {
			return children, err
		}
		if run.Parent == parent.ID {
			children = append(children, run)
		}
	}
	return children, nil
}

// newerSuite returns the saved suite that a run came from, if that has changed since.
func (v *visit) newerSuite(run eval.Run) (*eval.SavedSuite, error) {
	if run.SavedSuite == 0 {
		return nil, nil
	}
	suite, err := v.client.Suite(v.ctx, v.Name, cmp.Or(run.SavedName, run.Suite))
	if code := fault.CodeOf(err); code == fault.NotFound || code == fault.Invalid || err == nil && suite.Revision == run.SavedSuite {
		return nil, nil
	}
	return &suite, err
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

func cancelRun(v *visit) error {
	id := v.r.PathValue("run")
	_, err := v.client.CancelRun(v.ctx, id)
	return v.finish(err, link(v.Run(id), "done", "cancel"), showRun)
}

func resumeRun(v *visit) error {
	id := v.r.PathValue("run")
	run, err := v.client.ResumeRun(v.ctx, id) // another run, if this one stopped early
	return v.finish(err, v.Run(run.ID), showRun)
}

func approveRun(v *visit) error {
	id := v.r.PathValue("run")
	_, err := v.client.ApproveRun(v.ctx, id, v.once("approve"))
	return v.finish(err, link(v.Run(id), "done", "approve"), showRun)
}

func retryRun(v *visit) error {
	return v.startChild("retry", func(run eval.Run, saved string) (eval.Run, error) {
		if saved == "" {
			return v.client.RetryRun(v.ctx, run.ID, v.once("retry"))
		}
		// A retry keeps results of the old suite, which the new one would not have given.
		return v.client.StartRun(v.ctx, v.Name, eval.Request{Saved: saved, Trigger: "console"}, v.once("start"))
	})
}

func rescoreRun(v *visit) error {
	return v.startChild("rescore", func(run eval.Run, saved string) (eval.Run, error) {
		return v.client.RescoreRun(v.ctx, run.ID, eval.Request{Saved: saved}, v.once("rescore"))
	})
}

// startChild asks which suite to use if the saved one has changed. start is given its name, or "" for the run's own.
func (v *visit) startChild(action string, start func(run eval.Run, saved string) (eval.Run, error)) error {
	run, err := v.loadRun()
	if err != nil {
		return err
	}
	newer, err := v.newerSuite(run)
	if err != nil {
		return err
	}
	saved := ""
	switch use := v.word("use"); {
	case newer == nil || use == "old":
	case use == "new":
		saved = newer.Name
	default:
		old, err := v.client.SuiteRevision(v.ctx, v.Name, newer.Name, run.SavedSuite)
		if err != nil {
			return err
		}
		return v.render("which", "runs", "The suite has changed", struct {
			Run     eval.Run
			Action  string
			Newer   *eval.SavedSuite
			Changes sides
		}{run, action, newer, compareTexts(old.YAML, newer.YAML)})
	}
	child, err := start(run, saved)
	return v.finish(err, v.Run(child.ID), showRun)
}

func exportRun(v *visit) error {
	id, format := v.r.PathValue("run"), v.word("format")
	if format == "html" {
		run, err := v.loadRun()
		if err != nil {
			return err
		}
		return v.attach(id+".html", func(w io.Writer) error { return report.HTML(v.ctx, w, v.client, run) })
	}
	result, err := v.client.ExportRun(v.ctx, id, dataset.Format(format), nil, v.once("export"))
	if err != nil {
		return err
	}
	return v.download(result.File, id+"."+format)
}
