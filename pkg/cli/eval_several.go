package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/runs/report"
)

// prepareAll points every suite at one version, so that a publish between two runs cannot part them. It returns the dataset's name.
func (a *app) prepareAll(ctx context.Context, c *client.Client, suites []*suiteFile) (string, error) {
	var first dataset.Version
	for i, s := range suites {
		name, err := a.prepare(ctx, s)
		if err != nil || len(suites) == 1 {
			return name, err
		}
		ref, err := dataset.ParseRef(cmp.Or(s.request.Files["dataset"], s.Dataset), dataset.Latest)
		if err != nil {
			return "", err
		}
		ref.Version = cmp.Or(s.request.Version, ref.Version)
		version, err := c.Version(ctx, ref)
		if err != nil {
			return "", err
		}
		if i == 0 {
			first = version
		}
		if version.Ref() != first.Ref() {
			return "", fault.New(fault.Invalid, "%s tests %s, and %s tests %s; give them the same dataset, or add --version",
				suites[0].path, first.Ref(), s.path, version.Ref())
		}
		if version.Number > 0 {
			s.request.Version = strconv.Itoa(version.Number)
		}
	}
	return first.Ref().Name, nil
}

// evalSeveral runs the suites one after another, and compares them with the first. It exits by the worst verdict.
func (a *app) evalSeveral(ctx context.Context, c *client.Client, name string, suites []*suiteFile, key string, f gateFlags) error {
	var runs []eval.Run
	var ids []string
	for i, s := range suites {
		own := ""
		if key != "" {
			own = fmt.Sprintf("%s/%d", key, i)
		}
		run, err := c.StartRun(ctx, name, s.request, client.IdempotencyKey(own))
		if err == nil && run.Status == eval.Running {
			a.note("Run %s of %s", run.ID, s.path)
			run, err = a.wait(ctx, c, run, f.timeout)
		}
		if run.ID == "" {
			return fmt.Errorf("%s: %w", s.path, err)
		}
		if err != nil || run.Status == eval.Refused { // there is nothing to compare, so the reports are this run's
			return a.conclude(ctx, c, run, err, f)
		}
		runs, ids = append(runs, run), append(ids, run.ID)
	}
	a.noteNewerDraft(ctx, suites[0], runs[0])
	result, err := c.CompareRuns(ctx, ids, eval.DefaultAlpha)
	if err != nil {
		return err
	}
	several := report.Several{Source: c, Runs: runs, Comparisons: result.Comparisons}
	if !f.takesStdout() {
		var text bytes.Buffer
		if err := several.Terminal(ctx, &text); err != nil {
			return err
		}
		if err := a.print(result, func(w io.Writer) { _, _ = text.WriteTo(w) }); err != nil {
			return err
		}
	}
	for _, file := range f.files() {
		if err := a.writeReport(file.path, func(w io.Writer) error { return file.writeSeveral(several, ctx, w) }); err != nil {
			return fault.New(fault.Unavailable, "write %s: %w", file.path, err)
		}
	}
	return exitOf(runs...)
}
