package web

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
)

const starterMonitor = `name: production
dataset: %s
evaluators:
  - {type: pii}
  - {type: latency, max: 30s}
gate: {min_pass_rate: 0.95}
`

// runsSearched is how far back the page looks for monitors among a dataset's runs.
const runsSearched = 1000

func showMonitor(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	var windows []eval.Run
	searched := 0
	for run, err := range v.client.Runs(v.ctx, v.Name, "") {
		if err != nil {
			return err
		}
		if run.Monitor != nil {
			windows = append(windows, run)
		}
		if searched++; searched == runsSearched || len(windows) == pageSize {
			break
		}
	}
	groups, err := v.client.StagedGroups(v.ctx, v.Name)
	if err != nil {
		return err
	}
	saved, _, err := take(v.client.Suites(v.ctx, v.Name), 0, mostChoices)
	if err != nil {
		return err
	}
	var suites []string
	for _, s := range saved {
		if _, err := eval.ParseMonitorSuite([]byte(s.YAML), s.Name); err == nil {
			suites = append(suites, s.Name)
		}
	}
	return v.render("monitor", "monitor", "Monitor", struct {
		Windows []eval.Run
		Trends  []trend
		Groups  []dataset.FailureGroup
		Suites  []string
		Starter string
	}{windows, trends(windows), groups, suites, fmt.Sprintf(starterMonitor, v.Name)})
}

func (v *visit) monitorRequest() eval.Monitor {
	request := eval.Monitor{Saved: v.word("saved"), MonitorOptions: eval.MonitorOptions{Sample: v.number("sample"), Mask: v.lines("mask")}}
	if request.Saved == "" {
		request.Suite, request.Name = v.text("yaml"), "production"
	}
	return request
}

func monitorFile(v *visit) error {
	var run eval.Run
	err := v.withSpanFile(func(uploads []dataset.Upload) (err error) {
		run, err = v.client.MonitorUploaded(v.ctx, v.Name, eval.FileMonitor{Monitor: v.monitorRequest(), Uploads: uploads}, v.once("monitor"), v.progress())
		return err
	})
	if errors.Is(err, catalog.ErrKeyReused) { // each sending uploads the file anew, so a repeat is not the same request
		return v.redirect(v.Base() + "/monitor")
	}
	return v.finish(err, v.Run(run.ID), showMonitor)
}

func monitorLogs(v *visit) error {
	request := eval.LogMonitor{Monitor: v.monitorRequest(), LogSource: v.logSource()}
	request.From, request.To = v.lastHours()
	run, err := v.client.MonitorLogs(v.ctx, v.Name, request, v.once("monitor"), v.progress())
	return v.finish(err, v.Run(run.ID), showMonitor)
}

// withSpanFile passes the form's file to a job, and then removes it, since it is not masked.
func (v *visit) withSpanFile(job func([]dataset.Upload) error) error {
	file, err := v.receive("file")
	if err != nil {
		return v.blame("file", err)
	}
	err = job([]dataset.Upload{{File: file.id, Name: file.name}})
	if !v.outOfTime() && fault.CodeOf(err) != fault.Unavailable { // or else the job may still be reading it
		_ = v.client.DiscardFile(v.ctx, v.Name, file.id) // the sweep removes what is left
	}
	return err
}

func (v *visit) logSource() eval.LogSource {
	return eval.LogSource{Target: v.word("target"), LogGroups: v.lines("log_groups")}
}

// lastHours returns the window that the form asks for. Its end goes into the form, so that a repeat asks for the same.
func (v *visit) lastHours() (from, to time.Time) {
	if v.number("hours") == 0 {
		return from, to
	}
	to, err := time.Parse(time.RFC3339, v.word("until"))
	if err != nil {
		to = time.Now().UTC().Truncate(time.Minute).Add(time.Minute)
		v.Form.Set("until", to.Format(time.RFC3339))
		v.r.PostForm.Set("until", v.word("until"))
	}
	const mostHours = 24 * 366 * 10
	return to.Add(-time.Duration(min(v.number("hours"), mostHours)) * time.Hour), to
}

// lines returns a field's lines that are not blank, without the spaces around them.
func (v *visit) lines(name string) (lines []string) {
	for line := range strings.Lines(v.text(name)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}
