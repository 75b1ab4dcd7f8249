package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
)

// monitorFlags are those that monitor and schedule create share.
type monitorFlags struct {
	eval.ScheduledMonitor
	pairs []string
}

func (f *monitorFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.LogGroups, "log-group", nil, "monitor this CloudWatch Logs `group`")
	flags.StringVar(&f.Target, "target", "", "monitor the log groups of this `target` of a deployed stack")
	flags.IntVar(&f.Sample, "sample", 0, "score at most this many conversations of a window, up to 10,000 (default 1,000)")
	flags.StringArrayVar(&f.Mask, "mask", nil, "also mask what matches this regular `expression`")
	flags.StringArrayVar(&f.pairs, "map", nil, "fill a table's column from a turn, as `COLUMN=JSONPATH`")
}

func (f *monitorFlags) readsLogs() bool { return f.Target != "" || len(f.LogGroups) > 0 }

// scheduled returns what makes a schedule monitor, or nil if no flag asks for that.
func (f *monitorFlags) scheduled() (_ *eval.ScheduledMonitor, err error) {
	switch {
	case f.readsLogs():
		f.Map, err = parsePairs(f.pairs)
		return &f.ScheduledMonitor, err
	case f.Sample != 0 || len(f.Mask)+len(f.pairs) > 0:
		return nil, fault.New(fault.Invalid, "--sample, --mask and --map are for a schedule that monitors; add --target or --log-group")
	}
	return nil, nil
}

func (a *app) addMonitor(tree commandTree) {
	var f monitorFlags
	var gate gateFlags
	var since, until, saved string
	cmd := a.command("monitor SUITE.yaml [FILE...]", "Score a window of real conversations, stage the failures, and exit by the verdict",
		`  evalgate monitor production.yaml spans.json
  evalgate monitor production.yaml --log-group aws/spans --since 2h --sample 200 --html report.html
  evalgate monitor support --saved production --target prod`, cobra.MinimumNArgs(1),
		func(ctx context.Context, c *client.Client, args []string) (err error) {
			if f.readsLogs() == (len(args) > 1) {
				return fault.New(fault.Invalid, "give one source: span files, or CloudWatch Logs with --log-group or --target")
			}
			name, request, err := a.monitorOf(args[0], saved)
			if err != nil {
				return err
			}
			now := time.Now()
			request.MonitorOptions = f.MonitorOptions
			var errs [3]error
			request.From, errs[0] = parseMoment("--since", since, now)
			request.To, errs[1] = parseMoment("--until", until, now)
			request.Map, errs[2] = parsePairs(f.pairs)
			if err := cmp.Or(errs[:]...); err != nil {
				return err
			}
			run, err := a.monitor(ctx, c, name, args[1:], eval.LogMonitor{Monitor: request, LogSource: f.LogSource}, gate.timeout)
			if err != nil {
				return err
			}
			verdict := a.conclude(ctx, c, run, nil, gate)
			a.noteStaged(run)
			return verdict
		})
	cmd.Long = cmd.Short + `.

No agent is called, and the suite needs none. Conversations are scored as they were spoken, and stored only with
personal data masked. Failures are staged in the suite's dataset. A window that is empty or unreadable exits with 3.`
	f.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&since, "since", "", "the window's start: an age such as 90m or 7d, a date, or an RFC 3339 `time` (default for logs: a day before its end)")
	flags.StringVar(&until, "until", "", "the window's end, a `time` as for --since (default for logs: now)")
	flags.StringVar(&saved, "saved", "", "use this saved `suite`; the first argument is then its dataset")
	tree.root.AddCommand(gate.register(cmd))
}

// monitorOf returns the dataset and the suite that a monitor's first argument stands for.
func (a *app) monitorOf(argument, saved string) (string, eval.Monitor, error) {
	if saved != "" {
		return argument, eval.Monitor{Saved: saved}, nil
	}
	s, err := a.openSuiteWith(eval.ParseMonitorSuite, argument, eval.Request{})
	if err != nil {
		return "", eval.Monitor{}, err
	}
	ref, err := dataset.ParseRef(s.Dataset, dataset.Latest)
	return ref.Name, eval.Monitor{Suite: s.request.Suite, Name: s.request.Name, Files: s.request.Files}, err
}

func (a *app) monitor(ctx context.Context, c *client.Client, name string, paths []string, request eval.LogMonitor, timeout time.Duration) (run eval.Run, err error) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fault.New(fault.Unavailable, "gave up waiting after %s", timeout))
		defer cancel()
	}
	var files []client.SpanFile
	if len(paths) == 0 {
		run, err = c.MonitorLogs(ctx, name, request, a.progress())
	} else if files, err = a.readSpanFiles(paths); err == nil {
		run, err = c.MonitorFiles(ctx, name, files, request.Monitor, a.progress())
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return run, err
}

func (a *app) noteStaged(run eval.Run) {
	m := run.Monitor
	if len(m.Groups) == 0 {
		return
	}
	var common []string
	for _, group := range m.Groups[:min(len(m.Groups), 5)] {
		common = append(common, fmt.Sprintf("%s (%d)", oneLine(group.Name()), group.Count))
	}
	a.note("Most common failures: %s.", strings.Join(common, ", "))
	if m.Repeats > 0 {
		a.note("Left out: %d staged before, or like another item.", m.Repeats)
	}
	if m.Staged > 0 {
		a.note("Staged %d; the draft is unchanged. See them with `evalgate staged groups %s`, then:\n  evalgate staged accept %[2]s --batch %s", m.Staged, run.Dataset, m.Batch)
	}
}

func (a *app) stagedGroups() *cobra.Command {
	return a.draftCommand("groups NAME", "Group the staged failures of monitors by evaluator and tool, the most common first",
		"  evalgate staged groups support", cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			groups, err := c.StagedGroups(ctx, args[0])
			if err != nil {
				return err
			}
			if len(groups) == 0 {
				a.note("No failure is staged. `evalgate monitor` stages them.")
			}
			return a.print(groups, func(w io.Writer) {
				for i, g := range groups {
					if i == 0 {
						fmt.Fprintln(w, "ITEMS\tEVALUATOR\tTOOL\tSUCH AS")
					}
					row := []string{strconv.Itoa(g.Count), oneLine(g.Evaluator), oneLine(cmp.Or(g.Tool, "-")), oneLine(strings.Join(g.IDs[:min(len(g.IDs), 3)], " "))}
					fmt.Fprintln(w, strings.Join(row, "\t"))
				}
			})
		})
}
