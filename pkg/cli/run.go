package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"evalgate/pkg/client"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
)

const exampleRun = "support-20260301090000-0ab3kq7x"

func (a *app) runCommands() []*cobra.Command {
	return []*cobra.Command{
		a.gatingCommand("wait", "Wait for a run that something else is driving, and exit by its verdict", (*client.Client).Run),
		a.gatingCommand("resume", "Carry on with a run that was interrupted or stopped early, and exit by its verdict", (*client.Client).ResumeRun),
		a.gatingCommand("retry", "Repeat only a run's errored attempts in a child run, and exit by its verdict",
			func(c *client.Client, ctx context.Context, id string) (eval.Run, error) { return c.RetryRun(ctx, id) }),
		a.runRescore(), a.runCancel(), a.runApprove(), a.runOverrule(), a.runLabels(),
	}
}

func (a *app) gatingCommand(verb, short string, start func(*client.Client, context.Context, string) (eval.Run, error)) *cobra.Command {
	var f gateFlags
	return f.register(a.command(verb+" RUN", short, "  evalgate run "+verb+" "+exampleRun, cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			run, err := start(c, ctx, args[0])
			return a.gate(ctx, c, run, err, f)
		}))
}

func (a *app) runRescore() *cobra.Command {
	var baseline, version string
	var f gateFlags
	cmd := a.command("rescore RUN [SUITE.yaml]", "Score a run's transcripts again in a child run, with no agent call",
		"  evalgate run rescore "+exampleRun+" stricter.yaml", cobra.RangeArgs(1, 2),
		func(ctx context.Context, c *client.Client, args []string) (err error) {
			s := &suiteFile{request: eval.Request{Baseline: baseline, Version: version}}
			if len(args) == 2 {
				if s, err = a.openSuite(args[1], s.request); err != nil {
					return err
				}
			}
			name, err := eval.DatasetOf(args[0])
			if err == nil && eval.IsPath(s.Dataset) {
				_, err = a.datasetOf(ctx, s)
			}
			if err == nil {
				err = a.adoptBaselineFile(ctx, s, name)
			}
			if err != nil {
				return err
			}
			run, err := c.RescoreRun(ctx, args[0], s.request)
			return a.gate(ctx, c, run, err, f)
		})
	cmd.Flags().StringVar(&baseline, "baseline", "", "compare with this `run`, or with approved")
	cmd.Flags().StringVar(&version, "version", "", "score against this `version` of the dataset, if it asks the same")
	return f.register(cmd)
}

func (a *app) runCancel() *cobra.Command {
	return a.command("cancel RUN", "Stop a run, keeping the results it has", "  evalgate run cancel "+exampleRun, cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			run, err := c.CancelRun(ctx, args[0])
			if err == nil {
				run, err = a.wait(ctx, c, run, 0)
			}
			if err != nil {
				return err
			}
			return a.print(run, func(w io.Writer) {
				fmt.Fprintf(w, "%s is %s: %d passed, %d failed, %d errors\n", run.ID, run.Status, run.Passed, run.Failed, run.Errors)
			})
		})
}

func (a *app) runApprove() *cobra.Command {
	var to string
	cmd := a.command("approve RUN", "Make a run the baseline of its dataset and suite name",
		"  evalgate run approve "+exampleRun+"\n  evalgate run approve "+exampleRun+" --to baseline.json", cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) (err error) {
			var approval eval.Approval
			where := ""
			if to == "" {
				approval, err = c.ApproveRun(ctx, args[0])
			} else {
				approval, err = a.approveTo(ctx, c, args[0], to)
				where = ", in " + to
			}
			if err != nil {
				return err
			}
			if approval.Warning != "" {
				a.note("Warning: %s", approval.Warning)
			}
			return a.print(approval, func(w io.Writer) {
				fmt.Fprintf(w, "%s is the baseline of suite %q%s\n", approval.Run, approval.Suite, where)
			})
		})
	cmd.Flags().StringVar(&to, "to", "", "write the baseline to this `file`, for gate.baseline, and store no approval")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return refuseBlankOverrides(cmd) }
	return cmd
}

func (a *app) runOverrule() *cobra.Command {
	var note eval.Annotation
	cmd := a.command("overrule RUN ATTEMPT pass|fail", "Overrule one score; it counts in the run's retries and rescores",
		"  evalgate run overrule "+exampleRun+` 7 pass --evaluator assertions --note "The fee is stated in euros"`, cobra.ExactArgs(3),
		func(ctx context.Context, c *client.Client, args []string) (err error) {
			if note.Attempt, err = attemptNumber(args[1]); err != nil {
				return err
			}
			note.Outcome = eval.Outcome(args[2])
			if note, err = c.Annotate(ctx, args[0], note); err != nil {
				return err
			}
			return a.print(note, func(w io.Writer) {
				fmt.Fprintf(w, "Attempt %d, %s: %s overruled as %s. `evalgate run retry %s` gives the verdict with it.\n", note.Attempt, note.Evaluator, note.Original, note.Outcome, args[0])
			})
		})
	cmd.Flags().StringVar(&note.Evaluator, "evaluator", "", "the score's evaluator, if the attempt has several")
	cmd.Flags().StringVar(&note.Note, "note", "", "why (required)")
	return cmd
}

func attemptNumber(arg string) (int, error) {
	number, err := strconv.Atoi(arg)
	if err != nil || number < 0 {
		return 0, fault.New(fault.Invalid, "%q is not an attempt's number; `evalgate run attempts` shows them", arg)
	}
	return number, nil
}
