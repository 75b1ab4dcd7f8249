package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"evalgate/pkg/client"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/local"
	"evalgate/pkg/internal/runs/baselinefile"
	"evalgate/pkg/internal/runs/verdict"
)

func (a *app) readBaselineFile(path string) (baselinefile.Baseline, error) {
	content, err := a.readInput(path, baselinefile.MaxBytes)
	if err == nil {
		content, err = withoutMark(content)
	}
	if err != nil {
		return baselinefile.Baseline{}, err
	}
	b, err := baselinefile.Read(content)
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return b, err
}

// portableName is a dataset's name, or for one that follows a file the file's, which is the same on every machine.
func portableName(ctx context.Context, c *client.Client, name string) (string, error) {
	d, err := c.Dataset(ctx, name)
	return cmp.Or(d.Tags[fileTag], name), err
}

// adoptBaselineFile stores the results in the file that the gate or --baseline names as a run of the dataset,
// and points the request at that.
func (a *app) adoptBaselineFile(ctx context.Context, s *suiteFile, name string) (err error) {
	const setting = "gate.baseline"
	inSuite := s.Gate != nil && eval.IsPath(s.Gate.Baseline)
	if inSuite {
		s.request.Files[setting] = ""
	}
	switch flag := s.request.Baseline; {
	case eval.IsPath(flag):
		s.request.Baseline, err = a.adopt(ctx, flag, name, "")
	case flag == "" && inSuite && exists(s.resolve(s.Gate.Baseline)):
		s.request.Files[setting], err = a.adopt(ctx, s.resolve(s.Gate.Baseline), name, s.Name)
	case flag == "" && inSuite:
		err = a.requireHere(setting, s.Gate.Baseline)
		// The gate's advice names the file as it is reached from here.
		if path := filepath.ToSlash(s.resolve(s.Gate.Baseline)); eval.IsPath(path) {
			s.request.Files[setting] = path
		} else if !filepath.IsAbs(path) {
			s.request.Files[setting] = "./" + path
		}
	}
	return err
}

// adopt returns the id under which a baseline file is now stored. suite, unless empty, is the one that it must be of.
func (a *app) adopt(ctx context.Context, path, name, suite string) (string, error) {
	if err := a.requireHere("the baseline", path); err != nil {
		return "", err
	}
	b, err := a.readBaselineFile(path)
	if err != nil {
		return "", err
	}
	l, err := a.openLocal()
	if err != nil {
		return "", err
	}
	tested, err := portableName(ctx, l.Client(a.project), name)
	if err != nil {
		return "", err
	}
	if suite = cmp.Or(suite, b.Run.Suite); b.Dataset != tested || b.Run.Suite != suite {
		return "", fault.New(fault.Invalid, "%s is the baseline of suite %q on %q, and this is suite %q on %q; "+
			"name another file, or delete it and approve a run of this suite", path, b.Run.Suite, b.Dataset, suite, tested)
	}
	// The id is not the original's, which may be stored here with its transcripts.
	parts := strings.Split(b.Run.ID, "-")
	b.Run.ID = fmt.Sprintf("%s-%s-%.8s", name, parts[max(len(parts)-2, 0)], b.Checksum)
	if _, err := eval.DatasetOf(b.Run.ID); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	b.Run.Project, b.Run.Dataset, b.Run.Trigger = a.project, name, "baseline file "+path
	b.Run.Verdict, b.Run.Reasons = eval.Error, []string{"these are only the counts in " + path}
	return b.Run.ID, l.Runner.AdoptBaseline(access.With(ctx, local.User()), catalog.Target{Project: a.project, Name: name}, b.Side)
}

// approveTo writes a run's results to a baseline file. It replaces only another baseline.
func (a *app) approveTo(ctx context.Context, c *client.Client, id, path string) (eval.Approval, error) {
	var b baselinefile.Baseline
	var err error
	if b.Run, err = c.Run(ctx, id); err != nil {
		return eval.Approval{}, err
	}
	if err := verdict.CheckApprovable(b.Run); err != nil {
		return eval.Approval{}, err
	}
	for scenario, err := range c.Scenarios(ctx, id) {
		if err != nil {
			return eval.Approval{}, err
		}
		if !scenario.Erased {
			b.Scenarios = append(b.Scenarios, scenario)
		}
	}
	if b.Dataset, err = portableName(ctx, c, b.Run.Dataset); err != nil {
		return eval.Approval{}, err
	}
	approval := eval.Approval{Run: id, Suite: b.Run.Suite, Author: string(local.User()), CreatedAt: b.Run.FinishedAt}
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		old, err := a.readBaselineFile(path)
		if err != nil {
			return eval.Approval{}, fmt.Errorf("nothing was written: %w", err)
		}
		approval.Replaces, approval.Warning = old.Run.ID, verdict.Worse(old.Side, b.Side)
	}
	return approval, writeOutput(path, func(w io.Writer) error { return baselinefile.Write(w, b) })
}
