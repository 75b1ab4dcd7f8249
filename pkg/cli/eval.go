package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

// gateFlags are those of every command that waits for a run and exits by its verdict.
type gateFlags struct {
	reportFlags
	timeout time.Duration
}

func (f *gateFlags) register(cmd *cobra.Command) *cobra.Command {
	f.reportFlags.register(cmd)
	cmd.Flags().DurationVar(&f.timeout, "timeout", 0, "stop waiting after this long, with exit code 3")
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if err := f.check(cmd, args); err != nil {
			return err
		}
		return cmp.Or(f.discardOld(), refuseBlankOverrides(cmd))
	}
	return cmd
}

// refuseBlankOverrides catches a script's unset variable, which would otherwise gate on something that was not meant.
func refuseBlankOverrides(cmd *cobra.Command) error {
	for _, name := range []string{"baseline", "version", "agent", "saved", "trials"} {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed && flag.Value.String() == flag.DefValue {
			return fault.New(fault.Invalid, "--%s is %q; give it a value, or leave it out to use the suite's", name, flag.DefValue)
		}
	}
	return nil
}

func (a *app) evalCommand() *cobra.Command {
	var req eval.Request
	var where []string
	var key string
	var f gateFlags
	cmd := a.command("eval SUITE.yaml", "Start a run, wait for it, and exit by its verdict",
		`  evalgate eval release.yaml --junit junit.xml --html report.html
  evalgate eval release.yaml --version draft --where category=refunds
  evalgate eval support --saved nightly`, cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) (err error) {
			if req.Filter.Metadata, err = parseMatch(where); err != nil {
				return err
			}
			name := args[0]
			if req.Saved == "" {
				if name, err = a.readSuite(ctx, args[0], &req); err != nil {
					return err
				}
			}
			run, err := c.StartRun(ctx, name, req, client.IdempotencyKey(key))
			return a.gate(ctx, c, run, err, f)
		})
	flags := cmd.Flags()
	flags.StringVar(&req.Baseline, "baseline", "", "compare with this `run`, or with approved")
	flags.StringVar(&req.Version, "version", "", "test this `version` of the dataset: a number, a label, latest or draft")
	flags.StringVar(&req.Agent, "agent", "", "replace the agent's URL, runtime endpoint, function, model or target")
	flags.IntVar(&req.Trials, "trials", 0, "trials of each scenario")
	flags.StringArrayVar(&req.Filter.IDs, "id", nil, "run only this scenario (repeatable)")
	flags.StringArrayVar(&where, "where", nil, "run only scenarios with this metadata, as KEY=VALUE (repeatable)")
	flags.StringVar(&req.Saved, "saved", "", "run this saved `suite`; the argument is then its dataset")
	flags.StringVar(&key, "idempotency-key", "", "a repeat with the same `key` attaches to the first run")
	flags.BoolVar(&a.here, "here", false, "run on this machine against a deployed stack's dataset")
	cmd.MarkFlagsMutuallyExclusive("here", "saved")
	return f.register(cmd)
}

// parseMatch reads KEY=VALUE pairs. Several values for one key are alternatives.
func parseMatch(pairs []string) (eval.Match, error) {
	values := map[string][]string{}
	for _, pair := range pairs {
		one, err := parsePairs([]string{pair})
		if err != nil {
			return nil, err
		}
		for key, value := range one {
			values[key] = append(values[key], value)
		}
	}
	match := eval.Match{}
	for key, alternatives := range values {
		match[key] = eval.JSON(jsonval.Encode(alternatives))
	}
	return match, nil
}

// loadSuite reads and checks a suite file. The request has its text and its default name.
func (a *app) loadSuite(path string) (eval.Suite, eval.Request, error) {
	text, err := a.readInput(path, eval.MaxSuiteBytes)
	if err == nil {
		text, err = withoutMark(text)
	}
	if err != nil {
		return eval.Suite{}, eval.Request{}, err
	}
	req := eval.Request{Suite: string(text), Name: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))}
	suite, err := eval.ParseSuite(text, req.Name)
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return suite, req, err
}

// readSuite puts a suite file into req, and returns its dataset's name.
func (a *app) readSuite(ctx context.Context, path string, req *eval.Request) (string, error) {
	suite, file, err := a.loadSuite(path)
	if err != nil {
		return "", err
	}
	req.Suite, req.Name = file.Suite, file.Name
	ref, err := dataset.ParseRef(suite.Dataset, dataset.Latest)
	if err == nil && a.here && a.endpoint != "" {
		err = a.mirror(ctx, suite, ref, req)
	}
	return ref.Name, err
}

// gate waits for a run that was just started or found, reports it, and returns its verdict as an exit code.
func (a *app) gate(ctx context.Context, c *client.Client, run eval.Run, err error, f gateFlags) error {
	if err != nil {
		return err
	}
	if run.Status == eval.Running {
		a.note("Run %s", run.ID)
		if run, err = a.wait(ctx, c, run, f.timeout); err != nil {
			// The reports must say that the run is unfinished, even after Ctrl-C.
			last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
			defer cancel()
			return cmp.Or(err, a.report(last, c, run, f.reportFlags))
		}
	}
	if run.Status == eval.Refused {
		a.note("evalgate: the run was refused: %s", strings.Join(run.Reasons, "; "))
	}
	if err := a.report(ctx, c, run, f.reportFlags); err != nil {
		return err
	}
	switch {
	case run.Status == eval.Refused:
		return exitRefused
	case run.Verdict == eval.Pass:
		return nil
	case run.Verdict == eval.Fail:
		return exitFailed
	}
	return exitUnmeasured
}

// wait returns the finished run, or with an error the run as it was last seen.
func (a *app) wait(ctx context.Context, c *client.Client, seen eval.Run, timeout time.Duration) (eval.Run, error) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	id, estimated := seen.ID, false
	run, err := c.WaitRun(ctx, id, func(run eval.Run) {
		seen = run
		if run.Estimate.Cost > 0 && !estimated {
			a.note("Estimated cost of models: $%.2f for %d attempts", run.Estimate.Cost, run.Attempts)
			estimated = true
		}
		a.bar.show(a.stderr, dataset.Progress{Step: "attempts", Done: int64(run.Total()), Total: int64(run.Attempts)})
	})
	if err == nil {
		return run, nil
	}
	if ctx.Err() == nil {
		return seen, err
	}
	why, here := "interrupted", ""
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		why = fmt.Sprintf("gave up waiting after %s", timeout)
	}
	if a.here {
		here = " --here"
	}
	if a.endpoint != "" && !a.here {
		return seen, fault.New(fault.Unavailable, "%s; the run goes on. Follow it with `evalgate run wait %s`, or stop it with `evalgate run cancel %[2]s`", why, id)
	}
	return seen, fault.New(fault.Unavailable, "%s; finished attempts are kept. Carry on with `evalgate run resume %s%s`", why, id, here)
}
