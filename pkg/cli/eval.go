package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	// dry is eval's --dry-run.
	dry bool
}

func (f *gateFlags) register(cmd *cobra.Command) *cobra.Command {
	f.reportFlags.register(cmd)
	cmd.Flags().DurationVar(&f.timeout, "timeout", 0, "stop waiting after this long, with exit code 3")
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if err := f.check(cmd, args); err != nil {
			return err
		}
		if f.dry { // it writes no reports, so it leaves the old ones
			return refuseBlankOverrides(cmd)
		}
		return cmp.Or(f.discardOld(), refuseBlankOverrides(cmd))
	}
	return cmd
}

// refuseBlankOverrides catches a script's unset variable, which would otherwise gate on something that was not meant.
func refuseBlankOverrides(cmd *cobra.Command) error {
	for _, name := range []string{"baseline", "version", "agent", "saved", "trials", "stop", "to"} {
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
	cmd := a.command("eval [SUITE.yaml...]", "Start a run, wait for it, and exit by its verdict",
		`  evalgate eval release.yaml --junit junit.xml --html report.html
  evalgate eval release.yaml --version draft --where category=refunds
  evalgate eval old-prompt.yaml new-prompt.yaml
  evalgate eval support --saved nightly`, cobra.ArbitraryArgs,
		func(ctx context.Context, c *client.Client, args []string) (err error) {
			if req.Filter.Metadata, err = parseMatch(where); err != nil {
				return err
			}
			switch {
			case req.Saved == "":
				return a.evalFiles(ctx, c, args, req, key, f)
			case len(args) != 1:
				return fault.New(fault.Invalid, "--saved takes one dataset, as in `evalgate eval support --saved nightly`")
			}
			return a.evalOne(ctx, c, args[0], &suiteFile{request: req}, key, f)
		})
	cmd.Long = cmd.Short + ".\n\nWith no suite it runs " + defaultSuite + ". With several it runs each on the same version, and compares them with the first."
	flags := cmd.Flags()
	flags.StringVar(&req.Baseline, "baseline", "", "compare with this `run`, with approved, or with a file such as ./baseline.json")
	flags.StringVar(&req.Version, "version", "", "test this `version` of the dataset: a number, a label, latest or draft")
	flags.StringVar(&req.Agent, "agent", "", "replace the agent's URL, runtime endpoint, function, model or target")
	flags.IntVar(&req.Trials, "trials", 0, "trials of each scenario")
	flags.StringVar((*string)(&req.Stop), "stop", "", "`when` to stop: early, once the verdict is settled, or never")
	flags.BoolVar(&f.dry, "dry-run", false, "show the attempts, calls, cost and detectable drop, and call nothing")
	flags.StringArrayVar(&req.Filter.IDs, "id", nil, "run only this scenario (repeatable)")
	flags.StringArrayVar(&where, "where", nil, "run only scenarios with this metadata, as KEY=VALUE (repeatable)")
	flags.StringVar(&req.Saved, "saved", "", "run this saved `suite`; the argument is then its dataset")
	flags.StringVar(&key, "idempotency-key", "", "a repeat with the same `key` attaches to the first run")
	flags.BoolVar(&a.here, "here", false, "run on this machine against a deployed stack's dataset")
	cmd.MarkFlagsMutuallyExclusive("here", "saved")
	return f.register(cmd)
}

const defaultSuite = "suite.yaml"

// evalFiles checks every suite file before it starts a run of any. flags has the command's overrides.
func (a *app) evalFiles(ctx context.Context, c *client.Client, paths []string, flags eval.Request, key string, f gateFlags) error {
	if len(paths) == 0 && !exists(defaultSuite) {
		return fault.New(fault.Invalid, "there is no %s here; name a suite, or write one with `evalgate init --agent URL`", defaultSuite)
	} else if len(paths) == 0 {
		paths = []string{defaultSuite}
	}
	suites := make([]*suiteFile, len(paths))
	for i, path := range paths {
		var err error
		if suites[i], err = a.openSuite(path, flags); err != nil {
			return err
		}
	}
	name, err := a.prepareAll(ctx, c, suites)
	switch {
	case err != nil:
		return err
	case len(suites) > 1 && f.dry:
		return a.evalDry(ctx, c, name, suites...)
	case len(suites) > 1:
		return a.evalSeveral(ctx, c, name, suites, key, f)
	}
	return a.evalOne(ctx, c, name, suites[0], key, f)
}

func (a *app) evalOne(ctx context.Context, c *client.Client, name string, s *suiteFile, key string, f gateFlags) error {
	if f.dry {
		return a.evalDry(ctx, c, name, s)
	}
	run, err := c.StartRun(ctx, name, s.request, client.IdempotencyKey(key))
	if err == nil {
		a.noteNewerDraft(ctx, s, run)
	}
	return a.gate(ctx, c, run, err, f)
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

// gate waits for a run that was just started or found, reports it, and returns its verdict as an exit code.
func (a *app) gate(ctx context.Context, c *client.Client, run eval.Run, err error, f gateFlags) error {
	if err != nil {
		return err
	}
	if run.Status == eval.Running {
		a.note("Run %s", run.ID)
		run, err = a.wait(ctx, c, run, f.timeout)
	}
	return a.conclude(ctx, c, run, err, f)
}

// conclude reports a run, and returns its verdict as an exit code. waitErr is why the wait ended before the run did.
func (a *app) conclude(ctx context.Context, c *client.Client, run eval.Run, waitErr error, f gateFlags) error {
	if waitErr != nil {
		// The reports must say that the run is unfinished, even after Ctrl-C.
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		return cmp.Or(waitErr, a.report(last, c, run, f.reportFlags))
	}
	if run.Status == eval.Refused {
		a.note("evalgate: the run was refused: %s", strings.Join(run.Reasons, "; "))
	}
	if err := a.report(ctx, c, run, f.reportFlags); err != nil {
		return err
	}
	return exitOf(run)
}

// exitOf returns nil only if every run passed. A failure outranks an error, since it stands whatever the error hides.
func exitOf(runs ...eval.Run) error {
	var code error
	for _, run := range runs {
		switch {
		case run.Status == eval.Refused:
			return exitRefused
		case run.Verdict == eval.Fail:
			code = exitFailed
		case run.Verdict != eval.Pass && code == nil:
			code = exitUnmeasured
		}
	}
	return code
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
