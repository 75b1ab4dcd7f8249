package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"evalgate/pkg/client"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/report"
)

func (a *app) runCompare() *cobra.Command {
	var alpha float64
	cmd := a.command("compare RUN RUN...", "Compare runs with the first: what newly fails, is fixed, is flaky or has no pair",
		"  evalgate run compare "+exampleRun+" support-20260302090000-m4c8t2wd", cobra.MinimumNArgs(2),
		func(ctx context.Context, c *client.Client, args []string) error {
			result, err := c.CompareRuns(ctx, args, alpha)
			if err != nil {
				return err
			}
			return a.print(result, func(w io.Writer) { _ = report.Comparison(w, result.Runs, result.Comparisons, result.Agreements) }) // w is a buffer
		})
	cmd.Flags().Float64Var(&alpha, "alpha", eval.DefaultAlpha, "the p-value below which a drop is a regression")
	return cmd
}
