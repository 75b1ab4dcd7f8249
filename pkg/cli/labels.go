package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"evalgate/pkg/client"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/runs/labels"
	"evalgate/pkg/internal/runs/report"
	"evalgate/pkg/internal/runs/verdict"
)

func (a *app) runLabels() *cobra.Command {
	var options labels.Options
	var replace bool
	cmd := a.command("labels RUN [FILE]", "Add people's verdicts from a table, and show how far the evaluators agree with them",
		"  evalgate run export "+exampleRun+" --labels -o labels.xlsx\n  evalgate run labels "+exampleRun+" labels.xlsx", cobra.RangeArgs(1, 2),
		func(ctx context.Context, c *client.Client, args []string) (err error) {
			var agreement eval.Agreement
			switch {
			case len(args) == 2:
				agreement, err = a.addLabels(ctx, c, args[0], args[1], options, replace)
			case replace || options != labels.Options{}:
				err = fault.New(fault.Invalid, "those flags are about a file of labels; name one after the run")
			default:
				agreement, err = c.Agreement(ctx, args[0])
			}
			if err != nil {
				return err
			}
			return a.print(agreement, func(w io.Writer) { _ = report.Agreement(w, agreement) }) // w is a buffer
		})
	flags := cmd.Flags()
	flags.StringVar(&options.Evaluator, "evaluator", "", "the evaluator for rows that name none (default: every evaluator)")
	flags.StringVar(&options.IDColumn, "id-column", "", "the `column` with the scenarios' ids (default id)")
	flags.StringVar(&options.VerdictColumn, "verdict-column", "", "the `column` that says pass or fail (default verdict)")
	flags.BoolVar(&replace, "replace", false, "drop all earlier labels of the run, its retries and its rescores")
	readingFlags(cmd, &options.Reading)
	return cmd
}

func (a *app) addLabels(ctx context.Context, c *client.Client, run, path string, options labels.Options, replace bool) (eval.Agreement, error) {
	content, size, release, err := a.openInput(path)
	if err != nil {
		return eval.Agreement{}, err
	}
	defer release()
	file, err := labels.Read(io.NewSectionReader(content, 0, size), options)
	if err != nil {
		return eval.Agreement{}, fmt.Errorf("%s: %w", path, err)
	}
	for _, note := range file.Notes {
		a.note("Note: %s", note)
	}
	agreement, err := c.AddLabels(ctx, run, eval.LabelBatch{Labels: file.Labels, Replace: replace})
	if err == nil {
		a.note("Read %s, and passed over %s with no verdict", verdict.Plural(len(file.Labels), "label"), verdict.Plural(file.Blank, "row"))
	}
	return agreement, err
}
