package cli

import (
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
)

func (a *app) resultCommands() []*cobra.Command {
	return []*cobra.Command{a.runList(), a.runShow(), a.runAttempts(), a.runTranscript()}
}

func (a *app) runList() *cobra.Command {
	var name, suite string
	var limit int
	cmd := a.command("list", "List runs, newest first; for one dataset, with their scores per evaluator", "  evalgate run list --dataset support", cobra.NoArgs,
		func(ctx context.Context, c *client.Client, _ []string) error {
			header := "RUN\tVERSION\tSUITE\tVERDICT\tPASSED\tERRORS\tSTARTED"
			if name != "" {
				header += "\tEVALUATORS"
			}
			return printList(a, recentRuns(ctx, c, name, suite, limit), limit, header, "No runs. `evalgate eval` starts one.", func(run eval.Run) []string {
				verdict := string(run.Verdict)
				if run.Status != eval.Completed {
					verdict = string(run.Status)
				}
				version := dataset.Version{Number: run.Version}.Ref().Version
				passed := fmt.Sprintf("%d/%d", run.Passed, run.Attempts-run.NotRun)
				if run.NotRun > 0 {
					passed += fmt.Sprintf(", %d not run", run.NotRun)
				}
				cells := []string{run.ID, version, run.Suite, verdict, passed, strconv.Itoa(run.Errors), when(run.StartedAt)}
				if name == "" {
					return cells
				}
				var scores []string
				for _, e := range run.Evaluators {
					scores = append(scores, fmt.Sprintf("%s %d/%d", e.Name, e.Passed, e.Total()))
				}
				return append(cells, strings.Join(scores, ", "))
			})
		})
	cmd.Flags().StringVar(&name, "dataset", "", "only this dataset's runs, across its versions")
	cmd.Flags().StringVar(&suite, "suite", "", "only this suite's runs")
	cmd.Flags().IntVar(&limit, "limit", 0, "show at most this many")
	return cmd
}

// recentRuns yields a dataset's runs, or without a name up to limit (0 is all) of each dataset's, newest first.
func recentRuns(ctx context.Context, c *client.Client, name, suite string, limit int) iter.Seq2[eval.Run, error] {
	if name != "" {
		return c.Runs(ctx, name, suite)
	}
	return func(yield func(eval.Run, error) bool) {
		var runs []eval.Run
		for d, err := range c.Datasets(ctx) {
			if err != nil {
				yield(eval.Run{}, err)
				return
			}
			before := len(runs)
			for run, err := range c.Runs(ctx, d.Name, suite) {
				if err != nil {
					yield(run, err)
					return
				}
				if runs = append(runs, run); len(runs)-before == limit {
					break
				}
			}
		}
		slices.SortFunc(runs, func(a, b eval.Run) int { return b.StartedAt.Compare(a.StartedAt) })
		each(runs)(yield)
	}
}

func (a *app) runShow() *cobra.Command {
	var f reportFlags
	cmd := a.command("show RUN", "Show a run, and write its reports", "  evalgate run show "+exampleRun+" --html report.html", cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			run, err := c.Run(ctx, args[0])
			if err != nil {
				return err
			}
			return a.report(ctx, c, run, f)
		})
	f.register(cmd)
	return cmd
}

func (a *app) runAttempts() *cobra.Command {
	var q eval.AttemptQuery
	var limit int
	cmd := a.command("attempts RUN", "List a run's attempts", "  evalgate run attempts "+exampleRun+" --outcome fail", cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			return printList(a, c.Attempts(ctx, args[0], q), limit, "ATTEMPT\tSCENARIO\tTRIAL\tOUTCOME\tREASON", "No such attempts.", func(at eval.Attempt) []string {
				return []string{strconv.Itoa(at.Number), at.Scenario, strconv.Itoa(at.Trial), string(at.Outcome), shorten(at.Reason, 120)}
			})
		})
	cmd.Flags().StringVar((*string)(&q.Outcome), "outcome", "", "only pass, fail or error")
	cmd.Flags().StringVar(&q.Scenario, "scenario", "", "only this scenario's")
	cmd.Flags().BoolVar(&q.Transcripts, "transcripts", false, "with --json, include the transcripts")
	cmd.Flags().IntVar(&limit, "limit", 0, "show at most this many")
	return cmd
}

func (a *app) runTranscript() *cobra.Command {
	return a.command("transcript RUN ATTEMPT", "Show one attempt's conversation, tool calls and scores", "  evalgate run transcript "+exampleRun+" 7", cobra.ExactArgs(2),
		func(ctx context.Context, c *client.Client, args []string) error {
			number, err := attemptNumber(args[1])
			if err != nil {
				return err
			}
			attempt, err := c.Attempt(ctx, args[0], number)
			if err != nil {
				return err
			}
			return a.print(attempt, func(w io.Writer) { printAttempt(w, attempt) })
		})
}

func printAttempt(w io.Writer, attempt eval.Attempt) {
	line := func(who, text string) {
		if text != "" {
			fmt.Fprintf(w, "%s\t%s\n", who, strings.ReplaceAll(text, "\n", "\n\t"))
		}
	}
	line("Attempt", fmt.Sprintf("%d: %s, trial %d: %s", attempt.Number, attempt.Scenario, attempt.Trial, attempt.Outcome))
	if t := attempt.Transcript; t != nil {
		for _, turn := range t.Turns {
			line("(actor)", turn.ActorReasoning)
			line("User", jsonval.Text(turn.Input))
			for _, call := range turn.Tools {
				line("Tool", strings.TrimSuffix(fmt.Sprintf("%s(%s) -> %s", call.Name, call.Arguments, call.Result), " -> "))
			}
			line("Agent", turn.Output)
		}
		line("(actor)", t.ActorReasoning)
		line("Ended", string(t.Stop))
	}
	for _, score := range attempt.Scores {
		if score.Advisory {
			score.Evaluator += " (advisory)"
		}
		line(string(score.Outcome), strings.TrimSuffix(score.Evaluator+": "+score.Reason, ": "))
		for _, finding := range score.Findings {
			line("", fmt.Sprintf("%s: %s: %s", finding.Outcome, finding.Subject, finding.Reason))
		}
		if by := score.Overruled; by != nil {
			line("", fmt.Sprintf("was %s; overruled by %s: %s", by.Original, by.Author, by.Note))
		}
	}
	if len(attempt.Scores) == 0 || attempt.BrokeOff != "" || attempt.Outcome == eval.Error {
		line("Reason", attempt.Reason)
	}
}
