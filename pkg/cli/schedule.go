package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"evalgate/pkg/client"
	"evalgate/pkg/eval"
)

func (a *app) scheduleCommands() []*cobra.Command {
	list := a.command("list NAME", "List a dataset's schedules, and what keeps any from running", "  evalgate schedule list support", cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			return printList(a, c.Schedules(ctx, args[0]), 0, "SCHEDULE\tSUITE\tWHEN\tSTATE\tLAST RUN\tPROBLEM", "No schedules. Make one with `evalgate schedule create`.",
				func(s eval.Schedule) []string {
					state := map[bool]string{true: "paused", false: "active"}[s.Paused]
					if s.InStack {
						state += " (stack)"
					}
					return []string{s.Name, s.Suite, timing(s), state, cmp.Or(s.LastRun, "-"), s.Problem}
				})
		})
	change := func(verb, short, done string, do func(*client.Client, context.Context, string, string) (eval.Schedule, error)) *cobra.Command {
		return a.command(verb+" NAME SCHEDULE", short, "  evalgate schedule "+verb+" support nightly", cobra.ExactArgs(2),
			func(ctx context.Context, c *client.Client, args []string) error {
				s, err := do(c, ctx, args[0], args[1])
				return a.printSchedule(done, s, err)
			})
	}
	return []*cobra.Command{
		a.createScheduleCommand(), list,
		change("pause", "Stop a schedule from firing", "Paused", (*client.Client).PauseSchedule),
		change("resume", "Let a paused schedule fire again", "Resumed", (*client.Client).ResumeSchedule),
		change("delete", "Delete a schedule; a run that it has started goes on", "Deleted", (*client.Client).DeleteSchedule),
	}
}

func (a *app) createScheduleCommand() *cobra.Command {
	var spec eval.ScheduleSpec
	var monitor monitorFlags
	cmd := a.command("create NAME SCHEDULE", "Run a dataset's saved suite on a schedule",
		`  evalgate schedule create support nightly --suite release --cron "0 2 * * ? *" --timezone Europe/Berlin
  evalgate schedule create support canary --suite smoke --rate "6 hours" --agent production
  evalgate schedule create support production --rate "1 hour" --target prod --sample 200`, cobra.ExactArgs(2),
		func(ctx context.Context, c *client.Client, args []string) (err error) {
			if spec.Monitor, err = monitor.scheduled(); err != nil {
				return err
			}
			spec.Name, spec.Suite = args[1], cmp.Or(spec.Suite, args[1])
			s, err := c.CreateSchedule(ctx, args[0], spec)
			return a.printSchedule("Created", s, err)
		})
	cmd.Long = cmd.Short + ".\n\nWith --target or --log-group it monitors: each firing scores the real conversations since the last."
	monitor.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&spec.Suite, "suite", "", "the saved `suite` to run (default: the schedule's name)")
	flags.StringVar(&spec.Cron, "cron", "", "an EventBridge cron `expression`: minute, hour, day of month, month, day of week, year")
	flags.StringVar(&spec.Rate, "rate", "", "run every so many minutes, hours or days, such as \"6 hours\"")
	flags.StringVar(&spec.TimeZone, "timezone", "", "an IANA time `zone` (default UTC)")
	flags.StringVar(&spec.Version, "version", "", "test this `version` of the dataset in place of the suite's")
	flags.StringVar(&spec.Agent, "agent", "", "replace the agent's URL, runtime endpoint, function, model or target")
	return cmd
}

func (a *app) printSchedule(done string, s eval.Schedule, err error) error {
	if err != nil {
		return err
	}
	if s.Problem != "" {
		a.note("Note: %s", s.Problem)
	}
	return a.print(s, func(w io.Writer) {
		fmt.Fprintf(w, "%s schedule %s of %s: suite %s, %s.\n", done, s.Name, s.Dataset, s.Suite, timing(s))
	})
}

func timing(s eval.Schedule) string { return s.Expression() + " " + cmp.Or(s.TimeZone, "UTC") }
